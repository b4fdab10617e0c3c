//! The float32 cases that SIMD kernels compute.

use super::Call;
use super::operands::{
    activation, channels_last, convolution_window, filter, is_planar, reordered, strides,
};
use crate::error::Result;
use crate::graph::Op;
use crate::graph::infer::transpose_order;
use crate::kernels::{self, Epilogue, Strided};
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
        Op::Softmax if call.axis()? == x.rank() - 1 => {
            Some(rows(x.dims()[x.rank() - 1], &kernels::softmax)?)
        }
        Op::InstanceNormalization => {
            let (scales, biases) =
                (call.input(1)?.as_slice::<f32>(), call.input(2)?.as_slice::<f32>());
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
            Some(rows(scale.len(), &|row| {
                kernels::layer_norm(row, scale.as_slice(), bias, epsilon)
            })?)
        }
        op => activation(op, call.attrs, [bound(1), bound(2)])
            .map(|f| rows(x.len(), &|all| f.apply(all)))
            .transpose()?,
    })
}

fn convolve(call: &Call, x: &Tensor) -> Result<Tensor> {
    let (filter, dims, order) =
        (filter(call.input(1)?, call.attrs)?, call.dims(0)?, channels_last(x.rank()));
    let window = convolution_window(call.attrs, x.dims(), filter.shape())?;
    let mut product = call.zeros(0)?;
    let epilogue = Epilogue { bias: call.optional(2).map(Tensor::as_slice), ..Epilogue::default() };
    let images = permuted(x, &order)?;
    filter.convolve(images.as_slice(), window, epilogue, product.as_mut_slice());
    let mut result = call.zeros(0)?;
    rearrange(
        product.as_slice(),
        &dims,
        &order,
        &(0..dims.len()).collect::<Vec<_>>(),
        result.as_mut_slice(),
    );
    Ok(result)
}

fn permuted(x: &Tensor, order: &[usize]) -> Result<Tensor> {
    let mut result = Tensor::zeros(DType::F32, &reordered(x.dims(), order))?;
    rearrange(
        x.as_slice(),
        x.dims(),
        &(0..x.rank()).collect::<Vec<_>>(),
        order,
        result.as_mut_slice(),
    );
    Ok(result)
}

/// Copies a tensor of shape `dims` whose axes lie in memory in the order `from`, so that they lie
/// in the order `to`.
fn rearrange(data: &[f32], dims: &[usize], from: &[usize], to: &[usize], out: &mut [f32]) {
    let strides = reordered(&strides(dims, from), to);
    kernels::copy_strided(Strided { data, strides: &strides }, &reordered(dims, to), out);
}
