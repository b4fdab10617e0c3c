use super::{Query, replaced, same_shape, same_size};
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::{Reshape, Split, Transpose};
use crate::graph::fact::MAX_SYMBOLIC_ELEMENTS;
use crate::graph::{Dim, Fact, LayoutOp, broadcast_shapes, wrap_axes, wrap_axis};
use crate::sorting::sort;
use crate::tensor::DType;

/// Slice bounds beyond this mean "to the end": no tensor is so long.
const OPEN_END: i64 = 1 << 52;

pub fn infer(query: &mut Query, op: &LayoutOp) -> Result<Vec<Fact>> {
    let x = query.input(0)?;
    let same_elements = |shape| x.with_shape(shape).with_elements(x.elements());
    Ok(vec![match op {
        LayoutOp::Shape(shape) => {
            let rank = x.rank() as i64;
            let clamp =
                |bound: i64| if bound < 0 { bound + rank } else { bound }.clamp(0, rank) as usize;
            let start = shape.start;
            let end = shape.end.unwrap_or(rank);
            let sizes = x.shape.get(clamp(start)..clamp(end)).unwrap_or_default();
            Fact::fixed(DType::I64, &[sizes.len()]).with_elements(Some(sizes.to_vec()))
        }
        LayoutOp::Reshape(attributes) => same_elements(reshape(query, attributes, x)?),
        LayoutOp::Flatten(flatten) => {
            let is_at_end = flatten.axis == x.rank() as i64;
            let axis = if is_at_end { x.rank() } else { wrap_axis(flatten.axis, x.rank())? };
            x.with_shape(vec![Dim::product(&x.shape[..axis]), Dim::product(&x.shape[axis..])])
        }
        LayoutOp::Squeeze => same_elements(squeeze(query, x)?),
        LayoutOp::Unsqueeze => {
            let axes = query.constant_ints(1)?.unwrap_or_default();
            let mut axes = wrap_axes(&axes, x.rank() + axes.len())?;
            sort(&mut axes);
            let mut shape = x.shape.clone();
            axes.into_iter().for_each(|axis| shape.insert(axis, 1.into()));
            same_elements(shape)
        }
        LayoutOp::Transpose(transpose) => x.with_shape(
            transpose_order(transpose, x.rank())?.iter().map(|&axis| x.shape[axis]).collect(),
        ),
        LayoutOp::Expand => same_elements(broadcast_shapes(&x.shape, &query.elements(1)?)?),
        LayoutOp::Concat(join) => concat(query, wrap_axis(join.axis, x.rank())?, x)?,
        LayoutOp::Split(attributes) => return split(query, attributes, x),
        LayoutOp::Slice => slice(query, x)?,
        LayoutOp::Tile => {
            let repeats = query.elements(1)?;
            ensure!(repeats.len() == x.rank(), InvalidInput, "it needs one count per axis");
            x.with_shape(x.shape.iter().zip(repeats).map(|(&size, count)| size * count).collect())
        }
        LayoutOp::Pad(_) => {
            query.require_scalars([2])?;
            let widths =
                pad_widths(&query.elements(1)?, query.constant_ints(3)?, x.rank(), Dim::Fixed(0))?;
            let shape =
                x.shape.iter().zip(widths).map(|(&size, (before, after))| size + before + after);
            Fact::new(query.common_dtype([0, 2])?, shape.collect())
        }
        LayoutOp::Trilu(_) => query.require_scalars([1]).and(query.input_of_rank(0, 2))?.like(),
        LayoutOp::ConstantOfShape(filled) => {
            let value = filled.value.as_ref();
            ensure!(
                value.is_none_or(|value| value.len() == 1),
                InvalidInput,
                "the value must have one element"
            );
            Fact::new(value.map_or(DType::F32, |value| value.dtype()), query.elements(0)?)
        }
        LayoutOp::Range => Fact::new(query.common_dtype(0..3)?, vec![range_length(query)?]),
    }])
}

