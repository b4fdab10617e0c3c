//! Reading by index.

use crate::lower::rules::prelude::*;

pub fn is_mask(index: Val) -> bool {
    matches!(index.dtype(), DType::Bool | DType::U8)
}

/// What the index tensors of `x[...]` address.
pub struct Indexing {
    /// The axes of `x`, with the indexed ones first.
    pub order: Vec<i64>,
    /// One for each indexed axis, all of one shape. A mask stands for the coordinates of its true
    /// elements.
    pub coordinates: Vec<Val>,
    /// Where that shape goes in the result: in the place of the indexed axes if they are adjacent,
    /// and first if not.
    pub place: i64,
}

impl Indexing {
    pub fn new(x: Val, indices: &[Option<Val>]) -> Result<Indexing> {
        let mut by_axis = Vec::new();
        for &index in indices {
            match index {
                Some(mask) if is_mask(mask) => {
                    ensure!(mask.rank() > 0, Unsupported, "a mask of rank 0 is not supported");
                    by_axis
                        .extend((0..mask.rank()).map(|row| Some(mask.non_zero().select(0, row))));
                }
                other => by_axis.push(other.map(|index| index.cast(DType::I64))),
            }
        }
        let (axes, coordinates): (Vec<i64>, Vec<Val>) =
            (0..).zip(by_axis).filter_map(|(axis, index)| Some((axis, index?))).unzip();
        let (Some(&first), Some(&last)) = (axes.first(), axes.last()) else {
            bail!(InvalidInput, "there is no index")
        };
        let others = x.all_axes().into_iter().filter(|axis| !axes.contains(axis));
        Ok(Indexing {
            order: axes.iter().copied().chain(others).collect(),
            coordinates: Val::broadcast(&coordinates),
            place: if last - first < axes.len() as i64 { first } else { 0 },
        })
    }

    /// Permutes a tensor of `rank` that has the shape of the coordinates first, so that it has it
    /// in its place.
    pub fn result_order(&self, rank: i64) -> Vec<i64> {
        let own = self.coordinates[0].rank();
        (own..own + self.place).chain(0..own).chain(own + self.place..rank).collect()
    }
}

/// Moves each index into its axis.
pub fn clamped(x: Val, indices: Vec<Option<Val>>) -> Vec<Option<Val>> {
    (0..)
        .zip(indices)
        .map(|(axis, index)| Some(index?.minimum(x.size(axis) - 1).maximum(-x.size(axis))))
        .collect()
}

rules!(
    #[lowers("aten::embedding")]
    fn embedding(weight: Val, indices: AsIs, _padding_idx: Value) -> Val {
        weight.gather(0, indices)
    }

    #[lowers("aten::gather")]
    #[with(Planar)]
    pub fn gather(x: Val, dim: Axis, index: AsIs) -> Val {
        if index.numel() == 0 {
            return Val::full(&index.shape(), 0, x.dtype());
        }
        x.with_rank(1).gather_elements(dim, index.with_rank(1)).reshape(&index.shape())
    }

    #[lowers("aten::index_select")]
    #[with(Planar)]
    fn index_select(x: Val, dim: Axis, index: AsIs) -> Val {
        if x.rank() == 0 { x } else { x.gather(dim, index.with_rank(1)) }
    }

    #[lowers("aten::take")]
    #[with(Planar)]
    fn take(x: Val, index: AsIs) -> Val {
        x.ravel().gather(0, index)
    }

    /// The two broadcast along the other axes.
    #[lowers("aten::take_along_dim")]
    #[with(Planar)]
    fn take_along_dim(x: Val, indices: AsIs, dim: Option<Axis>) -> Val {
        let Some(dim) = dim else { return take(x, indices.ravel()) };
        let stretched = |own: Val, other: Val| {
            let sizes = (0..).zip(own.shape()).map(|(axis, size)| {
                if axis == dim { size } else { size.broadcast(other.size(axis)).unwrap_or(size) }
            });
            own.expand(&sizes.collect::<Vec<_>>())
        };
        gather(stretched(x, indices), dim, stretched(indices, x))
    }

    #[lowers("aten::index.Tensor", "aten::index.Tensor_hacked_twin", "aten::_unsafe_index")]
    #[with(Planar)]
    pub fn index(x: Val, indices: Vec<Option<AsIs>>) -> Result<Val> {
        if indices.iter().all(Option::is_none) {
            return Ok(x);
        }
        let indexing = Indexing::new(x, &indices)?;
        if let [only] = indexing.coordinates[..] {
            return Ok(x.gather(indexing.place, only));
        }
        let picked = x.permute(&indexing.order).gather_nd(Val::stack(&indexing.coordinates, -1));
        Ok(picked.permute(&indexing.result_order(picked.rank())))
    }

    /// Where the mask is false, an index may lie outside its axis.
    #[lowers("aten::_unsafe_masked_index")]
    #[with(First, Planar)]
    fn masked_index(x: Val, mask: AsIs, indices: Vec<Option<AsIs>>, fill: Val) -> Result<Val> {
        let is_indexed = |axis: i64| indices.get(axis as usize).is_some_and(Option::is_some);
        let shape: Vec<Dim> = (0..)
            .zip(x.shape())
            .map(|(axis, size)| if size == 0 && is_indexed(axis) { 1.into() } else { size })
            .collect();
        let x = if x.numel() == 0 { fill.expand(&shape) } else { x };
        Ok(mask.cast(DType::Bool).choose(index(x, clamped(x, indices))?, fill))
    }
);
