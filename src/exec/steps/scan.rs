//! CumSum and CumProd, in whatever order the operand lies.

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, required, tensor};
use crate::exec::step::Kernel;
use crate::graph::{Node, Op, attributes, wrap_axis};
use crate::kernels::Scan;

const INPUT: usize = 0;
const AXIS: usize = 1;

pub fn choose(node: &Node, cumulative: &attributes::Cumulative) -> Option<Choice> {
    let &attributes::Cumulative { exclusive, reverse } = cumulative;
    Some(Choice::new(Scan { is_product: node.op == Op::CumProd, exclusive, reverse }, &node.inputs))
}

impl Kernel for Scan {
    fn name(&self) -> Option<String> {
        Some(if self.is_product { "CumProd" } else { "CumSum" }.into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.order(INPUT), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let axis = *required(required(shapes.known(AXIS))?.to_i64s().first())?;
        let along = shapes.along(INPUT, wrap_axis(axis, shapes.dims(INPUT)?.len())?)?;
        let element = shapes.results[0].dtype.element();
        let scan = *self;
        shapes.filling(move |operands, out| {
            scan.run(along, tensor(operands, INPUT)?.elements(), element, out);
            Ok(())
        })
    }
}
