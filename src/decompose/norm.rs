//! Normalisations.

use super::wide;
use crate::build::{Val, emit};
use crate::graph::attributes::{LayerNorm, Lrn};
use crate::graph::{Op, attrs};

pub fn rms(norm: &LayerNorm, x: Val, scale: Val) -> Val {
    let axes: Vec<i64> = (x.axis(norm.axis)..x.rank()).collect();
    // onnxruntime recognises the operator again only with a Pow.
    let mean_square = wide(x).pow(2.0).mean(&axes, true);
    let normalized = (wide(x) / (mean_square + f64::from(norm.epsilon)).sqrt()).cast(scale.dtype());
    if scale.uniform_value() == Some(1.0) { normalized } else { normalized * scale }
}

pub fn local_response(lrn: &Lrn, x: Val) -> Val {
    let window = attrs!(
        kernel_shape = vec![lrn.size, 1],
        pads = vec![(lrn.size - 1) / 2, 0, lrn.size / 2, 0],
        count_include_pad = true
    );
    let squares = wide(x).square().flatten(2, -1).unsqueeze(1);
    let means = emit(Op::AveragePool, window, &[squares]).reshape(&x.shape());
    let [alpha, beta, bias] = [lrn.alpha, lrn.beta, lrn.bias].map(f64::from);
    (wide(x) / (means * alpha + bias).pow(beta)).cast(x.dtype())
}
