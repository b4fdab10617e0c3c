//! Rounds to 16 bits before values are moved, so that the moves have half as much to copy.

use crate::build::{Replacement, Val, emit_many};
use crate::graph::pattern::Matcher;
use crate::graph::{Node, Op};
use crate::tensor::DType;

pub fn narrow_before_moves(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let dtype = matcher.graph[node.outputs[0]].dtype;
    let mut source = node.input(0).filter(|_| node.op == Op::Cast && dtype.is_half())?;
    let mut moves = Vec::new();
    while matcher.graph[source].dtype == DType::F32
        && matcher.use_count(source) == 1
        && let Some(inner) = matcher.producer(source)
        && (inner.op.is_reshape() || matches!(inner.op, Op::Transpose | Op::Slice))
    {
        moves.push((inner.clone(), matcher.graph[source].shape.clone()));
        source = inner.input(0)?;
    }
    (!moves.is_empty()).then(|| -> Replacement {
        Box::new(move |current| {
            moves.into_iter().rev().fold(current(source).cast(dtype), |x, (node, shape)| {
                let mut inputs: Vec<Option<Val>> =
                    node.inputs.iter().map(|own| own.map(current)).collect();
                inputs[0] = Some(x);
                emit_many(node.op, node.attrs, &inputs, 1)[0].assume_shape(&shape)
            })
        })
    })
}
