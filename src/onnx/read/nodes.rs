//! Adds the nodes of an ONNX graph to the builder. Calls of the model's own functions are inlined.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::attributes::{self, value_of};
use super::containers::container;
use super::control::control;
use super::size::deeper;
use super::{Model, operator_of};
use crate::build::{Builder, Item, Val, note_results, set_origin};
use crate::error::{Result, ensure, error};
use crate::graph::{Attrs, Fact, Origin, Site, site_of};
use crate::kernels::checkpoint;
use crate::onnx::proto;
use crate::opset::{self, Foreign};

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// Our files name a node `module/Operator_N`, and PyTorch's older ones `/module/path/Operator`. Its
/// newer ones list the modules and then the node, as `['', 'block', 'block.linear', 'linear_1']`.
pub fn module_of(node: &proto::Node) -> Option<&str> {
    let scopes = node.metadata.iter().find(|entry| entry.key == "pkg.torch.onnx.name_scopes");
    scopes
        .and_then(|scopes| scopes.value.rsplit('\'').nth(3))
        .or(node.name.rsplit_once('/').map(|(module, _)| module))
}

pub fn origin_of(node: &proto::Node) -> Origin {
    checkpoint();
    let is_from_torch =
        node.doc_string.contains("::") && !node.doc_string.contains(char::is_whitespace);
    let module = module_of(node).unwrap_or(if is_from_torch { "" } else { &node.name });
    let operator = if is_from_torch { &node.doc_string } else { &node.op_type };
    Origin {
        module: module.trim_start_matches('/').replace('/', "."),
        operator: operator.clone(),
        sites: vec![site_of(0, node)],
    }
}

/// By name. `None` stands for an input of a function that its call left out.
pub type Values = FxHashMap<String, Option<Item>>;

/// The values of one graph or function body.
pub struct Scope<'a> {
    pub model: &'a Model,
    pub opset: i64,
    imports: &'a [proto::OperatorSet],
    pub values: Values,
    outer: Option<&'a Scope<'a>>,
    /// The attributes of the call, in a function.
    arguments: &'a [&'a proto::Attribute],
    /// In a function: the call in the model's own graph.
    caller: Option<Site>,
    depth: usize,
}

impl<'a> Scope<'a> {
    pub fn new(model: &'a Model, imports: &'a [proto::OperatorSet]) -> Result<Self> {
        let standard = imports.iter().find(|import| is_standard(import.domain()));
        ensure!(
            !imports.is_empty(),
            Damaged,
            "the ONNX file is cut off or corrupt (it names no opset)"
        );
        let opset = standard.map_or(opset::DEFAULT_OPSET, |import| import.version);
        Ok(Scope {
            model,
            opset,
            imports,
            values: FxHashMap::default(),
            outer: None,
            arguments: &[],
            caller: None,
            depth: 0,
        })
    }

    pub fn inner(&'a self) -> Result<Scope<'a>> {
        Ok(Scope {
            values: FxHashMap::default(),
            outer: Some(self),
            depth: deeper(self.depth)?,
            ..*self
        })
    }

    pub fn is_for_running(&self) -> bool {
        self.model.is_for_running
    }

    pub fn define(&mut self, name: &str, value: Item) {
        self.values.insert(name.to_owned(), Some(value));
    }

    fn find(&self, name: &str) -> Option<&Option<Item>> {
        self.values.get(name).or_else(|| self.outer?.find(name))
    }

    pub fn item(&self, name: &str) -> Result<Item> {
        let absent = || match self.model.unread.get(name) {
            Some(weight) => weight.error.clone(),
            None => error!(Damaged, "the value {name} is used before it is defined"),
        };
        self.find(name).cloned().flatten().ok_or_else(absent)
    }

    pub fn add(&mut self, node: &proto::Node) -> Result<()> {
        let mut origin = origin_of(node);
        origin.sites[0] = self.caller.unwrap_or(origin.sites[0]);
        let origin = Rc::new(origin);
        let outer = set_origin(origin.clone());
        let results = self.results(node);
        let named = results.iter().flatten().zip(&node.output).filter(|(_, name)| !name.is_empty());
        note_results(
            named.map(|(item, _)| Some(item.tensor().ok()?.with_fact(Fact::like))).collect(),
        );
        set_origin(outer);
        let results = Builder::check().and(results).map_err(|error| error.at(origin))?;
        for (name, result) in node.output.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            self.define(name, result);
        }
        Ok(())
    }

