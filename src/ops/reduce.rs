use std::cmp::Ordering;

use super::number::{Number, in_number_type};
use super::{Call, around};
use crate::buffer::with_room;
use crate::error::Result;
use crate::graph::attributes::{Cumulative, Reduce};
use crate::graph::infer::reduced_axes;
use crate::graph::{Op, ReduceOp, wrap_axis};
use crate::sorting::sort_by;
use crate::tensor::{DType, Tensor, Walk, contiguous_strides};

pub fn compute(call: &Call, op: &ReduceOp) -> Result<Vec<Tensor>> {
    let x = call.input(0)?;
    if !matches!(call.op(), Op::ReduceSum | Op::ReduceProd | Op::CumSum | Op::CumProd) {
        call.refuse_huge_unsigned()?;
    }
    match op {
        ReduceOp::ArgMax(arg) | ReduceOp::ArgMin(arg) => {
            let ranking = Ranking {
                axis: call.axis(arg.axis)?,
                count: 1,
                descends: call.op() == Op::ArgMax,
                nan_first: true,
                last_first: arg.select_last_index,
            };
            Ok(in_number_type!(x.dtype(), rank_values(call, x, ranking))?.split_off(1))
        }
        ReduceOp::TopK(top) => {
            let axis = call.axis(top.axis)?;
            let ranking = Ranking {
                axis,
                count: call.dims(0)?[axis],
                descends: top.largest,
                nan_first: top.largest,
                last_first: false,
            };
            in_number_type!(x.dtype(), rank_values(call, x, ranking))
        }
        ReduceOp::CumSum(scan) | ReduceOp::CumProd(scan) => Ok(vec![match x.dtype().is_float() {
            true => accumulate::<f64>(call, scan, x)?,
            false => accumulate::<i64>(call, scan, x)?,
        }]),
        ReduceOp::ReduceSum(attributes)
        | ReduceOp::ReduceMean(attributes)
        | ReduceOp::ReduceProd(attributes)
        | ReduceOp::ReduceMax(attributes)
        | ReduceOp::ReduceMin(attributes) => {
            Ok(vec![in_number_type!(x.dtype(), reduce(call, attributes, x))?])
        }
    }
}

/// Folds `x` into a result that starts as `start`. Floats accumulate in `f64`, so that long sums
/// stay accurate.
fn fold<T: Number, A: Number>(
    x: &Tensor,
    kept: &[usize],
    start: A,
    step: impl Fn(A, T) -> A,
) -> Result<Tensor> {
    let mut result = Tensor::zeros(A::DTYPE, kept)?;
    let walk =
        Walk::new(x.dims(), [&contiguous_strides(x.dims()), &result.broadcast_strides(kept.len())]);
    let (length, [_, result_step]) = (walk.run_length, walk.run_strides);
    let source = x.as_slice::<T>();
    let totals = result.as_mut_slice::<A>();
    totals.fill(start);
    for [from, to] in walk {
        let run = &source[from as usize..][..length];
        let totals = &mut totals[to as usize..];
        if result_step == 0 {
            totals[0] = run.iter().fold(totals[0], |total, &value| step(total, value));
        } else {
            totals.iter_mut().zip(run).for_each(|(total, &value)| *total = step(*total, value));
        }
    }
    Ok(result)
}

