//! An ONNX file, and the graph that it becomes.

mod attributes;
mod containers;
mod control;
mod cut;
mod declared;
mod embedded;
mod fork;
mod inputs;
mod nested;
mod nodes;
mod other;
mod size;
mod sort;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

pub use self::attributes::check_attributes;
pub use self::declared::OnnxInfo;
pub(super) use self::embedded::constant_in;
use self::inputs::sizes_of;
pub(super) use self::inputs::stated;
use self::nested::ExternalFiles;
use self::nodes::{Scope, is_standard, origin_of};
use self::other::UnreadWeight;
pub(super) use self::other::element_name;
pub use self::other::{OtherValue, Role};
use super::skeleton;
use super::write::Encoder;
use super::{NAMESAKES_KEY, Notes, PRODUCER, conditions, proto};
use crate::build::Builder;
use crate::error::{Code, Result, error};
use crate::graph::{Graph, InputSpec, MissingOperators, Origin, Size};
use crate::host::{Host, Stage};
use crate::sorting::inserted;
use crate::tensor::SMALL_BYTES;
use crate::tensor::{Constant, DType, Tensor, total_bytes};

/// Before this version, every initializer has to be listed as an input, and none may be fed.
const FIRST_IR_WITH_DEFAULTS: i64 = 4;

#[derive(Default)]
pub struct Model {
    proto: proto::Model,
    graph: proto::Graph,
    initializers: FxHashMap<String, Constant>,
    unread: BTreeMap<String, UnreadWeight>,
    /// Positions in the model's functions, by `function_key`.
    functions: FxHashMap<String, usize>,
    pub external_files: ExternalFiles,
    /// Whether the graph is only to be run. A branch that we do not support then fails only a run
    /// that takes it.
    pub is_for_running: bool,
    pub defaults: Defaults,
}

/// What becomes of the inputs that have an initializer. Many exporters list every weight so.
#[derive(Default, PartialEq)]
pub enum Defaults {
    #[default]
    Constants,
    /// They stay inputs that a run may leave out.
    Optional,
    /// These are required, and the others are constants.
    Fed(BTreeSet<String>),
}

/// A node as the file has it.
pub struct NodeView {
    pub operator: String,
    pub is_supported: bool,
    pub origin: Origin,
}

/// A dtype, and a shape unless the file gives none.
pub type Stated = (DType, Option<Vec<Size>>);

impl Model {
    pub async fn read(host: &Host) -> Result<Model> {
        let mut proto = skeleton::read(host).await?;
        let mut graph = proto.graph.take().unwrap_or_default();
        let mut initializers = FxHashMap::default();
        let mut external_files = ExternalFiles::default();
        let small_bytes = if host.has_external_data() { SMALL_BYTES } else { 0 };
        let mut unread = BTreeMap::new();
        for tensor in &mut graph.initializer {
            let name = tensor.name.clone();
            external_files.note(tensor);
            match tensor.constant() {
                Ok(mut constant) => {
                    if constant.byte_size() <= small_bytes && constant.is_worth_reading(host) {
                        constant = Constant::Loaded(constant.load(host).await?);
                    }
                    initializers.insert(name.clone(), constant);
                }
                Err(error) if error.code() == Code::Unsupported => {
                    let kind = element_name(tensor.data_type);
                    unread
                        .insert(name.clone(), UnreadWeight::new(&name, kind, &tensor.dims, error));
                }
                Err(error) => return Err(error),
            }
            *tensor = proto::Tensor { name, ..Default::default() };
        }
        for sparse in &graph.sparse_initializer {
            let Some(proto::Tensor { name, data_type, .. }) = &sparse.values else { continue };
            let kind = format!("sparse({})", element_name(*data_type));
            let error = error!(Unsupported, "the weight {name} is sparse, which is not supported");
            unread.insert(name.clone(), UnreadWeight::new(name, kind, &sparse.dims, error));
        }
        let mut functions = FxHashMap::default();
        for (position, own) in proto.functions.iter().enumerate().rev() {
            functions.insert(function_key(&own.domain, &own.name, &own.overload), position);
        }
        let mut model = Model {
            proto,
            graph,
            initializers,
            unread,
            functions,
            external_files,
            ..Model::default()
        };
        model.check_size()?;
        sort::sort_nodes(&mut model.graph.node);
        model.proto.functions.iter_mut().for_each(|function| sort::sort_nodes(&mut function.node));
        model.load_nested(host, small_bytes).await?;
        Ok(model)
    }

