//! Writes a composite as one node, where the opset and onnxruntime have that.

use rustc_hash::FxHashMap;

use super::spell;
use crate::build::PER_CHANNEL_OPSET;
use crate::graph::{Body, Graph, Node, Op, ValueId};

/// The graph must be as it was built.
pub fn use_native_operators(graph: &mut Graph, opset: i64) {
    let mut composites = std::mem::take(&mut graph.composites);
    composites.retain(|node| is_native(graph, node, opset));
    // Of composites inside each other, the outer one comes last and wins.
    let owners = composites
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.outputs.iter().map(move |&x| (x, index)));
    let owners = owners.collect();
    substitute(&mut graph.body, &owners, &mut composites.into_iter().map(Some).collect::<Vec<_>>());
}

fn is_native(graph: &Graph, node: &Node, opset: i64) -> bool {
    let Ok(spelled) = spell(node, opset, &|value| graph[value].clone()) else { return false };
    let (schema, mut bound) = (spelled.schema, FxHashMap::default());
    let inputs = node
        .inputs
        .iter()
        .enumerate()
        .filter_map(|(at, x)| Some((schema.inputs.variable(at), (*x)?)));
    let outputs = node.outputs.iter().enumerate().map(|(at, &x)| (schema.outputs.variable(at), x));
    let types_fit = inputs.chain(outputs).all(|(variable, value)| {
        let dtype = graph[value].dtype;
        variable.is_some_and(|at| {
            schema.variables[at].runnable.contains(dtype)
                && *bound.entry(at).or_insert(dtype) == dtype
        })
    });
    let has_many_scales = matches!(node.op, Op::QuantizeLinear | Op::DequantizeLinear)
        && node.input(1).is_some_and(|scale| graph[scale].len() != 1);
    types_fit && (opset >= PER_CHANNEL_OPSET || !has_many_scales)
}

/// A composite takes the place of the first node that gives one of its outputs.
fn substitute(body: &mut Body, owners: &FxHashMap<ValueId, usize>, unplaced: &mut [Option<Node>]) {
    for mut node in std::mem::take(&mut body.nodes) {
        node.bodies.iter_mut().for_each(|body| substitute(body, owners, unplaced));
        match node.outputs.first().and_then(|output| owners.get(output)) {
            Some(&index) => body.nodes.extend(unplaced[index].take()),
            None => body.nodes.push(node),
        }
    }
}
