//! Operators that write by index, as writes of whole rows into a table.

use super::Old;
use super::index::{element_places, tuple_rows, with_indices_from_front};
use crate::build::{Val, scan};
use crate::graph::Op;
use crate::tensor::DType::{Bool, F32, I64};

/// At opset 8, each row is compared with each index.
const MAX_COMPARISONS: i64 = 1 << 24;

pub fn form(old: Old) -> Option<Val> {
    let x = old.input(0)?;
    let indices = old.input(1)?;
    let updates = old.input(2)?;
    let opset = old.opset;
    let is_by_element = old.node.op == Op::ScatterElements;
    let combine = match (old.node.attrs.text("reduction"), x.dtype() == Bool) {
        ("none", _) if opset >= 11 => return None,
        ("none", _) if opset >= 9 && is_by_element => {
            return with_indices_from_front(old).filter(|_| old.is_first_pass);
        }
        ("add" | "mul", _) if opset >= 16 => return None,
        _ if opset >= 18 => return None,
        ("none", _) => None,
        ("add" | "max", true) => Some(Op::Or),
        (_, true) => Some(Op::And),
        ("add", _) => Some(Op::Add),
        ("mul", _) => Some(Op::Mul),
        ("max", _) => Some(Op::Max),
        _ => Some(Op::Min),
    };
    let (table, rows) = match is_by_element {
        true => (x.ravel(), element_places(x, old.node.attrs.int("axis"), indices)),
        false => tuple_rows(x, indices, 0)?,
    };
    let (rows, updates) = (rows.ravel(), updates.reshape(&table.shape_with(0, &[rows.numel()])));
    let written = match combine {
        _ if rows.numel() == 0 => table,
        Some(op) => accumulate(table, rows, updates, op, opset)?,
        None => overwrite(table, rows, updates, opset)?,
    };
    Some(written.reshape(&x.shape()))
}

/// Of several updates of one row, the last holds.
fn overwrite(table: Val, rows: Val, updates: Val, opset: i64) -> Option<Val> {
    if opset >= 9 {
        return Some(table.scatter_elements(
            0,
            rows.align(0, table.rank()).expand(&updates.shape()),
            updates,
            "none",
        ));
    }
    let count = table.size(0);
    let both = Val::concat(&[table, updates], 0);
    if (count * rows.size(0)).fixed().is_some_and(|comparisons| comparisons > MAX_COMPARISONS) {
        let rows = rows.as_tensor()?.to_i64s();
        let count = count.fixed().filter(|&count| count <= MAX_COMPARISONS)?;
        let mut sources: Vec<i64> = (0..count).collect();
        for (source, row) in (count..).zip(rows) {
            *sources.get_mut(usize::try_from(row).ok()?)? = source;
        }
        return Some(both.gather(0, Val::ints(&sources)));
    }
    let own = Val::iota(count);
    let candidates = own.unsqueeze(1).equal(rows).cast(F32) * (rows.positions(0) + 1).cast(F32);
    let latest = candidates.pad_axis(1, 1, 0, 0.0).amax(&[1], false);
    Some(both.gather(0, latest.greater(0.0).choose(latest.cast(I64) + (count - 1), own)))
}

/// Sorts the updates by row, and combines each run of them with a scan. Only the last of a run is
/// written.
fn accumulate(table: Val, rows: Val, updates: Val, op: Op, opset: i64) -> Option<Val> {
    let count = rows.size(0);
    let spare = table.size(0);
    let is_exact_as_float = opset < 11 && spare.is_at_least(1 << 24) == Some(false);
    let order = if is_exact_as_float { rows.cast(F32) } else { rows }.topk(count, 0, true).1;
    let rows = rows.gather(0, order);
    let updates = updates.gather(0, order);
    let totals = scan(&[rows.align(0, table.rank()), updates], 0, &|earlier, own| {
        vec![own[0], earlier[0].equal(own[0]).choose(earlier[1].binary(op, own[1]), own[1])]
    });
    let is_last = rows.not_equal(rows.pad_axis(0, 0, 1, -1).slice(0, 1, i64::MAX, 1));
    let results = table.gather(0, rows).binary(op, totals[1]);
    Some(
        overwrite(table.pad_axis(0, 0, 1, 0), is_last.choose(rows, spare), results, opset)?
            .slice(0, 0, -1, 1),
    )
}
