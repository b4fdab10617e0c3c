//! Copies of a tensor with one view of it replaced, and the gradients of views.

use super::diagonal::diagonal;
use super::scatter::index_add;
use super::strided::as_strided;
use super::view::{select, slice};
use crate::lower::rules::prelude::*;

fn patched(x: Val, src: Val, view: &dyn Fn(Tensor) -> Result<Tensor>) -> Result<Val> {
    let copy = Tensor::new(x);
    view(copy.clone())?.write(src)?;
    Ok(copy.parts().re)
}

fn zeros_for(grad: Val, shape: &[Dim]) -> Val {
    Val::full(shape, 0, grad.dtype())
}

rules!(
    #[lowers("aten::select_scatter")]
    #[with(First, Planar)]
    fn select_scatter(x: Val, src: Val, dim: i64, index: Dim) -> Result<Val> {
        patched(x, src, &|copy| Ok(select(copy, x.axis(dim), index)))
    }

    #[lowers("aten::slice_scatter")]
    #[with(First, Planar)]
    fn slice_scatter(
        x: Val,
        src: Val,
        dim: i64,
        start: Option<Dim>,
        end: Option<Dim>,
        step: i64,
    ) -> Result<Val> {
        patched(x, src, &|copy| slice(copy, x.axis(dim), start, end, step))
    }

    #[lowers("aten::diagonal_scatter")]
    #[with(First, Planar)]
    fn diagonal_scatter(x: Val, src: Val, offset: Dim, dim1: i64, dim2: i64) -> Result<Val> {
        patched(x, src, &|copy| diagonal(copy, offset, x.axis(dim1), x.axis(dim2)))
    }

    #[lowers("aten::as_strided_scatter", "prims::as_strided_scatter")]
    fn as_strided_scatter(
        x: Tensor,
        src: Parts,
        size: Vec<Dim>,
        stride: Vec<Dim>,
        storage_offset: Option<Dim>,
    ) -> Result<Tensor> {
        // PyTorch keeps the strides of the copy, unless they make elements overlap.
        let overlaps = x
            .layout()
            .strides
            .iter()
            .zip(x.shape())
            .any(|(&stride, size)| stride == 0 && size != 1);
        let copy = if overlaps { Tensor::new(x.parts()) } else { x.with_own_storage() };
        as_strided(copy.clone(), size, stride, storage_offset)?.write(src)?;
        Ok(copy)
    }

    #[lowers("aten::select_backward")]
    #[with(Planar)]
    fn select_backward(grad: Val, input_sizes: Vec<Dim>, dim: i64, index: Dim) -> Result<Val> {
        select_scatter(zeros_for(grad, &input_sizes), grad, dim, index)
    }

    #[lowers("aten::slice_backward")]
    #[with(Planar)]
    fn slice_backward(
        grad: Val,
        input_sizes: Vec<Dim>,
        dim: i64,
        start: Dim,
        end: Dim,
        step: i64,
    ) -> Result<Val> {
        slice_scatter(zeros_for(grad, &input_sizes), grad, dim, Some(start), Some(end), step)
    }

    #[lowers("aten::diagonal_backward")]
    #[with(Planar)]
    fn diagonal_backward(
        grad: Val,
        input_sizes: Vec<Dim>,
        offset: Dim,
        dim1: i64,
        dim2: i64,
    ) -> Result<Val> {
        diagonal_scatter(zeros_for(grad, &input_sizes), grad, offset, dim1, dim2)
    }

    #[lowers("aten::trace_backward")]
    #[with(Planar)]
    fn trace_backward(grad: Val, sizes: Vec<Dim>) -> Result<Val> {
        diagonal_backward(grad, sizes, 0.into(), 0, 1)
    }

    #[lowers("aten::unfold_backward")]
    #[with(Planar)]
    pub fn unfold_backward(
        grad: Val,
        input_sizes: Vec<Dim>,
        dim: i64,
        size: Dim,
        step: Dim,
    ) -> Val {
        if input_sizes.is_empty() {
            return grad.sum(&grad.all_axes(), false);
        }
        let zeros = zeros_for(grad, &input_sizes);
        let axis = zeros.axis(dim);
        let places = Val::iota(grad.size(axis)).unsqueeze(1) * step + Val::iota(size);
        index_add(
            zeros,
            axis,
            places.ravel(),
            grad.move_axis(-1, axis + 1).flatten(axis, axis + 1),
            None,
        )
    }
);
