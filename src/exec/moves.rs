//! Kernels that pick, join or sum float32 values in whatever order they lie.

use super::kernel::{Action, Kernel, Shapes, borrowed, count, filling, floats};
use super::layout::{Order, agree, row_major};
use super::plan::Operand::{Absent, AsItIs, InOrder};
use super::plan::{Choice, Planner};
use super::step::required;
use crate::error::Result;
use crate::graph::infer::reduced_axes;
use crate::graph::{Dim, Fact, Node, Op, wrap_axis};
use crate::kernels::{self, Strided};
use crate::ops::accelerated::{channels_last, reordered, strides};
use crate::ops::{Call, View, views};

/// The order of the axes that remain, by their new numbers.
fn without(order: &[usize], axes: &[usize]) -> Order {
    let kept = order.iter().filter(|axis| !axes.contains(axis));
    kept.map(|axis| axis - axes.iter().filter(|&gone| gone < axis).count()).collect()
}

/// Pairs of runs of axes, before and after a reshape, that hold the same elements. Sizes of 1 are left out.
fn matching_runs(from: &[Dim], to: &[Dim]) -> Option<Vec<[Vec<usize>; 2]>> {
    let mut axes = [from, to].map(|shape| (0..shape.len()).filter(move |&axis| shape[axis] != 1));
    let mut runs = Vec::new();
    while let Some(first) = axes[0].next() {
        let (mut run, mut sizes) = ([vec![first], Vec::new()], [from[first], Dim::Fixed(1)]);
        while sizes[0] != sizes[1] {
            let lacks_more = sizes[1]
                .fixed()
                .zip(sizes[0].fixed())
                .map_or_else(|| sizes[0].exact_div(sizes[1]).is_some(), |(b, a)| b < a);
            let side = usize::from(lacks_more);
            let axis = axes[side].next()?;
            run[side].push(axis);
            sizes[side] = sizes[side] * [from, to][side][axis];
        }
        runs.push(run);
    }
    axes[1].next().is_none().then_some(runs)
}

impl Planner<'_> {
    pub(super) fn moving_kernel(&self, node: &Node) -> Option<Choice> {
        let (x, attrs) = (node.input(0)?, &node.attrs);
        let (from, rank) = (self.order(x), self.graph[node.outputs[0]].rank());
        let known = |position| Some(self.graph[node.input(position)?].tensor()?.to_i64s());
        let choice = |kernel, from: Order, to| {
            let others = node.inputs[1..].iter().map(|input| input.map_or(Absent, AsItIs));
            Some(Choice { kernel, operands: [InOrder(x, from)].into_iter().chain(others).collect(), order: Some(to) })
        };
        let pick = |to: Order| choice(Kernel::Pick { from: from.clone(), to: to.clone() }, from.clone(), to);
        match node.op {
            Op::Split => pick(from.clone()),
            Op::Slice if node.input(4).is_none() || known(4)?.iter().all(|&step| step > 0) => pick(from.clone()),
            Op::Expand => pick(row_major(rank)),
            Op::Gather if rank + 1 == from.len() => {
                pick(without(&from, &[wrap_axis(attrs.int("axis"), from.len()).ok()?]))
            }
            Op::Concat => {
                let turned = node.inputs.iter().flatten().find(|&&part| !self.lies_in(part, &row_major(rank)));
                let order = turned.map_or(row_major(rank), |&part| self.order(part));
                let operands = node.inputs.iter().flatten().map(|&part| InOrder(part, order.clone())).collect();
                Some(Choice { kernel: Kernel::Join(order.clone()), operands, order: Some(order) })
            }
            Op::GlobalAveragePool | Op::ReduceMean | Op::ReduceSum => {
                let axes = match node.op {
                    Op::GlobalAveragePool => (2..rank).collect(),
                    _ => reduced_axes(attrs, node.input(1).map_or(Some(None), |_| known(1).map(Some))?, from.len())
                        .ok()?,
                };
                let are_adjacent = |order: &Order| {
                    order.windows(axes.len().max(1)).any(|run| run.iter().all(|axis| axes.contains(axis)))
                };
                let order = [from.clone(), row_major(from.len())].into_iter().find(are_adjacent)?;
                let to = if rank == order.len() { order.clone() } else { without(&order, &axes) };
                choice(Kernel::Sum { order: order.clone(), axes }, order, to)
            }
            Op::Reshape | Op::Flatten | Op::Squeeze | Op::Unsqueeze if !self.lies_in(x, &row_major(from.len())) => {
                let shapes = [x, node.outputs[0]].map(|value| &self.graph[value].shape);
                let mut runs = matching_runs(shapes[0], shapes[1])?;
                runs.sort_by_key(|run| from.iter().rposition(|axis| run[0].contains(axis)));
                let [from, to] = [0, 1].map(|side| {
                    let ones = (0..shapes[side].len()).filter(|&axis| shapes[side][axis] == 1);
                    ones.chain(runs.iter().flat_map(|run| run[side].iter().copied())).collect::<Order>()
                });
                // If the data must move anyway, row-major order suits more of what may follow, unless it is an image.
                let stays_image = rank == 4 && agree(shapes[1], &to, &channels_last(4));
                choice(Kernel::Relabel, from.clone(), to).filter(|_| stays_image || self.lies_in(x, &from))
            }
            _ => None,
        }
    }
}

pub fn pick(shapes: &Shapes, from: &[usize], to: &[usize]) -> Result<Action> {
    let node = &shapes.nodes[0];
    let call = Call { op: node.op, attrs: &node.attrs, inputs: &borrowed(shapes.operands), outputs: &shapes.outputs };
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
    let parts: Vec<Action> = views(&call, own)?.into_iter().zip(&shapes.outputs).map(part).collect::<Result<_>>()?;
    Ok(Box::new(move |operands, workspace| {
        parts.iter().map(|part| required(part(operands, workspace)?.pop())).collect()
    }))
}

pub fn join(shapes: &Shapes, order: &[usize]) -> Result<Action> {
    let dims = shapes.result()?;
    let axis = wrap_axis(shapes.nodes[0].attrs.int("axis"), dims.len())?;
    let rows =
        order.iter().take_while(|&&outer| outer != axis).map(|&outer| dims[outer]).fold(1, usize::saturating_mul);
    filling(dims, move |operands, out| {
        kernels::join(&operands.iter().flatten().map(|part| part.as_slice()).collect::<Vec<_>>(), rows, out);
        Ok(())
    })
}

/// The axes are adjacent in `order`.
pub fn sum(shapes: &Shapes, order: &[usize], axes: &[usize]) -> Result<Action> {
    let dims = shapes.operand(0)?;
    let inner: Order = order.iter().rev().take_while(|axis| !axes.contains(axis)).copied().collect();
    let (rows, width) = (count(&reordered(dims, axes)), count(&reordered(dims, &inner)));
    let factor = if shapes.nodes[0].op == Op::ReduceSum { 1.0 } else { 1.0 / rows as f32 };
    filling(shapes.result()?, move |operands, out| {
        kernels::sum_rows(required(floats(operands, 0))?, rows, width, factor, out);
        Ok(())
    })
}
