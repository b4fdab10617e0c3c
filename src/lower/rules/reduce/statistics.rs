//! Variance and covariance.

use super::reduction::mean;
use crate::lower::rules::arrange::{diagonal::diagonal, view::squeeze};
use crate::lower::rules::prelude::*;

/// The sum of squared deviations, over the number of elements less `correction`.
pub fn variance(x: Val, axes: &[i64], correction: Scalar, keep: bool) -> Val {
    let squares = (x - mean(x, axes.to_vec(), true)).square();
    if correction.is(0.0) {
        return mean(squares, axes.to_vec(), keep);
    }
    squares.sum(axes, keep) / (x.scalar(x.count_over(axes)) - correction).maximum(0.0)
}

rules!(
    #[lowers("aten::var", "aten::std")]
    #[with(Float)]
    fn var_or_std(
        x: Parts,
        dim: Axes,
        correction: Option<Scalar>,
        unbiased: Option<bool>,
        keepdim: bool,
        name: Called,
    ) -> Val {
        let correction = correction.unwrap_or(Scalar::Bool(unbiased.unwrap_or(true)));
        let Parts { re, im } = x.map(|part| variance(part, &dim, correction, keepdim));
        let total = im.map_or(re, |im| re + im);
        if name.starts_with("std") { total.sqrt() } else { total }
    }

    #[lowers("aten::var_mean", "aten::std_mean")]
    #[with(Float)]
    fn with_mean(
        x: Parts,
        dim: Axes,
        correction: Option<Scalar>,
        unbiased: Option<bool>,
        keepdim: bool,
        name: Called,
    ) -> (Val, Parts) {
        let centre = x.map(|part| {
            mean(part, dim.clone(), true).squeeze_axes(if keepdim { &[] } else { &dim })
        });
        (var_or_std(x, dim, correction, unbiased, keepdim, name), centre)
    }

    #[lowers("prims::var")]
    #[with(Float)]
    fn var_prim(x: Parts, dims: Axes, correction: Option<Scalar>) -> Val {
        var_or_std(x, dims, correction, None, false, "var")
    }

    #[lowers("aten::cov")]
    #[with(Float)]
    fn cov(x: Val, correction: Dim, fweights: Option<AsIs>, aweights: Option<AsIs>) -> Val {
        let rows = x.with_rank(2);
        let [frequency, reliability] = [fweights, aweights]
            .map(|weights| weights.map_or(x.scalar(1.0), |weights| weights.cast(x.dtype())));
        let weights = frequency * reliability;
        let total_of = |weights: Val| weights.expand(&[rows.size(1)]).sum(&[0], false);
        let total = total_of(weights);
        let centred = rows - (rows * weights).sum(&[1], true) / total;
        let lost = if aweights.is_some() && correction != 0 {
            total_of(weights * reliability) / total
        } else {
            x.scalar(1.0)
        };
        let matrix = centred.matmul((centred * weights).transposed())
            / (total - lost * correction).maximum(0.0);
        squeeze(Tensor::new(matrix), None).parts().re
    }

    #[lowers("aten::corrcoef")]
    #[with(Float)]
    fn corrcoef(x: Val) -> Result<Val> {
        let matrix = cov(x, 1.into(), None, None);
        if matrix.rank() == 0 {
            // It is 1, or NaN for a variance of zero.
            return Ok(matrix.binary(Op::Div, matrix));
        }
        let deviations = diagonal(Tensor::new(matrix), 0.into(), 0, 1)?.parts().re.sqrt();
        Ok((matrix / deviations.unsqueeze(1) / deviations).maximum(-1.0).minimum(1.0))
    }
);
