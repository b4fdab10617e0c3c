//! Kernels that pick, join or sum float32 values in whatever order they lie.

use super::kernel::{Action, Shapes, borrowed, count, filling, floats};
use super::layout::Order;
use super::step::required;
use crate::error::Result;
use crate::graph::{Fact, Op, wrap_axis};
use crate::kernels::{self, Strided};
use crate::ops::operands::{reordered, strides};
use crate::ops::{Call, View, views};

pub fn pick(shapes: &Shapes, from: &[usize], to: &[usize]) -> Result<Action> {
    let node = &shapes.nodes[0];
    let call = Call {
        op: node.op,
        attrs: &node.attrs,
        inputs: &borrowed(shapes.operands),
        outputs: &shapes.outputs,
    };
    let own = strides(shapes.operand(0)?, from).into_iter().map(|stride| stride as isize).collect();
    let part = |(view, output): (View, &Fact)| {
        let dims = required(output.dims())?;
        let (walked, strides): (_, Vec<usize>) =
            (reordered(&dims, to), to.iter().map(|&axis| view.strides[axis] as usize).collect());
        filling(dims, move |operands, out| {
            let data = &required(floats(operands, 0))?[view.offset..];
            kernels::copy_strided(Strided { data, strides: &strides }, &walked, out);
            Ok(())
        })
    };
    let parts: Vec<Action> =
        views(&call, own)?.into_iter().zip(&shapes.outputs).map(part).collect::<Result<_>>()?;
    Ok(Box::new(move |operands, workspace| {
        parts.iter().map(|part| required(part(operands, workspace)?.pop())).collect()
    }))
}

pub fn join(shapes: &Shapes, order: &[usize]) -> Result<Action> {
    let dims = shapes.result()?;
    let axis = wrap_axis(shapes.nodes[0].attrs.int("axis"), dims.len())?;
    let rows = order
        .iter()
        .take_while(|&&outer| outer != axis)
        .map(|&outer| dims[outer])
        .fold(1, usize::saturating_mul);
    filling(dims, move |operands, out| {
        kernels::join(
            &operands.iter().flatten().map(|part| part.as_slice()).collect::<Vec<_>>(),
            rows,
            out,
        );
        Ok(())
    })
}

/// The axes are adjacent in `order`.
pub fn sum(shapes: &Shapes, order: &[usize], axes: &[usize]) -> Result<Action> {
    let dims = shapes.operand(0)?;
    let inner: Order =
        order.iter().rev().take_while(|axis| !axes.contains(axis)).copied().collect();
    let (rows, width) = (count(&reordered(dims, axes)), count(&reordered(dims, &inner)));
    let factor = if shapes.nodes[0].op == Op::ReduceSum { 1.0 } else { 1.0 / rows as f32 };
    filling(shapes.result()?, move |operands, out| {
        kernels::sum_rows(required(floats(operands, 0))?, rows, width, factor, out);
        Ok(())
    })
}
