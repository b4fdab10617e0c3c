use super::{Query, replaced};
use crate::error::{Result, ensure};
use crate::graph::attributes::Reduce;
use crate::graph::{Dim, Fact, ReduceOp, wrap_axes, wrap_axis};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &ReduceOp) -> Result<Vec<Fact>> {
    let x = query.input(0)?;
    Ok(match op {
        ReduceOp::ArgMax(arg) | ReduceOp::ArgMin(arg) => {
            let axis = wrap_axis(arg.axis, x.rank())?;
            ensure!(x.shape[axis] != 0, InvalidInput, "an empty axis has no extreme");
            vec![Fact::new(DType::I64, reduced_shape(&x.shape, &[axis], arg.keepdims))]
        }
        ReduceOp::CumSum(_) | ReduceOp::CumProd(_) => {
            query.require_scalars([1])?;
            for axis in query.elements(1)?.iter().filter_map(|axis| axis.fixed()) {
                wrap_axis(axis, x.rank())?;
            }
            vec![x.like()]
        }
        ReduceOp::TopK(top) => {
            query.require_scalars([1])?;
            let axis = wrap_axis(top.axis, x.rank())?;
            let count = query.elements(1)?[0];
            let size = x.shape[axis];
            ensure!(
                size.is_at_least(count) != Some(false),
                InvalidInput,
                "{count} values cannot be taken from {size}"
            );
            let shape = replaced(&x.shape, axis, &[count]);
            vec![x.with_shape(shape.clone()), Fact::new(DType::I64, shape)]
        }
        ReduceOp::ReduceSum(reduce)
        | ReduceOp::ReduceMean(reduce)
        | ReduceOp::ReduceProd(reduce)
        | ReduceOp::ReduceMax(reduce)
        | ReduceOp::ReduceMin(reduce) => {
            let axes = reduced_axes(reduce, query.constant_ints(1)?, x.rank())?;
            vec![x.with_shape(reduced_shape(&x.shape, &axes, reduce.keepdims))]
        }
    })
}

fn reduced_shape(shape: &[Dim], axes: &[usize], keeps_axes: bool) -> Vec<Dim> {
    let size = |axis: usize| match axes.contains(&axis) {
        true => keeps_axes.then_some(1.into()),
        false => Some(shape[axis]),
    };
    (0..shape.len()).filter_map(size).collect()
}

pub fn reduced_axes(reduce: &Reduce, axes: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    match axes.unwrap_or_default().as_slice() {
        [] if !reduce.noop_with_empty_axes => Ok((0..rank).collect()),
        axes => wrap_axes(axes, rank),
    }
}
