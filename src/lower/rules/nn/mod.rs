//! The layers and losses of neural networks, and their gradients.

pub mod arguments;
mod taps;

pub mod adaptive_pool;
pub mod attention;
pub mod batch_norm;
pub mod class_loss;
pub mod convolution;
pub mod ctc;
pub mod detection;
pub mod distance;
pub mod embedding;
pub mod grid;
pub mod loss;
pub mod norm;
pub mod pad;
pub mod patches;
pub mod pool;
pub mod recurrent;
pub mod upsample;

pub const FAMILIES: super::Families = &[
    adaptive_pool::RULES,
    attention::RULES,
    batch_norm::RULES,
    class_loss::RULES,
    convolution::RULES,
    ctc::RULES,
    detection::RULES,
    distance::RULES,
    embedding::RULES,
    grid::RULES,
    loss::RULES,
    norm::RULES,
    pad::RULES,
    patches::RULES,
    pool::RULES,
    recurrent::RULES,
    upsample::RULES,
];
