//! Folds a batch norm into the weights of the convolution or linear layer in front of it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::build::{Val, emit, rewrite, set_origin};
use crate::error::Result;
use crate::graph::{Graph, Node, Op, Origin, ValueId};
use crate::host::Host;
use crate::ops::batch_norm_as_affine;
use crate::tensor::DType;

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
        if has_rows
            && is_used_once(node.outputs[0])
            && node
                .input(1)
                .is_some_and(|weight| is_used_once(weight) && is_used_once(stored(weight).id()))
        {
            layers.insert(node.outputs[0], node.clone());
        }
        let input = node.input(0).filter(|_| node.op == Op::BatchNormalization).map(Val::from);
        // Rules compute a batch norm of 16-bit floats in float32, so there are casts before it.
        let rounded = input.and_then(|x| x.input_of(Op::Cast)).filter(|x| x.dtype().is_half());
        let is_only_use =
            rounded.is_none() || [input, rounded].iter().flatten().all(|x| is_used_once(x.id()));
        let result =
            rounded.map(|x| x.input_of(Op::Cast).unwrap_or(x)).or(input).filter(|_| is_only_use);
        let layer = result.and_then(|result| layers.get(&result.id()));
        let stored_as = rounded.map(Val::dtype);
        let result = layer.and_then(|layer| folded(layer, node, stored_as));
        Ok(result.map(|result| vec![result.cast(Val::from(node.outputs[0]).dtype())]))
    })
    .await
}

/// A constant as the model stores it, before it is widened.
fn stored(value: ValueId) -> Val {
    let x = Val::from(value);
    x.input_of(Op::Cast).filter(|source| source.dtype().is_half()).unwrap_or(x)
}

/// The new weights are rounded to `stored_as`, so that the layer can be written in that type.
fn folded(layer: &Node, norm: &Node, stored_as: Option<DType>) -> Option<Val> {
    let numbers = |value: ValueId| Some(stored(value).as_tensor()?.to_f64s());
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
    let dtype = Val::from(layer.input(1)?).dtype();
    let weight = stored(layer.input(1)?);
    let stored_as = stored_as.unwrap_or(weight.dtype());
    let scaled = weight.as_constant()?.cast(stored_as).ok()?.with_scaled_rows(&factors)?;
    let bias = Val::numbers(&bias, stored_as).cast(dtype);
    let sites = [&layer.origin.sites[..], &norm.origin.sites].concat();
    set_origin(Rc::new(Origin { sites, ..Origin::clone(&layer.origin) }));
    Some(emit(
        layer.op,
        layer.attrs.clone(),
        &[layer.input(0)?.into(), Val::named_constant(scaled, weight.name()).cast(dtype), bias],
    ))
}
