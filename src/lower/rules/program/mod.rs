//! What a program has besides tensor arithmetic: numbers, assertions and control flow.

pub mod assertion;
pub mod control;
pub mod legacy;
pub mod marker;
pub mod scalar;

pub const FAMILIES: super::Families =
    &[assertion::RULES, control::RULES, legacy::RULES, marker::RULES, scalar::RULES];
