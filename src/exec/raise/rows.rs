//! Moves a selection of rows in front of the work that it would throw away.

use super::product::is_weight;
use crate::build::{Replacement, Val, emit_many, in_place_of};
use crate::graph::attributes::Quantization;
use crate::graph::pattern::{Matcher, Pattern, call, either};
use crate::graph::{IndexOp, LargeOp, LayoutOp, Node, Op, Operator, ProductOp, attrs, wrap_axis};

/// Two reshapes that end in the first shape are none. Older exports have such a pair inside
/// attention.
pub fn undo_reshapes(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let inner = matcher.made_by(Op::Reshape, node.input(0).filter(|_| node.op == Op::Reshape)?)?;
    let x = inner
        .input(0)
        .filter(|&x| matcher.graph[x].shape == matcher.graph[node.outputs[0]].shape)?;
    Some(Box::new(move |current| current(x)))
}

/// Whether a Gather or a Slice leaves the last axis of its input alone.
fn keeps_rows_whole(matcher: &Matcher, node: &Node) -> Option<bool> {
    let axes = match &*node.operator {
        Operator::Index(IndexOp::Gather(gather)) => vec![gather.axis],
        Operator::Layout(LayoutOp::Slice) => matcher.graph[node.input(3)?].tensor()?.to_i64s(),
        _ => return None,
    };
    let rank = matcher.graph[node.input(0)?].rank();
    Some(axes.into_iter().all(|axis| wrap_axis(axis, rank).is_ok_and(|axis| axis + 1 < rank)))
}

/// A language model computes the logits of every position, and its caller often keeps the last.
pub fn select_before_product(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    const X: Pattern = Pattern::Variable(0);
    const WEIGHTS: Pattern = Pattern::Variable(1);
    const BIAS: Pattern = Pattern::Variable(2);
    const SHAPE: Pattern = Pattern::Variable(3);
    keeps_rows_whole(matcher, node).filter(|&keeps| keeps)?;
    let graph = matcher.graph;
    let all = node.input(0).filter(|&all| matcher.use_count(all) == 1)?;
    let matmul = || call(Op::MatMul, [X, WEIGHTS]);
    let linear = || {
        either([
            call(Op::Gemm, [X, WEIGHTS, BIAS]),
            call(Op::Gemm, [X, WEIGHTS]),
            matmul() + BIAS,
            matmul(),
        ])
    };
    let formula = either([call(Op::Reshape, [linear(), SHAPE]), linear()]);
    matcher.matches(&formula, all).find_map(|found| {
        let product = *found.nodes.last()?;
        let [x, weights] = [found.get(X)?, found.get(WEIGHTS)?];
        let bias = found.get(BIAS);
        let cols = *graph[all].shape.last()?;
        let is_transposed = match &*product.operator {
            Operator::Product(ProductOp::Gemm(gemm)) => gemm.trans_a,
            _ => false,
        };
        let is_linear = graph[weights].rank() == 2
            && graph[product.outputs[0]].shape.last() == Some(&cols)
            && bias.is_none_or(|bias| graph[bias].shape == [cols])
            && !is_transposed
            && cols != 0;
        let [selection, product] = [node.clone(), product.clone()];
        let outer = graph[all].shape[..graph[all].rank() - 1].to_vec();
        is_linear.then(|| -> Replacement {
            Box::new(move |current| {
                let x = current(x).reshape(&[&outer[..], &[current(x).size(-1)]].concat());
                let mut inputs: Vec<Option<Val>> =
                    selection.inputs.iter().map(|input| input.map(current)).collect();
                inputs[0] = Some(x);
                let rows = emit_many(selection.op, selection.attrs, &inputs, 1)[0];
                in_place_of(&product.clone(), move |current| {
                    let bias = bias.map(current);
                    if product.op == Op::MatMul {
                        let result = rows.matmul(current(weights));
                        return bias.map_or(result, |bias| result + bias);
                    }
                    let matrix = rows.with_rank(2).flatten(0, -2);
                    let inputs = [Some(matrix), Some(current(weights)), bias];
                    let result = emit_many(Op::Gemm, product.attrs, &inputs, 1)[0];
                    result.reshape(&rows.shape_with(-1, &[cols]))
                })(current)
            })
        })
    })
}

/// An embedding table stays in 8 or 16 bits, and only the rows that are looked up are widened.
pub fn gather_before_widening(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let graph = matcher.graph;
    let Operator::Index(IndexOp::Gather(gather)) = &*node.operator else { return None };
    let [table, indices] = [node.input(0)?, node.input(1)?];
    if gather.axis != 0 || graph[table].rank() != 2 {
        return None;
    }
    // A half-precision table may be quantised too.
    let last = matcher.producer(table)?;
    let inner = last.input(0).filter(|_| last.op == Op::Cast);
    let widening = inner
        .and_then(|inner| matcher.made_by(Op::DequantizeLinear, inner))
        .unwrap_or(last)
        .clone();
    if !is_weight(matcher, widening.outputs[0]) {
        return None;
    }
    let has_row_parameters = match &*widening.operator {
        Operator::Large(LargeOp::DequantizeLinear(Quantization { axis, block_size, .. })) => {
            match (wrap_axis(*axis, 2).ok(), *block_size > 0) {
                (Some(0), true) => return None,
                (axis, is_blocked) => is_blocked || axis == Some(0),
            }
        }
        _ => false,
    };
    let dtype = graph[table].dtype;
    Some(Box::new(move |current| {
        let indices = current(indices);
        let rows = |(position, input): (usize, &Option<_>)| match current((*input)?) {
            own if position == 0 || (has_row_parameters && own.numel() != 1) => {
                Some(emit_many(Op::Gather, attrs!(), &[Some(own), Some(indices.ravel())], 1)[0])
            }
            own => Some(own),
        };
        let inputs: Vec<Option<Val>> = widening.inputs.iter().enumerate().map(rows).collect();
        let wide = emit_many(widening.op, widening.attrs, &inputs, 1)[0].cast(dtype);
        wide.reshape(&[indices.shape(), vec![wide.size(1)]].concat())
    }))
}
