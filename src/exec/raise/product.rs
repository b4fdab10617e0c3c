//! Brings products and their weights into the forms that the kernels take.

use crate::build::{Replacement, emit_many, written_out_gemm};
use crate::exec::steps::is_plain_gemm;
use crate::graph::pattern::{Matcher, Pattern, call, either};
use crate::graph::{Node, Op, Operator, ProductOp, ValueId, attrs};
use crate::tensor::DType;

/// Any Gemm but a linear layer becomes a MatMul, whose epilogue then has the factors and the
/// addend.
pub fn general_gemm(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let Operator::Product(ProductOp::Gemm(gemm)) = &*node.operator else { return None };
    let b = node.input(1)?;
    let weights = &matcher.graph[b];
    let is_linear = weights.dtype == DType::F32 && weights.len() != 0 && is_weight(matcher, b);
    if is_linear && is_plain_gemm(matcher.graph, node, gemm) {
        return None;
    }
    written_out(node)
}

/// A file may have PyTorch's linear layer as a MatMul and an Add. A run that checks such a file needs
/// the value between them, to tell which of the two is wrong.
pub fn linear_in_parts(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let is_float32 = matcher.graph[node.outputs[0]].dtype == DType::F32;
    written_out(node).filter(|_| is_float32 && node.origin.is_from_pytorch())
}

fn written_out(node: &Node) -> Option<Replacement> {
    let Operator::Product(ProductOp::Gemm(gemm)) = &*node.operator else { return None };
    let gemm = gemm.clone();
    let [a, b] = [node.input(0)?, node.input(1)?];
    let addend = node.input(2);
    Some(Box::new(move |current| {
        written_out_gemm(&gemm, current(a), current(b), addend.map(current))
    }))
}

/// Whether the file holds a value, as it is or in fewer bits.
pub fn is_weight(matcher: &Matcher, value: ValueId) -> bool {
    let is_held = |value: &ValueId| matcher.graph[*value].constant.is_some();
    let is_widening = |node: &&Node| matches!(node.op, Op::Cast | Op::DequantizeLinear);
    let widening = matcher.producer(value).filter(is_widening);
    is_held(&value) || widening.is_some_and(|node| node.inputs.iter().flatten().all(is_held))
}

/// A quantised matrix as the opsets before 13 spell it, which have no scale for each channel.
pub fn dequantized_weight(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    const LEVELS: Pattern = Pattern::Variable(0);
    const SCALE: Pattern = Pattern::Variable(1);
    const ZERO_POINT: Pattern = Pattern::Variable(2);
    let graph = matcher.graph;
    let result = &graph[node.outputs[0]];
    if node.op != Op::Mul || result.dtype != DType::F32 || result.rank() != 2 {
        return None;
    }
    let floats = || {
        either([
            call(Op::Cast, [LEVELS]),
            call(Op::DequantizeLinear, [LEVELS, 1.0.into(), 0.0.into()]),
        ])
    };
    let formula = call(Op::Mul, [either([floats() - ZERO_POINT, floats()]), SCALE]);
    matcher.matches(&formula, node.outputs[0]).find_map(|found| {
        let [levels, scale] = [found.get(LEVELS)?, found.get(SCALE)?];
        let zero_point = found.get(ZERO_POINT);
        let is_held =
            [levels, scale].iter().chain(&zero_point).all(|&own| graph[own].constant.is_some());
        let axis = match graph[scale].shape[..] {
            [_, cols] if cols == 1 => 0i64,
            [rows, _] if rows != 1 => return None,
            _ => 1,
        };
        let is_alike = zero_point.is_none_or(|own| graph[own].shape == graph[scale].shape);
        let is_whole = graph[levels].dtype.is_byte() && graph[levels].shape == result.shape;
        (is_held && is_alike && is_whole).then(|| -> Replacement {
            Box::new(move |current| {
                let [scale, zero_point] =
                    [Some(scale), zero_point].map(|own| Some(current(own?).ravel()));
                emit_many(
                    Op::DequantizeLinear,
                    attrs!(axis = axis),
                    &[Some(current(levels)), scale, zero_point],
                    1,
                )[0]
            })
        })
    })
}
