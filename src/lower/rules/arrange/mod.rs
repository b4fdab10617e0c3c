//! Operators that move elements: views, joins and indexing.

pub mod diagonal;
pub mod index;
pub mod join;
pub mod mask;
pub mod patch;
pub mod rank;
pub mod reinterpret;
pub mod reorder;
pub mod scatter;
pub mod strided;
pub mod view;

pub const FAMILIES: super::Families = &[
    diagonal::RULES,
    index::RULES,
    join::RULES,
    mask::RULES,
    patch::RULES,
    rank::RULES,
    reinterpret::RULES,
    reorder::RULES,
    scatter::RULES,
    strided::RULES,
    view::RULES,
];
