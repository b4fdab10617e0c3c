//! The order in which a tensor's axes lie in memory.
//!
//! A tensor in a slot always has the shape that the graph gives it. Only the plan knows the order
//! of its data, so inference and error messages need not.

use crate::error::Result;
use crate::graph::Dim;
use crate::ops::operands::{reordered, strides};
use crate::tensor::Tensor;

/// Axes, outermost first. It may have more axes than a tensor, which then gets leading ones as in
/// broadcasting.
pub type Order = Vec<usize>;

pub fn row_major(rank: usize) -> Order {
    (0..rank).collect()
}

pub fn padded<T: Copy>(values: &[T], rank: usize, fill: T) -> Vec<T> {
    [&vec![fill; rank.saturating_sub(values.len())], values].concat()
}

/// `order` without the leading axes that a tensor of `rank` lacks.
pub fn trimmed(order: &[usize], rank: usize) -> Order {
    order.iter().filter_map(|axis| (axis + rank).checked_sub(order.len())).collect()
}

/// Whether the two orders put a tensor's elements in the same places. Axes of size 1 may go
/// anywhere.
pub fn agree(shape: &[Dim], a: &[usize], b: &[usize]) -> bool {
    let counts = |axis: &&usize| shape[**axis] != 1;
    a.iter().filter(counts).eq(b.iter().filter(counts))
}

/// The strides that read a tensor in `own` order while walking the axes of a result in `walked`
/// order.
pub fn strides_along(dims: &[usize], own: &[usize], walked: &[usize]) -> Vec<usize> {
    reordered(&padded(&strides(dims, own), walked.len(), 0), walked)
}

/// The tensor with its data moved from one order into another.
pub fn rearranged(tensor: &Tensor, from: &[usize], to: &[usize]) -> Result<Tensor> {
    let strides: Vec<isize> =
        strides_along(tensor.dims(), from, to).into_iter().map(|stride| stride as isize).collect();
    tensor.strided(&reordered(tensor.dims(), to), &strides, 0)?.reshaped(tensor.dims())
}
