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
pub fn channel_gains(filter: &Packed) -> Vec<f32> {
    let mut largest = vec![F32x4::splat(0.0); filter.rows() / 9];
    for tap in filter.panels().chunks_exact(largest.len()) {
        for (largest, row) in largest.iter_mut().zip(tap) {
            *largest = largest.at_least(F32x4::from_array(row).abs());
        }
    }
    let overall = largest.iter().copied().map(greatest).fold(f32::MIN_POSITIVE, f32::max);
    largest.into_iter().map(|own| (greatest(own) / overall).max(1e-6)).collect()
}

#[inline(always)]
fn greatest(vector: F32x4) -> f32 {
    let [a, b, c, d] = vector.to_array();
    larger(larger(a, b), larger(c, d))
}

/// Unlike `f32::max`, this is one instruction.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a < b { b } else { a }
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
                    let pixels = image[row * x.input * gains.len()..].chunks_exact(gains.len());
                    for (size, pixel) in sizes.iter_mut().skip(x.pad).zip(pixels.take(x.input)) {
                        *size = size_of_pixel(pixel, gains);
                    }
                }
            }
        });
        let mut tiles = Vec::new();
        for top in (0..y.output).step_by(TILE) {
            for left in (0..x.output).step_by(TILE) {
                let windows = window_sizes(&sizes[top * line + left..], line);
                let all = || windows.as_flattened().iter().copied();
                let largest = all().fold(0.0, larger);
                let limit = largest / PIXEL_RANGE;
                let is_inside =
                    |at: usize| top + at / TILE < y.output && left + at % TILE < x.output;
                let is_dwarfed = |(at, size): (usize, f32)| size < limit && is_inside(at);
                if largest >= LARGEST || all().enumerate().any(is_dwarfed) {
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

/// The largest channel times its gain. It is infinite if a channel is not finite.
#[inline(always)]
fn size_of_pixel(pixel: &[f32], gains: &[f32]) -> f32 {
    let mut largest = F32x4::splat(0.0);
    let mut total = F32x4::splat(0.0);
    for (values, gains) in pixel.as_chunks::<LANES>().0.iter().zip(gains.as_chunks().0) {
        let sizes = F32x4::from_array(values).abs();
        largest = largest.at_least(sizes * F32x4::from_array(gains));
        total = total + sizes;
    }
    if total.are_all_less(F32x4::splat(LARGEST)) { greatest(largest) } else { f32::INFINITY }
}

/// The largest pixel under each window of the tile at the start of `sizes`.
#[inline(always)]
fn window_sizes(sizes: &[f32], line: usize) -> [[f32; TILE]; TILE] {
    let rows: [F32x4; POINTS] = std::array::from_fn(|row| {
        let shifted = |by: usize| F32x4::load(&sizes[row * line + by..][..LANES]);
        shifted(0).at_least(shifted(1)).at_least(shifted(2))
    });
    std::array::from_fn(|row| rows[row].at_least(rows[row + 1]).at_least(rows[row + 2]).to_array())
}
