use std::fmt;

use crate::error::{Result, error};
use crate::graph::{Size, ValueInfo};
use crate::tensor::DType::{self, *};

/// A dtype of PyTorch. A complex one is a pair of `dtype`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarType {
    pub dtype: DType,
    pub complex: bool,
}

/// Each type with its number in c10, its number in a `.pt2` graph, and its storage class in a
/// pickle.
const TABLE: [(DType, bool, i64, i64, &str); 18] = [
    (U8, false, 0, 1, "ByteStorage"),
    (I8, false, 1, 2, "CharStorage"),
    (I16, false, 2, 3, "ShortStorage"),
    (I32, false, 3, 4, "IntStorage"),
    (I64, false, 4, 5, "LongStorage"),
    (F16, false, 5, 6, "HalfStorage"),
    (F32, false, 6, 7, "FloatStorage"),
    (F64, false, 7, 8, "DoubleStorage"),
    (F16, true, 8, 9, ""),
    (F32, true, 9, 10, "ComplexFloatStorage"),
    (F64, true, 10, 11, "ComplexDoubleStorage"),
    (Bool, false, 11, 12, "BoolStorage"),
    (BF16, false, 15, 13, "BFloat16Storage"),
    (U16, false, 27, 28, ""),
    (U32, false, 28, 34, ""),
    (U64, false, 29, 35, ""),
    (F8E5M2, false, 23, 30, ""),
    (F8E4M3FN, false, 24, 29, ""),
];

impl ScalarType {
    pub const fn real(dtype: DType) -> Self {
        ScalarType { dtype, complex: false }
    }

    fn find(is_it: impl Fn(i64, i64, &str) -> bool, what: &dyn fmt::Display) -> Result<Self> {
        let row = TABLE.iter().find(|row| is_it(row.2, row.3, row.4));
        let unknown = || {
            error!(
                Unsupported,
                "PyTorch's dtype {what} is not supported. Cast to float32 or an integer type"
            )
        };
        row.map(|row| ScalarType { dtype: row.0, complex: row.1 }).ok_or_else(unknown)
    }

    /// A model may hold float8, but may not ask for it, since ONNX rounds to it in another way.
    pub fn from_c10(code: i64) -> Result<Self> {
        Self::find(|c10, _, _| c10 == code && !matches!(code, 23 | 24), &code)
    }

    pub fn from_pt2(code: i64) -> Result<Self> {
        Self::find(|_, pt2, _| pt2 == code, &code)
    }

    pub fn from_storage_class(name: &str) -> Result<Self> {
        Self::find(|_, _, class| !class.is_empty() && class == name, &name)
    }

    /// A complex tensor has a last axis of 2.
    pub fn describe(self, name: &str, sizes: &mut dyn Iterator<Item = Size>) -> ValueInfo {
        let dims = sizes.chain(self.complex.then_some(Size::Fixed(2))).collect();
        ValueInfo { name: name.to_owned(), dtype: self.dtype, dims }
    }

    pub fn c10(self) -> i64 {
        TABLE
            .iter()
            .find(|row| (row.0, row.1) == (self.dtype, self.complex))
            .map_or(-1, |row| row.2)
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.complex {
            write!(f, "complex{}", 16 * self.dtype.size())
        } else {
            self.dtype.fmt(f)
        }
    }
}
