//! Layers that are random in training and plain in evaluation.

use super::continuous::rand;
use super::source::unit;
use crate::build::{fail, warn};
use crate::lower::rules::pointwise::activation::leaky_relu;
use crate::lower::rules::prelude::*;

/// How far below zero SELU saturates. Alpha dropout sets what it drops to that value.
const SELU_DEPTH: f64 = 1.758_099_340_847_376_6;

fn warn_of_training() {
    warn(
        "it is in training mode, so each run gives other results. If that is not meant, call \
         model.eval() and export again",
    );
}

fn kept_mask(shape: &[Dim], p: f64) -> Result<Val> {
    ensure!(
        (0.0..=1.0).contains(&p),
        InvalidInput,
        "the probability of dropout must be from 0 to 1, not {p}"
    );
    warn_of_training();
    Ok(unit(shape, DType::F32).greater_equal(p))
}

fn masked(x: Val, is_kept: Val, scale: f64) -> Val {
    let dtype = x.dtype().widened();
    (x.cast(dtype) * (is_kept.cast(dtype) * scale)).cast(x.dtype())
}

/// The factor that keeps the mean as it was.
fn compensation(p: f64) -> f64 {
    if p == 1.0 { 0.0 } else { 1.0 / (1.0 - p) }
}

pub fn dropped(x: Val, p: f64) -> Val {
    kept_mask(&x.shape(), p).map_or_else(fail, |is_kept| masked(x, is_kept, compensation(p)))
}

/// The result, and the factor of each element if it was drawn.
fn randomly_leaky(x: Val, lower: f64, upper: f64, training: bool) -> (Val, Option<Val>) {
    if !training {
        return (leaky_relu(x, (lower + upper) / 2.0), None);
    }
    warn_of_training();
    let [lower, upper] = [lower, upper].map(|bound| Some(Scalar::Float(bound)));
    let slopes = rand(x.shape(), lower, upper, Some(ScalarType::real(x.dtype())), Value::None).re;
    let noise = x.less_equal(0.0).choose(slopes, 1.0);
    (x * noise, Some(noise))
}

rules!(
    /// Gives the input itself where nothing is dropped, so that writes to the result reach it.
    #[lowers(
        "aten::dropout",
        "aten::feature_dropout",
        "aten::alpha_dropout",
        "aten::feature_alpha_dropout"
    )]
    fn dropout(x: Tensor, p: f64, train: bool, name: Called) -> Result<Tensor> {
        if !train || p == 0.0 {
            return Ok(x);
        }
        let mut shape = x.shape();
        if name.starts_with("feature") {
            shape.iter_mut().skip(2).for_each(|size| *size = Dim::Fixed(1));
        }
        let is_kept = kept_mask(&shape, p)?;
        if !name.contains("alpha") || p == 1.0 {
            return Ok(Tensor::new(x.parts().map(|part| masked(part, is_kept, compensation(p)))));
        }
        let scale = 1.0 / ((SELU_DEPTH * SELU_DEPTH * p + 1.0) * (1.0 - p)).sqrt();
        let scaled = x.parts().map(|part| masked(part, is_kept, scale));
        let offset = is_kept
            .choose(scaled.re.scalar(SELU_DEPTH * scale * p), SELU_DEPTH * scale * (p - 1.0));
        Ok(Tensor::new(Parts { re: scaled.re + offset, ..scaled }))
    }

    #[lowers("aten::native_dropout")]
    fn native_dropout(x: Parts, p: f64, train: Option<bool>) -> Result<(Parts, Val)> {
        if train == Some(false) || p == 0.0 {
            return Ok((x, Val::full(&x.re.shape(), true, DType::Bool)));
        }
        let is_kept = kept_mask(&x.re.shape(), p)?;
        Ok((x.map(|part| masked(part, is_kept, compensation(p))), is_kept))
    }

    #[lowers("aten::native_dropout_backward")]
    #[with(Float, Planar)]
    fn native_dropout_backward(grad: Val, mask: AsIs, scale: f64) -> Val {
        masked(grad, mask, scale)
    }

    #[lowers("aten::rrelu", "aten::rrelu_with_noise")]
    #[with(Float)]
    fn rrelu(x: Val, noise: Option<Tensor>, lower: f64, upper: f64, training: bool) -> Result<Val> {
        let (result, drawn) = randomly_leaky(x, lower, upper, training);
        if let (Some(noise), Some(drawn)) = (noise, drawn) {
            noise.write(drawn)?;
        }
        Ok(result)
    }

    #[lowers("aten::rrelu_with_noise_functional")]
    #[with(Float)]
    fn rrelu_functional(x: Val, noise: Val, lower: f64, upper: f64, training: bool) -> (Val, Val) {
        let (result, drawn) = randomly_leaky(x, lower, upper, training);
        (result, drawn.unwrap_or(noise))
    }
);
