//! Fits the element-wise work after a product to what the product's kernel can do in its registers.

use super::shapes::{Operands, Shapes, count, optional_values, require_equal, tensor};
use super::steps::require_no_failure;
use crate::error::Result;
use crate::kernels::{
    Access, Activation, Binary, Element, Epilogue, Function, Operation, Program, Tail, Term,
};

/// An epilogue for one set of shapes.
#[derive(Default)]
pub struct Prepared {
    /// These are positions among the step's operands.
    bias: Option<usize>,
    residual: Option<usize>,
    activation: Activation,
    /// The program for all other operations, and the positions of its operands after the product.
    tail: Option<(Program, std::ops::Range<usize>)>,
    len: usize,
}

impl Shapes<'_> {
    /// The epilogue of a product that has `len` elements in rows of `columns`, as they lie in
    /// memory. `bias` is the position of an operand of the kernel that is to be added to each row
    /// first.
    pub fn epilogue(&self, len: usize, columns: usize, bias: Option<usize>) -> Result<Prepared> {
        require_equal(len, count(&self.result_dims(0)?))?;
        let mut prepared =
            Prepared { bias: bias.filter(|&bias| self.has(bias)), len, ..Prepared::default() };
        let Some(expression) = &self.step.epilogue else { return Ok(prepared) };
        let first = self.step.kernel_operands;
        let positions = first..first + expression.operands.len() - 1;
        let mut accesses = vec![Access::new(Element::F32, &[len], &[1])];
        for (operand, position) in expression.operands[1..].iter().zip(positions.clone()) {
            accesses.push(operand.access(self, position)?);
        }
        let mut operations = expression.operations.clone();
        while let Some(Operation { function, arguments }) = first_on_product(&operations) {
            let takes_addend =
                prepared.residual.is_none() && prepared.activation == Activation::Identity;
            match (*function, &arguments[1..]) {
                (Function::Binary(Binary::Add, _), &[Term::Operand(addend @ 1..)])
                    if takes_addend =>
                {
                    if prepared.bias.is_none() && accesses[addend].is_row(columns) {
                        prepared.bias = Some(first + addend - 1);
                    } else if accesses[addend].is_contiguous() {
                        prepared.residual = Some(first + addend - 1);
                    } else {
                        break;
                    }
                }
                (Function::Activation(activation), _)
                    if prepared.activation == Activation::Identity =>
                {
                    prepared.activation = activation;
                }
                _ => break,
            }
            drop_first(&mut operations);
        }
        if !operations.is_empty() {
            prepared.tail = Some((Program::new(accesses, &operations, Some(0)), positions));
        }
        Ok(prepared)
    }
}

/// The first operation, if it takes the product and no other one does.
fn first_on_product(operations: &[Operation]) -> Option<&Operation> {
    const PRODUCT: Term = Term::Operand(0);
    let (first, later) = operations.split_first()?;
    let is_alone = !later.iter().any(|operation| operation.arguments.contains(&PRODUCT));
    (first.arguments[0] == PRODUCT && is_alone).then_some(first)
}

/// Takes the first operation away, and lets its result be the product.
fn drop_first(operations: &mut Vec<Operation>) {
    operations.remove(0);
    for argument in operations.iter_mut().flat_map(|operation| &mut operation.arguments) {
        if let Term::Result(index) = *argument {
            *argument = index.checked_sub(1).map_or(Term::Operand(0), Term::Result);
        }
    }
}

impl Prepared {
    /// Calls `multiply` with the epilogue for these operands.
    pub fn around<T>(
        &self,
        operands: &Operands,
        multiply: impl FnOnce(Epilogue) -> T,
    ) -> Result<T> {
        let epilogue = Epilogue {
            bias: self.bias.and_then(|position| optional_values(operands, position)),
            residual: self.residual.and_then(|position| optional_values(operands, position)),
            activation: self.activation,
            tail: None,
        };
        let Some((program, positions)) = &self.tail else { return Ok(multiply(epilogue)) };
        let mut data = vec![&[][..]];
        for position in positions.clone() {
            data.push(tensor(operands, position)?.bytes());
        }
        let program = &program.bind(data, self.len, true);
        let outcome = multiply(Epilogue { tail: Some(Tail { program, first: 0 }), ..epilogue });
        require_no_failure(program).map(|()| outcome)
    }
}
