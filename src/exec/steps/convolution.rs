//! A float32 convolution with one or two spatial axes.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::{channels_last, row_major};
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Shapes, count, optional_values, required, tensor, values};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::window::{is_planar, planar_window};
use crate::graph::attributes::{Conv, Sliding};
use crate::graph::{Dim, Node, ValueId};
use crate::kernels::{Filter, FilterShape, Window};
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

const INPUT: usize = 0;
const BIAS: usize = 1;
/// This is left out if the weights are packed beforehand.
const WEIGHTS: usize = 2;

struct Convolution {
    conv: Conv,
    weights: ValueId,
    /// It is unknown if the sizes of the weights vary.
    shape: Option<FilterShape>,
    filter: Option<Prepacked<Filter>>,
}

pub fn choose(chooser: &Chooser, node: &Node, conv: &Conv) -> Option<Choice> {
    let weights = node.input(1)?;
    let fact = &chooser.graph[weights];
    if fact.dtype != DType::F32 || !is_planar(fact.rank()) || fact.len() == 0 {
        return None;
    }
    let groups = conv.group;
    let filter = chooser.is_constant(weights).then(|| prepack(chooser, weights, groups));
    let operands = [node.input(0), node.input(2), filter.is_none().then_some(weights)];
    let shape = fact.dims().map(|dims| filter_shape(&dims, groups));
    Some(Choice::new(Convolution { conv: conv.clone(), weights, shape, filter }, &operands))
}

pub fn prepack(chooser: &Chooser, weights: ValueId, groups: i64) -> Prepacked<Filter> {
    let pack = move |sources: &[Option<Tensor>]| pack(tensor(sources, 0)?, groups);
    chooser.prepack(&[Some(weights)], &[groups], pack)
}

/// `dims` are those of weights with one or two spatial axes.
pub fn filter_shape(dims: &[usize], groups: i64) -> FilterShape {
    FilterShape {
        groups: groups as usize,
        outputs: dims[0] / groups as usize,
        inputs: dims[1],
        height: if dims.len() == 4 { dims[2] } else { 1 },
        width: dims[dims.len() - 1],
    }
}

/// The window of weights over an input, given the sizes of both.
pub fn window_of(sliding: &Sliding, input: &[usize], weights: &[usize]) -> Result<Window> {
    planar_window(&sliding.axes(&Dim::list(&input[2..]), &Dim::list(&weights[2..]))?, &input[2..])
}

fn pack(weights: &Tensor, groups: i64) -> Result<Filter> {
    let shape = filter_shape(weights.dims(), groups);
    require_room(&[shape.groups, shape.outputs + 3, shape.inputs, shape.height, shape.width])?;
    Ok(Filter::new(weights.as_slice(), shape))
}

impl Kernel for Convolution {
    fn name(&self) -> Option<String> {
        let Some(FilterShape { groups, inputs, height, width, .. }) = self.shape else {
            return Some("convolution".into());
        };
        let kind = match (groups, inputs) {
            (1, _) => "",
            (_, 1) => "depthwise ",
            _ => "grouped ",
        };
        Some(format!("{kind}convolution {height}x{width}"))
    }

    /// Vectors hold channels, unless the input is row-major, its rows are long enough, and a group
    /// has too few outputs to repay a change of layout.
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let result = layouts.result();
        let rank = result.rank();
        let is_thin = |shape: FilterShape| shape.outputs < if shape.groups > 1 { 5 } else { 4 };
        let by_planes = self.shape.is_some_and(is_thin)
            && layouts.lies_in(INPUT, &row_major(rank))
            && result.shape[rank - 1].fixed().is_none_or(|width| width >= 12);
        layouts.all_in(if by_planes { row_major(rank) } else { channels_last(rank) }, 1)
    }

    fn fuses(&self) -> Fuses {
        Fuses::Epilogue
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        let weights = required(shapes.fact(self.weights)?.dims())?;
        let window = window_of(&self.conv.window, dims, &weights)?;
        let groups = self.conv.group;
        // The kernel may make a padded copy of one image, in which a depthwise filter finds a
        // channel for each output.
        let is_depthwise = groups > 1 && weights[1] == 1;
        let channels = if is_depthwise { weights[0].min(8 * dims[1]) } else { dims[1] };
        require_room(&[window.y.span(), window.x.span(), channels])?;
        let len = count(&required(shapes.fact(shapes.node().outputs[0])?.dims())?);
        let by_planes = shapes.order(INPUT)? == row_major(dims.len());
        let epilogue = match by_planes {
            true => shapes.epilogue(len, len, None)?,
            false => shapes.epilogue(len, weights[0], Some(BIAS))?,
        };
        let packed = self.filter.as_ref().map(Prepacked::get).transpose()?;
        // Weights that are transformed for one run only must be small beside the image.
        let repays_winograd = count(&weights) <= len / 4;
        shapes.filling(move |operands, out| {
            let filter = match &packed {
                Some(filter) => filter.clone(),
                None if repays_winograd => pack(tensor(operands, WEIGHTS)?, groups)?.into(),
                None => pack(tensor(operands, WEIGHTS)?, groups)?.without_winograd().into(),
            };
            let images = values(operands, INPUT)?;
            let bias = optional_values(operands, BIAS);
            epilogue.around(operands, |epilogue| match by_planes {
                true => filter.convolve_planes(images, window, bias, epilogue, out),
                false => filter.convolve(images, window, epilogue, out),
            })
        })
    }
}
