//! How a rule is declared. `docs/adding-operators.md` is the guide.

use super::param::{Arguments, Role};
use super::value::Value;
use crate::error::Result;

/// What the dispatcher does around a rule. The first six choose the dtype of its `Val` parameters,
/// unless the call has a `dtype` argument.
#[derive(Clone, Copy, PartialEq)]
pub enum With {
    /// PyTorch's result type. 16-bit floats are computed in float32, and the results cast back.
    Common,
    /// As `Common`, but bools and integers become float32.
    Float,
    /// As `Float`, but with a rounding mode as `Common`.
    Quotient,
    /// As `Common`, but bools and integers become int64.
    Sum,
    /// PyTorch's result type, with no widening.
    Same,
    /// The dtype of the first tensor, with no widening.
    First,
    /// A Python integer beyond the dtype's range stands for the nearest end of it, and does not
    /// wrap around.
    Saturating,
    /// With 16-bit floats, a single number is rounded to them first. Without this, only the first
    /// operand is.
    Rounding,
    /// The rule is linear with real coefficients, so it serves complex tensors by running once per
    /// part.
    Planar,
    /// A first tensor of rank 0 counts as a vector of one element, and so do the other tensors of
    /// rank 0.
    Vector,
}

pub struct Rule {
    /// Operators such as `aten::add`, for all their overloads, or overloads such as `aten::max.dim`
    /// and `aten::max.default`.
    pub lowers: &'static [&'static str],
    pub with: &'static [With],
    pub params: &'static [(&'static str, Role)],
    pub run: fn(&mut Arguments) -> Result<Value>,
    #[cfg(not(target_family = "wasm"))]
    pub module: &'static str,
}

/// Declares functions, and a constant `RULES` that registers them.
macro_rules! rules {
    ($(
        $(#[doc = $doc:literal])*
        #[lowers($($operator:literal),+ $(,)?)]
        $(#[with($($with:ident),+)])?
        $visibility:vis fn $name:ident($($param:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )*) => {
        $(
            $(#[doc = $doc])*
            #[allow(clippy::too_many_arguments)]
            $visibility fn $name($($param: <$type as $crate::lower::param::Param>::Bound),*) -> $result $body
        )*

        pub const RULES: &[$crate::lower::rule::Rule] = &[$($crate::lower::rule::Rule {
            lowers: &[$($operator),+],
            #[cfg(not(target_family = "wasm"))]
            module: module_path!(),
            with: &[$($($crate::lower::rule::With::$with),+)?],
            params: &[$((stringify!($param), <$type as $crate::lower::param::Param>::ROLE)),*],
            run: |_arguments| $crate::lower::param::Outcome::into_value($name($(_arguments.next::<$type>()?),*)),
        }),*];
    };
}

pub(super) use rules;
