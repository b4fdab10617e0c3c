//! The builder: infers, folds small constants and shares equal nodes as each node is added.
//!
//! Code that builds reads like the formula it stands for, for two reasons. A [`Val`] is a plain
//! handle into the builder that [`Builder::enter`] has made current. And no method on it fails: the
//! first error is kept, all later calls give a placeholder, and `enter` reports the error at the
//! end.

mod bits;
mod builder;
mod control;
mod floats;
mod fourier;
mod index;
mod item;
mod layout;
mod math;
mod quantize;
mod reduce;
mod replace;
mod rewrite;
mod sampling;
mod scan;
mod sequence;
mod sizes;
mod val;
mod weights;

pub use self::builder::{
    Builder, assumes_finite, fail, note_results, set_origin, warn, warn_of_model,
};
pub use self::control::{Draft, Iteration, Loop, branch, repeat, repeat_while_any, require};
pub use self::item::Item;
pub use self::math::written_out_gemm;
pub use self::quantize::{Grid, PER_CHANNEL_OPSET};
pub use self::replace::{Replacement, in_place_of, replace};
pub use self::rewrite::rewrite;
pub use self::sampling::{Sampler, cubic_weight};
pub use self::scan::{fold, scan};
pub use self::sequence::{Ragged, Sequence};
pub use self::val::{Operand, Val, emit, emit_many};

#[cfg(test)]
mod tests;
