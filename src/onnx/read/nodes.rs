//! Adds the nodes of an ONNX graph to the builder. Calls of the model's own functions are inlined.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Model;
use crate::build::{Builder, Iteration, Loop, Val, branch, fail, set_origin};
use crate::error::{Code, Result, bail, ensure, error};
use crate::graph::{Attr, Attrs, Origin};
use crate::onnx::proto::{self, kind};
use crate::opset::{self, Foreign};

/// Subgraphs and function calls together. It also stops a function that calls itself.
const MAX_NESTING: usize = 64;

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

pub fn is_supported(operator: &str) -> bool {
    opset::is_supported(operator)
}

/// Our files name a node `module/Operator_N`, and PyTorch's older ones `/module/path/Operator`.
pub fn origin_of(node: &proto::Node) -> Origin {
    let is_from_torch = node.doc_string.contains("::") && !node.doc_string.contains(char::is_whitespace);
    let module = node.name.rsplit_once('/').map_or(if is_from_torch { "" } else { &node.name }, |(module, _)| module);
    let operator = if is_from_torch { &node.doc_string } else { &node.op_type };
    Origin { module: module.trim_start_matches('/').replace('/', "."), operator: operator.clone() }
}

/// The values of one graph or function body.
pub struct Scope<'a> {
    model: &'a Model,
    opset: i64,
    values: FxHashMap<String, Val>,
    outer: Option<&'a Scope<'a>>,
    /// The attributes of the call, in a function.
    arguments: &'a [&'a proto::Attribute],
    depth: usize,
}

impl<'a> Scope<'a> {
    pub fn new(model: &'a Model, imports: &[proto::OperatorSet]) -> Result<Self> {
        let standard = imports.iter().find(|import| is_standard(import.domain()));
        ensure!(!imports.is_empty(), Damaged, "the ONNX file is cut off or corrupt (it names no opset)");
        let opset = standard.map_or(opset::DEFAULT_OPSET, |import| import.version);
        Ok(Scope { model, opset, values: FxHashMap::default(), outer: None, arguments: &[], depth: 0 })
    }

    fn inner(&'a self) -> Result<Scope<'a>> {
        ensure!(
            self.depth < MAX_NESTING,
            Limit,
            "subgraphs and functions are nested more than {MAX_NESTING} deep. Inline some"
        );
        Ok(Scope { values: FxHashMap::default(), outer: Some(self), depth: self.depth + 1, ..*self })
    }

    pub fn define(&mut self, name: &str, value: Val) {
        self.values.insert(name.to_owned(), value);
    }

    fn find(&self, name: &str) -> Option<Val> {
        self.values.get(name).copied().or_else(|| self.outer?.find(name))
    }

    pub fn tensor(&self, name: &str) -> Result<Val> {
        self.find(name).ok_or_else(|| error!(Damaged, "the value {name} is used before it is defined"))
    }

    pub fn add(&mut self, node: &proto::Node) -> Result<()> {
        let origin = Rc::new(origin_of(node));
        let outer = set_origin(origin.clone());
        let results = self.results(node);
        set_origin(outer);
        let results = Builder::check()
            .and(results)
            .map_err(|error| error.recode(Code::InvalidInput, Code::Unsupported).at(origin))?;
        for (name, result) in node.output.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            self.define(name, result);
        }
        Ok(())
    }

