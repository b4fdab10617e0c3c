//! Joins tensors in the order in which they lie.

use crate::error::Result;
use crate::exec::caches::with_outermost;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Operands, Shapes, tensor};
use crate::exec::step::{Growing, Kernel};
use crate::graph::{Node, attributes, wrap_axis};
use crate::kernels;
use crate::tensor::Tensor;

struct Concat {
    axis: usize,
    /// Whether the result is a cache that stays in the engine.
    stays: bool,
}

pub fn choose(chooser: &Chooser, node: &Node, concat: &attributes::Concat) -> Option<Choice> {
    let axis = wrap_axis(concat.axis, chooser.graph[node.outputs[0]].rank()).ok()?;
    Some(Choice::new(
        Concat { axis, stays: chooser.caches.contains_key(&node.outputs[0]) },
        &node.inputs,
    ))
}

impl Kernel for Concat {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let order = match self.stays {
            true => with_outermost(self.axis, layouts.result().rank()),
            false => layouts.leading_order(),
        };
        layouts.all_in(order, layouts.count())
    }

    fn growing(&self, shapes: &Shapes) -> Vec<Growing> {
        // An empty tensor may have any other sizes.
        let is_whole = shapes.dims(0).is_ok_and(|dims| !dims.contains(&0));
        if is_whole { vec![Growing::Axis(0, self.axis)] } else { Vec::new() }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.result_dims(0)?;
        let dtype = shapes.results[0].dtype;
        let outer = shapes.result_order().iter().take_while(|&&axis| axis != self.axis);
        let rows = outer.map(|&axis| dims[axis]).fold(1, usize::saturating_mul);
        // A Loop that appends to a tensor would take quadratic time if each round copied it.
        let first_size = shapes.dims(0)?.get(self.axis).copied().unwrap_or(0);
        let appends = rows == 1 && first_size > dims[self.axis] / 4 * 3;
        let &Concat { axis, stays } = self;
        Ok(Box::new(move |operands, buffers| {
            let mut dims = dims.clone();
            dims[axis] += tensor(operands, 0)?.dims().get(axis).map_or(0, |size| size - first_size);
            if stays {
                return Ok(vec![tensor(operands, 0)?.followed_by(&parts(&operands[1..]), &dims)?]);
            }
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
