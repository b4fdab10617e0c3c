//! Exact products of 8-bit numbers less their zero points.
//!
//! The tiles multiply the levels as they are. The zero points are made up for afterwards, from the
//! totals of the columns and of the rows.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::{cast, cast_slice_mut};

use super::dot::ByteDot;
use super::integer_sums::{Line, RUN};
use super::simd::LANES;
use super::threads::{PASS_COST, Shared, parallel_ranges, parallel_rows};
use super::words::{self, Words};
use super::{Bytes, Conversion, Levels, aligned, extent, is_cancelled, volume, with_scratch};

const HEIGHT: usize = 4;
const WIDTH: usize = 2 * LANES;
/// A block of columns has about so many weights, which stay in cache while all rows pass over them.
const BLOCK_BYTES: usize = 160 * 1024;
const MAX_BLOCK: usize = 256;
/// About so many values of the left operand are recoded at a time.
const RECODED: usize = 128 * 1024;

/// Four rows of a panel. With a dot product of bytes, each vector has a word for each of four
/// columns. Without one, each has a pair of rows for all eight.
type Step = [[i32; LANES]; 2];

/// A matrix of signed bytes, as panels of eight columns. Its rows come in segments, each of which
/// is filled up with zeros to whole steps.
pub struct IntegerWeights {
    dot: ByteDot,
    steps: Vec<Step>,
    /// Adding a column's offset to a stored byte gives the level less its zero point.
    offsets: Vec<i32>,
    /// If any offset is not zero, this is a panel of ones, which gives the total of a left row.
    ones: Vec<Step>,
    /// These are the sums of each column's levels less its zero point.
    totals: Vec<i32>,
    segment_len: usize,
    rows: usize,
    cols: usize,
}

/// A left operand as the tiles read it. Its rows lie on a grid, and each is made of segments, as
/// with `gemm::Patches`. All distances count elements.
pub(super) struct Recoded<'a> {
    /// Each segment is readable up to a whole step.
    pub data: &'a [u8],
    pub zero_point: i32,
    /// These are the count and the stride of the grid's lines.
    pub lines: (usize, usize),
    /// These are the count and the stride of the rows in a line.
    pub rows: (usize, usize),
    pub segments: &'a [usize],
}

/// Some rows of a result, of which a product fills the columns from `first_col` on.
pub(super) struct Target<'a> {
    pub conversion: Conversion<'a>,
    pub out: &'a mut [u8],
    /// This is the place of the first element of `out` in the whole result.
    pub at: usize,
    pub stride: usize,
    pub first_col: usize,
}

/// How activations become what a machine's dot product takes: its kind of byte, or 16 bits.
#[derive(Clone, Copy)]
pub(super) struct Recoding {
    flip: u8,
    /// This is the size of a recoded element in bytes.
    pub size: usize,
    pub zero_point: i32,
}

impl Recoding {
    pub fn changes_nothing(self) -> bool {
        self.flip == 0 && self.size == 1
    }

    /// Fills `to` from the first of `from`.
    pub fn apply(self, from: &[u8], to: &mut [u8]) {
        if self.size == 1 {
            return to.iter_mut().zip(from).for_each(|(to, byte)| *to = byte ^ self.flip);
        }
        for (to, byte) in cast_slice_mut::<_, u16>(to).iter_mut().zip(from) {
            *to = (byte ^ self.flip).into();
        }
    }

    pub fn fill_with_zero_point(self, to: &mut [u8]) {
        match self.size {
            1 => to.fill(self.zero_point as u8),
            _ => cast_slice_mut(to).fill(self.zero_point as u16),
        }
    }
}

impl IntegerWeights {
    /// Takes a matrix that is not empty, and the zero point of each column.
    pub fn new(levels: Levels, zero_point: &dyn Fn(usize) -> i32) -> Self {
        Self::in_segments(ByteDot::here(), levels, levels.rows, zero_point)
    }

