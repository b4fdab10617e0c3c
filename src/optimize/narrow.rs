//! Rules compute 16-bit floats in float32. Where that is one node between casts, runtimes do better
//! with the node alone.

use rustc_hash::FxHashMap;

use crate::build::{Val, emit_many, rewrite, set_origin};
use crate::error::Result;
use crate::graph::{Family, Graph, Node, Op, ValueId};
use crate::host::Host;
use crate::tensor::DType;

pub async fn narrow_floats(host: &Host, graph: Graph) -> Result<Graph> {
    if !graph.values.iter().any(|value| value.fact.dtype == DType::F16) {
        return Ok(graph);
    }
    let uses = graph.use_counts();
    let mut wide: FxHashMap<ValueId, Node> = FxHashMap::default();
    rewrite(host, graph, &mut |node| {
        let is_read_once = |output: ValueId| uses.get(output.index()) == Some(&1);
        if rounds_once(node) && matches!(node.outputs[..], [output] if is_read_once(output)) {
            wide.insert(node.outputs[0], node.clone());
        }
        let narrows = node.op == Op::Cast && Val::from(node.outputs[0]).dtype() == DType::F16;
        Ok(node.input(0).filter(|_| narrows).and_then(|input| narrowed(wide.get(&input)?)))
    })
    .await
}

fn rounds_once(node: &Node) -> bool {
    match node.op {
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Relu | Op::Sigmoid | Op::Tanh => true,
        // A missing bound is the type's largest finite number, which only a wider type turns back
        // into infinity.
        Op::Clip => node.input(1).and(node.input(2)).is_some(),
        op => matches!(op.family(), Family::Product | Family::Window | Family::Normalize),
    }
}

fn narrowed(node: &Node) -> Option<Vec<Val>> {
    let half = |x: Val| match x.as_tensor() {
        // A cast to any other type changes the values.
        _ if !matches!(x.dtype(), DType::F32 | DType::F64) => None,
        Some(own) => own
            .cast(DType::F16)
            .ok()
            .filter(|half| half.cast(DType::F32).is_ok_and(|back| back == own))
            .map(Val::constant),
        None => x.input_of(Op::Cast).filter(|source| source.dtype() == DType::F16),
    };
    let inputs =
        node.inputs.iter().map(|input| input.map_or(Some(None), |x| half(x.into()).map(Some)));
    let inputs: Vec<Option<Val>> = inputs.collect::<Option<_>>()?;
    set_origin(node.origin.clone());
    Some(emit_many(node.op, node.attrs.clone(), &inputs, 1))
}
