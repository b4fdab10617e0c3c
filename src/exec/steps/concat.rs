//! Joins tensors in the order in which they lie.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Operands, Shapes};
use crate::exec::step::Kernel;
use crate::graph::{Node, attributes, wrap_axis};
use crate::kernels;
use crate::tensor::Tensor;

struct Concat {
    axis: usize,
}

pub fn choose(chooser: &Chooser, node: &Node, concat: &attributes::Concat) -> Option<Choice> {
    let axis = wrap_axis(concat.axis, chooser.graph[node.outputs[0]].rank()).ok()?;
    Some(Choice::new(Concat { axis }, &node.inputs))
}

impl Kernel for Concat {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.leading_order(), layouts.count())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.result_dims(0)?;
        let dtype = shapes.results[0].dtype;
        let outer = shapes.result_order().iter().take_while(|&&axis| axis != self.axis);
        let rows = outer.map(|&axis| dims[axis]).fold(1, usize::saturating_mul);
        // A Loop that appends to a tensor would take quadratic time if each round copied it.
        let first_size = shapes.dims(0)?.get(self.axis).copied().unwrap_or(0);
        let appends = rows == 1 && first_size > dims[self.axis] / 4 * 3;
        Ok(Box::new(move |operands, buffers| {
            let first = operands[0].take_if(|first| appends && !first.is_shared());
            let kept = first.as_ref().map_or(0, |first| first.bytes().len());
            let mut result = match first {
                Some(first) => buffers.extend(first, &dims)?,
                None => buffers.take(dtype, &dims)?,
            };
            kernels::concatenate(&parts(operands), rows, &mut result.as_mut_slice()[kept..]);
            Ok(vec![result])
        }))
    }
}

fn parts(operands: &Operands) -> Vec<&[u8]> {
    operands.iter().flatten().map(Tensor::bytes).collect()
}
