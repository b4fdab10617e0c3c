//! Preparing a step for a set of shapes, and what it remembers of those that it has seen.

use std::fmt::Debug;

use super::memory::Buffers;
use super::shapes::{Action, Operands, Shapes};
use super::step::{Growing, Place, Role, Step, Work};
use crate::error::{Error, Result, bail};
use crate::graph::infer::{Query, infer};
use crate::graph::{Dim, Fact, Node, Symbols, most_steps, multiply_adds};
use crate::host::require_not_cancelled;
use crate::tensor::Tensor;

/// A step stays prepared for this many sets of shapes.
const MAX_MEMOS: usize = 4;
/// A step keeps results larger than this for its latest shapes only.
const LARGE_BYTES: usize = 64 * 1024;

pub struct Memo {
    /// There is one for each operand that is not constant.
    seen: Vec<Seen>,
    /// The inputs of the first node, which an error names.
    inputs: Vec<Option<Fact>>,
    answer: Answer,
    cost: Cost,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub flops: f64,
    /// About how many operations on one element the step takes at most.
    pub effort: f64,
}

enum Seen {
    Dims(Vec<usize>),
    Contents(Tensor),
    /// These are the dims, and the axis that may grow.
    Growing(Vec<usize>, usize),
    Length(i64),
}

impl Seen {
    /// Whether the tensor is as it was. One that may grow must have grown by `growth`, and sets it
    /// if it is the first. It may double at most, so that the memo's cost stays about right.
    fn fits(&self, tensor: &Tensor, growth: &mut Option<i64>) -> bool {
        let [before, now] = match self {
            Seen::Dims(dims) => return dims == tensor.dims(),
            Seen::Contents(contents) => return contents == tensor,
            Seen::Growing(dims, axis) => {
                let others_fit = |at: usize| at == *axis || dims[at] == tensor.dims()[at];
                if dims.len() != tensor.rank() || !(0..dims.len()).all(others_fit) {
                    return false;
                }
                [dims[*axis] as i64, tensor.dims()[*axis] as i64]
            }
            Seen::Length(length) => match tensor.as_slice() {
                &[now] => [*length, now],
                _ => return false,
            },
        };
        let grown = now.saturating_sub(before);
        (0..=before).contains(&grown) && *growth.get_or_insert(grown) == grown
    }
}

enum Answer {
    Action(Action),
    Results(Vec<Tensor>),
}

/// Names a node and its inputs, for an error.
pub fn place<T: Debug>(node: &Node, inputs: &[Option<T>]) -> String {
    let inputs: Vec<String> = inputs.iter().flatten().map(|input| format!("{input:?}")).collect();
    format!("{:?} ({}) on {}", node.op, node.origin, inputs.join(", "))
}

impl Step {
    /// If it is `observed`, the step is prepared for exactly these sizes, so that its cost is right.
    pub fn run(
        &self,
        operands: &mut Operands,
        buffers: &mut Buffers,
        observed: bool,
    ) -> Result<Vec<Tensor>> {
        let memos = &mut *self.memos.borrow_mut();
        let is_seen = |memo: &Memo| {
            let mut growth = observed.then_some(0);
            let mut pairs = self.variables_in(operands).zip(&memo.seen);
            pairs.all(|((_, _, tensor), seen)| seen.fits(tensor, &mut growth))
        };
        match memos.iter().rposition(is_seen) {
            Some(position) => memos[position..].rotate_left(1),
            None => {
                memos.retain(|memo| !memo.is_large());
                memos.drain(..memos.len().saturating_sub(MAX_MEMOS - 1));
                memos.push(self.prepare(operands, buffers)?);
            }
        }
        let memo = &memos[memos.len() - 1];
        match &memo.answer {
            Answer::Results(results) => Ok(results.clone()),
            Answer::Action(action) => {
                let results =
                    action(operands, buffers).map_err(|error| self.blame(error, &memo.inputs))?;
                require_not_cancelled().map(|()| results)
            }
        }
    }

    pub fn latest_cost(&self) -> Cost {
        self.memos.borrow().last().map(|memo| memo.cost).unwrap_or_default()
    }

    fn blame(&self, error: Error, inputs: &[Option<Fact>]) -> Error {
        match self.nodes.first() {
            Some(node) => error.at(place(node, inputs)),
            None => error.at("a change of layout"),
        }
    }