pub fn transpose_order(transpose: &Transpose, rank: usize) -> Result<Vec<usize>> {
    match &transpose.perm[..] {
        [] => Ok((0..rank).rev().collect()),
        order if order.len() == rank => wrap_axes(order, rank),
        order => bail!(InvalidInput, "{order:?} is not an order of {rank} axes"),
    }
}

/// What Pad adds before and after each axis.
pub fn pad_widths<T: Copy>(
    pads: &[T],
    axes: Option<Vec<i64>>,
    rank: usize,
    zero: T,
) -> Result<Vec<(T, T)>> {
    let axes = axes.map_or_else(|| Ok((0..rank).collect()), |axes| wrap_axes(&axes, rank))?;
    ensure!(pads.len() == 2 * axes.len(), InvalidInput, "it needs two pads per axis");
    let mut widths = vec![(zero, zero); rank];
    axes.iter()
        .enumerate()
        .for_each(|(index, &axis)| widths[axis] = (pads[index], pads[axes.len() + index]));
    Ok(widths)
}

fn reshape(query: &mut Query, reshape: &Reshape, x: &Fact) -> Result<Vec<Dim>> {
    let requested = query.elements(1)?;
    if query.input(1)?.elements().is_none() {
        return Ok(requested.iter().map(|_| query.symbols.size()).collect());
    }
    let mut shape = requested.clone();
    if !reshape.allowzero {
        shape
            .iter_mut()
            .zip(&x.shape)
            .filter(|(size, _)| **size == 0)
            .for_each(|(size, &own)| *size = own);
    }
    if let Some(open) = shape.iter().position(|&size| size == -1) {
        let known = Dim::product(&replaced(&shape, open, &[]));
        ensure!(known != 0, InvalidInput, "the -1 in the shape {requested:?} could be any size");
        shape[open] = x.len().floor_div(known);
    }
    let keeps_count = same_size(x.len(), Dim::product(&shape)).is_ok();
    ensure!(keeps_count, InvalidInput, "the shape {:?} cannot become {requested:?}", x.shape);
    Ok(shape)
}

fn squeeze(query: &Query, x: &Fact) -> Result<Vec<Dim>> {
    let Some(axes) = query.constant_ints(1)? else {
        ensure!(x.dims().is_some(), Undecided, "the rank of the result depends on a dynamic size");
        return Ok(x.shape.iter().copied().filter(|&size| size != 1).collect());
    };
    let axes = wrap_axes(&axes, x.rank())?;
    axes.iter().try_for_each(|&axis| same_size(x.shape[axis], 1.into()).map(drop))?;
    Ok((0..x.rank()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape[axis]).collect())
}

fn concat(query: &Query, axis: usize, first: &Fact) -> Result<Fact> {
    let mut others = replaced(&first.shape, axis, &[]);
    let mut total = Dim::Fixed(0);
    let mut elements = Some(Vec::<Dim>::new());
    for position in 0..query.inputs.len() {
        let part = query.input_of_rank(position, axis + 1)?;
        others = same_shape(&others, &replaced(&part.shape, axis, &[]))?;
        total = total + part.shape[axis];
        elements.take_if(|all| all.len() > MAX_SYMBOLIC_ELEMENTS);
        elements = elements.and_then(|all| Some([all, part.elements()?].concat()));
    }
    others.insert(axis, total);
    Ok(Fact::new(query.common_dtype(0..query.inputs.len())?, others).with_elements(elements))
}

