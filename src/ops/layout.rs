use super::index::position;
use super::number::{Number, in_number_type};
use super::{Call, around};
use crate::buffer::reserve;
use crate::error::{Result, ensure, error};
use crate::graph::attributes::PadMode;
use crate::graph::infer::{pad_widths, slice_axis, transpose_order};
use crate::graph::{Dim, IndexOp, LayoutOp, Operator, wrap_axes, wrap_axis};
use crate::tensor::{Tensor, contiguous_strides};

pub fn compute(call: &Call, op: &LayoutOp) -> Result<Vec<Tensor>> {
    let x = call.input(0)?;
    let dims = call.dims(0)?;
    Ok(vec![match op {
        LayoutOp::Shape(_) => {
            let sizes = call.outputs[0].elements().unwrap_or_default();
            Tensor::vector(&sizes.into_iter().filter_map(Dim::fixed).collect::<Vec<_>>())
        }
        LayoutOp::Reshape(_) | LayoutOp::Flatten(_) | LayoutOp::Squeeze | LayoutOp::Unsqueeze => {
            x.reshaped(&dims)?
        }
        LayoutOp::Transpose(transpose) => x.permuted(&transpose_order(transpose, x.rank())?)?,
        LayoutOp::ConstantOfShape(constant) => {
            constant.value.as_ref().map_or_else(|| call.zeros(0), |value| filled(value, &dims))?
        }
        LayoutOp::Concat(join) => concat(call, join.axis, &dims)?,
        LayoutOp::Expand if dims == x.dims() => x.clone(),
        LayoutOp::Split(_) | LayoutOp::Slice | LayoutOp::Expand => {
            let copy = |(position, view): (usize, View)| {
                x.strided(&call.dims(position)?, &view.strides, view.offset)
            };
            return views(call, x.dims(), contiguous_strides(x.dims()))?
                .into_iter()
                .enumerate()
                .map(copy)
                .collect();
        }
        LayoutOp::Tile => {
            let mut pairs = Vec::new();
            let mut strides = Vec::new();
            for ((&size, &tiled), stride) in
                x.dims().iter().zip(&dims).zip(contiguous_strides(x.dims()))
            {
                pairs.extend([tiled / size, size]);
                strides.extend([0, stride]);
            }
            x.strided(&pairs, &strides, 0)?.reshaped(&dims)?
        }
        LayoutOp::Pad(padding) => pad(call, padding.mode, x)?,
        LayoutOp::Trilu(trilu) => triangle(call, trilu.upper, x)?,
        LayoutOp::Range => in_number_type!(x.dtype(), range(call, &dims))?,
    }])
}

fn filled(value: &Tensor, dims: &[usize]) -> Result<Tensor> {
    value.reshaped(&[])?.broadcast_to(dims)
}

fn concat(call: &Call, axis: i64, dims: &[usize]) -> Result<Tensor> {
    let mut result = call.zeros(0)?;
    let rows = around(dims, call.axis(axis)?).0;
    let row_bytes = result.bytes().len() / rows;
    let mut filled = 0;
    for part in call.inputs.iter().flatten().filter(|part| !part.is_empty()) {
        let part_bytes = part.bytes().len() / rows;
        for (row, piece) in
            result.as_mut_slice::<u8>().chunks_mut(row_bytes).zip(part.bytes().chunks(part_bytes))
        {
            row[filled..][..part_bytes].copy_from_slice(piece);
        }
        filled += part_bytes;
    }
    Ok(result)
}

/// Where the elements of a result lie in the input.
pub struct View {
    pub strides: Vec<isize>,
    pub offset: usize,
}

/// The results of a Split, a Slice, an Expand or a Gather of one index, whose input has these
/// strides.
pub fn views(call: &Call, own: &[usize], mut strides: Vec<isize>) -> Result<Vec<View>> {
    let dims = call.dims(0)?;
    let mut offset = 0;
    match call.operator {
        Operator::Layout(LayoutOp::Split(split)) => {
            let axis = wrap_axis(split.axis, own.len())?;
            let part = |position| {
                let next = offset + call.dims(position)?[axis] * strides[axis] as usize;
                Ok(View { strides: strides.clone(), offset: std::mem::replace(&mut offset, next) })
            };
            return (0..call.outputs.len()).map(part).collect();
        }
        Operator::Layout(LayoutOp::Expand) => {
            strides
                .iter_mut()
                .zip(own)
                .filter(|(_, size)| **size == 1)
                .for_each(|(stride, _)| *stride = 0);
            strides.splice(..0, vec![0; dims.len() - own.len()]);
        }
        Operator::Index(IndexOp::Gather(gather)) => {
            let axis = wrap_axis(gather.axis, own.len())?;
            offset =
                position(call.input(1)?.to_i64s()[0], own[axis])? * strides.remove(axis) as usize;
        }
        _ => {
            let starts = call.input(1)?.to_i64s();
            let ends = call.input(2)?.to_i64s();
            let axes = call.optional_ints(3).unwrap_or_else(|| (0..starts.len() as i64).collect());
            let steps = call.optional_ints(4).unwrap_or_else(|| vec![1; axes.len()]);
            for (index, axis) in wrap_axes(&axes, own.len())?.into_iter().enumerate() {
                let range = slice_axis(
                    (own[axis] as i64).into(),
                    starts[index].into(),
                    ends[index].into(),
                    steps[index],
                );
                let first = range
                    .and_then(|range| range.first.fixed())
                    .ok_or_else(|| error!(Internal, "a slice is open"))?;
                offset += first.max(0) as usize * strides[axis] as usize;
                strides[axis] *= if dims[axis] > 1 { steps[index] as isize } else { 1 };
            }
        }
    }
    Ok(vec![View { strides, offset }])
}

