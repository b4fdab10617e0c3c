//! Conversion between dtypes. Integers wrap around and floats are truncated, as in PyTorch.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Element::{self, *};
use super::with_type;

/// How many values pass through float32 at a time.
const CHUNK: usize = 1024;
/// The difference between the exponent biases of float32 and float16, in its place in the former.
const REBIAS: u32 = (127 - 15) << 23;
/// The bits of the least normal float16, as a float32.
const LEAST_NORMAL_HALF: u32 = (127 - 14) << 23;

#[inline(always)]
fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], convert: impl Fn(A) -> B) {
    for (to, &from) in cast_slice_mut(to).iter_mut().zip(cast_slice(from)) {
        *to = convert(from);
    }
}

/// The conversions of float16 have no branches, so that they vectorise. They also do no arithmetic
/// on subnormal floats, which is slow on x86.
#[inline(always)]
fn widen_half(half: u16) -> f32 {
    let fields = u32::from(half & 0x7fff) << 13;
    let subnormal = f32::from_bits(fields + LEAST_NORMAL_HALF) - f32::from_bits(LEAST_NORMAL_HALF);
    let normal = fields + if fields >= 0x7c00 << 13 { 2 * REBIAS } else { REBIAS };
    let magnitude = if fields < 1 << 23 { subnormal.to_bits() } else { normal };
    f32::from_bits(magnitude | u32::from(half & 0x8000) << 16)
}

#[inline(always)]
fn narrow_to_half(x: f32) -> u16 {
    let bits = x.abs().to_bits();
    // Adding a half leaves a subnormal result in the low bits, rounded by the processor.
    let subnormal = (x.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = (bits + 0xfff + (bits >> 13 & 1)).wrapping_sub(REBIAS) >> 13;
    let finite = if bits < LEAST_NORMAL_HALF { subnormal } else { normal.min(0x7c00) };
    let magnitude = if x.is_nan() { 0x7e00 } else { finite };
    (magnitude | x.to_bits() >> 16 & 0x8000) as u16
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
    /// Adding this leaves a small whole number in the low bits.
    const SHIFTER: f32 = 12_582_912.0;
    let level = steps.round_ties_even() + zero;
    let level = if level < low { low } else { level };
    let level = if high < level { high } else { level };
    (if level.is_nan() { 0 } else { (level + SHIFTER).to_bits() }) as u8
}

/// Converts as many values as both slices have. They must be aligned for their elements.
pub fn cast(from: Element, source: &[u8], to: Element, target: &mut [u8]) {
    match (from, to) {
        _ if from == to => target.copy_from_slice(source),
        (F16, F32) => map(source, target, widen_half),
        (BF16, F32) => map(source, target, |x: u16| u32::from(x) << 16),
        (F32, F16) => map(source, target, narrow_to_half),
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
