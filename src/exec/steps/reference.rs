//! One node through `ops`, on row-major operands.

use std::rc::Rc;

use crate::decompose;
use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::order::{in_row_major_order, rearranged};
use crate::exec::shapes::{Action, Shapes, tensor};
use crate::exec::step::Kernel;
use crate::graph::{Family, Node, Operator};
use crate::ops::{self, Call, Generator};

struct Reference {
    /// A random operator with a seed goes on from run to run.
    generator: Option<Generator>,
}

pub fn reference(node: &Node) -> Choice {
    let generator = match &*node.operator {
        Operator::Random(op) => Generator::of(op),
        _ => None,
    };
    Choice::new(Reference { generator }, &node.inputs)
}

/// The action of a kernel for shapes that are too odd for it, such as empty ones. The kernel's
/// operands must be the inputs of `operator`, of which the first may lie in any order.
pub fn fallback(shapes: &Shapes, operator: &Rc<Operator>) -> Result<Action> {
    let operator = operator.clone();
    let input_count = shapes.step.kernel_operands;
    let order = shapes.order(0)?.to_vec();
    let result_order = shapes.result_order().to_vec();
    let dtype = shapes.results[0].dtype;
    Ok(Box::new(move |operands, _| {
        operands[0] = Some(in_row_major_order(tensor(operands, 0)?, &order)?);
        for operand in operands.iter_mut().flatten() {
            *operand = operand.cast(operand.dtype().widened())?;
        }
        let inputs: Vec<_> = operands[..input_count].iter().map(Option::as_ref).collect();
        let result = ops::evaluate(&operator, &inputs, 1)?.remove(0);
        Ok(vec![rearranged(&result.cast(dtype)?, &result_order)?])
    }))
}

impl Kernel for Reference {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let operator = shapes.node().operator.clone();
        let generator = self.generator.clone();
        let outputs = shapes.results.clone();
        let has_sizes = outputs.iter().all(|output| output.dims().is_some());
        let is_inferred = has_sizes && operator.op().family() != Family::Large;
        Ok(Box::new(move |operands, _| {
            let inputs: Vec<_> = operands.iter().map(Option::as_ref).collect();
            let call = Call { operator: &operator, inputs: &inputs, outputs: &outputs };
            match (&generator, &*operator) {
                (Some(generator), Operator::Random(op)) => Ok(vec![generator.draw(&call, op)?]),
                _ if is_inferred => ops::compute(&call),
                _ => decompose::evaluate(&operator, &inputs, outputs.len()),
            }
        }))
    }
}
