//! Channels-last pooling.

use super::simd::{F32x4, fold, update, update_with};
use super::{Window, parallel_rows, volume};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pooling {
    Max,
    /// Divides by the number of input pixels under the window.
    Average,
    /// Divides by the size of the window.
    AverageWithPadding,
}

/// Pools one image.
pub fn pool(kind: Pooling, image: &[f32], channels: usize, window: Window, out: &mut [f32]) {
    let Window { y, x } = window;
    assert_eq!(image.len(), volume([y.input, x.input, channels]), "the image does not fit the window");
    assert_eq!(out.len(), volume([y.output, x.output, channels]), "the result does not fit the window");
    // A maximum that passes NaN on is slow, and seldom needed.
    let has_nan = kind == Pooling::Max && fold(image, 0.0, F32x4::splat(0.0), |a, b| a + b).sum().is_nan();
    let pool_pixel = |(index, pixel): (usize, &mut [f32])| {
        pixel.fill(if kind == Pooling::Max { f32::NEG_INFINITY } else { 0.0 });
        let mut count = 0;
        for row in y.taps(index / x.output) {
            for col in x.taps(index % x.output) {
                let source = &image[(row * x.input + col) * channels..];
                match kind {
                    Pooling::Max if has_nan => update_with(pixel, source, F32x4::max),
                    Pooling::Max => update_with(pixel, source, F32x4::at_least),
                    _ => update_with(pixel, source, |sum, value| sum + value),
                }
                count += 1;
            }
        }
        match kind {
            Pooling::Max => {}
            Pooling::Average => divide(pixel, count),
            Pooling::AverageWithPadding => divide(pixel, y.kernel * x.kernel),
        }
    };
    parallel_rows(out, channels, volume([y.kernel, x.kernel, 4]), &|first, out| {
        (first..).zip(out.chunks_exact_mut(channels.max(1))).for_each(pool_pixel);
    });
}

/// The mean of each of the `out.len()` channels of one image.
pub fn global_average(image: &[f32], out: &mut [f32]) {
    /// Pixels are summed in blocks, so that large images keep their precision.
    const PIXELS: usize = 256;
    const CHANNELS: usize = 256;
    let channels = out.len();
    assert!(image.len().is_multiple_of(channels), "the image does not have whole pixels");
    out.fill(0.0);
    for block in image.chunks(channels.saturating_mul(PIXELS).max(1)) {
        for (part, out) in out.chunks_mut(CHANNELS).enumerate() {
            let sums = &mut [0.0; CHANNELS][..out.len()];
            for pixel in block.chunks_exact(channels) {
                update_with(sums, &pixel[part * CHANNELS..], |sum, value| sum + value);
            }
            update_with(out, sums, |total, sum| total + sum);
        }
    }
    divide(out, image.len() / channels.max(1));
}

fn divide(sums: &mut [f32], count: usize) {
    let count = F32x4::splat(count as f32);
    update(sums, |sum| sum / count);
}
