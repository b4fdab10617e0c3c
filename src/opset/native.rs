//! Writes a large operator as one node where the opset and onnxruntime have it, and else as its
//! parts.

use rustc_hash::FxHashMap;

use super::spell;
use crate::build::{Grid, Operand, PER_CHANNEL_OPSET, Val, emit_many, rewrite};
use crate::decompose::decompose_node;
use crate::error::Result;
use crate::graph::attributes::Quantization;
use crate::graph::{Fact, Family, Graph, LargeOp, Node, Op, Operator};
use crate::host::Host;
use crate::tensor::DType;

/// This comes before the optimiser, so that it sees the parts.
pub async fn expand_missing_operators(host: &Host, graph: Graph, opset: i64) -> Result<Graph> {
    if !graph.has_node(|node| node.op.family() == Family::Large) {
        return Ok(graph);
    }
    rewrite(host, graph, &mut |node| {
        let is_large = node.op.family() == Family::Large;
        Ok(is_large.then(|| form(node, opset).or_else(|| for_onnxruntime(node))).flatten())
    })
    .await
}

/// The parts of a large operator, unless it can stay as it is.
pub fn form(node: &Node, opset: i64) -> Option<Vec<Val>> {
    if is_native(node, opset) {
        return None;
    }
    let shielded = match &*node.operator {
        Operator::Large(LargeOp::DequantizeLinear(spread)) => by_channel(node, spread, opset),
        _ => None,
    };
    Some(shielded.map_or_else(|| decompose_node(node), |result| vec![result]))
}

fn is_native(node: &Node, opset: i64) -> bool {
    let fact = |value| Val::from(value).with_fact(Fact::clone);
    let Ok(spelled) = spell(node, opset, &fact) else { return false };
    let schema = spelled.schema;
    let inputs = node.inputs.iter().enumerate();
    let inputs = inputs.filter_map(|(at, x)| Some((schema.inputs.variable(at), (*x)?)));
    let outputs = node.outputs.iter().enumerate().map(|(at, &x)| (schema.outputs.variable(at), x));
    let mut bound = FxHashMap::default();
    let types_fit = inputs.chain(outputs).all(|(variable, value)| {
        let dtype = fact(value).dtype;
        variable.is_some_and(|at| {
            schema.variables[at].runnable.contains(dtype)
                && *bound.entry(at).or_insert(dtype) == dtype
        })
    });
    let has_many_scales = matches!(node.op, Op::QuantizeLinear | Op::DequantizeLinear)
        && node.input(1).is_some_and(|scale| fact(scale).len() != 1);
    types_fit && (opset >= PER_CHANNEL_OPSET || !has_many_scales)
}

/// A DequantizeLinear by channel, for the opsets that only have one scale. It starts with one by 1,
/// which keeps onnxruntime from folding the weights into floats that it would quantise anew.
fn by_channel(node: &Node, spread: &Quantization, opset: i64) -> Option<Val> {
    let [levels, scale, zero] = [0, 1, 2].map(|position| node.input(position).map(Val::from));
    let (levels, scale) = (levels?, scale?);
    let is_plain = spread.block_size <= 0 && scale.rank() == 1 && scale.numel() != 1;
    let gives_floats =
        Val::from(node.outputs[0]).dtype() == DType::F32 && scale.dtype() == DType::F32;
    if opset >= PER_CHANNEL_OPSET || !is_plain || !gives_floats {
        return None;
    }
    let unit = Grid { scale: 1.0.to_val(DType::F32), zero: 0.to_val(levels.dtype()), axis: None };
    let aligned = |parameter: Val| parameter.align(levels.axis(spread.axis), levels.rank());
    Some(unit.dequantize(levels).centred(zero.map(aligned), DType::F32) * aligned(scale))
}

/// An Attention from PyTorch, with a mask that onnxruntime reads as PyTorch does.
fn for_onnxruntime(node: &Node) -> Option<Vec<Val>> {
    let is_from_pytorch = node.origin.operator.contains("::") && node.inputs.len() == 4;
    if node.op != Op::Attention || !is_from_pytorch {
        return None;
    }
    let mut inputs: Vec<Option<Val>> = node.inputs.iter().map(|x| x.map(Val::from)).collect();
    let query = inputs[0].filter(|query| query.rank() == 4)?;
    let mut mask = inputs[3]?.with_rank(2);
    if mask.dtype().is_float() {
        // onnxruntime takes the least float for minus infinity, and PyTorch does not.
        let least = -mask.dtype().max_value();
        mask = mask.fill_where(mask.equal(least), least * (1.0 - mask.dtype().epsilon()));
    }
    // onnxruntime does not broadcast a mask over the queries.
    inputs[3] = Some(mask.expand(&mask.shape_with(-2, &[query.size(2)])));
    Some(emit_many(node.op, node.attrs.clone(), &inputs, node.outputs.len()))
}
