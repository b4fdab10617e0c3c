//! Sums and means over axes that lie next to each other.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::{Order, reordered, row_major, without};
use crate::exec::shapes::{Action, Shapes, count, values};
use crate::exec::step::Kernel;
use crate::graph::infer::reduced_axes;
use crate::graph::{Node, Op, attributes};
use crate::kernels;
use crate::tensor::DType;

const INPUT: usize = 0;

struct Reduce {
    axes: Vec<usize>,
}

/// Without attributes, the node is a global pool.
pub fn choose(
    chooser: &Chooser,
    node: &Node,
    reduce: Option<&attributes::Reduce>,
) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    let stated = node
        .input(1)
        .map_or(Some(None), |axes| Some(Some(chooser.graph[axes].tensor()?.to_i64s())))?;
    let axes = match reduce {
        Some(reduce) => reduced_axes(reduce, stated, x.rank()).ok()?,
        None => (2..x.rank()).collect(),
    };
    (x.dtype == DType::F32 && !axes.is_empty())
        .then(|| Choice::new(Reduce { axes }, &[node.input(INPUT)]))
}

impl Kernel for Reduce {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let own = layouts.order(INPUT);
        let is_reduced = |axis: &usize| self.axes.contains(axis);
        let are_adjacent =
            |order: &Order| order.windows(self.axes.len()).any(|run| run.iter().all(is_reduced));
        let mut order =
            [own.clone(), row_major(own.len())].into_iter().find(are_adjacent).unwrap_or(own);
        if !are_adjacent(&order) {
            order.sort_by_key(is_reduced);
        }
        let keeps_axes = layouts.result().rank() == order.len();
        let results = if keeps_axes { order.clone() } else { without(&order, &self.axes) };
        Arrangement { operands: vec![order], results: Some(results) }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        let inner = shapes.order(INPUT)?.iter().rev().take_while(|axis| !self.axes.contains(axis));
        let width = count(&reordered(dims, &inner.copied().collect::<Order>()));
        let rows = count(&reordered(dims, &self.axes));
        let factor = if shapes.node().op == Op::ReduceSum { 1.0 } else { 1.0 / rows as f32 };
        shapes.filling(move |operands, out| {
            kernels::sum_rows(values(operands, INPUT)?, rows, width, factor, out);
            Ok(())
        })
    }
}
