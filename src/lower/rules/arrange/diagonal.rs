//! Diagonals and triangles of matrices.

use super::view::permute;
use crate::graph::wrap_axes;
use crate::lower::layout::Layout;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::reduction::sum;
use crate::lower::view::Step;

rules!(
    #[lowers("aten::diagonal", "aten::linalg_diagonal")]
    pub fn diagonal(x: Tensor, offset: Dim, dim1: Axis, dim2: Axis) -> Result<Tensor> {
        let others = x.form().all_axes().into_iter().filter(|axis| ![dim1, dim2].contains(axis));
        let matrices = permute(x, others.chain([dim1, dim2]).collect());
        let shape = matrices.shape();
        let layout = matrices.layout();
        let ([batch @ .., rows, columns], [outer @ .., down, right]) =
            (&shape[..], &layout.strides[..])
        else {
            bail!(InvalidInput, "a diagonal needs two axes");
        };
        let row = (-offset).at_least(0);
        let column = offset.at_least(0);
        let count = (*rows - row).at_most(*columns - column).at_least(0);
        let indices = Val::iota(count) * (*columns + 1) + (row * *columns + column);
        let flat = [batch, &[*rows * *columns]].concat();
        let layout = Layout {
            strides: [outer, &[*down + *right]].concat(),
            offset: layout.offset + row * *down + column * *right,
        };
        Ok(matrices
            .view(Step::Reshape(flat), layout.clone())
            .view(Step::Gather { axis: -1, indices }, layout))
    }

    #[lowers("aten::diag_embed")]
    #[with(Planar)]
    pub fn diag_embed(x: Val, offset: Dim, dim1: i64, dim2: i64) -> Result<Val> {
        let by_column = x.pad_axis(-1, offset.at_least(0), (-offset).at_least(0), 0);
        let columns = Val::iota(by_column.size(-1));
        let matrices =
            (columns.unsqueeze(1) + offset).equal(columns).choose(by_column.unsqueeze(-2), 0);
        let places = wrap_axes(&[dim1, dim2], matrices.rank() as usize)?;
        let mut order: Vec<i64> = (0..x.rank() - 1).collect();
        for which in if places[0] < places[1] { [0, 1] } else { [1, 0] } {
            order.insert(places[which].min(order.len()), x.rank() - 1 + which as i64);
        }
        Ok(matrices.permute(&order))
    }

    #[lowers("aten::diag")]
    #[with(Planar)]
    fn diag(x: Val, offset: Dim) -> Result<Val> {
        if x.rank() == 1 {
            diagflat(x, offset)
        } else {
            Ok(diagonal(Tensor::new(x), offset, 0, 1)?.parts().re)
        }
    }

    #[lowers("aten::diagflat")]
    #[with(Planar)]
    fn diagflat(x: Val, offset: Dim) -> Result<Val> {
        diag_embed(x.ravel(), offset, 0, 1)
    }

    #[lowers("aten::trace")]
    #[with(Sum, Planar)]
    fn trace(x: Val) -> Result<Val> {
        Ok(sum(diag(x, 0.into())?, vec![0], false))
    }

    #[lowers("aten::tril", "aten::triu")]
    #[with(Planar)]
    fn triangle(x: Val, diagonal: Dim, name: Called) -> Val {
        x.triangle(name == "triu", diagonal)
    }
);
