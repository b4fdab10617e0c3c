//! Recognises a layer norm that is written out, as exporters do before opset 17.

use crate::build::{Val, emit, rewrite};
use crate::error::Result;
use crate::graph::{Graph, Node, Op, attrs};
use crate::host::Host;
use crate::tensor::DType;

pub async fn recognise(host: &Host, graph: Graph) -> Result<Graph> {
    let mut has_any = false;
    graph.body.for_each_node(&mut |node| has_any |= node.op == Op::Sqrt);
    if !has_any {
        return Ok(graph);
    }
    rewrite(host, graph, &mut |node| Ok(layer_norm(node).map(|result| vec![result]))).await
}

/// The value whose mean along the last axis this is.
fn row_mean_of(mean: Val) -> Option<Val> {
    let [x, axes] = mean.inputs_of(Op::ReduceMean)?;
    let is_last =
        matches!(axes.as_tensor()?.to_i64s()[..], [axis] if axis == -1 || axis == x.rank() - 1);
    (is_last && mean.rank() == x.rank()).then_some(x)
}

/// `(x - mean) / sqrt(mean((x - mean)^2) + epsilon) * scale + bias`, from its last node.
fn layer_norm(node: &Node) -> Option<Val> {
    let (scaled, bias) =
        (Val::from(node.input(0).filter(|_| node.op == Op::Add)?), Val::from(node.input(1)?));
    let [standard, scale] = scaled.inputs_of(Op::Mul)?;
    let [centred, deviation] = standard.inputs_of(Op::Div)?;
    let ([x, mean], [variance, epsilon]) =
        (centred.inputs_of(Op::Sub)?, deviation.input_of(Op::Sqrt)?.inputs_of(Op::Add)?);
    let [base, exponent] = row_mean_of(variance)?.inputs_of(Op::Pow)?;
    let scalar = |x: Val| x.uniform_value().filter(|_| x.rank() == 0);
    let is_norm = base == centred
        && scalar(exponent)? == 2.0
        && row_mean_of(mean)? == x
        && x.dtype() == DType::F32;
    let fits = is_norm && [scale, bias].iter().all(|parameter| parameter.shape() == [x.size(-1)]);
    let epsilon = scalar(epsilon).filter(|_| fits)?;
    Some(emit(Op::LayerNormalization, attrs!(epsilon = epsilon), &[x, scale, bias]))
}
