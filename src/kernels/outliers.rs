//! Finds where Winograd's convolution would be imprecise, and computes its result there again.
//!
//! Its transforms mix the 6x6 pixels of a tile, so each output gets the rounding error of the
//! largest of them, even if it does not depend on that one. A NaN spreads the same way.

use super::gemm::{Patches, Segment, multiply};
use super::simd::{F32x4, LANES};
use super::threads::PASS_COST;
use super::winograd::{POINTS, TILE};
use super::{Epilogue, Packed, Window, is_cancelled, parallel_rows};

/// How much larger than all that one window sees a pixel of the same tile may be.
const PIXEL_RANGE: f32 = 32.0;
/// How much larger than its usual weights the largest weight of an output channel may be.
const WEIGHT_RANGE: f32 = 128.0;
/// The transforms of larger values could overflow.
const LARGEST: f32 = 1e15;

/// Whether a few weights of some output channel dwarf its others. They would spoil the outputs at
/// which they meet zeros.
pub fn has_large_weights(filter: &Packed) -> bool {
    filter.panels().chunks_exact(filter.rows()).any(|panel| {
        let [zero, one] = [0.0, 1.0].map(F32x4::splat);
        let sizes = || panel.iter().map(|row| F32x4::from_array(row).abs());
        let least = sizes().fold(zero, F32x4::at_least) / F32x4::splat(WEIGHT_RANGE);
        let count_over = |limit: F32x4| {
            sizes().fold(zero, |count, size| count + limit.if_less(size, one, zero)).to_array()
        };
        let mut counts = count_over(least).into_iter().zip(count_over(zero));
        counts.any(|(large, nonzero)| 16.0 * large < nonzero)
    })
}

/// How much each input channel counts: its largest weight, over the largest of all.
pub fn channel_gains(filter: &Packed, inputs: usize) -> Vec<f32> {
    let mut largest = vec![F32x4::splat(0.0); inputs];
    for tap in filter.panels().chunks_exact(largest.len()) {
        for (largest, row) in largest.iter_mut().zip(tap) {
            *largest = largest.at_least(F32x4::from_array(row).abs());
        }
    }
    let overall = largest.iter().copied().map(greatest).fold(f32::MIN_POSITIVE, f32::max);
    largest.into_iter().map(|own| (greatest(own) / overall).max(1e-6)).collect()
}

fn greatest(vector: F32x4) -> f32 {
    greatest_of_each([vector; LANES]).to_array()[0]
}

/// Has the greatest lane of each vector. Comparing single floats would take branches, which no
/// processor could predict.
#[inline(always)]
fn greatest_of_each(vectors: [F32x4; LANES]) -> F32x4 {
    let [a, b, c, d] = F32x4::transpose(vectors);
    a.at_least(b).at_least(c.at_least(d))
}

/// The tiles of a result that Winograd's algorithm would get wrong.
pub struct Outliers {
    /// The first row and column of each tile whose range is too wide.
    pub tiles: Vec<[usize; 2]>,
}

impl Outliers {
    /// Gives `None` if they are so many that direct convolution is quicker for the whole image.
    pub fn find(image: &[f32], gains: &[f32], Window { y, x }: Window) -> Option<Self> {
        let [down, across] = [y, x].map(|axis| axis.output.div_ceil(TILE));
        let line = across * TILE + 2;
        let mut sizes = vec![0.0; (down * TILE + 2) * line];
        parallel_rows(&mut sizes, line, gains.len() * PASS_COST / 2, &|first, sizes| {
            for (row, sizes) in (first..).zip(sizes.chunks_exact_mut(line)) {
                if let Some(row) = row.checked_sub(y.pad).filter(|&row| row < y.input) {
                    let pixels = &image[row * x.input * gains.len()..][..x.input * gains.len()];
                    let sizes = &mut sizes[x.pad.min(line)..];
                    let count = x.input.min(sizes.len());
                    measure_pixels(pixels, gains, &mut sizes[..count]);
                }
            }
        });
        let mut tiles = Vec::new();
        for top in (0..y.output).step_by(TILE) {
            for left in (0..x.output).step_by(TILE) {
                let windows = window_sizes(&sizes[top * line + left..], line);
                let largest = greatest_of_each(windows);
                let largest = greatest_of_each([largest; LANES]);
                let rows = &windows[..TILE.min(y.output - top)];
                let least = rows.iter().copied().fold(largest, F32x4::at_most).to_array();
                let least = F32x4::load_or(&least[..TILE.min(x.output - left)], f32::INFINITY);
                let limit =
                    (least * F32x4::splat(PIXEL_RANGE)).at_least(F32x4::splat(f32::MIN_POSITIVE));
                if !largest.are_all_less(limit.at_most(F32x4::splat(LARGEST))) {
                    tiles.push([top, left]);
                }
            }
        }
        (2 * tiles.len() <= down * across).then_some(Outliers { tiles })
    }

