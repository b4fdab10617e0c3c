//! Copies of two axes at a time, which is where all strided copies spend their time.
//!
//! Each function here is unsafe for one reason: every unit that the strides reach must be readable
//! in the source and writable in the target, and the two must not overlap.

use std::array::from_fn;

use super::Stride;
use super::shuffle::{BYTES, Vector, Weave, transpose};

/// Units on a side of the squares in which a transposition stays in the first-level cache.
const TILE: usize = 64;
/// A `memory.copy` leaves the wasm, which costs as much as copying so many bytes.
const LONG_RUN: usize = 512;

/// A position in the source and one in the target.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub from: *const u8,
    pub to: *mut u8,
}

// SAFETY: this only carries addresses. Each use says why its part of the target is its own.
unsafe impl Sync for Cursor {}

impl Cursor {
    #[inline(always)]
    pub fn along(self, axis: Stride, count: usize) -> Cursor {
        Cursor {
            from: self.from.wrapping_offset(axis.from.wrapping_mul(count as isize)),
            to: self.to.wrapping_offset(axis.to.wrapping_mul(count as isize)),
        }
    }

    /// Copies `unit` bytes as two values of `T`, which may overlap. One may be enough.
    #[inline(always)]
    pub unsafe fn copy<T, const IS_ONE: bool>(self, unit: usize) {
        // SAFETY: the caller's promise.
        let at = |offset: usize| unsafe {
            let value = self.from.add(offset).cast::<T>().read_unaligned();
            self.to.add(offset).cast::<T>().write_unaligned(value);
        };
        at(0);
        if !IS_ONE {
            at(unit - size_of::<T>());
        }
    }

    /// Copies more than a vector.
    #[inline(always)]
    pub unsafe fn copy_run(self, unit: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if unit >= LONG_RUN {
                return self.to.copy_from_nonoverlapping(self.from, unit);
            }
            // The `min` also keeps the compiler from making this loop a `memory.copy`.
            for pair in 0..unit.div_ceil(2 * BYTES) {
                for offset in [2 * pair * BYTES, (2 * pair + 1) * BYTES] {
                    let offset = offset.min(unit - BYTES);
                    let value = self.from.add(offset).cast::<Vector>().read_unaligned();
                    self.to.add(offset).cast::<Vector>().write_unaligned(value);
                }
            }
        }
    }
}

/// Evaluates `$body` with `$copy` standing for the quickest way to copy `$unit` bytes at a cursor.
macro_rules! with_copy {
    ($unit:expr, $copy:ident => $body:expr) => {
        with_copy!(@arms $unit, $copy, $body,
            0 => |_: Cursor| (),
            1 => |at: Cursor| at.copy::<u8, true>(1),
            2 => |at: Cursor| at.copy::<u16, true>(2),
            3 => |at: Cursor| at.copy::<u16, false>(3),
            4 => |at: Cursor| at.copy::<u32, true>(4),
            5..8 => |at: Cursor| at.copy::<u32, false>($unit),
            8 => |at: Cursor| at.copy::<u64, true>(8),
            9..=16 => |at: Cursor| at.copy::<u64, false>($unit),
            _ => |at: Cursor| at.copy_run($unit)
        )
    };
    (@arms $unit:expr, $copy:ident, $body:expr, $($sizes:pat => $way:expr),*) => {
        match $unit {
            $($sizes => {
                let $copy = $way;
                $body
            })*
        }
    };
}

pub(super) use with_copy;

/// Copies the units along two axes, whose strides are in bytes.
pub unsafe fn copy_block(unit: usize, at: Cursor, outer: Stride, inner: Stride) {
    let is_element = unit.is_power_of_two() && unit < BYTES && inner.to == unit as isize;
    let is_transposed = is_element && outer.from == unit as isize;
    let fills_vector = |axis: Stride| axis.size * unit >= BYTES;
    // A weave must repay making its table.
    let weaves = |short: Stride, long: Stride, pixel: isize| {
        short.size <= 4 && pixel == (short.size * unit) as isize && long.size * unit >= 16 * BYTES
    };
    // SAFETY: the caller's promise.
    unsafe {
        if is_element && inner.from == 0 && inner.size * unit >= 2 * BYTES {
            fill(unit, at, outer, inner)
        } else if is_transposed && fills_vector(inner) && fills_vector(outer) {
            match unit {
                1 => squares::<16>(at, outer, inner),
                2 => squares::<8>(at, outer, inner),
                4 => squares::<4>(at, outer, inner),
                _ => squares::<2>(at, outer, inner),
            }
        } else if is_transposed && weaves(inner, outer, outer.to) {
            weave(unit, at, inner, outer, true)
        } else if is_transposed && weaves(outer, inner, inner.from) {
            weave(unit, at, outer, inner, false)
        } else {
            in_tiles(unit, at, outer, inner)
        }
    }
}

