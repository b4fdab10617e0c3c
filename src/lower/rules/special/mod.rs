//! Special functions, composed from elementary ones.

mod series;

pub mod bessel;
pub mod error_function;
pub mod gamma;
pub mod incomplete_gamma;
pub mod polynomial;

pub const FAMILIES: super::Families = &[
    bessel::RULES,
    error_function::RULES,
    gamma::RULES,
    incomplete_gamma::RULES,
    polynomial::RULES,
];
