//! One node through `ops`, on row-major operands.

use crate::decompose;
use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::shapes::{Action, Shapes};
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
