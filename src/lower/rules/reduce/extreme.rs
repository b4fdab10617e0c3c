//! The greatest and least elements. In PyTorch a NaN is both, and ONNX leaves that open.

use crate::build::assumes_finite;
use crate::lower::rules::prelude::*;

/// Whether `x` needs nodes that look for NaN.
pub fn may_hold_nan(x: Val) -> bool {
    x.dtype().is_float() && !assumes_finite()
}

/// NaN where one of the elements along `axes` is, and zero elsewhere. Subtracting it changes no
/// other number.
pub fn nan_or_zero(x: Val, axes: &[i64], keep: bool) -> Val {
    let sum = x.abs().sum(axes, keep);
    // Min would be shorter, but OpenVINO and tract drop its NaN.
    sum.fill_where(sum.is_number(), 0.0)
}

/// OpenCV 4 takes one vector for a row and another for a column. So where `reduce` would combine
/// vectors, it keeps the axes, and they go afterwards.
fn without_vectors(x: Val, axes: &[i64], keep: bool, reduce: &dyn Fn(bool) -> Val) -> Val {
    let gives_vector = !keep && x.rank() == axes.len() as i64 + 1;
    if gives_vector { reduce(true).squeeze_axes(axes) } else { reduce(keep) }
}

pub fn extreme(x: Val, axes: &[i64], keep: bool, is_max: bool) -> Val {
    let plain = |keep| if is_max { x.amax(axes, keep) } else { x.amin(axes, keep) };
    if !may_hold_nan(x) || axes.is_empty() {
        return plain(keep);
    }
    without_vectors(x, axes, keep, &|keep| plain(keep) - nan_or_zero(x, axes, keep))
}

/// The first of equal elements.
pub fn extreme_index(x: Val, axis: i64, keep: bool, is_max: bool) -> Val {
    let plain = |keep| if is_max { x.argmax(axis, keep) } else { x.argmin(axis, keep) };
    if !may_hold_nan(x) {
        return plain(keep);
    }
    without_vectors(x, &[axis], keep, &|keep| {
        let first_nan = x.is_number().cast(DType::F32).argmin(axis, keep);
        x.abs().sum(&[axis], keep).is_number().choose(plain(keep), first_nan)
    })
}

rules!(
    #[lowers("aten::amax", "aten::amin", "aten::max.default", "aten::min.default")]
    fn amax_or_amin(x: Val, dim: Axes, keepdim: bool, name: Called) -> Val {
        extreme(x, &dim, keepdim, name.ends_with("max"))
    }

    #[lowers("prims::amax", "prims::amin")]
    fn amax_or_amin_prim(x: Val, dims: Axes, name: Called) -> Val {
        amax_or_amin(x, dims, false, name)
    }

    #[lowers("aten::aminmax", "aten::_aminmax")]
    fn aminmax(x: Val, dim: Axes, keepdim: bool) -> (Val, Val) {
        (extreme(x, &dim, keepdim, false), extreme(x, &dim, keepdim, true))
    }

    #[lowers("aten::max.dim", "aten::min.dim")]
    #[with(Vector)]
    fn max_or_min(x: Val, dim: Axis, keepdim: bool, name: Called) -> (Val, Val) {
        (extreme(x, &[dim], keepdim, name == "max"), extreme_index(x, dim, keepdim, name == "max"))
    }

    #[lowers("aten::argmax", "aten::argmin")]
    #[with(Vector)]
    fn argmax_or_argmin(x: Val, dim: Option<Axis>, keepdim: bool, name: Called) -> Val {
        match dim {
            Some(dim) => extreme_index(x, dim, keepdim, name == "argmax"),
            None => extreme_index(x.ravel(), 0, false, name == "argmax").with_rank(if keepdim {
                x.rank()
            } else {
                0
            }),
        }
    }
);
