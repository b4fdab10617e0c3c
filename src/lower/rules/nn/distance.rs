//! Distances between vectors.

use super::taps::add_slices;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::norm::vector_norm;

/// With more rows than this, PyTorch finds Euclidean distances by a matrix product.
const FEW_ROWS: i64 = 25;

/// The gradient of differences, from that of their norms along the last axis.
fn norm_backward(grad: Val, differences: Val, p: f64, norms: Val) -> Val {
    let sizes = differences.abs();
    let norms = norms.unsqueeze(-1);
    let slopes = match p {
        0.0 => sizes.full_like(0),
        f64::INFINITY => sizes.equal(norms).cast(sizes.dtype()),
        _ => (sizes / norms).pow(p - 1.0).fill_where(sizes.equal(0), 0),
    };
    differences.sign() * slopes * grad.unsqueeze(-1)
}

/// The two rows of each pair, in the order of `pdist`.
fn pairs(count: Dim) -> [Val; 2] {
    let numbers = Val::iota(count);
    let total = (count * (count - 1)).floor_div(2);
    let found = numbers.unsqueeze(1).less(numbers).non_zero();
    [0, 1].map(|side| found.select(0, side).assume_shape(&[total]))
}

rules!(
    #[lowers("aten::pairwise_distance")]
    #[with(Float)]
    pub fn pairwise_distance(x1: Val, x2: Val, p: f64, eps: f64, keepdim: bool) -> Val {
        let differences = x1 - x2 + eps;
        vector_norm(differences, p, if differences.rank() == 0 { &[] } else { &[-1] }, keepdim)
    }

    #[lowers("aten::cosine_similarity")]
    #[with(Float)]
    fn cosine_similarity(x1: Val, x2: Val, dim: i64, eps: f64) -> Val {
        let both = Val::broadcast(&[x1, x2]);
        let axes = if both[0].rank() == 0 { Vec::new() } else { vec![dim] };
        let unit = |x: Val| x / vector_norm(x, 2.0, &axes, true).maximum(eps);
        (unit(both[0]) * unit(both[1])).sum(&axes, false)
    }

    #[lowers("aten::_euclidean_dist")]
    #[with(Common)]
    fn euclidean_distance(x1: Val, x2: Val) -> Val {
        let [a, b] = [x1, x2].map(|x| x.square().sum(&[-1], true));
        (a + b.transposed() - x1.matmul(x2.transposed()) * 2.0).relu().sqrt()
    }

    #[lowers("aten::cdist", "aten::_cdist_forward")]
    #[with(Common)]
    fn cdist(x1: Val, x2: Val, p: f64, compute_mode: Option<i64>) -> Val {
        let has_many_rows =
            [x1, x2].iter().any(|x| x.size(-2).hint().is_none_or(|rows| rows > FEW_ROWS));
        let is_empty = x1.numel() == 0 || x2.numel() == 0;
        if p == 2.0
            && !is_empty
            && (compute_mode == Some(1) || (compute_mode != Some(2) && has_many_rows))
        {
            return euclidean_distance(x1, x2);
        }
        vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, &[-1], false)
    }

    #[lowers("aten::_cdist_backward")]
    #[with(Common)]
    fn cdist_backward(grad: Val, x1: Val, x2: Val, p: f64, cdist: Val) -> Val {
        // PyTorch then leaves out the batch axes that only `x2` has.
        if x1.numel() == 0 || x2.numel() == 0 {
            return x1.full_like(0);
        }
        norm_backward(grad, x1.unsqueeze(-2) - x2.unsqueeze(-3), p, cdist).sum(&[-2], false)
    }

    #[lowers("aten::pdist", "aten::_pdist_forward")]
    #[with(Common)]
    fn pdist(x: Val, p: f64) -> Val {
        let [first, second] = pairs(x.size(0));
        vector_norm(x.gather(0, first) - x.gather(0, second), p, &[1], false)
    }

    #[lowers("aten::_pdist_backward")]
    #[with(Common)]
    fn pdist_backward(grad: Val, x: Val, p: f64, pdist: Val) -> Val {
        let [first, second] = pairs(x.size(0));
        let shares = norm_backward(grad, x.gather(0, first) - x.gather(0, second), p, pdist);
        add_slices(shares, 0, first, x.size(0)) - add_slices(shares, 0, second, x.size(0))
    }
);
