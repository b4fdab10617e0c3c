//! Combines rows that lie at given offsets, element by element. Sliding windows, interpolation and
//! convolutions of single planes are all made of this loop.

use std::array::from_fn;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::simd::F32x4;

/// Bytes in a vector.
const VECTOR: usize = 16;

/// Sets `out[i]` to `start` joined with each `data[offset + i]` in turn. `join` also gets the
/// number of the offset. A vector only carries the bits of the elements.
#[inline(always)]
pub(super) fn fold_rows<T: Pod>(
    out: &mut [T],
    data: &[T],
    offsets: &[usize],
    start: F32x4,
    join: impl Fn(F32x4, F32x4, usize) -> F32x4,
) {
    let rows = Rows { data: cast_slice(data), offsets, size: size_of::<T>(), start, join };
    let out: &mut [u8] = cast_slice_mut(out);
    let len = out.len();
    if len < VECTOR {
        return rows.short(out);
    }
    let mut at = 0;
    while at + 8 * VECTOR <= len {
        rows.block::<8>(out, at);
        at += 8 * VECTOR;
    }
    // The last block may overlap the one before it, and so needs no loop over single elements.
    while at + VECTOR < len && len >= 4 * VECTOR {
        rows.block::<4>(out, at.min(len - 4 * VECTOR));
        at += 4 * VECTOR;
    }
    while at < len {
        rows.block::<1>(out, at.min(len - VECTOR));
        at += VECTOR;
    }
}

/// Sets `out[i]` to `start` plus each weight times `data[offset + i]`.
#[inline(never)]
pub fn weighted_sum(out: &mut [f32], data: &[f32], offsets: &[usize], weights: &[f32], start: f32) {
    let weights = &weights[..offsets.len()];
    let add = |sum, x: F32x4, tap: usize| x.mul_add(F32x4::splat(weights[tap]), sum);
    fold_rows(out, data, offsets, F32x4::splat(start), add);
}

struct Rows<'a, F> {
    data: &'a [u8],
    offsets: &'a [usize],
    /// Offsets count elements of this many bytes.
    size: usize,
    start: F32x4,
    join: F,
}

#[inline(always)]
fn load(bytes: &[u8]) -> F32x4 {
    F32x4::from_array(&pod_read_unaligned(&bytes[..VECTOR]))
}

#[inline(always)]
fn bytes_of(vector: F32x4) -> [u8; VECTOR] {
    cast(vector.to_array())
}

impl<F: Fn(F32x4, F32x4, usize) -> F32x4> Rows<'_, F> {
    #[inline(always)]
    fn block<const N: usize>(&self, out: &mut [u8], at: usize) {
        let mut totals = [self.start; N];
        for (tap, offset) in self.offsets.iter().enumerate() {
            let row = &self.data[offset * self.size + at..][..N * VECTOR];
            totals = from_fn(|v| (self.join)(totals[v], load(&row[v * VECTOR..]), tap));
        }
        for (out, total) in out[at..][..N * VECTOR].as_chunks_mut().0.iter_mut().zip(totals) {
            *out = bytes_of(total);
        }
    }

    #[inline(never)]
    fn short(&self, out: &mut [u8]) {
        let mut total = self.start;
        for (tap, offset) in self.offsets.iter().enumerate() {
            let row = &self.data[offset * self.size..];
            let mut padded = [0; VECTOR];
            if row.len() < VECTOR {
                padded[..out.len()].copy_from_slice(&row[..out.len()]);
            }
            total = (self.join)(total, load(if row.len() < VECTOR { &padded } else { row }), tap);
        }
        copy_short(out, &bytes_of(total));
    }
}

/// Copies the first of `from`. A `memory.copy` of a few bytes costs more than moving them, since it
/// leaves the wasm.
#[inline(always)]
pub(super) fn copy_short(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = to.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..][..N]);
    }
    match to.len() {
        0 => {}
        1 => to[0] = from[0],
        2..4 => ends::<2>(to, from),
        4..8 => ends::<4>(to, from),
        8..16 => ends::<8>(to, from),
        16..32 => ends::<16>(to, from),
        32..=64 => ends::<32>(to, from),
        len => to.copy_from_slice(&from[..len]),
    }
}
