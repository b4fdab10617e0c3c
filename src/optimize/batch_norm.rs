//! Folds a batch norm into the weights of the convolution or linear layer in front of it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::build::{Val, emit, rewrite, set_origin};
use crate::error::Result;
use crate::graph::{Graph, Node, Op, Origin, ValueId};
use crate::host::Host;
use crate::ops::batch_norm_as_affine;

pub async fn fold(host: &Host, graph: Graph) -> Result<Graph> {
    if !graph.has_node(|node| node.op == Op::BatchNormalization) {
        return Ok(graph);
    }
    let uses = graph.use_counts();
    let is_used_once = |value: ValueId| uses.get(value.index()) == Some(&1);
    let mut layers: FxHashMap<ValueId, Node> = FxHashMap::default();
    rewrite(host, graph, &mut |node| {
        let is_linear = || node.attrs.flag("transB") && node.attrs.float("beta") == 1.0;
        let has_rows = node.op == Op::Conv || (node.op == Op::Gemm && is_linear());
        // A shared weight would have to be stored twice.
        if has_rows && is_used_once(node.outputs[0]) && node.input(1).is_some_and(is_used_once) {
            layers.insert(node.outputs[0], node.clone());
        }
        let layer = node
            .input(0)
            .filter(|_| node.op == Op::BatchNormalization)
            .and_then(|input| layers.get(&input));
        Ok(layer.and_then(|layer| folded(layer, node)).map(|result| vec![result]))
    })
    .await
}

fn folded(layer: &Node, norm: &Node) -> Option<Val> {
    let numbers = |value: ValueId| Some(Val::from(value).as_tensor()?.to_f64s());
    let [scale, shift, mean, variance] =
        [1, 2, 3, 4].map(|position| numbers(norm.input(position)?));
    let parameters = [scale?, shift?, mean?, variance?];
    let old_bias = layer.input(2).map_or(Some(Vec::new()), numbers)?;
    let is_per_row = layer
        .input(2)
        .is_none_or(|bias| Val::from(bias).rank() == 1 && old_bias.len() == parameters[0].len());
    let (factors, bias) = batch_norm_as_affine(norm.attrs.float("epsilon"), &parameters, &old_bias);
    if !is_per_row || factors.iter().any(|factor| !factor.is_finite()) {
        return None;
    }
    let weight = Val::from(layer.input(1)?);
    let scaled = weight.as_constant()?.with_scaled_rows(&factors)?;
    let bias = Val::numbers(&bias, weight.dtype());
    let sites = [&layer.origin.sites[..], &norm.origin.sites].concat();
    set_origin(Rc::new(Origin { sites, ..Origin::clone(&layer.origin) }));
    Some(emit(
        layer.op,
        layer.attrs.clone(),
        &[layer.input(0)?.into(), Val::named_constant(scaled, weight.name()), bias],
    ))
}
