//! Nodes and tensors in the forms that kernels take: activations, windows, packed weights and
//! strides.

use crate::buffer::no_memory;
use crate::error::{Result, ensure};
use crate::graph::{Attrs, Dim, Op, window_axes};
use crate::kernels::{self, Activation, Axis, Filter, FilterShape, Matrix, Packed, Window};
use crate::tensor::Tensor;

/// The kernel for a unary operator. `bounds` are those that a Clip has.
pub fn activation(op: Op, attrs: &Attrs, bounds: [Option<f32>; 2]) -> Option<Activation> {
    Some(match op {
        Op::Relu => Activation::RELU,
        Op::Clip if !bounds.iter().flatten().any(|bound| bound.is_nan()) => Activation::Clip {
            low: bounds[0].unwrap_or(f32::NEG_INFINITY),
            high: bounds[1].unwrap_or(f32::INFINITY),
        },
        Op::LeakyRelu => Activation::LeakyRelu { slope: attrs.float("alpha") },
        Op::HardSigmoid => {
            Activation::HardSigmoid { slope: attrs.float("alpha"), offset: attrs.float("beta") }
        }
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
    if kernels::has_room(floats) {
        Ok(())
    } else {
        Err(no_memory((floats as u64).saturating_mul(4)))
    }
}

/// `matrix` must not be empty.
pub fn pack(matrix: Matrix, into: &mut Packed) -> Result<()> {
    if (into.rows(), into.cols()) != (matrix.rows, matrix.cols) {
        require_room(&[matrix.rows, matrix.cols + 3])?;
    }
    into.fill(matrix);
    Ok(())
}

/// Whether a tensor of this rank has one or two spatial axes. Kernels see one axis as an image of
/// one row.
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
    let size =
        |dim: Dim| dim.fixed().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    let mut axes = axes.iter().zip(&dims[2..]).rev().map(|(axis, &input)| Axis {
        input,
        output: size(axis.output),
        kernel: size(axis.kernel),
        stride: axis.stride as usize,
        dilation: axis.dilation as usize,
        pad: size(axis.pad_before),
    });
    let mut next = || {
        axes.next().unwrap_or(Axis {
            input: 1,
            output: 1,
            kernel: 1,
            stride: 1,
            dilation: 1,
            pad: 0,
        })
    };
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

pub fn reordered<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| values[axis]).collect()
}

/// The stride of each axis when they lie in memory in `order`. An axis of size 1 gets 0, so that it
/// broadcasts.
pub fn strides(dims: &[usize], order: &[usize]) -> Vec<usize> {
    let (mut strides, mut stride) = (vec![0; dims.len()], 1usize);
    for &axis in order.iter().rev().filter(|&&axis| dims[axis] != 1) {
        (strides[axis], stride) = (stride, stride.saturating_mul(dims[axis]));
    }
    strides
}
