//! Reading by index.

use crate::lower::rules::prelude::*;

/// The index tensors of `x[...]`, with the axes that they index. A mask stands for the coordinates of its true elements.
pub fn index_tensors(indices: &[Option<Val>]) -> Result<(Vec<i64>, Vec<Val>)> {
    let (mut axes, mut tensors, mut axis) = (Vec::new(), Vec::new(), 0);
    for index in indices {
        let coordinates = match *index {
            Some(mask) if matches!(mask.dtype(), DType::Bool | DType::U8) => {
                ensure!(mask.rank() > 0, Unsupported, "a mask of rank 0 is not supported");
                (0..mask.rank()).map(|row| Some(mask.non_zero().select(0, row))).collect()
            }
            other => vec![other.map(|index| index.cast(DType::I64))],
        };
        for coordinate in coordinates {
            axes.extend(coordinate.map(|_| axis));
            tensors.extend(coordinate);
            axis += 1;
        }
    }
    Ok((axes, tensors))
}

rules!(
    #[lowers("aten::embedding")]
    fn embedding(weight: Val, indices: AsIs, _padding_idx: Value) -> Val {
        weight.gather(0, indices)
    }

    #[lowers("aten::gather")]
    #[with(Planar, Vector)]
    fn gather(x: Val, dim: Axis, index: AsIs) -> Val {
        if index.numel() == 0 {
            return Val::full(&index.shape(), 0, x.dtype());
        }
        x.gather_elements(dim, index.with_rank(1)).reshape(&index.shape())
    }

    /// The shape of the indices takes the place of their axes if those are adjacent, and goes first if not.
    #[lowers("aten::index.Tensor", "aten::index.Tensor_hacked_twin", "aten::_unsafe_index")]
    #[with(Planar)]
    pub fn index(x: Val, indices: Vec<Option<AsIs>>) -> Result<Val> {
        let (axes, tensors) = index_tensors(&indices)?;
        let (Some(&first), Some(&last)) = (axes.first(), axes.last()) else { return Ok(x) };
        if let [only] = tensors[..] {
            return Ok(x.gather(first, only));
        }
        let others = x.all_axes().into_iter().filter(|axis| !axes.contains(axis));
        let coordinates = Val::stack(&Val::broadcast(&tensors), -1);
        let picked = x.permute(&axes.iter().copied().chain(others).collect::<Vec<_>>()).gather_nd(coordinates);
        let (own, leading) = (coordinates.rank() - 1, if last - first < axes.len() as i64 { first } else { 0 });
        Ok(picked.permute(&(own..own + leading).chain(0..own).chain(own + leading..picked.rank()).collect::<Vec<_>>()))
    }
);
