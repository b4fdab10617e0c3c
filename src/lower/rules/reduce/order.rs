//! Sorting, and picking elements by their rank. NaN ranks above all numbers.

use super::reduction::{keeping, merged_last};
use super::unique::run_starts;
use crate::lower::rules::prelude::*;

/// The values and indices that `places`, with a size of 1 on `axis`, pick from sorted ones.
fn picked((values, indices): (Val, Val), axis: i64, places: Val, keep: bool) -> (Val, Val) {
    let pick = |x: Val| x.gather_elements(axis, places).squeeze_axes(&[axis][..usize::from(!keep)]);
    (pick(values), pick(indices))
}

/// How many elements along `axis` are not NaN.
fn count_numbers(x: Val, axis: i64) -> Val {
    (!x.is_nan()).cast(DType::I64).sum(&[axis], true)
}

/// The sorted place of the lower median. Unless NaNs are skipped, that of the first NaN if there is
/// one.
fn median_place(x: Val, axis: i64, skips_nan: bool) -> Val {
    let count = count_numbers(x, axis);
    let size = x.size(axis);
    let middle = count.scalar((size - 1).at_least(0).floor_div(2));
    if skips_nan {
        count.equal(0).choose(middle, (count - 1) / 2)
    } else {
        count.equal(size).choose(middle, count)
    }
}

rules!(
    /// Always stable.
    #[lowers("aten::sort.default", "aten::sort.stable")]
    #[with(Vector)]
    pub fn sort(x: Val, dim: Axis, descending: bool, _stable: bool) -> (Val, Val) {
        x.topk(x.size(dim), dim, descending)
    }

    #[lowers("aten::argsort")]
    #[with(Vector)]
    fn argsort(x: Val, dim: Axis, descending: bool, _stable: bool) -> Val {
        sort(x, dim, descending, true).1
    }

    #[lowers("aten::msort")]
    #[with(Vector)]
    fn msort(x: Val) -> Val {
        sort(x, 0, false, true).0
    }

    #[lowers("aten::topk")]
    pub fn topk(x: Val, k: Dim, dim: Axis, largest: bool, _sorted: bool) -> (Val, Val) {
        if x.rank() == 0 { (x, 0.to_val(DType::I64)) } else { x.topk(k, dim, largest) }
    }

    #[lowers("aten::kthvalue")]
    #[with(Vector)]
    fn kthvalue(x: Val, k: Dim, dim: Axis, keepdim: bool) -> (Val, Val) {
        let (values, indices) = topk(x, k, dim, false, true);
        let last = |x: Val| keeping(x.select(dim, -1), &[dim], keepdim);
        (last(values), last(indices))
    }

    /// The median of nothing is NaN, which x86 casts to the least int32 or int64.
    #[lowers("aten::median.default", "aten::nanmedian.default")]
    fn median_of_all(x: Val, name: Called) -> Val {
        let nothing = match x.dtype() {
            DType::I32 | DType::I64 => x.scalar(x.dtype().integer_range().0),
            dtype => x.scalar(if dtype.is_float() { f64::NAN } else { 0.0 }),
        };
        msort(x.ravel())
            .pad_axis(0, 0, 1, nothing)
            .gather(0, median_place(x.ravel(), 0, name == "nanmedian").squeeze(0))
    }

    #[lowers("aten::median.dim", "aten::nanmedian.dim")]
    #[with(Vector)]
    fn median(x: Val, dim: Axis, keepdim: bool, name: Called) -> (Val, Val) {
        picked(sort(x, dim, false, true), dim, median_place(x, dim, name == "nanmedian"), keepdim)
    }

    /// The least of the most frequent values, where it last occurs.
    #[lowers("aten::mode")]
    #[with(Vector)]
    fn mode(x: Val, dim: Axis, keepdim: bool) -> (Val, Val) {
        let sorted = sort(x, dim, false, true);
        let runs = run_starts(sorted.0, dim, &[]).cast(DType::I64).cumsum(dim) - 1;
        let lengths = runs.full_like(0).scatter_elements(dim, runs, runs.full_like(1), "add");
        picked(
            sorted,
            dim,
            lengths.cumsum(dim).gather_elements(dim, lengths.argmax(dim, true)) - 1,
            keepdim,
        )
    }

    #[lowers("aten::quantile", "aten::nanquantile")]
    #[with(First)]
    fn quantile(
        x: Val,
        q: Val,
        dim: Axes,
        keepdim: bool,
        interpolation: Text,
        name: Called,
    ) -> Result<Val> {
        let rows = merged_last(x, &dim);
        let sorted = sort(rows, -1, false, true).0;
        let count = count_numbers(rows, -1);
        // In float64, as in PyTorch: rounding decides which element a rank falls on.
        let ranks = q.with_rank(1).cast(DType::F64) * (count - 1).maximum(0).cast(DType::F64);
        let ranks = if name == "quantile" {
            ranks.fill_where(count.less(rows.size(-1)), rows.size(-1) - 1)
        } else {
            ranks
        };
        let at = |ranks: Val| sorted.gather_elements(-1, ranks.cast(DType::I64));
        let between = |weight: Val| {
            let below = at(ranks);
            let above = at(ranks.ceil());
            weight
                .less(0.5)
                .choose(below + (above - below) * weight, above - (above - below) * (1.0 - weight))
        };
        let found = match &*interpolation {
            "lower" => at(ranks),
            "higher" => at(ranks.ceil()),
            "nearest" => at(ranks.round()),
            "midpoint" => between(x.scalar(0.5)),
            "linear" => between((ranks - ranks.floor()).cast(x.dtype())),
            other => bail!(Unsupported, "the interpolation {other:?} is not supported"),
        };
        let found = keeping(found, &dim, keepdim);
        Ok(if q.rank() == 0 { found.squeeze(-1) } else { found.move_axis(-1, 0) })
    }
);
