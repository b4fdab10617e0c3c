//! A graph as protobuf messages, all but the data of its constants.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::NAMESAKES_KEY;
use super::proto::{self, kind};
use crate::error::{Result, error};
use crate::graph::{Attr, Body, Fact, Graph, Names, Node, Op, Origin, ValueId};
use crate::host::require_not_cancelled;
use crate::opset::{Spelled, spell};
use crate::sorting::sort;
use crate::tensor::{Constant, DType};

pub struct Encoder<'a> {
    graph: &'a Graph,
    opset: i64,
    /// By `ValueId::index`.
    names: Vec<Option<String>>,
    taken: Names,
    node_count: usize,
    pub initializers: Vec<(String, Constant)>,
    pub operator_counts: BTreeMap<&'static str, u32>,
    /// By the names of nodes.
    pub origins: FxHashMap<String, &'a Origin>,
}

impl<'a> Encoder<'a> {
    pub fn new(graph: &'a Graph, opset: i64) -> Self {
        let mut taken = Names::default();
        graph
            .inputs
            .iter()
            .map(|input| &input.name)
            .chain(&graph.output_names)
            .for_each(|name| taken.reserve(name));
        let mut names = vec![None; graph.values.len()];
        let mut initializers = Vec::new();
        for (input, value) in graph.inputs.iter().zip(&graph.body.inputs) {
            names[value.index()] = Some(input.name.clone());
            initializers.extend(input.default.clone().map(|default| (input.name.clone(), default)));
        }
        Encoder {
            graph,
            opset,
            names,
            taken,
            node_count: 0,
            initializers,
            operator_counts: BTreeMap::new(),
            origins: FxHashMap::default(),
        }
    }

    pub fn main_graph(&mut self) -> Result<proto::Graph> {
        let graph = self.graph;
        let mut main = self.body(&graph.body, "main", Some(&graph.output_names))?;
        let mut sizes = graph.body.inputs.iter().flat_map(|&input| &graph[input].shape);
        if sizes.any(|&size| size != size.as_declared()) {
            main.metadata =
                vec![proto::Property { key: NAMESAKES_KEY.into(), value: b"may differ".into() }];
        }
        Ok(main)
    }

    pub fn named_values(&self) -> impl Iterator<Item = (&str, &Fact)> {
        self.names
            .iter()
            .zip(&self.graph.values)
            .filter_map(|(name, value)| Some((name.as_deref()?, &value.fact)))
    }

    /// Names a value when it first appears, and makes a constant an initializer.
    fn name(&mut self, value: ValueId, stem: &str) -> String {
        if let Some(name) = &self.names[value.index()] {
            return name.clone();
        }
        let own = &self.graph.values[value.index()];
        let stem = if own.fact.constant.is_some() { "constant" } else { stem };
        let given = own.name.as_deref().filter(|name| !name.is_empty());
        let name =
            self.taken.unique(&given.map_or_else(
                || format!("{}_{}", stem.to_ascii_lowercase(), value.0),
                str::to_owned,
            ));
        self.initializers
            .extend(own.fact.constant.clone().map(|constant| (name.clone(), constant)));
        self.names[value.index()].insert(name).clone()
    }

    /// With `session.x64quantprecision`, onnxruntime cannot load a file in which two signed weights
    /// share a zero point. So each use after the first gets a copy.
    fn input_name(&mut self, op: Op, position: usize, value: ValueId) -> String {
        let is_zero_point = matches!(
            (op, position),
            (Op::DequantizeLinear, 2)
                | (Op::MatMulInteger, 3)
                | (Op::QLinearMatMul | Op::QLinearConv, 5)
        );
        let fact = &self.graph[value];
        match (&self.names[value.index()], &fact.constant) {
            (Some(name), Some(constant)) if is_zero_point && fact.dtype == DType::I8 => {
                let copy = self.taken.unique(name);
                self.initializers.push((copy.clone(), constant.clone()));
                copy
            }
            _ => self.name(value, "value"),
        }
    }