    fn results(&self, node: &proto::Node) -> Result<Vec<Val>> {
        // A function's body may pass on an optional input that its call left out.
        let is_absent = |name: &String| name.is_empty() || (self.depth > 0 && self.find(name).is_none());
        let inputs = node.input.iter().map(|name| (!is_absent(name)).then(|| self.tensor(name)).transpose());
        let inputs: Vec<Option<Val>> = inputs.collect::<Result<_>>()?;
        let attributes: Vec<proto::Attribute> = node
            .attribute
            .iter()
            .filter(|own| !own.reference.is_empty())
            .filter_map(|own| {
                let given = self.arguments.iter().find(|given| given.name == own.reference)?;
                Some(proto::Attribute { name: own.name.clone(), ..(*given).clone() })
            })
            .collect();
        let attributes: Vec<&proto::Attribute> =
            attributes.iter().chain(node.attribute.iter().filter(|own| own.reference.is_empty())).collect();
        if let Some(function) = self.model.function(node) {
            return self.call(function, inputs, attributes);
        }
        let graph = |name: &str| {
            let found = attributes
                .iter()
                .find(|attribute| attribute.name == name)
                .and_then(|attribute| attribute.graph.as_ref());
            found.ok_or_else(|| error!(Damaged, "the subgraph {name} is missing"))
        };
        match (node.op_type.as_str(), &inputs[..]) {
            ("If", &[Some(condition)]) => {
                let (yes, no) = (graph("then_branch")?, graph("else_branch")?);
                Ok(branch(condition, || self.subgraph(yes, Vec::new()), || self.subgraph(no, Vec::new())))
            }
            ("Loop", [trips, condition, carried @ ..]) => {
                Ok(self.repeat(graph("body")?, *trips, *condition, carried.iter().flatten().copied().collect()))
            }
            (name, _) => {
                let mut attrs = Attrs::default();
                for attribute in attributes {
                    attrs.set(attribute.name.clone().into(), value_of(attribute)?);
                }
                let output_count = node.output.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
                opset::lift(Foreign { name, opset: self.opset, attrs, inputs, output_count })
            }
        }
    }

    fn call(
        &self,
        function: &proto::Function,
        inputs: Vec<Option<Val>>,
        given: Vec<&proto::Attribute>,
    ) -> Result<Vec<Val>> {
        let arguments: Vec<&proto::Attribute> = given.into_iter().chain(&function.attribute_defaults).collect();
        let opset = function
            .opset_import
            .iter()
            .find(|import| is_standard(import.domain()))
            .map_or(self.opset, |import| import.version);
        let mut scope = Scope { opset, outer: None, arguments: &arguments, ..self.inner()? };
        for (name, input) in function.input.iter().zip(inputs) {
            input.into_iter().for_each(|input| scope.define(name, input));
        }
        function.node.iter().try_for_each(|node| scope.add(node))?;
        function.output.iter().map(|name| scope.tensor(name)).collect()
    }

    /// An error is kept in the builder.
    fn subgraph(&self, graph: &proto::Graph, inputs: Vec<Val>) -> Vec<Val> {
        let results = (|| {
            let mut scope = self.inner()?;
            ensure!(
                inputs.len() == graph.input.len(),
                Damaged,
                "the subgraph {} takes other inputs than it gets",
                graph.name
            );
            graph.input.iter().zip(inputs).for_each(|(input, value)| scope.define(&input.name, value));
            for tensor in &graph.initializer {
                scope.define(&tensor.name, Val::named_constant(tensor.constant()?, Some(tensor.name.as_str().into())));
            }
            graph.node.iter().try_for_each(|node| scope.add(node))?;
            graph.output.iter().map(|output| scope.tensor(&output.name)).collect()
        })();
        results.unwrap_or_else(|error| vec![fail(error); graph.output.len()])
    }

    fn repeat(&self, body: &proto::Graph, trips: Option<Val>, condition: Option<Val>, carried: Vec<Val>) -> Vec<Val> {
        let (count, has_condition) = (carried.len(), condition.is_some());
        Loop { trips, condition, carried, varying: Vec::new() }.build_with_any_sizes(&|number, condition, carried| {
            let mut results = self.subgraph(body, [vec![number, condition], carried].concat()).into_iter();
            let condition = results.next().filter(|_| has_condition);
            Iteration { condition, carried: results.by_ref().take(count).collect(), scanned: results.collect() }
        })
    }
}

fn value_of(attribute: &proto::Attribute) -> Result<Attr> {
    Ok(match attribute.kind {
        kind::INT => Attr::Int(attribute.int()),
        kind::FLOAT => Attr::Float(attribute.float()),
        kind::STRING => Attr::Text(attribute.string().to_owned().into()),
        kind::INTS => Attr::Ints(attribute.ints.clone()),
        kind::FLOATS => Attr::Floats(attribute.floats.clone()),
        kind::STRINGS => Attr::Texts(attribute.strings.clone()),
        _ => match attribute
            .tensor
            .as_ref()
            .map(proto::Tensor::constant)
            .transpose()?
            .as_ref()
            .and_then(|constant| constant.loaded())
        {
            Some(tensor) => Attr::Tensor(tensor.clone()),
            None => bail!(Unsupported, "the attribute {} is of a kind that is not supported", attribute.name),
        },
    })
}
