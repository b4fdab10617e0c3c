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
pub struct Panel<'a> {
    pub dot: ByteDot,
    pub steps: &'a [Step],
    pub scales: &'a [Scales],
    /// There are none if every zero point is the centre.
    pub zero_points: &'a [ZeroPoints],
    pub groups_per_block: usize,
    pub centre: i16,
}

pub type Sums = [[[f32; LANES]; 2]; 4];
pub type Tile = fn(&Panel, &[Digits], &mut Sums);

/// The function for one, three or four rows of digits, whose groups take turns in memory.
pub fn tile_for(rows: usize, bits: usize, dot: ByteDot) -> Tile {
    fn of_height<const R: usize>(bits: usize, dot: ByteDot) -> Tile {
        match (bits, dot) {
            _ if cfg!(all(target_feature = "simd128", not(target_feature = "relaxed-simd"))) => {
                tile::<R, 4, false>
            }
            (_, ByteDot::Lacking) => tile::<R, 4, false>,
            (4, _) => tile::<R, 4, true>,
            _ => tile::<R, 8, true>,
        }
    }
    match rows {
        1 => of_height::<1>(bits, dot),
        3 => of_height::<3>(bits, dot),
        _ => of_height::<4>(bits, dot),
    }
}

/// Adds the products of `R` rows to `out`. Without `QUADS`, a group is summed in 16 bits.
#[inline(never)]
fn tile<const R: usize, const BITS: usize, const QUADS: bool>(
    panel: &Panel,
    left: &[Digits],
    out: &mut Sums,
) {
    // These are opaque, since V8 rebuilds a literal vector at each use, and spills the sums if the
    // loop is unrolled.
    let low_nibbles = words::splat(black_box(0x0f0f_0f0f));
    let step_count = black_box(BITS).min(BITS);
    let centre = i32::from(panel.centre) & 0xffff;
    let centre = words::splat(centre << 16 | centre);
    let out = black_box(out);
    let (mut block, mut remaining) = (0, panel.groups_per_block);
    for (steps, left) in panel.steps.as_chunks::<BITS>().0.iter().zip(left.as_chunks::<R>().0) {
        let scales = &panel.scales[block];
        let zero_points = panel.zero_points.get(block);
        remaining -= 1;
        if remaining == 0 {
            (block, remaining) = (block + 1, panel.groups_per_block);
        }
        let corrections = || -> [[Words; 2]; R] {
            let Some(zero_points) = zero_points else {
                return from_fn(|r| [words::splat(left[r].correction); 2]);
            };
            let zero_points = words::add_halves(words::widen(zero_points), centre);
            let halves =
                [words::widen_low_halves(zero_points), words::widen_high_halves(zero_points)];
            from_fn(|r| halves.map(|half| words::dot(half, words::splat(left[r].correction))))
        };
        let mut sums = if QUADS { corrections() } else { [[words::splat(0); 2]; R] };
        let mut add = |quad: usize, weights: [Words; 2]| {
            for r in 0..R {
                let x = words::splat(left[r].quads[quad]);
                sums[r] = from_fn(|v| match QUADS {
                    true => panel.dot.add_quads(x, weights[v], sums[r][v]),
                    false => words::add_halves(sums[r][v], pairs(x, weights[v])),
                });
            }
        };
        for index in 0..step_count {
            let stored = [words::load(&steps[index][0]), words::load(&steps[index][1])];
            if BITS == 8 {
                add(index, stored);
            } else {
                add(2 * index, stored.map(|own| words::and(own, low_nibbles)));
                add(
                    2 * index + 1,
                    stored.map(|own| words::and(words::shift_right(own, 4), low_nibbles)),
                );
            }
        }
        if !QUADS {
            let corrections = corrections();
            let ones = words::splat(0x0001_0001);
            sums = from_fn(|r| {
                from_fn(|v| words::add(words::dot(sums[r][v], ones), corrections[r][v]))
            });
        }
        let scales = scales.each_ref().map(F32x4::from_array);
        for r in 0..R {
            for v in 0..2 {
                let product = as_floats(words::to_floats(sums[r][v])) * scales[v];
                let before = F32x4::from_array(&out[r][v]);
                out[r][v] = product.mul_add(F32x4::splat(left[r].scale), before).to_array();
            }
        }
    }
}
