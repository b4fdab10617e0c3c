//! Operators that read by index. Before opset 11 there is only Gather, so the data is flattened for
//! it.

use super::{Old, scatter};
use crate::build::{Operand, Val};
use crate::graph::{Dim, Op};
use crate::tensor::DType::{self, I64};

/// The place of each element in row-major order.
pub fn element_numbers(x: Val) -> Val {
    Val::iota(x.numel()).reshape(&x.shape())
}

fn from_front(indices: Val, size: impl Operand) -> Val {
    let indices = indices.cast(I64);
    indices + (indices.cast(DType::F32).less(0.0).cast(I64) * size)
}

fn stride(x: Val, axis: i64) -> Dim {
    Dim::product(&x.sizes_from(axis + 1))
}

/// The places in `x` that GatherElements and ScatterElements address.
pub fn element_places(x: Val, axis: i64, indices: Val) -> Val {
    let others = x.all_axes().into_iter().filter(|&other| other != x.axis(axis));
    let own = from_front(indices, x.size(axis)) * stride(x, x.axis(axis));
    others.fold(own, |sum, other| sum + indices.positions(other) * stride(x, other))
}

/// `x` with the axes that index tuples address merged into the first, and the row that each tuple
/// addresses.
pub fn tuple_rows(x: Val, tuples: Val, batch_axes: i64) -> Option<(Val, Val)> {
    let addressed = batch_axes + tuples.size(-1).fixed()?;
    let start = Val::full(&tuples.sizes_before(-1), 0, I64);
    let coordinate = |axis: i64| {
        if axis < batch_axes {
            start.positions(axis)
        } else {
            from_front(tuples.select(-1, axis - batch_axes), x.size(axis))
        }
    };
    let rows = (0..addressed).fold(start, |row, axis| row * x.size(axis) + coordinate(axis));
    Some((
        x.reshape(
            &[vec![Dim::product(&x.sizes_before(addressed))], x.sizes_from(addressed)].concat(),
        ),
        rows,
    ))
}

pub fn form(old: Old) -> Option<Val> {
    let x = old.input(0)?;
    let opset = old.opset;
    let axis = old.node.attrs.int("axis");
    let batch_axes = old.node.attrs.int("batch_dims");
    Some(match old.node.op {
        Op::ScatterElements | Op::ScatterND => scatter::form(old)?,
        Op::Gather if opset < 11 && old.is_first_pass => {
            let is_from_front =
                old.ints(1).is_some_and(|indices| indices.iter().all(|&index| index >= 0));
            x.gather(axis, from_front(old.input(1).filter(|_| !is_from_front)?, x.size(axis)))
        }
        Op::GatherElements if opset < 11 => {
            x.ravel().gather(0, element_places(x, axis, old.input(1)?))
        }
        Op::GatherND if opset < 11 || (opset < 12 && batch_axes > 0) => {
            let (table, rows) = tuple_rows(x, old.input(1)?, batch_axes)?;
            table.gather(0, rows)
        }
        Op::NonZero if opset < 9 && x.rank() > 0 => {
            let flags = x.cast(DType::Bool).cast(DType::F32).ravel();
            let count = flags.sum(&[0], false).cast(I64).item_as_size();
            let places = flags.topk(x.numel(), 0, true).1.narrow(0, 0, count);
            Val::stack(
                &x.all_axes()
                    .iter()
                    .map(|&axis| (places / stride(x, axis)).modulo(x.size(axis)))
                    .collect::<Vec<_>>(),
                0,
            )
        }
        _ => return None,
    })
}

/// Scatter, which opsets 9 and 10 have, takes no negative index.
pub fn with_indices_from_front(old: Old) -> Option<Val> {
    Some(
        old.with_input(
            1,
            from_front(old.input(1)?, old.input(0)?.size(old.node.attrs.int("axis"))),
        )[0],
    )
}
