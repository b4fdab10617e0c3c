//! Softmax and LogSoftmax of float32, along any axis and in whatever order the operand lies.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, tensor};
use crate::exec::step::Kernel;
use crate::graph::{Node, Op, attributes, wrap_axis};
use crate::kernels::{self, LEAST_SOFTMAX_LANES};
use crate::ops::require_room;
use crate::tensor::DType;

const INPUT: usize = 0;

struct Softmax {
    axis: usize,
    is_logarithm: bool,
}

pub fn choose(chooser: &Chooser, node: &Node, softmax: &attributes::Softmax) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    let axis = wrap_axis(softmax.axis, x.rank()).ok()?;
    let softmax = Softmax { axis, is_logarithm: node.op == Op::LogSoftmax };
    (x.dtype == DType::F32).then(|| Choice::new(softmax, &node.inputs))
}

impl Kernel for Softmax {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.order(INPUT), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let along = shapes.along(INPUT, self.axis)?;
        let is_logarithm = self.is_logarithm;
        if along.has_rows() {
            let of_row = if is_logarithm { kernels::log_softmax } else { kernels::softmax };
            return shapes.updating(move |_, values| {
                kernels::parallel_rows(values, along.size, 16, &|_, rows| {
                    rows.chunks_exact_mut(along.size).for_each(of_row)
                });
                Ok(())
            });
        }
        require_room(&[along.size, along.lanes().min(LEAST_SOFTMAX_LANES)])?;
        shapes.filling(move |operands, out| {
            kernels::softmax_along(along, tensor(operands, INPUT)?.elements(), is_logarithm, out);
            Ok(())
        })
    }
}
