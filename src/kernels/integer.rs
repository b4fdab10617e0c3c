//! Exact products of 8-bit numbers less their zero points.

use std::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};

use super::elementwise::round_to_bytes;
use super::simd::{F32x4, LANES, copy};
use super::threads::{PASS_COST, Shared, parallel_ranges, parallel_rows};
use super::words::{self, Words, as_floats};
use super::{Epilogue, Levels, aligned, extent, is_cancelled, volume, with_scratch};

const HEIGHT: usize = 4;
const WIDTH: usize = 2 * LANES;
/// So many columns have weights that stay in cache while all rows pass over them.
const BLOCK: usize = 16 * WIDTH;
/// About so many values of the left operand are widened at a time.
const WIDENED: usize = 128 * 1024;

/// A matrix of bytes, as panels of eight columns. A panel has the values of two rows side by side.
pub struct IntegerWeights {
    panels: Vec<[[i8; 8]; 2]>,
    /// Adding a column's offset to a stored byte gives the level less its zero point.
    offsets: Vec<i32>,
    rows: usize,
    cols: usize,
}

/// The left operand of an integer product. It is row-major.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub data: &'a [u8],
    pub is_signed: bool,
    pub zero_point: i32,
}

/// What becomes of the sums of an integer product, and where they go. There is one scale, or one
/// for each column.
pub enum Sums<'a> {
    Exact(&'a mut [i32]),
    /// `epilogue(scales * sums)`
    Scaled {
        scales: &'a [f32],
        epilogue: Epilogue<'a>,
        out: &'a mut [f32],
    },
    /// `clip(round(scales * (sums + bias)) + zero_point)`, with one bias for each column.
    Requantized {
        bias: Option<&'a [i32]>,
        scales: &'a [f32],
        zero_point: i32,
        is_signed: bool,
        out: &'a mut [u8],
    },
}

/// The parts of `Sums` that all threads share.
struct Output<'a> {
    bias: Option<&'a [i32]>,
    scales: Option<&'a [f32]>,
    epilogue: Epilogue<'a>,
    /// The zero point and the range of a result in bytes.
    levels: Option<(f32, [f32; 2])>,
    out: Shared<u8>,
    len: usize,
}

impl<'a> Output<'a> {
    fn of(sums: Sums<'a>) -> Self {
        let plain = |out: *mut u8, len| Output {
            bias: None,
            scales: None,
            epilogue: Epilogue::default(),
            levels: None,
            out: Shared(out),
            len,
        };
        match sums {
            Sums::Exact(out) => plain(out.as_mut_ptr().cast(), out.len()),
            Sums::Scaled { scales, epilogue, out } => Output {
                scales: Some(scales),
                epilogue,
                ..plain(out.as_mut_ptr().cast(), out.len())
            },
            Sums::Requantized { bias, scales, zero_point, is_signed, out } => {
                let range = if is_signed { [-128.0, 127.0] } else { [0.0, 255.0] };
                let levels = Some((zero_point as f32, range));
                Output { bias, scales: Some(scales), levels, ..plain(out.as_mut_ptr(), out.len()) }
            }
        }
    }

    /// Writes a part of a row, which starts at element `at` and column `col`.
    ///
    /// # Safety
    /// The part must be inside the result, and this call's alone.
    unsafe fn write(&self, results: &[f32], at: usize, col: usize) {
        if let Some((zero_point, range)) = self.levels {
            // SAFETY: the caller's promise.
            let out = unsafe { std::slice::from_raw_parts_mut(self.out.at(at), results.len()) };
            return round_to_bytes(results, zero_point, range, out);
        }
        let start = self.out.at(at * size_of::<f32>()).cast();
        // SAFETY: the caller's promise. Without levels, the result has elements of four bytes.
        let out = unsafe { std::slice::from_raw_parts_mut(start, results.len()) };
        copy(out, results);
        self.epilogue.skip(at, col).apply(out);
    }
}

