use super::{Query, same_shape};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Fact, Op};
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Vec<Fact>> {
    let (x, attrs) = (query.input(0)?, query.attrs);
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
    let hidden = attrs.optional_int("hidden_size").map_or(hidden, Dim::Fixed);
    let batch_first = attrs.flag("layout");
    let (steps, batch) = if batch_first { (batch, steps) } else { (steps, batch) };
    let directions = Dim::Fixed(if attrs.text("direction") == "bidirectional" { 2 } else { 1 });
    let (gates, states) = match query.op {
        Op::LSTM => (hidden * 4, 2),
        Op::GRU => (hidden * 3, 1),
        _ => (hidden, 1),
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
