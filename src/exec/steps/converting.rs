//! Takes the Casts around a node into its kernel, where that converts as it reads and writes. A
//! 16-bit operand then needs no float32 copy.

use super::fast_path;
use crate::exec::choice::{Choice, Chooser};
use crate::graph::{Node, Op};
use crate::tensor::DType;

fn converts(node: &Node) -> bool {
    let reduces = matches!(
        node.op,
        Op::ReduceSum | Op::ReduceMean | Op::ReduceProd | Op::ReduceMax | Op::ReduceMin
    );
    let slides = matches!(node.op, Op::GlobalAveragePool | Op::MaxPool | Op::AveragePool);
    let is_other =
        matches!(node.op, Op::Resize | Op::CumSum | Op::CumProd | Op::ArgMax | Op::ArgMin);
    (reduces || slides || is_other) && node.outputs.len() == 1
}

pub fn fuse_casts<'a>(chooser: &Chooser<'a>, last: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    let Chooser { graph, matcher, .. } = chooser;
    let only_use = |node: &Node| node.input(0).filter(|&input| matcher.use_count(input) == 1);
    let mut nodes = vec![matcher.producer(last.outputs[0])?];
    if last.op == Op::Cast && graph[last.outputs[0]].dtype.is_half() {
        nodes.push(matcher.producer(only_use(last)?)?);
    }
    let node = nodes[nodes.len() - 1];
    if !converts(node) || graph[node.input(0)?].dtype != DType::F32 {
        return None;
    }
    let widening = only_use(node).and_then(|wide| matcher.made_by(Op::Cast, wide));
    let narrow = widening.and_then(|cast| cast.input(0)).filter(|&x| graph[x].dtype.is_half());
    let is_narrowed = last.op == Op::Cast && graph[node.outputs[0]].dtype == DType::F32;
    if !is_narrowed && (narrow.is_none() || last.op == Op::Cast) {
        return None;
    }
    let mut choice = fast_path(chooser, node)?;
    if narrow.is_some() {
        choice.operands[0] = narrow;
        nodes.extend(widening);
    }
    Some((choice, nodes))
}
