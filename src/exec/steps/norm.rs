//! Layer, RMS and instance norms of row-major float32, in place if they can be.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, count, optional_values, require_equal, values};
use crate::exec::step::Kernel;
use crate::graph::{Node, Op, attributes, wrap_axis};
use crate::kernels;
use crate::tensor::DType;

const INPUT: usize = 0;
const SCALE: usize = 1;
const BIAS: usize = 2;

struct Norm {
    kind: Kind,
    /// The axes from this one on are normalised together.
    axis: usize,
    epsilon: f32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Layer,
    Rms,
    /// It has a scale and a bias for each row, where the others have them for each column.
    Instance,
}

fn has_only_floats(chooser: &Chooser, node: &Node) -> bool {
    let is_float = |&value| chooser.graph[value].dtype == DType::F32;
    node.inputs.iter().flatten().all(is_float) && node.outputs.len() == 1
}

pub fn choose(chooser: &Chooser, node: &Node, norm: &attributes::LayerNorm) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    let axis = wrap_axis(norm.axis, x.rank()).ok()?;
    let is_row = |&parameter| chooser.graph[parameter].shape == x.shape[axis..];
    let kind = if node.op == Op::RMSNormalization { Kind::Rms } else { Kind::Layer };
    (node.inputs[1..].iter().flatten().all(is_row) && has_only_floats(chooser, node))
        .then(|| Choice::new(Norm { kind, axis, epsilon: norm.epsilon }, &node.inputs))
}

pub fn choose_instance(
    chooser: &Chooser,
    node: &Node,
    norm: &attributes::InstanceNorm,
) -> Option<Choice> {
    let norm = Norm { kind: Kind::Instance, axis: 2, epsilon: norm.epsilon };
    has_only_floats(chooser, node).then(|| Choice::new(norm, &node.inputs))
}

impl Kernel for Norm {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let &Norm { kind, axis, epsilon } = self;
        let dims = shapes.dims(INPUT)?;
        let length = count(&dims[axis..]);
        let parameters = if kind == Kind::Instance { dims[1] } else { length };
        for parameter in [SCALE, BIAS].into_iter().filter(|&position| shapes.has(position)) {
            require_equal(count(shapes.dims(parameter)?), parameters)?;
        }
        shapes.updating(move |operands, all| {
            let scale = values(operands, SCALE)?;
            let bias = optional_values(operands, BIAS);
            kernels::parallel_rows(all, length, 16, &|first, rows| {
                for (index, row) in (first..).zip(rows.chunks_exact_mut(length)) {
                    match kind {
                        Kind::Layer => kernels::layer_norm(row, scale, bias, epsilon),
                        Kind::Rms => kernels::rms_norm(row, scale, epsilon),
                        Kind::Instance => {
                            let channel = index % parameters;
                            let bias = bias.map_or(0.0, |bias| bias[channel]);
                            kernels::instance_norm(row, scale[channel], bias, epsilon);
                        }
                    }
                }
            });
            Ok(())
        })
    }
}
