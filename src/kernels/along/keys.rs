//! Integers that order as values rank, so that one search serves every dtype and direction.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{Elements, Stage};
use crate::Element::{self, *};

#[derive(Clone, Copy, Debug)]
pub struct Ranking {
    pub largest_first: bool,
    pub nan_first: bool,
}

/// The greater key ranks first. The two zeros have one key, and so have all NaNs.
pub trait Key: Pod + Ord + Send + Sync + Into<i64> + From<i32> {
    const LEAST: Self;
    fn of_integer(bits: Self, ranking: Ranking) -> Self;
    fn of_float(bits: Self, ranking: Ranking) -> Self;
}

macro_rules! key {
    ($key:ty, $float:ty) => {
        impl Key for $key {
            const LEAST: Self = <$key>::MIN;

            #[inline(always)]
            fn of_integer(bits: Self, ranking: Ranking) -> Self {
                bits ^ -<$key>::from(!ranking.largest_first)
            }

            #[inline(always)]
            fn of_float(bits: Self, ranking: Ranking) -> Self {
                let magnitude = bits & <$key>::MAX;
                let sign = Self::of_integer(bits, ranking) >> (<$key>::BITS - 1);
                let of_nan = if ranking.nan_first { <$key>::MAX } else { <$key>::MIN };
                let is_nan = magnitude > <$float>::INFINITY.to_bits() as $key;
                if is_nan { of_nan } else { (magnitude ^ sign) - sign }
            }
        }
    };
}

key!(i32, f32);
key!(i64, f64);

/// The type from which the keys of an element are made, and whose size they have.
pub fn keyed_as(element: Element) -> Element {
    match element {
        F16 | BF16 | F32 => F32,
        F64 => F64,
        U32 | I64 | U64 => I64,
        Bool | U8 | I8 | U16 | I16 | I32 => I32,
    }
}

impl Ranking {
    /// Turns values of the type `keyed_as(element)` into their keys.
    #[inline(never)]
    pub(super) fn make_keys<K: Key>(self, element: Element, values: &mut [u8]) -> &[K] {
        let keys: &mut [K] = cast_slice_mut(values);
        match keyed_as(element) {
            F32 | F64 => keys.iter_mut().for_each(|key| *key = K::of_float(*key, self)),
            _ => keys.iter_mut().for_each(|key| *key = K::of_integer(*key, self)),
        }
        keys
    }

    #[inline(never)]
    pub(super) fn keys<'a, K: Key>(self, values: Elements<'a>, stage: &'a mut Stage) -> &'a [K] {
        match values.element {
            I32 | I64 if self.largest_first => cast_slice(values.bytes),
            F32 | F64 => {
                let floats: &[K] = cast_slice(values.bytes);
                let keys: &mut [K] = cast_slice_mut(stage.room(values.element, floats.len()));
                keys.iter_mut().zip(floats).for_each(|(key, &x)| *key = K::of_float(x, self));
                keys
            }
            element => self.make_keys(element, stage.convert(values, keyed_as(element))),
        }
    }
}
