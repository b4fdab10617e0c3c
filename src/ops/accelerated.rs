//! The float32 cases that SIMD kernels compute, and the readings of a node that the executor shares with them.

use super::Call;
use crate::buffer::no_memory;
use crate::error::{Result, ensure};
use crate::graph::infer::transpose_order;
use crate::graph::{Attrs, Dim, Op, window_axes};
use crate::kernels::{self, Activation, Axis, Epilogue, Filter, FilterShape, Matrix, Packed, Strided, Window};
use crate::tensor::{DType, Tensor};

/// `None` leaves the call to the general code.
pub(super) fn compute(call: &Call) -> Result<Option<Tensor>> {
    let is_plain = |input: &&Tensor| input.dtype() == DType::F32 && !input.is_empty();
    if call.outputs.len() != 1 || !call.inputs.iter().flatten().all(is_plain) {
        return Ok(None);
    }
    let Some(x) = call.optional(0) else { return Ok(None) };
    let rows = |length: usize, change: &dyn Fn(&mut [f32])| -> Result<Tensor> {
        let mut result = x.copied_as(DType::F32)?;
        result.as_mut_slice().chunks_exact_mut(length).for_each(change);
        Ok(result)
    };
    let bound = |position| call.optional(position).map(|bound| bound.as_slice()[0]);
    Ok(match call.op {
        Op::Transpose => Some(permuted(x, &transpose_order(call.attrs, x.rank())?)?),
        Op::Conv if is_planar(x.rank()) => Some(convolve(call, x)?),
        Op::Softmax if call.axis()? == x.rank() - 1 => Some(rows(x.dims()[x.rank() - 1], &kernels::softmax)?),
        Op::InstanceNormalization => {
            let (scales, biases) = (call.input(1)?.as_slice::<f32>(), call.input(2)?.as_slice::<f32>());
            let mut result = x.copied_as(DType::F32)?;
            let planes = result.as_mut_slice().chunks_exact_mut(x.dims()[2..].iter().product());
            for (plane, (&scale, &bias)) in planes.zip(scales.iter().zip(biases).cycle()) {
                kernels::instance_norm(plane, scale, bias, call.attrs.float("epsilon"));
            }
            Some(result)
        }
        Op::LayerNormalization => {
            let (row, scale, bias) = (&x.dims()[call.axis()?..], call.input(1)?, call.optional(2));
            if scale.dims() != row || bias.is_some_and(|bias| bias.dims() != row) {
                return Ok(None);
            }
            let (bias, epsilon) = (bias.map(Tensor::as_slice), call.attrs.float("epsilon"));
            Some(rows(scale.len(), &|row| kernels::layer_norm(row, scale.as_slice(), bias, epsilon))?)
        }
        op => {
            activation(op, call.attrs, [bound(1), bound(2)]).map(|f| rows(x.len(), &|all| f.apply(all))).transpose()?
        }
    })
}

/// The kernel for a unary operator. `bounds` are those that a Clip has.
pub fn activation(op: Op, attrs: &Attrs, bounds: [Option<f32>; 2]) -> Option<Activation> {
    Some(match op {
        Op::Relu => Activation::RELU,
        Op::Clip if !bounds.iter().flatten().any(|bound| bound.is_nan()) => {
            Activation::Clip { low: bounds[0].unwrap_or(f32::NEG_INFINITY), high: bounds[1].unwrap_or(f32::INFINITY) }
        }
        Op::LeakyRelu => Activation::LeakyRelu { slope: attrs.float("alpha") },
        Op::HardSigmoid => Activation::HardSigmoid { slope: attrs.float("alpha"), offset: attrs.float("beta") },
        Op::HardSwish => Activation::HardSwish,
        Op::Neg => Activation::Negate,
        Op::Abs => Activation::Abs,
        Op::Sqrt => Activation::Sqrt,
        Op::Reciprocal => Activation::Reciprocal,
        Op::Exp => Activation::Exp,
        Op::Erf => Activation::Erf,
        Op::Tanh => Activation::Tanh,
        Op::Sigmoid => Activation::Sigmoid,
        Op::Gelu if attrs.text("approximate") == "tanh" => Activation::GeluTanh,
        Op::Gelu => Activation::Gelu,
        _ => return None,
    })
}

/// Kernels allocate without a way to fail, so their callers ask first.
pub fn require_room(sizes: &[usize]) -> Result<()> {
    let floats = sizes.iter().copied().fold(1, usize::saturating_mul);
    if kernels::has_room(floats) { Ok(()) } else { Err(no_memory((floats as u64).saturating_mul(4))) }
}

