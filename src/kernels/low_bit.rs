//! Float products with weights of 4 or 8 bits, which have a scale and a zero point for each block
//! of a column. The activations become bytes too, so that the tiles can use integer dot products.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Zeroable, cast_slice_mut};

use super::dot::ByteDot;
use super::low_bit_tile::{
    Digits, Format, GROUP, Panel, Scales, Step, Sums, WIDTH, ZeroPoints, round,
};
use super::simd::{F32x4, LANES};
use super::threads::{Shared, parallel_ranges, parallel_rows};
use super::words::{self, as_floats};
use super::{Epilogue, Levels, Matrix, aligned, gemm, is_cancelled, volume, with_scratch};

/// With more rows than this, widening the weights once costs less than three digits for each row.
const FEW_ROWS: usize = 8;
/// So many weights are widened at a time.
const WIDENED: usize = 96 * 1024;
/// A block of columns has about so many weights, which stay in cache while all rows pass over them.
const BLOCK: usize = 192 * 1024;
/// So many rows are rounded at a time.
const BATCH: usize = 128;

/// How finely a product must take its left operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Float32,
    /// Each group of 32 values may be rounded to 8 bits.
    Int8,
}

/// A matrix as panels of eight columns. The rows are filled up to whole groups.
pub struct LowBit {
    format: Format,
    steps: Vec<Step>,
    /// These go by panel, and then by block of rows.
    scales: Vec<Scales>,
    /// It is empty if every zero point is the centre.
    zero_points: Vec<ZeroPoints>,
    rows: usize,
    cols: usize,
}

/// How the rows of the left operand are laid out as digits.
#[derive(Clone, Copy)]
struct Bands {
    /// A band has so many rows, each of so many digits.
    rows: usize,
    digits: usize,
}

impl LowBit {
    /// Each `block` of rows has a zero point and a scale for each column, which `parameters` gives
    /// for the number of a block and a column. It gives `None` for a matrix that no tile takes.
    pub fn new(
        levels: Levels,
        block: usize,
        parameters: &(dyn Fn(usize, usize) -> (f32, f32) + Sync),
    ) -> Option<Self> {
        Self::for_dot(ByteDot::here(), levels, block, parameters)
    }

    pub(super) fn for_dot(
        dot: ByteDot,
        levels: Levels,
        block: usize,
        parameters_of: &(dyn Fn(usize, usize) -> (f32, f32) + Sync),
    ) -> Option<Self> {
        let Levels { rows, cols, .. } = levels;
        (rows >= GROUP && (block >= rows || block.is_multiple_of(GROUP))).then_some(())?;
        // The dot product takes a stored level, which is a signed level less `least`.
        let (bits, least, centre) = match (levels.least_of_nibbles(), dot) {
            (Some(least), _) => (4, least, 0),
            (None, ByteDot::Unsigned) => (8, i8::MIN, 128),
            (None, ByteDot::Signed) => (8, 0, 0),
            (None, ByteDot::Lacking) => return None,
        };
        let panels = cols.div_ceil(WIDTH);
        let blocks = rows.div_ceil(block);
        let mut parameters = filled(panels * blocks, (Scales::default(), ZeroPoints::default()))?;
        let is_exact = AtomicBool::new(true);
        parallel_rows(&mut parameters, blocks, 256, &|first, all| {
            for (index, (scales, zero_points)) in (first * blocks..).zip(all) {
                for lane in 0..WIDTH {
                    let col = (index / blocks * WIDTH + lane).min(cols - 1);
                    let (zero_point, scale) = parameters_of(index % blocks, col);
                    let stored = zero_point - (levels.shift() + i32::from(least) + centre) as f32;
                    zero_points[lane] = stored as i8;
                    scales[lane / LANES][lane % LANES] = scale;
                    // A larger scale could overflow before that of the activations makes up for it.
                    if f32::from(stored as i8) != stored || !(..1e20).contains(&scale.abs()) {
                        is_exact.store(false, Relaxed);
                    }
                }
            }
        });
        is_exact.into_inner().then_some(())?;
        let (scales, mut zero_points): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        let mut centre = centre as i16;
        let first = zero_points[0][0];
        if zero_points.iter().all(|&own| own == [first; WIDTH]) {
            centre += i16::from(first);
            zero_points = Vec::new();
        }

        let panel_len = rows.div_ceil(GROUP) * bits;
        let mut steps = filled(panels * panel_len, Step::default())?;
        parallel_rows(&mut steps, panel_len, 64, &|first, steps| {
            let stored = |row: usize, panel: usize| {
                levels.quads(row, rows, panel * WIDTH).map(|own| words::sub_from_bytes(own, least))
            };
            let nibble = |own| words::and(own, words::splat(0x0f0f_0f0f));
            // A group goes at a time, so that each cache line of a row-major matrix is fetched once.
            for start in (0..panel_len).step_by(bits) {
                for (panel, steps) in (first..).zip(steps.chunks_exact_mut(panel_len)) {
                    for (index, step) in (start..).zip(&mut steps[start..start + bits]) {
                        let mut both = stored(index * GROUP / bits, panel);
                        if bits == 4 {
                            let high = stored(8 * index + 4, panel).map(nibble);
                            both = [0, 1].map(|v| {
                                words::add(nibble(both[v]), words::shift_left(high[v], 4))
                            });
                        }
                        *step = both.map(words::to_array);
                    }
                }
            }
        });
        let format = Format { dot, bits, groups_per_block: block.div_ceil(GROUP), centre };
        Some(Self { format, steps, scales, zero_points, rows, cols })
    }