    pub(super) fn in_segments(
        dot: ByteDot,
        levels: Levels,
        segment_len: usize,
        zero_point: &dyn Fn(usize) -> i32,
    ) -> Self {
        let Levels { rows, cols, .. } = levels;
        let steps = pack(dot, levels, segment_len);
        let mut offsets: Vec<i32> = (0..cols).map(|col| levels.shift() - zero_point(col)).collect();
        let mut ones = Vec::new();
        if offsets.iter().any(|&offset| offset != 0) {
            let all_ones = Levels { data: &[1], row_stride: 0, col_stride: 0, ..levels };
            ones = pack(dot, Levels { is_signed: true, cols: LANES, ..all_ones }, segment_len);
        }
        offsets.resize(cols.next_multiple_of(RUN), 0);
        let panels = steps.chunks_exact(steps.len() / cols.div_ceil(WIDTH));
        let totals = panels.flat_map(|panel| column_totals(dot, panel)).zip(&offsets);
        let totals =
            totals.map(|(total, offset)| total.wrapping_add(offset.wrapping_mul(rows as _)));
        Self { dot, totals: totals.collect(), steps, offsets, ones, segment_len, rows, cols }
    }

    pub(super) fn recoding(&self, x: Bytes) -> Recoding {
        let wants_signed = self.dot == ByteDot::Signed;
        let shift = 128 * (i32::from(x.is_signed) - i32::from(wants_signed));
        let size = if self.dot.has_quads() { 1 } else { 2 };
        Recoding { flip: shift as u8, size, zero_point: x.zero_point + shift }
    }

    /// Multiplies as many rows of `x` as the result has room for.
    pub fn multiply(&self, x: Bytes, conversion: Conversion, out: &mut [u8]) {
        let &Self { rows: depth, cols, .. } = self;
        let row_bytes = cols * conversion.size();
        let recoding = self.recoding(x);
        let multiply = |data: &[u8], first: usize, out: &mut [u8]| {
            let zero_point = recoding.zero_point;
            let rows = (out.len() / row_bytes, depth);
            let left = Recoded { data, zero_point, lines: (1, 0), rows, segments: &[0] };
            let at = first * cols;
            self.multiply_recoded(
                &left,
                Target { conversion, out, at, stride: cols, first_col: 0 },
            );
        };
        if recoding.changes_nothing() && depth.is_multiple_of(LANES) {
            return multiply(x.data, 0, out);
        }
        let batch = (RECODED / depth).clamp(32, 1024).next_multiple_of(HEIGHT);
        with_scratch(|scratch| {
            for (first, out) in (0..).step_by(batch).zip(out.chunks_mut(batch * row_bytes)) {
                let source = &x.data[first * depth..][..out.len() / row_bytes * depth];
                let len = source.len() * recoding.size;
                let data: &mut [u8] = cast_slice_mut(aligned(&mut scratch.image, len / 4 + LANES));
                parallel_rows(&mut data[..len], 64 * recoding.size, PASS_COST / 4, &|at, to| {
                    recoding.apply(&source[64 * at..], to)
                });
                multiply(data, first, out);
            }
        });
    }

