use super::{Query, replaced};
use crate::error::{Result, ensure};
use crate::graph::{Attrs, Dim, Fact, Op, wrap_axes, wrap_axis};
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Vec<Fact>> {
    let x = query.input(0)?;
    let keeps_axes = query.attrs.flag("keepdims");
    let without = |axes: &[usize]| -> Vec<Dim> {
        let size = |axis: usize| {
            if axes.contains(&axis) { keeps_axes.then_some(1.into()) } else { Some(x.shape[axis]) }
        };
        (0..x.rank()).filter_map(size).collect()
    };
    Ok(match query.op {
        Op::ArgMax | Op::ArgMin => {
            let axis = query.axis(x)?;
            ensure!(x.shape[axis] != 0, InvalidInput, "an empty axis has no extreme");
            vec![Fact::new(DType::I64, without(&[axis]))]
        }
        Op::CumSum => {
            query.require_scalars([1])?;
            query
                .elements(1)?
                .iter()
                .filter_map(|axis| axis.fixed())
                .try_for_each(|axis| wrap_axis(axis, x.rank()).map(drop))?;
            vec![x.like()]
        }
        Op::TopK => {
            query.require_scalars([1])?;
            let (axis, count) = (query.axis(x)?, query.elements(1)?[0]);
            let size = x.shape[axis];
            ensure!(
                size.is_at_least(count) != Some(false),
                InvalidInput,
                "{count} values cannot be taken from {size}"
            );
            let shape = replaced(&x.shape, axis, &[count]);
            vec![x.with_shape(shape.clone()), Fact::new(DType::I64, shape)]
        }
        _ => vec![x.with_shape(without(&reduced_axes(
            query.attrs,
            query.constant_ints(1)?,
            x.rank(),
        )?))],
    })
}

pub fn reduced_axes(attrs: &Attrs, axes: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    match axes.unwrap_or_default().as_slice() {
        [] if !attrs.flag("noop_with_empty_axes") => Ok((0..rank).collect()),
        axes => wrap_axes(axes, rank),
    }
}