fn split(query: &mut Query, split: &Split, x: &Fact) -> Result<Vec<Fact>> {
    let axis = wrap_axis(split.axis, x.rank())?;
    let count = query.output_count as i64;
    let stated = split.num_outputs.unwrap_or(count);
    ensure!(stated == count, InvalidInput, "num_outputs is {stated}, but it has {count} outputs");
    let sizes = match query.optional(1) {
        Some(sizes) => match sizes.tensor().filter(|sizes| sizes.len() == query.output_count) {
            Some(sizes) => sizes.to_i64s().into_iter().map(Dim::Fixed).collect(),
            None => query.elements(1)?,
        },
        None => {
            let part = x.shape[axis].ceil_div(count.max(1));
            (1..=count)
                .map(|index| if index < count { part } else { x.shape[axis] - part * (count - 1) })
                .collect()
        }
    };
    ensure!(sizes.len() == query.output_count, InvalidInput, "it needs one size per output");
    same_size(sizes.iter().fold(0.into(), |sum: Dim, &size| sum + size), x.shape[axis])?;
    Ok(sizes.into_iter().map(|size| x.with_shape(replaced(&x.shape, axis, &[size]))).collect())
}

pub struct SliceAxis {
    pub first: Dim,
    pub count: Dim,
}

/// Resolves a slice's bounds against the size of its axis. `None` if the sign of a bound is not
/// known.
pub fn slice_axis(size: Dim, start: Dim, end: Dim, step: i64) -> Option<SliceAxis> {
    let resolve = |bound: Dim, least: i64, most: Dim| match bound.is_at_least(0)? {
        true if bound.is_at_least(OPEN_END) == Some(true) => Some(most),
        true => Some(bound.at_most(most)),
        false if bound.is_at_least(-OPEN_END) == Some(false) => {
            Some(Dim::Fixed(least).at_most(most))
        }
        false => Some((bound + size).at_least(least).at_most(most)),
    };
    let (first, length) = if step > 0 {
        let first = resolve(start, 0, size)?;
        (first, resolve(end, 0, size)? - first)
    } else {
        let first = resolve(start, 0, size - 1)?;
        (first, first - resolve(end, -1, size - 1)?)
    };
    Some(SliceAxis {
        first,
        count: length.at_least(0).ceil_div(step.saturating_abs().min(OPEN_END)),
    })
}

fn slice(query: &mut Query, x: &Fact) -> Result<Fact> {
    let starts = query.elements(1)?;
    let ends = query.elements(2)?;
    let axes = wrap_axes(
        &query.constant_ints(3)?.unwrap_or_else(|| (0..starts.len() as i64).collect()),
        x.rank(),
    )?;
    let steps =
        if query.optional(4).is_some() { query.elements(4)? } else { vec![1.into(); axes.len()] };
    ensure!(
        [starts.len(), ends.len(), steps.len()] == [axes.len(); 3],
        InvalidInput,
        "it needs one range per axis"
    );
    ensure!(!steps.contains(&Dim::Fixed(0)), InvalidInput, "a step cannot be 0");
    let mut shape = x.shape.clone();
    let mut elements = x.elements();
    for (index, axis) in axes.into_iter().enumerate() {
        let step = steps[index].fixed();
        let range = step.and_then(|step| slice_axis(shape[axis], starts[index], ends[index], step));
        shape[axis] = range.as_ref().map_or_else(|| query.symbols.size(), |range| range.count);
        elements = elements.zip(range).and_then(|(all, range)| {
            let pick =
                |index: i64| all.get((range.first.fixed()? + index * step?) as usize).copied();
            (0..range.count.fixed()?).map(pick).collect()
        });
    }
    Ok(x.with_shape(shape).with_elements(elements))
}

fn range_length(query: &mut Query) -> Result<Dim> {
    query.require_scalars(0..3)?;
    let operands = [query.input(0)?, query.input(1)?, query.input(2)?];
    ensure!(operands[2].number() != Some(0.0), InvalidInput, "the step cannot be 0");
    if let [Some(start), Some(limit), Some(step)] = operands.map(|fact| fact.elements()?.pop()) {
        return Ok((limit - start).ceil_div(step).at_least(0));
    }
    Ok(match operands.map(Fact::number) {
        [Some(start), Some(limit), Some(step)] => {
            Dim::Fixed(((limit - start) / step).ceil().max(0.0) as i64)
        }
        _ => query.symbols.size(),
    })
}
