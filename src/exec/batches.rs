//! The pairs of matrices that a MatMul multiplies, with its batch axes broadcast.

use super::order::padded;
use super::shapes::{Shapes, count};
use crate::error::Result;

pub struct Batches {
    pub rows: usize,
    pub depth: usize,
    pub cols: usize,
    /// These are the strides of a row and of a column, for the left operand and for the right one.
    pub strides: [[usize; 2]; 2],
    /// Each batch axis has a size, and a stride in each operand. The innermost comes first.
    axes: Vec<(usize, [usize; 2])>,
}

impl Batches {
    /// Takes the positions of the two operands.
    pub fn of(shapes: &Shapes, [left, right]: [usize; 2]) -> Result<Batches> {
        let mut dims = [shapes.dims(left)?.to_vec(), shapes.dims(right)?.to_vec()];
        let mut strides = [shapes.strides(left)?, shapes.strides(right)?];
        // A vector on the right is a column.
        if dims[1].len() == 1 {
            dims[1].push(1);
            strides[1].push(0);
        }
        let rank = dims[0].len().max(dims[1].len());
        let dims = dims.map(|dims| padded(&dims, rank, 1));
        let strides = strides.map(|strides| padded(&strides, rank, 0));
        // An axis of size 1 may have any stride, and the kernels look for a stride of 1.
        let of_matrix = |side: usize| [rank - 2, rank - 1].map(|axis| strides[side][axis].max(1));
        let batch_axis =
            |axis: usize| (dims[0][axis].max(dims[1][axis]), [strides[0][axis], strides[1][axis]]);
        let mut batches = Batches {
            rows: dims[0][rank - 2],
            depth: dims[0][rank - 1],
            cols: dims[1][rank - 1],
            strides: [0, 1].map(of_matrix),
            axes: (0..rank - 2).rev().map(batch_axis).filter(|axis| axis.0 != 1).collect(),
        };
        batches.stack_rows();
        Ok(batches)
    }

    /// Left matrices that follow each other and share their right one make one taller matrix.
    fn stack_rows(&mut self) {
        while let Some(&(size, [stride, 0])) = self.axes.first()
            && (self.rows == 1 || stride == self.rows * self.strides[0][0])
        {
            self.strides[0][0] = stride / self.rows;
            self.rows *= size;
            self.axes.remove(0);
        }
    }

    pub fn result_len(&self) -> usize {
        count(
            &self.axes.iter().map(|axis| axis.0).chain([self.rows, self.cols]).collect::<Vec<_>>(),
        )
    }

    /// Where the pair of this number starts in each operand.
    pub fn offsets(&self, mut number: usize) -> [usize; 2] {
        let mut offsets = [0; 2];
        for &(size, strides) in &self.axes {
            // A division takes as long as a small product, and the outermost axis needs none.
            let (outer, index) =
                if number < size { (0, number) } else { (number / size, number % size) };
            offsets = [0, 1].map(|side| offsets[side] + index * strides[side]);
            number = outer;
        }
        offsets
    }
}
