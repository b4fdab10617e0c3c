//! Describes ONNX graphs: one that was read, or one as it would be written.

use rustc_hash::FxHashMap;

use super::proto::{self, kind};
use super::read::{operator_of, stated};
use super::write::Encoder;
use crate::error::Result;
use crate::graph::{
    AttributeInfo, Fact, Graph, GraphInfo, NodeInfo, Origin, Outline, ValueInfo, list_text,
};
use crate::tensor::Constant;

pub(super) struct Describer<'a> {
    pub outline: Outline,
    /// The types of values, by their names in the file.
    pub types: FxHashMap<&'a str, ValueInfo>,
    /// Where a node comes from, and whether it is supported.
    pub judge: &'a dyn Fn(&proto::Node) -> (Origin, bool),
}

impl<'a> Describer<'a> {
    pub fn describe(
        mut self,
        graph: &'a proto::Graph,
        weights: &[(&'a str, &Constant)],
    ) -> GraphInfo {
        self.outline.open(None);
        for &(name, constant) in weights {
            self.types.insert(name, ValueInfo::new(name, &Fact::of_constant(constant.clone())));
            let shown = self.define(name);
            self.outline.graph.weights.push(shown);
        }
        let sparse = graph.sparse_initializer.iter().flat_map(|sparse| &sparse.values);
        for tensor in graph.initializer.iter().chain(sparse) {
            if !self.outline.defines(&tensor.name) {
                let shown = self.define(&tensor.name);
                self.outline.graph.weights.push(shown);
            }
        }
        (self.outline.graph.inputs, self.outline.graph.outputs) = self.body(graph);
        self.outline.graph
    }

    fn define(&mut self, name: &str) -> String {
        self.outline.define(name, name, self.types.get(name).cloned())
    }

    /// Gives its inputs and outputs.
    fn body(&mut self, graph: &'a proto::Graph) -> (Vec<String>, Vec<String>) {
        for value in graph.input.iter().chain(&graph.output).chain(&graph.value_info) {
            if let Ok((dtype, Some(dims))) = stated(value) {
                self.types.entry(&value.name).or_insert(ValueInfo {
                    name: String::new(),
                    dtype,
                    dims,
                });
            }
        }
        let mut inputs = Vec::new();
        for input in &graph.input {
            if !self.outline.defines(&input.name) {
                inputs.push(self.define(&input.name));
            }
        }
        graph.node.iter().for_each(|node| self.node(node));
        (inputs, graph.output.iter().map(|output| self.outline.value(&output.name)).collect())
    }

    fn node(&mut self, node: &'a proto::Node) {
        let (origin, supported) = (self.judge)(node);
        let mut info =
            NodeInfo { supported, ..self.outline.node(&node.name, &operator_of(node), &origin) };
        let present = |names: &'a [String]| names.iter().filter(|name| !name.is_empty());
        info.inputs = present(&node.input).map(|name| self.outline.value(name)).collect();
        for attribute in &node.attribute {
            let Some(subgraph) = &attribute.graph else {
                info.attributes.push(AttributeInfo {
                    name: attribute.name.clone(),
                    value: text_of(attribute),
                });
                continue;
            };
            self.outline.open(Some(&info));
            for tensor in &subgraph.initializer {
                let shown = self.define(&tensor.name);
                self.outline.graph.weights.push(shown);
            }
            info.inputs.extend(self.body(subgraph).1);
            self.outline.close();
        }
        info.outputs = present(&node.output).map(|name| self.define(name)).collect();
        self.outline.graph.nodes.push(info);
    }
}

fn text_of(attribute: &proto::Attribute) -> String {
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match attribute.kind {
        kind::INT => attribute.int().to_string(),
        kind::FLOAT => format!("{:?}", attribute.float()),
        kind::STRING => lossy(attribute.string()),
        kind::INTS => list_text(&mut attribute.ints.iter().map(i64::to_string)),
        kind::FLOATS => list_text(&mut attribute.floats.iter().map(|value| format!("{value:?}"))),
        kind::STRINGS => list_text(&mut attribute.strings.iter().map(|text| lossy(text))),
        _ => match attribute.tensor.as_ref().map(proto::Tensor::constant) {
            Some(Ok(constant)) => format!("{}{:?}", constant.dtype(), constant.dims()),
            _ => "?".to_owned(),
        },
    }
}

/// With the names that the file would have. `graph` must be retargeted to `opset`.
pub fn outline(graph: &Graph, opset: i64) -> Result<GraphInfo> {
    let mut encoder = Encoder::new(graph, opset);
    let main = encoder.main_graph()?;
    let types =
        encoder.named_values().map(|(name, fact)| (name, ValueInfo::new(name, fact))).collect();
    let judge = |node: &proto::Node| {
        (encoder.origins.get(&node.name).map_or_else(Origin::default, |&own| own.clone()), true)
    };
    let weights: Vec<_> =
        encoder.initializers.iter().map(|(name, constant)| (name.as_str(), constant)).collect();
    Ok(Describer { outline: Outline::default(), types, judge: &judge }.describe(&main, &weights))
}
