//! Nearest and linear GridSample of float32 images with up to three spatial axes.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::graph::attributes::{GridPadding, GridSample, Interpolation};
use crate::kernels::{self, GridSampler};
use crate::ops::refuse_empty_image;
use crate::tensor::DType;

const INPUT: usize = 0;
const GRID: usize = 1;

pub fn choose(chooser: &Chooser, node: &Node, sample: &GridSample) -> Option<Choice> {
    let [x, grid] = [node.input(INPUT)?, node.input(GRID)?].map(|value| &chooser.graph[value]);
    let sampler = GridSampler {
        is_linear: sample.mode == Interpolation::Linear,
        align_corners: sample.align_corners,
        padding: match sample.padding_mode {
            GridPadding::Zeros => kernels::GridPadding::Zeros,
            GridPadding::Border => kernels::GridPadding::Border,
            GridPadding::Reflection => kernels::GridPadding::Reflection,
        },
    };
    let are_floats = x.dtype == DType::F32 && grid.dtype == DType::F32;
    (are_floats && (3..=5).contains(&x.rank()) && sample.mode != Interpolation::Cubic)
        .then(|| Choice::new(sampler, &node.inputs))
}

impl Kernel for GridSampler {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        refuse_empty_image(shapes.dims(INPUT)?, &shapes.result_dims(0)?)?;
        let sampler = *self;
        shapes.filling(move |operands, out| {
            let x = tensor(operands, INPUT)?;
            sampler.sample(x.as_slice(), x.dims(), values(operands, GRID)?, out);
            Ok(())
        })
    }
}
