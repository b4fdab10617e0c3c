//! Copies and casts, and the operators that skip the copy when they can.

use crate::lower::rules::prelude::*;

/// The axes from outermost to innermost, for one of c10's memory formats. `None` stands for "preserve".
fn memory_order(format: Option<i64>, rank: usize) -> Option<Vec<usize>> {
    match format? {
        0 => Some((0..rank).collect()),
        2 | 3 if rank > 2 => Some([0].into_iter().chain(2..rank).chain([1]).collect()),
        _ => None,
    }
}

rules!(
    #[lowers("aten::clone", "aten::_to_copy", "aten::lift_fresh_copy", "prims::clone", "prims::convert_element_type")]
    fn clone(x: Parts, dtype: Option<ScalarType>) -> Parts {
        dtype.map_or(x, |dtype| x.cast(dtype))
    }

    /// Gives the input itself where nothing changes, so that writes to the result reach it.
    #[lowers("aten::to", "aten::contiguous", "aten::type_as")]
    fn to(x: Tensor, dtype: Option<ScalarType>, other: Option<Tensor>, copy: bool, memory_format: Option<i64>) -> Tensor {
        let dtype = dtype.or(other.map(|other| other.scalar_type())).unwrap_or(x.scalar_type());
        let stays = memory_order(memory_format, x.shape().len()).is_none_or(|order| x.layout().is_dense_in(&x.shape(), &order));
        if stays && !copy && dtype == x.scalar_type() { x } else { Tensor::new(x.parts().cast(dtype)) }
    }

    #[lowers("aten::copy", "aten::fill")]
    #[with(First, Planar)]
    fn copy(x: Val, src: Val) -> Val {
        let excess: Vec<i64> = (0..src.rank() - x.rank()).collect();
        src.squeeze_axes(&excess).expand(&x.shape())
    }

    #[lowers("aten::dropout", "aten::feature_dropout", "aten::alpha_dropout", "aten::feature_alpha_dropout")]
    fn dropout(x: Tensor, p: f64, train: bool) -> Result<Tensor> {
        ensure!(!train || p == 0.0, Unsupported, "the model is in training mode. Call model.eval() and export again");
        Ok(x)
    }
);
