//! Dot products of bytes, and what this machine makes of them.
//!
//! Relaxed SIMD defines them for a second operand of seven bits. What the eighth bit means is up
//! to the machine, but the standard requires it to stay the same. So one trial tells whether whole
//! bytes are multiplied exactly.

use std::sync::OnceLock;

use super::words::{self, Words};

const IS_PLAIN_BUILD: bool =
    cfg!(all(target_feature = "simd128", not(target_feature = "relaxed-simd")));

/// How the machine takes the second operand of `add_quads`. The first is always signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ByteDot {
    /// This is x86 with AVX-VNNI.
    Unsigned,
    /// This is Arm with its dot product extension, and x86 with AVX-VNNI-INT8.
    Signed,
    /// Only seven bits are exact, and `pairs` is the quicker instruction.
    Lacking,
}

impl ByteDot {
    pub fn here() -> ByteDot {
        static FOUND: OnceLock<ByteDot> = OnceLock::new();
        if IS_PLAIN_BUILD {
            return ByteDot::Lacking;
        }
        *FOUND.get_or_init(|| {
            let exact = [ByteDot::Unsigned, ByteDot::Signed].into_iter().find(|dot| dot.is_exact());
            exact.unwrap_or(ByteDot::Lacking)
        })
    }

    /// Whether `add_quads` is to be used. The plain build drops the code that asks for it.
    #[inline(always)]
    pub(super) fn has_quads(self) -> bool {
        !IS_PLAIN_BUILD && self != ByteDot::Lacking
    }

    /// Tries the extremes, where a sum in 16 bits would saturate or wrap around.
    fn is_exact(self) -> bool {
        let first = [0x80, 0x80, 0x7f, 0x7f].map(|byte| i32::from_le_bytes([byte; 4]));
        let second = [0xff, 0x80, 0xff, 0x80].map(|byte| i32::from_le_bytes([byte; 4]));
        let [a, b] = std::hint::black_box([first, second]).map(|lanes| words::load(&lanes));
        words::to_array(self.add_quads(a, b, words::splat(0))) == self.by_definition(first, second)
    }

    fn by_definition(self, a: [i32; 4], b: [i32; 4]) -> [i32; 4] {
        let second = |byte: u8| match self {
            ByteDot::Signed => i32::from(byte as i8),
            _ => i32::from(byte),
        };
        std::array::from_fn(|lane| {
            let [a, b] = [a[lane].to_le_bytes(), b[lane].to_le_bytes()];
            (0..4).map(|at| i32::from(a[at] as i8) * second(b[at])).sum()
        })
    }

    /// Adds the four products of each word's bytes to `sums`. It takes one instruction, unless the
    /// machine is `Lacking`.
    #[inline(always)]
    pub(super) fn add_quads(self, a: Words, b: Words, sums: Words) -> Words {
        #[cfg(target_feature = "relaxed-simd")]
        return core::arch::wasm32::i32x4_relaxed_dot_i8x16_i7x16_add(a, b, sums);
        #[cfg(not(target_feature = "relaxed-simd"))]
        return words::add(
            sums,
            words::load(&self.by_definition(words::to_array(a), words::to_array(b))),
        );
    }

    /// The kinds that a test can try here. Without wasm, each is computed by its definition.
    #[cfg(test)]
    pub(super) fn available() -> Vec<ByteDot> {
        let all = [ByteDot::Unsigned, ByteDot::Signed, ByteDot::Lacking];
        let is_usable = |&dot: &ByteDot| {
            cfg!(not(target_family = "wasm")) || dot == ByteDot::Lacking || dot == ByteDot::here()
        };
        all.into_iter().filter(is_usable).collect()
    }
}

/// Multiplies signed bytes by bytes of seven bits, and gives the sum of each pair in 16 bits.
#[inline(always)]
pub(super) fn pairs(a: Words, b: Words) -> Words {
    #[cfg(target_feature = "relaxed-simd")]
    return core::arch::wasm32::i16x8_relaxed_dot_i8x16_i7x16(a, b);
    #[cfg(not(target_feature = "relaxed-simd"))]
    {
        use words::{add_halves, mul_halves, shift_halves_left, shift_halves_right};
        let odd = |x| shift_halves_right(x, 8);
        let even = |x| odd(shift_halves_left(x, 8));
        add_halves(mul_halves(even(a), even(b)), mul_halves(odd(a), odd(b)))
    }
}
