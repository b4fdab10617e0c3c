//! A float32 convolution of channels-last images with constant weights.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::channels_last;
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Shapes, count, required, tensor, values};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::window::{is_planar, planar_window};
use crate::graph::attributes::{Conv, Sliding};
use crate::graph::{Dim, Node};
use crate::kernels::{Filter, FilterShape};
use crate::ops::require_room;
use crate::tensor::DType;

const INPUT: usize = 0;
const BIAS: usize = 1;

struct Convolution {
    window: Sliding,
    shape: FilterShape,
    filter: Prepacked<Filter>,
}

pub fn choose(chooser: &Chooser, node: &Node, conv: &Conv) -> Option<Choice> {
    let weights = node.input(1).filter(|&weights| chooser.is_constant(weights))?;
    let fact = &chooser.graph[weights];
    if fact.dtype != DType::F32 || !is_planar(fact.rank()) || fact.len() == 0 {
        return None;
    }
    let dims = fact.dims()?;
    let groups = conv.group as usize;
    let shape = FilterShape {
        groups,
        outputs: dims[0] / groups,
        inputs: dims[1],
        height: if dims.len() == 4 { dims[2] } else { 1 },
        width: dims[dims.len() - 1],
    };
    let filter = chooser.prepack(&[Some(weights)], &[conv.group], move |sources| {
        require_room(&[groups, 2 * shape.outputs + 3, shape.inputs, shape.height, shape.width])?;
        Ok(Filter::new(tensor(sources, 0)?.as_slice(), shape))
    });
    let kernel = Convolution { window: conv.window.clone(), shape, filter };
    Some(Choice::new(kernel, &[node.input(0), node.input(2)]))
}

impl Kernel for Convolution {
    fn name(&self) -> Option<String> {
        let FilterShape { groups, inputs, height, width, .. } = self.shape;
        let kind = match (groups, inputs) {
            (1, _) => "",
            (_, 1) => "depthwise ",
            _ => "grouped ",
        };
        Some(format!("{kind}convolution {height}x{width}"))
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(channels_last(layouts.result().rank()), 1)
    }

    fn fuses(&self) -> Fuses {
        Fuses::Epilogue
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        let kernel = &[self.shape.height, self.shape.width][4 - dims.len()..];
        let axes = self.window.axes(&Dim::list(&dims[2..]), &Dim::list(kernel))?;
        let window = planar_window(&axes, &dims[2..])?;
        // The kernel may make a padded copy of one image.
        require_room(&[window.y.span(), window.x.span(), dims[1]])?;
        let product = required(shapes.fact(shapes.node().outputs[0])?.dims())?;
        let epilogue = shapes.epilogue(count(&product), product[1], Some(BIAS))?;
        let filter = self.filter.get()?;
        shapes.filling(move |operands, out| {
            let images = values(operands, INPUT)?;
            epilogue.around(operands, |epilogue| filter.convolve(images, window, epilogue, out))
        })
    }
}
