//! The ways in which reductions and scatters combine two values.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    Add,
    Mul,
    Max,
    Min,
}

/// Evaluates `$body` with `$type` standing for the element and `$f` for the function. Integers wrap
/// around, and NaN wins a comparison.
macro_rules! with_combine {
    ($combine:expr, $element:expr, $type:ident, $f:ident => $body:expr) => {
        match $element {
            $crate::Element::F32 => with_combine!(@float f32, $combine, $type, $f, $body),
            $crate::Element::F64 => with_combine!(@float f64, $combine, $type, $f, $body),
            $crate::Element::I32 => with_combine!(@integer i32, $combine, $type, $f, $body),
            $crate::Element::I64 => with_combine!(@integer i64, $combine, $type, $f, $body),
            $crate::Element::U8 => with_combine!(@integer u8, $combine, $type, $f, $body),
            other => unreachable!("{other:?} is combined in a wider type"),
        }
    };
    (@float $rust:ident, $($rest:tt)*) => {
        with_combine!(@each $rust, [
            Add |a: $rust, b: $rust| a + b,
            Mul |a: $rust, b: $rust| a * b,
            Max |a: $rust, b: $rust| if (a > b) | a.is_nan() { a } else { b },
            Min |a: $rust, b: $rust| if (a < b) | a.is_nan() { a } else { b }
        ], $($rest)*)
    };
    (@integer $rust:ident, $($rest:tt)*) => {
        with_combine!(@each $rust, [
            Add $rust::wrapping_add, Mul $rust::wrapping_mul, Max $rust::max, Min $rust::min
        ], $($rest)*)
    };
    (@each $rust:ident, [$($name:ident $way:expr),*], $combine:expr, $type:ident, $f:ident, $body:expr) => {{
        type $type = $rust;
        match $combine {
            $($crate::Combine::$name => {
                let $f = $way;
                $body
            })*
        }
    }};
}

pub(crate) use with_combine;
