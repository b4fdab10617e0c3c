//! Reads weights one at a time, along with what the graph computes from weights alone.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::step::place;
use crate::error::{Result, error};
use crate::graph::{Graph, Node, ValueId};
use crate::host::Host;
use crate::ops;
use crate::tensor::Tensor;

/// A derived constant is computed afresh for each use, from at most this many nodes.
const MAX_DERIVATION: usize = 24;

pub struct Constants<'a> {
    graph: &'a Graph,
    host: &'a Host,
    /// The node that gives each derived constant, and how many nodes it takes in all.
    derived: FxHashMap<ValueId, (&'a Node, usize)>,
    parts: RefCell<Parts>,
    /// By slot, those that runs read as they are.
    pub resident: Vec<Option<Tensor>>,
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
    pub fn new(graph: &'a Graph, host: &'a Host) -> Self {
        let resident = vec![None; graph.values.len()];
        let (derived, parts) = Default::default();
        let mut constants = Constants { graph, host, derived, parts, resident };
        // Subgraphs are left alone: a node that fails must not do so unless its branch is taken.
        for node in graph.body.nodes.iter().filter(|node| node.op.is_deterministic()) {
            let cost: Option<usize> =
                node.inputs.iter().flatten().map(|&input| constants.cost(input)).sum();
            let is_fixed = node.outputs.iter().all(|&output| graph[output].dims().is_some());
            if let Some(cost) = cost.filter(|&cost| is_fixed && cost < MAX_DERIVATION) {
                constants
                    .derived
                    .extend(node.outputs.iter().map(|&output| (output, (node, cost + 1))));
            }
        }
        constants
    }

    fn cost(&self, value: ValueId) -> Option<usize> {
        if self.graph[value].constant.is_some() {
            Some(0)
        } else {
            Some(self.derived.get(&value)?.1)
        }
    }

    pub fn contains(&self, value: ValueId) -> bool {
        self.cost(value).is_some()
    }

    pub fn derivation(&self, value: ValueId) -> Option<&'a Node> {
        Some(self.derived.get(&value)?.0)
    }

    /// The value, which is not kept.
    pub async fn load(&self, value: ValueId) -> Result<Tensor> {
        if let Some(tensor) = &self.resident[value.index()] {
            return Ok(tensor.clone());
        }
        if let Some(constant) = &self.graph[value].constant {
            return constant.load(self.host).await;
        }
        let node =
            self.derivation(value).ok_or_else(|| error!(Internal, "a value is not constant"))?;
        if let Some(part) = self.parts.borrow_mut().take(node, value) {
            return Ok(part);
        }
        let mut inputs = Vec::new();
        for &input in &node.inputs {
            inputs.push(if let Some(input) = input {
                Some(Box::pin(self.load(input)).await?)
            } else {
                None
            });
        }
        let inputs: Vec<_> = inputs.iter().map(Option::as_ref).collect();
        let results = ops::evaluate(node.op, &node.attrs, &inputs, node.outputs.len());
        let results = results.map_err(|error| error.at(place(node, &inputs)))?;
        let mut parts = self.parts.borrow_mut();
        parts.add(node, results);
        parts
            .take(node, value)
            .ok_or_else(|| error!(Internal, "{:?} gave too few outputs", node.op))
    }

    /// The value, which stays in its slot from now on.
    pub async fn keep(&mut self, value: ValueId) -> Result<Tensor> {
        let tensor = self.load(value).await?;
        self.resident[value.index()] = Some(tensor.clone());
        Ok(tensor)
    }
}
