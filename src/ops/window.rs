//! Convolution and pooling over any number of spatial axes.

use super::number::{Number, in_number_type};
use super::{Call, apply, transposed};
use crate::buffer::reserve;
use crate::error::Result;
use crate::graph::attributes::{Conv, Pool};
use crate::graph::{Dim, ProductOp, WindowAxis, WindowOp, attrs};
use crate::kernels::is_cancelled;
use crate::tensor::{DType, Tensor};

/// How many elements of patches a convolution holds at once, unless one place needs more.
const BLOCK: usize = 1 << 20;

pub fn compute(call: &Call, op: &WindowOp) -> Result<Vec<Tensor>> {
    let x = call.input(0)?;
    match op {
        WindowOp::Conv(conv) => Ok(vec![in_number_type!(x.dtype(), convolve(call, conv, x))?]),
        WindowOp::ConvTranspose(conv) => Ok(vec![transposed::compute(call, conv)?]),
        WindowOp::MaxPool(max) => {
            pool(call, &max.pool, Pooling::Max { column_major: max.column_major })
        }
        WindowOp::AveragePool(average) => pool(
            call,
            &average.pool,
            Pooling::Average { counts_padding: average.count_include_pad },
        ),
        WindowOp::GlobalAveragePool => {
            let sizes: Vec<i64> = x.dims()[2..].iter().map(|&size| size as i64).collect();
            let whole = Pool::read(&attrs!(kernel_shape = sizes))?;
            pool(call, &whole, Pooling::Average { counts_padding: false })
        }
    }
}

#[derive(Clone, Copy)]
enum Pooling {
    Max { column_major: bool },
    Average { counts_padding: bool },
}

/// The elements that the window covers at one of its places.
#[derive(Default)]
struct Place {
    /// Pairs of an index into the kernel and an index into the input's plane, in row-major order.
    taps: Vec<(usize, usize)>,
    /// How many taps lie in the input or its padding. `ceil_mode` can push some beyond both.
    padded_count: usize,
}

/// Visits the window's places in row-major order.
fn for_each_place(
    call: &Call,
    spatial: &[usize],
    axes: &[WindowAxis],
    visit: &mut dyn FnMut(usize, &Place) -> Result<()>,
) -> Result<()> {
    let outputs = call.dims(0)?.split_off(2);
    let mut place = Place::default();
    let mut previous = Vec::new();
    for index in (0..outputs.iter().product()).take_while(|_| !is_cancelled()) {
        place.taps.clear();
        place.taps.push((0, 0));
        place.padded_count = 1;
        for (position, axis) in axes.iter().enumerate() {
            let size = spatial[position];
            let taps = axis.kernel.fixed().unwrap_or(0) as usize;
            let coordinate =
                index / outputs[position + 1..].iter().product::<usize>() % outputs[position];
            let first = coordinate as i64 * axis.stride - axis.pad_before.fixed().unwrap_or(0);
            // Counted and not searched, since a window may be far wider than the input.
            let taps_before = |end: i64| {
                ((end - first + axis.dilation - 1) / axis.dilation).clamp(0, taps as i64) as usize
            };
            let padded_end = size as i64 + axis.pad_after.fixed().unwrap_or(0);
            place.padded_count = place.padded_count.saturating_mul(taps_before(padded_end));
            let inside = (taps_before(0)..taps_before(size as i64))
                .map(|tap| (tap, first + tap as i64 * axis.dilation));
            std::mem::swap(&mut place.taps, &mut previous);
            place.taps.clear();
            reserve(&mut place.taps, previous.len() * inside.len())?;
            for &(outer_tap, outer_at) in &previous {
                place.taps.extend(inside.clone().map(|(tap, at)| {
                    (outer_tap.wrapping_mul(taps).wrapping_add(tap), outer_at * size + at as usize)
                }));
            }
        }
        visit(index, &place)?;
    }
    Ok(())
}

