//! Copies of strided parts of a tensor, in whatever order it lies.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::{reordered, row_major, without};
use crate::exec::shapes::{Action, Shapes, values};
use crate::exec::step::Kernel;
use crate::graph::{IndexOp, Node, Op, Operator, wrap_axis};
use crate::kernels::{self, Strided};
use crate::ops::{Call, views};
use crate::tensor::{DType, Tensor};

const INPUT: usize = 0;

struct Slice;

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    let known = |position| chooser.graph[node.input(position)?].tensor();
    let is_handled = match node.op {
        Op::Slice => node.input(4).is_none() || known(4)?.to_i64s().iter().all(|&step| step > 0),
        Op::Gather => known(1)?.rank() == 0,
        _ => true,
    };
    let is_float = chooser.graph[node.outputs[0]].dtype == DType::F32;
    (is_handled && is_float).then(|| Choice::new(Slice, &node.inputs))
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
        let inputs: Vec<Option<&Tensor>> =
            (0..node.inputs.len()).map(|position| shapes.known(position)).collect();
        let call = Call { operator: &node.operator, inputs: &inputs, outputs: &shapes.results };
        let own = shapes.strides(INPUT)?.into_iter().map(|stride| stride as isize).collect();
        let order = shapes.result_order().to_vec();
        let mut parts = Vec::new();
        for (position, view) in views(&call, shapes.dims(INPUT)?, own)?.into_iter().enumerate() {
            let strides: Vec<usize> =
                order.iter().map(|&axis| view.strides[axis] as usize).collect();
            parts.push((shapes.result_dims(position)?, view.offset, strides));
        }
        Ok(Box::new(move |operands, buffers| {
            let mut results = Vec::new();
            for (dims, offset, strides) in &parts {
                let mut result = buffers.take(DType::F32, dims)?;
                if !result.is_empty() {
                    let view = Strided { data: &values(operands, INPUT)?[*offset..], strides };
                    kernels::copy_strided(view, &reordered(dims, &order), result.as_mut_slice());
                }
                results.push(result);
            }
            Ok(results)
        }))
    }
}
