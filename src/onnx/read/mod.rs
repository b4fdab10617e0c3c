//! An ONNX file, and the graph that it becomes.

mod attributes;
mod containers;
mod control;
mod fork;
mod nested;
mod nodes;
mod other;
mod size;
mod sort;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

pub use self::attributes::check_attributes;
use self::nodes::{Scope, is_standard, module_of, origin_of};
pub(super) use self::other::element_name;
pub use self::other::{OtherValue, Role};
use self::other::{UnreadWeight, type_name};
use super::outline::Describer;
use super::skeleton::{self, SMALL_BYTES};
use super::write::Encoder;
use super::{NAMESAKES_KEY, Notes, PRODUCER, proto, tensor::dtype_of};
use crate::build::{Builder, Item, Val};
use crate::error::{Code, Result, bail, ensure, error};
use crate::graph::{
    Dim, Graph, GraphInfo, Input, InputSpec, MAX_ELEMENTS, MissingOperators, Namesakes, Origin,
    Outline, Size,
};
use crate::host::{Host, Stage};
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
    pub external_files: BTreeSet<String>,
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
        let mut external_files = BTreeSet::new();
        let small_bytes = if host.has_external_data() { SMALL_BYTES } else { 0 };
        let mut unread = BTreeMap::new();
        for tensor in &mut graph.initializer {
            let name = tensor.name.clone();
            external_files.extend(tensor.external_entry("location").map(str::to_owned));
            match tensor.constant() {
                Ok(mut constant) => {
                    if constant.byte_size() <= small_bytes {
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
        self.graph.output.iter().filter_map(|output| output.name.strip_suffix(".next")).collect()
    }

    /// The inputs that `defaults` decides on.
    pub fn inputs_with_defaults(&self) -> BTreeSet<String> {
        let states = self.states();
        let has_default = |name: &String| {
            self.proto.ir_version >= FIRST_IR_WITH_DEFAULTS
                && self.initializers.contains_key(name)
                && !states.contains(name.as_str())
        };
        self.graph.input.iter().map(|input| input.name.clone()).filter(has_default).collect()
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

    /// A call of one of the model's functions is one node.
    pub fn outline(&self) -> GraphInfo {
        let judge = |node: &proto::Node| {
            let mut origin = origin_of(node);
            // A name without a path stands for the module in messages, but makes no group.
            let is_named = module_of(node).is_some();
            origin.module.retain(|_| is_named);
            let body = self.function(node).map_or(&[][..], |function| &function.node);
            (origin, self.knows(node) && body.iter().all(|inner| self.knows(inner)))
        };
        let describer =
            Describer { outline: Outline::default(), types: FxHashMap::default(), judge: &judge };
        describer.describe(&self.graph, &self.weights().collect::<Vec<_>>())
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
        for constant in self.initializers.values_mut() {
            *constant = Constant::Loaded(constant.load(host).await?);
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
        Ok(builder.finish(outputs))
    }

    fn declare_inputs(
        &self,
        scope: &mut Scope,
        specs: Option<&[InputSpec]>,
        known: &[Option<Tensor>],
    ) -> Result<()> {
        let names: Vec<&String> = self.required_inputs().map(|input| &input.name).collect();
        InputSpec::check_count(specs.map_or(names.len(), <[_]>::len), &names)?;
        let mut namesakes = Namesakes::default();
        // A name that the caller gives is a promise that sizes are equal. The file's own are not.
        let mut set_apart = |input: &proto::ValueInfo, shape: &mut [Dim]| {
            let stated = sizes_of(input).filter(|_| !self.binds_names()).unwrap_or_default();
            for (size, stated) in shape.iter_mut().zip(stated) {
                if *size == Dim::from(stated) {
                    *size = namesakes.set_apart(*size);
                }
            }
        };
        for (position, input) in self.required_inputs().enumerate() {
            let spec = specs.map(|specs| specs[position].clone()).unwrap_or_default();

            let (dtype, mut shape) = input_type(input, spec)
                .map_err(|error| error.at(format_args!("input {}", input.name)))?;
            set_apart(input, &mut shape);
            let value = Val::input(Input { name: input.name.clone(), default: None }, dtype, shape);
            scope.define(
                &input.name,
                Item::Tensor(known.get(position).cloned().flatten().map_or(value, Val::constant)),
            );
        }
        let states = self.states();
        let mut kept = BTreeSet::new();
        if self.defaults == Defaults::Optional {
            kept = self.inputs_with_defaults();
        }
        for (name, constant) in self.weights().filter(|(name, _)| !self.is_fed(name)) {
            let optional = (states.contains(name) || kept.contains(name))
                .then(|| self.graph.input.iter().find(|input| input.name == name));
            let value = if let Some(input) = optional.flatten() {
                // It may be fed in other sizes than its default has.
                match input_type(input, InputSpec::default()) {
                    Ok((dtype, mut shape))
                        if dtype == constant.dtype() && shape.len() == constant.dims().len() =>
                    {
                        set_apart(input, &mut shape);
                        Val::input(
                            Input { name: name.to_owned(), default: Some(constant.clone()) },
                            dtype,
                            shape,
                        )
                    }
                    _ => Val::input_with_default(name.to_owned(), constant.clone()),
                }
            } else {
                Val::named_constant(constant.clone(), Some(name.into()))
            };
            scope.define(name, Item::Tensor(value));
        }
        Ok(())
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

pub(super) fn stated(value: &proto::ValueInfo) -> Result<Stated> {
    let Some(kind) = value.tensor_type() else {
        bail!(
            Unsupported,
            "it is not a tensor but {}, and lowtorch takes only tensors",
            type_name(value.kind.as_ref())
        )
    };
    let is_huge =
        kind.shape.iter().flat_map(|shape| &shape.dim).any(|dim| dim.value() > MAX_ELEMENTS);
    ensure!(!is_huge, Limit, "it has over 2^48 elements. Use smaller sizes");
    Ok((dtype_of(kind.elem_type)?, sizes_of(value)))
}

fn sizes_of(value: &proto::ValueInfo) -> Option<Vec<Size>> {
    let size = |(axis, dim): (usize, &proto::Dimension)| match (dim.value, dim.name.as_deref()) {
        (Some(size @ 0..), _) => Size::Fixed(size),
        (_, None | Some("" | "?" | "None" | "-1")) => Size::Named(format!("{}.{axis}", value.name)),
        (_, Some(name)) => Size::Named(name.to_owned()),
    };
    Some(value.tensor_type()?.shape.as_ref()?.dim.iter().enumerate().map(size).collect())
}

fn input_type(input: &proto::ValueInfo, spec: InputSpec) -> Result<(DType, Vec<Dim>)> {
    ensure!(spec.value.is_none(), InvalidInput, "it is a tensor. Give type and dims, and no value");
    let (dtype, own) = stated(input)?;
    let Some(sizes) = spec.dims.or(own.clone()) else {
        bail!(Undecided, "the file gives no shape")
    };
    if let Some(own) = own {
        let keeps_fixed = own
            .iter()
            .zip(&sizes)
            .all(|(own, wanted)| matches!(own, Size::Named(_)) || own == wanted);
        ensure!(
            own.len() == sizes.len() && keeps_fixed,
            InvalidInput,
            "its shape is {own:?}. Name or fix only its dynamic sizes"
        );
    }
    ensure!(
        spec.dtype.is_none_or(|wanted| wanted == dtype),
        InvalidInput,
        "its type is {dtype}. Give that type, or none"
    );
    let dim = |size| match size {
        Size::Fixed(size @ ..0) => {
            bail!(InvalidInput, "a size cannot be {size}. Give a name for a dynamic one")
        }
        size => Ok(Dim::from(size)),
    };
    Ok((dtype, sizes.into_iter().map(dim).collect::<Result<_>>()?))
}
