//! One kernel call, and what it remembers about the shapes that it has seen.

use std::cell::RefCell;
use std::fmt::Debug;

use rustc_hash::FxHashMap;

use super::kernel::{Action, Kernel, Shapes};
use super::memory::Workspace;
use crate::error::{Result, error};
use crate::graph::infer::{Query, infer};
use crate::graph::{Dim, Fact, Node, Symbols, ValueId, multiply_adds};
use crate::host::require_not_cancelled;
use crate::tensor::Tensor;

/// How many sets of input shapes a step stays prepared for.
const MAX_MEMOS: usize = 4;
/// A step keeps results larger than this for its latest shapes only.
const LARGE_BYTES: usize = 64 * 1024;

pub struct Step {
    pub kernel: Kernel,
    /// The nodes that the kernel stands for. Inferring them checks the operands and gives the size
    /// of the result.
    pub nodes: Vec<Node>,
    /// Parallel to the operands, those that can differ between runs.
    pub variables: Vec<Option<Variable>>,
    /// The nodes' other inputs.
    pub constants: FxHashMap<ValueId, Fact>,
    /// Whether the result follows from the shapes of the model's inputs alone.
    pub is_shape_only: bool,
    /// The latest comes last.
    pub memos: RefCell<Vec<Memo>>,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub value: ValueId,
    /// Whether the contents may decide a shape, or the step keeps a result that depends on them.
    pub by_contents: bool,
}

pub struct Memo {
    /// For each variable.
    seen: Vec<Seen>,
    answer: Answer,
    flops: f64,
}

enum Seen {
    Dims(Vec<usize>),
    Contents(Tensor),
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
    pub fn run(
        &self,
        operands: &mut [Option<Tensor>],
        workspace: &mut Workspace,
    ) -> Result<Vec<Tensor>> {
        let memos = &mut *self.memos.borrow_mut();
        let is_seen = |memo: &Memo| {
            self.variables_in(operands).zip(&memo.seen).all(|((_, tensor), seen)| match seen {
                Seen::Dims(dims) => dims == tensor.dims(),
                Seen::Contents(contents) => contents == tensor,
            })
        };
        let memo = match memos.iter().rposition(is_seen) {
            Some(position) => memos.remove(position),
            None => {
                memos.retain(|memo| !memo.is_large());
                memos.drain(..memos.len().saturating_sub(MAX_MEMOS - 1));
                self.prepare(operands, workspace)?
            }
        };
        let results = match &memo.answer {
            Answer::Results(results) => Ok(results.clone()),
            Answer::Action(action) => action(operands, workspace),
        };
        memos.push(memo);
        results
    }

    pub fn latest_flops(&self) -> f64 {
        self.memos.borrow().last().map_or(0.0, |memo| memo.flops)
    }

    fn variables_in<'a>(
        &'a self,
        operands: &'a [Option<Tensor>],
    ) -> impl Iterator<Item = (Variable, &'a Tensor)> {
        self.variables
            .iter()
            .zip(operands)
            .filter_map(|(variable, tensor)| variable.zip(tensor.as_ref()))
    }

    fn prepare(&self, operands: &mut [Option<Tensor>], workspace: &mut Workspace) -> Result<Memo> {
        let (mut seen, mut facts) = (Vec::new(), self.constants.clone());
        for (variable, tensor) in self.variables_in(operands) {
            // Inference sees no more than is remembered, so a remembered answer cannot be stale.
            if variable.by_contents && (self.is_shape_only || tensor.bytes().len() <= LARGE_BYTES) {
                seen.push(Seen::Contents(tensor.clone()));
                facts.insert(variable.value, Fact::of_tensor(tensor));
            } else {
                seen.push(Seen::Dims(tensor.dims().to_vec()));
                facts.insert(variable.value, Fact::fixed(tensor.dtype(), tensor.dims()));
            }
        }
        let (mut places, mut outputs, symbols) = (Vec::new(), Vec::new(), &mut Symbols::default());
        let mut flops = 0.0;
        for node in &self.nodes {
            let inputs: Vec<Option<&Fact>> =
                node.inputs.iter().map(|&input| facts.get(&input?)).collect();
            let query = Query {
                op: node.op,
                attrs: &node.attrs,
                inputs: &inputs,
                output_count: node.outputs.len(),
                symbols,
            };
            outputs = infer(query).map_err(|error| error.at(place(node, &inputs)))?;
            let count = |size: Dim| size.fixed().unwrap_or(0) as f64;
            flops += 2.0 * count(multiply_adds(node.op, &node.attrs, &inputs, &outputs[0]));
            if let (true, Some(all)) = (self.kernel.selects_with(node), inputs[0]) {
                flops *= count(outputs[0].len()) / count(all.len()).max(1.0);
            }
            if places.is_empty() || self.kernel.selects_with(node) {
                places = vec![place(node, &inputs)];
            }
            facts.extend(node.outputs.iter().copied().zip(outputs.iter().cloned()));
        }
        let place = places.pop().unwrap_or_else(|| "a change of layout".into());
        let shapes = Shapes { nodes: &self.nodes, operands, facts: &facts, outputs };
        let action = self.kernel.prepare(shapes).map_err(|error| error.at(&place))?;
        let action: Action = Box::new(move |operands, workspace| {
            let results = action(operands, workspace).map_err(|error| error.at(&place))?;
            require_not_cancelled().map(|()| results)
        });
        let answer = if self.is_shape_only {
            Answer::Results(action(operands, workspace)?)
        } else {
            Answer::Action(action)
        };
        Ok(Memo { seen, answer, flops })
    }
}

impl Memo {
    fn is_large(&self) -> bool {
        matches!(&self.answer, Answer::Results(results) if results.iter().any(|result| result.bytes().len() > LARGE_BYTES))
    }
}

/// An operand that the plan promises.
pub fn required<T>(operand: Option<T>) -> Result<T> {
    operand.ok_or_else(|| error!(Internal, "an operand is missing"))
}
