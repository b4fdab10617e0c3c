//! Finds the nodes that can pick, join, sum or reshape float32 values in the order in which they
//! lie.

use crate::exec::kernel::Kernel;
use crate::exec::layout::{Order, agree, row_major};
use crate::exec::plan::Operand::{Absent, AsItIs, InOrder};
use crate::exec::plan::{Choice, Planner};
use crate::graph::infer::reduced_axes;
use crate::graph::{Dim, Node, Op, wrap_axis};
use crate::ops::operands::channels_last;

/// The order of the axes that remain, by their new numbers.
fn without(order: &[usize], axes: &[usize]) -> Order {
    let kept = order.iter().filter(|axis| !axes.contains(axis));
    kept.map(|axis| axis - axes.iter().filter(|&gone| gone < axis).count()).collect()
}

/// Pairs of runs of axes, before and after a reshape, that hold the same elements. Sizes of 1 are
/// left out.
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
            Some(Choice {
                kernel,
                operands: [InOrder(x, from)].into_iter().chain(others).collect(),
                order: Some(to),
            })
        };
        let pick = |to: Order| {
            choice(Kernel::Pick { from: from.clone(), to: to.clone() }, from.clone(), to)
        };
        match node.op {
            Op::Split => pick(from.clone()),
            Op::Slice if node.input(4).is_none() || known(4)?.iter().all(|&step| step > 0) => {
                pick(from.clone())
            }
            Op::Expand => pick(row_major(rank)),
            Op::Gather if rank + 1 == from.len() => {
                pick(without(&from, &[wrap_axis(attrs.int("axis"), from.len()).ok()?]))
            }
            Op::Concat => {
                let turned = node
                    .inputs
                    .iter()
                    .flatten()
                    .find(|&&part| !self.lies_in(part, &row_major(rank)));
                let order = turned.map_or(row_major(rank), |&part| self.order(part));
                let operands = node
                    .inputs
                    .iter()
                    .flatten()
                    .map(|&part| InOrder(part, order.clone()))
                    .collect();
                Some(Choice { kernel: Kernel::Join(order.clone()), operands, order: Some(order) })
            }
            Op::GlobalAveragePool | Op::ReduceMean | Op::ReduceSum => {
                let axes = match node.op {
                    Op::GlobalAveragePool => (2..rank).collect(),
                    _ => reduced_axes(
                        attrs,
                        node.input(1).map_or(Some(None), |_| known(1).map(Some))?,
                        from.len(),
                    )
                    .ok()?,
                };
                let are_adjacent = |order: &Order| {
                    order
                        .windows(axes.len().max(1))
                        .any(|run| run.iter().all(|axis| axes.contains(axis)))
                };
                let order = [from.clone(), row_major(from.len())].into_iter().find(are_adjacent)?;
                let to = if rank == order.len() { order.clone() } else { without(&order, &axes) };
                choice(Kernel::Sum { order: order.clone(), axes }, order, to)
            }
            Op::Reshape | Op::Flatten | Op::Squeeze | Op::Unsqueeze
                if !self.lies_in(x, &row_major(from.len())) =>
            {
                let shapes = [x, node.outputs[0]].map(|value| &self.graph[value].shape);
                let mut runs = matching_runs(shapes[0], shapes[1])?;
                runs.sort_by_key(|run| from.iter().rposition(|axis| run[0].contains(axis)));
                let [from, to] = [0, 1].map(|side| {
                    let ones = (0..shapes[side].len()).filter(|&axis| shapes[side][axis] == 1);
                    ones.chain(runs.iter().flat_map(|run| run[side].iter().copied()))
                        .collect::<Order>()
                });
                // If the data must move anyway, row-major order suits more of what may follow,
                // unless it is an image.
                let stays_image = rank == 4 && agree(shapes[1], &to, &channels_last(4));
                choice(Kernel::Relabel, from.clone(), to)
                    .filter(|_| stays_image || self.lies_in(x, &from))
            }
            _ => None,
        }
    }
}
