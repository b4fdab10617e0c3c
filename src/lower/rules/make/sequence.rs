//! Operators that make evenly spaced numbers.

// Optional parameters go by their names in the schema, and one of those is `N`.
#![allow(non_snake_case)]

use crate::lower::rules::pointwise::{arithmetic, complex};
use crate::lower::rules::prelude::*;
use crate::tensor::DType::{F32, F64, I64};

/// How many steps lead from `start` to `end`, in float64.
fn step_count(start: Scalar, end: Scalar, step: Scalar) -> Val {
    (end.to_val(F64) - start) / step
}

/// PyTorch steps in the widest type of the result's kind.
fn progression(count: Dim, start: Scalar, step: Scalar, dtype: DType) -> Val {
    let is_whole = !dtype.is_float() || !(start.dtype().is_float() || step.dtype().is_float());
    (Val::iota(count).cast(if is_whole { I64 } else { F64 }) * step + start).cast(dtype)
}

/// Walks inwards from both ends, so that both are exact. In float64, which stands in for a fused
/// multiply-add.
fn spaced(start: Val, end: Val, step: Val, steps: Dim) -> Val {
    let index = Val::iota(steps);
    let is_early = index.less(steps.floor_div(2).at_least(1));
    is_early.choose(start, end).cast(F64)
        + is_early.choose(index, index - (steps - 1)).cast(F64) * step.cast(F64)
}

fn spaced_type(start: Parts, end: Parts, dtype: Option<ScalarType>) -> ScalarType {
    dtype.unwrap_or(ScalarType { dtype: F32, complex: start.im.or(end.im).is_some() })
}

rules!(
    #[lowers("aten::arange")]
    fn arange(
        start: Option<Scalar>,
        end: Scalar,
        step: Option<Scalar>,
        dtype: Option<DType>,
    ) -> Val {
        let start = start.unwrap_or(Scalar::Int(0.into()));
        let step = step.unwrap_or(Scalar::Int(1.into()));
        let count = match (start, end, step) {
            (Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) => {
                (end - start).ceil_div(step).at_least(0)
            }
            _ => step_count(start, end, step).ceil().maximum(0.0).item_as_size(),
        };
        let has_float = [start, end, step].iter().any(|number| number.dtype().is_float());
        progression(count, start, step, dtype.unwrap_or(if has_float { F32 } else { I64 }))
    }

    /// Includes the end.
    #[lowers("aten::range")]
    fn range(start: Scalar, end: Scalar, step: Option<Scalar>, dtype: Option<DType>) -> Val {
        let step = step.unwrap_or(Scalar::Int(1.into()));
        let dtype = dtype.unwrap_or(F32);
        let converted =
            |number: Scalar| if dtype.is_float() { number } else { Scalar::of(number.to_val(I64)) };
        let [start, end, step] = [start, end, step].map(converted);
        progression(
            (step_count(start, end, step) + 1.0).maximum(0.0).item_as_size(),
            start,
            step,
            dtype,
        )
    }

    #[lowers("prims::iota")]
    fn iota(length: Dim, start: Scalar, step: Scalar, dtype: DType) -> Val {
        progression(length, start, step, dtype)
    }

    #[lowers("aten::_dim_arange")]
    fn positions(like: Tensor, dim: Axis) -> Val {
        Val::iota(like.form().size(dim))
    }

    /// The powers of each element, along a new last axis.
    #[lowers("aten::vander", "aten::linalg_vander")]
    #[with(Sum, Vector)]
    fn vander(x: Val, N: Option<Dim>, increasing: Option<bool>) -> Val {
        let exponents = Val::iota(N.unwrap_or(x.size(-1))).cast(x.dtype());
        arithmetic::pow(
            x.unsqueeze(-1),
            if increasing == Some(false) { exponents.flip(0) } else { exponents },
        )
    }

    /// Rounds where PyTorch does, since callers truncate the result to pick frames or bins.
    #[lowers("aten::linspace")]
    fn linspace(start: Parts, end: Parts, steps: Dim, dtype: Option<ScalarType>) -> Parts {
        let result = spaced_type(start, end, dtype);
        let stepped = if result.dtype.is_float() { result.dtype.widened() } else { F64 };
        start.cast(result).zip(end.cast(result), |start, end| {
            let step = (end.cast(stepped) - start.cast(stepped)) / (steps - 1).at_least(1);
            spaced(start, end, step, steps).cast(stepped).cast(result.dtype)
        })
    }

    #[lowers("aten::logspace")]
    fn logspace(
        start: Parts,
        end: Parts,
        steps: Dim,
        base: f64,
        dtype: Option<ScalarType>,
    ) -> Parts {
        let result = spaced_type(start, end, dtype);
        // PyTorch rounds the ends to the result's type, unless there is only one.
        let ends = if steps == 1 { ScalarType { dtype: F64, ..result } } else { result };
        let exponents = start.cast(ends).zip(end.cast(ends), |start, end| {
            let span =
                if ends.dtype.is_float() { end - start } else { end.cast(I64) - start.cast(I64) };
            spaced(start, end, span.cast(F64) / (steps - 1).at_least(1), steps)
        });
        let base = base.to_val(F64);
        if result.complex {
            return Parts::from(complex::pow(Parts::from(base).into(), exponents.into()))
                .cast(result);
        }
        base.pow(exponents.re).cast(result.dtype).into()
    }
);
