//! A graph of any format as plain data, for people to look at.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Fact, MissingOperators, Names, Origin, Site, Size};
use crate::kernels::checkpoint;
use crate::tensor::DType;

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
    pub attributes: Vec<AttributeInfo>,
    pub supported: bool,
    /// The node whose subgraph holds it. What a subgraph gives counts as an input of that node.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | null"))]
    pub parent: Option<String>,
    /// In a converted graph: the nodes of the source that it comes from.
    pub origins: Vec<String>,
    #[serde(skip)]
    pub sites: Vec<Site>,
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
    /// The open graphs, innermost last.
    scopes: Vec<Scope>,
}

struct Scope {
    parent: Option<String>,
    /// What the file's names stand for.
    values: FxHashMap<String, String>,
}

impl Outline {
    /// Makes the file's `name` stand for a new value, and gives the name to show for that.
    pub fn define(&mut self, name: &str, wanted: &str, info: Option<ValueInfo>) -> String {
        let shown = self.value_names.unique(wanted);
        self.graph.values.extend(info.map(|info| ValueInfo { name: shown.clone(), ..info }));
        self.alias(name, shown.clone());
        shown
    }

    pub fn alias(&mut self, name: &str, value: String) {
        self.scopes.last_mut().and_then(|scope| scope.values.insert(name.to_owned(), value));
    }

    /// Whether the innermost graph does.
    pub fn defines(&self, name: &str) -> bool {
        self.scopes.last().is_some_and(|scope| scope.values.contains_key(name))
    }

    pub fn value(&self, name: &str) -> String {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.values.get(name))
            .map_or(name, String::as_str)
            .to_owned()
    }

    /// A node without inputs or outputs yet.
    pub fn node(&mut self, name: &str, operator: &str, origin: &Origin) -> NodeInfo {
        NodeInfo {
            name: self.node_names.unique(if name.is_empty() { operator } else { name }),
            operator: operator.to_owned(),
            module: origin.module.clone(),
            parent: self.scopes.last().and_then(|scope| scope.parent.clone()),
            sites: origin.sites.clone(),
            ..NodeInfo::default()
        }
    }

    /// Starts a subgraph of `parent`, or else the main graph.
    pub fn open(&mut self, parent: Option<&NodeInfo>) {
        self.scopes.push(Scope {
            parent: parent.map(|node| node.name.clone()),
            values: FxHashMap::default(),
        });
    }

    pub fn close(&mut self) {
        self.scopes.pop();
    }
}

pub fn list_text(items: &mut dyn ExactSizeIterator<Item = String>) -> String {
    let mut shown: Vec<String> = items.take(MAX_LISTED).collect();
    shown.extend((items.len() > 0).then(|| format!("and {} more", items.len())));
    format!("[{}]", shown.join(", "))
}
