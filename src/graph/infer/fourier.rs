use super::{Query, replaced};
use crate::error::{Result, ensure};
use crate::graph::attributes::Dft;
use crate::graph::{Dim, Fact, wrap_axis};

pub fn infer(query: &mut Query, dft: &Dft) -> Result<Fact> {
    let x = query.input_of_rank(0, 2)?;
    query.require_scalars(1..3)?;
    let last = x.rank() - 1;
    let axis = wrap_axis(
        query.constant_ints(2)?.and_then(|axis| axis.first().copied()).unwrap_or(-2),
        x.rank(),
    )?;
    let has_parts = x.shape[last].fixed().is_none_or(|parts| parts == 1 || parts == 2);
    ensure!(
        axis < last && has_parts && x.dtype.is_float(),
        InvalidInput,
        "the last axis must hold 1 or 2 floats"
    );
    let is_half = dft.onesided;
    let gives_real = is_half && dft.inverse;
    let length = match query.optional(1) {
        Some(_) => query.elements(1)?[0],
        None if gives_real => (x.shape[axis] - 1) * 2,
        None => x.shape[axis],
    };
    ensure!(
        length.is_at_least(1) != Some(false),
        InvalidInput,
        "a transform cannot have {length} points"
    );
    let mut shape = replaced(
        &x.shape,
        axis,
        &[if is_half && !gives_real { length.floor_div(2) + 1 } else { length }],
    );
    shape[last] = Dim::Fixed(if gives_real { 1 } else { 2 });
    Ok(x.with_shape(shape))
}
