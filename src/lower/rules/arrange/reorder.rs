//! Copies that repeat, reverse or rotate elements.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::repeat", "aten::tile")]
    #[with(Planar)]
    fn repeat(x: Val, repeats: Vec<Dim>) -> Val {
        let x = x.with_rank(repeats.len() as i64);
        x.tile(
            &[vec![Dim::Fixed(1); (x.rank() as usize).saturating_sub(repeats.len())], repeats]
                .concat(),
        )
    }

    #[lowers("aten::repeat_interleave.self_int")]
    #[with(Planar)]
    pub fn repeat_each(x: Val, repeats: Dim, dim: Option<Axis>, _output_size: Value) -> Val {
        let (x, axis) = dim.map_or_else(|| (x.ravel(), 0), |dim| (x, dim));
        x.unsqueeze(axis + 1)
            .expand(&x.shape_with(axis, &[x.size(axis), repeats]))
            .flatten(axis, axis + 1)
    }

    /// Each index as often as `repeats` says. The index at a place is the number of runs that have
    /// ended by then.
    #[lowers("aten::repeat_interleave.Tensor")]
    pub fn repeated_indices(repeats: AsIs, output_size: Option<Dim>) -> Val {
        let counts = repeats.cast(DType::I64);
        let total = output_size.unwrap_or_else(|| counts.sum(&[0], false).item_as_size());
        let endings = Val::full(&[total + 1], 0, DType::I64).scatter_elements(
            0,
            counts.cumsum(0),
            counts.full_like(1),
            "add",
        );
        endings.cumsum(0).narrow(0, 0, total).cast(repeats.dtype())
    }

    #[lowers("aten::repeat_interleave.self_Tensor")]
    #[with(Planar)]
    fn repeat_by_counts(x: Val, repeats: AsIs, dim: Option<Axis>, output_size: Option<Dim>) -> Val {
        let (x, axis) = dim.map_or_else(|| (x.ravel(), 0), |dim| (x, dim));
        x.gather(axis, repeated_indices(repeats.expand(&[x.size(axis)]), output_size))
    }

    #[lowers("aten::flip", "prims::rev")]
    #[with(Planar, Vector)]
    pub fn flip(x: Val, dims: Vec<Axis>) -> Val {
        dims.into_iter().fold(x, Val::flip)
    }

    #[lowers("aten::fliplr", "aten::flipud")]
    #[with(Planar)]
    fn flip_by_name(x: Val, name: Called) -> Val {
        x.flip((name == "fliplr").into())
    }

    #[lowers("aten::rot90")]
    #[with(Planar)]
    fn rot90(x: Val, k: i64, dims: Vec<Axis>) -> Result<Val> {
        let [first, second] = dims[..] else { bail!(InvalidInput, "a rotation needs two axes") };
        Ok(match k.rem_euclid(4) {
            0 => x,
            1 => x.flip(second).swap_axes(first, second),
            2 => flip(x, dims),
            _ => x.flip(first).swap_axes(first, second),
        })
    }

    /// Without axes, the elements roll as one vector.
    #[lowers("aten::roll")]
    #[with(Planar)]
    pub fn roll(x: Val, shifts: Vec<Dim>, dims: Vec<Axis>) -> Val {
        let (start, axes) =
            if dims.is_empty() || x.rank() == 0 { (x.ravel(), vec![0]) } else { (x, dims) };
        let rolled = axes.into_iter().zip(shifts).fold(start, |x, (axis, shift)| {
            let cut = (-shift).modulo(x.size(axis).at_least(1));
            Val::concat(&[x.narrow(axis, cut, x.size(axis) - cut), x.narrow(axis, 0, cut)], axis)
                .assume_shape(&x.shape())
        });
        rolled.reshape(&x.shape())
    }
);
