//! Lets a graph of 16-bit floats run on the float32 kernels.
//!
//! Each node that does arithmetic gets float32 inputs, and the next such node takes its result
//! unrounded. A value is rounded only where that shows: in a Cast, an output, a comparison and the
//! like. A weight stays in 16 bits behind its Cast, which is where a kernel finds it.

use rustc_hash::FxHashMap;

use crate::build::{Val, emit_many, rewrite};
use crate::error::Result;
use crate::graph::{Family, Graph, Node, Op, ValueId};
use crate::host::Host;
use crate::tensor::DType;

/// What a node does with 16-bit floats.
#[derive(PartialEq)]
enum Treatment {
    /// It takes float32 values, unrounded where an earlier node has left them so.
    Arithmetic,
    /// It takes rounded values as float32, since a small change in them can be a large one in it.
    Exact,
    /// It only moves values, so it takes them in whichever width they have.
    Move,
    /// It takes rounded values as they are.
    Keep,
}

fn treatment(node: &Node, inputs: &[ValueId]) -> Treatment {
    match node.op {
        // Widening a cache and rounding it again would cost more than all else in a step.
        Op::Concat if node.input(0).is_some_and(|first| inputs.contains(&first)) => Treatment::Keep,
        Op::Cast | Op::Shape | Op::Range | Op::QuantizeLinear | Op::DequantizeLinear => {
            Treatment::Keep
        }
        Op::Sign | Op::Ceil | Op::Floor | Op::Round | Op::IsNaN | Op::IsInf | Op::Mod => {
            Treatment::Keep
        }
        Op::Equal | Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual => {
            Treatment::Keep
        }
        Op::NonZero | Op::Unique | Op::QLinearMatMul | Op::QLinearConv => Treatment::Keep,
        Op::DynamicQuantizeLinear | Op::AppendToCache => Treatment::Keep,
        // Its kernel widens a head at a time, which spares a float32 copy of the cache.
        Op::Attention => Treatment::Keep,
        Op::ArgMax | Op::ArgMin | Op::TopK | Op::NonMaxSuppression => Treatment::Exact,
        Op::MaxPool if node.outputs.len() > 1 => Treatment::Exact,
        Op::Identity | Op::Where | Op::DepthToSpace | Op::SpaceToDepth => Treatment::Move,
        op => match op.family() {
            Family::Control | Family::Random => Treatment::Keep,
            Family::Layout | Family::Index => Treatment::Move,
            _ => Treatment::Arithmetic,
        },
    }
}

pub async fn widen(host: &Host, mut graph: Graph) -> Result<Graph> {
    if graph.values.iter().any(|value| value.fact.dtype.is_half()) {
        // This has the float32 result that each rounded value stands for.
        let mut unrounded = FxHashMap::default();
        let fed = graph.body.inputs.clone();
        graph = rewrite(host, graph, &mut |node| {
            Ok(widened(node, treatment(node, &fed), &mut unrounded))
        })
        .await?;
    }
    graph.remove_dead_nodes();
    Ok(graph)
}

fn widened(
    node: &Node,
    treatment: Treatment,
    unrounded: &mut FxHashMap<Val, Val>,
) -> Option<Vec<Val>> {
    let inputs: Vec<Option<Val>> = node.inputs.iter().map(|input| input.map(Val::from)).collect();
    let halves = || inputs.iter().flatten().filter(|input| input.dtype().is_half());
    let has_unrounded = halves().any(|input| unrounded.contains_key(input));
    let is_needed = match treatment {
        Treatment::Arithmetic | Treatment::Exact => halves().next().is_some(),
        Treatment::Move => has_unrounded,
        // The sizes of a value need no rounded copy of it.
        Treatment::Keep => has_unrounded && node.op == Op::Shape,
    };
    if !is_needed {
        return None;
    }
    let wide = |input: Val| match unrounded.get(&input) {
        Some(&wide) if treatment != Treatment::Exact => wide,
        _ if input.dtype().is_half() => input.cast(DType::F32),
        _ => input,
    };
    let inputs: Vec<Option<Val>> = inputs.iter().map(|input| input.map(wide)).collect();
    let mut results = emit_many(node.op, node.attrs.clone(), &inputs, node.outputs.len());
    for (result, &old) in results.iter_mut().zip(&node.outputs) {
        let wide = result.assume_shape(&Val::from(old).shape());
        *result = wide.cast(Val::from(old).dtype());
        if *result != wide {
            unrounded.insert(*result, wide);
        }
    }
    Some(results)
}
