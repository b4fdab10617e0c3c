//! Distinct elements. As in PyTorch, no NaN equals another.

use super::order::sort;
use super::reduction::merged_last;
use crate::lower::rules::prelude::*;

/// Whether each index of `axis` is the first, or differs from the one before anywhere along
/// `across`.
pub fn run_starts(x: Val, axis: i64, across: &[i64]) -> Val {
    let positions = Val::iota(x.size(axis));
    let differs = x.not_equal(x.gather(axis, positions - 1));
    if across.is_empty() {
        differs | x.positions(axis).equal(0)
    } else {
        differs.any(across, false) | positions.equal(0)
    }
}

/// One slice for each run of equal ones, the run of each slice, and the length of each run.
fn runs(x: Val, axis: i64) -> (Val, Val, Val) {
    let is_start = run_starts(x, axis, &x.axes_except(axis));
    let starts = is_start.non_zero().select(0, 0);
    let ends = Val::concat(&[starts, Val::sizes(&[x.size(axis)])], 0).narrow(0, 1, starts.size(0));
    (x.gather(axis, starts), is_start.cast(DType::I64).cumsum(0) - 1, ends - starts)
}

/// A result that was not asked for is empty.
fn if_wanted(result: Val, is_wanted: bool) -> Val {
    if is_wanted { result } else { Val::ints(&[]) }
}

rules!(
    /// From a sort, since onnxruntime's Unique takes a NaN for equal to any number.
    #[lowers("aten::_unique2")]
    fn unique(x: Val, _sorted: bool, return_inverse: bool, return_counts: bool) -> (Val, Val, Val) {
        let (sorted, order) = sort(x.ravel(), 0, false, true);
        let (values, run_of, counts) = runs(sorted, 0);
        let inverse = order.scatter_elements(0, order, run_of, "none").reshape(&x.shape());
        (values, if_wanted(inverse, return_inverse), if_wanted(counts, return_counts))
    }

    #[lowers("aten::_unique")]
    fn unique_without_counts(x: Val, _sorted: bool, return_inverse: bool) -> (Val, Val) {
        let (values, inverse, _) = unique(x, true, return_inverse, false);
        (values, inverse)
    }

    #[lowers("aten::unique_consecutive", "aten::unique_dim_consecutive")]
    fn unique_consecutive(
        x: Val,
        return_inverse: bool,
        return_counts: bool,
        dim: Option<Axis>,
    ) -> (Val, Val, Val) {
        if let Some(dim) = dim.filter(|_| x.rank() > 0) {
            return runs(x, dim);
        }
        let (values, run_of, counts) = runs(x.ravel(), 0);
        (
            values,
            if_wanted(run_of.reshape(&x.shape()), return_inverse),
            if_wanted(counts, return_counts),
        )
    }

    #[lowers("aten::unique_dim")]
    fn unique_dim(
        x: Val,
        dim: Axis,
        _sorted: bool,
        _return_inverse: bool,
        _return_counts: bool,
    ) -> (Val, Val, Val) {
        let mut rows = merged_last(x, &x.axes_except(dim));
        if x.dtype().is_float() {
            // A last column tells apart the rows that hold a NaN.
            let wide = rows.cast(x.dtype().widened());
            let is_nan = rows.is_nan();
            let tags = is_nan.any(&[1], true).choose(rows.positions(0) + 1, 0).cast(wide.dtype());
            rows = Val::concat(&[wide.fill_where(is_nan, f64::INFINITY), tags], 1);
        }
        let found = emit_many(Op::Unique, attrs!(axis = 0i64), &[Some(rows)], 4);
        (x.gather(dim, found[1]), found[2], found[3])
    }
);
