//! Small weights lie all over a file, and over a network each costs a request. So a description of
//! a remote model is first tried without them.

use rustc_hash::FxHashSet;

use crate::graph::{Graph, Op, ValueId};
use crate::tensor::{Constant, DType};

/// Every opset has these for float32 and float16, and they count as no operations.
fn is_harmless(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | Div | Neg | Sqrt | Exp | Cast)
        || matches!(op, Transpose | Reshape | Squeeze | Unsqueeze | Expand | Slice | Split | Concat)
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
        let is_integer = |value: ValueId| !graph[value].dtype.is_float();
        needs_values |= inputs().any(|input| is_unread(input) && is_integer(input));
        if inputs().any(is_unread) && inputs().all(is_known) {
            let is_usual = |value: ValueId| matches!(graph[value].dtype, DType::F32 | DType::F16);
            let mut floats = inputs().filter(|&input| is_unread(input)).chain(node.outputs.clone());
            needs_values |= !is_harmless(node.op) || !floats.all(is_usual);
            unfolded.extend(&node.outputs);
        }
    });
    needs_values
}