    fn body(
        &mut self,
        body: &'a Body,
        title: &str,
        output_names: Option<&[String]>,
    ) -> Result<proto::Graph> {
        let graph = self.graph;
        let is_main = output_names.is_some();
        let input = body
            .inputs
            .iter()
            .map(|&input| proto::ValueInfo::of(&self.name(input, "input"), &graph[input], is_main))
            .collect();
        let mut unclaimed: FxHashSet<ValueId> =
            body.nodes.iter().flat_map(|node| node.outputs.iter().copied()).collect();
        let mut output = Vec::new();
        let mut copies = Vec::new();
        for (position, &value) in body.outputs.iter().enumerate() {
            let name = output_names.map_or_else(
                || self.taken.unique(&format!("result_{}", value.0)),
                |names| names[position].clone(),
            );
            output.push(proto::ValueInfo::of(&name, &graph[value], is_main));
            // A value has one name, and an output must come from a node of its own graph.
            if unclaimed.remove(&value) {
                self.names[value.index()] = Some(name);
            } else if self.names[value.index()].as_ref() != Some(&name) {
                copies.push((value, name));
            }
        }
        let mut node = body.nodes.iter().map(|node| self.node(node)).collect::<Result<Vec<_>>>()?;
        for (value, name) in copies {
            node.push(proto::Node {
                input: vec![self.name(value, "value")],
                output: vec![name],
                ..self.blank_node("Identity", "")
            });
        }
        // ONNX's checker does not see the constants around a subgraph, and fails on a Resize whose
        // number of sizes it therefore cannot infer.
        let resizes = body.nodes.iter().filter(|node| node.op == Op::Resize && !is_main);
        let sizes = resizes.filter_map(|node| node.input(3));
        let mut sizes: Vec<ValueId> = sizes.filter(|own| unclaimed.contains(own)).collect();
        sort(&mut sizes);
        sizes.dedup();
        let stated =
            |own: ValueId| proto::ValueInfo::of(&self.name(own, "sizes"), &graph[own], false);
        let value_info = sizes.into_iter().map(stated).collect();
        let name = title.to_owned();
        Ok(proto::Graph { node, name, input, output, value_info, ..proto::Graph::default() })
    }

    fn blank_node(&mut self, op_type: &'static str, module: &str) -> proto::Node {
        *self.operator_counts.entry(op_type).or_default() += 1;
        self.node_count += 1;
        let name = format!(
            "{module}{}{op_type}_{}",
            if module.is_empty() { "" } else { "/" },
            self.node_count
        );
        proto::Node { name, op_type: op_type.to_owned(), ..proto::Node::default() }
    }

    fn node(&mut self, node: &'a Node) -> Result<proto::Node> {
        require_not_cancelled()?;
        let spelled = spell(node, self.opset, &|value| self.graph[value].clone());
        let Spelled { name, attrs, inputs, .. } =
            spelled.map_err(|_| error!(Internal, "{:?} was not retargeted", node.op))?;
        let mut attribute: Vec<_> =
            attrs.iter().map(|(name, value)| attribute(name, value)).collect();
        for (&name, body) in node.op.body_names().iter().zip(&node.bodies) {
            let graph = Some(self.body(body, name, None)?);
            attribute.push(proto::Attribute {
                name: name.to_owned(),
                graph,
                kind: kind::GRAPH,
                ..Default::default()
            });
        }
        let blank = self.blank_node(name, &node.origin.module);
        self.origins.insert(blank.name.clone(), &node.origin);
        Ok(proto::Node {
            input: (inputs.iter().enumerate())
                .map(|(position, input)| {
                    input.map(|input| self.input_name(node.op, position, input)).unwrap_or_default()
                })
                .collect(),
            output: node.outputs.iter().map(|&output| self.name(output, name)).collect(),
            attribute,
            doc_string: node.origin.operator.clone(),
            ..blank
        })
    }
}

pub(super) fn attribute(name: &str, value: &Attr) -> proto::Attribute {
    let mut own = proto::Attribute { name: name.to_owned(), ..Default::default() };
    match value {
        Attr::Int(value) => (own.kind, own.int) = (kind::INT, Some(*value)),
        Attr::Float(value) => (own.kind, own.float) = (kind::FLOAT, Some(*value)),
        Attr::Text(text) => (own.kind, own.string) = (kind::STRING, Some(text.as_bytes().into())),
        Attr::Ints(values) => (own.kind, own.ints) = (kind::INTS, values.clone()),
        Attr::Floats(values) => (own.kind, own.floats) = (kind::FLOATS, values.clone()),
        Attr::Texts(texts) => {
            (own.kind, own.strings) =
                (kind::STRINGS, texts.iter().map(|text| text.as_bytes().into()).collect())
        }
        Attr::Tensor(tensor) => {
            (own.kind, own.tensor) = (kind::TENSOR, Some(proto::Tensor::whole(tensor)))
        }
    }
    own
}
