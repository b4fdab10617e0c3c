//! The innermost loop of a product with block-quantised weights, and the rounding of its left
//! operand.

use std::array::from_fn;
use std::hint::black_box;

use bytemuck::{Pod, Zeroable, cast};

use super::dot::{ByteDot, pairs};
use super::simd::{F32x4, LANES, SHIFTER};
use super::words::{self, Words, as_floats, as_words};

/// So many products are summed as integers. Of nibbles, they then fit in 16 bits.
pub const GROUP: usize = 32;
pub const WIDTH: usize = 2 * LANES;
/// A digit after the first stands for this share of a step of the one before.
const BASE: f32 = 254.0;

/// Eight columns of weights, with a word for each. A word has four rows of bytes. Of nibbles it
/// has eight: the first four in the low halves of its bytes, and the others in the high halves.
pub type Step = [[i32; LANES]; 2];

/// A stored level stands for `(level - zero_point) * scale`. A block of a panel has these.
pub type Scales = [[f32; LANES]; 2];
/// Each is a zero point less the matrix's centre.
pub type ZeroPoints = [i8; WIDTH];

/// A group of activations, rounded to signed bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Digits {
    quads: [i32; GROUP / 4],
    scale: f32,
    /// This is the negated sum of the bytes, times the zero point if all weights have the same.
    /// Otherwise it is in the low 16 bits, and the others are zero.
    correction: i32,
}

// SAFETY: any bits are valid for the fields, and there is no padding between them.
unsafe impl Zeroable for Digits {}
// SAFETY: as above.
unsafe impl Pod for Digits {}

/// Writes the values as a sum of as many digits as `to` has. One gives them 8 bits, and three are
/// as fine as float32 is at the largest of them. It fails for values that are not finite, or so
/// large or small that a scale would not be normal.
#[inline(always)]
pub fn round(values: &[f32; GROUP], zero_point: Option<i16>, to: &mut [Digits]) -> bool {
    let mut vectors: [_; GROUP / LANES] = from_fn(|v| F32x4::from_array(&values.as_chunks().0[v]));
    // The bits of a NaN are larger than those of any number.
    let sizes =
        vectors.iter().fold(words::splat(0), |most, own| words::max(most, as_words(own.abs())));
    let largest = words::to_array(sizes).into_iter().fold(0, i32::max);
    let largest = f32::from_bits(largest as u32);
    if largest != 0.0 && !(1e-20..1e20).contains(&largest) {
        return false;
    }
    let mut scale = largest / 127.0;
    let mut factor = F32x4::splat(if largest == 0.0 { 0.0 } else { 127.0 / largest });
    let shifter = F32x4::splat(black_box(SHIFTER));
    for digits in to {
        let mut total = words::splat(0);
        let levels = vectors.each_mut().map(|own| {
            let steps = *own * factor;
            let shifted = steps + shifter;
            *own = steps - (shifted - shifter);
            let level = words::sub(as_words(shifted), as_words(shifter));
            total = words::add(total, level);
            level
        });
        let bytes: [_; 2] =
            from_fn(|half| words::narrow_to_signed_bytes(levels.as_chunks().0[half]));
        let total: i32 = words::to_array(total).iter().sum();
        let correction = zero_point.map_or(-total & 0xffff, |own| -total * i32::from(own));
        *digits = Digits { quads: cast(bytes), scale, correction };
        scale /= BASE;
        factor = F32x4::splat(BASE);
    }
    true
}

/// Eight columns of a matrix.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub steps: &'a [Step],
    pub scales: &'a [Scales],
    /// There are none if every zero point is the centre.
    pub zero_points: &'a [ZeroPoints],
}

/// What all panels of a matrix share.
#[derive(Clone, Copy)]
pub struct Format {
    pub dot: ByteDot,
    pub bits: usize,
    pub groups_per_block: usize,
    pub centre: i16,
}

/// There are eight sums for each row of a tile. With one row, there are eight for each panel.
pub type Sums = [[[f32; LANES]; 2]; 4];
pub type Tile = fn(&Format, &[Panel; 2], &[Digits], &mut Sums);

impl Format {
    /// The function for one, three or four rows of digits, whose groups take turns in memory. That
    /// for one row takes both panels, and the others the first.
    pub fn tile(&self, rows: usize) -> Tile {
        match rows {
            1 => self.tile_of::<1, 2>(),
            3 => self.tile_of::<3, 1>(),
            _ => self.tile_of::<4, 1>(),
        }
    }

