//! Four 32-bit integers at a time: wasm SIMD, or plain arrays on other targets.

use super::simd::{F32x4, LANES};
use std::mem::transmute;

#[cfg(target_feature = "simd128")]
mod lanes {
    use core::arch::wasm32::*;
    pub use core::arch::wasm32::{
        f32x4_convert_i32x4 as to_floats, i32x4_add as add, i32x4_dot_i16x8 as dot,
        i32x4_mul as mul, i32x4_shl as shift_left, i32x4_shr as shift_right, i32x4_splat as splat,
        v128 as Words, v128_and as and,
    };

    #[inline(always)]
    pub fn widen(bytes: &[i8; 8]) -> Words {
        // SAFETY: the array has the eight bytes that are read.
        unsafe { i16x8_load_extend_i8x8(bytes.as_ptr()) }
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
        from_fn(|i| super::pair(bytes[2 * i].into(), bytes[2 * i + 1].into()))
    }
}

pub use lanes::*;

/// Two 16-bit numbers in one word.
#[inline(always)]
pub fn pair(low: i32, high: i32) -> i32 {
    low & 0xffff | high << 16
}

#[inline(always)]
pub fn load(from: &[i32; LANES]) -> Words {
    // SAFETY: any 16 bytes are four words.
    unsafe { from.as_ptr().cast::<Words>().read_unaligned() }
}

/// The floats that have these bits.
#[inline(always)]
pub fn as_floats(words: Words) -> F32x4 {
    // SAFETY: any 16 bytes are four floats.
    unsafe { transmute::<Words, F32x4>(words) }
}
