//! What a kernel is told when it is prepared, and the action that it answers with.

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::memory::Buffers;
use super::order::{reordered, strides};
use super::step::Step;
use crate::error::{Result, ensure, error};
use crate::graph::{Fact, Node, ValueId};
use crate::kernels::Along;
use crate::tensor::{DType, Tensor};

/// The tensors of a step's operands. An action may take one, and then overwrites it if it is not
/// shared.
pub type Operands = [Option<Tensor>];
pub type Action = Box<dyn Fn(&mut Operands, &mut Buffers) -> Result<Vec<Tensor>>>;

/// What inference has found for one set of operands.
pub struct Shapes<'a> {
    pub step: &'a Step,
    operands: &'a Operands,
    facts: &'a FxHashMap<ValueId, Fact>,
    /// Only a size that depends on the data is symbolic.
    pub results: Vec<Fact>,
}

impl<'a> Shapes<'a> {
    pub fn new(
        step: &'a Step,
        operands: &'a Operands,
        facts: &'a FxHashMap<ValueId, Fact>,
    ) -> Result<Self> {
        let results = step.results.iter().map(|result| required(facts.get(&result.value).cloned()));
        Ok(Shapes { step, operands, facts, results: results.collect::<Result<_>>()? })
    }

    /// The step's first node.
    pub fn node(&self) -> &'a Node {
        &self.step.nodes[0]
    }

    /// What is known of any input or output of the step's nodes.
    pub fn fact(&self, value: ValueId) -> Result<&'a Fact> {
        required(self.facts.get(&value))
    }

    pub fn has(&self, position: usize) -> bool {
        matches!(self.operands.get(position), Some(Some(_)))
    }

    pub fn dims(&self, position: usize) -> Result<&'a [usize]> {
        Ok(tensor(self.operands, position)?.dims())
    }

    pub fn dtype(&self, position: usize) -> Result<DType> {
        Ok(tensor(self.operands, position)?.dtype())
    }

    /// The order in which an operand lies.
    pub fn order(&self, position: usize) -> Result<&'a [usize]> {
        Ok(&required(self.step.operands.get(position).and_then(Option::as_ref))?.order)
    }

    /// The stride of each axis of an operand. An axis of size 1 has 0.
    pub fn strides(&self, position: usize) -> Result<Vec<usize>> {
        Ok(strides(self.dims(position)?, self.order(position)?))
    }

    pub fn signed_strides(&self, position: usize) -> Result<Vec<isize>> {
        Ok(self.strides(position)?.into_iter().map(|stride| stride as isize).collect())
    }

    /// Where an axis lies in an operand.
    pub fn along(&self, position: usize, axis: usize) -> Result<Along> {
        let order = self.order(position)?;
        let stored = reordered(self.dims(position)?, order);
        let place = required(order.iter().position(|&own| own == axis))?;
        let [outer, inner] = [&stored[..place], &stored[place + 1..]].map(count);
        Ok(Along { outer, size: stored[place], inner })
    }

    /// The values of an operand, if the action will always see these. That holds for a constant,
    /// and for an input that `Op::is_shaped_by` names.
    pub fn known(&self, position: usize) -> Option<&'a Tensor> {
        self.facts.get(&self.step.operands.get(position)?.as_ref()?.value)?.tensor()
    }

    pub fn result_dims(&self, position: usize) -> Result<Vec<usize>> {
        let dims = self.results.get(position).and_then(Fact::dims);
        dims.ok_or_else(|| {
            error!(InvalidInput, "the inputs that give its sizes must be scalars or short vectors")
        })
    }

    pub fn result_order(&self) -> &'a [usize] {
        &self.step.results[0].order
    }

    /// The results, if they have no elements to compute.
    pub(super) fn empty_results(&self) -> Result<Option<Vec<Tensor>>> {
        let empty = |fact: &Fact| {
            fact.dims()
                .filter(|dims| dims.contains(&0))
                .map(|dims| Tensor::zeros(fact.dtype, &dims))
        };
        self.results.iter().map(empty).collect::<Option<Result<_>>>().transpose()
    }

    /// An action that fills the one result, which starts with whatever values its memory had.
    pub fn filling<T: Pod>(
        &self,
        fill: impl Fn(&Operands, &mut [T]) -> Result<()> + 'static,
    ) -> Result<Action> {
        let dtype = self.results[0].dtype;
        let dims = self.result_dims(0)?;
        Ok(Box::new(move |operands, buffers| {
            let mut result = buffers.take(dtype, &dims)?;
            fill(operands, result.as_mut_slice())?;
            Ok(vec![result])
        }))
    }

    /// An action that turns the first operand into the one result, in its place if it can.
    pub fn updating<T: Pod>(
        &self,
        update: impl Fn(&Operands, &mut [T]) -> Result<()> + 'static,
    ) -> Result<Action> {
        require_equal(count(self.dims(0)?), count(&self.result_dims(0)?))?;
        Ok(Box::new(move |operands, buffers| {
            let mut result = buffers.writable(required(operands[0].take())?)?;
            update(operands, result.as_mut_slice())?;
            Ok(vec![result])
        }))
    }
}

/// Something that the plan promises.
pub fn required<T>(promised: Option<T>) -> Result<T> {
    promised.ok_or_else(|| error!(Internal, "an operand is missing"))
}

pub fn tensor(operands: &Operands, position: usize) -> Result<&Tensor> {
    required(operands.get(position).and_then(Option::as_ref))
}

pub fn values<T: Pod>(operands: &Operands, position: usize) -> Result<&[T]> {
    Ok(tensor(operands, position)?.as_slice())
}

pub fn optional_values<T: Pod>(operands: &Operands, position: usize) -> Option<&[T]> {
    operands.get(position)?.as_ref().map(Tensor::as_slice)
}

/// The number of elements. It saturates, so that an absurd size fails to allocate.
pub fn count(dims: &[usize]) -> usize {
    dims.iter().copied().fold(1, usize::saturating_mul)
}

/// A plan relies on sizes that the graph holds to be equal, which a wrong file can defeat.
pub fn require_equal(a: usize, b: usize) -> Result<()> {
    ensure!(
        a == b,
        InvalidInput,
        "sizes that the model declares to be equal are not. Check the shapes of the inputs"
    );
    Ok(())
}
