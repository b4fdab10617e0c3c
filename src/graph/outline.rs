//! A graph of any format as plain data, for people to look at.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{Fact, MissingOperators, Names, Origin, Site, Size};
use crate::kernels::{Checkpoint, checkpoint};
use crate::tensor::{Constant, DType};

/// A longer list in an attribute is cut short.
const MAX_LISTED: usize = 32;

/// An input, output, weight or other value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct ValueInfo {
    #[serde(serialize_with = "after_checkpoint")]
    pub name: String,
    #[serde(rename = "type")]
    pub dtype: DType,
    pub dims: Vec<Size>,
}

/// Handing over a long graph takes a second, and cannot pause.
fn after_checkpoint<S: serde::Serializer>(name: &str, to: S) -> Result<S::Ok, S::Error> {
    checkpoint();
    to.serialize_str(name)
}

impl ValueInfo {
    pub fn new(name: &str, fact: &Fact) -> Self {
        checkpoint();
        ValueInfo {
            name: name.to_owned(),
            dtype: fact.dtype,
            dims: fact.shape.iter().map(|dim| dim.as_declared().into()).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct AttributeInfo {
    pub name: String,
    /// As text to show.
    pub value: String,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct NodeInfo {
    /// Unique in its graph.
    #[serde(serialize_with = "after_checkpoint")]
    pub name: String,
    pub operator: String,
    /// The path of the module that called it, such as `features.0`. Empty for the model itself.
    pub module: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The positions of the optional inputs that an ONNX node leaves out. `inputs` lacks them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional))]
    pub omitted: Vec<usize>,
    pub attributes: Vec<AttributeInfo>,
    pub supported: bool,
    /// The node whose subgraph holds it. What a subgraph gives counts as an input of that node.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | null"))]
    pub parent: Option<String>,
    /// The position of that subgraph among the graph's `subgraphs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subgraph: Option<usize>,
    /// If it calls one of an ONNX file's own functions, the position of that among them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<usize>,
    /// In a converted graph: the nodes of the source that it comes from.
    pub origins: Vec<String>,
    #[serde(skip)]
    pub sites: Vec<Site>,
    #[serde(skip)]
    pub checkpoint: Checkpoint,
}

/// A branch, or the body of a loop.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct SubgraphInfo {
    /// The node that holds it.
    pub node: String,
    /// What that node calls it, such as `then_branch`.
    pub name: String,
    /// The values that it is given anew on each entry. It may also read values from outside.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct GraphInfo {
    /// Each comes after those that give its inputs.
    pub nodes: Vec<NodeInfo>,
    /// The values whose type and shape are known.
    pub values: Vec<ValueInfo>,
    /// Names of values, as are `outputs` and `weights`.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub weights: Vec<String>,
    pub subgraphs: Vec<SubgraphInfo>,
    /// The elements of an ONNX graph's small weights and constants, by the names of their values.
    pub constants: Vec<AttributeInfo>,
}

impl GraphInfo {
    pub fn missing_operators(&self) -> MissingOperators {
        let mut missing = MissingOperators::default();
        self.nodes
            .iter()
            .filter(|node| !node.supported)
            .for_each(|node| missing.add(&node.operator, &node.module));
        missing
    }
}

/// Gathers a `GraphInfo` from a format whose names may repeat.
#[derive(Default)]
pub struct Outline {
    pub graph: GraphInfo,
    node_names: Names,
    value_names: Names,
    /// The names that are kept for values of the main graph which are yet to be defined.
    kept: FxHashSet<String>,
    /// For each open graph, what the file's names stand for. The innermost comes last.
    scopes: Vec<FxHashMap<String, String>>,
}

impl Outline {
    /// Makes the file's `name` stand for a new value, and gives the name to show for that.
    pub fn define(&mut self, name: &str, wanted: &str, info: Option<ValueInfo>) -> String {
        let is_kept = self.scopes.len() == 1 && self.kept.remove(wanted);
        let shown = if is_kept { wanted.to_owned() } else { self.value_names.unique(wanted) };
        self.graph.values.extend(info.map(|info| ValueInfo { name: shown.clone(), ..info }));
        self.alias(name, shown.clone());
        shown
    }

    /// Keeps a name of the main graph from a subgraph that comes first and uses it too.
    pub fn keep(&mut self, name: &str) {
        if self.scopes.len() == 1 && !self.defines(name) {
            self.value_names.reserve(name);
            self.kept.insert(name.to_owned());
        }
    }

    pub fn alias(&mut self, name: &str, value: String) {
        self.scopes.last_mut().and_then(|scope| scope.insert(name.to_owned(), value));
    }

    /// Whether the innermost graph does.
    pub fn defines(&self, name: &str) -> bool {
        self.scopes.last().is_some_and(|scope| scope.contains_key(name))
    }

    pub fn value(&self, name: &str) -> String {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.get(name))
            .map_or(name, String::as_str)
            .to_owned()
    }

    /// A node without inputs or outputs yet.
    pub fn node(&mut self, name: &str, operator: &str, origin: &Origin) -> NodeInfo {
        NodeInfo {
            name: self.node_names.unique(if name.is_empty() { operator } else { name }),
            operator: operator.to_owned(),
            module: origin.module.clone(),
            sites: origin.sites.clone(),
            ..NodeInfo::default()
        }
    }

    /// Starts a graph with names of its own, and gives the position of its first node.
    pub fn open(&mut self) -> usize {
        self.scopes.push(FxHashMap::default());
        self.graph.nodes.len()
    }

    pub fn close(&mut self) {
        self.scopes.pop();
    }

    /// Makes `nodes` a subgraph of `parent`, which then takes the subgraph's outputs as inputs.
    pub fn nest(&mut self, parent: &mut NodeInfo, nodes: Range<usize>, subgraph: SubgraphInfo) {
        for node in self.graph.nodes[nodes].iter_mut().filter(|node| node.parent.is_none()) {
            node.parent = Some(parent.name.clone());
            node.subgraph = Some(self.graph.subgraphs.len());
        }
        parent.inputs.extend_from_slice(&subgraph.outputs);
        self.graph.subgraphs.push(SubgraphInfo { node: parent.name.clone(), ..subgraph });
    }
}

impl SubgraphInfo {
    pub fn new(name: &str, inputs: Vec<String>, outputs: Vec<String>) -> Self {
        SubgraphInfo { node: String::new(), name: name.to_owned(), inputs, outputs }
    }
}

/// All the elements in row-major order, if they are few and at hand.
pub fn elements_text(constant: &Constant) -> Option<String> {
    let tensor = constant.loaded().filter(|tensor| tensor.len() <= MAX_LISTED)?;
    let dtype = tensor.dtype();
    let mut texts = if dtype == DType::Str { tensor.to_strings() } else { Vec::new() };
    if dtype != DType::Str {
        for (number, whole) in tensor.to_f64s().into_iter().zip(tensor.to_i64s()) {
            texts.push(match dtype {
                DType::Bool => (whole != 0).to_string(),
                DType::U64 => (whole as u64).to_string(),
                DType::F64 => format!("{number:?}"),
                _ if dtype.is_integer() => whole.to_string(),
                _ => format!("{:?}", number as f32),
            });
        }
    }
    if tensor.rank() == 0 { texts.pop() } else { Some(list_text(&mut texts.into_iter())) }
}

pub fn list_text(items: &mut dyn ExactSizeIterator<Item = String>) -> String {
    let mut shown: Vec<String> = items.take(MAX_LISTED).collect();
    shown.extend((items.len() > 0).then(|| format!("and {} more", items.len())));
    format!("[{}]", shown.join(", "))
}
