//! Recognises a layer norm that is written out, as exporters do before opset 17.

use crate::build::{Replacement, emit};
use crate::graph::pattern::{Match, Matcher, Pattern, call};
use crate::graph::{Node, Op, ValueId, attrs};
use crate::tensor::DType;

const X: Pattern = Pattern::Variable(0);
const SCALE: Pattern = Pattern::Variable(1);
const BIAS: Pattern = Pattern::Variable(2);
const EPSILON: Pattern = Pattern::Variable(3);
const AXES: Pattern = Pattern::Variable(4);
const CENTRED: Pattern = Pattern::Variable(5);

pub fn layer_norm(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    if node.op != Op::Add || matcher.graph[node.outputs[0]].dtype != DType::F32 {
        return None;
    }
    let mean = |x| call(Op::ReduceMean, [x, AXES]);
    let deviation = call(Op::Sqrt, [mean(CENTRED * CENTRED) + EPSILON]);
    let formula = (X - mean(X)).named(CENTRED) / deviation * SCALE + BIAS;
    matcher.shared_matches(&formula, node.outputs[0]).into_iter().find_map(|found| {
        let [x, scale, bias] = [found.get(X)?, found.get(SCALE)?, found.get(BIAS)?];
        let epsilon = matcher.graph[found.get(EPSILON)?].number()?;
        is_along_rows(matcher, &found, x, &[scale, bias]).then(|| -> Replacement {
            Box::new(move |current| {
                emit(
                    Op::LayerNormalization,
                    attrs!(epsilon = epsilon),
                    &[x, scale, bias].map(current),
                )
            })
        })
    })
}

/// Whether a norm of `x` keeps its shape, takes its means along the last axis, and has parameters
/// that are one such row each.
pub fn is_along_rows(matcher: &Matcher, found: &Match, x: ValueId, parameters: &[ValueId]) -> bool {
    let graph = matcher.graph;
    let shape = &graph[x].shape;
    let is_row_mean = |mean: &&Node| {
        let axes = mean.input(1).and_then(|axes| Some(graph[axes].tensor()?.to_i64s()));
        let is_last = axes.is_some_and(|axes| axes == [-1] || axes == [shape.len() as i64 - 1]);
        is_last && graph[mean.outputs[0]].rank() == shape.len()
    };
    let is_row = |&value: &ValueId| shape.last().is_some_and(|&last| graph[value].shape == [last]);
    let keeps_rank = found.nodes.iter().all(|node| graph[node.outputs[0]].rank() == shape.len());
    let mut means = found.nodes.iter().copied().filter(|node| node.op == Op::ReduceMean);
    keeps_rank && means.all(|mean| is_row_mean(&mean)) && parameters.iter().all(is_row)
}
