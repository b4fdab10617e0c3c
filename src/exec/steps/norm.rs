//! Layer norm, with a scale and a bias that are one row each.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, count, optional_values, require_equal, values};
use crate::exec::step::Kernel;
use crate::graph::{Node, attributes, wrap_axis};
use crate::kernels;
use crate::tensor::DType;

const INPUT: usize = 0;
const SCALE: usize = 1;
const BIAS: usize = 2;

struct LayerNorm {
    axis: usize,
    epsilon: f32,
}

pub fn choose(chooser: &Chooser, node: &Node, norm: &attributes::LayerNorm) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    let axis = wrap_axis(norm.axis, x.rank()).ok()?;
    let are_rows =
        node.inputs[1..].iter().flatten().all(|&own| chooser.graph[own].shape == x.shape[axis..]);
    (are_rows && x.dtype == DType::F32 && node.outputs.len() == 1)
        .then(|| Choice::new(LayerNorm { axis, epsilon: norm.epsilon }, &node.inputs))
}

impl Kernel for LayerNorm {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let length = count(&shapes.dims(INPUT)?[self.axis..]);
        for parameter in [SCALE, BIAS].into_iter().filter(|&position| shapes.has(position)) {
            require_equal(count(shapes.dims(parameter)?), length)?;
        }
        let epsilon = self.epsilon;
        shapes.updating(move |operands, all| {
            let scale = values(operands, SCALE)?;
            let bias = optional_values(operands, BIAS);
            kernels::parallel_rows(all, length, 16, &|_, rows| {
                rows.chunks_exact_mut(length)
                    .for_each(|row| kernels::layer_norm(row, scale, bias, epsilon));
            });
            Ok(())
        })
    }
}
