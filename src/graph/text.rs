//! A graph as text, one node a line, for tests and the manual.

use std::fmt;

use rustc_hash::FxHashMap;

use super::{Body, Graph, ValueId};

/// Names the values of a graph in the order in which they are first shown.
pub struct Labels<'a> {
    graph: &'a Graph,
    numbers: FxHashMap<usize, usize>,
}

impl<'a> Labels<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Labels { graph, numbers: FxHashMap::default() }
    }

    /// A number for something that has no name. `key` tells such things apart.
    pub fn numbered(&mut self, key: usize) -> String {
        let next = self.numbers.len() + 1;
        format!("%{}", self.numbers.entry(key).or_insert(next))
    }

    pub fn of(&mut self, value: ValueId) -> String {
        let graph = self.graph;
        let position = graph.body.inputs.iter().position(|&input| input == value);
        match (position, &graph.values[value.index()].name, graph[value].tensor()) {
            (Some(position), ..) => graph.inputs[position].name.clone(),
            (_, Some(name), _) => name.to_string(),
            (.., Some(tensor)) if tensor.rank() == 0 => format!("{}", tensor.to_f32s()[0]),
            (.., Some(tensor)) if tensor.dtype().is_integer() && tensor.len() <= 8 => {
                format!("{:?}", tensor.to_i64s())
            }
            _ if graph[value].constant.is_some() => format!("{:?}", graph[value]),
            _ => self.numbered(value.index()),
        }
    }

    fn list(&mut self, values: impl IntoIterator<Item = Option<ValueId>>) -> String {
        let label = |value: Option<ValueId>| value.map_or("_".into(), |value| self.of(value));
        values.into_iter().map(label).collect::<Vec<_>>().join(", ")
    }

    fn body(&mut self, body: &Body, indent: &str, f: &mut fmt::Formatter) -> fmt::Result {
        for node in &body.nodes {
            let inputs = self.list(node.inputs.iter().copied());
            let outputs = self.list(node.outputs.iter().copied().map(Some));
            let fact = &self.graph[node.outputs[0]];
            writeln!(f, "{indent}{outputs} = {:?}({inputs}) : {fact:?}", node.op)?;
            node.bodies.iter().try_for_each(|body| self.body(body, &format!("{indent}  "), f))?;
        }
        writeln!(f, "{indent}return {}", self.list(body.outputs.iter().copied().map(Some)))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Labels::new(self).body(&self.body, "", f)
    }
}
