//! Matrices, and the layout in which the right operand of a product is read.

use std::ops::Range;

use super::simd::{F32x4, LANES};
use super::threads::{PASS_COST, parallel_rows};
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

/// Some rows and columns of a packed matrix.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    /// It starts with the first row of the first panel, and has every row of every panel.
    pub data: &'a [[f32; LANES]],
    /// How many rows lie between the starts of two panels.
    pub stride: usize,
    pub rows: usize,
    pub cols: usize,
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

    pub(super) fn whole(&self) -> Panels<'_> {
        self.part(0..self.rows, 0..self.cols)
    }

    pub(super) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Panels<'_> {
        let is_inside = rows.end <= self.rows && cols.end <= self.cols;
        assert!(is_inside && cols.start.is_multiple_of(LANES), "the part is not made of panels");
        let data =
            self.panels().get(cols.start / LANES * self.rows + rows.start..).unwrap_or_default();
        Panels { data, stride: self.rows, rows: rows.len(), cols: cols.len() }
    }

    /// Takes a new size, keeping the memory if it is enough, and returns the panels to be written.
    pub(super) fn resize(&mut self, rows: usize, cols: usize) -> &mut [[f32; LANES]] {
        (self.rows, self.cols) = (rows, cols);
        aligned(&mut self.buffer, volume([rows, cols.div_ceil(LANES), LANES])).as_chunks_mut().0
    }

    /// Packs another matrix into the same memory.
    pub fn fill(&mut self, matrix: Matrix) {
        matrix.check();
        // Four panels share the cache lines of a row-major matrix.
        let panels = self.resize(matrix.rows, matrix.cols);
        parallel_rows(panels, 4 * matrix.rows, LANES * PASS_COST, &|first, panels| {
            let first = 4 * first * LANES;
            let cols = (matrix.cols - first).min(panels.len() / matrix.rows * LANES);
            fill_panels(
                Matrix { data: &matrix.data[first * matrix.col_stride..], cols, ..matrix },
                panels,
            );
        });
    }
}

fn fill_panels(matrix: Matrix, panels: &mut [[f32; LANES]]) {
    let Matrix { data, rows, cols, row_stride, col_stride } = matrix;
    if col_stride == 1 {
        copy_whole_panels(matrix, panels);
    }
    for (index, panel) in panels.chunks_exact_mut(rows.max(1)).enumerate() {
        let width = LANES.min(cols - index * LANES);
        let data = &data[index * LANES * col_stride..];
        let mut done = 0;
        if width == LANES && col_stride == 1 {
            done = rows;
        } else if width == LANES && row_stride == 1 {
            let [a, b, c, d] = [0, 1, 2, 3].map(|j| data[j * col_stride..][..rows].as_chunks().0);
            for (i, block) in panel.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let load = F32x4::from_array;
                let transposed =
                    F32x4::transpose([load(&a[i]), load(&b[i]), load(&c[i]), load(&d[i])]);
                block.iter_mut().zip(transposed).for_each(|(row, vector)| vector.store(row));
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

/// Packs a matrix whose rows are contiguous. It goes a few rows at a time, so that each cache line
/// of the matrix is fetched once, and not once for each of its four panels.
fn copy_whole_panels(matrix: Matrix, panels: &mut [[f32; LANES]]) {
    const ROWS: usize = 8;
    for first in (0..matrix.rows).step_by(ROWS) {
        let count = ROWS.min(matrix.rows - first);
        for panel in 0..matrix.cols / LANES {
            let source = &matrix.data[first * matrix.row_stride + panel * LANES..];
            for (row, to) in panels[panel * matrix.rows + first..][..count].iter_mut().enumerate() {
                to.copy_from_slice(&source[row * matrix.row_stride..][..LANES]);
            }
        }
    }
}