/// `matrix` must not be empty.
pub fn pack(matrix: Matrix, into: &mut Packed) -> Result<()> {
    if (into.rows(), into.cols()) != (matrix.rows, matrix.cols) {
        require_room(&[matrix.rows, matrix.cols + 3])?;
    }
    into.fill(matrix);
    Ok(())
}

/// Whether a tensor of this rank has one or two spatial axes. Kernels see one axis as an image of one row.
pub fn is_planar(rank: usize) -> bool {
    matches!(rank, 3 | 4)
}

/// The order in memory, outermost first, of the axes of a channels-last tensor.
pub fn channels_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// The window of a convolution or pooling over a planar input of shape `dims`.
pub fn window(attrs: &Attrs, dims: &[usize], kernel: &[usize]) -> Result<Window> {
    let axes = window_axes(attrs, &Dim::list(&dims[2..]), &Dim::list(kernel))?;
    let size = |dim: Dim| dim.fixed().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    let mut axes = axes.iter().zip(&dims[2..]).rev().map(|(axis, &input)| Axis {
        input,
        output: size(axis.output),
        kernel: size(axis.kernel),
        stride: axis.stride as usize,
        dilation: axis.dilation as usize,
        pad: size(axis.pad_before),
    });
    let mut next = || axes.next().unwrap_or(Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad: 0 });
    let window = Window { x: next(), y: next() };
    let fits = window.x.span().max(window.y.span()) < usize::MAX;
    ensure!(fits, Limit, "the padded input is too large. Use a smaller input");
    Ok(window)
}

/// The window of a convolution, which also needs memory for a padded copy of one image.
pub fn convolution_window(attrs: &Attrs, dims: &[usize], filter: FilterShape) -> Result<Window> {
    let window = window(attrs, dims, &[filter.height, filter.width][4 - dims.len()..])?;
    require_room(&[window.y.span(), window.x.span(), dims[1]])?;
    Ok(window)
}

/// Packs the weights of a planar convolution, which are not empty and have passed inference.
pub fn filter(weights: &Tensor, attrs: &Attrs) -> Result<Filter> {
    let (dims, groups) = (weights.dims(), attrs.int("group") as usize);
    let (height, width) = (if dims.len() == 4 { dims[2] } else { 1 }, dims[dims.len() - 1]);
    let shape = FilterShape { groups, outputs: dims[0] / groups, inputs: dims[1], height, width };
    require_room(&[groups, 2 * shape.outputs + 3, shape.inputs, height, width])?;
    Ok(Filter::new(weights.as_slice(), shape))
}

fn convolve(call: &Call, x: &Tensor) -> Result<Tensor> {
    let (filter, dims, order) = (filter(call.input(1)?, call.attrs)?, call.dims(0)?, channels_last(x.rank()));
    let window = convolution_window(call.attrs, x.dims(), filter.shape())?;
    let mut product = call.zeros(0)?;
    let epilogue = Epilogue { bias: call.optional(2).map(Tensor::as_slice), ..Epilogue::default() };
    let images = permuted(x, &order)?;
    filter.convolve(images.as_slice(), window, epilogue, product.as_mut_slice());
    let mut result = call.zeros(0)?;
    rearrange(product.as_slice(), &dims, &order, &(0..dims.len()).collect::<Vec<_>>(), result.as_mut_slice());
    Ok(result)
}

fn permuted(x: &Tensor, order: &[usize]) -> Result<Tensor> {
    let mut result = Tensor::zeros(DType::F32, &reordered(x.dims(), order))?;
    rearrange(x.as_slice(), x.dims(), &(0..x.rank()).collect::<Vec<_>>(), order, result.as_mut_slice());
    Ok(result)
}

/// Copies a tensor of shape `dims` whose axes lie in memory in the order `from`, so that they lie in the order `to`.
fn rearrange(data: &[f32], dims: &[usize], from: &[usize], to: &[usize], out: &mut [f32]) {
    let strides = reordered(&strides(dims, from), to);
    kernels::copy_strided(Strided { data, strides: &strides }, &reordered(dims, to), out);
}

pub fn reordered<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| values[axis]).collect()
}

/// The stride of each axis when they lie in memory in `order`. An axis of size 1 gets 0, so that it broadcasts.
pub fn strides(dims: &[usize], order: &[usize]) -> Vec<usize> {
    let (mut strides, mut stride) = (vec![0; dims.len()], 1usize);
    for &axis in order.iter().rev().filter(|&&axis| dims[axis] != 1) {
        (strides[axis], stride) = (stride, stride.saturating_mul(dims[axis]));
    }
    strides
}
