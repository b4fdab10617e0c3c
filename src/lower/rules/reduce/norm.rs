//! Vector norms.

use super::extreme::extreme;
use crate::lower::rules::prelude::*;

/// The sum of the magnitudes to the power `order`.
fn power_sum(x: Parts, order: f64, axes: &[i64], keep: bool) -> Val {
    if order == 2.0 && x.im.is_none() { x.re.square() } else { x.magnitude().pow(order) }
        .sum(axes, keep)
}

pub fn vector_norm(x: impl Into<Parts>, order: f64, axes: &[i64], keep: bool) -> Val {
    norm(x.into(), None, Some(order), axes.to_vec(), keep)
}

rules!(
    #[lowers("aten::linalg_vector_norm", "aten::norm", "aten::frobenius_norm")]
    #[with(Float)]
    fn norm(x: Parts, p: Option<f64>, ord: Option<f64>, dim: Axes, keepdim: bool) -> Val {
        let count = x.re.count_over(&dim);
        match p.or(ord).unwrap_or(2.0) {
            0.0 => x.is_nonzero().cast(x.re.dtype()).sum(&dim, keepdim),
            _ if count == 1 => x.magnitude().sum(&dim, keepdim),
            f64::INFINITY if count.is_at_least(1) != Some(true) => {
                extreme(x.magnitude(), &dim, keepdim, true).maximum(0.0)
            }
            order if order.is_infinite() => extreme(x.magnitude(), &dim, keepdim, order > 0.0),
            2.0 => power_sum(x, 2.0, &dim, keepdim).sqrt(),
            order => power_sum(x, order, &dim, keepdim).pow(1.0 / order),
        }
    }

    #[lowers("aten::linalg__powsum")]
    #[with(Float)]
    fn powsum(x: Parts, ord: f64, dim: Axes, keepdim: bool) -> Val {
        power_sum(x, ord, &dim, keepdim)
    }

    #[lowers("aten::dist")]
    #[with(Float)]
    fn dist(x: Parts, other: Parts, p: f64) -> Val {
        let difference = x.zip(other, |a, b| a - b);
        vector_norm(difference, p, &difference.re.all_axes(), false)
    }

    /// An axis of -1 stands for none.
    #[lowers("aten::norm_except_dim")]
    #[with(Float)]
    pub fn norm_except_dim(v: Val, pow: f64, dim: i64) -> Val {
        if dim == -1 {
            vector_norm(v, pow, &v.all_axes(), false)
        } else {
            vector_norm(v, pow, &v.axes_except(v.axis(dim)), true)
        }
    }

    #[lowers("aten::renorm")]
    #[with(Float)]
    pub fn renorm(x: Parts, p: f64, dim: Axis, maxnorm: Scalar) -> Parts {
        let norms = vector_norm(x, p, &x.re.axes_except(dim), true);
        let factors = norms.greater(maxnorm).choose(norms.scalar(maxnorm) / (norms + 1e-7), 1.0);
        x.map(|part| part * factors)
    }
);
