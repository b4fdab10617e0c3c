//! Products and factorisations of matrices.

mod matrix;

pub mod contraction;
pub mod function;
pub mod grouped;
pub mod householder;
pub mod lu;
pub mod norm;
pub mod product;
pub mod sparse;
pub mod spectral;
pub mod triangular;

pub const FAMILIES: super::Families = &[
    contraction::RULES,
    function::RULES,
    grouped::RULES,
    householder::RULES,
    lu::RULES,
    norm::RULES,
    product::RULES,
    sparse::RULES,
    spectral::RULES,
    triangular::RULES,
];