    /// What reading would give if `graph` were written. It must be retargeted to `opset`.
    pub fn as_written(graph: &Graph, opset: i64) -> Result<Model> {
        let mut encoder = Encoder::new(graph, opset);
        let mut main = encoder.main_graph()?;
        let named = |(name, _): &(String, Constant)| proto::Tensor {
            name: name.clone(),
            ..Default::default()
        };
        main.initializer = encoder.initializers.iter().map(named).collect();
        let opset_import = vec![proto::OperatorSet { domain: None, version: opset }];
        Ok(Model {
            proto: proto::Model {
                opset_import,
                metadata: conditions::entry_for(graph).into_iter().collect(),
                ir_version: FIRST_IR_WITH_DEFAULTS,
                producer_name: PRODUCER.to_owned(),
                ..Default::default()
            },
            graph: main,
            initializers: encoder.initializers.into_iter().collect(),
            ..Model::default()
        })
    }

    pub fn producer(&self) -> String {
        format!("{} {}", self.proto.producer_name, self.proto.producer_version).trim().to_owned()
    }

    pub fn drop_conditions(&mut self) {
        self.proto.metadata.retain(|entry| entry.key != conditions::KEY);
    }

    /// The version of the standard operators that the file uses.
    pub fn opset(&self) -> Option<i64> {
        let mut imports = self.proto.opset_import.iter();
        Some(imports.find(|own| is_standard(own.domain.as_deref().unwrap_or_default()))?.version)
    }

    pub fn notes(&self) -> Notes {
        Notes::of(&self.proto, &self.graph)
    }

    /// Whether sizes that share a name must be equal. Only our own files were folded on that.
    pub fn binds_names(&self) -> bool {
        self.proto.producer_name == PRODUCER
            && self.graph.metadata.iter().all(|entry| entry.key != NAMESAKES_KEY)
    }

    /// What the model hands on as `NAME.next` is state, which is always an optional input.
    fn states(&self) -> BTreeSet<&str> {
        inserted(self.graph.output.iter().filter_map(|output| output.name.strip_suffix(".next")))
    }

    /// The inputs that `defaults` decides on.
    pub fn inputs_with_defaults(&self) -> BTreeSet<String> {
        let states = self.states();
        let has_default = |name: &String| {
            self.proto.ir_version >= FIRST_IR_WITH_DEFAULTS
                && self.initializers.contains_key(name)
                && !states.contains(name.as_str())
        };
        inserted(self.graph.input.iter().map(|input| input.name.clone()).filter(has_default))
    }

    fn is_fed(&self, name: &str) -> bool {
        matches!(&self.defaults, Defaults::Fed(names) if names.contains(name))
    }

    pub fn weights(&self) -> impl Iterator<Item = (&str, &Constant)> {
        self.graph
            .initializer
            .iter()
            .filter_map(|tensor| Some((tensor.name.as_str(), self.initializers.get(&tensor.name)?)))
    }

    pub fn weight_bytes(&self) -> u64 {
        total_bytes(&mut self.initializers.values())
    }

    /// Whether a run does without a feed of this name.
    pub fn has_weight(&self, name: &str) -> bool {
        (self.initializers.contains_key(name) && !self.is_fed(name))
            || self.unread.contains_key(name)
    }

    fn required_inputs(&self) -> impl Iterator<Item = &proto::ValueInfo> {
        self.graph.input.iter().filter(|input| !self.has_weight(&input.name))
    }

