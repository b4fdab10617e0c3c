//! Decision trees, and the counting of strings.

use super::Inputs;
use crate::build::Val;
use crate::graph::Op;
use crate::graph::attributes::{Aggregate, Forest, Vocabulary};
use crate::tensor::{DType, Tensor};

/// Every row goes down all trees at once, a level at a time. One that has reached a leaf stays.
pub fn forest(forest: &Forest, inputs: Inputs) -> Val {
    let [rows, roots, weights, columns, thresholds, children] =
        [0, 1, 2, 3, 4, 5].map(|position| inputs.required(position));
    let mut places = roots.ravel().expand(&[rows.size(0), roots.numel()]);
    for _ in 0..forest.depth {
        let values = rows.gather_elements(1, columns.gather(0, places));
        let side = values.greater_equal(thresholds.gather(0, places)).cast(DType::I32);
        places = children.gather(0, places + places + side);
    }
    let reduction = match forest.aggregate {
        Aggregate::Sum => Op::ReduceSum,
        Aggregate::Min => Op::ReduceMin,
        Aggregate::Max => Op::ReduceMax,
    };
    weights.gather(0, places.unflatten(1, &roots.shape())).reduce(reduction, &[2], false)
}

pub fn count_strings(vocabulary: &Vocabulary, rows: Val) -> Val {
    let strings = Val::constant(Tensor::of_strings(&vocabulary.pool_strings));
    rows.unsqueeze(2).equal(strings).cast(DType::F32).sum(&[1], false)
}