    pub(super) fn multiply_recoded(&self, left: &Recoded, target: Target) {
        let Target { conversion, out, at, stride, first_col } = target;
        let rows = volume([left.lines.0, left.rows.0]);
        let size = if self.dot.has_quads() { 1 } else { 2 };
        let reach = extent([left.lines, left.rows, (self.segment_len.next_multiple_of(4), 1)]);
        let last_segment = left.segments.iter().copied().max().unwrap_or(0);
        assert_eq!(volume([left.segments.len(), self.segment_len]), self.rows, "the depths differ");
        assert!(
            rows == 0 || volume([reach.saturating_add(last_segment), size]) <= left.data.len(),
            "the left operand is larger than its slice"
        );
        assert!(
            first_col + self.cols <= stride
                && volume([rows, stride, conversion.size()]) <= out.len(),
            "the result is larger than its slice"
        );
        let out = Shared(out.as_mut_ptr());
        let bands = rows.div_ceil(HEIGHT);
        let block = (BLOCK_BYTES / self.rows).clamp(2 * RUN, MAX_BLOCK) / RUN * RUN;
        let cost = volume([rows + 4, self.rows + 32, self.cols]) / 4 * size;
        parallel_ranges(self.cols.div_ceil(block) * bands, cost, &|parts| {
            let mut room = Room::default();
            for part in parts.clone().take_while(|_| !is_cancelled()) {
                let first_row = part % bands * HEIGHT;
                let start = part / bands * block;
                let cols = start..self.cols.min(start + block);
                let padded = cols.len().next_multiple_of(RUN);
                if first_row == 0 || part == parts.start {
                    let biases = &mut room.biases[..cols.len()];
                    conversion.parameters(first_col + start, biases, &mut room.lines);
                    for (bias, total) in biases.iter_mut().zip(&self.totals[cols.clone()]) {
                        *bias = bias.wrapping_sub(total.wrapping_mul(left.zero_point));
                    }
                }
                let height = HEIGHT.min(rows - first_row);
                // A band that is not full repeats its last row.
                let starts = from_fn(|r| {
                    let row = first_row + r.min(height - 1);
                    let offset = row / left.rows.0 * left.lines.1 + row % left.rows.0 * left.rows.1;
                    left.data.as_ptr().wrapping_add(offset * size)
                });
                // SAFETY: the assertion on the left operand covers these rows.
                unsafe { self.sum_band(starts, height, left.segments, cols.clone(), &mut room) };
                for (row, sums) in (first_row..).zip(&room.sums[..height]) {
                    let place = row * stride + first_col + start;
                    let len = cols.len() * conversion.size();
                    // SAFETY: the assertion on the result, and only this part has these elements.
                    let out = unsafe {
                        std::slice::from_raw_parts_mut(out.at(place * conversion.size()), len)
                    };
                    let position = [at + place, first_col + start];
                    conversion.apply(&sums[..padded], &room.lines, position, out);
                }
            }
        });
    }

    /// Leaves the sums of some rows and columns in `room`, with the biases that it has.
    ///
    /// # Safety
    /// As for `tiles`.
    #[inline(always)]
    unsafe fn sum_band(
        &self,
        starts: [*const u8; HEIGHT],
        height: usize,
        segments: &[usize],
        cols: Range<usize>,
        room: &mut Room,
    ) {
        let tiles = match (height, self.dot.has_quads()) {
            (1, false) => tiles::<1, false>,
            (_, false) => tiles::<HEIGHT, false>,
            (1, true) => tiles::<1, true>,
            (_, true) => tiles::<HEIGHT, true>,
        };
        let steps = self.segment_len.div_ceil(4);
        let band = Band { dot: self.dot, starts, segments, steps };
        let panel = segments.len() * steps;
        let mut row_totals = [0; HEIGHT];
        if !self.ones.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { tiles(&band, &self.ones, &[0; WIDTH], &mut room.sums) };
            row_totals = from_fn(|r| room.sums[r][0]);
        }
        let panels = &self.steps[cols.start / WIDTH * panel..cols.end.div_ceil(WIDTH) * panel];
        // SAFETY: the caller's promise.
        unsafe { tiles(&band, panels, &room.biases, &mut room.sums) };
        if !self.ones.is_empty() {
            let offsets = &self.offsets[cols.start..cols.end.next_multiple_of(RUN)];
            for (sums, total) in room.sums.iter_mut().zip(row_totals).take(height) {
                for (sum, offset) in sums.iter_mut().zip(offsets) {
                    *sum = sum.wrapping_add(offset.wrapping_mul(total));
                }
            }
        }
    }
}

/// What one thread holds of a block of columns.
#[repr(align(16))]
struct Room {
    biases: [i32; MAX_BLOCK],
    lines: [Line; MAX_BLOCK / RUN],
    sums: [[i32; MAX_BLOCK]; HEIGHT],
}

impl Default for Room {
    fn default() -> Room {
        Room { biases: [0; MAX_BLOCK], lines: Default::default(), sums: [[0; MAX_BLOCK]; HEIGHT] }
    }
}

