//! Products and factorisations of matrices.

mod matrix;

pub mod contraction;
pub mod function;
pub mod householder;
pub mod lu;
pub mod norm;
pub mod product;
pub mod spectral;
pub mod triangular;

pub const FAMILIES: super::Families = &[
    contraction::RULES,
    function::RULES,
    householder::RULES,
    lu::RULES,
    norm::RULES,
    product::RULES,
    spectral::RULES,
    triangular::RULES,
];