impl IntegerWeights {
    /// Takes a matrix that is not empty, and the zero point of each column.
    pub fn new(levels: Levels, zero_point: &dyn Fn(usize) -> i32) -> Self {
        let Levels { rows, cols, .. } = levels;
        let pairs = rows.div_ceil(2);
        let mut panels = vec![[[0; 8]; 2]; cols.div_ceil(WIDTH) * pairs];
        // A few rows go at a time, so that each cache line of a row-major matrix is fetched once.
        for first in (0..pairs).step_by(8) {
            for (panel, all) in panels.chunks_exact_mut(pairs).enumerate() {
                for (pair, to) in (first..).zip(&mut all[first..pairs.min(first + 8)]) {
                    let [even, odd] =
                        [0, 1].map(|row| eight(levels, 2 * pair + row, panel * WIDTH));
                    *to = words::interleave_bytes(even, odd);
                }
            }
        }
        let mut offsets: Vec<i32> = (0..cols).map(|col| levels.shift() - zero_point(col)).collect();
        offsets.resize(cols.next_multiple_of(WIDTH), 0);
        Self { panels, offsets, rows, cols }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Multiplies as many rows of `x` as the result has room for.
    pub fn multiply(&self, x: Bytes, sums: Sums) {
        let output = Output::of(sums);
        let rows = output.len / self.cols;
        assert!(
            extent([(rows, self.rows), (self.rows, 1)]) <= x.data.len(),
            "the rows are too few"
        );
        let line = self.line();
        let batch = (WIDENED / self.rows).clamp(32, 1024).next_multiple_of(HEIGHT);
        with_scratch(|scratch| {
            for first in (0..rows).step_by(batch) {
                let count = batch.min(rows - first);
                let left = cast_slice_mut(aligned(&mut scratch.products, count * line));
                parallel_rows(left, HEIGHT * line, PASS_COST, &|band, left| {
                    let data = &x.data[(first + band * HEIGHT) * self.rows..];
                    self.pack_left(Bytes { data, ..x }, left);
                });
                self.multiply_widened(left, first, &output);
            }
        });
    }

    /// How many words a widened row takes. It has its pairs of values, and then their total.
    fn line(&self) -> usize {
        (self.rows.div_ceil(2) + 1).next_multiple_of(LANES)
    }

    /// Widens as many rows as `left` has room for. Those of a whole band are interleaved, so that a
    /// tile reads them through one pointer.
    fn pack_left(&self, x: Bytes, left: &mut [i32]) {
        let line = self.line();
        let widen_rows = |first: usize, to: &mut [i32]| {
            let source = x.data[first * self.rows..].chunks_exact(self.rows);
            for (to, row) in to.chunks_exact_mut(line).zip(source) {
                widen(x, row, &mut to[..=self.rows.div_ceil(2)]);
            }
        };
        with_scratch(|scratch| {
            let rows = aligned(&mut scratch.image, HEIGHT * line);
            for (first, band) in (0..).step_by(HEIGHT).zip(left.chunks_mut(HEIGHT * line)) {
                if band.len() < rows.len() {
                    return widen_rows(first, band);
                }
                widen_rows(first, cast_slice_mut(rows));
                let vectors = rows.as_chunks().0;
                let blocks = cast_slice_mut::<_, [[f32; LANES]; HEIGHT]>(band);
                for (index, block) in blocks.iter_mut().enumerate() {
                    let load = |row: usize| F32x4::from_array(&vectors[row * line / LANES + index]);
                    *block = F32x4::transpose(from_fn(load)).map(F32x4::to_array);
                }
            }
        });
    }

    /// Computes the rows of the result from `first` on, as many as `left` has.
    fn multiply_widened(&self, left: &[i32], first: usize, output: &Output) {
        let line = self.line();
        let rows = left.len() / line;
        let bands = rows.div_ceil(HEIGHT);
        let cost = volume([rows + 4, self.rows, self.cols]) / 2;
        parallel_ranges(self.cols.div_ceil(BLOCK) * bands, cost, &|parts| {
            let mut results = [[0.0; BLOCK]; HEIGHT];
            for part in parts.take_while(|_| !is_cancelled()) {
                let row = part % bands * HEIGHT;
                let col = part / bands * BLOCK;
                let height = HEIGHT.min(rows - row);
                let width = BLOCK.min(self.cols - col);
                let band = &left[row * line..][..height * line];
                if height == HEIGHT {
                    self.multiply_band::<HEIGHT>(band, col, width, output, &mut results);
                } else {
                    for (left, results) in band.chunks_exact(line).zip(results.chunks_mut(1)) {
                        self.multiply_band::<1>(left, col, width, output, results);
                    }
                }
                for (row, results) in (first + row..).zip(&results[..height]) {
                    // SAFETY: these columns of this row are inside the result, and this part's
                    // alone.
                    unsafe { output.write(&results[..width], row * self.cols + col, col) };
                }
            }
        });
    }

    /// Computes `R` rows of `width` columns from `first` on, scaled if the output has scales.
    #[inline(never)]
    fn multiply_band<const R: usize>(
        &self,
        left: &[i32],
        first: usize,
        width: usize,
        output: &Output,
        results: &mut [[f32; BLOCK]],
    ) {
        let pairs = self.rows.div_ceil(2);
        let left: &[[i32; R]] = left.as_chunks().0;
        let totals = left[pairs];
        for offset in (0..width).step_by(WIDTH) {
            let sums = tile(left, &self.panels[(first + offset) / WIDTH * pairs..][..pairs]);
            for v in 0..2 {
                let col = first + offset + v * LANES;
                let inside = col.min(self.cols);
                let offsets = words::load(&self.offsets.as_chunks().0[col / LANES]);
                let bias = output.bias.map_or(&[][..], |bias| cast_slice(&bias[inside..]));
                let bias = words::as_words(F32x4::load(bias));
                let scale = output.scales.map(|scales| match scales {
                    &[scale] => F32x4::splat(scale),
                    _ => F32x4::load(&scales[inside..]),
                });
                for r in 0..R {
                    let correction = words::mul(offsets, words::splat(totals[r]));
                    let sum = words::add(words::add(sums[r][v], correction), bias);
                    let scaled = scale.map(|scale| as_floats(words::to_floats(sum)) * scale);
                    scaled
                        .unwrap_or(as_floats(sum))
                        .store(&mut results[r][offset + v * LANES..][..LANES]);
                }
            }
        }
    }
}

/// Eight signed levels of a row from `col` on, with zeros beyond the matrix.
#[inline(always)]
fn eight(levels: Levels, row: usize, col: usize) -> u64 {
    if row >= levels.rows {
        return 0;
    }
    if levels.col_stride == 1 && col + WIDTH <= levels.cols {
        let bytes = &levels.data[row * levels.row_stride + col..][..WIDTH];
        let flips = u64::from_le_bytes([levels.shift() as u8; WIDTH]);
        return bytemuck::pod_read_unaligned::<u64>(bytes) ^ flips;
    }
    let level = |col| if col < levels.cols { levels.signed(row, col) } else { 0 };
    u64::from_le_bytes(from_fn(|lane| level(col + lane)))
}

/// Writes a row less its zero point in 16 bits, and then its total.
fn widen(x: Bytes, row: &[u8], to: &mut [i32]) {
    let flip = if x.is_signed { 128 } else { 0 };
    let zero_point = (x.zero_point + i32::from(flip)) as i16;
    let (pairs, total) = to.split_at_mut(to.len() - 1);
    let values: &mut [i16] = cast_slice_mut(pairs);
    values[values.len() - 1] = 0;
    for (value, &byte) in values.iter_mut().zip(row) {
        *value = i16::from(byte ^ flip) - zero_point;
    }
    total[0] = values.iter().fold(0i32, |total, &value| total.wrapping_add(value.into()));
}

#[inline(never)]
fn tile<const R: usize>(left: &[[i32; R]], right: &[[[i8; 8]; 2]]) -> [[Words; 2]; R] {
    let mut sums = [[words::splat(0); 2]; R];
    for (left, right) in left.iter().zip(right) {
        let weights: [_; 2] = from_fn(|v| words::widen(&right[v]));
        for r in 0..R {
            let x = words::splat(left[r]);
            for v in 0..2 {
                sums[r][v] = words::add(sums[r][v], words::dot(x, weights[v]));
            }
        }
    }
    sums
}
