//! A product whose right operand varies, or has batch axes. In float32, both are read where they
//! lie.

use crate::error::Result;
use crate::exec::batches::Batches;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::row_major;
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::{Fuses, Kernel};
use crate::graph::pattern::{Pattern, call};
use crate::graph::{Node, Op};
use crate::kernels::{self, Batch, Matrix};
use crate::ops::require_room;
use crate::tensor::DType;

const LEFT: usize = 0;
const RIGHT: usize = 1;

struct FloatMatMul;
/// It takes row-major operands of 16-bit floats, of float64, or of integers of 32 or 64 bits.
struct PlainMatMul;

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    match chooser.graph[node.outputs[0]].dtype {
        DType::F32 => Some(Choice::new(FloatMatMul, &node.inputs)),
        dtype if dtype.size() >= 4 => Some(Choice::new(PlainMatMul, &node.inputs)),
        _ => None,
    }
}

/// Takes in the conversions from and to 16-bit floats, so that no operand is widened as a whole.
pub fn fuse_casts<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    const FACTORS: [Pattern; 2] = [Pattern::Variable(0), Pattern::Variable(1)];
    let graph = chooser.graph;
    let dtype = graph[node.outputs[0]].dtype;
    if node.op != Op::Cast || !dtype.is_half() || graph[node.input(0)?].dtype != DType::F32 {
        return None;
    }
    let pattern = call(Op::Cast, [call(Op::MatMul, FACTORS.map(|x| call(Op::Cast, [x])))]);
    let found = chooser.matcher.matches(&pattern, node.outputs[0]).next()?;
    let factors = FACTORS.map(|factor| found.get(factor));
    let is_handled = |&x: &_| graph[x].dtype == dtype && !chooser.is_constant(x);
    factors
        .iter()
        .flatten()
        .all(is_handled)
        .then(|| (Choice::new(PlainMatMul, &factors), found.nodes))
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
    fn name(&self) -> Option<String> {
        Some(Op::MatMul.name().into())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let batches = Batches::of(shapes, [LEFT, RIGHT])?;
        let Batches { rows, depth, cols, .. } = batches;
        let dtype = shapes.dtype(LEFT)?;
        let multiply = if dtype.is_half() {
            require_room(&[depth + 48, cols + 96])?;
            kernels::multiply_halves
        } else {
            kernels::multiply_plainly
        };
        shapes.filling(move |operands, out: &mut [u8]| {
            if depth == 0 {
                out.fill(0);
                return Ok(());
            }
            let [left, right] = [tensor(operands, LEFT)?.bytes(), tensor(operands, RIGHT)?.bytes()];
            let size = rows * cols * dtype.size();
            let batches = &batches;
            let work = |first: usize, out: &mut [u8]| {
                for (number, out) in (first..).zip(out.chunks_exact_mut(size)) {
                    let [a, b] = batches.offsets(number).map(|offset| offset * dtype.size());
                    let factors = [&left[a..], &right[b..][..depth * cols * dtype.size()]];
                    multiply(dtype.element(), factors, cols, out);
                }
            };
            kernels::parallel_rows(out, size, depth.div_ceil(dtype.size()), &work);
            Ok(())
        })
    }
}
