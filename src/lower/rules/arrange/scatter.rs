//! Writing by index, and the gradients of reading by index.

use super::index::{Indexing, clamped, is_mask};
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::extreme::{may_hold_nan, nan_or_zero};
use crate::lower::view::inverse_order;

/// `src` may be one number, or larger than `index`. `reduction` is that of ONNX.
fn scattered(x: Val, axis: i64, index: Val, src: Val, reduction: &'static str) -> Val {
    if index.numel() == 0 {
        return x;
    }
    let index = index.with_rank(1);
    let cropped = (0..src.rank()).fold(src, |src, axis| src.narrow(axis, 0, index.size(axis)));
    x.with_rank(1)
        .scatter_elements(axis, index, cropped.expand(&index.shape()), reduction)
        .reshape(&x.shape())
}

/// A vector of indices along `axis`, repeated for each element of `source`.
fn spread(index: Val, axis: i64, source: Val) -> Val {
    let source = source.with_rank(1);
    index.with_rank(1).align(axis, source.rank()).expand(&source.shape())
}

/// `x[mask] = value` with one value needs no coordinates.
fn filled_by_mask(x: Val, indices: &[Option<Val>], value: Val) -> Option<Val> {
    let mut given = (0..).zip(indices).filter_map(|(axis, &index)| Some((axis, index?)));
    let (axis, mask) = given
        .next()
        .filter(|&(_, mask)| is_mask(mask) && value.numel() == 1 && given.next().is_none())?;
    let mask =
        mask.cast(DType::Bool).unsqueeze_axes(&(mask.rank()..x.rank() - axis).collect::<Vec<_>>());
    Some(x.fill_where(mask, value.reshape(&[])))
}

/// Adds by ScatterElements, since onnxruntime's ScatterND lets threads race for an element that is
/// named twice.
fn accumulated(x: Val, coordinates: &[Val], updates: Val) -> Val {
    let place = |(flat, axis): (Val, i64), &index: &Val| {
        let size = x.size(axis);
        (flat * size + index.less(0).choose(index + size, index), axis + 1)
    };
    let (places, depth) = coordinates[1..].iter().fold((coordinates[0], 1), place);
    let rows = updates.reshape(&[vec![places.numel()], x.sizes_from(depth)].concat());
    index_add(x.flatten(0, depth - 1), 0, places.ravel(), rows, None).reshape(&x.shape())
}

