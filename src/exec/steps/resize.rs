//! Resize, on the shape that the data has in memory.

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::reordered;
use crate::exec::shapes::{Action, Shapes, tensor};
use crate::exec::step::Kernel;
use crate::graph::{Node, Operator, ResampleOp, attributes};
use crate::ops;

const INPUT: usize = 0;

struct Resize(attributes::Resize);

pub fn choose(node: &Node, resize: &attributes::Resize) -> Option<Choice> {
    resize.axes.is_empty().then(|| Choice::new(Resize(resize.clone()), &node.inputs))
}

impl Kernel for Resize {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.order(INPUT), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let order = shapes.result_order();
        let places = (0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis));
        let axes = places.map(|place| place as i64).collect();
        let operator: Operator =
            ResampleOp::Resize(attributes::Resize { axes, ..self.0.clone() }).into();
        let stored = reordered(shapes.dims(INPUT)?, order);
        let dims = shapes.result_dims(0)?;
        Ok(Box::new(move |operands, _| {
            operands[INPUT] = Some(tensor(operands, INPUT)?.reshaped(&stored)?);
            let inputs: Vec<_> = operands.iter().map(Option::as_ref).collect();
            Ok(vec![ops::evaluate(&operator, &inputs, 1)?[0].reshaped(&dims)?])
        }))
    }
}