    /// Computes these tiles of `out` again, by direct convolution.
    pub fn recompute(
        &self,
        filter: &Packed,
        image: &[f32],
        Window { y, x }: Window,
        epilogue: Epilogue,
        out: &mut [f32],
    ) {
        let [inputs, outputs] = [filter.rows() / 9, filter.cols()];
        let mut buffer = Vec::new();
        let mut sums = Vec::new();
        for &[top, left] in self.tiles.iter().take_while(|_| !is_cancelled()) {
            let line = POINTS * inputs;
            buffer.clear();
            buffer.resize(POINTS * line, 0.0);
            for (at, to) in buffer.chunks_exact_mut(inputs).enumerate() {
                let row = (top + at / POINTS).wrapping_sub(y.pad);
                let col = (left + at % POINTS).wrapping_sub(x.pad);
                if row < y.input && col < x.input {
                    to.copy_from_slice(&image[(row * x.input + col) * inputs..][..inputs]);
                }
            }
            let patches = Patches {
                data: &buffer,
                lines: (TILE, line),
                rows: (TILE, inputs),
                segments: &[0, line, 2 * line],
                segment: Segment::Shared(3 * inputs),
            };
            sums.resize(TILE * TILE * outputs, 0.0);
            multiply(&patches, filter.whole(), Epilogue::default(), &mut sums, outputs);
            for (at, sums) in sums.chunks_exact(outputs).enumerate() {
                let [row, col] = [top + at / TILE, left + at % TILE];
                if row < y.output && col < x.output {
                    let at = (row * x.output + col) * outputs;
                    out[at..][..outputs].copy_from_slice(sums);
                    epilogue.skip(at, 0).apply(&mut out[at..][..outputs]);
                }
            }
        }
    }
}

/// Whether a tile with this largest pixel is precise in a window that sees at most `least`.
pub fn is_within_range(largest: f32, least: f32) -> bool {
    largest < (least * PIXEL_RANGE).clamp(f32::MIN_POSITIVE, LARGEST)
}

/// Fills `sizes` with those of the first pixels.
pub fn measure_pixels(pixels: &[f32], gains: &[f32], sizes: &mut [f32]) {
    for (sizes, four) in sizes.chunks_mut(LANES).zip(pixels.chunks(LANES * gains.len())) {
        pixel_sizes(four, gains).store(sizes);
    }
}

/// The size of each of up to four pixels is its largest channel times that channel's gain. It is
/// infinite if a channel is not finite.
#[inline(always)]
fn pixel_sizes(pixels: &[f32], gains: &[f32]) -> F32x4 {
    let last = pixels.len() - gains.len();
    let gains = gains.as_chunks::<LANES>().0;
    let pixel = |index: usize| {
        &pixels[last.min(index * LANES * gains.len())..].as_chunks::<LANES>().0[..gains.len()]
    };
    let pixels = [pixel(0), pixel(1), pixel(2), pixel(3)];
    let mut largest = [F32x4::splat(0.0); LANES];
    let mut totals = largest;
    for (at, gains) in gains.iter().enumerate() {
        for index in 0..LANES {
            let sizes = F32x4::from_array(&pixels[index][at]).abs();
            largest[index] = (sizes * F32x4::from_array(gains)).at_least(largest[index]);
            totals[index] = totals[index] + sizes;
        }
    }
    let [a, b, c, d] = F32x4::transpose(totals);
    let infinity = F32x4::splat(f32::INFINITY);
    (a + b + c + d).if_less(F32x4::splat(LARGEST), greatest_of_each(largest), infinity)
}

/// The largest pixel under each window of the tile at the start of `sizes`, a row in each vector.
#[inline(always)]
fn window_sizes(sizes: &[f32], line: usize) -> [F32x4; TILE] {
    let rows: [F32x4; POINTS] = std::array::from_fn(|row| {
        let shifted = |by: usize| F32x4::load(&sizes[row * line + by..][..LANES]);
        shifted(0).at_least(shifted(1)).at_least(shifted(2))
    });
    std::array::from_fn(|row| rows[row].at_least(rows[row + 1]).at_least(rows[row + 2]))
}
