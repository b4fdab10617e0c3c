//! Bags of embeddings, and what changes or differentiates an embedding table.

use super::loss::times;
use super::taps::{add_elements, add_slices};
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::norm::renorm;

const MEAN: i64 = 1;
const MAX: i64 = 2;

/// How often each number below `size` occurs.
fn occurrences(indices: Val, size: Dim) -> Val {
    add_elements(indices.full_like(1), 0, indices, size)
}

/// The bag of each of `count` indices.
fn bags_of(offsets: Val, count: Dim) -> Val {
    occurrences(offsets.cast(DType::I64), count + 1).cumsum(0).narrow(0, 0, count) - 1
}

/// Adds each row to the table's row of its index, except for the padding's.
fn table_gradient(rows: Val, indices: Val, size: Dim, padding_idx: Dim, by_frequency: bool) -> Val {
    let indices = indices.cast(DType::I64).ravel();
    let rows = if by_frequency {
        rows / occurrences(indices, size).gather(0, indices).cast(rows.dtype()).unsqueeze(1)
    } else {
        rows
    };
    add_slices(rows.fill_where(indices.equal(padding_idx).unsqueeze(1), 0), 0, indices, size)
}

fn has_unit_stride(tensor: &Tensor) -> bool {
    tensor.layout().strides.last().is_some_and(|&stride| stride == 1)
}

