//! Exact convolutions of channels-last bytes: ConvInteger, alone or with the scale that follows it,
//! and QLinearConv.

use super::convolution::{filter_shape, window_of};
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::channels_last;
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Operands, Shapes, count, required, tensor};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::window::is_planar;
use crate::graph::attributes::Conv;
use crate::graph::pattern::{Pattern, call};
use crate::graph::{LargeOp, Node, Op, Operator, ValueId};
use crate::kernels::{Bytes, Conversion, IntegerFilter};
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

const INPUT: usize = 0;
const INPUT_ZERO_POINT: usize = 1;
/// These two are left out if the weights are packed beforehand.
const WEIGHTS: usize = 2;
const WEIGHTS_ZERO_POINT: usize = 3;
/// It has one value, or one for each output channel.
const SCALE: usize = 4;
/// A QLinearConv has these too, and its `SCALE` is that of the weights.
const INPUT_SCALE: usize = 5;
const RESULT_SCALE: usize = 6;
const RESULT_ZERO_POINT: usize = 7;
const BIAS: usize = 8;

struct IntegerConvolution {
    conv: Conv,
    weights: ValueId,
    filter: Option<Prepacked<IntegerFilter>>,
    result: DType,
}

pub fn choose(chooser: &Chooser, node: &Node, conv: &Conv) -> Option<Choice> {
    let result = chooser.graph[node.outputs[0]].dtype;
    if node.op == Op::ConvInteger {
        return with_operands(chooser, conv, [0, 2, 1, 3].map(|at| node.input(at)).into(), result);
    }
    let operands = [0, 2, 3, 5, 4, 1, 6, 7, 8].map(|at| node.input(at));
    with_operands(chooser, conv, operands.into(), Some(result).filter(|dtype| dtype.is_byte())?)
}

/// Takes in the conversion of the sums to float32, as dynamic quantisation writes it.
pub fn fuse_scale<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    const SUMS: Pattern = Pattern::Variable(0);
    const FACTOR: Pattern = Pattern::Variable(1);
    let result = &chooser.graph[node.outputs[0]];
    if node.op != Op::Mul || result.dtype != DType::F32 {
        return None;
    }
    let pattern = call(Op::Mul, [call(Op::Cast, [SUMS]), FACTOR]);
    chooser.matcher.matches(&pattern, node.outputs[0]).find_map(|found| {
        let sums = found.get(SUMS).filter(|&sums| chooser.matcher.use_count(sums) == 1)?;
        let product = chooser.matcher.producer(sums)?;
        let Operator::Large(LargeOp::ConvInteger(conv)) = &*product.operator else { return None };
        let mut sizes = chooser.graph[found.get(FACTOR)?].shape.iter().rev().enumerate();
        let is_by_channel = sizes.all(|(back, &size)| size == 1 || back + 2 == result.rank());
        if !is_by_channel || chooser.graph[sums].shape != result.shape {
            return None;
        }
        let mut operands = [0, 2, 1, 3].map(|at| product.input(at)).to_vec();
        operands.push(found.get(FACTOR));
        let choice = with_operands(chooser, conv, operands, DType::F32)?;
        Some((choice, [found.nodes, vec![product]].concat()))
    })
}

fn with_operands(
    chooser: &Chooser,
    conv: &Conv,
    mut operands: Vec<Option<ValueId>>,
    result: DType,
) -> Option<Choice> {
    let graph = chooser.graph;
    operands.resize(BIAS + 1, None);
    let weights = operands[WEIGHTS]?;
    let fact = &graph[weights];
    let is_single = |at: usize| operands[at].is_none_or(|own| graph[own].len() == 1);
    let is_by_channel =
        |at: usize| is_single(at) || operands[at].is_some_and(|x| graph[x].len() == fact.shape[0]);
    let is_handled = is_planar(fact.rank())
        && fact.dtype.is_byte()
        && fact.dims().is_some_and(|dims| count(&dims) > 0)
        && graph[operands[INPUT]?].dtype.is_byte()
        && [INPUT_ZERO_POINT, INPUT_SCALE, RESULT_SCALE, RESULT_ZERO_POINT].map(is_single)
            == [true; 4]
        && [WEIGHTS_ZERO_POINT, SCALE, BIAS].map(is_by_channel) == [true; 3];
    if !is_handled {
        return None;
    }
    let sources = &mut operands[WEIGHTS..=WEIGHTS_ZERO_POINT];
    let mut filter = None;
    if sources.iter().flatten().all(|&own| chooser.is_constant(own)) {
        let groups = conv.group;
        filter = Some(chooser.prepack(sources, &[groups], move |sources| pack(sources, groups)));
        sources.fill(None);
    }
    Some(Choice::new(IntegerConvolution { conv: conv.clone(), weights, filter, result }, &operands))
}

