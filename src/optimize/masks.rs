//! OpenCV 4 loads no file with an initializer of bools, so a constant mask is stored as floats. It
//! misreads a cast of bytes.

use super::constants::COMPUTED;
use crate::error::Result;
use crate::graph::{Fact, Graph, Node, Op, Value, ValueId, attrs};
use crate::tensor::{Constant, DType};

/// A larger mask would bloat the file for the sake of one runtime.
const MAX_ELEMENTS: usize = 1 << 18;

/// This works on the graph itself, since the builder would fold the casts again.
pub fn store_as_floats(graph: &mut Graph) -> Result<()> {
    let mut masks = Vec::new();
    graph.body.for_each_node(&mut |node| {
        let is_choice = node.op == Op::Where && node.origin.is_from_pytorch();
        masks.extend(node.input(0).filter(|_| is_choice).map(|mask| (mask, node.origin.clone())));
    });
    let mut casts = Vec::new();
    for (mask, origin) in masks {
        let Some(bools) = graph[mask].tensor().filter(|own| own.len() <= MAX_ELEMENTS) else {
            continue;
        };
        let fact = Fact::of_constant(Constant::Loaded(bools.cast(DType::F32)?));
        let inputs = vec![Some(ValueId(graph.values.len() as u32))];
        graph.values.push(Value { fact, name: Some(COMPUTED.into()) });
        graph.values[mask.index()].fact = graph[mask].like();
        let (operator, attrs) = Op::Cast.with(attrs!(to = DType::Bool))?;
        casts.push(Node { inputs, outputs: vec![mask], origin, ..Node::of(operator, attrs) });
    }
    graph.body.nodes.splice(..0, casts);
    Ok(())
}