    fn results(&self, node: &proto::Node) -> Result<Vec<Item>> {
        let is_absent = |name: &String| name.is_empty() || matches!(self.find(name), Some(None));
        let inputs =
            node.input.iter().map(|name| (!is_absent(name)).then(|| self.item(name)).transpose());
        let referred: Vec<proto::Attribute> = node
            .attribute
            .iter()
            .filter(|own| !own.reference.is_empty())
            .filter_map(|own| {
                let given = self.arguments.iter().find(|given| given.name == own.reference)?;
                Some(proto::Attribute { name: own.name.clone(), ..(*given).clone() })
            })
            .collect();
        let attributes = referred
            .iter()
            .chain(node.attribute.iter().filter(|own| own.reference.is_empty()))
            .collect();
        // FlexAttention is read as the standard operator that it is to become.
        let is_preview = node.domain == "ai.onnx.preview";
        let name = if is_preview { node.op_type.clone() } else { operator_of(node) };
        let import = self.imports.iter().find(|import| import.domain() == node.domain);
        let opset = match import {
            _ if is_preview || is_standard(&node.domain) => self.opset,
            import => import.map_or(i64::MAX, |import| import.version),
        };
        let call = Call { name: &name, inputs: inputs.collect::<Result<_>>()?, attributes };
        if let Some(function) = self.model.function(node) {
            return self.inline(function, call, self.caller.unwrap_or(site_of(0, node)));
        }
        attributes::check(&call, opset)?;
        // Its tensor may stay in another file, as a weight does.
        if let ("Constant", Some(proto::Attribute { tensor: Some(tensor), .. })) =
            (call.name, call.attribute("value"))
        {
            return Ok(vec![Item::Tensor(Val::named_constant(tensor.constant()?, None))]);
        }
        if let Some(results) = control(self, &call)?.or(container(&call)?.map(|item| vec![item])) {
            return Ok(results);
        }
        let mut attrs = Attrs::default();
        for attribute in &call.attributes {
            attrs.set(attribute.name.clone().into(), value_of(attribute)?);
        }
        let inputs = (0..call.inputs.len())
            .map(|position| call.optional(position))
            .collect::<Result<_>>()?;
        // A part without a name still takes its share.
        let counts = |name: &String| !name.is_empty() || call.name == "Split";
        let output_count = node.output.iter().rposition(counts).map_or(1, |last| last + 1);
        let results = opset::lift(Foreign { name: call.name, opset, attrs, inputs, output_count })?;
        Ok(results.into_iter().map(Item::Tensor).collect())
    }

    fn inline(&self, function: &proto::Function, call: Call, site: Site) -> Result<Vec<Item>> {
        let arguments: Vec<&proto::Attribute> =
            call.attributes.into_iter().chain(&function.attribute_defaults).collect();
        let opset = function
            .opset_import
            .iter()
            .find(|import| is_standard(import.domain()))
            .map_or(self.opset, |import| import.version);
        let mut scope = Scope {
            opset,
            outer: None,
            arguments: &arguments,
            caller: Some(site),
            ..self.inner()?
        };
        let mut inputs = call.inputs.into_iter();
        for name in &function.input {
            scope.values.insert(name.clone(), inputs.next().flatten());
        }
        function.node.iter().try_for_each(|node| scope.add(node))?;
        function.output.iter().map(|name| scope.item(name)).collect()
    }

    pub fn subgraph(&self, graph: &proto::Graph, inputs: Vec<Item>) -> Result<Vec<Item>> {
        ensure!(
            graph.sparse_initializer.is_empty(),
            Unsupported,
            "sparse weights are not supported"
        );
        let mut scope = self.inner()?;
        ensure!(
            inputs.len() == graph.input.len(),
            Damaged,
            "the subgraph {} takes other inputs than it gets",
            graph.name
        );
        graph.input.iter().zip(inputs).for_each(|(input, value)| scope.define(&input.name, value));
        for tensor in &graph.initializer {
            let value = Val::named_constant(tensor.constant()?, Some(tensor.name.as_str().into()));
            scope.define(&tensor.name, Item::Tensor(value));
        }
        let mut position = 0;
        while position < graph.node.len() {
            position = scope.advance(graph, position)?;
        }
        graph.output.iter().map(|output| scope.item(&output.name)).collect()
    }
}

/// A node, with its inputs looked up and its attributes filled in from the function's call.
pub struct Call<'a> {
    pub name: &'a str,
    pub inputs: Vec<Option<Item>>,
    pub attributes: Vec<&'a proto::Attribute>,
}

impl Call<'_> {
    pub fn optional(&self, position: usize) -> Result<Option<Val>> {
        self.inputs.get(position).and_then(Option::as_ref).map(Item::tensor).transpose()
    }

    pub fn tensor(&self, position: usize) -> Result<Val> {
        self.optional(position)?.ok_or_else(|| error!(Damaged, "input {position} is missing"))
    }

    pub fn attribute(&self, name: &str) -> Option<&proto::Attribute> {
        self.attributes.iter().copied().find(|attribute| attribute.name == name)
    }

    pub fn graph(&self, name: &str) -> Result<&proto::Graph> {
        let found = self.attribute(name).and_then(|attribute| attribute.graph.as_ref());
        found.ok_or_else(|| error!(Damaged, "the subgraph {name} is missing"))
    }
}