/// Repeats one element along each row of at least a vector.
unsafe fn fill(unit: usize, at: Cursor, outer: Stride, inner: Stride) {
    let len = inner.size * unit;
    for row in (0..outer.size).map(|row| at.along(outer, row)) {
        // SAFETY: the caller's promise. Every vector starts at an element and ends in the row.
        unsafe {
            let word = match unit {
                1 => u64::from(row.from.read()) * 0x0101_0101_0101_0101,
                2 => u64::from(row.from.cast::<u16>().read_unaligned()) * 0x0001_0001_0001_0001,
                4 => u64::from(row.from.cast::<u32>().read_unaligned()) * 0x0000_0001_0000_0001,
                _ => row.from.cast::<u64>().read_unaligned(),
            };
            let vector = std::mem::transmute::<[u64; 2], Vector>([word; 2]);
            for offset in (0..len / BYTES).map(|index| index * BYTES).chain([len - BYTES]) {
                row.to.add(offset).cast::<Vector>().write_unaligned(vector);
            }
        }
    }
}

/// Transposes squares of `N` elements a side. Those at the edges overlap their neighbours.
unsafe fn squares<const N: usize>(at: Cursor, outer: Stride, inner: Stride) {
    // Rows that lie a power of two apart compete for the same few places in the cache.
    let band = (2 * N).max(16);
    for first_row in (0..outer.size).step_by(4 * TILE) {
        for first in (0..inner.size).step_by(band) {
            for row in (first_row..outer.size.min(first_row + 4 * TILE)).step_by(N) {
                let at = at.along(outer, row.min(outer.size - N));
                for col in (first..inner.size.min(first + band)).step_by(N) {
                    let at = at.along(inner, col.min(inner.size - N));
                    // SAFETY: the caller's promise. The square is inside the block.
                    unsafe {
                        let read = |i| at.along(inner, i).from.cast::<Vector>().read_unaligned();
                        let transposed = transpose::<N>(from_fn(read));
                        for i in 0..N {
                            at.along(outer, i).to.cast::<Vector>().write_unaligned(transposed[i]);
                        }
                    }
                }
            }
        }
    }
}

/// Moves two to four channels between planes and pixels.
unsafe fn weave(unit: usize, at: Cursor, channels: Stride, pixels: Stride, makes_pixels: bool) {
    unsafe fn run<const N: usize>(weave: Weave<N>, at: Cursor, axes: [Stride; 2], lanes: usize) {
        let [vectors, pixels] = axes;
        for pixel in (0..pixels.size).step_by(lanes) {
            let at = at.along(pixels, pixel.min(pixels.size - lanes));
            // SAFETY: the caller's promise. The vectors hold `lanes` whole pixels of the block.
            unsafe {
                let read = |i| at.along(vectors, i).from.cast::<Vector>().read_unaligned();
                let inputs = from_fn(read);
                for i in 0..N {
                    let to = at.along(vectors, i).to.cast::<Vector>();
                    to.write_unaligned(weave.output(i, &inputs));
                }
            }
        }
    }
    let vectors = match makes_pixels {
        true => Stride { to: BYTES as isize, ..channels },
        false => Stride { from: BYTES as isize, ..channels },
    };
    let axes = [vectors, pixels];
    // SAFETY: the caller's promise.
    unsafe {
        match channels.size {
            2 => run::<2>(Weave::new(unit, makes_pixels), at, axes, BYTES / unit),
            3 => run::<3>(Weave::new(unit, makes_pixels), at, axes, BYTES / unit),
            4 => run::<4>(Weave::new(unit, makes_pixels), at, axes, BYTES / unit),
            _ => in_tiles(unit, at, channels, pixels),
        }
    }
}

/// Copies a unit at a time, in an order that suits the cache and keeps the inner loop long.
unsafe fn in_tiles(unit: usize, at: Cursor, mut outer: Stride, mut inner: Stride) {
    let is_short = inner.size < 8 && inner.size < outer.size && unit <= BYTES;
    let is_transposed = outer.from != 0 && outer.from.abs() < inner.from.abs();
    if is_short {
        std::mem::swap(&mut outer, &mut inner);
    }
    let tile = match (is_short || outer.size < 8, is_short || is_transposed) {
        (true, true) => 8 * TILE,
        (false, true) => TILE,
        (_, false) => inner.size,
    };
    for first in (0..inner.size).step_by(tile) {
        let part = Stride { size: tile.min(inner.size - first), ..inner };
        // SAFETY: the caller's promise.
        unsafe { copy_units(unit, at.along(inner, first), outer, part) }
    }
}

#[inline(never)]
unsafe fn copy_units(unit: usize, at: Cursor, outer: Stride, inner: Stride) {
    // SAFETY: the caller's promise.
    unsafe {
        with_copy!(unit, copy => for row in 0..outer.size {
            let mut at = at.along(outer, row);
            // V8 checks for interrupts in each round of a loop, so a round copies several.
            let quartets = if unit <= 8 { inner.size / 4 } else { 0 };
            for _ in 0..quartets {
                (0..4).for_each(|i| copy(at.along(inner, i)));
                at = at.along(inner, 4);
            }
            (0..inner.size - 4 * quartets).for_each(|i| copy(at.along(inner, i)));
        })
    }
}
