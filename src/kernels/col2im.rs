//! Col2Im, which adds the elements of sliding windows back into the images that they cover.

use super::simd::update_with;
use super::threads::PASS_COST;
use super::{Axis, Window, is_cancelled, parallel_rows};

/// With a stride, all taps pass over so many windows of a row before the next ones. That keeps the
/// pixels that they write in the first-level cache.
const STRIDED_BLOCK: usize = 32;

/// For each plane of `images`, `columns` has a row for each tap and a column for each window.
pub fn col2im(columns: &[f32], Window { y, x }: Window, images: &mut [f32]) {
    let area = y.input * x.input;
    let windows = y.output * x.output;
    let size = y.kernel * x.kernel * windows;
    let block = if x.stride == 1 { x.output.max(1) } else { STRIDED_BLOCK };
    parallel_rows(images, area, (size / area + 1).saturating_mul(PASS_COST), &|first, images| {
        for (plane, image) in (first..).zip(images.chunks_exact_mut(area)) {
            image.fill(0.0);
            for window_row in (0..y.output).take_while(|_| !is_cancelled()) {
                let (tap_rows, _) = y.inside(window_row);
                for (tap_row, row) in tap_rows.zip(y.taps(window_row)) {
                    let line = &mut image[row * x.input..][..x.input];
                    let at = plane * size + tap_row * x.kernel * windows + window_row * x.output;
                    for start in (0..x.output).step_by(block) {
                        let (part, pixels) = x.part(start..x.output.min(start + block));
                        add_taps(&columns[at + start..], windows, part, &mut line[pixels]);
                    }
                }
            }
        }
    });
}

/// Adds the windows along one line. The values of consecutive taps lie `pitch` apart.
#[inline(always)]
fn add_taps(columns: &[f32], pitch: usize, x: Axis, line: &mut [f32]) {
    // Exchanging the roles of taps and windows gives the windows in which a tap is in the line.
    let by_tap = Axis { kernel: x.output, stride: x.dilation, dilation: x.stride, ..x };
    let is_padded = x.pad > 0 || x.span() > x.input;
    for tap in 0..x.kernel {
        let (inside, first) =
            if is_padded { by_tap.inside(tap) } else { (0..x.output, tap * x.dilation) };
        let values = &columns[tap * pitch..][inside];
        if x.stride == 1 {
            update_with(&mut line[first..][..values.len()], values, |sum, value| sum + value);
        } else {
            for (index, value) in values.iter().enumerate() {
                line[first + index * x.stride] += value;
            }
        }
    }
}
