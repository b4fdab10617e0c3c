//! What follows a product while its result is still in registers or in cache.

use bytemuck::cast_slice_mut;

use super::simd::update_with;
use super::{Activation, Bound};

/// `tail(activation(product + bias + residual))`
#[derive(Clone, Copy, Default)]
pub struct Epilogue<'a> {
    /// One value for each column.
    pub bias: Option<&'a [f32]>,
    /// Laid out as the result is.
    pub residual: Option<&'a [f32]>,
    pub activation: Activation,
    pub tail: Option<Tail<'a>>,
}

/// Any other element-wise work, as a program that finds the product in its output.
#[derive(Clone, Copy)]
pub struct Tail<'a> {
    pub program: &'a Bound<'a>,
    /// Where this part of the result starts in the whole.
    pub first: usize,
}

impl Epilogue<'_> {
    /// The epilogue of the part of the result that starts at element `at` and column `col`.
    pub fn skip(self, at: usize, col: usize) -> Self {
        Self {
            bias: self.bias.map(|bias| &bias[col..]),
            residual: self.residual.map(|all| &all[at..]),
            activation: self.activation,
            tail: self.tail.map(|tail| Tail { first: tail.first + at, ..tail }),
        }
    }

    /// Applies the epilogue to a first row that is already in memory.
    pub(super) fn apply(self, row: &mut [f32]) {
        for addend in [self.bias, self.residual].into_iter().flatten() {
            update_with(row, addend, |x, y| x + y);
        }
        self.apply_functions(0, row);
    }

    pub(super) fn has_functions(self) -> bool {
        self.activation != Activation::Identity || self.tail.is_some()
    }

    /// Applies the activation and the tail to the elements of the result from `at` on.
    pub(super) fn apply_functions(self, at: usize, values: &mut [f32]) {
        self.activation.apply(values);
        if let Some(tail) = self.tail {
            tail.program.run_part(tail.first + at, cast_slice_mut(values));
        }
    }
}
