//! Reads weights one at a time, along with what the graph computes from weights alone.

use rustc_hash::FxHashMap;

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
    /// By slot, those that runs read as they are.
    pub resident: Vec<Option<Tensor>>,
}

impl<'a> Constants<'a> {
    pub fn new(graph: &'a Graph, host: &'a Host) -> Self {
        let resident = vec![None; graph.values.len()];
        let mut constants = Constants { graph, host, derived: FxHashMap::default(), resident };
        // Subgraphs are left alone: a node that fails must not do so unless its branch is taken.
        for node in graph.body.nodes.iter().filter(|node| node.op.is_deterministic()) {
            let cost: Option<usize> = node.inputs.iter().flatten().map(|&input| constants.cost(input)).sum();
            let is_fixed = node.outputs.iter().all(|&output| graph[output].dims().is_some());
            if let Some(cost) = cost.filter(|&cost| is_fixed && cost < MAX_DERIVATION) {
                constants.derived.extend(node.outputs.iter().map(|&output| (output, (node, cost + 1))));
            }
        }
        constants
    }

    fn cost(&self, value: ValueId) -> Option<usize> {
        if self.graph[value].constant.is_some() { Some(0) } else { Some(self.derived.get(&value)?.1) }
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
        let node = self.derivation(value).ok_or_else(|| error!(Internal, "a value is not constant"))?;
        let mut inputs = Vec::new();
        for &input in &node.inputs {
            inputs.push(if let Some(input) = input { Some(Box::pin(self.load(input)).await?) } else { None });
        }
        let inputs: Vec<_> = inputs.iter().map(Option::as_ref).collect();
        let results = ops::evaluate(node.op, &node.attrs, &inputs, node.outputs.len());
        let results = results.map_err(|error| error.at(place(node, &inputs)))?;
        let result = node.outputs.iter().zip(results).find(|(output, _)| **output == value);
        Ok(result.ok_or_else(|| error!(Internal, "{:?} gave too few outputs", node.op))?.1)
    }

    /// The value, which stays in its slot from now on.
    pub async fn keep(&mut self, value: ValueId) -> Result<Tensor> {
        let tensor = self.load(value).await?;
        self.resident[value.index()] = Some(tensor.clone());
        Ok(tensor)
    }
}
