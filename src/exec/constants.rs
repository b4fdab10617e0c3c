//! The values that follow from the weights alone, and reading them one at a time.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memo::place;
use crate::decompose;
use crate::error::{Error, error};
use crate::graph::{Graph, Node, ValueId};
use crate::host::Host;
use crate::tensor::Tensor;

/// A derived constant is computed afresh for each use, from at most this many nodes.
const MAX_DERIVATION: usize = 24;

pub struct Constants<'a> {
    pub graph: &'a Graph,
    /// The node that gives each derived constant, and how many nodes it takes in all.
    derived: FxHashMap<ValueId, (&'a Node, usize)>,
    parts: RefCell<Parts>,
}

/// Why a constant is not there.
pub enum Failure {
    /// The file could not be read, so no session can be made.
    Reading(Error),
    /// A node fails. Inside a subgraph, that is an error only for a run that gets there.
    Computing(Error),
}

/// The results of nodes that have several, so that a Split does not run once for each.
#[derive(Default)]
struct Parts {
    waiting: FxHashMap<ValueId, Tensor>,
    /// By their first outputs, the nodes that have run. Their results are handed over, to free the
    /// memory.
    once: FxHashSet<ValueId>,
    /// Those that had to run again. Their results stay until the plan is made.
    twice: FxHashSet<ValueId>,
}

impl Parts {
    fn add(&mut self, node: &Node, results: Vec<Tensor>) {
        if node.outputs.len() > 1 && !self.once.insert(node.outputs[0]) {
            self.twice.insert(node.outputs[0]);
        }
        self.waiting.extend(node.outputs.iter().copied().zip(results));
    }

    fn take(&mut self, node: &Node, value: ValueId) -> Option<Tensor> {
        if self.twice.contains(&node.outputs[0]) {
            self.waiting.get(&value).cloned()
        } else {
            self.waiting.remove(&value)
        }
    }
}

impl<'a> Constants<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut constants =
            Constants { graph, derived: FxHashMap::default(), parts: RefCell::default() };
        graph.body.for_each_node(&mut |node| {
            let cost: Option<usize> =
                node.inputs.iter().flatten().map(|&x| constants.cost(x)).sum();
            let is_fixed = || node.outputs.iter().all(|&output| graph[output].dims().is_some());
            let is_derived =
                |&cost: &usize| cost < MAX_DERIVATION && node.op.is_deterministic() && is_fixed();
            if let Some(cost) = cost.filter(is_derived) {
                constants.derived.extend(node.outputs.iter().map(|&x| (x, (node, cost + 1))));
            }
        });
        constants
    }

    fn cost(&self, value: ValueId) -> Option<usize> {
        match self.graph[value].constant {
            Some(_) => Some(0),
            None => Some(self.derived.get(&value)?.1),
        }
    }

    pub fn contains(&self, value: ValueId) -> bool {
        self.cost(value).is_some()
    }

    /// The node that computes a constant which the file does not hold.
    pub fn derivation(&self, value: ValueId) -> Option<&'a Node> {
        Some(self.derived.get(&value)?.0)
    }

    /// Reads or computes a value, and does not keep it. `resident` has those that are in memory.
    pub async fn load(
        &self,
        host: &Host,
        value: ValueId,
        resident: &[Option<Tensor>],
    ) -> Result<Tensor, Failure> {
        if let Some(tensor) = &resident[value.index()] {
            return Ok(tensor.clone());
        }
        if let Some(constant) = &self.graph[value].constant {
            return constant.load(host).await.map_err(Failure::Reading);
        }
        let missing = || Failure::Reading(error!(Internal, "a value is not constant"));
        let node = self.derivation(value).ok_or_else(missing)?;
        if let Some(part) = self.parts.borrow_mut().take(node, value) {
            return Ok(part);
        }
        let inputs = Box::pin(self.load_all(host, &node.inputs, resident)).await?;
        let inputs: Vec<_> = inputs.iter().map(Option::as_ref).collect();
        let results = decompose::evaluate(&node.operator, &inputs, node.outputs.len());
        let results =
            results.map_err(|error| Failure::Computing(error.at(place(node, &inputs))))?;
        let mut parts = self.parts.borrow_mut();
        parts.add(node, results);
        parts.take(node, value).ok_or_else(missing)
    }

    pub async fn load_all(
        &self,
        host: &Host,
        values: &[Option<ValueId>],
        resident: &[Option<Tensor>],
    ) -> Result<Vec<Option<Tensor>>, Failure> {
        let mut tensors = Vec::new();
        for &value in values {
            tensors.push(match value {
                Some(value) => Some(self.load(host, value, resident).await?),
                None => None,
            });
        }
        Ok(tensors)
    }
}
