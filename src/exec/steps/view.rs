//! The nodes that move no data. A Transpose only changes the order in which the plan holds the axes
//! to lie, and so do most reshapes.

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::{Order, agree, channels_last, row_major};
use crate::exec::shapes::{Action, Shapes, required, tensor};
use crate::exec::step::Kernel;
use crate::graph::infer::transpose_order;
use crate::graph::{Dim, LayoutOp, Node, Op, Operator};
use crate::sorting::sort_by_key;
use crate::tensor::Tensor;

const INPUT: usize = 0;

struct View;

pub fn choose(node: &Node) -> Option<Choice> {
    Some(Choice::new(View, &[node.input(INPUT)]))
}

impl Kernel for View {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let own = layouts.order(INPUT);
        match &*layouts.node().operator {
            Operator::Layout(LayoutOp::Shape(_)) => {
                Arrangement { operands: vec![own], results: None }
            }
            Operator::Layout(LayoutOp::Transpose(transpose)) => {
                let axes = transpose_order(transpose, own.len()).unwrap_or_default();
                let moved =
                    own.iter().map(|old| axes.iter().position(|axis| axis == old)).collect();
                Arrangement { operands: vec![own], results: moved }
            }
            _ => reshape_in_place(layouts).unwrap_or_else(|| layouts.row_major()),
        }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        if shapes.node().op == Op::Shape {
            let sizes = required(shapes.results[0].elements())?;
            let sizes =
                Tensor::vector(&sizes.into_iter().filter_map(Dim::fixed).collect::<Vec<_>>());
            return Ok(Box::new(move |_, _| Ok(vec![sizes.clone()])));
        }
        let dims = shapes.result_dims(0)?;
        Ok(Box::new(move |operands, _| Ok(vec![tensor(operands, INPUT)?.reshaped(&dims)?])))
    }
}

/// The orders in which a reshape of an operand that is not row-major moves nothing.
fn reshape_in_place(layouts: &Layouts) -> Option<Arrangement> {
    let own = layouts.order(INPUT);
    if layouts.lies_in(INPUT, &row_major(own.len())) {
        return None;
    }
    let shapes = [&layouts.operand(INPUT)?.shape, &layouts.result().shape];
    let mut runs = matching_runs(shapes[0], shapes[1])?;
    let place = |axes: &[usize]| own.iter().rposition(|axis| axes.contains(axis));
    sort_by_key(&mut runs, |run| place(&run[0]).map_or(-1, |place| place as i64));
    let [from, to] = [0, 1].map(|side| {
        let ones = (0..shapes[side].len()).filter(|&axis| shapes[side][axis] == 1);
        ones.chain(runs.iter().flat_map(|run| run[side].iter().copied())).collect::<Order>()
    });
    // If the data must move anyway, row-major order suits more of what may follow, unless it is an
    // image.
    let stays_image = to.len() == 4 && agree(shapes[1], &to, &channels_last(4));
    let is_worthwhile = stays_image || layouts.lies_in(INPUT, &from);
    is_worthwhile.then(|| Arrangement { operands: vec![from], results: Some(to) })
}

/// Pairs of runs of axes, before and after a reshape, that hold the same elements. Sizes of 1 are
/// left out.
fn matching_runs(from: &[Dim], to: &[Dim]) -> Option<Vec<[Vec<usize>; 2]>> {
    let mut axes = [from, to].map(|shape| (0..shape.len()).filter(move |&axis| shape[axis] != 1));
    let mut runs = Vec::new();
    while let Some(first) = axes[0].next() {
        let mut run = [vec![first], Vec::new()];
        let mut sizes = [from[first], Dim::Fixed(1)];
        while sizes[0] != sizes[1] {
            let result_lacks_more = match sizes.map(Dim::fixed) {
                [Some(before), Some(after)] => after < before,
                _ => sizes[0].exact_div(sizes[1]).is_some(),
            };
            let side = usize::from(result_lacks_more);
            let axis = axes[side].next()?;
            run[side].push(axis);
            sizes[side] = sizes[side] * [from, to][side][axis];
        }
        runs.push(run);
    }
    axes[1].next().is_none().then_some(runs)
}