    fn tile_of<const R: usize, const P: usize>(&self) -> Tile {
        match (self.bits, self.dot.has_quads()) {
            (_, false) => tile::<R, P, 4, false>,
            (4, true) => tile::<R, P, 4, true>,
            _ => tile::<R, P, 8, true>,
        }
    }
}

/// Adds the products of `R` rows with `P` panels to `out`. Without `QUADS`, a group is summed in 16
/// bits.
#[inline(never)]
fn tile<const R: usize, const P: usize, const BITS: usize, const QUADS: bool>(
    format: &Format,
    panels: &[Panel; 2],
    left: &[Digits],
    out: &mut Sums,
) {
    // V8 rebuilds a literal vector at each use.
    let low_nibbles = words::splat(black_box(0x0f0f_0f0f));
    // An exit after each step keeps LLVM from putting all loads first, which makes V8 spill.
    let step_count = black_box(BITS).min(BITS);
    let centre = i32::from(format.centre) & 0xffff;
    let centre = words::splat(centre << 16 | centre);
    let left = left.as_chunks::<R>().0;
    let steps: [_; P] = from_fn(|p| &panels[p].steps.as_chunks::<BITS>().0[..left.len()]);
    // Many sums stay in memory, since the integer ones need the registers.
    let out = if R == 1 { out } else { black_box(out) };
    let mut block = 0;
    let mut block_end = format.groups_per_block;
    for (group, left) in left.iter().enumerate() {
        if group == block_end {
            block += 1;
            block_end += format.groups_per_block;
        }
        let mut sums = [[[words::splat(0); 2]; P]; R];
        if QUADS {
            correct(&mut sums, panels, block, centre, left);
        }
        for index in 0..step_count {
            let stored: [_; P] = from_fn(|p| steps[p][group][index].each_ref().map(words::load));
            for half in 0..8 / BITS {
                let nibble =
                    |own| words::and(words::shift_right(own, 4 * half as u32), low_nibbles);
                let weights: [[_; 2]; P] =
                    if BITS == 8 { stored } else { from_fn(|p| from_fn(|v| nibble(stored[p][v]))) };
                for r in 0..R {
                    let x = words::splat(left[r].quads[index * 8 / BITS + half]);
                    for p in 0..P {
                        for v in 0..2 {
                            sums[r][p][v] = match QUADS {
                                true => format.dot.add_quads(x, weights[p][v], sums[r][p][v]),
                                false => words::add_halves(sums[r][p][v], pairs(x, weights[p][v])),
                            };
                        }
                    }
                }
            }
        }
        if !QUADS {
            for sum in sums.as_flattened_mut().as_flattened_mut() {
                *sum = words::dot(*sum, words::splat(0x0001_0001));
            }
            correct(&mut sums, panels, block, centre, left);
        }
        for p in 0..P {
            let scales = panels[p].scales[block].each_ref().map(F32x4::from_array);
            for r in 0..R {
                for v in 0..2 {
                    let product = as_floats(words::to_floats(sums[r][p][v])) * scales[v];
                    let before = F32x4::from_array(&out[r + p][v]);
                    out[r + p][v] = product.mul_add(F32x4::splat(left[r].scale), before).to_array();
                }
            }
        }
    }
}

/// Takes away what the zero points of a block add to the sums.
#[inline(always)]
fn correct<const R: usize, const P: usize>(
    sums: &mut [[[Words; 2]; P]; R],
    panels: &[Panel; 2],
    block: usize,
    centre: Words,
    left: &[Digits; R],
) {
    let totals: [_; R] = from_fn(|r| words::splat(left[r].correction));
    if panels[0].zero_points.is_empty() {
        for r in 0..R {
            for p in 0..P {
                sums[r][p][0] = words::add(sums[r][p][0], totals[r]);
                sums[r][p][1] = words::add(sums[r][p][1], totals[r]);
            }
        }
        return;
    }
    for p in 0..P {
        let all = words::add_halves(words::widen(&panels[p].zero_points[block]), centre);
        let [low, high] = [words::widen_low_halves(all), words::widen_high_halves(all)];
        for r in 0..R {
            sums[r][p][0] = words::add(sums[r][p][0], words::dot(low, totals[r]));
            sums[r][p][1] = words::add(sums[r][p][1], words::dot(high, totals[r]));
        }
    }
}
