//! Operators that make new tensors, or copy them.

pub mod copy;
pub mod creation;
pub mod sequence;

pub const FAMILIES: super::Families = &[copy::RULES, creation::RULES, sequence::RULES];
