//! The greatest and least elements. In PyTorch a NaN is both, and ONNX leaves that open.

use crate::lower::rules::prelude::*;

/// NaN where one of the elements along `axes` is, and zero elsewhere. Subtracting it changes no
/// other number.
pub fn nan_or_zero(x: Val, axes: &[i64], keep: bool) -> Val {
    x.abs().sum(axes, keep).minimum(0.0)
}

pub fn extreme(x: Val, axes: &[i64], keep: bool, is_max: bool) -> Val {
    let plain = if is_max { x.amax(axes, keep) } else { x.amin(axes, keep) };
    if x.dtype().is_float() && !axes.is_empty() {
        plain - nan_or_zero(x, axes, keep)
    } else {
        plain
    }
}

/// The first of equal elements.
pub fn extreme_index(x: Val, axis: i64, keep: bool, is_max: bool) -> Val {
    let plain = if is_max { x.argmax(axis, keep) } else { x.argmin(axis, keep) };
    if !x.dtype().is_float() {
        return plain;
    }
    nan_or_zero(x, &[axis], keep)
        .is_nan()
        .choose(x.is_nan().cast(DType::I32).argmax(axis, keep), plain)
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
