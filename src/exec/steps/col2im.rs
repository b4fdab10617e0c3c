//! Col2Im of float32 values, into images with one or two axes.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, required, values};
use crate::exec::step::Kernel;
use crate::exec::window::{is_planar, planar_window};
use crate::graph::attributes::Sliding;
use crate::graph::{Dim, Node};
use crate::kernels::col2im;
use crate::tensor::DType;

const COLUMNS: usize = 0;
const BLOCK_SHAPE: usize = 2;

struct Col2Im(Sliding);

pub fn choose(chooser: &Chooser, node: &Node, sliding: &Sliding) -> Option<Choice> {
    let result = &chooser.graph[node.outputs[0]];
    (result.dtype == DType::F32 && is_planar(result.rank()))
        .then(|| Choice::new(Col2Im(sliding.clone()), &node.inputs))
}

impl Kernel for Col2Im {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let image = &shapes.result_dims(0)?[2..];
        let block = required(shapes.known(BLOCK_SHAPE))?.to_i64s();
        let block: Vec<Dim> = block.into_iter().map(Dim::Fixed).collect();
        let window = planar_window(&self.0.axes(&Dim::list(image), &block)?, image)?;
        shapes.filling(move |operands, images| {
            col2im(values(operands, COLUMNS)?, window, images);
            Ok(())
        })
    }
}
