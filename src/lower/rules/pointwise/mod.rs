//! Operators that work on each element alone.

pub mod activation;
pub mod arithmetic;
pub mod comparison;
pub mod complex;
pub mod division;
pub mod floats;
pub mod gradient;
pub mod logic;
pub mod quantize;
pub mod softmax;
pub mod unary;

pub const FAMILIES: super::Families = &[
    activation::RULES,
    arithmetic::RULES,
    comparison::RULES,
    complex::RULES,
    division::RULES,
    floats::RULES,
    gradient::RULES,
    logic::RULES,
    quantize::RULES,
    softmax::RULES,
    unary::RULES,
];
