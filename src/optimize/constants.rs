//! Computes what depends on constants alone. The builder does so only for small results, since a
//! session computes the rest as it loads. Other runtimes may refuse such nodes, or run them each
//! time.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::build::{Val, rewrite};
use crate::error::Result;
use crate::graph::attributes::Transpose;
use crate::graph::infer::transpose_order;
use crate::graph::{Fact, Family, Graph, Node, Op, ValueId, most_steps, wrap_axis};
use crate::host::Host;
use crate::kernels::checkpoint;
use crate::ops::{Call, compute_portably};
use crate::tensor::{Constant, Tensor, byte_size};

/// The name of a result that is no weight, such as a grid or a mask. It is never shrunk.
pub const COMPUTED: &str = "computed";
/// A result may be this large, or else as large as its inputs together.
const FREE_BYTES: u64 = 1 << 20;
/// What is read and computed in all. It stays in memory until the file is written.
const MAX_BYTES: u64 = 1 << 26;
const MAX_STEPS: i64 = 1 << 22;

#[derive(Clone)]
struct Known {
    constant: Constant,
    name: Option<Rc<str>>,
}

struct Folding<'a> {
    graph: &'a Graph,
    known: FxHashMap<ValueId, Known>,
    /// For each value, the bytes that the file would hold if each view of it were stored apart.
    stored_bytes: Vec<u64>,
    room: u64,
}

fn bytes_of(fact: &Fact) -> u64 {
    fact.dims().map_or(u64::MAX, |dims| byte_size(fact.dtype, &dims))
}

fn total(graph: &Graph, values: &mut dyn Iterator<Item = &ValueId>) -> u64 {
    values.map(|&value| bytes_of(&graph[value])).fold(0, u64::saturating_add)
}

pub async fn fold(host: &Host, graph: Graph) -> Result<Graph> {
    let mut nodes = Vec::new();
    graph.body.for_each_node(&mut |node| nodes.push(node));
    let stored_bytes = stored_bytes(&graph, &nodes);
    let mut folding =
        Folding { graph: &graph, known: FxHashMap::default(), stored_bytes, room: MAX_BYTES };
    for node in nodes.into_iter().filter(|node| node.origin.is_from_pytorch()) {
        checkpoint();
        folding.visit(host, node).await?;
    }
    let known = folding.known;
    if known.is_empty() {
        return Ok(graph);
    }
    let mut graph = rewrite(host, graph, &mut |node| {
        let value = |output| {
            // Repeats take less room as a node, and whatever reads them has been computed anyway.
            let Known { constant, name } = known.get(output).filter(|_| node.op != Op::Expand)?;
            Some(Val::named_constant(constant.clone(), name.clone()))
        };
        Ok(node.outputs.iter().map(value).collect())
    })
    .await?;
    graph.remove_dead_nodes();
    Ok(graph)
}

fn stored_bytes(graph: &Graph, nodes: &[&Node]) -> Vec<u64> {
    let mut bytes = vec![0u64; graph.values.len()];
    for node in nodes {
        checkpoint();
        let is_view = matches!(node.op, Op::Transpose | Op::Slice | Op::Split);
        for input in node.inputs.iter().flatten() {
            let held = if is_view { &node.outputs[..] } else { std::slice::from_ref(input) };
            let sum = &mut bytes[input.index()];
            *sum = sum.saturating_add(total(graph, &mut held.iter()));
        }
    }
    bytes
}

impl Folding<'_> {
    fn get(&self, value: ValueId) -> Option<Known> {
        let own = &self.graph.values[value.index()];
        let given = |constant| Known { constant, name: own.name.clone() };
        own.fact.constant.clone().map(given).or_else(|| self.known.get(&value).cloned())
    }

    async fn visit(&mut self, host: &Host, node: &Node) -> Result<()> {
        let inputs = node.inputs.iter().flatten().map(|&input| self.get(input));
        let Some(inputs) = inputs.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let Some(largest) = inputs.iter().max_by_key(|input| input.constant.byte_size()) else {
            return Ok(());
        };
        let read = total(self.graph, &mut node.inputs.iter().flatten());
        let written = total(self.graph, &mut node.outputs.iter());
        let name = largest.name.clone().filter(|_| written <= read).or(Some(COMPUTED.into()));
        let results = match self.views(node, &inputs[0].constant) {
            Some(views) => views,
            None if self.is_worthwhile(node, largest, read, written) => {
                self.room -= read + written;
                self.computed(host, node, &inputs).await?
            }
            None => return Ok(()),
        };
        let named = results.into_iter().map(|constant| Known { constant, name: name.clone() });
        self.known.extend(node.outputs.iter().copied().zip(named));
        Ok(())
    }

    /// The results as views that stay in the source file, unless a weight would be stored twice.
    fn views(&self, node: &Node, weight: &Constant) -> Option<Vec<Constant>> {
        if self.stored_bytes[node.input(0)?.index()] > weight.byte_size() {
            return None;
        }
        let number = |position| match self.graph[node.input(position)?].tensor()?.to_i64s()[..] {
            [only] => Some(only),
            _ => None,
        };
        let (axis, start) = match node.op {
            Op::Transpose => {
                let transpose = Transpose::read(&node.attrs).ok()?;
                let order = transpose_order(&transpose, weight.dims().len()).ok()?;
                return Some(vec![weight.permuted(&order)?]);
            }
            Op::Split => (node.attrs.int("axis"), 0),
            Op::Slice if node.input(4).is_none() => (number(3)?, number(1)?),
            _ => return None,
        };
        let axis = wrap_axis(axis, weight.dims().len()).ok()?;
        let mut end = usize::try_from(start).ok()?;
        let part = |&output: &ValueId| {
            let start = end;
            end = start.checked_add(self.graph[output].dims()?[axis])?;
            weight.sliced(axis, start..end)
        };
        node.outputs.iter().map(part).collect()
    }

    fn is_worthwhile(&self, node: &Node, largest: &Known, read: u64, written: u64) -> bool {
        let is_weight = largest.name.as_deref().is_some_and(|name| name != COMPUTED);
        let bloats = match node.op {
            Op::Cast => is_weight && written > read,
            // Only a tied weight has no view.
            Op::Transpose => largest.constant.loaded().is_none(),
            _ => written > read.max(FREE_BYTES),
        };
        let steps = || {
            most_steps(&node.operator, &self.graph.input_facts(node), &self.graph[node.outputs[0]])
        };
        node.op.is_deterministic()
            && !matches!(node.op.family(), Family::Control | Family::Large)
            && !bloats
            && read.saturating_add(written) <= self.room
            && steps().is_at_least(MAX_STEPS) == Some(false)
    }

    /// Gives nothing for a node that fails, since it may be in a branch that is not taken.
    async fn computed(&self, host: &Host, node: &Node, given: &[Known]) -> Result<Vec<Constant>> {
        let mut tensors: Vec<Tensor> = Vec::new();
        for input in given {
            tensors.push(input.constant.load(host).await?);
        }
        let mut tensors = tensors.iter();
        let inputs: Vec<_> =
            node.inputs.iter().map(|input| input.and_then(|_| tensors.next())).collect();
        let outputs: Vec<_> = node.outputs.iter().map(|&own| self.graph[own].like()).collect();
        let call = Call { operator: &node.operator, inputs: &inputs, outputs: &outputs };
        host.pause().await;
        Ok(compute_portably(&call).into_iter().flatten().map(Constant::Loaded).collect())
    }
}
