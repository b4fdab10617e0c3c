//! Ends a model early.

use rustc_hash::FxHashSet;

use super::Model;
use super::sort::for_each_name_read;
use crate::graph::{Cut, Names};
use crate::onnx::proto;

impl Model {
    /// Makes these the outputs, and drops the nodes that they do not need.
    pub fn cut(&mut self, cuts: &[Cut]) {
        let graph = &mut self.graph;
        let mut names = Names::default();
        let values = graph.node.iter().flat_map(|node| &node.output);
        let ends = graph.input.iter().map(|input| &input.name).chain(self.initializers.keys());
        values.chain(ends).for_each(|name| names.reserve(name));
        let mut outputs: Vec<proto::ValueInfo> = Vec::new();
        for cut in cuts {
            let mut stated = graph.output.iter().chain(&graph.value_info);
            let mut output = stated.find(|own| own.name == cut.value).cloned().unwrap_or_default();
            output.name.clone_from(&cut.value);
            if cut.name != cut.value || outputs.iter().any(|earlier| earlier.name == cut.value) {
                output.name = names.unique(&cut.name);
                graph.node.push(proto::Node {
                    op_type: "Identity".to_owned(),
                    input: vec![cut.value.clone()],
                    output: vec![output.name.clone()],
                    ..Default::default()
                });
            }
            outputs.push(output);
        }
        let mut needed: FxHashSet<String> =
            outputs.iter().map(|output| output.name.clone()).collect();
        for node in std::mem::take(&mut graph.node).into_iter().rev() {
            if node.output.iter().any(|name| !name.is_empty() && needed.contains(name)) {
                for_each_name_read(&node, &mut |name| needed.extend([name.to_owned()]));
                graph.node.push(node);
            }
        }
        graph.node.reverse();
        graph.output = outputs;
    }
}
