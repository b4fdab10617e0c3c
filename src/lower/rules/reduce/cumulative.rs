//! Running sums, products and extremes.

use super::reduction::{multiply, on_planes};
use crate::build::scan;
use crate::lower::rules::pointwise::arithmetic::logaddexp;
use crate::lower::rules::prelude::*;

/// PyTorch keeps a running sum in float64, and onnxruntime does not. Over more terms than this,
/// they drift apart.
const MAX_SHORT_SUM: i64 = 1024;

rules!(
    #[lowers("aten::cumsum")]
    #[with(Sum, Planar, Vector)]
    pub fn cumsum(x: Val, dim: Axis) -> Val {
        let may_drift =
            x.dtype() == DType::F32 && x.size(dim).is_at_least(MAX_SHORT_SUM + 1) != Some(false);
        if may_drift { x.cast(DType::F64).cumsum(dim).cast(DType::F32) } else { x.cumsum(dim) }
    }

    /// In float64, as in PyTorch. The product of a run in the middle may overflow where no result
    /// does.
    #[lowers("aten::cumprod")]
    #[with(Sum, Vector)]
    pub fn cumprod(x: Parts, dim: Axis) -> Parts {
        let dtype = x.re.dtype();
        let wide = x.map(|part| part.cast(if dtype.is_float() { DType::F64 } else { DType::I64 }));
        let products = |planes: &[Val]| match *planes {
            [real] if real.rank() > 0 => {
                vec![emit(Op::CumProd, attrs!(), &[real, real.axis(dim).to_val(DType::I64)])]
            }
            _ => scan(planes, dim, &multiply),
        };
        on_planes(wide, &products).map(|part| part.cast(dtype))
    }

    /// Solves `s[i] = grad[i] + input[i + 1] * s[i + 1]` from the end, so that nothing is divided
    /// by a zero.
    #[lowers("aten::cumprod_backward")]
    #[with(Common, Vector)]
    fn cumprod_backward(grad: Val, input: Val, dim: Axis, output: Val) -> Val {
        let shifted = |x: Val| x.pad_axis(dim, 1, 0, 1.0).narrow(dim, 0, x.size(dim));
        let sums = scan(&[grad.flip(dim), shifted(input.flip(dim))], dim, &|a, b| {
            vec![a[0] * b[1] + b[0], a[1] * b[1]]
        });
        sums[0].flip(dim) * shifted(output)
    }

    /// The last of equal elements gives the index, and a NaN beats all numbers.
    #[lowers("aten::cummax", "aten::cummin")]
    #[with(Vector)]
    fn cummax_or_cummin(x: Val, dim: Axis, name: Called) -> (Val, Val) {
        let best = scan(&[x, x.positions(dim).expand(&x.shape())], dim, &|a, b| {
            let replaces =
                if name == "cummax" { b[0].greater_equal(a[0]) } else { b[0].less_equal(a[0]) };
            let replaces = if x.dtype().is_float() { replaces | b[0].is_nan() } else { replaces };
            vec![replaces.choose(b[0], a[0]), replaces.choose(b[1], a[1])]
        });
        (best[0], best[1])
    }

    #[lowers("aten::cummaxmin_backward")]
    #[with(Vector)]
    fn cummaxmin_backward(grad: Val, _input: Value, indices: AsIs, dim: Axis) -> Val {
        grad.full_like(0.0).scatter_elements(dim, indices, grad, "add")
    }

    #[lowers("aten::logcumsumexp", "aten::_logcumsumexp")]
    #[with(Float, Vector)]
    fn logcumsumexp(x: Val, dim: Axis) -> Val {
        // PyTorch too rounds only once, which its gradient relies on.
        scan(&[x.cast(DType::F64)], dim, &|a, b| vec![logaddexp(a[0], b[0])])[0].cast(x.dtype())
    }
);
