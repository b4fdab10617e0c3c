use std::fmt;

use serde::{Deserialize, Serialize};

use super::minifloat::Minifloat;
use crate::kernels::Element;

/// The element types of tensors. The names are those of onnxruntime-web, or else of ONNX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[allow(clippy::upper_case_acronyms, reason = "these are the names in ONNX")]
pub enum DType {
    #[serde(rename = "bool")]
    Bool,
    #[serde(rename = "uint8")]
    U8,
    #[serde(rename = "int8")]
    I8,
    #[serde(rename = "uint16")]
    U16,
    #[serde(rename = "int16")]
    I16,
    #[serde(rename = "uint32")]
    U32,
    #[serde(rename = "int32")]
    I32,
    #[serde(rename = "uint64")]
    U64,
    #[serde(rename = "int64")]
    I64,
    #[serde(rename = "float16")]
    F16,
    #[serde(rename = "bfloat16")]
    BF16,
    #[serde(rename = "float32")]
    F32,
    #[serde(rename = "float64")]
    F64,
    // The rest are for storage only. In memory, each element has a byte.
    #[serde(rename = "uint4")]
    U4,
    #[serde(rename = "int4")]
    I4,
    #[serde(rename = "uint2")]
    U2,
    #[serde(rename = "int2")]
    I2,
    #[serde(rename = "float8e4m3fn")]
    F8E4M3FN,
    #[serde(rename = "float8e4m3fnuz")]
    F8E4M3FNUZ,
    #[serde(rename = "float8e5m2")]
    F8E5M2,
    #[serde(rename = "float8e5m2fnuz")]
    F8E5M2FNUZ,
    #[serde(rename = "float4e2m1")]
    F4E2M1,
    /// An element is a number in the table of `strings.rs`. It is only moved and compared.
    #[serde(rename = "string")]
    Str,
}

use DType::*;

/// Each type with its name, its size in bytes and its number in ONNX, in the order of the enum.
const TABLE: [(DType, &str, usize, i64); 23] = [
    (Bool, "bool", 1, 9),
    (U8, "uint8", 1, 2),
    (I8, "int8", 1, 3),
    (U16, "uint16", 2, 4),
    (I16, "int16", 2, 5),
    (U32, "uint32", 4, 12),
    (I32, "int32", 4, 6),
    (U64, "uint64", 8, 13),
    (I64, "int64", 8, 7),
    (F16, "float16", 2, 10),
    (BF16, "bfloat16", 2, 16),
    (F32, "float32", 4, 1),
    (F64, "float64", 8, 11),
    (U4, "uint4", 1, 21),
    (I4, "int4", 1, 22),
    (U2, "uint2", 1, 25),
    (I2, "int2", 1, 26),
    (F8E4M3FN, "float8e4m3fn", 1, 17),
    (F8E4M3FNUZ, "float8e4m3fnuz", 1, 18),
    (F8E5M2, "float8e5m2", 1, 19),
    (F8E5M2FNUZ, "float8e5m2fnuz", 1, 20),
    (F4E2M1, "float4e2m1", 1, 23),
    (Str, "string", 4, 8),
];

impl DType {
    pub fn all() -> impl Iterator<Item = DType> {
        TABLE.iter().map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn size(self) -> usize {
        TABLE[self as usize].2
    }

    pub fn onnx_code(self) -> i64 {
        TABLE[self as usize].3
    }

    pub fn from_onnx_code(code: i64) -> Option<Self> {
        TABLE.iter().find(|row| row.3 == code).map(|row| row.0)
    }

    /// The same type, as the kernels name it. They see a storage type as the byte that holds it.
    pub fn element(self) -> Element {
        match self {
            Bool => Element::Bool,
            U8 => Element::U8,
            I8 => Element::I8,
            U16 => Element::U16,
            I16 => Element::I16,
            U32 | Str => Element::U32,
            I32 => Element::I32,
            U64 => Element::U64,
            I64 => Element::I64,
            F16 => Element::F16,
            BF16 => Element::BF16,
            F32 => Element::F32,
            F64 => Element::F64,
            I4 | I2 => Element::I8,
            U4 | U2 | F8E4M3FN | F8E4M3FNUZ | F8E5M2 | F8E5M2FNUZ | F4E2M1 => Element::U8,
        }
    }

    /// The bits of an element in a file.
    pub fn bits(self) -> u32 {
        match self {
            U2 | I2 => 2,
            U4 | I4 | F4E2M1 => 4,
            _ => 8 * self.size() as u32,
        }
    }

    /// Whether values of this type are only moved, cast, quantised and dequantised.
    pub fn is_for_storage(self) -> bool {
        self.bits() < 8 || self.is_minifloat()
    }

    pub fn is_minifloat(self) -> bool {
        matches!(self, F8E4M3FN | F8E4M3FNUZ | F8E5M2 | F8E5M2FNUZ | F4E2M1)
    }

    /// The type of the byte that holds an element of a storage type in memory.
    pub fn as_byte(self) -> Self {
        if matches!(self, I8 | I4 | I2) { I8 } else { U8 }
    }

    pub fn is_byte(self) -> bool {
        matches!(self, U8 | I8)
    }

    /// The floats for storage do not count.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_half(self) -> bool {
        matches!(self, F16 | BF16)
    }

    /// Bool is not an integer.
    pub fn is_integer(self) -> bool {
        !self.is_float() && !self.is_minifloat() && !matches!(self, Bool | Str)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Bool | U2 | U4 | U8 | U16 | U32 | U64)
    }

    /// The type that arithmetic on this one should use: float32 for the 16-bit floats.
    pub fn widened(self) -> Self {
        if self.is_half() { F32 } else { self }
    }

    /// The least and greatest value of a bool or integer type. That of uint64 is cut to what an
    /// `i64` holds.
    pub fn integer_range(self) -> (i64, i64) {
        let unused_bits = 64 - self.bits();
        match self {
            Bool => (0, 1),
            U64 => (0, i64::MAX),
            _ if self.is_unsigned() => (0, (u64::MAX >> unused_bits) as i64),
            _ => (i64::MIN >> unused_bits, i64::MAX >> unused_bits),
        }
    }

    /// The greatest finite value.
    pub fn max_value(self) -> f64 {
        match self {
            F16 => half::f16::MAX.to_f64(),
            BF16 => half::bf16::MAX.to_f64(),
            F32 => f32::MAX.into(),
            F64 => f64::MAX,
            _ => Minifloat::of(self).map_or(self.integer_range().1 as f64, Minifloat::max_value),
        }
    }

    /// The distance from 1 to the next value.
    pub fn epsilon(self) -> f64 {
        match self {
            F16 => half::f16::EPSILON.to_f64(),
            BF16 => half::bf16::EPSILON.to_f64(),
            F32 => f32::EPSILON.into(),
            F64 => f64::EPSILON,
            _ => 1.0,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
