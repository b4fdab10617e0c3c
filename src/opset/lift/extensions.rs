//! The operators from outside the standard set: onnxruntime's own, and those of `ai.onnx.ml`.
//!
//! Each is known by its domain and its name, since Microsoft's Attention is not the standard's.
//! `schemas.txt` says what each version takes.

use super::{Foreign, microsoft, ml};
use crate::build::Val;
use crate::error::Result;

/// Gives all outputs of a node, or at least as many as it names.
pub type Definition = fn(&Foreign) -> Result<Vec<Val>>;

/// The operators of one file, by the names that `Foreign::name` has.
pub type Definitions = &'static [(&'static str, Definition)];

const FILES: &[Definitions] = &[
    microsoft::activations::OPERATORS,
    microsoft::encoder::OPERATORS,
    microsoft::experts::OPERATORS,
    microsoft::fused::OPERATORS,
    microsoft::grouped_attention::OPERATORS,
    microsoft::integer_products::OPERATORS,
    microsoft::low_bit::OPERATORS,
    microsoft::multi_head::OPERATORS,
    microsoft::norms::OPERATORS,
    microsoft::plain::OPERATORS,
    microsoft::qlinear::OPERATORS,
    microsoft::quantized_lstm::OPERATORS,
    microsoft::rotary::OPERATORS,
    ml::encoders::OPERATORS,
    ml::features::OPERATORS,
    ml::linear::OPERATORS,
    ml::support_vectors::OPERATORS,
    ml::trees::OPERATORS,
];

pub fn definition(name: &str) -> Option<Definition> {
    FILES.iter().copied().flatten().find(|row| row.0 == name).map(|row| row.1)
}
