//! The rules, one file per family of operators, in folders of related families.

pub use self::program::assertion::{asserted_expression, require_within};
use super::rule::Rule;

/// What every family needs.
mod prelude {
    pub use crate::build::{Operand, Val, emit, emit_many};
    pub use crate::error::Result;
    pub(crate) use crate::error::{bail, ensure};
    pub(crate) use crate::graph::attrs;
    pub use crate::graph::{Dim, Op};
    pub use crate::lower::complex::{Complex, Parts};
    pub use crate::lower::param::{AsIs, Axes, Axis, Called, Promoted, Rest, Text};
    pub(in crate::lower) use crate::lower::rule::rules;
    pub use crate::lower::tensor::Tensor;
    pub use crate::lower::value::{Scalar, Value};
    pub use crate::tensor::DType;
    pub use crate::torch::ScalarType;
}

/// The rules of each file in a folder.
type Families = &'static [&'static [Rule]];

mod arrange;
mod deployed;
mod fourier;
mod linalg;
mod make;
mod nn;
mod pointwise;
mod program;
mod random;
mod reduce;
mod special;

/// Whether an entry of `lowers` is among the rules that work on each element alone.
pub fn is_elementwise(operator: &str) -> bool {
    let mut rules =
        [pointwise::FAMILIES, special::FAMILIES].into_iter().flatten().copied().flatten();
    rules.any(|rule| rule.lowers.contains(&operator))
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    let groups = [
        arrange::FAMILIES,
        deployed::FAMILIES,
        fourier::FAMILIES,
        linalg::FAMILIES,
        make::FAMILIES,
        nn::FAMILIES,
        pointwise::FAMILIES,
        program::FAMILIES,
        random::FAMILIES,
        reduce::FAMILIES,
        special::FAMILIES,
    ];
    groups.into_iter().flatten().copied().flatten()
}
