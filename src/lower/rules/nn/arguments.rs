//! The conventions that layers share for their arguments.

use crate::build::Val;

/// One value per spatial axis. PyTorch lets a single value stand for all.
pub fn per_axis<T: Copy>(values: &[T], count: i64) -> Vec<T> {
    if let [only] = *values { vec![only; count.max(0) as usize] } else { values.to_vec() }
}

/// Runs `operator` on `x` with a batch axis, where `x` lacks one in front of its channels and
/// `spatial` axes.
pub fn batched(x: Val, spatial: i64, operator: impl FnOnce(Val) -> Val) -> Val {
    if x.rank() == spatial + 1 { operator(x.unsqueeze(0)).squeeze(0) } else { operator(x) }
}

/// The gradients that an `output_mask` asks for.
pub fn wanted(gradients: &[Val], output_mask: &[bool]) -> Vec<Option<Val>> {
    gradients
        .iter()
        .zip(output_mask)
        .map(|(&gradient, &is_wanted)| is_wanted.then_some(gradient))
        .collect()
}
