//! Describes ONNX graphs: one that was read, or one as it would be written.

use rustc_hash::FxHashMap;

use super::proto::{self, kind};
use super::read::{constant_in, operator_of, stated};
use super::write::Encoder;
use crate::error::Result;
use crate::graph::{
    AttributeInfo, Fact, Graph, GraphInfo, NodeInfo, Origin, Outline, SubgraphInfo, ValueInfo,
    elements_text, list_text,
};
use crate::tensor::Constant;

pub(super) struct Describer<'a> {
    pub outline: Outline,
    /// The types of values, by their names in the file.
    pub types: FxHashMap<&'a str, ValueInfo>,
    pub judge: &'a dyn Fn(&proto::Node) -> Judgement,
}

pub(super) struct Judgement {
    pub origin: Origin,
    pub supported: bool,
    /// The position of the model's function that the node calls.
    pub function: Option<usize>,
}

impl<'a> Describer<'a> {
    pub fn describe(
        mut self,
        graph: &'a proto::Graph,
        weights: &[(&'a str, &Constant)],
    ) -> GraphInfo {
        self.outline.open();
        for &(name, constant) in weights {
            let shown = self.define_constant(name, Some(constant));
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

    fn define_constant(&mut self, name: &str, constant: Option<&Constant>) -> String {
        let Some(constant) = constant else { return self.define(name) };
        let info = ValueInfo::new(name, &Fact::of_constant(constant.clone()));
        let shown = self.outline.define(name, name, Some(info));
        if let Some(value) = elements_text(constant) {
            self.outline.graph.constants.push(AttributeInfo { name: shown.clone(), value });
        }
        shown
    }

    pub fn describe_function(mut self, function: &'a proto::Function) -> GraphInfo {
        self.outline.open();
        let inputs = function.input.iter().map(|name| self.define(name)).collect();
        function.node.iter().for_each(|node| self.node(node));
        let outputs = function.output.iter().map(|name| self.outline.value(name)).collect();
        GraphInfo { inputs, outputs, ..self.outline.graph }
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
        graph.node.iter().flat_map(|node| &node.output).for_each(|name| self.outline.keep(name));
        graph.node.iter().for_each(|node| self.node(node));
        (inputs, graph.output.iter().map(|output| self.outline.value(&output.name)).collect())
    }

    fn node(&mut self, node: &'a proto::Node) {
        let Judgement { origin, supported, function } = (self.judge)(node);
        let operator = operator_of(node);
        let mut info =
            NodeInfo { supported, function, ..self.outline.node(&node.name, &operator, &origin) };
        let present = |names: &'a [String]| names.iter().filter(|name| !name.is_empty());
        info.inputs = present(&node.input).map(|name| self.outline.value(name)).collect();
        info.omitted = (0..node.input.len()).filter(|&at| node.input[at].is_empty()).collect();
        for attribute in &node.attribute {
            let Some(graph) = &attribute.graph else {
                info.attributes.push(describe_attribute(attribute));
                continue;
            };
            let first = self.outline.open();
            for tensor in &graph.initializer {
                let shown = self.define_constant(&tensor.name, tensor.constant().ok().as_ref());
                self.outline.graph.weights.push(shown);
            }
            let (inputs, outputs) = self.body(graph);
            let subgraph = SubgraphInfo::new(&attribute.name, inputs, outputs);
            self.outline.nest(&mut info, first..self.outline.graph.nodes.len(), subgraph);
            self.outline.close();
        }
        let value = node.attribute.first().filter(|_| operator == "Constant");
        let constant = value.and_then(constant_in).and_then(Result::ok);
        for name in present(&node.output) {
            info.outputs.push(self.define_constant(name, constant.as_ref()));
        }
        self.outline.graph.nodes.push(info);
    }
}

pub(super) fn describe_attribute(attribute: &proto::Attribute) -> AttributeInfo {
    AttributeInfo { name: attribute.name.clone(), value: text_of(attribute) }
}

fn text_of(attribute: &proto::Attribute) -> String {
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match attribute.kind {
        _ if !attribute.reference.is_empty() => format!("@{}", attribute.reference),
        kind::INT => attribute.int().to_string(),
        kind::FLOAT => format!("{:?}", attribute.float()),
        kind::STRING => lossy(attribute.string()),
        kind::INTS => list_text(&mut attribute.ints.iter().map(i64::to_string)),
        kind::FLOATS => list_text(&mut attribute.floats.iter().map(|value| format!("{value:?}"))),
        kind::STRINGS => list_text(&mut attribute.strings.iter().map(|text| lossy(text))),
        _ => match attribute.tensor.as_ref().map(proto::Tensor::constant) {
            Some(Ok(constant)) => {
                let elements = elements_text(&constant).map(|text| format!(" = {text}"));
                format!("{}{:?}{}", constant.dtype(), constant.dims(), elements.unwrap_or_default())
            }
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
    let judge = |node: &proto::Node| Judgement {
        origin: encoder.origins.get(&node.name).map_or_else(Origin::default, |&own| own.clone()),
        supported: true,
        function: None,
    };
    let weights: Vec<_> =
        encoder.initializers.iter().map(|(name, constant)| (name.as_str(), constant)).collect();
    Ok(Describer { outline: Outline::default(), types, judge: &judge }.describe(&main, &weights))
}
