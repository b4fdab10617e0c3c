use super::number::{Number, in_number_type};
use super::{Call, around};
use crate::buffer::with_room;
use crate::error::{Result, ensure};
use crate::graph::IndexOp;
use crate::graph::attributes::{ScatterElements, ScatterND, ScatterReduction};
use crate::tensor::{DType, Tensor, Walk, contiguous_strides};

/// Runs of `length` elements of the data, by where each starts.
struct Runs {
    starts: Vec<usize>,
    length: usize,
}

pub fn compute(call: &Call, op: &IndexOp) -> Result<Tensor> {
    let x = call.input(0)?;
    let indices = || call.input(1)?.cast(DType::I64);
    // The result is allocated first, since one that is too large has too many runs as well.
    let gathered = |runs: &dyn Fn() -> Result<Runs>| {
        let result = call.zeros(0)?;
        Ok(gather(x, &runs()?, result))
    };
    match *op {
        IndexOp::NonZero => non_zero(x),
        IndexOp::Gather(ref along) => {
            gathered(&|| along_axis(x, &indices()?, call.axis(along.axis)?))
        }
        IndexOp::GatherElements(ref along) => {
            gathered(&|| by_element(x, &indices()?, call.axis(along.axis)?))
        }
        IndexOp::GatherND(ref tuples) => {
            gathered(&|| by_tuple(x, &indices()?, tuples.batch_dims as usize))
        }
        IndexOp::ScatterElements(ScatterElements { axis, reduction }) => {
            let runs = by_element(x, &indices()?, call.axis(axis)?)?;
            in_number_type!(x.dtype(), scatter(call, &runs, reduction))
        }
        IndexOp::ScatterND(ScatterND { reduction }) => {
            in_number_type!(x.dtype(), scatter(call, &by_tuple(x, &indices()?, 0)?, reduction))
        }
    }
}

pub fn position(index: i64, size: usize) -> Result<usize> {
    let size = size as i64;
    ensure!(
        (-size..size).contains(&index),
        InvalidInput,
        "the index {index} is outside an axis of size {size}"
    );
    Ok(if index < 0 { index + size } else { index } as usize)
}

fn along_axis(x: &Tensor, indices: &Tensor, axis: usize) -> Result<Runs> {
    let (outer, size, inner) = around(x.dims(), axis);
    let mut picks = with_room(indices.len())?;
    let mut starts = with_room(outer * indices.len())?;
    for &index in indices.as_slice() {
        picks.push(position(index, size)?);
    }
    (0..outer).for_each(|row| starts.extend(picks.iter().map(|pick| (row * size + pick) * inner)));
    Ok(Runs { starts, length: inner })
}

fn by_element(x: &Tensor, indices: &Tensor, axis: usize) -> Result<Runs> {
    let mut strides = contiguous_strides(x.dims());
    let axis_stride = std::mem::take(&mut strides[axis]) as usize;
    let walk = Walk::new(indices.dims(), [&strides]);
    let (length, [step]) = (walk.run_length as isize, walk.run_strides);
    let bases =
        walk.flat_map(|[start]| (0..length).map(move |index| (start + index * step) as usize));
    let mut starts = with_room(indices.len())?;
    for (base, &index) in bases.zip(indices.as_slice()) {
        starts.push(base + position(index, x.dims()[axis])? * axis_stride);
    }
    Ok(Runs { starts, length: 1 })
}

fn by_tuple(x: &Tensor, indices: &Tensor, batch_axes: usize) -> Result<Runs> {
    let tuple_dims = &indices.dims()[..indices.rank() - 1];
    let depth = indices.dims()[indices.rank() - 1];
    let (addressed, rest) = x.dims()[batch_axes..].split_at(depth);
    let (length, per_batch): (usize, usize) =
        (rest.iter().product(), tuple_dims[batch_axes..].iter().product());
    let values = indices.as_slice::<i64>();
    let count = tuple_dims.iter().product();
    let mut starts = with_room(count)?;
    for tuple in 0..count {
        let mut coordinates = values[tuple * depth..].iter().zip(addressed);
        let flat = coordinates.try_fold(tuple / per_batch, |flat, (&index, &size)| {
            position(index, size).map(|at| flat * size + at)
        });
        starts.push(flat? * length);
    }
    Ok(Runs { starts, length })
}

fn gather(x: &Tensor, runs: &Runs, mut result: Tensor) -> Tensor {
    let size = x.dtype().size();
    if (size, runs.length) == (4, 1) {
        let source = x.as_slice::<u32>();
        result
            .as_mut_slice::<u32>()
            .iter_mut()
            .zip(&runs.starts)
            .for_each(|(slot, &start)| *slot = source[start]);
    } else {
        for (run, start) in
            result.as_mut_slice::<u8>().chunks_mut(runs.length * size).zip(&runs.starts)
        {
            run.copy_from_slice(&x.bytes()[start * size..][..run.len()]);
        }
    }
    result
}

fn scatter<T: Number>(call: &Call, runs: &Runs, reduction: ScatterReduction) -> Result<Tensor> {
    let combine: fn(T, T) -> T = match reduction {
        ScatterReduction::Add => T::plus,
        ScatterReduction::Mul => T::times,
        ScatterReduction::Max => call.refuse_huge_unsigned().map(|()| T::greater_of)?,
        ScatterReduction::Min => call.refuse_huge_unsigned().map(|()| T::lesser_of)?,
        ScatterReduction::None => |_, update| update,
    };
    let mut result = call.input(0)?.copied_as(T::DTYPE)?;
    let updates = call.input(2)?.cast(T::DTYPE)?;
    let values = result.as_mut_slice::<T>();
    for (run, &start) in updates.as_slice::<T>().chunks(runs.length).zip(&runs.starts) {
        values[start..]
            .iter_mut()
            .zip(run)
            .for_each(|(value, &update)| *value = combine(*value, update));
    }
    Ok(result)
}

fn non_zero(x: &Tensor) -> Result<Tensor> {
    let flags = x.cast(DType::Bool)?;
    let flags = flags.bytes();
    let mut found = with_room(flags.iter().filter(|&&flag| flag != 0).count())?;
    found.extend((0..flags.len()).filter(|&index| flags[index] != 0));
    let mut result = Tensor::zeros(DType::I64, &[x.rank(), found.len()])?;
    let rows = result.as_mut_slice::<i64>().chunks_mut(found.len().max(1));
    for ((row, stride), size) in rows.zip(contiguous_strides(x.dims())).zip(x.dims()) {
        row.iter_mut()
            .zip(&found)
            .for_each(|(slot, index)| *slot = (index / stride as usize % size) as i64);
    }
    Ok(result)
}
