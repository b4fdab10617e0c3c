//! Normalisation of one row.

use super::activation::exp_of_negative;
use super::simd::{F32x4, fold, total, update, update_with};

/// Gives the largest value that is not NaN.
fn largest(row: &[f32]) -> f32 {
    let lanes = fold(
        row,
        f32::NEG_INFINITY,
        F32x4::splat(f32::NEG_INFINITY),
        F32x4::at_least,
        F32x4::at_least,
    );
    lanes.to_array().into_iter().fold(f32::NEG_INFINITY, |a, b| if a < b { b } else { a })
}

/// The sum of `f` over `row`, in blocks so that long rows keep their precision. `f(fill)` must be
/// zero.
#[inline(always)]
pub(super) fn sum_of(row: &[f32], fill: f32, f: impl Fn(F32x4) -> F32x4) -> f64 {
    row.chunks(256).map(|block| f64::from(total(block, fill, &f))).sum()
}

/// Computes a softmax but for its division, and gives the divisor.
pub(super) fn exponentiate(row: &mut [f32]) -> f32 {
    let largest = F32x4::splat(largest(row));
    update(row, |x| exp_of_negative(x - largest));
    sum_of(row, 0.0, |x| x) as f32
}

pub fn softmax(row: &mut [f32]) {
    let scale = F32x4::splat(1.0 / exponentiate(row));
    update(row, |x| x * scale);
}

pub fn log_softmax(row: &mut [f32]) {
    let largest = F32x4::splat(largest(row));
    let sum = sum_of(row, f32::NEG_INFINITY, |x| exp_of_negative(x - largest));
    let logarithm = F32x4::splat(libm::logf(sum as f32));
    update(row, |x| x - largest - logarithm);
}

pub fn rms_norm(row: &mut [f32], scale: &[f32], epsilon: f32) {
    let mean_square = (sum_of(row, 0.0, |x| x * x) / row.len() as f64) as f32;
    let factor = F32x4::splat(1.0 / (mean_square + epsilon).sqrt());
    update_with(row, scale, |x, scale| x * factor * scale);
}

/// Gives the mean and the inverse standard deviation, in every lane.
fn moments(row: &[f32], epsilon: f32) -> (F32x4, F32x4) {
    let count = row.len() as f64;
    let mean = (sum_of(row, 0.0, |x| x) / count) as f32;
    let means = F32x4::splat(mean);
    let variance = (sum_of(row, mean, |x| (x - means) * (x - means)) / count) as f32;
    (means, F32x4::splat(1.0 / (variance + epsilon).sqrt()))
}

pub fn instance_norm(plane: &mut [f32], scale: f32, bias: f32, epsilon: f32) {
    let (means, inverse_deviation) = moments(plane, epsilon);
    let factor = inverse_deviation * F32x4::splat(scale);
    let bias = F32x4::splat(bias);
    update(plane, |x| (x - means) * factor + bias);
}

pub fn layer_norm(row: &mut [f32], scale: &[f32], bias: Option<&[f32]>, epsilon: f32) {
    let (means, inverse_deviation) = moments(row, epsilon);
    update_with(row, scale, |x, scale| (x - means) * inverse_deviation * scale);
    if let Some(bias) = bias {
        update_with(row, bias, |x, bias| x + bias);
    }
}
