//! A product whose right operand varies, or has batch axes. In float32, both are read where they
//! lie.

use crate::error::Result;
use crate::exec::batches::Batches;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::row_major;
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::{Fuses, Kernel};
use crate::graph::Node;
use crate::kernels::{self, Batch, Matrix};
use crate::ops::require_room;
use crate::tensor::DType;

const LEFT: usize = 0;
const RIGHT: usize = 1;

struct FloatMatMul;
/// It takes float64, and integers of 32 or 64 bits.
struct PlainMatMul;

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    match chooser.graph[node.outputs[0]].dtype {
        DType::F32 => Some(Choice::new(FloatMatMul, &node.inputs)),
        dtype if dtype.size() >= 4 => Some(Choice::new(PlainMatMul, &node.inputs)),
        _ => None,
    }
}

impl Kernel for FloatMatMul {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        // The left operand needs contiguous rows, and the right one contiguous rows or columns.
        let order = |position: usize, innermost: usize| match layouts.order(position) {
            order if order.last().is_some_and(|&axis| axis + innermost >= order.len()) => order,
            order => row_major(order.len()),
        };
        Arrangement { operands: vec![order(LEFT, 1), order(RIGHT, 2)], results: None }
    }

    fn fuses(&self) -> Fuses {
        Fuses::EpilogueAfterReshapes
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let batches = Batches::of(shapes, [LEFT, RIGHT])?;
        let Batches { rows, depth, cols, strides, .. } = batches;
        // The kernel packs a few panels of the right operand at a time.
        require_room(&[depth, cols.min(24) + 3])?;
        let epilogue = shapes.epilogue(batches.result_len(), cols, None)?;
        shapes.filling(move |operands, out| {
            let matrix = |data, rows, cols, [row_stride, col_stride]: [usize; 2]| Matrix {
                data,
                rows,
                cols,
                row_stride,
                col_stride,
            };
            let batch = Batch {
                left: matrix(values(operands, LEFT)?, rows, depth, strides[0]),
                right: matrix(values(operands, RIGHT)?, depth, cols, strides[1]),
                offsets: &|number| batches.offsets(number),
            };
            epilogue.around(operands, |epilogue| kernels::multiply_batches(&batch, epilogue, out))
        })
    }
}

impl Kernel for PlainMatMul {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let batches = Batches::of(shapes, [LEFT, RIGHT])?;
        let Batches { rows, depth, cols, .. } = batches;
        let dtype = shapes.dtype(LEFT)?;
        shapes.filling(move |operands, out: &mut [u8]| {
            if depth == 0 {
                out.fill(0);
                return Ok(());
            }
            let [left, right] = [tensor(operands, LEFT)?.bytes(), tensor(operands, RIGHT)?.bytes()];
            for (number, out) in out.chunks_exact_mut(rows * cols * dtype.size()).enumerate() {
                let [a, b] = batches.offsets(number).map(|offset| offset * dtype.size());
                let factors = [&left[a..], &right[b..][..depth * cols * dtype.size()]];
                kernels::multiply_plainly(dtype.element(), factors, cols, out);
            }
            Ok(())
        })
    }
}