    fn variables_in<'a>(
        &'a self,
        operands: &'a Operands,
    ) -> impl Iterator<Item = (usize, &'a Place, &'a Tensor)> {
        let all = self.operands.iter().zip(operands).enumerate();
        let given =
            all.filter_map(|(at, (place, tensor))| Some((at, place.as_ref()?, tensor.as_ref()?)));
        given.filter(|(_, place, _)| place.role != Role::Constant)
    }

    fn prepare(&self, operands: &mut Operands, buffers: &mut Buffers) -> Result<Memo> {
        let Work::Kernel(kernel) = &self.work else { bail!(Internal, "the step has no kernel") };
        let mut facts = self.constants.clone();
        let mut seen = Vec::new();
        for (_, place, tensor) in self.variables_in(operands) {
            // Inference sees no more than is remembered, so a remembered answer cannot be stale.
            let is_small = self.is_shape_only || tensor.bytes().len() <= LARGE_BYTES;
            if place.role == Role::Deciding && is_small {
                seen.push(Seen::Contents(tensor.clone()));
                facts.insert(place.value, Fact::of_tensor(tensor));
            } else {
                seen.push(Seen::Dims(tensor.dims().to_vec()));
                facts
                    .entry(place.value)
                    .or_insert_with(|| Fact::fixed(tensor.dtype(), tensor.dims()));
            }
        }
        let mut cost = Cost::default();
        let symbols = &mut Symbols::default();
        for node in &self.nodes {
            let inputs: Vec<_> = node.inputs.iter().map(|&input| facts.get(&input?)).collect();
            let output_count = node.outputs.len();
            let query = Query { operator: &node.operator, inputs: &inputs, output_count, symbols };
            let outputs = infer(query).map_err(|error| error.at(place(node, &inputs)))?;
            // A size that only the data can tell may be any.
            let count = |size: Dim| size.fixed().map_or(f64::INFINITY, |size| size as f64);
            let sizes = inputs.iter().flatten().copied().chain(&outputs).map(Fact::len);
            cost.effort += sizes.map(count).sum::<f64>();
            cost.effort += count(most_steps(&node.operator, &inputs, &outputs[0]));
            cost.flops += 2.0 * count(multiply_adds(&node.operator, &inputs, &outputs[0]));
            facts.extend(node.outputs.iter().copied().zip(outputs));
        }
        let first_inputs = self.nodes.first().map_or(&[][..], |node| &node.inputs);
        let inputs: Vec<_> = first_inputs.iter().map(|&x| facts.get(&x?).map(Fact::like)).collect();
        let shapes = Shapes::new(self, operands, &facts)?;
        let answer = match shapes.empty_results()? {
            Some(results) => Ok(Answer::Results(results)),
            None if self.is_shape_only => kernel
                .prepare(&shapes)
                .and_then(|action| action(operands, buffers))
                .map(Answer::Results),
            None => {
                self.allow_growth(&kernel.growing(&shapes), operands, &mut seen);
                kernel.prepare(&shapes).map(Answer::Action)
            }
        };
        let answer = answer.map_err(|error| self.blame(error, &inputs))?;
        require_not_cancelled().map(|()| Memo { seen, inputs, answer, cost })
    }

    /// A constant cannot grow with the others, so one among them rules out any growth.
    fn allow_growth(&self, sizes: &[Growing], operands: &Operands, seen: &mut [Seen]) {
        let mut changes = Vec::new();
        for &size in sizes {
            let (Growing::Axis(position, _) | Growing::Value(position)) = size;
            let mut variables = self.variables_in(operands).enumerate();
            let Some((index, (.., tensor))) = variables.find(|(_, own)| own.0 == position) else {
                return;
            };
            changes.push(match size {
                Growing::Axis(_, axis) => (index, Seen::Growing(tensor.dims().to_vec(), axis)),
                Growing::Value(_) => (index, Seen::Length(tensor.as_slice()[0])),
            });
        }
        changes.into_iter().for_each(|(index, change)| seen[index] = change);
    }
}

impl Memo {
    fn is_large(&self) -> bool {
        let is_large = |result: &Tensor| result.bytes().len() > LARGE_BYTES;
        matches!(&self.answer, Answer::Results(results) if results.iter().any(is_large))
    }
}
