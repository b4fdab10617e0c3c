//! Finding, reading and writing the elements that a mask picks.

use super::view::result_count;
use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::nonzero", "aten::argwhere")]
    fn nonzero(x: Parts) -> Val {
        let coordinates = x.is_nonzero().with_rank(1).non_zero();
        coordinates.narrow(0, 0, x.re.rank()).transposed()
    }

    #[lowers("aten::nonzero_numpy", "aten::where.default")]
    fn nonzero_by_axis(x: Parts) -> Result<Vec<Val>> {
        let rows = nonzero(x.map(|part| part.with_rank(1))).transposed();
        Ok((0..result_count(rows.size(0))? as i64).map(|axis| rows.select(0, axis)).collect())
    }

    #[lowers("aten::nonzero_static")]
    fn nonzero_static(x: Parts, size: Dim, fill_value: Dim) -> Val {
        let filler = Val::full(&[size, x.re.rank().into()], fill_value, DType::I64);
        if filler.numel() == 0 {
            filler
        } else {
            Val::concat(&[nonzero(x), filler], 0).narrow(0, 0, size)
        }
    }

    #[lowers("aten::masked_select")]
    fn masked_select(x: Parts, mask: AsIs) -> Parts {
        x.map(|part| {
            let both = Val::broadcast(&[part, mask]);
            both[0].ravel().gather(0, both[1].ravel().non_zero().select(0, 0))
        })
    }

    #[lowers("aten::masked_scatter")]
    #[with(First, Planar)]
    fn masked_scatter(x: Val, mask: AsIs, source: Val) -> Val {
        let mask = Val::broadcast(&[x, mask.cast(DType::Bool)])[1];
        let taken_so_far = mask.ravel().cast(DType::I64).cumsum(0);
        mask.choose(
            source.ravel().pad_axis(0, 1, 0, 0).gather(0, taken_so_far).reshape(&mask.shape()),
            x,
        )
    }

    #[lowers("aten::masked_select_backward")]
    #[with(Planar)]
    fn masked_select_backward(grad: Val, input: Tensor, mask: AsIs) -> Val {
        masked_scatter(Val::full(&input.shape(), 0, grad.dtype()), mask, grad)
    }

    #[lowers("aten::masked_scatter_backward")]
    fn masked_scatter_backward(grad: Parts, mask: AsIs, sizes: Vec<Dim>) -> Parts {
        let count = Dim::product(&sizes);
        masked_select(grad, mask)
            .map(|taken| taken.pad_axis(0, 0, count - taken.size(0), 0).reshape(&sizes))
    }
);
