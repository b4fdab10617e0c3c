//! Copies and casts, and the operators that skip the copy when they can.

use crate::lower::bytes::widened_weight;
use crate::lower::layout::format_order;
use crate::lower::rules::prelude::*;

fn cast(x: Parts, dtype: ScalarType) -> Parts {
    widened_weight(x.re, dtype.dtype).map_or(x, Parts::from).cast(dtype)
}

rules!(
    #[lowers(
        "aten::clone",
        "aten::_lazy_clone",
        "aten::_to_copy",
        "aten::lift_fresh_copy",
        "prims::clone",
        "prims::convert_element_type",
        "prims::copy_strided"
    )]
    fn clone(x: Parts, dtype: Option<ScalarType>, _stride: Value) -> Parts {
        dtype.map_or(x, |dtype| cast(x, dtype))
    }

    /// Gives the input itself where nothing changes, so that writes to the result reach it.
    #[lowers("aten::to", "aten::type_as", "aten::cpu", "prims::device_put")]
    pub fn to(
        x: Tensor,
        dtype: Option<ScalarType>,
        other: Option<Tensor>,
        copy: bool,
        memory_format: Option<i64>,
    ) -> Tensor {
        let dtype = dtype.or(other.map(|other| other.scalar_type())).unwrap_or(x.scalar_type());
        let stays = memory_format.is_none_or(|format| {
            format == 1 || (format > 1) == x.layout().resembles_channels_last(&x.shape())
        });
        if stays && !copy && dtype == x.scalar_type() {
            x
        } else {
            Tensor::new(cast(x.parts(), dtype))
        }
    }

    #[lowers("aten::to_dense", "aten::_to_dense")]
    fn to_dense(x: Tensor, dtype: Option<ScalarType>, _masked_grad: Value) -> Tensor {
        let dense = if x.entries().is_some() { Tensor::new(x.parts()) } else { x };
        to(dense, dtype, None, false, None)
    }

    #[lowers("aten::chalf")]
    fn chalf(x: Tensor, memory_format: Option<i64>) -> Tensor {
        to(x, Some(ScalarType { dtype: DType::F16, complex: true }), None, false, memory_format)
    }

    #[lowers("aten::contiguous")]
    fn contiguous(x: Tensor, memory_format: Option<i64>) -> Tensor {
        let stays = format_order(memory_format, x.shape().len())
            .is_none_or(|order| x.layout().is_dense_in(&x.shape(), &order));
        if stays { x } else { Tensor::new(x.parts()) }
    }

    #[lowers("prims::copy_to")]
    fn copy_to(target: Tensor, source: Parts) -> Result<Tensor> {
        target.write(source).map(|()| target)
    }

    #[lowers("aten::fill_diagonal_")]
    fn fill_diagonal(x: Tensor, fill_value: Parts, wrap: bool) -> Result<Tensor> {
        let form = x.form();
        // A tall matrix starts again after a row that it leaves alone.
        let row = if wrap && form.rank() == 2 {
            form.positions(0).modulo(form.size(1) + 1)
        } else {
            form.positions(0)
        };
        let is_on = (1..form.rank())
            .fold(true.to_val(DType::Bool), |is_on, axis| is_on & row.equal(form.positions(axis)));
        x.write(
            x.parts().zip(fill_value.cast(x.scalar_type()), |x, value| x.fill_where(is_on, value)),
        )
        .map(|()| x)
    }

    #[lowers("aten::copy", "aten::fill", "prims::fill")]
    #[with(First, Planar)]
    fn copy(x: Val, src: Val) -> Val {
        let excess: Vec<i64> = (0..src.rank() - x.rank()).collect();
        src.squeeze_axes(&excess).expand(&x.shape())
    }
);
