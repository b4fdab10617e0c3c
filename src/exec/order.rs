//! The order in which a tensor's axes lie in memory.
//!
//! A tensor in a slot always has the shape that the graph gives it. Only the plan knows the order
//! of its data, so inference and error messages need not.

use crate::error::Result;
use crate::graph::Dim;
use crate::tensor::Tensor;

/// Axes, outermost first. It may have more axes than a tensor, which then gets leading ones as in
/// broadcasting.
pub type Order = Vec<usize>;

pub fn row_major(rank: usize) -> Order {
    (0..rank).collect()
}

/// The order of images whose channels lie side by side. The rank is at least 2.
pub fn channels_last(rank: usize) -> Order {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

pub fn reordered<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| values[axis]).collect()
}

/// `values` after as many of `fill` as make them `rank`.
pub fn padded<T: Copy>(values: &[T], rank: usize, fill: T) -> Vec<T> {
    [&vec![fill; rank.saturating_sub(values.len())], values].concat()
}

/// `order` without the leading axes that a tensor of `rank` lacks.
pub fn trimmed(order: &[usize], rank: usize) -> Order {
    order.iter().filter_map(|axis| (axis + rank).checked_sub(order.len())).collect()
}

/// The order of the axes that remain when `axes` are taken away, by their new numbers.
pub fn without(order: &[usize], axes: &[usize]) -> Order {
    let kept = order.iter().filter(|axis| !axes.contains(axis));
    kept.map(|axis| axis - axes.iter().filter(|&gone| gone < axis).count()).collect()
}

/// Whether the two orders put a tensor's elements in the same places. Axes of size 1 may go
/// anywhere.
pub fn agree(shape: &[Dim], a: &[usize], b: &[usize]) -> bool {
    let counts = |axis: &&usize| shape[**axis] != 1;
    a.iter().filter(counts).eq(b.iter().filter(counts))
}

/// The stride of each axis when they lie in `order`. An axis of size 1 gets 0, so that it
/// broadcasts.
pub fn strides(dims: &[usize], order: &[usize]) -> Vec<usize> {
    let mut strides = vec![0; dims.len()];
    let mut stride = 1usize;
    for &axis in order.iter().rev().filter(|&&axis| dims[axis] != 1) {
        strides[axis] = stride;
        stride = stride.saturating_mul(dims[axis]);
    }
    strides
}

/// A row-major tensor with its data moved into another order.
pub fn rearranged(tensor: &Tensor, order: &[usize]) -> Result<Tensor> {
    tensor.permuted(order)?.reshaped(tensor.dims())
}

/// The reverse of `rearranged`.
pub fn in_row_major_order(tensor: &Tensor, order: &[usize]) -> Result<Tensor> {
    let strides = strides(tensor.dims(), order).into_iter().map(|stride| stride as isize);
    tensor.strided(tensor.dims(), &strides.collect::<Vec<_>>(), 0)
}
