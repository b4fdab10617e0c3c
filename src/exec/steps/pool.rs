//! Pooling of channels-last float32 images.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::channels_last;
use crate::exec::shapes::{Action, Shapes, count, values};
use crate::exec::step::Kernel;
use crate::exec::window::{is_planar, planar_window};
use crate::graph::{Dim, Node, WindowOp, attributes};
use crate::kernels::{self, Pooling};
use crate::tensor::DType;

const INPUT: usize = 0;

struct Pool {
    kind: Pooling,
    pool: attributes::Pool,
}

pub fn choose(chooser: &Chooser, node: &Node, op: &WindowOp) -> Option<Choice> {
    let (kind, pool) = match op {
        WindowOp::MaxPool(max) if node.outputs.len() == 1 => (Pooling::Max, &max.pool),
        WindowOp::AveragePool(average) if !average.count_include_pad => {
            (Pooling::Average, &average.pool)
        }
        // In `ceil_mode` a window can reach beyond the padding, and that part does not count.
        WindowOp::AveragePool(average) if !average.pool.ceil_mode => {
            (Pooling::AverageWithPadding, &average.pool)
        }
        _ => return None,
    };
    let x = &chooser.graph[node.input(INPUT)?];
    (x.dtype == DType::F32 && is_planar(x.rank()))
        .then(|| Choice::new(Pool { kind, pool: pool.clone() }, &node.inputs))
}

impl Kernel for Pool {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(channels_last(layouts.result().rank()), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        let window = planar_window(&self.pool.axes(&Dim::list(&dims[2..]))?, &dims[2..])?;
        let [batch, channels, size] = [dims[0], dims[1], count(&dims[1..])];
        let kind = self.kind;
        shapes.filling(move |operands, out: &mut [f32]| {
            let images = values(operands, INPUT)?;
            for (index, out) in out.chunks_exact_mut(out.len() / batch).enumerate() {
                kernels::pool(kind, &images[index * size..][..size], channels, window, out);
            }
            Ok(())
        })
    }
}
