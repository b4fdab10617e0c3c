//! Element-wise functions of every dtype, and programs that apply a chain of them a block at a
//! time.
//!
//! Each function is one loop over contiguous values, which the compiler vectorises. A program keeps
//! a few blocks in the first-level cache, so a chain reads and writes main memory only once.

mod cast;
mod function;
mod operand;
mod program;

pub use cast::cast;
pub(super) use cast::{byte_levels, fill_bytes, round_to_bytes};
pub use function::{Binary, Comparison, Function, Unary};
pub use operand::Access;
pub use program::{Bound, Operation, Program, Term};

/// The type of the values in a slice of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Element::Bool | Element::U8 | Element::I8 => 1,
            Element::U16 | Element::I16 | Element::F16 | Element::BF16 => 2,
            Element::U32 | Element::I32 | Element::F32 => 4,
            Element::U64 | Element::I64 | Element::F64 => 8,
        }
    }
}

/// Computes a block from up to two others. It gives `false` if an integer was divided by zero.
type Loop = fn(&mut [u8], [&[u8]; 2]) -> bool;

/// Evaluates `$body` with `$type` standing for the Rust type of an element. The groups that are
/// listed decide which elements have one, and the others give `None`.
macro_rules! with_type {
    ($element:expr, $type:ident in $($group:ident)|+ => $body:expr) => {
        None$(.or_else(|| with_type!(@$group $element, $type, $body)))+
    };
    (@floats $($rest:tt)*) => { with_type!(@each [F32 f32, F64 f64] $($rest)*) };
    (@signed $($rest:tt)*) => { with_type!(@each [I8 i8, I16 i16, I32 i32, I64 i64] $($rest)*) };
    (@unsigned $($rest:tt)*) => {
        with_type!(@each [Bool | U8 u8, U16 u16, U32 u32, U64 u64] $($rest)*)
    };
    // This suits the functions of integers whose bits do not depend on the sign.
    (@integer_bits $($rest:tt)*) => {
        with_type!(@each [Bool | U8 | I8 u8, U16 | I16 u16, U32 | I32 u32, U64 | I64 u64] $($rest)*)
    };
    (@bits $($rest:tt)*) => {
        with_type!(@each [
            Bool | U8 | I8 u8, U16 | I16 | F16 | BF16 u16, U32 | I32 | F32 u32, U64 | I64 | F64 u64
        ] $($rest)*)
    };
    (@each [$($($name:ident)|+ $rust:ident),*] $element:expr, $type:ident, $body:expr) => {
        match $element {
            $($($crate::Element::$name)|+ => {
                type $type = $rust;
                Some($body)
            })*
            #[allow(unreachable_patterns, reason = "one group has every element")]
            _ => None,
        }
    };
}

pub(super) use with_type;
