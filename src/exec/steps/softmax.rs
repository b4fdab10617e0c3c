//! Softmax along the last axis.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, required};
use crate::exec::step::Kernel;
use crate::graph::{Node, attributes, wrap_axis};
use crate::kernels;
use crate::tensor::DType;

const INPUT: usize = 0;

struct Softmax;

pub fn choose(chooser: &Chooser, node: &Node, softmax: &attributes::Softmax) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    let is_last = wrap_axis(softmax.axis, x.rank()).ok()? + 1 == x.rank();
    (is_last && x.dtype == DType::F32).then(|| Choice::new(Softmax, &node.inputs))
}

impl Kernel for Softmax {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let length = *required(shapes.dims(INPUT)?.last())?;
        shapes.updating(move |_, values| {
            kernels::parallel_rows(values, length, 16, &|_, rows| {
                rows.chunks_exact_mut(length).for_each(kernels::softmax)
            });
            Ok(())
        })
    }
}
