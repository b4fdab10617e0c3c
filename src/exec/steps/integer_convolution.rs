//! Exact convolutions of channels-last bytes: ConvInteger, alone or with what follows it, and
//! QLinearConv.

use super::convolution::{filter_shape, window_of};
use super::quantized::{BIAS, LEFT, Output, Product, RIGHT, RIGHT_ZERO_POINT, SCALE, bytes_at};
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::channels_last;
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Operands, Shapes, count, required, tensor};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::window::is_planar;
use crate::graph::ValueId;
use crate::graph::attributes::Conv;
use crate::kernels::IntegerFilter;
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

struct IntegerConvolution {
    conv: Conv,
    weights: ValueId,
    filter: Option<Prepacked<IntegerFilter>>,
    output: Output,
}

pub fn choose(chooser: &Chooser, product: Product, conv: &Conv) -> Option<Choice> {
    let graph = chooser.graph;
    let Product { mut operands, output } = product;
    let weights = operands[RIGHT]?;
    let fact = &graph[weights];
    let is_by_channel = |own: ValueId| graph[own].len() == 1 || graph[own].len() == fact.shape[0];
    let is_handled = is_planar(fact.rank())
        && fact.dtype.is_byte()
        && fact.dims().is_some_and(|dims| count(&dims) > 0)
        && graph[operands[LEFT]?].dtype.is_byte()
        && product.is_per_tensor(chooser)
        && [RIGHT_ZERO_POINT, SCALE, BIAS].iter().all(|&at| operands[at].is_none_or(is_by_channel));
    if !is_handled {
        return None;
    }
    let sources = &mut operands[RIGHT..=RIGHT_ZERO_POINT];
    let mut filter = None;
    if sources.iter().flatten().all(|&own| chooser.is_constant(own)) {
        let options = [conv.group, is_dilated(conv).into()];
        let conv = conv.clone();
        filter = Some(chooser.prepack(sources, &options, move |sources| pack(sources, &conv)));
        sources.fill(None);
    }
    Some(Choice::new(IntegerConvolution { conv: conv.clone(), weights, filter, output }, &operands))
}

fn is_dilated(conv: &Conv) -> bool {
    conv.window.dilations.last().is_some_and(|&dilation| dilation != 1)
}

/// `sources` starts with the weights and their zero points.
fn pack(sources: &Operands, conv: &Conv) -> Result<IntegerFilter> {
    let weights = tensor(sources, 0)?;
    let shape = filter_shape(weights.dims(), conv.group);
    let floats = if shape.inputs < 8 { 3 * shape.outputs + 16 } else { shape.outputs + 8 };
    require_room(&[shape.groups, floats, shape.inputs, shape.height, shape.width])?;
    let zero_points = sources[1].as_ref().map_or(vec![0], Tensor::to_i64s);
    let zero_point = |channel: usize| zero_points[channel % zero_points.len()] as i32;
    let is_signed = weights.dtype() == DType::I8;
    Ok(IntegerFilter::new(weights.bytes(), is_signed, &zero_point, shape, is_dilated(conv)))
}

impl Kernel for IntegerConvolution {
    fn name(&self) -> Option<String> {
        let kind = if self.conv.group > 1 { " in groups" } else { "" };
        Some(format!("integer convolution{kind}"))
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(channels_last(layouts.result().rank()), 1)
    }

    fn fuses(&self) -> Fuses {
        if self.output.dtype == DType::F32 { Fuses::Epilogue } else { Fuses::Nothing }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(LEFT)?;
        let weights = required(shapes.fact(self.weights)?.dims())?;
        let window = window_of(&self.conv.window, dims, &weights)?;
        // The kernel holds a few padded lines of an image.
        let lines = window.y.span().min(4 * window.y.stride + weights[2] * window.y.dilation);
        require_room(&[lines, window.x.span(), dims[1].max(weights[0])])?;
        let epilogue = shapes.epilogue(count(&shapes.result_dims(0)?), weights[0], None)?;
        let packed = self.filter.as_ref().map(Prepacked::get).transpose()?;
        let output = self.output;
        let conv = self.conv.clone();
        shapes.filling(move |operands, out: &mut [u8]| {
            let filter = match &packed {
                Some(filter) => filter.clone(),
                None => pack(&operands[RIGHT..], &conv)?.into(),
            };
            let images = bytes_at(operands, LEFT)?;
            epilogue.around(operands, |epilogue| {
                output.converting(operands, epilogue, |conversion| {
                    filter.convolve(images, window, conversion, out)
                })
            })?
        })
    }
}
