//! Reductions over axes.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::sum")]
    #[with(Sum, Planar)]
    fn sum(x: Val, dim: Axes, keepdim: bool) -> Val {
        x.sum(&dim, keepdim)
    }

    #[lowers("aten::mean")]
    #[with(Float, Planar)]
    pub fn mean(x: Val, dim: Axes, keepdim: bool) -> Val {
        // ONNX leaves the mean of nothing undefined, and PyTorch's is NaN.
        if x.count_over(&dim) == 0 { x.sum(&dim, keepdim) / 0.0 } else { x.mean(&dim, keepdim) }
    }
);
