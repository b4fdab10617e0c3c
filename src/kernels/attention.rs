//! `softmax(scale * q kᵀ + mask) v`, a band of queries at a time, so that the scores never exist in
//! full.

use super::norm::exponentiate;
use super::simd::{F32x4, update, update_with};
use super::threads::{Shared, parallel_ranges};
use super::{Epilogue, Matrix, Scratch, aligned, gemm, is_cancelled, volume, with_scratch};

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
        Matrix {
            data: self.data.get(start..).unwrap_or_default(),
            rows,
            cols,
            row_stride,
            col_stride,
        }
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
    /// `out` has the axes batch, query, head and depth.
    pub fn compute(&self, batches: usize, heads: usize, out: &mut [f32]) {
        assert!(
            self.mask.is_none_or(|mask| mask.strides[3] <= 1),
            "the mask's rows are not contiguous"
        );
        assert_eq!(
            out.len(),
            volume([batches, self.queries, heads, self.value_depth]),
            "the result does not fit"
        );
        let (bands, out) = (self.queries.div_ceil(BAND), Shared(out.as_mut_ptr()));
        let cost = volume([
            batches * heads,
            self.queries + 8,
            self.keys,
            self.depth + self.value_depth + 32,
        ]);
        parallel_ranges(batches * heads * bands, cost, &|range| {
            with_scratch(|scratch| {
                for index in range.clone().take_while(|_| !is_cancelled()) {
                    let (batch, head, first) =
                        (index / bands / heads, index / bands % heads, index % bands * BAND);
                    if first == 0 || index == range.start {
                        scratch.packed.fill(self.k.matrix([batch, head, 0], self.depth, self.keys));
                        scratch.second_packed.fill(self.v.matrix(
                            [batch, head, 0],
                            self.keys,
                            self.value_depth,
                        ));
                    }
                    for (query, row) in (first..).zip(
                        self.band([batch, head, first], scratch).chunks(self.value_depth.max(1)),
                    ) {
                        let at = ((batch * self.queries + query) * heads + head) * self.value_depth;
                        // SAFETY: the second assertion, and only this band has this row of this
                        // head.
                        unsafe { out.at(at).copy_from_nonoverlapping(row.as_ptr(), row.len()) };
                    }
                }
            });
        });
    }

    /// The results of a band of queries. The head's keys and values are packed in `scratch`.
    fn band<'a>(&self, [batch, head, first]: [usize; 3], scratch: &'a mut Scratch) -> &'a [f32] {
        let Scratch { packed: keys, second_packed: values, products, image } = scratch;
        let (rows, scale) = (BAND.min(self.queries - first), F32x4::splat(self.scale));
        let (scores, results) =
            (aligned(products, rows * self.keys), aligned(image, rows * self.value_depth));
        gemm(
            self.q.matrix([batch, head, first], rows, self.depth),
            keys,
            Epilogue::default(),
            scores,
            self.keys,
        );
        let mut divisors = [1.0; BAND];
        for (index, row) in scores.chunks_exact_mut(self.keys.max(1)).enumerate() {
            match self.mask.map(|mask| mask.matrix([batch, head, first + index], 1, self.keys)) {
                Some(mask) if mask.col_stride == 1 => {
                    update_with(row, mask.data, |x, mask| x * scale + mask)
                }
                Some(mask) => update(row, |x| x * scale + F32x4::splat(mask.data[0])),
                None => update(row, |x| x * scale),
            }
            divisors[index] = exponentiate(row);
            if self.guard == Guard::NanRows && divisors[index].is_nan() {
                row.fill(0.0);
                divisors[index] = 1.0;
            }
        }
        gemm(
            Matrix::row_major(scores, rows, self.keys),
            values,
            Epilogue::default(),
            results,
            self.value_depth,
        );
        // There are usually fewer results than weights to divide.
        for (row, divisor) in results.chunks_mut(self.value_depth.max(1)).zip(divisors) {
            let factor = F32x4::splat(1.0 / divisor);
            update(row, |x| x * factor);
        }
        results
    }
}
