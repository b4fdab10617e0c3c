//! Conversion between dtypes. Integers wrap around and floats are truncated, as in PyTorch.

use std::hint::black_box;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Element::{self, *};
use super::with_type;
use crate::simd::{F32x4, LANES, SHIFTER, constant};
use crate::words::{self, as_words};

/// How many values pass through float32 at a time.
const CHUNK: usize = 1024;
/// The difference between the exponent biases of float32 and float16, in its place in the former.
const REBIAS: i32 = (127 - 15) << 23;
/// The bits of the least normal float16, as a float32.
const LEAST_NORMAL_HALF: i32 = (127 - 14) << 23;

#[inline(always)]
fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], convert: impl Fn(A) -> B) {
    for (to, &from) in cast_slice_mut(to).iter_mut().zip(cast_slice(from)) {
        *to = convert(from);
    }
}

/// The conversions of float16 have no branches, so that they vectorise, and do no arithmetic on
/// subnormal floats, which is slow on x86. Their constants are opaque, since V8 would rebuild a
/// literal vector at each use.
fn widen_halves(source: &[u8], target: &mut [u8]) {
    let [fields_mask, sign_mask, rebias, largest, infinity] =
        black_box([0x7fff << 13, i32::MIN, REBIAS, 0x7bff << 13, 0xff << 23]);
    let least_normal = black_box(f32::from_bits(LEAST_NORMAL_HALF as u32));
    map(source, target, |half: i16| {
        let fields = i32::from(half) << 13 & fields_mask;
        let normal = f32::from_bits((fields + rebias) as u32);
        // This is the right value of a subnormal half, and too large for any other.
        let subnormal = normal + normal - least_normal;
        let finite = if subnormal < normal { subnormal } else { normal };
        let overflow = if fields > largest { infinity } else { 0 };
        finite.to_bits() as i32 | overflow | i32::from(half) & sign_mask
    });
}

fn narrow_to_halves(source: &[u8], target: &mut [u8]) {
    let [overflow, least_normal, infinity, ulp_shift, sign_mask, quiet] =
        black_box([(127 + 16) << 23, LEAST_NORMAL_HALF, 0xff << 23, 13 << 23, 0x8000, 0x200]);
    map(source, target, |x: f32| {
        let size = (x.abs().to_bits() as i32).min(overflow);
        let exponent = (size & infinity).max(least_normal);
        // Adding this power of two leaves the fraction in the low bits, rounded by the processor.
        let rounder = f32::from_bits((exponent + ulp_shift) as u32);
        let fraction = (f32::from_bits(size as u32) + rounder).to_bits() as i32;
        let magnitude = fraction + ((exponent - least_normal) >> 13);
        let nan = if x.is_nan() { quiet } else { 0 };
        (magnitude | nan | (x.to_bits() >> 16) as i32 & sign_mask) as u16
    });
}

#[inline(always)]
fn narrow_to_bfloat(x: f32) -> u16 {
    let bits = x.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    ((if x.is_nan() { bits | 1 << 22 } else { rounded }) >> 16) as u16
}

/// The low byte of `round(steps) + zero`, brought into `low..=high`. NaN gives zero.
#[inline(always)]
pub fn byte_levels(steps: f32, zero: f32, [low, high]: [f32; 2]) -> u8 {
    let level = steps.round_ties_even() + zero;
    let level = if level < low { low } else { level };
    let level = if high < level { high } else { level };
    (if level.is_nan() { 0 } else { (level + SHIFTER).to_bits() }) as u8
}

/// Fills `out` with `byte_levels` of the steps. `zero` is a whole number inside the range.
pub fn round_to_bytes(steps: &[f32], zero: f32, range: [f32; 2], out: &mut [u8]) {
    let [low, high] = range.map(|bound| F32x4::splat(bound - zero));
    let offset = words::splat(zero as i32);
    let shifter = constant(&SHIFTER);
    let low_byte = words::splat(black_box(0xff));
    let (whole, rest) = out.as_chunks_mut::<16>();
    for (bytes, steps) in whole.iter_mut().zip(steps.as_chunks::<LANES>().0.as_chunks::<4>().0) {
        *bytes = words::narrow_to_bytes(steps.each_ref().map(|steps| {
            let steps = F32x4::from_array(steps);
            let level = words::add(as_words(steps.at_least(low).at_most(high) + shifter), offset);
            words::and(words::and(level, low_byte), words::is_number(as_words(steps)))
        }));
    }
    for (byte, &steps) in rest.iter_mut().zip(&steps[16 * whole.len()..]) {
        *byte = byte_levels(steps, zero, range);
    }
}

