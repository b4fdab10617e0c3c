//! Operators that combine or order the elements along axes.

pub mod calculus;
pub mod cumulative;
pub mod extreme;
pub mod histogram;
pub mod norm;
pub mod order;
pub mod reduction;
pub mod search;
pub mod segment;
pub mod statistics;
pub mod unique;

pub const FAMILIES: super::Families = &[
    calculus::RULES,
    cumulative::RULES,
    extreme::RULES,
    histogram::RULES,
    norm::RULES,
    order::RULES,
    reduction::RULES,
    search::RULES,
    segment::RULES,
    statistics::RULES,
    unique::RULES,
];
