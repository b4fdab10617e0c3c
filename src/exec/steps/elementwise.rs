//! A chain of element-wise nodes, as one program that runs a block at a time.

use crate::error::{Result, ensure};
use crate::exec::choice::{Choice, Chooser};
use crate::exec::expression::Expression;
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, count};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::kernels::{Bound, Program};
use crate::tensor::Tensor;

pub struct Elementwise(Expression);

impl Elementwise {
    pub fn of(chooser: &Chooser, nodes: &[&Node]) -> Option<Choice> {
        let expression = Expression::of(chooser, nodes, None)?;
        let operands: Vec<_> =
            expression.operands.iter().map(|operand| Some(operand.value)).collect();
        Some(Choice::new(Elementwise(expression), &operands))
    }
}

pub fn require_no_failure(program: &Bound) -> Result<()> {
    ensure!(!program.has_failed(), InvalidInput, "an integer is divided by zero");
    Ok(())
}

impl Kernel for Elementwise {
    fn name(&self) -> Option<String> {
        Some("element-wise".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.leading_order(), layouts.count())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let operands = self.0.operands.iter().enumerate();
        let accesses = operands.map(|(position, operand)| operand.access(shapes, position));
        let program = Program::new(accesses.collect::<Result<_>>()?, &self.0.operations, None);
        let dtype = shapes.results[0].dtype;
        let dims = shapes.result_dims(0)?;
        let operand_count = self.0.operands.len();
        Ok(Box::new(move |operands, buffers| {
            let unshared = |position: usize| operands[position].take_if(|x| !x.is_shared());
            let overwritten = program.overwritten().and_then(unshared);
            let is_in_place = overwritten.is_some();
            let mut result = match overwritten {
                Some(operand) => operand.into_shape(dtype, &dims)?,
                None => buffers.take(dtype, &dims)?,
            };
            let data =
                operands[..operand_count].iter().map(|x| x.as_ref().map_or(&[][..], Tensor::bytes));
            let bound = program.bind(data.collect(), count(&dims), is_in_place);
            bound.run(result.as_mut_slice());
            require_no_failure(&bound).map(|()| vec![result])
        }))
    }
}
