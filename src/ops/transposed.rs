//! ConvTranspose: a matrix product gives what each input element adds at each tap, and those planes
//! are added up.

use super::number::{Number, in_number_type};
use super::{Call, apply};
use crate::error::Result;
use crate::graph::attributes::ConvTranspose;
use crate::graph::{Dim, ProductOp, WindowAxis};
use crate::tensor::Tensor;

/// How many products are held at once, unless one filter of each group needs more.
const BLOCK: usize = 1 << 22;

pub fn compute(call: &Call, transposed: &ConvTranspose) -> Result<Tensor> {
    in_number_type!(call.input(0)?.dtype(), convolve(call, transposed))
}

fn convolve<T: Number>(call: &Call, transposed: &ConvTranspose) -> Result<Tensor> {
    let x = call.input(0)?.cast(T::DTYPE)?;
    let weight = call.input(1)?.cast(T::DTYPE)?;
    let dims = call.dims(0)?;
    let sizes = &x.dims()[2..];
    let kernel = &weight.dims()[2..];
    let axes = transposed.axes(&Dim::list(sizes), &Dim::list(kernel))?;
    let [area, taps, output_area] =
        [sizes, kernel, &dims[2..]].map(|sizes| sizes.iter().product::<usize>());
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let slots = result.as_mut_slice::<T>();
    if let Some(bias) = call.optional(2) {
        let bias = bias.cast(T::DTYPE)?;
        slots
            .chunks_mut(output_area)
            .zip(bias.as_slice().iter().cycle())
            .for_each(|(plane, &bias)| plane.fill(bias));
    }
    if x.is_empty() || weight.is_empty() {
        return Ok(result);
    }
    let groups = transposed.conv.group as usize;
    let filters = weight.dims()[1];
    let channels = x.dims()[1] / groups;
    let images = dims[0] * groups;
    let inputs = x.reshaped(&[dims[0], groups, channels, area])?;
    let block = (BLOCK / (images * area).saturating_mul(taps)).max(1);
    for first in (0..filters).step_by(block) {
        let count = block.min(filters - first);
        let strides = [channels * filters * taps, 1, filters * taps].map(|stride| stride as isize);
        let rows = weight.strided(&[groups, count * taps, channels], &strides, first * taps)?;
        let products = apply(ProductOp::MatMul, &[&rows, &inputs])?;
        for (index, plane) in products.as_slice::<T>().chunks(area).enumerate() {
            let filter = index / taps / count * filters + first + index / taps % count;
            add_at_tap(
                &mut slots[filter * output_area..][..output_area],
                plane,
                &axes,
                sizes,
                index % taps,
                taps,
            );
        }
    }
    Ok(result)
}

/// `tap` counts through the `taps` of the kernel along `axes`, in row-major order.
fn add_at_tap<T: Number>(
    out: &mut [T],
    plane: &[T],
    axes: &[WindowAxis],
    sizes: &[usize],
    tap: usize,
    taps: usize,
) {
    let axis = axes[0];
    let size = sizes[0];
    let [kernel, output, pad] =
        [axis.kernel, axis.output, axis.pad_before].map(|dim| dim.fixed().unwrap_or(1));
    let inner_taps = taps / kernel as usize;
    let offset = (tap / inner_taps) as i64 * axis.dilation - pad;
    let skipped = ((axis.stride - 1 - offset) / axis.stride).clamp(0, size as i64);
    let start = (offset + skipped * axis.stride).clamp(0, output) as usize;
    let skipped = skipped as usize;
    let stride = axis.stride as usize;
    if axes.len() == 1 {
        for (slots, &value) in out[start..].chunks_mut(stride).zip(&plane[skipped..]) {
            slots[0] = slots[0].plus(value);
        }
        return;
    }
    let lines = out.chunks_mut(out.len() / output as usize).skip(start).step_by(stride);
    for (out, line) in lines.zip(plane.chunks(plane.len() / size).skip(skipped)) {
        add_at_tap(out, line, &axes[1..], &sizes[1..], tap % inner_taps, inner_taps);
    }
}
