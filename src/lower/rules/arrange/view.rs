//! Operators whose results share their input's storage.

use crate::build::warn;
use crate::graph::wrap_axis;
use crate::lower::layout::Layout;
use crate::lower::rules::prelude::*;
use crate::lower::view::Step;

/// `layout` with one axis replaced by any number of strides, and its start moved `skipped` steps
/// along that axis.
fn along(x: &Tensor, axis: i64, skipped: Dim, strides: impl FnOnce(Dim) -> Vec<Dim>) -> Layout {
    let mut layout = x.layout();
    if let Some(&stride) = layout.strides.get(axis as usize) {
        layout.strides.splice(axis as usize..=axis as usize, strides(stride));
        layout.offset = layout.offset + skipped * stride;
    }
    layout
}

/// An index that may count from the end, as one that does not.
pub fn wrap_index(index: Dim, size: Dim) -> Dim {
    match index.is_at_least(0) {
        Some(true) => index,
        Some(false) => index + size,
        None => index + (-index).at_least(0).at_most(1) * size,
    }
}

/// Replaces a size of -1 by what the others leave of `count` elements.
fn complete_shape(mut shape: Vec<Dim>, count: Dim) -> Vec<Dim> {
    if let Some(open) = shape.iter().position(|&size| size == -1) {
        shape[open] = 1.into();
        shape[open] = count.floor_div(Dim::product(&shape));
    }
    shape
}

/// Cuts an axis into consecutive parts. Their contents come from one Split node.
fn parts(x: &Tensor, axis: i64, sizes: &[Dim]) -> Vec<Tensor> {
    let whole = x.parts();
    let re = whole.re.split(sizes, axis);
    let im = whole.im.map(|im| im.split(sizes, axis));
    let mut end = Dim::Fixed(0);
    let part = |(index, &size): (usize, &Dim)| {
        let start = end;
        let contents = Parts { re: re[index], im: im.as_ref().map(|im| im[index]) };
        end = start + size;
        x.view_holding(
            Step::Slice { axis, start, end, step: 1 },
            along(x, axis, start, |stride| vec![stride]),
            contents,
        )
    };
    sizes.iter().enumerate().take(re.len()).map(part).collect()
}

/// How many tensors an operator gives must be known now. The export is valid only for the count
/// that it saw.
pub fn result_count(count: Dim) -> Result<usize> {
    let Some(count) = count.hint() else {
        bail!(Unsupported, "the number of results depends on the data")
    };
    ensure!(count <= 1 << 16, Limit, "an operator may give at most 65536 tensors, not {count}");
    Ok(count.max(0) as usize)
}

