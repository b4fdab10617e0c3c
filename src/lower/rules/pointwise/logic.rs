//! Logical and bitwise operators.

use super::division::floor_divide;
use crate::lower::rules::prelude::*;

/// 2 to the power of `count` in int64, and whether `count` lies outside `0..=most`, where the power
/// is that of `most`.
fn shift_factor(count: Val, most: i64) -> (Val, Val) {
    let count = count.cast(DType::I64);
    let is_outside = count.less(0) | count.greater(most);
    let powers: Vec<i64> = (0..=most).map(|bit| 1 << bit).collect();
    (Val::ints(&powers).gather(0, count.fill_where(is_outside, most)), is_outside)
}

rules!(
    #[lowers("aten::logical_and")]
    fn logical_and(x: Parts, y: Parts) -> Val {
        x.is_nonzero() & y.is_nonzero()
    }

    #[lowers("aten::logical_or")]
    fn logical_or(x: Parts, y: Parts) -> Val {
        x.is_nonzero() | y.is_nonzero()
    }

    #[lowers("aten::logical_xor")]
    fn logical_xor(x: Parts, y: Parts) -> Val {
        x.is_nonzero() ^ y.is_nonzero()
    }

    #[lowers("aten::logical_not")]
    fn logical_not(x: Parts) -> Val {
        !x.is_nonzero()
    }

    #[lowers("aten::bitwise_and", "aten::__and__", "prims::bitwise_and")]
    #[with(Same)]
    fn bitwise_and(x: Val, y: Val) -> Val {
        x & y
    }

    #[lowers("aten::bitwise_or", "aten::__or__", "prims::bitwise_or")]
    #[with(Same)]
    fn bitwise_or(x: Val, y: Val) -> Val {
        x | y
    }

    #[lowers("aten::bitwise_xor", "aten::__xor__", "prims::bitwise_xor")]
    #[with(Same)]
    fn bitwise_xor(x: Val, y: Val) -> Val {
        x ^ y
    }

    #[lowers("aten::bitwise_not", "prims::bitwise_not")]
    fn bitwise_not(x: Val) -> Val {
        !x
    }

    /// A product, since ONNX shifts only unsigned types.
    #[lowers("aten::bitwise_left_shift", "aten::__lshift__", "prims::shift_left")]
    #[with(Same)]
    fn shift_left(x: Val, count: Val) -> Val {
        let (factor, is_outside) = shift_factor(count, 63);
        x * factor.fill_where(is_outside, 0).cast(x.dtype())
    }

    #[lowers("aten::bitwise_right_shift", "aten::__rshift__", "prims::shift_right_arithmetic")]
    #[with(Same)]
    fn shift_right(x: Val, count: Val) -> Result<Val> {
        ensure!(x.dtype() != DType::U64, Unsupported, "uint64 is not supported");
        let (factor, is_outside) = shift_factor(count, 62);
        let shifted = floor_divide(x.cast(DType::I64), factor);
        Ok(is_outside.choose(-shifted.less(0).cast(DType::I64), shifted).cast(x.dtype()))
    }
);