/// `sources` starts with the weights and their zero points.
fn pack(sources: &Operands, groups: i64) -> Result<IntegerFilter> {
    let weights = tensor(sources, 0)?;
    let shape = filter_shape(weights.dims(), groups);
    let floats = if shape.inputs < 16 { 3 * shape.outputs + 3 } else { shape.outputs / 2 + 3 };
    require_room(&[shape.groups, floats, shape.inputs, shape.height, shape.width])?;
    let zero_points = sources[1].as_ref().map_or(vec![0], Tensor::to_i64s);
    let zero_point = |channel: usize| zero_points[channel % zero_points.len()] as i32;
    Ok(IntegerFilter::new(weights.bytes(), weights.dtype() == DType::I8, &zero_point, shape))
}

impl Kernel for IntegerConvolution {
    fn name(&self) -> Option<String> {
        Some("integer convolution".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(channels_last(layouts.result().rank()), 1)
    }

    fn fuses(&self) -> Fuses {
        if self.result == DType::F32 { Fuses::Epilogue } else { Fuses::Nothing }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        let weights = required(shapes.fact(self.weights)?.dims())?;
        let window = window_of(&self.conv.window, dims, &weights)?;
        // The kernel holds a few lines of an image as floats, or some patches as bytes.
        let lines = window.y.span().min(4 * window.y.stride + weights[2] * window.y.dilation);
        require_room(&[lines, window.x.span(), dims[1].max(weights[0])])?;
        require_room(&[64, count(&weights[1..])])?;
        let channels = weights[0];
        let epilogue = shapes.epilogue(count(&shapes.result_dims(0)?), channels, None)?;
        let packed = self.filter.as_ref().map(Prepacked::get).transpose()?;
        let result = self.result;
        let groups = self.conv.group;
        shapes.filling(move |operands, out: &mut [u8]| {
            let filter = match &packed {
                Some(filter) => filter.clone(),
                None => pack(&operands[WEIGHTS..], groups)?.into(),
            };
            let integers = |at: usize| operands[at].as_ref().map_or(vec![0], Tensor::to_i64s);
            let floats = |at: usize| operands[at].as_ref().map_or(vec![1.0], Tensor::to_f32s);
            let input = tensor(operands, INPUT)?;
            let images = Bytes {
                data: input.bytes(),
                is_signed: input.dtype() == DType::I8,
                zero_point: integers(INPUT_ZERO_POINT)[0] as i32,
            };
            let [before, after] = [INPUT_SCALE, RESULT_SCALE].map(|at| floats(at)[0]);
            let scales = floats(SCALE).into_iter().map(|scale| before * scale / after);
            let scales: &[f32] = &scales.cycle().take(channels).collect::<Vec<_>>();
            let bias = integers(BIAS).into_iter().map(|bias| bias as i32);
            let bias: &[i32] = &bias.cycle().take(channels).collect::<Vec<_>>();
            epilogue.around(operands, |epilogue| {
                let conversion = match result {
                    DType::I32 => Conversion::Exact,
                    DType::F32 => Conversion::Scaled { scales, epilogue },
                    _ => Conversion::Requantized {
                        bias,
                        scales,
                        zero_point: integers(RESULT_ZERO_POINT)[0] as i32,
                        is_signed: result == DType::I8,
                    },
                };
                filter.convolve(images, window, conversion, out);
            })
        })
    }
}