fn reduce<T: Number>(call: &Call, attributes: &Reduce, input: &Tensor) -> Result<Tensor> {
    let dtype = input.dtype();
    let x = &input.cast(T::DTYPE)?;
    let axes = reduced_axes(attributes, call.optional_ints(1), x.rank())?;
    let kept: Vec<usize> =
        (0..x.rank()).map(|axis| if axes.contains(&axis) { 1 } else { x.dims()[axis] }).collect();
    let (least, most) = match dtype.is_float() {
        true => (f64::NEG_INFINITY, f64::INFINITY),
        false => (dtype.integer_range().0 as f64, dtype.max_value()),
    };
    let (start, step): (T, fn(T, T) -> T) = match call.op() {
        Op::ReduceMax => (T::from_f64(least), T::greater_of),
        Op::ReduceMin => (T::from_f64(most), T::lesser_of),
        Op::ReduceProd => (T::ONE, T::times),
        Op::ReduceSum if !dtype.is_float() => (T::ZERO, T::plus),
        _ => {
            let mut sums = fold(x, &kept, 0.0, |sum: f64, value: T| sum + value.as_f64())?;
            if call.op() == Op::ReduceMean {
                let count = axes.iter().map(|&axis| x.dims()[axis] as f64).product::<f64>();
                sums.as_mut_slice::<f64>().iter_mut().for_each(|sum| *sum /= count);
            }
            return sums.reshaped(&call.dims(0)?);
        }
    };
    fold(x, &kept, start, step)?.reshaped(&call.dims(0)?)
}

fn accumulate<T: Number>(call: &Call, scan: &Cumulative, x: &Tensor) -> Result<Tensor> {
    let (_, size, inner) = around(x.dims(), wrap_axis(call.input(1)?.to_i64s()[0], x.rank())?);
    let &Cumulative { exclusive, reverse } = scan;
    let is_product = call.op() == Op::CumProd;
    let mut result = x.copied_as(T::DTYPE)?;
    for block in result.as_mut_slice::<T>().chunks_mut(size * inner) {
        for lane in 0..inner {
            let mut total = if is_product { T::ONE } else { T::ZERO };
            for step in 0..size {
                let slot = &mut block[if reverse { size - 1 - step } else { step } * inner + lane];
                let next = if is_product { total.times(*slot) } else { total.plus(*slot) };
                *slot = if exclusive { total } else { next };
                total = next;
            }
        }
    }
    Ok(result)
}

/// How TopK orders an axis. ArgMax and ArgMin are its first index.
struct Ranking {
    axis: usize,
    count: usize,
    descends: bool,
    /// NaN ranks above everything, but ArgMin too finds it first.
    nan_first: bool,
    last_first: bool,
}

/// Gives the values and their indices.
fn rank_values<T: Number>(call: &Call, x: &Tensor, ranking: Ranking) -> Result<Vec<Tensor>> {
    let Ranking { axis, count, descends, nan_first, last_first } = ranking;
    let dims = call.dims(0)?;
    let (_, size, inner) = around(x.dims(), axis);
    let order = |a: &(T, usize), b: &(T, usize)| {
        let flip = |order: Ordering, flipped: bool| if flipped { order.reverse() } else { order };
        let by_value = a.0.partial_cmp(&b.0).map(|order| flip(order, descends));
        by_value
            .unwrap_or(flip(a.0.is_nan().cmp(&b.0.is_nan()), nan_first))
            .then(flip(a.1.cmp(&b.1), last_first))
    };
    let source = x.cast(T::DTYPE)?;
    let mut values = Tensor::zeros(T::DTYPE, &dims)?;
    let mut indices = Tensor::zeros(DType::I64, &dims)?;
    let value_slots = values.as_mut_slice::<T>();
    let index_slots = indices.as_mut_slice::<i64>();
    let mut lane_values = with_room(if count == 1 { 1 } else { size })?;
    for (row, block) in source.as_slice::<T>().chunks(size * inner).enumerate() {
        for lane in 0..inner {
            let lane_entries = block[lane..].iter().copied().step_by(inner).zip(0..);
            lane_values.clear();
            if count == 1 {
                lane_values.extend(lane_entries.min_by(order));
            } else {
                lane_values.extend(lane_entries);
                sort_by(&mut lane_values, order);
            }
            for (place, &(value, index)) in lane_values[..count].iter().enumerate() {
                let slot = (row * count + place) * inner + lane;
                (value_slots[slot], index_slots[slot]) = (value, index as i64);
            }
        }
    }
    Ok(vec![values, indices])
}
