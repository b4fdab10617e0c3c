//! Operators that make, reshape, cut and join tensors.

use super::Old;
use crate::build::{Iteration, Loop, Operand, Val, emit};
use crate::graph::infer::{pad_widths, slice_axis};
use crate::graph::{Dim, Fact, Op, attrs};
use crate::tensor::DType::{self, I64};

/// A longer range of fixed length is the sum of two short ones, to keep the file small.
const MAX_STORED_RANGE: i64 = 512;

pub fn form(old: Old) -> Option<Vec<Val>> {
    let x = old.input(0)?;
    let opset = old.opset;
    let attrs = &old.node.attrs;
    Some(vec![match old.node.op {
        Op::Split => return split(old, x),
        Op::Shape if opset < 15 && (attrs.flag("start") || attrs.get("end").is_some()) => {
            let ends = [attrs.int("start"), attrs.optional_int("end").unwrap_or(i64::MAX)];
            emit(
                Op::Slice,
                attrs!(),
                &[x.unary(Op::Shape), Val::ints(&ends[..1]), Val::ints(&ends[1..])],
            )
        }
        Op::Reshape if opset < 14 && attrs.flag("allowzero") => reshape(old, x)?,
        Op::Flatten if opset < 9 && !x.dtype().is_float() => x.reshape(&old.output().shape()),
        Op::ConstantOfShape if opset < 9 => {
            let value = attrs
                .tensor("value")
                .map_or(0.0.to_val(DType::F32), |value| Val::constant(value.clone()));
            emit(Op::Expand, attrs!(), &[value.reshape(&[]), x])
        }
        Op::Slice if opset < 10 => slice(old, x)?,
        // This version's shape inference keeps a dynamic size as it is, unless it cannot read the
        // bounds.
        Op::Slice if opset == 10 && old.is_constant(1) && old.is_constant(2) => {
            let axes = old.ints(3).unwrap_or_else(|| x.all_axes());
            let size =
                axes.into_iter().map(|axis| x.size(axis)).find(|size| size.fixed().is_none())?;
            return Some(old.with_input(
                1,
                old.input(1)? + size.to_val(I64).less(0).cast(old.input(1)?.dtype()),
            ));
        }
        Op::Pad => pad(old, x)?,
        Op::Range if opset < 11 => {
            let [start, limit, step] =
                [x, old.input(1)?, old.input(2)?].map(|operand| operand.reshape(&[]));
            let count = match old.output().size(0) {
                fixed @ Dim::Fixed(_) => fixed,
                _ if x.dtype().is_float() => {
                    ((limit - start) / step).ceil().cast(I64).item().at_least(0)
                }
                _ => (limit.item() - start.item()).ceil_div(step.item()).at_least(0),
            };
            iota(count, opset).cast(x.dtype()) * step + start
        }
        Op::Trilu if opset < 14 => {
            let offset = x.positions(-1) - x.positions(-2);
            let diagonal = old.input(1).map_or(offset.scalar(0), |diagonal| diagonal.reshape(&[]));
            x.fill_where(
                if attrs.flag("upper") { offset.less(diagonal) } else { offset.greater(diagonal) },
                0,
            )
        }
        _ => return None,
    }])
}

fn iota(count: Dim, opset: i64) -> Val {
    let stored = |count: i64| Val::ints(&(0..count).collect::<Vec<_>>());
    let numbers = match count.fixed() {
        Some(count) if count <= MAX_STORED_RANGE => stored(count),
        Some(_) => {
            let starts = iota(count.ceil_div(MAX_STORED_RANGE), opset) * MAX_STORED_RANGE;
            (starts.unsqueeze(1) + stored(MAX_STORED_RANGE)).ravel().narrow(0, 0, count)
        }
        None if opset >= 9 => Val::full(&[count], true, DType::Bool).non_zero().squeeze(0),
        // The first Loop must carry a value.
        None => {
            Loop { trips: Some(count.to_val(I64)), carried: vec![0.to_val(I64)], ..Loop::default() }
                .build(|_, _, next| Iteration {
                    condition: None,
                    carried: vec![next[0] + 1],
                    scanned: next,
                })[1]
        }
    };
    numbers.assume_shape(&[count])
}

/// A 0 in the target now copies a size, so a size that may well be 0 must not be there.
fn reshape(old: Old, x: Val) -> Option<Val> {
    let mut target = old.input(1)?.with_fact(Fact::elements)?;
    if target.contains(&Dim::Fixed(0)) {
        return Some(Val::full(&target, 0, x.dtype()));
    }
    let plain = |x: Val, target: &[Dim]| emit(Op::Reshape, attrs!(), &[x, Val::sizes(target)]);
    let may_vanish = |axis: &usize| {
        target[*axis].depends_on_data() && target[*axis].is_at_least(1) != Some(true)
    };
    let uncertain: Vec<usize> = (0..target.len()).filter(may_vanish).collect();
    Some(match uncertain[..] {
        [] => plain(x, &target),
        [axis] if !target.contains(&Dim::Fixed(-1)) => {
            target[axis] = Dim::Fixed(-1);
            plain(x, &target)
        }
        _ => {
            let filled: Vec<Dim> = target.iter().map(|size| size.at_least(1)).collect();
            let padded =
                plain(x.ravel().pad_axis(0, 0, Dim::product(&filled) - x.numel(), 0), &filled);
            uncertain.iter().fold(padded, |x, &axis| x.slice(axis as i64, 0, target[axis], 1))
        }
    })
}

