//! The draws that all distributions are made from. Each call is independent of every other.

use crate::lower::rules::prelude::*;

/// The dtype in which to draw for a result of `dtype`.
pub fn drawn_as(dtype: DType) -> DType {
    if dtype == DType::F64 { dtype } else { DType::F32 }
}

fn draw(op: Op, shape: &[Dim], dtype: DType) -> Val {
    emit(op, attrs!(), &[Val::full(shape, 0.0, drawn_as(dtype))])
}

/// Uniform from 0 up to 1, which is left out.
pub fn unit(shape: &[Dim], dtype: DType) -> Val {
    draw(Op::RandomUniformLike, shape, dtype)
}

/// As `unit`, but never 0, so that it has a logarithm.
pub fn positive_unit(shape: &[Dim], dtype: DType) -> Val {
    unit(shape, dtype).maximum(drawn_as(dtype).epsilon() / 4.0)
}

pub fn standard_normal(shape: &[Dim], dtype: DType) -> Val {
    draw(Op::RandomNormalLike, shape, dtype)
}

pub fn standard_exponential(shape: &[Dim], dtype: DType) -> Val {
    -positive_unit(shape, dtype).log()
}
