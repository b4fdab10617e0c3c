//! Writes a large operator as one node where the opset and onnxruntime have it, and else as its
//! parts.

use rustc_hash::FxHashMap;

use super::older::as_bytes;
use super::spell;
use crate::build::{Grid, Operand, PER_CHANNEL_OPSET, Val, emit_many, rewrite};
use crate::decompose::{decompose, decompose_node};
use crate::error::Result;
use crate::graph::attributes::Quantization;
use crate::graph::{Dim, Fact, Family, Graph, LargeOp, Node, Op, Operator, attrs};
use crate::host::Host;
use crate::tensor::DType;

/// QuantizeLinear and DequantizeLinear came with this opset.
const QUANTIZE_OPSET: i64 = 10;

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
        Operator::Large(LargeOp::DequantizeLinear(spread)) => still_quantised(node, spread, opset),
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

/// A DequantizeLinear of integers in a form that the opset has, so that its weights are neither
/// folded to floats here nor by onnxruntime, which would quantise them anew.
fn still_quantised(node: &Node, spread: &Quantization, opset: i64) -> Option<Val> {
    let [levels, scale, zero] = [0, 1, 2].map(|position| node.input(position).map(Val::from));
    let levels = levels?;
    let scale = scale?;
    let dtype = Val::from(node.outputs[0]).dtype();
    let own = attrs!(axis = spread.axis, block_size = spread.block_size);
    let dequantize = |attrs, levels, scale, zero| {
        emit_many(Op::DequantizeLinear, attrs, &[Some(levels), Some(scale), zero], 1)[0]
    };
    if levels.dtype().is_integer() && levels.dtype().is_for_storage() {
        let byte = |x: Val| match as_bytes(x, "DequantizeLinear", 0) {
            _ if !x.dtype().is_for_storage() => x,
            bytes => bytes.unwrap_or_else(|| x.cast(x.dtype().as_byte())),
        };
        let floats = dequantize(own, byte(levels), scale.cast(DType::F32), zero.map(byte));
        return Some(floats.cast(dtype));
    }
    // A DequantizeLinear by 1 comes first, and the arithmetic follows.
    let written_out = |levels: Val| {
        let unit =
            Grid { scale: 1.0.to_val(DType::F32), zero: 0.to_val(levels.dtype()), axis: None };
        let inputs = [Some(unit.dequantize(levels)), Some(scale), zero];
        Some(decompose(&LargeOp::DequantizeLinear(spread.clone()), &inputs).ok()?[0])
    };
    if opset >= QUANTIZE_OPSET && matches!(levels.dtype(), DType::I16 | DType::U16) {
        return written_out(levels.cast(DType::I32));
    }
    if opset < QUANTIZE_OPSET || !(levels.dtype().is_byte() || levels.dtype() == DType::I32) {
        return None;
    }
    if scale.dtype() != DType::F32 || spread.output_dtype != 0 {
        return Some(dequantize(own, levels, scale.cast(DType::F32), zero).cast(dtype));
    }
    // Our graph also takes zero points that are floats.
    let has_usual_zero = zero.is_none_or(|zero| zero.dtype() == levels.dtype());
    if scale.numel() == 1 && has_usual_zero {
        let single = |parameter: Val| parameter.reshape(&[]);
        let is_changed = spread.block_size > 0 || spread.axis != 1;
        return is_changed.then(|| dequantize(attrs!(), levels, single(scale), zero.map(single)));
    }
    let block = Dim::Fixed(spread.block_size);
    let blocks_are_rows = spread.block_size > 0
        && levels.axis(spread.axis) == levels.rank() - 1
        && levels.size(-1).modulo(block) == 0;
    if blocks_are_rows && has_usual_zero && opset >= PER_CHANNEL_OPSET {
        let rows = levels.reshape(&[scale.numel(), block]);
        let floats = dequantize(attrs!(axis = 0i64), rows, scale.ravel(), zero.map(Val::ravel));
        return Some(floats.reshape(&levels.shape()));
    }
    written_out(levels)
}

/// An Attention with a mask that onnxruntime reads as we do.
fn for_onnxruntime(node: &Node) -> Option<Vec<Val>> {
    if node.op != Op::Attention {
        return None;
    }
    let mut inputs: Vec<Option<Val>> = node.inputs.iter().map(|x| x.map(Val::from)).collect();
    let query = inputs[0]?;
    let mut mask = Val::from(node.input(3)?).with_rank(2);
    if node.origin.is_from_pytorch() && mask.dtype().is_float() {
        // onnxruntime takes the least float for minus infinity, and PyTorch does not.
        let least = -mask.dtype().max_value();
        mask = mask.fill_where(mask.equal(least), least * (1.0 - mask.dtype().epsilon()));
    }
    // onnxruntime does not broadcast a mask over the queries.
    inputs[3] = Some(mask.expand(&mask.shape_with(-2, &[query.size(-2)])));
    Some(emit_many(node.op, node.attrs.clone(), &inputs, node.outputs.len()))
}
