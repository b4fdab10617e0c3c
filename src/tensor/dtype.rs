use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kernels::Element;

/// The element types that graphs compute with. The names are those of onnxruntime-web.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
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
}

use DType::*;

/// Each type with its name, its size in bytes and its number in ONNX, in the order of the enum.
const TABLE: [(DType, &str, usize, i64); 13] = [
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
];

impl DType {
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

    /// The same type, as the kernels name it.
    pub fn element(self) -> Element {
        match self {
            Bool => Element::Bool,
            U8 => Element::U8,
            I8 => Element::I8,
            U16 => Element::U16,
            I16 => Element::I16,
            U32 => Element::U32,
            I32 => Element::I32,
            U64 => Element::U64,
            I64 => Element::I64,
            F16 => Element::F16,
            BF16 => Element::BF16,
            F32 => Element::F32,
            F64 => Element::F64,
        }
    }

    pub fn is_byte(self) -> bool {
        matches!(self, U8 | I8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_half(self) -> bool {
        matches!(self, F16 | BF16)
    }

    /// Bool is not an integer.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Bool
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Bool | U8 | U16 | U32 | U64)
    }

    /// The type that arithmetic on this one should use: float32 for the 16-bit floats.
    pub fn widened(self) -> Self {
        if self.is_half() { F32 } else { self }
    }

    /// The least and greatest value of a bool or integer type. That of uint64 is cut to what an
    /// `i64` holds.
    pub fn integer_range(self) -> (i64, i64) {
        let unused_bits = 64 - 8 * self.size();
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
            _ => self.integer_range().1 as f64,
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
