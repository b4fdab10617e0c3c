//! ArgMax, ArgMin and TopK. They select, and sort only what they have selected.

use super::lookup::{by_element, require_inside};
use crate::buffer::no_memory;
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, count, tensor};
use crate::exec::step::Kernel;
use crate::graph::{Node, Op, attributes, wrap_axis};
use crate::kernels::{self, Along, Indices, Ranking};
use crate::tensor::DType;

const INPUT: usize = 0;

struct Best {
    axis: usize,
    ranking: Ranking,
    takes_last: bool,
}

struct TopK {
    axis: usize,
    ranking: Ranking,
}

/// The kernels order integers as signed ones of 64 bits.
fn axis_of(chooser: &Chooser, node: &Node, axis: i64) -> Option<usize> {
    let x = &chooser.graph[node.input(INPUT)?];
    wrap_axis(axis, x.rank()).ok().filter(|_| x.dtype != DType::U64)
}

pub fn choose_best(chooser: &Chooser, node: &Node, arg: &attributes::ArgReduce) -> Option<Choice> {
    let best = Best {
        axis: axis_of(chooser, node, arg.axis)?,
        ranking: Ranking { largest_first: node.op == Op::ArgMax, nan_first: true },
        takes_last: arg.select_last_index,
    };
    Some(Choice::new(best, &node.inputs))
}

pub fn choose_top(chooser: &Chooser, node: &Node, top: &attributes::TopK) -> Option<Choice> {
    // NaN is above every number.
    let ranking = Ranking { largest_first: top.largest, nan_first: top.largest };
    Some(Choice::new(TopK { axis: axis_of(chooser, node, top.axis)?, ranking }, &node.inputs))
}

impl Kernel for Best {
    fn name(&self) -> Option<String> {
        Some(if self.ranking.largest_first { "ArgMax" } else { "ArgMin" }.into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.reducing(&[self.axis])
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let along = shapes.along(INPUT, self.axis)?;
        let &Best { ranking, takes_last, .. } = self;
        shapes.filling(move |operands, out| {
            kernels::arg_best(along, tensor(operands, INPUT)?.elements(), ranking, takes_last, out);
            Ok(())
        })
    }
}

impl Kernel for TopK {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let mut order = layouts.order(INPUT);
        order.retain(|&axis| axis != self.axis);
        order.push(self.axis);
        layouts.all_in(order, 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let Along { outer: rows, size, .. } = shapes.along(INPUT, self.axis)?;
        let dims = shapes.result_dims(0)?;
        let kept = count(&dims) / rows;
        let dtype = shapes.dtype(INPUT)?;
        let lookup = by_element(&[rows, size], 1, &[rows, kept], dtype.size());
        let ranking = self.ranking;
        Ok(Box::new(move |operands, buffers| {
            let x = tensor(operands, INPUT)?;
            let mut indices = buffers.take(DType::I64, &dims)?;
            if !kernels::top_k(size, kept, x.elements(), ranking, indices.as_mut_slice()) {
                return Err(no_memory(32 * size as u64));
            }
            crate::host::require_not_cancelled()?;
            let mut values = buffers.take(dtype, &dims)?;
            let picks = Indices::I64(indices.as_slice());
            require_inside(lookup.gather(x.bytes(), picks, values.as_mut_slice()))?;
            Ok(vec![values, indices])
        }))
    }
}
