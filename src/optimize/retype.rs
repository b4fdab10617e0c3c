//! Moves a whole graph from some dtypes to another.

use crate::build::{Val, rewrite};
use crate::error::Result;
use crate::graph::{Attr, Body, Fact, Graph, Node, Op, Value, ValueId, attrs};
use crate::host::Host;
use crate::tensor::DType;

/// These attributes hold the code of a dtype.
const DTYPE_ATTRIBUTES: [&str; 6] =
    ["to", "dtype", "stash_type", "softmax_precision", "output_dtype", "precision"];

/// Every value of one of the dtypes `from` gets the dtype `to`. `at_end` gives the dtype that an
/// input or an output gets in place of its own.
pub async fn retype(
    host: &Host,
    mut graph: Graph,
    from: &[DType],
    to: DType,
    at_end: &dyn Fn(DType) -> DType,
) -> Result<Graph> {
    if !graph.values.iter().any(|value| from.contains(&value.fact.dtype)) {
        return Ok(graph);
    }
    let ends_of =
        |values: &[ValueId]| values.iter().map(|&value| at_end(graph[value].dtype)).collect();
    let [input_dtypes, output_dtypes]: [Vec<DType>; 2] =
        [ends_of(&graph.body.inputs), ends_of(&graph.body.outputs)];
    for Value { fact, .. } in
        graph.values.iter_mut().filter(|value| from.contains(&value.fact.dtype))
    {
        let constant = fact.constant.as_ref().map(|constant| constant.cast(to)).transpose()?;
        *fact = Fact { constant, ..fact.with_dtype(to) };
    }
    retype_attributes(&mut graph.body, from, to)?;
    let mut entering = Vec::new();
    for (position, dtype) in input_dtypes.into_iter().enumerate() {
        let inner = graph.body.inputs[position];
        if let Some(outer) = twin(&mut graph, inner, dtype) {
            entering.push(cast_node(outer, inner, to)?);
            graph.body.inputs[position] = outer;
        }
        let default = &mut graph.inputs[position].default;
        *default = default.as_ref().map(|constant| constant.cast(dtype)).transpose()?;
    }
    graph.body.nodes.splice(..0, entering);
    for (position, dtype) in output_dtypes.into_iter().enumerate() {
        let inner = graph.body.outputs[position];
        if let Some(outer) = twin(&mut graph, inner, dtype) {
            graph.body.nodes.push(cast_node(inner, outer, dtype)?);
            graph.body.outputs[position] = outer;
        }
    }
    let idle_cast = |node: &Node| {
        let x = Val::from(node.input(0).filter(|_| node.op == Op::Cast)?);
        (x.dtype() == Val::from(node.outputs[0]).dtype()).then(|| vec![x])
    };
    rewrite(host, graph, &mut |node| Ok(idle_cast(node))).await
}

/// A new value like `value` but of this dtype, unless it has that one.
fn twin(graph: &mut Graph, value: ValueId, dtype: DType) -> Option<ValueId> {
    let fact = Some(&graph[value]).filter(|fact| fact.dtype != dtype)?.with_dtype(dtype);
    graph.values.push(Value { fact, name: None });
    Some(ValueId(graph.values.len() as u32 - 1))
}

fn cast_node(input: ValueId, output: ValueId, to: DType) -> Result<Node> {
    let (operator, attrs) = Op::Cast.with(attrs!(to = to))?;
    Ok(Node { inputs: vec![Some(input)], outputs: vec![output], ..Node::of(operator, attrs) })
}

fn retype_attributes(body: &mut Body, from: &[DType], to: DType) -> Result<()> {
    for node in &mut body.nodes {
        node.bodies.iter_mut().try_for_each(|body| retype_attributes(body, from, to))?;
        let mut attrs = node.attrs.clone();
        for name in DTYPE_ATTRIBUTES {
            if DType::from_onnx_code(attrs.int(name)).is_some_and(|own| from.contains(&own)) {
                attrs = attrs.with(name, to.into());
            }
        }
        if let Some(value) = node.attrs.tensor("value").filter(|own| from.contains(&own.dtype())) {
            attrs = attrs.with("value", Attr::Tensor(value.cast(to)?));
        }
        if attrs != node.attrs {
            let (operator, attrs) = node.op.with(attrs)?;
            (node.operator, node.attrs) = (operator.into(), attrs);
        }
    }
    Ok(())
}
