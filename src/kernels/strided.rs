//! Strided views of floats.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Transfer;
use super::simd::{F32x4, update_with};

#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub data: &'a [f32],
    /// One for each axis. Zero broadcasts.
    pub strides: &'a [usize],
}

/// Writes the view, whose sizes are `dims`, contiguously.
pub fn copy_strided(view: Strided, dims: &[usize], out: &mut [f32]) {
    let strides: Vec<isize> = view.strides.iter().map(|&stride| stride as isize).collect();
    Transfer::dense(size_of::<f32>(), dims, &strides, 0)
        .run(cast_slice(view.data), cast_slice_mut(out));
}

/// Adds `factor` times the first of `values` to `sums`.
pub fn add_scaled(sums: &mut [f32], values: &[f32], factor: f32) {
    let factor = F32x4::splat(factor);
    update_with(sums, values, |sum, value| sum + value * factor);
}