rules!(
    #[lowers("aten::scatter.src", "aten::scatter.value", "aten::scatter_add")]
    #[with(First, Planar)]
    pub fn scatter(x: Val, dim: Axis, index: AsIs, src: Val, name: Called) -> Val {
        scattered(x, dim, index, src, if name == "scatter_add" { "add" } else { "none" })
    }

    #[lowers("aten::scatter.reduce", "aten::scatter.value_reduce")]
    #[with(First)]
    fn scatter_with_reduce(x: Val, dim: Axis, index: AsIs, src: Val, reduce: Text) -> Result<Val> {
        scatter_reduce(x, dim, index, src, reduce, true)
    }

    #[lowers("aten::scatter_reduce")]
    #[with(Common)]
    pub fn scatter_reduce(
        x: Val,
        dim: Axis,
        index: AsIs,
        src: Val,
        reduce: Text,
        include_self: bool,
    ) -> Result<Val> {
        // Without its own value, a place starts from one that changes nothing.
        let (reduction, neutral) = match &*reduce {
            "sum" | "add" | "mean" => ("add", x.scalar(0)),
            "prod" | "multiply" => ("mul", x.scalar(1)),
            "amax" | "max" => ("max", src),
            "amin" | "min" => ("min", src),
            other => bail!(Unsupported, "the reduction {other:?} is not supported"),
        };
        let start = if include_self { x } else { scattered(x, dim, index, neutral, "none") };
        let result = scattered(start, dim, index, src, reduction);
        Ok(if &*reduce == "mean" {
            let counts =
                scattered(x.full_like(include_self), dim, index, x.scalar(1), "add").maximum(1);
            if x.dtype().is_float() { result / counts } else { result.floor_div(counts) }
        } else if matches!(reduction, "max" | "min") && may_hold_nan(x) {
            result
                - scattered(
                    nan_or_zero(start, &[], false),
                    dim,
                    index,
                    nan_or_zero(src, &[], false),
                    "add",
                )
        } else {
            result
        })
    }

    #[lowers("aten::index_add")]
    #[with(First, Planar)]
    pub fn index_add(x: Val, dim: Axis, index: AsIs, source: Val, alpha: Option<Scalar>) -> Val {
        scattered(
            x,
            dim,
            spread(index, dim, source),
            alpha.map_or(source, |alpha| source * alpha),
            "add",
        )
    }

    #[lowers("aten::index_reduce")]
    #[with(Common)]
    fn index_reduce(
        x: Val,
        dim: Axis,
        index: AsIs,
        source: Val,
        reduce: Text,
        include_self: bool,
    ) -> Result<Val> {
        scatter_reduce(x, dim, spread(index, dim, source), source, reduce, include_self)
    }

    #[lowers("aten::index_copy", "aten::index_fill")]
    #[with(First, Planar)]
    fn index_copy(x: Val, dim: Axis, index: AsIs, source: Val) -> Result<Val> {
        let indices = [vec![None; dim as usize], vec![Some(index.with_rank(1))]].concat();
        Ok(index_put(x.with_rank(1), indices, source, false, false)?.reshape(&x.shape()))
    }

    #[lowers("aten::put")]
    #[with(First, Planar)]
    fn put(x: Val, index: AsIs, source: Val, accumulate: bool) -> Val {
        scattered(
            x.ravel(),
            0,
            index.ravel(),
            source.ravel(),
            if accumulate { "add" } else { "none" },
        )
        .reshape(&x.shape())
    }

    #[lowers("aten::index_put", "aten::_unsafe_index_put", "aten::_index_put_impl")]
    #[with(First, Planar)]
    pub fn index_put(
        x: Val,
        indices: Vec<Option<AsIs>>,
        values: Val,
        accumulate: bool,
        _unsafe: bool,
    ) -> Result<Val> {
        if let Some(filled) = filled_by_mask(x, &indices, values).filter(|_| !accumulate) {
            return Ok(filled);
        }
        let indexing = Indexing::new(x, &indices)?;
        let moved = x.permute(&indexing.order);
        let coordinates = &indexing.coordinates;
        let shape = [coordinates[0].shape(), moved.sizes_from(coordinates.len() as i64)].concat();
        let rank = shape.len() as i64;
        let values =
            values.squeeze_axes(&(0..values.rank() - rank).collect::<Vec<_>>()).with_rank(rank);
        let updates = values.permute(&inverse_order(&indexing.result_order(rank))).expand(&shape);
        let written = if accumulate {
            accumulated(moved, coordinates, updates)
        } else {
            moved.scatter_nd(Val::stack(coordinates, -1), updates, "none")
        };
        Ok(written.permute(&inverse_order(&indexing.order)))
    }

    #[lowers("aten::_unsafe_masked_index_put_accumulate")]
    #[with(First, Planar)]
    fn masked_index_put(
        x: Val,
        mask: AsIs,
        indices: Vec<Option<AsIs>>,
        values: Val,
    ) -> Result<Val> {
        if x.numel() == 0 {
            Ok(x)
        } else {
            index_put(x, clamped(x, indices), mask.cast(DType::Bool).choose(values, 0), true, false)
        }
    }

    #[lowers("aten::gather_backward")]
    #[with(Planar)]
    fn gather_backward(grad: Val, x: Tensor, dim: i64, index: AsIs) -> Val {
        scattered(Val::full(&x.shape(), 0, grad.dtype()), dim, index, grad, "add")
    }

    #[lowers("aten::index_select_backward")]
    #[with(Planar)]
    fn index_select_backward(grad: Val, self_sizes: Vec<Dim>, dim: Axis, index: AsIs) -> Val {
        index_add(Val::full(&self_sizes, 0, grad.dtype()), dim, index, grad, None)
    }

    #[lowers("aten::value_selecting_reduction_backward")]
    fn selection_backward(
        grad: Val,
        dim: i64,
        indices: AsIs,
        sizes: Vec<Dim>,
        keepdim: bool,
    ) -> Val {
        let restored = |x: Val| if keepdim || sizes.is_empty() { x } else { x.unsqueeze(dim) };
        scattered(
            Val::full(&sizes, 0, grad.dtype()),
            dim,
            restored(indices),
            restored(grad),
            "none",
        )
    }
);
