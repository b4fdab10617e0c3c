//! Windows and spectra.

use std::f64::consts::TAU;

use super::{Defined, Foreign};
use crate::build::{Operand, Val, emit_many};
use crate::error::Result;
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType::{F32, F64};

pub fn define(node: &Foreign) -> Defined {
    let result = match node.name {
        "HannWindow" => window(node, &[0.5, -0.5]),
        "BlackmanWindow" => window(node, &[0.42, -0.5, 0.08]),
        "HammingWindow" if node.opset < 29 => window(node, &[25.0 / 46.0, -21.0 / 46.0]),
        "HammingWindow" => window(node, &[node.float("alpha", 0.54), -node.float("beta", 0.46)]),
        "MelWeightMatrix" => mel_weights(node),
        "STFT" => return Ok(Some(vec![short_time_spectra(node)?])),
        _ => return Ok(None),
    };
    Ok(Some(vec![result.cast(node.dtype("output_datatype", F32)?)]))
}

/// A sum of cosines, with the weights of the harmonics from 0 on.
fn window(node: &Foreign, weights: &[f64]) -> Val {
    let size = node.input(0).item_as_size();
    let angles = Val::iota(size).cast(F64) * TAU / (size - i64::from(node.int("periodic", 1) == 0));
    (0i64..)
        .zip(weights)
        .fold(0.0.to_val(F64), |sum, (harmonic, &weight)| sum + (angles * harmonic).cos() * weight)
}

fn short_time_spectra(node: &Foreign) -> Result<Val> {
    let signal = node.ranked(0, 2..=3)?;
    // onnxruntime takes a real signal without its last axis of 1.
    let signal = if signal.rank() == 2 { signal.unsqueeze(2) } else { signal };
    let step = node.input(1).item_as_size();
    let length = node.optional(3).map_or(
        node.optional(2).map_or(signal.size(1), |window| window.size(0)),
        Val::item_as_size,
    );
    let starts = Val::iota((signal.size(1) - length).floor_div(step) + 1) * step;
    let frames = signal.gather(1, starts.unsqueeze(1) + Val::iota(length));
    let frames = node.optional(2).map_or(frames, |window| frames * window.unsqueeze(1));
    let attrs = attrs!(onesided = node.int("onesided", 1));
    let spectra = emit_many(Op::DFT, attrs, &[Some(frames)], 1)[0];
    let is_real = signal.size(2) == 1 && !signal.dtype().is_half();
    Ok(if is_real { with_positive_phases(spectra, length) } else { spectra })
}

/// The first and the middle bin of a real signal are real, so a negative one has the phase π.
/// Exporters write atan2 with a test for `imaginary > 0`, which makes that -π for an exact zero, and
/// leaves it to chance for rounding noise. The least positive number gives PyTorch's phase.
fn with_positive_phases(spectra: Val, length: Dim) -> Val {
    let doubled = Val::iota(spectra.size(2)).unsqueeze(1) * 2;
    let is_real = doubled.equal(0) | doubled.equal(length);
    let is_imaginary = Val::ints(&[0, 1]).equal(1);
    spectra.fill_where(is_real & is_imaginary, f64::from(f32::MIN_POSITIVE))
}

/// Triangles between points that are evenly spaced in mels and rounded down to bins.
fn mel_weights(node: &Foreign) -> Val {
    let bands = node.input(0).item_as_size();
    let length = node.input(1).item_as_size();
    let [low, high] = [3, 4].map(|position| (node.input(position).cast(F64) / 700.0 + 1.0).log());
    let hertz =
        ((Val::iota(bands + 2).cast(F64) * (high - low) / (bands + 2) + low).exp() - 1.0) * 700.0;
    let points = (hertz * (length + 1) / node.input(2).cast(F64)).floor();
    let ([start, peak, end], bins) = (
        [0, 1, 2].map(|first| points.narrow(0, first, bands)),
        Val::iota(length.floor_div(2) + 1).cast(F64).unsqueeze(1),
    );
    let slope = bins
        .less(peak)
        .choose((bins - start) / (peak - start).maximum(1), (end - bins) / (end - peak).maximum(1));
    slope.maximum(0).fill_where(bins.equal(peak), 1)
}