fn pack(dot: ByteDot, levels: Levels, segment_len: usize) -> Vec<Step> {
    // So many steps go at a time, so that each cache line of a row-major matrix is fetched once.
    const STRETCH: usize = 8;
    let per_segment = segment_len.div_ceil(4);
    let panel_len = levels.rows / segment_len * per_segment;
    let mut steps = vec![Step::default(); levels.cols.div_ceil(WIDTH) * panel_len];
    parallel_rows(&mut steps, 8 * panel_len, 64, &|skipped, steps| {
        for first in (0..panel_len).step_by(STRETCH) {
            let rows: [_; STRETCH] = from_fn(|index| {
                let start = (first + index) / per_segment * segment_len;
                [start + (first + index) % per_segment * 4, start + segment_len]
            });
            for (panel, steps) in (8 * skipped..).zip(steps.chunks_exact_mut(panel_len)) {
                for (step, [row, end]) in steps[first..].iter_mut().zip(rows) {
                    let quads = levels.quads(row, end, panel * WIDTH);
                    *step = if !dot.has_quads() {
                        let [low, high]: [[u64; 2]; 2] =
                            cast(quads.map(|own| words::to_array(words::separate_pairs(own))));
                        cast([low[0], high[0], low[1], high[1]])
                    } else {
                        quads.map(words::to_array)
                    };
                }
            }
        }
    });
    steps
}

fn column_totals(dot: ByteDot, panel: &[Step]) -> [i32; WIDTH] {
    let mut sums = [[words::splat(0); 2]];
    for step in panel {
        if !dot.has_quads() {
            step.iter().for_each(|pair| add_pair(&mut sums, pair, |_| 0x0001_0001));
        } else {
            add_quad(dot, &mut sums, step, |_| 0x0101_0101);
        }
    }
    cast(sums[0].map(words::to_array))
}

#[inline(always)]
fn add_quad<const R: usize>(
    dot: ByteDot,
    sums: &mut [[Words; 2]; R],
    step: &Step,
    left: impl Fn(usize) -> i32,
) {
    let weights = [words::load(&step[0]), words::load(&step[1])];
    for r in 0..R {
        let x = words::splat(left(r));
        sums[r] = from_fn(|v| dot.add_quads(weights[v], x, sums[r][v]));
    }
}

#[inline(always)]
fn add_pair<const R: usize>(
    sums: &mut [[Words; 2]; R],
    pair: &[i32; LANES],
    left: impl Fn(usize) -> i32,
) {
    let halves: &[[i8; 8]; 2] = bytemuck::cast_ref(pair);
    let weights = [words::widen(&halves[0]), words::widen(&halves[1])];
    for r in 0..R {
        let x = words::splat(left(r));
        sums[r] = from_fn(|v| words::add(sums[r][v], words::dot(x, weights[v])));
    }
}

/// A few rows of the left operand.
struct Band<'a> {
    dot: ByteDot,
    starts: [*const u8; HEIGHT],
    segments: &'a [usize],
    /// A segment has so many steps.
    steps: usize,
}

/// Computes `R` rows over some panels. The left elements are bytes, or else have 16 bits.
///
/// # Safety
/// Each segment of each row must be readable for all its steps.
#[inline(never)]
unsafe fn tiles<const R: usize, const BYTES: bool>(
    band: &Band,
    panels: &[Step],
    biases: &[i32],
    out: &mut [[i32; MAX_BLOCK]; HEIGHT],
) {
    let &Band { dot, starts, segments, steps } = band;
    let mut right = panels.as_ptr().cast::<[i32; LANES]>();
    let count = panels.len() / (segments.len() * steps);
    for (panel, bias) in biases.as_chunks().0.as_chunks::<2>().0.iter().take(count).enumerate() {
        let mut sums = [[words::load(&bias[0]), words::load(&bias[1])]; R];
        for &segment in segments {
            let mut at = if BYTES { segment } else { 2 * segment };
            for _ in 0..if BYTES { steps } else { 2 * steps } {
                // SAFETY: the caller's promise covers the left operand, and `count` the panels.
                unsafe {
                    let left = |r: usize| starts[r].add(at).cast::<i32>().read_unaligned();
                    if BYTES {
                        add_quad(dot, &mut sums, &*right.cast(), left);
                    } else {
                        add_pair(&mut sums, &*right, left);
                    }
                    right = right.add(if BYTES { 2 } else { 1 });
                }
                at += 4;
            }
        }
        for r in 0..R {
            let to = &mut out[r].as_chunks_mut::<WIDTH>().0[panel % (MAX_BLOCK / WIDTH)];
            *to = cast(sums[r].map(words::to_array));
        }
    }
}