rules!(
    #[lowers(
        "aten::alias",
        "aten::detach",
        "aten::data",
        "aten::lift",
        "aten::lift_fresh",
        "aten::positive",
        "prims::view_of"
    )]
    fn alias(x: Tensor) -> Tensor {
        x.alias()
    }

    /// A copy where the strides allow no view, so that writing to it leaves the input alone.
    #[lowers("aten::reshape", "aten::view.default", "aten::_unsafe_view")]
    pub fn reshape(x: Tensor, size: Vec<Dim>) -> Tensor {
        let shape = complete_shape(size, x.form().numel());
        match x.layout().reshaped(&x.shape(), &shape) {
            Some(layout) => x.view(Step::Reshape(shape), layout),
            None => Tensor::new(Step::Reshape(shape).apply(x.parts())),
        }
    }

    #[lowers("aten::view_as", "aten::reshape_as")]
    fn reshape_as(x: Tensor, other: Tensor) -> Tensor {
        reshape(x, other.shape())
    }

    #[lowers("aten::flatten")]
    pub fn flatten(x: Tensor, start_dim: Axis, end_dim: Axis) -> Result<Tensor> {
        let mut shape = if x.shape().is_empty() { vec![1.into()] } else { x.shape() };
        ensure!(start_dim <= end_dim, InvalidInput, "the first axis comes after the last");
        let merged = start_dim as usize..=end_dim as usize;
        shape.splice(merged.clone(), [Dim::product(&shape[merged])]);
        Ok(reshape(x, shape))
    }

    #[lowers("aten::unflatten")]
    pub fn unflatten(x: Tensor, dim: Axis, sizes: Vec<Dim>) -> Tensor {
        let shape = x.form().shape_with(dim, &complete_shape(sizes, x.form().size(dim)));
        reshape(x, shape)
    }

    #[lowers("aten::unsqueeze")]
    pub fn unsqueeze(x: Tensor, dim: i64) -> Result<Tensor> {
        let mut shape = x.shape();
        shape.insert(wrap_axis(dim, shape.len() + 1)?, 1.into());
        Ok(reshape(x, shape))
    }

    /// The rank must be known now, so a dynamic size stays unless it was 1 in the export.
    #[lowers("aten::squeeze")]
    pub fn squeeze(x: Tensor, dim: Option<Vec<Axis>>) -> Tensor {
        let goes = |&(axis, size): &(i64, Dim)| {
            let is_chosen = dim.as_ref().is_none_or(|axes| axes.contains(&axis));
            if is_chosen && size.hint() != Some(1) && size.equals(1) != Some(false) {
                warn(
                    "an axis of dynamic size stays even if that size is 1, where PyTorch drops \
                     it. Squeeze only fixed axes",
                );
            }
            is_chosen && size.hint() == Some(1)
        };
        let shape = (0..).zip(x.shape()).filter(|axis| !goes(axis)).map(|(_, size)| size).collect();
        reshape(x, shape)
    }

    #[lowers("aten::permute", "prims::transpose")]
    pub fn permute(x: Tensor, dims: Vec<Axis>) -> Tensor {
        let Layout { strides, offset } = x.layout();
        let strides = dims.iter().filter_map(|&axis| strides.get(axis as usize).copied()).collect();
        x.view(Step::Permute(dims), Layout { strides, offset })
    }

    #[lowers("aten::transpose", "aten::swapaxes", "aten::swapdims")]
    pub fn transpose(x: Tensor, dim0: Axis, dim1: Axis) -> Tensor {
        let mut order = x.form().all_axes();
        if dim0 != dim1 {
            order.swap(dim0 as usize, dim1 as usize);
        }
        permute(x, order)
    }

    #[lowers("aten::t", "aten::numpy_T")]
    fn reverse_axes(x: Tensor) -> Tensor {
        let order = x.form().all_axes().into_iter().rev().collect();
        permute(x, order)
    }

    #[lowers("aten::expand", "aten::broadcast_to")]
    pub fn expand(x: Tensor, size: Vec<Dim>) -> Tensor {
        let Layout { strides: own_strides, offset } = x.layout();
        let (mut shape, mut strides) = (size.clone(), vec![Dim::Fixed(0); size.len()]);
        for ((axis, own), stride) in (0..size.len())
            .rev()
            .zip(x.shape().into_iter().rev())
            .zip(own_strides.into_iter().rev())
        {
            // A dynamic size may turn out to be 1, and then grows too.
            if size[axis] == -1 || own.is_at_least(2) == Some(true) {
                shape[axis] = own;
            }
            if own != 1 || size[axis] == -1 {
                strides[axis] = stride;
            }
        }
        if shape == x.shape() {
            x.alias()
        } else {
            x.view(Step::Expand(shape), Layout { strides, offset })
        }
    }

    #[lowers("aten::expand_as")]
    fn expand_as(x: Tensor, other: Tensor) -> Tensor {
        expand(x, other.shape())
    }

    #[lowers("aten::slice")]
    pub fn slice(
        x: Tensor,
        dim: Axis,
        start: Option<Dim>,
        end: Option<Dim>,
        step: i64,
    ) -> Result<Tensor> {
        ensure!(step > 0, InvalidInput, "the step must be positive");
        let size = x.form().size(dim);
        let within = |bound: Dim| {
            if bound == i64::MAX { size } else { wrap_index(bound, size).at_least(0).at_most(size) }
        };
        let start = start.map_or(0.into(), within);
        let end = end.map_or(size, within).at_least(start);
        Ok(x.view(
            Step::Slice { axis: dim, start, end, step },
            along(&x, dim, start, |stride| vec![stride * step]),
        ))
    }

    #[lowers("aten::narrow")]
    pub fn narrow(x: Tensor, dim: Axis, start: Dim, length: Dim) -> Tensor {
        let start = wrap_index(start, x.form().size(dim));
        x.view(
            Step::Slice { axis: dim, start, end: start + length, step: 1 },
            along(&x, dim, start, |stride| vec![stride]),
        )
    }

    #[lowers("aten::select")]
    pub fn select(x: Tensor, dim: Axis, index: Dim) -> Tensor {
        let wrapped = wrap_index(index, x.form().size(dim));
        let contents = x.parts().map(|part| part.select(dim, index));
        x.view_holding(
            Step::Select { axis: dim, index: wrapped },
            along(&x, dim, wrapped, |_| Vec::new()),
            contents,
        )
    }

    #[lowers("aten::unbind")]
    pub fn unbind(x: Tensor, dim: Axis) -> Result<Vec<Tensor>> {
        Ok((0..result_count(x.form().size(dim))? as i64)
            .map(|index| select(x.clone(), dim, index.into()))
            .collect())
    }

    #[lowers(
        "aten::split_with_sizes",
        "aten::unsafe_split_with_sizes",
        "aten::split.sizes",
        "aten::split.default"
    )]
    pub fn split_with_sizes(x: Tensor, split_sizes: Vec<Dim>, dim: Axis) -> Vec<Tensor> {
        parts(&x, dim, &split_sizes)
    }

    #[lowers("aten::split.Tensor", "aten::unsafe_split")]
    pub fn split(x: Tensor, split_size: Dim, dim: Axis) -> Result<Vec<Tensor>> {
        let size = x.form().size(dim);
        let full =
            if split_size == 0 { 0 } else { result_count(size.ceil_div(split_size))?.max(1) - 1 };
        Ok(parts(
            &x,
            dim,
            &[vec![split_size; full], vec![size - split_size * full as i64]].concat(),
        ))
    }

    #[lowers("aten::chunk", "aten::unsafe_chunk")]
    pub fn chunk(x: Tensor, chunks: i64, dim: Axis) -> Result<Vec<Tensor>> {
        match x.form().size(dim) {
            Dim::Fixed(0) => Ok(parts(&x, dim, &vec![0.into(); result_count(chunks.into())?])),
            size => split(x, size.ceil_div(chunks), dim),
        }
    }

    #[lowers("aten::unfold")]
    pub fn unfold(x: Tensor, dimension: Axis, size: Dim, step: Dim) -> Result<Tensor> {
        if x.shape().is_empty() {
            return Ok(narrow(unsqueeze(x, 0)?, 0, 0.into(), size));
        }
        let count = (x.form().size(dimension) - size).floor_div(step) + 1;
        let indices = Val::iota(count).unsqueeze(1) * step + Val::iota(size);
        let windows = x.view(
            Step::Gather { axis: dimension, indices },
            along(&x, dimension, 0.into(), |stride| vec![stride * step, stride]),
        );
        let order = (0..=x.form().rank())
            .filter(|&axis| axis != dimension + 1)
            .chain([dimension + 1])
            .collect();
        Ok(permute(windows, order))
    }
);
