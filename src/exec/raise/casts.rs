//! Rounds to 16 bits before values are moved, so that the moves have half as much to copy.

use crate::build::{Replacement, Val, emit_many};
use crate::graph::pattern::Matcher;
use crate::graph::{Node, Op, ValueId};
use crate::tensor::DType;

/// Does some moves again, on another first value. It also gets what each old value has become.
pub type Replay = Box<dyn FnOnce(Val, &dyn Fn(ValueId) -> Val) -> Val>;

/// Walks back from a float32 value through the moves that nothing else needs, to where they start.
pub fn moved(
    matcher: &Matcher,
    mut source: ValueId,
    is_move: fn(Op) -> bool,
) -> Option<(ValueId, Replay)> {
    let mut moves = Vec::new();
    while matcher.graph[source].dtype == DType::F32
        && matcher.use_count(source) == 1
        && let Some(inner) = matcher.producer(source)
        && is_move(inner.op)
        && inner.outputs.len() == 1
    {
        moves.push((inner.clone(), matcher.graph[source].shape.clone()));
        source = inner.input(0)?;
    }
    let replay: Replay = Box::new(move |first, current| {
        moves.into_iter().rev().fold(first, |x, (node, shape)| {
            let mut inputs: Vec<Option<Val>> =
                node.inputs.iter().map(|own| own.map(current)).collect();
            inputs[0] = Some(x);
            emit_many(node.op, node.attrs, &inputs, 1)[0].assume_shape(&shape)
        })
    });
    Some((source, replay))
}

pub fn narrow_before_moves(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let dtype = matcher.graph[node.outputs[0]].dtype;
    let wide = node.input(0).filter(|_| node.op == Op::Cast && dtype.is_half())?;
    let is_move = |op: Op| op.is_reshape() || matches!(op, Op::Transpose | Op::Slice);
    let (source, replay) = moved(matcher, wide, is_move)?;
    (source != wide).then(|| -> Replacement {
        Box::new(move |current| replay(current(source).cast(dtype), current))
    })
}