fn split(old: Old, x: Val) -> Option<Vec<Val>> {
    let axis = old.node.attrs.int("axis");
    if old.input(1).is_none() {
        let sizes: Vec<Dim> =
            old.node.outputs.iter().map(|&output| Val::from(output).size(axis)).collect();
        return Some(x.split(&sizes, axis));
    }
    let mut end = Dim::Fixed(0);
    let piece = |size: Dim| {
        end = end + size;
        x.narrow(axis, end - size, size)
    };
    (old.opset < 13 && !old.is_constant(1))
        .then(|| old.dims(1))
        .flatten()
        .map(|sizes| sizes.into_iter().map(piece).collect())
}

/// Before opset 10, Slice has no steps, and its bounds are attributes.
fn slice(old: Old, x: Val) -> Option<Val> {
    if old.input(4).is_none() && old.is_constant(1) && old.is_constant(2) {
        return None;
    }
    let starts = old.dims(1)?;
    let ends = old.dims(2)?;
    let axes = old.ints(3).unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = if old.input(4).is_some() { old.ints(4)? } else { vec![1; axes.len()] };
    let mut result = x;
    for (index, (axis, step)) in axes.into_iter().zip(steps).enumerate() {
        let size = x.size(axis);
        let start = starts[index];
        let end = ends[index];
        let from_front = |bound: Dim| match bound.is_at_least(0) {
            Some(_) => bound,
            None => (bound.to_val(I64).less(0).cast(I64) * size + bound).item().at_least(0),
        };
        result = if step == 1 && start.fixed().and(end.fixed()).is_some() {
            result.slice(axis, start, end, 1)
        } else {
            let is_signed = |bound: Dim| bound.is_at_least(0).is_some();
            let range = slice_axis(size, from_front(start), from_front(end), step)
                .filter(|_| step > 0 || is_signed(end))?;
            result.gather(axis, Val::iota(range.count) * step + range.first)
        };
    }
    Some(result)
}

fn pad(old: Old, x: Val) -> Option<Val> {
    let opset = old.opset;
    let mode = old.node.attrs.text("mode");
    let value = old.input(2);
    let is_attributes = old.is_constant(1)
        && old.is_constant(2)
        && x.dtype().is_float()
        && (x.dtype() != DType::F64 || value.is_none());
    let is_composed = (opset < 11 && !is_attributes) || (opset < 19 && mode == "wrap");
    if !is_composed && (opset >= 18 || old.input(3).is_none()) {
        return None;
    }
    let widths = pad_widths(&old.dims(1)?, old.ints(3), x.rank() as usize, Dim::Fixed(0)).ok()?;
    if !is_composed {
        let (before, after): (Vec<Dim>, Vec<Dim>) = widths.into_iter().unzip();
        return Some(
            old.emit(
                old.node.attrs.clone(),
                &[Some(x), Some(Val::sizes(&[before, after].concat())), value],
            )[0],
        );
    }
    let value = value.map_or(x.scalar(0), |value| value.reshape(&[]));
    let pad_axis = |x: Val, (axis, (before, after)): (i64, (Dim, Dim))| {
        let cut = (-before).at_least(0);
        let cut_after = (-after).at_least(0);
        let x = x.narrow(axis, cut, x.size(axis) - cut - cut_after);
        let before = before.at_least(0);
        let after = after.at_least(0);
        let size = x.size(axis);
        let filler = |count| value.expand(&x.shape_with(axis, &[count]));
        let places = || Val::iota(before + size + after) - before;
        match mode {
            _ if before == 0 && after == 0 => x,
            "constant" => Val::concat(&[filler(before), x, filler(after)], axis),
            "edge" => x.gather(axis, places().maximum(0).minimum(size - 1)),
            "wrap" => x.gather(axis, places().modulo(size)),
            _ => x.gather(
                axis,
                ((places() + (size - 1)).modulo((size * 2 - 2).at_least(1)) - (size - 1)).abs(),
            ),
        }
    };
    Some((0..).zip(widths).fold(x, pad_axis))
}

/// A causal mask of any size as Trilu. tract tries to solve the comparison of positions, and fails.
pub fn causal_triangle(old: Old) -> Option<Val> {
    let is_attention = old.node.origin.operator.contains("::scaled_dot_product_attention");
    let shape = old.output().shape();
    if !is_attention || old.node.op != Op::LessOrEqual || old.opset < 14 || shape.len() != 2 {
        return None;
    }
    // Attention's only ranges are the positions of its keys and its queries.
    old.input(0)?.input_of(Op::Range)?;
    old.input(1)?.input_of(Op::Unsqueeze)?.input_of(Op::Range)?;
    Some(Val::full(&shape, true, DType::Bool).triangle(false, 0))
}