fn pad(call: &Call, mode: PadMode, x: &Tensor) -> Result<Tensor> {
    let widths = pad_widths(&call.input(1)?.to_i64s(), call.optional_ints(3), x.rank(), 0)?;

    let mut result = x.clone();
    for (axis, (before, after)) in
        widths.into_iter().enumerate().filter(|(_, widths)| *widths != (0, 0))
    {
        let mut dims = result.dims().to_vec();
        let (_, size, inner) = around(&dims, axis);
        dims[axis] = call.dims(0)?[axis];
        let mut padded = call
            .optional(2)
            .map_or_else(|| Tensor::zeros(x.dtype(), &dims), |value| filled(value, &dims))?;
        // Negative pads crop first, and the other modes see only what is left.
        let first = before.saturating_neg().max(0);
        let kept = (size as i64).saturating_sub(first).saturating_add(after.min(0));
        ensure!(
            kept > 0 || mode == PadMode::Constant,
            InvalidInput,
            "an empty axis can only be padded with a constant"
        );
        let length = dims[axis] as i64;
        let start = before.clamp(0, length);
        let end = before.max(0).saturating_add(kept.max(0)).min(length);
        // For each new position that copies an old one: both.
        let mut borders = Vec::new();
        if mode != PadMode::Constant {
            reserve(&mut borders, (length - (end - start)) as usize)?;
            let period = (2 * kept - 2).max(1);
            borders.extend((0..start).chain(end..length).map(|at| {
                let index = at - before.max(0);
                let source = match mode {
                    PadMode::Edge => index.clamp(0, kept - 1),
                    PadMode::Wrap => index.rem_euclid(kept),
                    PadMode::Reflect | PadMode::Constant => {
                        index.rem_euclid(period).min(period - index.rem_euclid(period))
                    }
                };
                (at as usize, (source + first) as usize)
            }));
        }
        let unit = inner * x.dtype().size();
        if kept > 0 && !result.is_empty() {
            let [first, start, end] = [first, start, end].map(|position| position as usize * unit);
            let rows = padded
                .as_mut_slice::<u8>()
                .chunks_mut(dims[axis] * unit)
                .zip(result.bytes().chunks(size * unit));
            for (padded, row) in rows {
                padded[start..end].copy_from_slice(&row[first..][..end - start]);
                for (at, source) in &borders {
                    padded[at * unit..][..unit].copy_from_slice(&row[source * unit..][..unit]);
                }
            }
        }
        result = padded;
    }
    Ok(result)
}

fn triangle(call: &Call, upper: bool, x: &Tensor) -> Result<Tensor> {
    let diagonal = call.optional_ints(1).map_or(0, |diagonal| diagonal[0]);
    let rows = x.dims()[x.rank() - 2];
    let columns = x.dims()[x.rank() - 1];
    let size = x.dtype().size();

    let mut result = x.copied_as(x.dtype())?;
    for (index, row) in result.as_mut_slice::<u8>().chunks_mut(columns * size).enumerate() {
        let border = diagonal
            .saturating_add((index % rows) as i64 + i64::from(!upper))
            .clamp(0, columns as i64);
        let (left, right) = row.split_at_mut(border as usize * size);
        if upper { left } else { right }.fill(0);
    }
    Ok(result)
}

fn range<T: Number>(call: &Call, dims: &[usize]) -> Result<Tensor> {
    let operand =
        |position| -> Result<T> { Ok(call.input(position)?.cast(T::DTYPE)?.as_slice()[0]) };
    let start = operand(0)?;
    let step = operand(2)?;
    let mut result = Tensor::zeros(T::DTYPE, dims)?;
    if !T::DTYPE.is_float() {
        // Sums of integers are exact, so no product is needed.
        let mut next = start;
        for slot in result.as_mut_slice::<T>() {
            *slot = next;
            next = next.plus(step);
        }
        return Ok(result);
    }
    for (index, slot) in result.as_mut_slice::<T>().iter_mut().enumerate() {
        *slot = start.plus(step.times(T::from_f64(index as f64)));
    }
    Ok(result)
}
