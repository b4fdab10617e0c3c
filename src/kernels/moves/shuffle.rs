//! Rearranging the bytes of vectors: wasm SIMD, or plain arrays on other targets.

pub const BYTES: usize = 16;

#[cfg(target_feature = "simd128")]
mod vectors {
    use core::arch::wasm32::*;
    pub use core::arch::wasm32::{i8x16_swizzle as pick, v128 as Vector, v128_or as or};

    /// Alternates the elements of two vectors, which have `N` each.
    #[inline(always)]
    pub fn zip<const N: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        match N {
            2 => [i64x2_shuffle::<0, 2>(a, b), i64x2_shuffle::<1, 3>(a, b)],
            4 => [i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b)],
            8 => [
                i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(a, b),
                i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(a, b),
            ],
            _ => [
                i8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
                i8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
            ],
        }
    }
}

#[cfg(not(target_feature = "simd128"))]
mod vectors {
    use std::array::from_fn;

    use super::BYTES;

    pub type Vector = [u8; BYTES];

    /// A position outside the vector gives zero.
    pub fn pick(bytes: Vector, positions: Vector) -> Vector {
        positions.map(|position| bytes.get(usize::from(position)).copied().unwrap_or(0))
    }

    pub fn or(a: Vector, b: Vector) -> Vector {
        from_fn(|i| a[i] | b[i])
    }

    pub fn zip<const N: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        let size = BYTES / N;
        let byte = |i: usize| [&a, &b][i / size % 2][i / size / 2 * size + i % size];
        [from_fn(byte), from_fn(|i| byte(BYTES + i))]
    }
}

pub use vectors::{Vector, pick};
use vectors::{or, zip};

/// Transposes a square of `N` by `N` elements.
#[inline(always)]
pub fn transpose<const N: usize>(mut rows: [Vector; N]) -> [Vector; N] {
    for _ in 0..N.ilog2() {
        let before = rows;
        for i in 0..N / 2 {
            [rows[2 * i], rows[2 * i + 1]] = zip::<N>(before[i], before[i + N / 2]);
        }
    }
    rows
}

/// Turns a vector from each of `N` planes into `N` vectors of pixels, or the other way round.
pub struct Weave<const N: usize>([[Vector; N]; N]);

impl<const N: usize> Weave<N> {
    /// The size of an element is a power of two.
    pub fn new(size: usize, makes_pixels: bool) -> Self {
        let mut positions = [[[u8::MAX; BYTES]; N]; N];
        for in_pixels in 0..N * BYTES {
            let element = in_pixels >> size.ilog2();
            let in_planes = element % N * BYTES + element / N * size + (in_pixels & (size - 1));
            let [to, from] =
                if makes_pixels { [in_pixels, in_planes] } else { [in_planes, in_pixels] };
            positions[to / BYTES][from / BYTES][to % BYTES] = (from % BYTES) as u8;
        }
        // SAFETY: any 16 bytes are a vector.
        Weave(unsafe { positions.as_ptr().cast::<[[Vector; N]; N]>().read_unaligned() })
    }

    #[inline(always)]
    pub fn output(&self, number: usize, inputs: &[Vector; N]) -> Vector {
        let part = |i: usize| pick(inputs[i], self.0[number][i]);
        (1..N).fold(part(0), |all, i| or(all, part(i)))
    }
}
