//! Small weights lie all over a file, and over a network each costs a request. So a description of
//! a remote model is first tried without them.

use rustc_hash::FxHashSet;

use crate::graph::Op::{self, *};
use crate::graph::{Graph, ValueId};
use crate::tensor::{Constant, DType};

/// No input of these decides a shape.
fn takes_only_data(op: Op) -> bool {
    matches!(op, Add | Sub | Mul | Div | Neg | Sqrt | Exp | Cast)
        || matches!(op, Concat | Gather | GatherElements | DequantizeLinear | ForInt8Activations)
}

/// The first input of these decides no shape.
fn rearranges(op: Op) -> bool {
    matches!(op, Transpose | Reshape | Squeeze | Unsqueeze | Expand | Slice | Split)
}

/// Whether the values of a weight that was skipped might have changed a shape, the count of
/// operations, or the opsets at which the model converts. They do so by folding.
pub fn needs_skipped_values(graph: &Graph) -> bool {
    let constant = |value: ValueId| graph[value].constant.as_ref();
    let is_skipped = |own: &Constant| own.loaded().is_none() && own.is_small();
    // These would have folded.
    let mut unfolded = FxHashSet::<ValueId>::default();
    let mut needs_values = false;
    graph.body.for_each_node(&mut |node| {
        let inputs = || node.inputs.iter().flatten().copied();
        let is_unread =
            |input| unfolded.contains(&input) || constant(input).is_some_and(is_skipped);
        let is_known = |input| is_unread(input) || constant(input).is_some();
        let may_be_a_size = |input| is_unread(input) && graph[input].dtype == DType::I64;
        let mut settings = inputs().skip(usize::from(rearranges(node.op)));
        needs_values |= !takes_only_data(node.op) && settings.any(may_be_a_size);
        if inputs().any(is_unread) && inputs().all(is_known) {
            // Every opset has those operators for the other dtypes, and they count as no operations.
            let is_rare = |value: ValueId| matches!(graph[value].dtype, DType::BF16 | DType::F64);
            let mut values = inputs().chain(node.outputs.iter().copied());
            needs_values |=
                !(takes_only_data(node.op) || rearranges(node.op)) || values.any(is_rare);
            unfolded.extend(&node.outputs);
        }
    });
    needs_values
}
