//! The rules, one file per family of operators.

use super::rule::Rule;

/// What every family needs.
mod prelude {
    pub use crate::build::{Operand, Val, emit, emit_many};
    pub use crate::error::Result;
    pub(crate) use crate::error::{bail, ensure};
    pub(crate) use crate::graph::attrs;
    pub use crate::graph::{Dim, Op};
    pub use crate::lower::complex::{Complex, Parts};
    pub use crate::lower::param::{AsIs, Axes, Axis, Called, Rest, Text};
    pub(in crate::lower) use crate::lower::rule::rules;
    pub use crate::lower::tensor::Tensor;
    pub use crate::lower::value::{Scalar, Value};
    pub use crate::tensor::DType;
    pub use crate::torch::ScalarType;
}

macro_rules! families {
    ($($family:ident,)*) => {
        $(mod $family;)*
        pub const FAMILIES: &[&[Rule]] = &[$($family::RULES),*];
    };
}

families! {
    activation,
    arithmetic,
    attention,
    comparison,
    convolution,
    copy,
    creation,
    index,
    join,
    norm,
    pool,
    product,
    reduction,
    scalar,
    unary,
    view,
}
