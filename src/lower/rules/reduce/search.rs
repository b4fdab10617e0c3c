//! Finding values among others.

use super::order::sort;
use crate::lower::rules::prelude::*;

/// Up to this many candidates, comparing with each is quicker than sorting them.
const MAX_COMPARED: i64 = 32;

/// Where each of `x` would go in `sorted`: in front of its equals, or behind them.
pub fn insertion_places(sorted: Val, x: Val, is_behind: bool) -> Val {
    sorted.bisect(&x.shape(), &|found| {
        if is_behind { found.greater(x) } else { found.greater_equal(x) }
    })
}

rules!(
    #[lowers("aten::searchsorted")]
    #[with(Same)]
    fn searchsorted(
        sorted_sequence: Val,
        x: Val,
        out_int32: bool,
        right: bool,
        side: Option<Text>,
        sorter: Option<AsIs>,
    ) -> Val {
        let sorted =
            sorter.map_or(sorted_sequence, |sorter| sorted_sequence.gather_elements(-1, sorter));
        insertion_places(sorted, x, right || side.as_deref() == Some("right")).cast(if out_int32 {
            DType::I32
        } else {
            DType::I64
        })
    }

    #[lowers("aten::bucketize")]
    #[with(Same)]
    fn bucketize(x: Val, boundaries: Val, out_int32: bool, right: bool) -> Val {
        searchsorted(boundaries, x, out_int32, right, None, None)
    }

    #[lowers("aten::isin")]
    #[with(Same)]
    fn isin(x: Val, candidates: Val, _assume_unique: bool, invert: bool) -> Val {
        let (candidates, count) = (candidates.ravel(), candidates.numel());
        let is_found = if count.is_at_least(MAX_COMPARED + 1) == Some(false) {
            x.unsqueeze(-1).equal(candidates).any(&[-1], false)
        } else {
            let sorted = sort(candidates, 0, false, true).0;
            let places = sorted.bisect(&x.shape(), &|found| !found.less(x));
            sorted.pad_axis(0, 0, 1, 0).gather(0, places).equal(x) & places.less(count)
        };
        if invert { !is_found } else { is_found }
    }
);
