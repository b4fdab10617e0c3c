//! Rotary embedding. Unlike the standard's, it takes the positions second, and may get only the
//! first of them.

use crate::build::{Val, emit};
use crate::error::{Result, bail};
use crate::graph::{Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[("com.microsoft::RotaryEmbedding", rotary_embedding)];

/// Turns the first `width` values of each head, or all for 0. `x` has the axes batch, head,
/// position and depth.
pub fn rotated(x: Val, tables: [Val; 2], positions: Val, width: i64, interleaved: bool) -> Val {
    let attrs = attrs!(interleaved = interleaved, rotary_embedding_dim = width);
    // onnxruntime reads a wider table as if its rows had only as many angles as are used.
    let pairs = if width == 0 { x.size(3).floor_div(2) } else { (width / 2).into() };
    let [cos, sin] = tables.map(|table| match table.numel().floor_div(pairs.at_least(1)) {
        _ if table.size(1) == pairs => table,
        rows => table.ravel().narrow(0, 0, rows * pairs).reshape(&[rows, pairs]),
    });
    let positions = positions.cast(DType::I64).expand(&[x.size(0), x.size(2)]);
    emit(Op::RotaryEmbedding, attrs, &[x, cos, sin, positions])
}

fn rotary_embedding(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 3..=4)?;
    let tables = [node.ranked(2, 2..=2)?, node.ranked(3, 2..=2)?];
    let width = node.int("rotary_embedding_dim", 0);
    let heads = match node.int("num_heads", 0) {
        _ if x.rank() == 4 => x.size(1),
        _ if width == 0 => x.size(2).floor_div(tables[0].size(1) * 2),
        0 => bail!(Damaged, "the attribute num_heads is missing"),
        _ => node.count("num_heads")?.into(),
    };
    let by_head =
        if x.rank() == 3 { crate::decompose::in_heads(x, heads).swap_axes(1, 2) } else { x };
    let positions = match node.ranked(1, 0..=2)? {
        all if all.rank() == 2 => all,
        first => first.reshape(&[]).cast(DType::I64) + Val::iota(by_head.size(2)),
    };
    let result = rotated(by_head, tables, positions, width, node.attrs.flag("interleaved"));
    Ok(vec![if x.rank() == 3 { result.swap_axes(1, 2).flatten(2, 3) } else { result }])
}