    /// The nodes of the graph, of its subgraphs and of the model's functions.
    pub fn nodes(&self) -> Vec<NodeView> {
        let lists =
            self.proto.functions.iter().map(|function| &function.node).chain([&self.graph.node]);
        let (mut pending, mut views): (Vec<&proto::Node>, _) =
            (lists.flat_map(|nodes| nodes.iter().rev()).collect(), Vec::new());
        while let Some(node) = pending.pop() {
            pending.extend(
                node.attribute
                    .iter()
                    .flat_map(|attribute| &attribute.graph)
                    .flat_map(|graph| graph.node.iter().rev()),
            );
            views.push(NodeView {
                operator: operator_of(node),
                is_supported: self.knows(node),
                origin: origin_of(node),
            });
        }
        views
    }

    fn knows(&self, node: &proto::Node) -> bool {
        self.function(node).is_some()
            || (node.domain.as_str(), node.op_type.as_str()) == ("ai.onnx.preview", "FlexAttention")
            || crate::opset::is_supported(&operator_of(node))
    }

    fn function(&self, call: &proto::Node) -> Option<&proto::Function> {
        Some(&self.proto.functions[self.function_position(call)?])
    }

    fn function_position(&self, call: &proto::Node) -> Option<usize> {
        let key = (!self.functions.is_empty())
            .then(|| function_key(&call.domain, &call.op_type, &call.overload))?;
        self.functions.get(&key).copied()
    }

    /// Reads every weight, so that the model needs its files no longer.
    pub async fn load_weights(&mut self, host: &Host) -> Result<()> {
        // The order of the list is that of the data, which a download can then stream.
        for tensor in &self.graph.initializer {
            if let Some(constant) = self.initializers.get_mut(&tensor.name) {
                *constant = Constant::Loaded(constant.load(host).await?);
            }
        }
        self.load_nested(host, u64::MAX).await
    }

    /// The required inputs.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, Option<Stated>)> {
        self.required_inputs().map(|input| (input.name.as_str(), stated(input).ok()))
    }

    pub fn outputs(&self) -> impl Iterator<Item = (&str, Option<Stated>)> {
        self.graph.output.iter().map(|output| (output.name.as_str(), stated(output).ok()))
    }

    /// An input that has a value in `known` stays an input, but the graph computes with that value.
    pub async fn to_graph(
        &self,
        host: &Host,
        specs: Option<&[InputSpec]>,
        known: &[Option<Tensor>],
    ) -> Result<Graph> {
        let mut missing = MissingOperators::default();
        for node in self.nodes().iter().filter(|node| !node.is_supported) {
            missing.add(&node.operator, &node.origin.module);
        }
        missing.refuse("Look for a version of the model that has only standard ONNX operators")?;
        for input in self.required_inputs() {
            stated(input).map_err(|error| error.at(format_args!("input {}", input.name)))?;
        }
        let mut builder = Builder::default();
        let mut scope = Scope::new(self, &self.proto.opset_import)?;
        builder.enter(|| self.declare_inputs(&mut scope, specs, known))?;
        let mut done = 0;
        while done < self.graph.node.len() {
            let next = builder.enter(|| scope.advance(&self.graph, done));
            done = next.map_err(|error| error.recode(Code::InvalidInput, Code::Unsupported))?;
            host.progress(Stage::Converting, done as u64, self.graph.node.len() as u64).await;
        }
        let tensor = |name| {
            scope.item(name)?.tensor().map_err(|error| error.at(format_args!("output {name}")))
        };
        let outputs = self.outputs().map(|(name, _)| Ok((name.to_owned(), tensor(name)?)));
        let outputs = builder.enter(|| outputs.collect())?;
        let mut graph = builder.finish(outputs);
        conditions::add_from(&self.proto.metadata, &mut graph);
        Ok(graph)
    }
}

fn function_key(domain: &str, name: &str, overload: &str) -> String {
    [domain, name, overload].join("\0")
}

/// With its domain, unless that is the standard one.
pub(super) fn operator_of(node: &proto::Node) -> String {
    if is_standard(&node.domain) {
        node.op_type.clone()
    } else {
        format!("{}::{}", node.domain, node.op_type)
    }
}
