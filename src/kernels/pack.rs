//! Matrices, and the layout in which the right operand of a product is read.

use super::simd::{F32x4, LANES};
use super::{aligned, extent, line_start, volume};

/// Element `(i, j)` is `data[i * row_stride + j * col_stride]`.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub data: &'a [f32],
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub col_stride: usize,
}

impl<'a> Matrix<'a> {
    pub fn row_major(data: &'a [f32], rows: usize, cols: usize) -> Self {
        Self { data, rows, cols, row_stride: cols, col_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.cols,
            cols: self.rows,
            row_stride: self.col_stride,
            col_stride: self.row_stride,
            ..self
        }
    }

    pub(super) fn check(&self) {
        let needed = extent([(self.rows, self.row_stride), (self.cols, self.col_stride)]);
        assert!(needed <= self.data.len(), "a matrix is larger than its slice");
    }
}

/// A matrix as panels of four columns, each stored row after row. Columns past the last are zero.
///
/// Panels are one vector wide so that tiles of every width read the same layout.
#[derive(Default)]
pub struct Packed {
    buffer: Vec<f32>,
    rows: usize,
    cols: usize,
}

impl Packed {
    pub fn new(matrix: Matrix) -> Self {
        let mut packed = Self::default();
        packed.fill(matrix);
        packed
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub(super) fn panels(&self) -> &[[f32; LANES]] {
        let data = self.buffer.get(line_start(&self.buffer)..).unwrap_or_default();
        &data.as_chunks().0[..self.rows * self.cols.div_ceil(LANES)]
    }

    /// Takes a new size, keeping the memory if it is enough, and returns the panels to be written.
    pub(super) fn resize(&mut self, rows: usize, cols: usize) -> &mut [[f32; LANES]] {
        (self.rows, self.cols) = (rows, cols);
        aligned(&mut self.buffer, volume([rows, cols.div_ceil(LANES), LANES])).as_chunks_mut().0
    }

    /// Packs another matrix into the same memory.
    pub fn fill(&mut self, matrix: Matrix) {
        matrix.check();
        let Matrix { data, rows, cols, row_stride, col_stride } = matrix;
        for (index, panel) in self.resize(rows, cols).chunks_exact_mut(rows.max(1)).enumerate() {
            let width = LANES.min(cols - index * LANES);
            let data = &data[index * LANES * col_stride..];
            let mut done = 0;
            if width == LANES && col_stride == 1 {
                panel
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, row)| row.copy_from_slice(&data[i * row_stride..][..LANES]));
                done = rows;
            } else if width == LANES && row_stride == 1 {
                let [a, b, c, d] =
                    [0, 1, 2, 3].map(|j| data[j * col_stride..][..rows].as_chunks().0);
                for (i, block) in panel.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                    let load = F32x4::from_array;
                    let turned =
                        F32x4::transpose([load(&a[i]), load(&b[i]), load(&c[i]), load(&d[i])]);
                    block.iter_mut().zip(turned).for_each(|(row, vector)| vector.store(row));
                }
                done = rows / LANES * LANES;
            }
            for (i, row) in panel.iter_mut().enumerate().skip(done) {
                *row = std::array::from_fn(|j| {
                    if j < width { data[i * row_stride + j * col_stride] } else { 0.0 }
                });
            }
        }
    }
}
