//! Memory for the kernels, which allocate without a way to fail.

use crate::buffer::no_memory;
use crate::error::Result;
use crate::kernels::{self, Matrix, Packed};

/// Checks that a kernel could allocate as many floats as the product of `sizes`.
pub fn require_room(sizes: &[usize]) -> Result<()> {
    let floats = sizes.iter().copied().fold(1, usize::saturating_mul);
    if kernels::has_room(floats) {
        Ok(())
    } else {
        Err(no_memory((floats as u64).saturating_mul(4)))
    }
}

/// `matrix` must not be empty.
pub fn pack(matrix: Matrix, into: &mut Packed) -> Result<()> {
    if (into.rows(), into.cols()) != (matrix.rows, matrix.cols) {
        require_room(&[matrix.rows, matrix.cols + 3])?;
    }
    into.fill(matrix);
    Ok(())
}
