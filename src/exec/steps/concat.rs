//! Joins tensors in the order in which they lie.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes};
use crate::exec::step::Kernel;
use crate::graph::{Node, attributes, wrap_axis};
use crate::kernels;
use crate::tensor::DType;

struct Concat {
    axis: usize,
}

pub fn choose(chooser: &Chooser, node: &Node, concat: &attributes::Concat) -> Option<Choice> {
    let result = &chooser.graph[node.outputs[0]];
    let axis = wrap_axis(concat.axis, result.rank()).ok()?;
    (result.dtype == DType::F32).then(|| Choice::new(Concat { axis }, &node.inputs))
}

impl Kernel for Concat {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.leading_order(), layouts.count())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.result_dims(0)?;
        let outer = shapes.result_order().iter().take_while(|&&axis| axis != self.axis);
        let rows = outer.map(|&axis| dims[axis]).fold(1, usize::saturating_mul);
        shapes.filling(move |operands, out| {
            let parts: Vec<_> = operands.iter().flatten().map(|part| part.as_slice()).collect();
            kernels::join(&parts, rows, out);
            Ok(())
        })
    }
}
