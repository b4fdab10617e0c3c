//! The graph in today's ONNX semantics: operators, symbolic sizes, type and shape inference.

mod assertions;
pub mod attributes;
mod attrs;
mod condition;
mod cost;
mod cut;
mod dead;
mod declare;
mod dim;
mod dim_algebra;
mod fact;
mod formula;
pub mod infer;
mod missing;
mod names;
mod namesakes;
mod op;
mod outline;
pub mod pattern;
mod signature;
mod text;
mod window;

use std::fmt;
use std::ops::Index;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::attrs::attrs;
pub use self::attrs::{Attr, Attrs};
pub use self::condition::{Condition, Linear, Pruner, Term};
pub use self::cost::{flops, most_steps, multiply_adds};
pub use self::cut::Cut;
pub use self::dim::{Dim, Factor, Function, Symbol};
pub use self::fact::{Fact, MAX_ELEMENTS};
pub use self::formula::Formula;
pub use self::missing::MissingOperators;
pub use self::names::Names;
pub use self::namesakes::Namesakes;
pub use self::op::*;
pub use self::outline::{
    AttributeInfo, GraphInfo, NodeInfo, Outline, SubgraphInfo, ValueInfo, elements_text, list_text,
};
pub use self::signature::{InputSpec, Literal, Size};
pub use self::text::Labels;
pub use self::window::WindowAxis;
use crate::error::{Error, Result, ensure};
use crate::kernels::checkpoint;
use crate::tensor::Constant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A constant, an input of a body, or an output of a node.
#[derive(Clone)]
pub struct Value {
    pub fact: Fact,
    /// The name that the source gave it, such as that of a parameter.
    pub name: Option<Rc<str>>,
}

/// Where in the source model a node comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// Such as `features.0`. Empty for the model itself.
    pub module: String,
    /// Such as `aten::conv2d`. Empty if the source does not say.
    pub operator: String,
    /// The call itself, and then any that were folded into it.
    pub sites: Vec<Site>,
}

/// Tells the calls of a source model apart, for as long as that is in memory.
pub type Site = u64;

/// Of a node or an instruction, in a function that was called at `caller`. The model itself is
/// called at 0.
pub fn site_of<T>(caller: Site, call: &T) -> Site {
    let address = std::ptr::from_ref(call) as usize as u64;
    (caller.rotate_left(29) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Origin {
    pub fn is_from_pytorch(&self) -> bool {
        self.operator.contains("::")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let module = if self.module.is_empty() { "the model's forward" } else { &self.module };
        if self.operator.is_empty() {
            write!(f, "in {module}")
        } else {
            write!(f, "{} in {module}", self.operator)
        }
    }
}

thread_local! {
 static NO_ORIGIN: Rc<Origin> = Rc::default();
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    /// By name and with their defaults, as opsets and files see them.
    pub attrs: Attrs,
    /// `op` and `attrs` as a type, which inference and execution read.
    pub operator: Rc<Operator>,
    /// `None` stands for an optional input that is left out.
    pub inputs: Vec<Option<ValueId>>,
    pub outputs: Vec<ValueId>,
    /// The subgraphs of If and Loop, in the order of `Op::body_names`. They may use any value of
    /// the bodies around them.
    pub bodies: Vec<Body>,
    pub origin: Rc<Origin>,
}

impl Node {
    /// A node that is not connected yet. `Op::with` gives both arguments.
    pub fn of(operator: Operator, attrs: Attrs) -> Node {
        Node {
            op: operator.op(),
            attrs,
            operator: Rc::new(operator),
            inputs: Vec::new(),
            outputs: Vec::new(),
            bodies: Vec::new(),
            origin: NO_ORIGIN.with(Rc::clone),
        }
    }

    pub fn input(&self, position: usize) -> Option<ValueId> {
        self.inputs.get(position).copied().flatten()
    }

    /// Visits each value that the node reads, in its subgraphs too, once per use.
    pub fn for_each_use(&self, visit: &mut dyn FnMut(ValueId)) {
        // Nearly every pass over a long graph comes by here.
        checkpoint();
        self.inputs.iter().flatten().for_each(|&input| visit(input));
        self.bodies.iter().for_each(|body| body.for_each_use(visit));
    }
}

/// Nodes in an order in which they can run.
#[derive(Clone, Default)]
pub struct Body {
    pub inputs: Vec<ValueId>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<ValueId>,
    /// Why the side of a branch could not be built. It is an error only for a run that takes it.
    pub failure: Option<Error>,
}

impl Body {
    /// Being an output counts as a use.
    pub fn for_each_use(&self, visit: &mut dyn FnMut(ValueId)) {
        self.nodes.iter().for_each(|node| node.for_each_use(visit));
        self.outputs.iter().for_each(|&output| visit(output));
    }

    /// Whether a file needs a node just to give some output a name of its own.
    pub fn copies_an_output(&self) -> bool {
        let mut unclaimed: FxHashSet<_> =
            self.nodes.iter().flat_map(|node| &node.outputs).collect();
        let mut bodies = self.nodes.iter().flat_map(|node| &node.bodies);
        !self.outputs.iter().all(|output| unclaimed.remove(output))
            || bodies.any(Body::copies_an_output)
    }

    pub fn for_each_node<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        for node in &self.nodes {
            checkpoint();
            visit(node);
            node.bodies.iter().for_each(|body| body.for_each_node(visit));
        }
    }
}

#[derive(Clone)]
pub struct Input {
    pub name: String,
    /// What it is when a run does not feed it.
    pub default: Option<Constant>,
}

/// A whole model. Constants are values that no node produces, and any body may use them.
#[derive(Clone, Default)]
pub struct Graph {
    pub values: Vec<Value>,
    pub body: Body,
    /// Parallel to `body.inputs`.
    pub inputs: Vec<Input>,
    /// Parallel to `body.outputs`.
    pub output_names: Vec<String>,
    pub symbols: Symbols,
    /// What it assumes of the sizes of its inputs.
    pub conditions: Vec<Condition>,
    /// Whether nodes are left out that only make NaN and infinity behave as in PyTorch.
    pub assumes_finite: bool,
    /// Where the graph is less exact than its source.
    pub warnings: Vec<String>,
    /// The type and shape of each tensor that a call of the source gives.
    pub source_results: FxHashMap<Site, Vec<Option<Fact>>>,
}

impl Graph {
    pub fn input_facts(&self, node: &Node) -> Vec<Option<&Fact>> {
        node.inputs.iter().map(|input| input.map(|value| &self[value])).collect()
    }

    /// Whether a node of any body satisfies `is_wanted`.
    pub fn has_node(&self, is_wanted: impl Fn(&Node) -> bool) -> bool {
        let mut is_found = false;
        self.body.for_each_node(&mut |node| is_found = is_found || is_wanted(node));
        is_found
    }

    /// How many times each value is used, by `ValueId::index`.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        self.body.for_each_use(&mut |value| counts[value.index()] += 1);
        counts
    }
}

