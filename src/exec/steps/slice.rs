//! Copies of strided parts of a tensor, in whatever order it lies: Slice, Split, Expand, Tile, and
//! the Gather of one constant index.

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::{reordered, row_major, without};
use crate::exec::shapes::{Action, Shapes, required, tensor};
use crate::exec::step::Kernel;
use crate::graph::{IndexOp, Node, Op, Operator, wrap_axis};
use crate::kernels::Transfer;
use crate::ops::{Call, views};
use crate::tensor::Tensor;

const INPUT: usize = 0;

struct Slice;

pub fn choose(node: &Node) -> Option<Choice> {
    Some(Choice::new(Slice, &node.inputs))
}

impl Kernel for Slice {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let own = layouts.order(INPUT);
        let results = match &*layouts.node().operator {
            Operator::Index(IndexOp::Gather(gather)) => {
                without(&own, wrap_axis(gather.axis, own.len()).ok().as_slice())
            }
            _ if layouts.node().op == Op::Expand => row_major(layouts.result().rank()),
            _ => own.clone(),
        };
        Arrangement { operands: vec![own], results: Some(results) }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let node = shapes.node();
        if node.op == Op::Tile {
            return tile(shapes);
        }
        let inputs: Vec<Option<&Tensor>> =
            (0..node.inputs.len()).map(|position| shapes.known(position)).collect();
        let call = Call { operator: &node.operator, inputs: &inputs, outputs: &shapes.results };
        let own_dims = shapes.dims(INPUT)?;
        let own_strides = shapes.signed_strides(INPUT)?;
        let order = shapes.result_order();
        let dtype = shapes.dtype(INPUT)?;
        let mut parts = Vec::new();
        for (position, view) in views(&call, own_dims, own_strides.clone())?.iter().enumerate() {
            let dims = shapes.result_dims(position)?;
            let is_whole =
                dims == own_dims && view.strides == own_strides && order == shapes.order(INPUT)?;
            let strides = reordered(&view.strides, order);
            let copy =
                Transfer::dense(dtype.size(), &reordered(&dims, order), &strides, view.offset);
            parts.push((dims, (!is_whole).then_some(copy)));
        }
        Ok(Box::new(move |operands, buffers| {
            let x = tensor(operands, INPUT)?;
            let mut results = Vec::new();
            for (dims, copy) in &parts {
                let Some(copy) = copy else {
                    results.push(x.clone());
                    continue;
                };
                let mut result = buffers.take(dtype, dims)?;
                copy.run(x.bytes(), result.as_mut_slice());
                results.push(result);
            }
            Ok(results)
        }))
    }
}

/// Each axis becomes two, of which the outer one broadcasts.
fn tile(shapes: &Shapes) -> Result<Action> {
    let own = shapes.dims(INPUT)?;
    let tiled = shapes.result_dims(0)?;
    let own_strides = shapes.signed_strides(INPUT)?;
    let mut dims = Vec::new();
    let mut strides = Vec::new();
    for &axis in shapes.result_order() {
        dims.extend([required(tiled[axis].checked_div(own[axis]))?, own[axis]]);
        strides.extend([0, own_strides[axis]]);
    }
    let copy = Transfer::dense(shapes.dtype(INPUT)?.size(), &dims, &strides, 0);
    shapes.filling(move |operands, out| {
        copy.run(tensor(operands, INPUT)?.bytes(), out);
        Ok(())
    })
}
