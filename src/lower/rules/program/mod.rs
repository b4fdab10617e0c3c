//! What a program has besides tensor arithmetic: numbers, assertions and control flow.

pub mod control;
pub mod legacy;
pub mod marker;
pub mod scalar;

pub const FAMILIES: super::Families =
    &[control::RULES, legacy::RULES, marker::RULES, scalar::RULES];
