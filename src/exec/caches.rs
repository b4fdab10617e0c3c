//! The caches that stay in the engine from one run to the next.
//!
//! A cache is an input to which the model appends, and whose longer form is an output that the
//! caller keeps. It lies with the axis of its positions outermost, so that new ones go at its end.

use rustc_hash::FxHashMap;

use super::order::{Order, in_row_major_order, rearranged};
use crate::error::Result;
use crate::graph::{Graph, LargeOp, LayoutOp, Operator, ValueId, wrap_axis};
use crate::tensor::Tensor;

/// The axis of positions, for both the input and the output of each cache.
pub type Caches = FxHashMap<ValueId, usize>;

/// `kept` tells for each output whether it stays in the engine.
pub fn find(graph: &Graph, kept: &[bool]) -> Caches {
    let outputs = graph.body.outputs.iter().zip(kept);
    let kept: Vec<ValueId> =
        outputs.filter_map(|(&output, &kept)| kept.then_some(output)).collect();
    // A default lies as the file has it.
    let inputs = graph.body.inputs.iter().zip(&graph.inputs);
    let mut free: Vec<_> =
        inputs.filter(|(_, input)| input.default.is_none()).map(|own| *own.0).collect();
    let mut caches = Caches::default();
    for node in
        graph.body.nodes.iter().filter(|node| node.outputs.iter().any(|own| kept.contains(own)))
    {
        let axis = match &*node.operator {
            Operator::Layout(LayoutOp::Concat(concat)) => concat.axis,
            Operator::Large(LargeOp::AppendToCache) => 2,
            _ => continue,
        };
        if let Some(place) = free.iter().position(|&input| node.input(0) == Some(input))
            && let Ok(axis) = wrap_axis(axis, graph[node.outputs[0]].rank())
        {
            caches.extend([(free.swap_remove(place), axis), (node.outputs[0], axis)]);
        }
    }
    caches
}

pub fn with_outermost(axis: usize, rank: usize) -> Order {
    (0..rank).filter(|&own| own == axis).chain((0..rank).filter(|&own| own != axis)).collect()
}

/// A tensor as it passes between runs.
#[derive(Clone)]
pub struct Held {
    tensor: Tensor,
    /// This axis lies outermost, and the others follow in order. With 0 it is row-major.
    outermost: usize,
}

impl From<Tensor> for Held {
    fn from(tensor: Tensor) -> Held {
        Held { tensor, outermost: 0 }
    }
}

impl Held {
    pub(super) fn new(tensor: Tensor, outermost: usize) -> Held {
        Held { tensor, outermost }
    }

    /// It is for its dtype and its shape. Its data may be in another order.
    pub fn like(&self) -> &Tensor {
        &self.tensor
    }

    /// The tensor with this axis outermost. It moves only if it lies otherwise.
    pub fn laid_out(self, outermost: usize) -> Result<Tensor> {
        let Held { mut tensor, outermost: own } = self;
        let rank = tensor.rank();
        if own != outermost && own != 0 {
            tensor = in_row_major_order(&tensor, &with_outermost(own, rank))?;
        }
        if own != outermost && outermost != 0 {
            tensor = rearranged(&tensor, &with_outermost(outermost, rank))?;
        }
        Ok(tensor)
    }
}
