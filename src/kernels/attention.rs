//! `softmax(scale * q kᵀ + mask) v`, a band of queries at a time, so that the scores never exist in full.

use super::norm::softmax;
use super::simd::{F32x4, update, update_with};
use super::{Epilogue, Matrix, Scratch, aligned, gemm};

const BAND: usize = 24;

/// A matrix for each batch entry and head.
#[derive(Clone, Copy)]
pub struct Heads<'a> {
    pub data: &'a [f32],
    /// Of batch, head, row and column. Zero broadcasts.
    pub strides: [usize; 4],
}

impl<'a> Heads<'a> {
    fn matrix(&self, [batch, head, row]: [usize; 3], rows: usize, cols: usize) -> Matrix<'a> {
        let [batch_stride, head_stride, row_stride, col_stride] = self.strides;
        let start = batch * batch_stride + head * head_stride + row * row_stride;
        Matrix { data: self.data.get(start..).unwrap_or_default(), rows, cols, row_stride, col_stride }
    }
}

/// What becomes of a query whose softmax is NaN, as it is when all its keys are masked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    None,
    /// Its weights are zero.
    NanRows,
}

pub struct Attention<'a> {
    /// Queries by depth.
    pub q: Heads<'a>,
    /// Depth by keys.
    pub k: Heads<'a>,
    /// Keys by value depth.
    pub v: Heads<'a>,
    /// Queries by keys, with a column stride of 0 or 1.
    pub mask: Option<Heads<'a>>,
    pub queries: usize,
    pub keys: usize,
    pub depth: usize,
    pub value_depth: usize,
    pub scale: f32,
    pub guard: Guard,
}

impl Attention<'_> {
    /// Computes one head, and writes the row of query `i` at `out[i * out_stride]`.
    pub fn head(&self, batch: usize, head: usize, out: &mut [f32], out_stride: usize, scratch: &mut Scratch) {
        assert!(self.mask.is_none_or(|mask| mask.strides[3] <= 1), "the mask's rows are not contiguous");
        let Scratch { packed: keys, second_packed: values, products, .. } = scratch;
        keys.fill(self.k.matrix([batch, head, 0], self.depth, self.keys));
        values.fill(self.v.matrix([batch, head, 0], self.keys, self.value_depth));
        let scale = F32x4::splat(self.scale);
        for first in (0..self.queries).step_by(BAND) {
            let rows = BAND.min(self.queries - first);
            let scores = aligned(products, rows * self.keys);
            gemm(self.q.matrix([batch, head, first], rows, self.depth), keys, Epilogue::default(), scores, self.keys);
            for (index, row) in scores.chunks_exact_mut(self.keys.max(1)).enumerate() {
                match self.mask.map(|mask| mask.matrix([batch, head, first + index], 1, self.keys)) {
                    Some(mask) if mask.col_stride == 1 => update_with(row, mask.data, |x, mask| x * scale + mask),
                    Some(mask) => update(row, |x| x * scale + F32x4::splat(mask.data[0])),
                    None => update(row, |x| x * scale),
                }
                softmax(row);
                if self.guard == Guard::NanRows && row[0].is_nan() {
                    row.fill(0.0);
                }
            }
            let weights = Matrix::row_major(scores, rows, self.keys);
            gemm(weights, values, Epilogue::default(), &mut out[first * out_stride..], out_stride);
        }
    }
}
