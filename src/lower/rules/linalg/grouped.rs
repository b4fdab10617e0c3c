//! Grouped matrix products, by which a mixture of experts computes each token with only the experts
//! that were chosen for it.

use super::product::{linear, matmul};
use crate::lower::rules::prelude::*;

/// Each group becomes nodes of its own.
const MAX_GROUPS: i64 = 4096;

/// The parts of `x` that end at `ends` along an axis, and then the rest.
fn groups(x: Val, axis: i64, ends: Val) -> Result<(Vec<Val>, Val)> {
    let Some(count @ 1..=MAX_GROUPS) = ends.numel().fixed() else {
        bail!(Unsupported, "the number of groups must be fixed, and from 1 to {MAX_GROUPS}")
    };
    let bounds = Val::concat(&[Val::ints(&[0]), ends.cast(DType::I64), Val::ints(&[i64::MAX])], 0);
    let part = |group: i64| {
        let [start, end] = [group, group + 1].map(|at| bounds.narrow(0, at, 1));
        emit(Op::Slice, attrs!(), &[x, start, end, Val::ints(&[axis])])
    };
    Ok(((0..count).map(part).collect(), part(count)))
}

/// Each group of rows times its own matrix. The rows of no group give zeros.
fn by_rows(x: Val, matrices: Val, ends: Val) -> Result<Val> {
    let (parts, rest) = groups(x, 0, ends)?;
    // Each matrix is a weight of its own, in the order in which it is stored.
    let stored = matrices.input_of(Op::Transpose).filter(|&own| own == matrices.transposed());
    let product = |(group, rows): (i64, Val)| match stored {
        Some(stored) => linear(rows, stored.row(group), None),
        None => matmul(rows, matrices.row(group)),
    };
    let mut results: Vec<Val> = (0..).zip(parts).map(product).collect();
    results.push(Val::full(&[rest.size(0), matrices.size(2)], 0, x.dtype()));
    Ok(Val::concat(&results, 0).assume_shape(&[x.size(0), matrices.size(2)]))
}

rules!(
    #[lowers("aten::_grouped_mm", "transformers::grouped_mm_fallback")]
    #[with(Same)]
    fn grouped_mm(a: Val, b: Val, offs: Option<AsIs>, out_dtype: Option<DType>) -> Result<Val> {
        let result = match (a.rank(), b.rank(), offs) {
            (3, 3, None) => matmul(a, b),
            (2, 3, Some(ends)) => by_rows(a, b, ends)?,
            (3, 2, Some(ends)) => by_rows(b.transposed(), a.transposed(), ends)?.transposed(),
            (2, 2, Some(ends)) => {
                let pairs = groups(a, 1, ends)?.0.into_iter().zip(groups(b, 0, ends)?.0);
                Val::stack(&pairs.map(|(a, b)| matmul(a, b)).collect::<Vec<_>>(), 0)
            }
            _ => bail!(InvalidInput, "it needs offsets exactly where an operand is a matrix"),
        };
        Ok(result.cast(out_dtype.unwrap_or(a.dtype())))
    }
);
