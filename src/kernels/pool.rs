//! Channels-last pooling, and sums along an axis.

use super::norm::sum_of;
use super::simd::{F32x4, total, update, update_with};
use super::threads::PASS_COST;
use super::{Window, is_cancelled, parallel_rows, volume};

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
    assert_eq!(
        image.len(),
        volume([y.input, x.input, channels]),
        "the image does not fit the window"
    );
    assert_eq!(
        out.len(),
        volume([y.output, x.output, channels]),
        "the result does not fit the window"
    );
    // A maximum that passes NaN on is slow, and seldom needed.
    let has_nan = kind == Pooling::Max && total(image, 0.0, |x| x).is_nan();
    let pool_pixel = |(index, pixel): (usize, &mut [f32])| {
        pixel.fill(if kind == Pooling::Max { f32::NEG_INFINITY } else { 0.0 });
        let mut count = 0_usize;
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
            Pooling::Average => divide(pixel, count as f32),
            Pooling::AverageWithPadding => divide(pixel, y.kernel as f32 * x.kernel as f32),
        }
    };
    parallel_rows(out, channels, volume([y.kernel, x.kernel, 4]), &|first, out| {
        (first..)
            .zip(out.chunks_exact_mut(channels.max(1)))
            .take_while(|_| !is_cancelled())
            .for_each(pool_pixel);
    });
}

/// For each block of `rows` rows of `width` values, `factor` times the sum of the rows.
pub fn sum_rows(blocks: &[f32], rows: usize, width: usize, factor: f32, out: &mut [f32]) {
    /// Rows are summed in batches, so that long sums keep their precision.
    const BATCH: usize = 256;
    const COLUMNS: usize = 256;
    assert!(
        out.len().is_multiple_of(width) && blocks.len() == volume([out.len(), rows]),
        "the sums do not fit"
    );
    parallel_rows(out, width, rows.saturating_mul(PASS_COST), &|first, out| {
        for (index, out) in (first..).zip(out.chunks_exact_mut(width)) {
            let block = &blocks[index * rows * width..][..rows * width];
            if width == 1 {
                out[0] = sum_of(block, 0.0, |x| x) as f32 * factor;
                continue;
            }
            out.fill(0.0);
            for batch in block.chunks(width.saturating_mul(BATCH)) {
                for (part, out) in out.chunks_mut(COLUMNS).enumerate() {
                    let sums = &mut [0.0; COLUMNS][..out.len()];
                    for row in batch.chunks_exact(width) {
                        update_with(sums, &row[part * COLUMNS..], |sum, value| sum + value);
                    }
                    update_with(out, sums, |total, sum| total + sum);
                }
            }
            update(out, |sum| sum * F32x4::splat(factor));
        }
    });
}

fn divide(sums: &mut [f32], count: f32) {
    let count = F32x4::splat(count);
    update(sums, |sum| sum / count);
}
