//! Operators that draw random numbers. They follow PyTorch's distributions, and not its generator.

mod source;

pub mod continuous;
pub mod discrete;
pub mod dropout;

pub const FAMILIES: super::Families = &[continuous::RULES, discrete::RULES, dropout::RULES];
