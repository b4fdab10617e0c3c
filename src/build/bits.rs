//! The bits of numbers. ONNX cannot reinterpret memory, so they are worked out by arithmetic.

use std::f64::consts::LN_2;

use super::{Operand, Val, warn};
use crate::graph::Dim;
use crate::tensor::DType::{self, *};

/// An IEEE 754 format.
struct Format {
    /// 2 to the number of bits in the fraction.
    unit: i64,
    /// The exponent field of infinities and NaNs.
    top: i64,
    /// The exponent of the smallest normal number.
    least: i64,
    /// The sign bit, as a signed integer of the format's width.
    sign: i64,
}

impl Format {
    fn of(dtype: DType) -> Option<Format> {
        let (exponent, fraction) = match dtype {
            F16 => (5, 10),
            BF16 => (8, 7),
            F32 => (8, 23),
            F64 => (11, 52),
            _ => return None,
        };
        let top = (1 << exponent) - 1;
        Some(Format {
            unit: 1 << fraction,
            top,
            least: 1 - top / 2,
            sign: -1 << (exponent + fraction),
        })
    }
}

fn signed(dtype: DType) -> DType {
    [I8, I16, I32].into_iter().find(|signed| signed.size() == dtype.size()).unwrap_or(I64)
}

fn power_of_two(exponent: Val) -> Val {
    2.0.to_val(F64).pow(exponent.cast(F64))
}

impl Val {
    /// Each element's bits as a signed integer of its width, held in int64.
    pub fn bits(self) -> Val {
        let Some(Format { unit, top, least, sign }) = Format::of(self.dtype()) else {
            return self.cast(signed(self.dtype())).cast(I64);
        };
        warn("the sign and payload of a NaN are not kept when its bits are read");
        let x = self.cast(F64);
        let is_special = x.is_nan() | x.abs().equal(f64::INFINITY);
        let magnitude = x.abs().fill_where(is_special, 1.0);
        // The nearest exponent is the right one or the next, however the logarithm rounds.
        let nearest = (magnitude.log() / LN_2 + 0.5).floor().clip(least, top / 2);
        let exponent = (nearest - magnitude.less(power_of_two(nearest)).cast(F64)).maximum(least);
        let finite = (exponent.cast(I64) - least) * unit
            + (magnitude / power_of_two(exponent) * unit).cast(I64);
        let unsigned = is_special.choose(x.is_nan().cast(I64) * (unit / 2) + top * unit, finite);
        unsigned + (x.less(0.0) | x.reciprocal().less(0.0)).cast(I64) * sign
    }

    /// The elements of `dtype` that have the low bits of these integers.
    fn with_bits_as(self, dtype: DType) -> Val {
        let bits = self.cast(signed(dtype));
        let Some(Format { unit, top, least, sign }) = Format::of(dtype) else {
            return bits.cast(dtype);
        };
        let is_negative = bits.cast(I64).less(0).cast(I64);
        let unsigned = bits.cast(I64) - is_negative * sign;
        let field = unsigned / unit;
        let fraction = unsigned.modulo(unit).cast(F64) / unit;
        let finite =
            (fraction + field.greater(0).cast(F64)) * power_of_two(field.maximum(1) + (least - 1));
        let special = fraction.equal(0.0).choose(finite.scalar(f64::INFINITY), f64::NAN);
        (field.equal(top).choose(special, finite) * (1.0 - is_negative.cast(F64) * 2.0)).cast(dtype)
    }

    /// The same little-endian memory as elements of `dtype`. The last axis grows or shrinks to fit.
    pub fn reinterpret(self, dtype: DType) -> Val {
        let bits = self.bits();
        let from = self.dtype().size() as i64;
        let to = dtype.size() as i64;
        let place = |index: i64| 1i64 << (8 * from.min(to) * index);
        let bits = if from > to {
            bits.unsqueeze(-1)
                .floor_div(Val::ints(&(0..from / to).map(place).collect::<Vec<_>>()))
                .flatten(-2, -1)
        } else if from < to {
            let count = to / from;
            let pieces = bits
                .modulo(place(1))
                .unflatten(-1, &[self.size(-1).floor_div(count), Dim::Fixed(count)]);
            (1..count).fold(pieces.select(-1, 0), |sum, index| {
                sum + pieces.select(-1, index) * place(index)
            })
        } else {
            bits
        };
        bits.with_bits_as(dtype)
    }
}