impl Index<ValueId> for Graph {
    type Output = Fact;

    fn index(&self, id: ValueId) -> &Fact {
        &self.values[id.index()].fact
    }
}

const UNKNOWN: &str = "unknown.";

/// Hands out symbols for what only a run can tell.
#[derive(Clone, Default)]
pub struct Symbols {
    count: u32,
    names: Names,
}

impl Symbols {
    /// Keeps new symbols apart from those of an input, which in a file that we wrote may have names
    /// like theirs.
    pub fn avoid(&mut self, shape: &[Dim]) {
        shape
            .iter()
            .filter_map(|size| size.as_symbol())
            .for_each(|symbol| self.names.reserve(&symbol.name));
    }

    pub fn size(&mut self) -> Dim {
        self.integer(Some(0), None)
    }

    pub fn integer(&mut self, min: Option<i64>, max: Option<i64>) -> Dim {
        self.count += 1;
        Dim::symbol(Symbol {
            name: self.names.unique(&format!("{UNKNOWN}{}", self.count)),
            min,
            max,
            hint: None,
        })
    }
}

/// Turns an axis that may count from the end into a position.
pub fn wrap_axis(axis: i64, rank: usize) -> Result<usize> {
    let rank = rank as i64;
    ensure!(
        (-rank..rank).contains(&axis),
        InvalidInput,
        "there is no axis {axis} in a tensor of rank {rank}"
    );
    Ok(if axis < 0 { axis + rank } else { axis } as usize)
}

pub fn wrap_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    crate::tensor::check_rank(axes.len())?;
    let wrapped = axes.iter().map(|&axis| wrap_axis(axis, rank)).collect::<Result<Vec<_>>>()?;
    let distinct =
        (0..wrapped.len()).all(|position| !wrapped[..position].contains(&wrapped[position]));
    ensure!(distinct, InvalidInput, "the axes {axes:?} name one twice");
    Ok(wrapped)
}

/// The shape that two broadcast to.
pub fn broadcast_shapes(a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        let Some(both) = size.broadcast(other) else {
            crate::error::bail!(InvalidInput, "the shapes {a:?} and {b:?} do not broadcast");
        };
        *size = both;
    }
    Ok(shape)
}