/// Fills `out` with a function of values of four bytes. The results pass through words, since the
/// compiler would store only four bytes at a time.
#[inline(always)]
pub fn fill_bytes<A: Copy, B: Copy>(out: &mut [u8], a: &[A], b: &[B], f: impl Fn(A, B) -> u8) {
    const WORDS: usize = 256;
    let mut words = [0; WORDS];
    for ((out, a), b) in out.chunks_mut(WORDS).zip(a.chunks(WORDS)).zip(b.chunks(WORDS)) {
        for ((word, &a), &b) in words.iter_mut().zip(a).zip(b) {
            *word = f(a, b).into();
        }
        narrow_to_bytes(&words[..out.len()], out);
    }
}

#[inline(never)]
fn narrow_to_bytes(source: &[i32], target: &mut [u8]) {
    let (whole, rest) = target.as_chunks_mut::<16>();
    for (bytes, words) in whole.iter_mut().zip(source.as_chunks().0.as_chunks::<4>().0) {
        *bytes = words::narrow_to_bytes(words.each_ref().map(words::load));
    }
    rest.iter_mut().zip(&source[16 * whole.len()..]).for_each(|(byte, &word)| *byte = word as u8);
}

/// Converts as many values as both slices have. They must be aligned for their elements.
pub fn cast(from: Element, source: &[u8], to: Element, target: &mut [u8]) {
    match (from, to) {
        _ if from == to => target.copy_from_slice(source),
        (F16, F32) => widen_halves(source, target),
        (BF16, F32) => map(source, target, |x: u16| u32::from(x) << 16),
        (F32, F16) => narrow_to_halves(source, target),
        (F32, BF16) => map(source, target, narrow_to_bfloat),
        (F16 | BF16, _) | (_, F16 | BF16) => through_floats(from, source, to, target),
        _ => _ = between_rust_types(from, source, to, target),
    }
}

fn through_floats(from: Element, source: &[u8], to: Element, target: &mut [u8]) {
    let mut floats = [0f32; CHUNK];
    let chunks = source.chunks(CHUNK * from.size()).zip(target.chunks_mut(CHUNK * to.size()));
    for (source, target) in chunks {
        let floats = cast_slice_mut(&mut floats[..source.len() / from.size()]);
        cast(from, source, F32, floats);
        cast(F32, floats, to, target);
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types vary")]
fn between_rust_types(from: Element, source: &[u8], to: Element, target: &mut [u8]) -> Option<()> {
    match (from, to) {
        (_, Bool) => with_type!(from, A in floats | integer_bits => {
            map(source, target, |x: A| u8::from(x != A::default()))
        }),
        (_, F32 | F64) => with_type!(from, A in floats | signed | unsigned => {
            with_type!(to, B in floats => map(source, target, |x: A| x as B))
        })?,
        (F32 | F64, U64) => {
            with_type!(from, A in floats => map(source, target, |x: A| x as i128 as u64))
        }
        // Only the conversion to 32 bits has a vector instruction.
        (F32, _) if all_fit_in_32_bits(cast_slice(source)) => {
            with_type!(to, B in integer_bits => map(source, target, |x: f32| x as i32 as B))
        }
        _ => with_type!(from, A in floats | signed | unsigned => {
            with_type!(to, B in integer_bits => map(source, target, |x: A| x as i64 as B))
        })?,
    }
}

fn all_fit_in_32_bits(values: &[f32]) -> bool {
    let largest = values.iter().fold(0, |most, x| most.max(x.abs().to_bits()));
    largest < 2e9f32.to_bits()
}
