//! Four floats at a time: wasm SIMD, or plain arrays on other targets.

use std::ops::{Add, Div, Mul, Sub};

pub const LANES: usize = 4;
/// Adding this rounds a small number, and leaves it in the low bits.
pub const SHIFTER: f32 = 12_582_912.0;

#[cfg(target_feature = "simd128")]
mod lanes {
    use core::arch::wasm32::*;
    pub use core::arch::wasm32::{
        f32x4_abs as abs, f32x4_add as add, f32x4_div as div, f32x4_lt as less, f32x4_mul as mul,
        f32x4_pmax as at_least, f32x4_pmin as at_most, f32x4_splat as splat, f32x4_sqrt as sqrt,
        f32x4_sub as sub, i32x4_all_true as all, v128 as Lanes, v128_bitselect as select,
    };

    #[inline(always)]
    pub fn exponent_from_low_bits(x: Lanes) -> Lanes {
        i32x4_shl(x, 23)
    }

    #[inline(always)]
    pub fn with_nan_of(a: Lanes, b: Lanes) -> Lanes {
        v128_or(a, f32x4_ne(b, b))
    }

    #[inline(always)]
    pub fn interleave(a: Lanes, b: Lanes) -> [Lanes; 2] {
        [i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b)]
    }

    #[inline(always)]
    pub fn even_and_odd(a: Lanes, b: Lanes) -> Lanes {
        i32x4_shuffle::<0, 2, 5, 7>(a, b)
    }
}

#[cfg(not(target_feature = "simd128"))]
mod lanes {
    pub type Lanes = [f32; 4];

    macro_rules! lanewise {
        ($($name:ident($($arg:ident),*) $body:expr;)*) => {$(
            #[inline(always)]
            pub fn $name($($arg: Lanes),*) -> Lanes {
                [
                    { $(let $arg = $arg[0];)* $body },
                    { $(let $arg = $arg[1];)* $body },
                    { $(let $arg = $arg[2];)* $body },
                    { $(let $arg = $arg[3];)* $body },
                ]
            }
        )*};
    }

    lanewise! {
        abs(a) a.abs();
        sqrt(a) a.sqrt();
        add(a, b) a + b;
        sub(a, b) a - b;
        mul(a, b) a * b;
        div(a, b) a / b;
        less(a, b) if a < b { 1.0 } else { 0.0 };
        with_nan_of(a, b) if b.is_nan() { b } else { a };
        at_least(a, b) if a < b { b } else { a };
        at_most(a, b) if b < a { b } else { a };
        select(a, b, mask) if mask == 0.0 { b } else { a };
        exponent_from_low_bits(a) f32::from_bits(a.to_bits() << 23);
    }

    #[inline(always)]
    pub fn all(mask: Lanes) -> bool {
        !mask.contains(&0.0)
    }

    #[inline(always)]
    pub fn splat(x: f32) -> Lanes {
        [x; 4]
    }

    #[inline(always)]
    pub fn interleave(a: Lanes, b: Lanes) -> [Lanes; 2] {
        [[a[0], b[0], a[1], b[1]], [a[2], b[2], a[3], b[3]]]
    }

