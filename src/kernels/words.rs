//! Four 32-bit integers at a time: wasm SIMD, or plain arrays on other targets.

use super::simd::{F32x4, LANES};
use std::mem::transmute;

#[cfg(target_feature = "simd128")]
mod lanes {
    use core::arch::wasm32::*;
    pub use core::arch::wasm32::{
        f32x4_convert_i32x4 as to_floats, i16x8_add as add_halves, i32x4_add as add,
        i32x4_dot_i16x8 as dot, i32x4_extend_high_i16x8 as widen_high_halves,
        i32x4_extend_low_i16x8 as widen_low_halves, i32x4_max as max, i32x4_shl as shift_left,
        i32x4_shr as shift_right, i32x4_splat as splat, i32x4_sub as sub,
        u8x16_min as min_of_bytes, v128 as Words, v128_and as and, v128_xor as xor,
    };
    #[cfg(not(target_feature = "relaxed-simd"))]
    pub use core::arch::wasm32::{
        i16x8_mul as mul_halves, i16x8_shl as shift_halves_left, i16x8_shr as shift_halves_right,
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
    pub fn interleave_rows([a, b, c, d]: [u64; 4]) -> [Words; 2] {
        let [ab, cd] = [u64x2(a, b), u64x2(c, d)];
        [
            i8x16_shuffle::<0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27>(ab, cd),
            i8x16_shuffle::<4, 12, 20, 28, 5, 13, 21, 29, 6, 14, 22, 30, 7, 15, 23, 31>(ab, cd),
        ]
    }

    #[inline(always)]
    pub fn narrow_to_signed_bytes([a, b, c, d]: [Words; 4]) -> [i32; 4] {
        super::to_array(i8x16_narrow_i16x8(i16x8_narrow_i32x4(a, b), i16x8_narrow_i32x4(c, d)))
    }

    #[inline(always)]
    pub fn sub_from_bytes(bytes: Words, amount: i8) -> Words {
        i8x16_sub(bytes, i8x16_splat(amount))
    }

    #[inline(always)]
    pub fn widen_bytes(bytes: Words) -> [Words; 2] {
        [i16x8_extend_low_i8x16(bytes), i16x8_extend_high_i8x16(bytes)]
    }

    #[inline(always)]
    pub fn separate_pairs(quads: Words) -> Words {
        i16x8_shuffle::<0, 2, 4, 6, 1, 3, 5, 7>(quads, quads)
    }
}

#[cfg(not(target_feature = "simd128"))]
mod lanes {
    use std::array::from_fn;

    use bytemuck::cast;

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

    /// Turns four rows of eight bytes into a word for each column.
    pub fn interleave_rows(rows: [u64; 4]) -> [Words; 2] {
        let word = |col: usize| i32::from_le_bytes(rows.map(|row| row.to_le_bytes()[col]));
        from_fn(|half| from_fn(|lane| word(4 * half + lane)))
    }

    /// Each word saturates.
    pub fn narrow_to_signed_bytes(words: [Words; 4]) -> Words {
        cast(cast::<_, [i32; 16]>(words).map(|word| word.clamp(-128, 127) as i8))
    }

    pub fn sub_from_bytes(bytes: Words, amount: i8) -> Words {
        cast(cast::<_, [i8; 16]>(bytes).map(|byte| byte.wrapping_sub(amount)))
    }

    /// Gives each signed byte 16 bits.
    pub fn widen_bytes(bytes: Words) -> [Words; 2] {
        cast::<_, [[i8; 8]; 2]>(bytes).each_ref().map(widen)
    }

    /// The bytes are unsigned.
    pub fn min_of_bytes(a: Words, b: Words) -> Words {
        let [a, b]: [[u8; 16]; 2] = cast([a, b]);
        cast::<[u8; 16], _>(from_fn(|i| a[i].min(b[i])))
    }

    /// Puts the low halves of all words first, and then the high halves.
    pub fn separate_pairs(quads: Words) -> Words {
        let halves: [i16; 8] = cast(quads);
        cast([0, 2, 4, 6, 1, 3, 5, 7].map(|at| halves[at]))
    }

    pub fn max(a: Words, b: Words) -> Words {
        from_fn(|i| a[i].max(b[i]))
    }

    fn by_halves(a: Words, b: Words, join: fn(i16, i16) -> i16) -> Words {
        let [a, b]: [[i16; 8]; 2] = cast([a, b]);
        cast::<[i16; 8], _>(from_fn(|i| join(a[i], b[i])))
    }

    pub fn add_halves(a: Words, b: Words) -> Words {
        by_halves(a, b, i16::wrapping_add)
    }

    pub fn mul_halves(a: Words, b: Words) -> Words {
        by_halves(a, b, i16::wrapping_mul)
    }

    pub fn shift_halves_left(a: Words, bits: u32) -> Words {
        cast(cast::<_, [i16; 8]>(a).map(|half| half << bits))
    }

    pub fn shift_halves_right(a: Words, bits: u32) -> Words {
        cast(cast::<_, [i16; 8]>(a).map(|half| half >> bits))
    }

    pub fn widen_low_halves(a: Words) -> Words {
        from_fn(|i| cast::<_, [i16; 8]>(a)[i].into())
    }

    pub fn widen_high_halves(a: Words) -> Words {
        from_fn(|i| cast::<_, [i16; 8]>(a)[4 + i].into())
    }
}

pub use lanes::*;

#[inline(always)]
pub fn load(from: &[i32; LANES]) -> Words {
    // SAFETY: any 16 bytes are four words.
    unsafe { from.as_ptr().cast::<Words>().read_unaligned() }
}

#[inline(always)]
pub fn to_array(words: Words) -> [i32; LANES] {
    // SAFETY: any 16 bytes are four words.
    unsafe { std::mem::transmute_copy(&words) }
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
