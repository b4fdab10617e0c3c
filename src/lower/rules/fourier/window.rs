//! Window functions.

use std::f64::consts::PI;

use crate::lower::rules::prelude::*;
use crate::lower::rules::special::bessel::modified_i;

/// Samples `profile`, which is defined from -1 to 1. A periodic window stops one step short of 1.
fn window(
    length: Dim,
    periodic: Option<bool>,
    dtype: Option<DType>,
    profile: &dyn Fn(Val) -> Val,
) -> Val {
    let dtype = dtype.unwrap_or(DType::F32);
    let steps = if periodic == Some(false) { length - 1 } else { length };
    let places = Val::iota(length).cast(dtype.widened()) * 2.0 / steps.at_least(1) - 1.0;
    profile(places).fill_where(length.to_val(DType::I64).equal(1), 1.0).cast(dtype)
}

rules!(
    #[lowers("aten::hann_window", "aten::hamming_window")]
    fn raised_cosine(
        length: Dim,
        periodic: Option<bool>,
        alpha: Option<f64>,
        beta: Option<f64>,
        dtype: Option<DType>,
        name: Called,
    ) -> Val {
        let (level, swing) = if name == "hann_window" { (0.5, 0.5) } else { (0.54, 0.46) };
        window(length, periodic, dtype, &|t| {
            (t * PI).cos() * beta.unwrap_or(swing) + alpha.unwrap_or(level)
        })
    }

    #[lowers("aten::blackman_window")]
    fn blackman(length: Dim, periodic: Option<bool>, dtype: Option<DType>) -> Val {
        window(length, periodic, dtype, &|t| {
            (t * PI).cos() * 0.5 + (t * (2.0 * PI)).cos() * 0.08 + 0.42
        })
    }

    #[lowers("aten::bartlett_window")]
    fn bartlett(length: Dim, periodic: Option<bool>, dtype: Option<DType>) -> Val {
        window(length, periodic, dtype, &|t| 1.0 - t.abs())
    }

    #[lowers("aten::kaiser_window")]
    fn kaiser(length: Dim, periodic: Option<bool>, beta: Option<f64>, dtype: Option<DType>) -> Val {
        window(length, periodic, dtype, &|t| {
            let beta = t.scalar(beta.unwrap_or(12.0));
            modified_i((1.0 - t.square()).sqrt() * beta, 0) / modified_i(beta, 0)
        })
    }
);
