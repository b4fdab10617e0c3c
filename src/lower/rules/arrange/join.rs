//! Operators that join tensors.

use super::rank::{at_least, meshgrid};
use crate::lower::rules::prelude::*;

/// Each vector's element at every point of their grid.
fn grid(vectors: &[Val]) -> Result<Vec<Val>> {
    Ok(meshgrid(vectors.iter().map(|&vector| Tensor::new(vector)).collect(), None)?
        .iter()
        .map(|axis| axis.parts().re)
        .collect())
}

rules!(
    /// An empty vector joins tensors of any rank.
    #[lowers("aten::cat", "aten::concat", "aten::concatenate", "prims::cat")]
    #[with(Same, Planar)]
    pub fn cat(tensors: Vec<Val>, dim: i64) -> Val {
        let parts: Vec<Val> = tensors.iter().copied().filter(|part| part.shape() != [0]).collect();
        if parts.is_empty() { Val::concat(&tensors, 0) } else { Val::concat(&parts, dim) }
    }

    #[lowers("aten::stack", "aten::_stack")]
    #[with(Same, Planar)]
    fn stack(tensors: Vec<Val>, dim: i64) -> Val {
        Val::stack(&tensors, dim)
    }

    #[lowers(
        "aten::hstack",
        "aten::vstack",
        "aten::row_stack",
        "aten::dstack",
        "aten::column_stack"
    )]
    fn stack_by_name(tensors: Vec<Tensor>, name: Called) -> Result<Parts> {
        let (rank, axis) = match name {
            "hstack" => {
                (1, i64::from(tensors.first().is_some_and(|first| first.shape().len() > 1)))
            }
            "dstack" => (3, 2),
            _ => (2, i64::from(name == "column_stack")),
        };
        // Promotion comes after the change of rank, so that a tensor of rank 0 counts in full.
        let raised = |x: Tensor| match x.form().rank() {
            1 if name == "column_stack" => Tensor::new(x.parts().map(|part| part.unsqueeze(1))),
            _ => at_least(x, rank),
        };
        let tensors: Vec<Tensor> = tensors.into_iter().map(raised).collect();
        let values: Vec<Value> = tensors.iter().cloned().map(Value::Tensor).collect();
        let Some(dtype) = crate::lower::promote::result_type(&values) else {
            bail!(InvalidInput, "there is nothing to join")
        };
        let parts: Vec<Parts> = tensors.iter().map(|x| x.parts().cast(dtype)).collect();
        let im: Option<Vec<Val>> = parts.iter().map(|part| part.im).collect();
        Ok(Parts {
            re: cat(parts.iter().map(|part| part.re).collect(), axis),
            im: im.map(|im| cat(im, axis)),
        })
    }

    #[lowers("aten::block_diag")]
    #[with(Same, Planar)]
    fn block_diag(tensors: Vec<Val>) -> Val {
        let blocks: Vec<Val> = tensors.iter().map(|block| block.with_rank(2)).collect();
        let width = blocks.iter().fold(Dim::Fixed(0), |width, block| width + block.size(1));
        let mut end = Dim::Fixed(0);
        let widened = |block: &Val| {
            end = end + block.size(1);
            let zeros = |count: Dim| Val::full(&[block.size(0), count], 0, block.dtype());
            Val::concat(&[zeros(end - block.size(1)), *block, zeros(width - end)], 1)
        };
        Val::concat(&blocks.iter().map(widened).collect::<Vec<_>>(), 0)
    }

    #[lowers("aten::cartesian_prod")]
    #[with(Planar)]
    fn cartesian_prod(tensors: Vec<Val>) -> Result<Val> {
        Ok(if let [only] = tensors[..] {
            only
        } else {
            Val::stack(&grid(&tensors)?, -1).flatten(0, -2)
        })
    }

    /// Extends each combination by every index that may follow its last.
    #[lowers("aten::combinations")]
    #[with(Planar)]
    fn combinations(x: Val, r: i64, with_replacement: bool) -> Result<Val> {
        ensure!(r <= 64, Limit, "a combination may have at most 64 elements, not {r}");
        if r == 0 {
            return Ok(x.narrow(0, 0, 0));
        }
        let all = Val::iota(x.size(0));
        let extended = |chosen: Val, _| {
            let last = chosen.slice(1, -1, i64::MAX, 1);
            let pairs =
                if with_replacement { last.less_equal(all) } else { last.less(all) }.non_zero();
            Val::concat(&[chosen.gather(0, pairs.select(0, 0)), pairs.select(0, 1).unsqueeze(1)], 1)
        };
        Ok(x.gather(0, (1..r).fold(all.unsqueeze(1), extended)))
    }

    #[lowers("aten::_chunk_cat")]
    #[with(Same, Planar)]
    fn chunk_cat(tensors: Vec<Val>, dim: Axis, num_chunks: Dim) -> Val {
        let chunked = |x: &Val| {
            let length = x.size(dim).ceil_div(num_chunks);
            let shape = [
                x.sizes_before(dim),
                vec![num_chunks, length * Dim::product(&x.sizes_from(dim + 1))],
            ]
            .concat();
            x.pad_axis(dim, 0, length * num_chunks - x.size(dim), 0).reshape(&shape)
        };
        Val::concat(&tensors.iter().map(chunked).collect::<Vec<_>>(), dim + 1)
    }

    #[lowers("aten::pad_sequence")]
    #[with(First)]
    fn pad_sequence(
        sequences: Vec<Val>,
        batch_first: bool,
        padding_value: Scalar,
        padding_side: Text,
    ) -> Val {
        let longest = sequences
            .iter()
            .fold(Dim::Fixed(0), |longest, sequence| longest.at_least(sequence.size(0)));
        let padded = |x: &Val| {
            let missing = longest - x.size(0);
            let before = if &*padding_side == "left" { missing } else { 0.into() };
            x.pad_axis(0, before, missing - before, padding_value)
        };
        Val::stack(&sequences.iter().map(padded).collect::<Vec<_>>(), (!batch_first).into())
    }
);