    fn groups(&self) -> usize {
        self.rows.div_ceil(GROUP)
    }

    fn panel(&self, number: usize) -> Panel<'_> {
        let steps = self.groups() * self.format.bits;
        let count = self.groups().div_ceil(self.format.groups_per_block);
        let blocks = number * count..(number + 1) * count;
        Panel {
            steps: &self.steps[number * steps..][..steps],
            zero_points: self.zero_points.get(blocks.clone()).unwrap_or_default(),
            scales: &self.scales[blocks],
        }
    }

    /// `out = epilogue(x self)`, where `x` and `out` are row-major.
    pub fn multiply(&self, x: &[f32], precision: Precision, epilogue: Epilogue, out: &mut [f32]) {
        let rows = out.len() / self.cols;
        let x = &x[..volume([rows, self.rows])];
        let bands = match (precision, rows) {
            (Precision::Int8, 1) => Bands { rows: 1, digits: 1 },
            (Precision::Int8, 2 | 3) => Bands { rows: 3, digits: 1 },
            (Precision::Int8, _) => Bands { rows: 4, digits: 1 },
            (Precision::Float32, ..=FEW_ROWS) => Bands { rows: 1, digits: 3 },
            (Precision::Float32, _) => return self.in_floats(x, epilogue, out),
        };
        let batches = x.chunks(BATCH * self.rows).zip(out.chunks_mut(BATCH * self.cols));
        with_scratch(|scratch| {
            for (index, (x, out)) in batches.enumerate() {
                let epilogue = epilogue.skip(index * BATCH * self.cols, 0);
                match self.rounded(x, bands, &mut scratch.image) {
                    Some(left) => self.in_digits(left, bands, epilogue, out),
                    None => self.in_floats(x, epilogue, out),
                }
            }
        });
    }

    /// The digits of `x`, by band, group, row and place, unless some values cannot be rounded.
    fn rounded<'a>(&self, x: &[f32], bands: Bands, room: &'a mut Vec<f32>) -> Option<&'a [Digits]> {
        let height = bands.rows * bands.digits;
        let band_len = self.groups() * height;
        let count = (x.len() / self.rows).div_ceil(bands.rows) * band_len;
        let left: &mut [Digits] = cast_slice_mut(aligned(room, count * size_of::<Digits>() / 4));
        let zero_point = self.zero_points.is_empty().then_some(self.format.centre);
        let is_rounded = AtomicBool::new(true);
        parallel_rows(left, band_len, 8 * GROUP, &|first, left| {
            for (band, left) in (first..).zip(left.chunks_exact_mut(band_len)) {
                for place in 0..bands.rows {
                    let start = (band * bands.rows + place) * self.rows;
                    let row = x.get(start..start + self.rows).unwrap_or_default();
                    let (whole, rest) = row.as_chunks();
                    for (group, left) in left.chunks_exact_mut(height).enumerate() {
                        let to = &mut left[place * bands.digits..][..bands.digits];
                        let mut last;
                        let values = match whole.get(group) {
                            Some(values) => values,
                            None if row.is_empty() => {
                                to.fill(Digits::zeroed());
                                continue;
                            }
                            None => {
                                last = [0.0; GROUP];
                                last[..rest.len()].copy_from_slice(rest);
                                &last
                            }
                        };
                        if !round(values, zero_point, to) {
                            return is_rounded.store(false, Relaxed);
                        }
                    }
                }
            }
        });
        is_rounded.into_inner().then_some(left)
    }

    fn in_digits(&self, left: &[Digits], bands: Bands, epilogue: Epilogue, out: &mut [f32]) {
        let rows = out.len() / self.cols;
        let height = bands.rows * bands.digits;
        let tile = self.format.tile(height);
        let block =
            if rows == 1 { self.cols } else { (BLOCK / self.rows).max(WIDTH) / WIDTH * WIDTH };
        let cost = volume([rows * bands.digits + 4, self.rows, self.cols]) / 3;
        let out = Shared(out.as_mut_ptr());
        // Threads share out pairs of panels, so that no two write to one cache line.
        parallel_ranges(self.cols.div_ceil(2 * WIDTH), cost, &|pairs| {
            let end = self.cols.min(pairs.end * 2 * WIDTH);
            for start in
                (pairs.start * 2 * WIDTH..end).step_by(block).take_while(|_| !is_cancelled())
            {
                let width = block.min(end - start);
                let all = left.chunks_exact(self.groups() * height);
                for (first_row, left) in (0..rows).step_by(bands.rows).zip(all) {
                    let own_rows = first_row..rows.min(first_row + bands.rows);
                    // SAFETY: these columns of a row of the result are this piece's alone, and each
                    // slice is dropped before the next is made.
                    let part = |row: usize| unsafe {
                        std::slice::from_raw_parts_mut(out.at(row * self.cols + start), width)
                    };
                    let count = width.div_ceil(WIDTH);
                    // One row takes two panels at a time. Far apart, they make two long streams.
                    let half = if height == 1 { count.div_ceil(2) } else { count };
                    for index in 0..half {
                        let pair = [index, (index + half).min(count - 1)];
                        let mut sums = Sums::default();
                        tile(
                            &self.format,
                            &pair.map(|own| self.panel(start / WIDTH + own)),
                            left,
                            &mut sums,
                        );
                        for (row, digits) in own_rows.clone().zip(sums.chunks(bands.digits)) {
                            store_total(digits, &mut part(row)[index * WIDTH..]);
                        }
                        if height == 1 {
                            store_total(&sums[1..2], &mut part(first_row)[pair[1] * WIDTH..]);
                        }
                    }
                    own_rows.for_each(|row| {
                        epilogue.skip(row * self.cols + start, start).apply(part(row))
                    });
                }
            }
        });
    }

    /// Widens some columns at a time, to exactly the floats that they stand for.
    fn in_floats(&self, x: &[f32], epilogue: Epilogue, out: &mut [f32]) {
        let &Self { rows: depth, cols, .. } = self;
        let x = Matrix::row_major(x, out.len() / cols, depth);
        // Three panels are a whole number of the float product's tiles.
        let block = (WIDENED / depth).max(1).next_multiple_of(3 * WIDTH);
        with_scratch(|scratch| {
            for col in (0..cols).step_by(block) {
                let floats = scratch.packed.resize(depth, block.min(cols - col));
                parallel_rows(floats, 2 * depth, 16, &|first, floats| {
                    for (index, floats) in (2 * first..).zip(floats.chunks_exact_mut(depth)) {
                        self.widen(&self.panel(col / WIDTH + index / 2), index % 2, floats);
                    }
                });
                gemm(x, &scratch.packed, epilogue.skip(col, col), &mut out[col..], cols);
            }
        });
    }

    /// Widens the first or the second half of a panel's columns.
    fn widen(&self, panel: &Panel, half: usize, floats: &mut [[f32; LANES]]) {
        let Format { dot, bits, groups_per_block, centre } = self.format;
        let is_signed = bits == 8 && dot == ByteDot::Signed;
        let flips = words::splat(if is_signed { i32::from_le_bytes([0x80; 4]) } else { 0 });
        let centre = f32::from(centre) + if is_signed { 128.0 } else { 0.0 };
        let mask = words::splat((1 << bits) - 1);
        for (group, (steps, floats)) in
            panel.steps.chunks_exact(bits).zip(floats.chunks_mut(GROUP)).enumerate()
        {
            let block = group / groups_per_block;
            let scale = F32x4::from_array(&panel.scales[block][half]);
            let zero_points =
                panel.zero_points.get(block).map_or([0; LANES], |own| own.as_chunks().0[half]);
            let zero = F32x4::from_array(&zero_points.map(|own| f32::from(own) + centre));
            for (quad, to) in floats.chunks_mut(4).enumerate() {
                let (step, shift) = if bits == 4 { (quad / 2, quad % 2 * 4) } else { (quad, 0) };
                let word = words::shift_right(
                    words::xor(words::load(&steps[step][half]), flips),
                    shift as u32,
                );
                let widened: [_; 4] = std::array::from_fn(|byte| {
                    let level = words::and(words::shift_right(word, 8 * byte as u32), mask);
                    ((as_floats(words::to_floats(level)) - zero) * scale).to_array()
                });
                match to.first_chunk_mut() {
                    Some(whole) => *whole = widened,
                    None => to.copy_from_slice(&widened[..to.len()]),
                }
            }
        }
    }
}

/// Stores the sums of a panel, as far as there is room. The least digit is added first.
#[inline(always)]
fn store_total(digits: &[[[f32; LANES]; 2]], out: &mut [f32]) {
    let total = |v: usize| {
        digits.iter().rfold(F32x4::splat(0.0), |sum, own| sum + F32x4::from_array(&own[v]))
    };
    total(0).store(out);
    total(1).store(out.get_mut(LANES..).unwrap_or_default());
}

fn filled<T: Clone>(len: usize, value: T) -> Option<Vec<T>> {
    let mut all = Vec::new();
    all.try_reserve_exact(len).ok()?;
    all.resize(len, value);
    Some(all)
}
