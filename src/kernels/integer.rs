//! Quantisation, and exact products of 8-bit numbers less their zero points.

use super::simd::{F32x4, LANES, fold};
use super::threads::{PASS_COST, Shared, parallel_ranges, parallel_rows};
use super::words::{self, Words, as_floats, pair};
use super::{Epilogue, Window, is_cancelled, volume};
use std::array::from_fn;

const HEIGHT: usize = 4;
const WIDTH: usize = 2 * LANES;
/// Columns whose weights stay in cache while all rows pass over them.
const BLOCK: usize = 16 * WIDTH;

/// A matrix of bytes, as panels of eight columns. A panel has the values of two rows side by side.
pub struct IntegerWeights {
    panels: Vec<[[i8; 8]; 2]>,
    /// By column, what was subtracted to make the values fit.
    offsets: Vec<i32>,
    rows: usize,
    cols: usize,
}

impl IntegerWeights {
    /// Takes a row-major matrix that is not empty. The values in a column must be no more than 255
    /// apart.
    pub fn new(values: &[i32], cols: usize) -> Self {
        let (rows, mut offsets) =
            (values.len() / cols, vec![i32::MAX; cols.next_multiple_of(WIDTH)]);
        for row in values.chunks_exact(cols) {
            offsets
                .iter_mut()
                .zip(row)
                .for_each(|(offset, &value)| *offset = (value + 128).min(*offset));
        }
        let pairs = rows.div_ceil(2);
        let mut panels = vec![[[0; 8]; 2]; cols.div_ceil(WIDTH) * pairs];
        for (k, row) in values.chunks_exact(cols).enumerate() {
            for (col, &value) in row.iter().enumerate() {
                panels[col / WIDTH * pairs + k / 2].as_flattened_mut()[col % WIDTH * 2 + k % 2] =
                    i8::try_from(value - offsets[col]).expect("a column spans more than a byte");
            }
        }
        Self { panels, offsets, rows, cols }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// `out = epilogue(scales * (x self))`, where `x` fits in 16 bits. There is one scale, or one
    /// for each column. Without scales, `out` gets the bits of the integer sums.
    pub fn multiply(&self, x: &[i32], scales: Option<&[f32]>, epilogue: Epilogue, out: &mut [f32]) {
        let (depth, cols, rows, pairs) =
            (self.rows, self.cols, out.len() / self.cols, self.rows.div_ceil(2));
        let (bands, blocks) = (rows.div_ceil(HEIGHT), cols.div_ceil(BLOCK));
        // Each band has its rows side by side, and then their totals.
        let mut left = vec![[0; HEIGHT]; bands * (pairs + 1)];
        parallel_rows(&mut left, pairs + 1, 4 * PASS_COST, &|first, left| {
            let x = x[..rows * depth].chunks(HEIGHT * depth).skip(first);
            for (band, x) in left.chunks_exact_mut(pairs + 1).zip(x) {
                for (r, row) in x.chunks_exact(depth).enumerate() {
                    let (whole, rest) = row.as_chunks();
                    band.iter_mut()
                        .zip(whole)
                        .for_each(|(to, &[low, high])| to[r] = pair(low, high));
                    rest.iter().for_each(|&last| band[pairs - 1][r] = pair(last, 0));
                    band[pairs][r] = row.iter().fold(0, |total: i32, &x| total.wrapping_add(x));
                }
            }
        });
        let out = Shared(out.as_mut_ptr());
        parallel_ranges(blocks * bands, volume([rows + 4, depth, cols]) / 2, &|parts| {
            let mut results = [[[0.0; LANES]; BLOCK / LANES]; HEIGHT];
            for part in parts.take_while(|_| !is_cancelled()) {
                let (first_col, band) = (part / bands * BLOCK, part % bands);
                let (width, left) =
                    (BLOCK.min(cols - first_col), &left[band * (pairs + 1)..][..=pairs]);
                for panel in 0..width.div_ceil(WIDTH) {
                    let sums = tile(
                        &left[..pairs],
                        &self.panels[(first_col / WIDTH + panel) * pairs..][..pairs],
                    );
                    for v in 0..2 {
                        let col = first_col + panel * WIDTH + v * LANES;
                        let offsets = words::load(&self.offsets.as_chunks().0[col / LANES]);
                        let scale = scales.map(|scales| match scales {
                            &[scale] => F32x4::splat(scale),
                            _ => F32x4::load(&scales[col.min(cols)..]),
                        });
                        for r in 0..HEIGHT {
                            let sum = words::add(
                                sums[r][v],
                                words::mul(offsets, words::splat(left[pairs][r])),
                            );
                            let result = scale.map_or(as_floats(sum), |scale| {
                                as_floats(words::to_floats(sum)) * scale
                            });
                            results[r][2 * panel + v] = result.to_array();
                        }
                    }
                }
                for (row, results) in (band * HEIGHT..rows).zip(&results) {
                    let at = row * cols + first_col;
                    // SAFETY: these columns of this row are inside `out`, and belong to this part
                    // alone.
                    let out = unsafe { std::slice::from_raw_parts_mut(out.at(at), width) };
                    out.copy_from_slice(&results.as_flattened()[..width]);
                    epilogue.skip(at, first_col).apply(out);
                }
            }
        });
    }
}

#[inline(never)]
fn tile(left: &[[i32; HEIGHT]], right: &[[[i8; 8]; 2]]) -> [[Words; 2]; HEIGHT] {
    let mut sums = [[words::splat(0); 2]; HEIGHT];
    for (left, right) in left.iter().zip(right) {
        let weights: [_; 2] = from_fn(|v| words::widen(&right[v]));
        for r in 0..HEIGHT {
            // SAFETY: a reference is valid for reads. Volatile, so that LLVM does not load all four
            // and shuffle.
            let x = words::splat(unsafe { std::ptr::read_volatile(&left[r]) });
            for v in 0..2 {
                sums[r][v] = words::add(sums[r][v], words::dot(x, weights[v]));
            }
        }
    }
    sums
}

/// Convolves channels-first images of whole numbers. Each group's rows are in the order input,
/// height, width.
pub fn convolve_integers(
    images: &[f64],
    groups: &[IntegerWeights],
    Window { y, x }: Window,
    out: &mut [i32],
) {
    const PIXELS: usize = 256;
    let (depth, cols, pixels) = (groups[0].rows, groups[0].cols, y.output * x.output);
    let (taps, plane) = (y.kernel * x.kernel, y.input * x.input);
    parallel_rows(out, cols * pixels, depth, &|start, out| {
        let (mut patches, mut sums) =
            (vec![0; PIXELS.min(pixels) * depth], vec![0.0; PIXELS.min(pixels) * cols]);
        for (out, index) in out.chunks_exact_mut(cols * pixels).zip(start..) {
            let image = &images[index * (depth / taps) * plane..];
            for first in (0..pixels).step_by(PIXELS).take_while(|_| !is_cancelled()) {
                let count = PIXELS.min(pixels - first);
                patches.fill(0);
                for (patch, pixel) in patches.chunks_exact_mut(depth).zip(first..pixels) {
                    for tap in 0..taps {
                        let row = (pixel / x.output * y.stride + tap / x.kernel * y.dilation)
                            .wrapping_sub(y.pad);
                        let col = (pixel % x.output * x.stride + tap % x.kernel * x.dilation)
                            .wrapping_sub(x.pad);
                        if row < y.input && col < x.input {
                            for (channel, to) in patch.chunks_exact_mut(taps).enumerate() {
                                to[tap] = image[channel * plane + row * x.input + col] as i32;
                            }
                        }
                    }
                }
                groups[index % groups.len()].multiply(
                    &patches,
                    None,
                    Epilogue::default(),
                    &mut sums[..count * cols],
                );
                for (col, out) in out.chunks_exact_mut(pixels).enumerate() {
                    (0..count).for_each(|pixel| {
                        out[first + pixel] = sums[pixel * cols + col].to_bits() as i32
                    });
                }
            }
        }
    });
}

/// The greatest of `sign * x`, times `sign`. NaN if any value is.
pub fn extreme(values: &[f32], sign: f32) -> f32 {
    let (signs, lowest) = (F32x4::splat(sign), f32::NEG_INFINITY);
    let lanes = fold(
        values,
        lowest * sign,
        F32x4::splat(lowest),
        |most, x| most.max(x * signs),
        F32x4::max,
    )
    .to_array();
    sign * lanes.into_iter().fold(lowest, |most, x| if x > most || x.is_nan() { x } else { most })
}

/// The low byte of `clip(round(x / scale) + zero)`, where the bounds are those of a byte. NaN gives
/// zero.
pub fn quantize(x: &[f32], scale: f32, zero: f32, [low, high]: [f32; 2], out: &mut [u8]) {
    /// Adding this leaves a small whole number in the low bits.
    const SHIFTER: f32 = 12_582_912.0;
    parallel_rows(out, 64, 2 * PASS_COST, &|first, out| {
        for (out, x) in out.iter_mut().zip(&x[first * 64..]) {
            let steps = (x / scale).round_ties_even() + zero;
            let steps = if steps < low { low } else { steps };
            let steps = if high < steps { high } else { steps };
            *out = if steps.is_nan() { 0 } else { (steps + SHIFTER).to_bits() } as u8;
        }
    });
}

/// `x - zero` for signed or unsigned bytes.
pub fn centre(x: &[u8], is_signed: bool, zero: i32, out: &mut [i32]) {
    let flip = if is_signed { 128 } else { 0 };
    parallel_rows(out, 64, PASS_COST, &|first, out| {
        for (out, &x) in out.iter_mut().zip(&x[first * 64..]) {
            *out = i32::from(x ^ flip).wrapping_sub(zero.wrapping_add(flip.into()));
        }
    });
}