/// Multiplies the patches under a block of places by the weights.
fn convolve<T: Number>(call: &Call, conv: &Conv, x: &Tensor) -> Result<Tensor> {
    let x = x.cast(T::DTYPE)?;
    let weight = call.input(1)?.cast(T::DTYPE)?;
    let dims = call.dims(0)?;
    let bias = call
        .optional(2)
        .map_or_else(|| Tensor::zeros(T::DTYPE, &dims[1..2]), |bias| bias.cast(T::DTYPE))?;
    let [area, kernel_area, places] =
        [x.dims(), weight.dims(), &dims].map(|dims| dims[2..].iter().product::<usize>());
    let groups = conv.group as usize;
    let channels = weight.dims()[1];
    let filters = dims[1] / groups;
    let depth = channels * kernel_area;
    let matrices = weight.clone().reshaped(&[groups, filters, depth])?.permuted(&[0, 2, 1])?;
    let block = (BLOCK / (dims[0] * groups).saturating_mul(depth.max(filters))).clamp(1, places);
    let mut patches = Tensor::zeros(T::DTYPE, &[dims[0], groups, block, depth])?;
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let axes = conv.window.axes(&Dim::list(&x.dims()[2..]), &Dim::list(&weight.dims()[2..]))?;
    for_each_place(call, &x.dims()[2..], &axes, &mut |index, place| {
        let row = index % block;
        let slots = patches.as_mut_slice::<T>();
        for (plane, input) in x.as_slice::<T>().chunks(area.max(1)).enumerate() {
            let patch = &mut slots
                [(plane / channels * block + row) * depth + plane % channels * kernel_area..];
            patch[..kernel_area].fill(T::ZERO);
            place.taps.iter().for_each(|&(tap, at)| patch[tap] = input[at]);
        }
        if row + 1 < block && index + 1 < places {
            return Ok(());
        }
        let products = apply(ProductOp::MatMul, &[&patches, &matrices])?;
        for (plane, out) in result.as_mut_slice::<T>().chunks_mut(places).enumerate() {
            let sums = products.as_slice::<T>()
                [plane / filters * block * filters + plane % filters..]
                .iter();
            let bias = bias.as_slice::<T>()[plane % dims[1]];
            out[index - row..=index]
                .iter_mut()
                .zip(sums.step_by(filters))
                .for_each(|(slot, sum)| *slot = sum.plus(bias));
        }
        Ok(())
    })?;
    Ok(result)
}

fn pool(call: &Call, pool: &Pool, pooling: Pooling) -> Result<Vec<Tensor>> {
    let x = call.input(0)?.cast(DType::F64)?;
    let spatial = &x.dims()[2..];
    let dims = call.dims(0)?;
    let axes = pool.axes(&Dim::list(spatial))?;
    let (input_area, output_area): (usize, usize) =
        (spatial.iter().product(), dims[2..].iter().product());

    let mut values = Tensor::zeros(DType::F64, &dims)?;
    let mut indices = Tensor::zeros(DType::I64, &dims)?;
    let value_slots = values.as_mut_slice::<f64>();
    let index_slots = indices.as_mut_slice::<i64>();
    for_each_place(call, spatial, &axes, &mut |index, place| {
        for plane in 0..dims[0] * dims[1] {
            let input = &x.as_slice::<f64>()[plane * input_area..];
            let slot = plane * output_area + index;
            let covered = place.taps.iter().map(|&(_, at)| (input[at], at));
            match pooling {
                Pooling::Max { column_major } => {
                    let peak = covered.reduce(|best, next| {
                        if next.0 > best.0 || next.0.is_nan() { next } else { best }
                    });
                    let (value, at) = peak.unwrap_or((f64::NEG_INFINITY, 0));
                    let at = if column_major { transposed_index(at, spatial) } else { at };
                    (value_slots[slot], index_slots[slot]) =
                        (value, (plane * input_area + at) as i64);
                }
                Pooling::Average { counts_padding } => {
                    let count = if counts_padding { place.padded_count } else { place.taps.len() };
                    value_slots[slot] = covered.map(|tap| tap.0).sum::<f64>() / count as f64;
                }
            }
        }
        Ok(())
    })?;
    Ok(vec![values, indices])
}

/// A row-major index into `sizes`, as a column-major one.
fn transposed_index(index: usize, sizes: &[usize]) -> usize {
    sizes
        .iter()
        .rev()
        .fold((0, index), |(result, rest), &size| {
            (result * size + rest % size.max(1), rest / size.max(1))
        })
        .0
}
