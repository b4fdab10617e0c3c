//! Strided views of tensors, and walking memory by strides.

use super::Tensor;
use crate::error::{Result, ensure};
use crate::kernels::Transfer;

pub fn contiguous_strides(dims: &[usize]) -> Vec<isize> {
    let mut strides = vec![1isize; dims.len()];
    for axis in (1..dims.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(dims[axis] as isize);
    }
    strides
}

/// Visits a shape in row-major order, a run at a time, and keeps an offset into each of `N` strided
/// operands. Neighbouring axes that all operands cross evenly are merged, so runs are as long as
/// they can be.
pub struct Walk<const N: usize> {
    pub run_length: usize,
    /// Each operand's stride within a run.
    pub run_strides: [isize; N],
    /// Size, strides and position of the other axes, innermost first.
    outer: Vec<(usize, [isize; N], usize)>,
    offsets: Option<[isize; N]>,
}

impl<const N: usize> Walk<N> {
    pub fn new(dims: &[usize], strides: [&[isize]; N]) -> Self {
        let mut outer: Vec<(usize, [isize; N], usize)> = Vec::new();
        for (axis, &size) in dims.iter().enumerate().rev().filter(|(_, size)| **size > 1) {
            let steps = strides.map(|strides| strides[axis]);
            match outer.last_mut() {
                Some((inner, inner_steps, _))
                    if inner_steps.map(|step| step.wrapping_mul(*inner as isize)) == steps =>
                {
                    *inner *= size;
                }
                _ => outer.push((size, steps, 0)),
            }
        }
        let (run_length, run_strides, _) =
            if outer.is_empty() { (1, [0; N], 0) } else { outer.remove(0) };
        Walk { run_length, run_strides, outer, offsets: (!dims.contains(&0)).then_some([0; N]) }
    }
}

impl<const N: usize> Iterator for Walk<N> {
    /// Where each operand's run starts.
    type Item = [isize; N];

    fn next(&mut self) -> Option<[isize; N]> {
        let current = self.offsets.take()?;
        let mut next = current;
        for (size, steps, position) in &mut self.outer {
            *position += 1;
            let moved = if position < size { 1 } else { 1 - std::mem::take(position) as isize };
            next.iter_mut().zip(steps).for_each(|(offset, step)| *offset += moved * *step);
            if moved == 1 {
                self.offsets = Some(next);
                break;
            }
        }
        Some(current)
    }
}

impl Tensor {
    /// A dense copy of the view of this tensor's elements that `dims`, `strides` and `offset`
    /// describe.
    pub fn strided(&self, dims: &[usize], strides: &[isize], offset: usize) -> Result<Tensor> {
        let mut result = Tensor::zeros(self.dtype, dims)?;
        if result.is_empty() {
            return Ok(result);
        }
        let reaches =
            dims.iter().zip(strides).map(|(&size, &stride)| (size as i128 - 1) * stride as i128);
        let lowest = offset as i128 + reaches.clone().filter(|&reach| reach < 0).sum::<i128>();
        let highest = offset as i128 + reaches.filter(|&reach| reach > 0).sum::<i128>();
        let fits = dims.len() == strides.len() && lowest >= 0 && highest < self.len() as i128;
        ensure!(
            fits,
            InvalidInput,
            "a view of shape {dims:?} and strides {strides:?} leaves its storage {self:?}"
        );
        Transfer::dense(self.dtype.size(), dims, strides, offset)
            .run(self.bytes(), result.as_mut_slice());
        Ok(result)
    }

    /// `order` must be a permutation of the axes.
    pub fn permuted(&self, order: &[usize]) -> Result<Tensor> {
        let strides = contiguous_strides(&self.dims);
        let (dims, strides): (Vec<_>, Vec<_>) =
            order.iter().map(|&axis| (self.dims[axis], strides[axis])).unzip();
        self.strided(&dims, &strides, 0)
    }

    /// The strides that read this tensor as if it were broadcast to `rank` axes.
    pub fn broadcast_strides(&self, rank: usize) -> Vec<isize> {
        let own = contiguous_strides(&self.dims).into_iter().zip(&self.dims);
        let added = std::iter::repeat_n(0, rank.saturating_sub(self.rank()));
        added.chain(own.map(|(stride, &size)| if size == 1 { 0 } else { stride })).collect()
    }

    pub fn broadcast_to(&self, dims: &[usize]) -> Result<Tensor> {
        if dims == self.dims {
            Ok(self.clone())
        } else {
            self.strided(dims, &self.broadcast_strides(dims.len()), 0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_are_copied_in_row_major_order_and_checked() {
        let storage = Tensor::vector(&[0i32, 1, 2, 3, 4, 5, 6]);
        assert_eq!(storage.strided(&[3, 2], &[1, 3], 1).unwrap().to_i64s(), [1, 4, 2, 5, 3, 6]);
        assert_eq!(storage.strided(&[2, 1, 2], &[0, 9, -2], 2).unwrap().to_i64s(), [2, 0, 2, 0]);
        assert!(storage.strided(&[3, 2], &[1, 3], 2).is_err());
        assert!(storage.strided(&[2], &[-2], 1).is_err());
    }
}