rules!(
    /// A count of -1 means as many classes as occur.
    #[lowers("aten::one_hot")]
    fn one_hot(x: Val, num_classes: Dim) -> Val {
        let count = if num_classes == -1 {
            (x.amax(&x.all_axes(), false) + 1).item_as_size()
        } else {
            num_classes
        };
        x.unsqueeze(-1).equal(Val::iota(count).cast(x.dtype())).cast(DType::I64)
    }

    /// Also gives the bag of each index, the size of each bag and the rows of the maxima, where
    /// PyTorch's CPU kernel does.
    #[lowers("aten::embedding_bag", "aten::_embedding_bag", "aten::_embedding_bag_forward_only")]
    fn embedding_bag(
        weight: Tensor,
        indices: AsIs,
        offsets: AsIs,
        mode: i64,
        per_sample_weights: Option<Tensor>,
        include_last_offset: bool,
        padding_idx: Option<i64>,
        name: Called,
    ) -> Result<Vec<Val>> {
        ensure!((0..=MAX).contains(&mode), Unsupported, "the mode {mode} is not supported");
        let table = weight.parts().re;
        let index_type = if offsets.dtype() == DType::I64 { DType::I64 } else { indices.dtype() };
        let indices = indices.cast(DType::I64).ravel();
        let count = offsets.size(0) - i64::from(include_last_offset);
        let padding = match padding_idx {
            Some(from_end @ ..0) if name == "embedding_bag" => Some(table.size(0) + from_end),
            given => given.filter(|&index| index >= 0).map(Dim::Fixed),
        };
        let is_dense =
            has_unit_stride(&weight) && per_sample_weights.as_ref().is_none_or(has_unit_stride);
        let is_plain = padding.is_none() && table.dtype() != DType::F64 && is_dense;
        // What belongs to no bag goes to a spare one.
        let owners = bags_of(offsets.narrow(0, 0, count), indices.size(0));
        let bags =
            padding.map_or(owners, |padding| owners.fill_where(indices.equal(padding), count));
        let wide = table.dtype().widened();
        let rows = times(
            table.gather(0, indices).cast(wide),
            per_sample_weights.map(|all| all.parts().re.cast(wide).ravel().unsqueeze(1)),
        );
        let sizes = occurrences(bags, count + 1).narrow(0, 0, count);
        let shown_sizes = if mode == 0 { sizes.full_like(0) } else { sizes };
        let (result, origins) = if mode == MAX {
            let slots = bags.unsqueeze(1).expand(&rows.shape());
            let shape = [count + 1, table.size(1)];
            let peaks =
                Val::full(&shape, f64::NEG_INFINITY, wide).scatter_elements(0, slots, rows, "max");
            let places =
                rows.equal(peaks.gather(0, bags)).choose(rows.positions(0), indices.size(0));
            let firsts = Val::full(&shape, indices.size(0), DType::I64)
                .scatter_elements(0, slots, places, "min");
            let origins = indices.pad_axis(0, 0, 1, 0).gather(0, firsts.narrow(0, 0, count));
            (peaks.narrow(0, 0, count).fill_where(sizes.equal(0).unsqueeze(1), 0), origins)
        } else {
            // Only the plain kernel ends its last sum at the last offset.
            let sums = add_slices(
                rows,
                0,
                if is_plain { bags_of(offsets, indices.size(0)) } else { bags },
                count + 1,
            )
            .narrow(0, 0, count);
            (
                if mode == MEAN { sums / sizes.maximum(1).cast(wide).unsqueeze(1) } else { sums },
                shown_sizes,
            )
        };
        let extras =
            [if is_plain && mode == 0 { Val::ints(&[]) } else { owners }, shown_sizes, origins];
        let mut results =
            [vec![result.cast(table.dtype())], extras.map(|extra| extra.cast(index_type)).into()]
                .concat();
        if name != "_embedding_bag" {
            results[2] = results[2].pad_axis(0, 0, i64::from(include_last_offset), 0);
        }
        Ok(results)
    }

    #[lowers("aten::_embedding_bag_backward")]
    #[with(Common)]
    fn embedding_bag_backward(
        grad: Val,
        indices: AsIs,
        offsets: AsIs,
        _offset2bag: Value,
        bag_size: AsIs,
        maximum_indices: AsIs,
        num_weights: Dim,
        scale_grad_by_freq: bool,
        mode: i64,
        per_sample_weights: Option<Val>,
        padding_idx: Dim,
    ) -> Result<Val> {
        ensure!(!scale_grad_by_freq, Unsupported, "scale_grad_by_freq is not supported for bags");
        let sizes = bag_size.narrow(0, 0, grad.size(0)).unsqueeze(1);
        if mode == MAX {
            return Ok(add_elements(
                grad.fill_where(sizes.equal(0), 0),
                0,
                maximum_indices.cast(DType::I64),
                num_weights,
            ));
        }
        let shares = if mode == MEAN { grad / sizes.maximum(1).cast(grad.dtype()) } else { grad };
        let rows = shares.gather(0, bags_of(offsets.narrow(0, 0, grad.size(0)), indices.numel()));
        Ok(table_gradient(
            times(rows, per_sample_weights.map(|all| all.unsqueeze(1))),
            indices,
            num_weights,
            padding_idx,
            false,
        ))
    }

    #[lowers("aten::_embedding_bag_per_sample_weights_backward")]
    #[with(Common)]
    fn sample_weights_backward(
        grad: Val,
        weight: Val,
        indices: AsIs,
        offsets: AsIs,
        _offset2bag: Value,
        _mode: Value,
        padding_idx: Dim,
    ) -> Val {
        let rows = grad.gather(0, bags_of(offsets.narrow(0, 0, grad.size(0)), indices.numel()));
        (rows * weight.gather(0, indices))
            .sum(&[1], false)
            .fill_where(indices.equal(padding_idx), 0)
    }

    #[lowers("aten::embedding_dense_backward", "aten::embedding_backward")]
    #[with(Common)]
    fn embedding_backward(
        grad: Val,
        indices: AsIs,
        num_weights: Dim,
        padding_idx: Dim,
        scale_grad_by_freq: bool,
    ) -> Val {
        table_gradient(
            grad.reshape(&[indices.numel(), grad.size(-1)]),
            indices,
            num_weights,
            padding_idx,
            scale_grad_by_freq,
        )
    }

    #[lowers("aten::embedding_renorm")]
    #[with(Common)]
    fn embedding_renorm(table: Val, indices: AsIs, max_norm: Scalar, norm_type: f64) -> Val {
        let indices = indices.cast(DType::I64).ravel();
        table.scatter_nd(
            indices.unsqueeze(1),
            renorm(table.gather(0, indices).into(), norm_type, 0, max_norm).re,
            "none",
        )
    }
);
