use super::{Query, same_shape};
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::Direction;
use crate::graph::{Dim, Fact, RecurrentOp};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &RecurrentOp) -> Result<Vec<Fact>> {
    let x = query.input(0)?;
    let recurrence = op.recurrence();
    let dtype = query.common_dtype([0, 1, 2, 3, 5, 6, 7])?;
    ensure!(
        dtype.widened() == DType::F32,
        Unsupported,
        "{dtype} is not supported, only float32 and narrower floats"
    );
    let (&[steps, batch, features], &[_, _, hidden]) = (&x.shape[..], &query.input(2)?.shape[..])
    else {
        bail!(InvalidInput, "the input and the weights need three axes");
    };
    ensure!(hidden != 0, InvalidInput, "the hidden size must not be 0");
    let hidden = recurrence.hidden_size.map_or(hidden, Dim::Fixed);
    let batch_first = recurrence.batch_first;
    let (steps, batch) = if batch_first { (batch, steps) } else { (steps, batch) };
    let directions =
        Dim::Fixed(if recurrence.direction == Direction::Bidirectional { 2 } else { 1 });
    let (gates, states) = match op {
        RecurrentOp::LSTM(_) => (hidden * 4, 2),
        RecurrentOp::GRU(_) => (hidden * 3, 1),
        RecurrentOp::RNN(_) => (hidden, 1),
    };
    let state = if batch_first { [batch, directions, hidden] } else { [directions, batch, hidden] };
    let shapes: [&[Dim]; 7] = [
        &[directions, gates, features],
        &[directions, gates, hidden],
        &[directions, gates * 2],
        &[batch],
        &state,
        &state,
        &[directions, hidden * 3],
    ];
    query.input(1)?;
    for (position, shape) in (1..).zip(shapes) {
        query.optional(position).map(|given| same_shape(&given.shape, shape)).transpose()?;
    }
    let all = if batch_first {
        [batch, steps, directions, hidden]
    } else {
        [steps, directions, batch, hidden]
    };
    Ok([vec![x.with_shape(all.to_vec())], vec![x.with_shape(state.to_vec()); states]].concat())
}