    #[inline(always)]
    pub fn even_and_odd(a: Lanes, b: Lanes) -> Lanes {
        [a[0], a[2], b[1], b[3]]
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F32x4(lanes::Lanes);

macro_rules! operators {
    ($($trait:ident $name:ident),*) => {$(
        impl $trait for F32x4 {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self(lanes::$name(self.0, other.0))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

/// A constant in every lane, read from memory: V8 rebuilds a literal vector with three instructions
/// at each use.
#[inline(always)]
pub fn constant(value: &f32) -> F32x4 {
    // SAFETY: a reference is valid for reads.
    F32x4::splat(unsafe { std::ptr::read_volatile(value) })
}

impl F32x4 {
    #[inline(always)]
    pub fn splat(x: f32) -> Self {
        Self(lanes::splat(x))
    }

    /// # Safety
    /// Four floats must be readable at `from`.
    #[inline(always)]
    pub unsafe fn read(from: *const f32) -> Self {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// Four floats must be writable at `to`.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// The first four floats of `from`, or all that it has and then zeros.
    #[inline(always)]
    pub fn load(from: &[f32]) -> Self {
        Self::load_or(from, 0.0)
    }

    #[inline(always)]
    pub fn load_or(from: &[f32], fill: f32) -> Self {
        let lane = |i: usize| from.get(i).copied().unwrap_or(fill);
        match from.first_chunk() {
            Some(whole) => Self::from_array(whole),
            None => Self::from_array(&[lane(0), lane(1), lane(2), fill]),
        }
    }

    #[inline(always)]
    pub fn from_array(from: &[f32; LANES]) -> Self {
        // SAFETY: the array has four floats.
        unsafe { Self::read(from.as_ptr()) }
    }

    #[inline(always)]
    pub fn to_array(self) -> [f32; LANES] {
        let mut array = [0.0; LANES];
        // SAFETY: the array has four floats.
        unsafe { self.write(array.as_mut_ptr()) };
        array
    }

    /// Stores as many lanes as `to` has room for.
    #[inline(always)]
    pub fn store(self, to: &mut [f32]) {
        let [a, b, c, _] = self.to_array();
        match to {
            // SAFETY: the pattern matches four floats or more.
            [_, _, _, _, ..] => unsafe { self.write(to.as_mut_ptr()) },
            [x, y, z] => (*x, *y, *z) = (a, b, c),
            [x, y] => (*x, *y) = (a, b),
            [x] => *x = a,
            [] => {}
        }
    }

    /// `self * factor + addend`, in one instruction where the build has it.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(core::arch::wasm32::f32x4_relaxed_madd(self.0, factor.0, addend.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return addend + self * factor;
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(lanes::abs(self.0))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(lanes::sqrt(self.0))
    }

    /// It is NaN if either is. That takes three instructions on x86, where wasm's own takes eight.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(lanes::with_nan_of(self.at_least(other).0, other.0))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(lanes::with_nan_of(self.at_most(other).0, other.0))
    }

    /// Keeps a NaN in `self`, and ignores one in `low`.
    #[inline(always)]
    pub fn at_least(self, low: Self) -> Self {
        Self(lanes::at_least(self.0, low.0))
    }

    /// Keeps a NaN in `self`, and ignores one in `high`.
    #[inline(always)]
    pub fn at_most(self, high: Self) -> Self {
        Self(lanes::at_most(self.0, high.0))
    }

    #[inline(always)]
    pub fn if_less(self, limit: Self, then: Self, otherwise: Self) -> Self {
        Self(lanes::select(then.0, otherwise.0, lanes::less(self.0, limit.0)))
    }

    /// A NaN is not less.
    #[inline(always)]
    pub fn are_all_less(self, limit: Self) -> bool {
        lanes::all(lanes::less(self.0, limit.0))
    }

    /// The float whose sign and exponent are the lowest nine bits of `self`.
    #[inline(always)]
    pub fn exponent_from_low_bits(self) -> Self {
        Self(lanes::exponent_from_low_bits(self.0))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        let [a, b, c, d] = self.to_array();
        (a + b) + (c + d)
    }

    /// The values at the even positions of the first seven.
    #[inline(always)]
    pub fn every_other(from: &[f32]) -> Self {
        let from = &from[..2 * LANES - 1];
        Self(lanes::even_and_odd(Self::load(from).0, Self::load(&from[LANES - 1..]).0))
    }

    #[inline(always)]
    pub fn transpose([a, b, c, d]: [Self; LANES]) -> [Self; LANES] {
        let ([ac0, ac1], [bd0, bd1]) = (lanes::interleave(a.0, c.0), lanes::interleave(b.0, d.0));
        let ([w, x], [y, z]) = (lanes::interleave(ac0, bd0), lanes::interleave(ac1, bd1));
        [Self(w), Self(x), Self(y), Self(z)]
    }
}

/// Replaces each vector of `values` with `f` of it.
#[inline(always)]
pub fn update(values: &mut [f32], f: impl Fn(F32x4) -> F32x4) {
    let (whole, rest) = values.as_chunks_mut();
    for chunk in whole {
        f(F32x4::from_array(chunk)).store(chunk);
    }
    if !rest.is_empty() {
        f(F32x4::load(rest)).store(rest);
    }
}

/// Replaces each vector of `values` with `f` of it and the same part of `other`.
#[inline(always)]
pub fn update_with(values: &mut [f32], other: &[f32], f: impl Fn(F32x4, F32x4) -> F32x4) {
    let (others, other_rest) = other[..values.len()].as_chunks();
    let (whole, rest) = values.as_chunks_mut();
    for (chunk, other) in whole.iter_mut().zip(others) {
        f(F32x4::from_array(chunk), F32x4::from_array(other)).store(chunk);
    }
    if !rest.is_empty() {
        f(F32x4::load(rest), F32x4::load(other_rest)).store(rest);
    }
}

/// Copies the first of `from`, bit for bit. A short `memory.copy` costs more than its bytes, since
/// it leaves the wasm.
#[inline(always)]
pub fn copy(to: &mut [f32], from: &[f32]) {
    if to.len() > 128 {
        return to.copy_from_slice(&from[..to.len()]);
    }
    // The bound changes nothing, but keeps the compiler from making this loop a `memory.copy`.
    let no_bound = constant(&f32::NEG_INFINITY);
    update_with(to, from, |_, value| value.at_least(no_bound));
}

/// Folds the vectors of `values` in four chains, which hides the latency of `f`. Lanes past the end
/// hold `fill`.
#[inline(always)]
pub fn fold(
    values: &[f32],
    fill: f32,
    start: F32x4,
    f: impl Fn(F32x4, F32x4) -> F32x4,
    join: impl Fn(F32x4, F32x4) -> F32x4,
) -> F32x4 {
    let (whole, rest) = values.as_chunks();
    let (fours, others) = whole.as_chunks::<4>();
    let step = |totals: [F32x4; 4], four: &[[f32; LANES]; 4]| {
        std::array::from_fn(|i| f(totals[i], F32x4::from_array(&four[i])))
    };
    let [a, b, c, d] = fours.iter().fold([start; 4], step);
    let total = others
        .iter()
        .fold(join(join(a, b), join(c, d)), |total, chunk| f(total, F32x4::from_array(chunk)));
    if rest.is_empty() { total } else { f(total, F32x4::load_or(rest, fill)) }
}

/// The sum of `f` over `values`. `f(fill)` must be zero.
#[inline(always)]
pub fn total(values: &[f32], fill: f32, f: impl Fn(F32x4) -> F32x4) -> f32 {
    fold(values, fill, F32x4::splat(0.0), |sum, x| sum + f(x), |a, b| a + b).sum()
}
