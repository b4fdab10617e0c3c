//! Four 32-bit integers at a time: wasm SIMD, or plain arrays on other targets.

use super::simd::{F32x4, LANES};
use std::mem::transmute;

#[cfg(target_feature = "simd128")]
mod lanes {
    use core::arch::wasm32::*;
    pub use core::arch::wasm32::{
        f32x4_convert_i32x4 as to_floats, i32x4_add as add, i32x4_dot_i16x8 as dot,
        i32x4_mul as mul, i32x4_shl as shift_left, i32x4_shr as shift_right, i32x4_splat as splat,
        i32x4_sub as sub, v128 as Words, v128_and as and, v128_xor as xor,
    };

    #[inline(always)]
    pub fn widen(bytes: &[i8; 8]) -> Words {
        // SAFETY: the array has the eight bytes that are read.
        unsafe { i16x8_load_extend_i8x8(bytes.as_ptr()) }
    }

    #[inline(always)]
    pub fn is_number(floats: Words) -> Words {
        f32x4_eq(floats, floats)
    }

    #[inline(always)]
    pub fn from_floats(floats: Words) -> Words {
        #[cfg(target_feature = "relaxed-simd")]
        return i32x4_relaxed_trunc_f32x4(floats);
        #[cfg(not(target_feature = "relaxed-simd"))]
        return i32x4_trunc_sat_f32x4(floats);
    }

    #[inline(always)]
    pub fn narrow_to_bytes([a, b, c, d]: [Words; 4]) -> [u8; 16] {
        let bytes = u8x16_narrow_i16x8(i16x8_narrow_i32x4(a, b), i16x8_narrow_i32x4(c, d));
        // SAFETY: a vector is 16 bytes.
        unsafe { std::mem::transmute::<Words, [u8; 16]>(bytes) }
    }

    #[inline(always)]
    pub fn interleave_bytes(even: u64, odd: u64) -> [[i8; 8]; 2] {
        let both = u64x2(even, odd);
        let mixed =
            i8x16_shuffle::<0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15>(both, both);
        // SAFETY: any 16 bytes are 16 signed ones.
        unsafe { std::mem::transmute::<Words, [[i8; 8]; 2]>(mixed) }
    }
}

#[cfg(not(target_feature = "simd128"))]
mod lanes {
    use std::array::from_fn;

    pub type Words = [i32; 4];

    pub fn to_floats(a: Words) -> Words {
        a.map(|x| (x as f32).to_bits() as i32)
    }

    pub fn add(a: Words, b: Words) -> Words {
        from_fn(|i| a[i].wrapping_add(b[i]))
    }

    pub fn sub(a: Words, b: Words) -> Words {
        from_fn(|i| a[i].wrapping_sub(b[i]))
    }

    pub fn xor(a: Words, b: Words) -> Words {
        from_fn(|i| a[i] ^ b[i])
    }

    pub fn mul(a: Words, b: Words) -> Words {
        from_fn(|i| a[i].wrapping_mul(b[i]))
    }

    pub fn and(a: Words, b: Words) -> Words {
        from_fn(|i| a[i] & b[i])
    }

    /// Multiplies the 16-bit halves, and adds each word's two products.
    pub fn dot(a: Words, b: Words) -> Words {
        from_fn(|i| {
            (i32::from(a[i] as i16) * i32::from(b[i] as i16))
                .wrapping_add((a[i] >> 16) * (b[i] >> 16))
        })
    }

    pub fn shift_left(a: Words, bits: u32) -> Words {
        a.map(|x| x << bits)
    }

    pub fn shift_right(a: Words, bits: u32) -> Words {
        a.map(|x| x >> bits)
    }

    pub fn splat(x: i32) -> Words {
        [x; 4]
    }

    pub fn widen(bytes: &[i8; 8]) -> Words {
        from_fn(|i| i32::from(bytes[2 * i]) & 0xffff | i32::from(bytes[2 * i + 1]) << 16)
    }

    /// Sets all bits of each float that is not NaN, and clears the others.
    pub fn is_number(floats: Words) -> Words {
        floats.map(|bits| -i32::from(!f32::from_bits(bits as u32).is_nan()))
    }

    /// Truncates floats, which must fit.
    pub fn from_floats(floats: Words) -> Words {
        floats.map(|bits| f32::from_bits(bits as u32) as i32)
    }

    /// Each word saturates.
    pub fn narrow_to_bytes(words: [Words; 4]) -> [u8; 16] {
        from_fn(|at| words[at / 4][at % 4].clamp(0, 255) as u8)
    }

    /// Takes a byte from each in turn, from the lowest on.
    pub fn interleave_bytes(even: u64, odd: u64) -> [[i8; 8]; 2] {
        from_fn(|half| from_fn(|at| ([even, odd][at % 2] >> (32 * half + at / 2 * 8)) as i8))
    }
}

pub use lanes::*;

#[inline(always)]
pub fn load(from: &[i32; LANES]) -> Words {
    // SAFETY: any 16 bytes are four words.
    unsafe { from.as_ptr().cast::<Words>().read_unaligned() }
}

/// The bits of these floats.
#[inline(always)]
pub fn as_words(floats: F32x4) -> Words {
    // SAFETY: any 16 bytes are four words.
    unsafe { transmute::<F32x4, Words>(floats) }
}

/// The floats that have these bits.
#[inline(always)]
pub fn as_floats(words: Words) -> F32x4 {
    // SAFETY: any 16 bytes are four floats.
    unsafe { transmute::<Words, F32x4>(words) }
}
