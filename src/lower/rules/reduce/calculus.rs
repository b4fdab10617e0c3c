//! Differences, derivatives and integrals of sampled functions.

use super::cumulative::cumsum;
use crate::lower::rules::prelude::*;

/// Python's `x[front:-back]` along an axis.
fn trimmed(x: Val, axis: i64, front: i64, back: i64) -> Val {
    let count = (x.size(axis) - front - back).at_least(0);
    x.slice(axis, front, if back == 0 { i64::MAX } else { -back }, 1)
        .assume_shape(&x.shape_with(axis, &[count]))
}

fn difference(x: Val, axis: i64) -> Val {
    let later = trimmed(x, axis, 1, 0);
    let earlier = trimmed(x, axis, 0, 1);
    if x.dtype() == DType::Bool { later ^ earlier } else { later - earlier }
}

/// `spacing` is one step, or the coordinates of the samples. Second order fits a parabola through
/// three samples.
fn derivative(y: Val, axis: i64, spacing: Val, is_second_order: bool) -> Val {
    let is_even = spacing.rank() == 0;
    let steps = if is_even {
        spacing
    } else {
        difference(spacing, 0).align(axis, y.rank()).with_rank(y.rank())
    };
    let end =
        |x: Val, index: i64| if x.rank() == 0 { x } else { x.gather(axis, Val::ints(&[index])) };
    let slopes = difference(y, axis) / steps;
    let inner = if is_even {
        (trimmed(y, axis, 2, 0) - trimmed(y, axis, 0, 2)) / (steps * 2.0)
    } else {
        let before = trimmed(steps, axis, 0, 1);
        let after = trimmed(steps, axis, 1, 0);
        (trimmed(slopes, axis, 0, 1) * after + trimmed(slopes, axis, 1, 0) * before)
            / (before + after)
    };
    let edge = |outer: i64, next: i64| {
        let slope = end(slopes, outer);
        if !is_second_order {
            return slope;
        }
        slope
            + (slope - end(slopes, next)) * end(steps, outer)
                / (end(steps, outer) + end(steps, next))
    };
    Val::concat(&[edge(0, 1), inner, edge(-1, -2)], axis).assume_shape(&y.shape())
}

rules!(
    #[lowers("aten::diff")]
    #[with(Same, Planar)]
    fn diff(x: Val, n: i64, dim: Axis, prepend: Option<Val>, append: Option<Val>) -> Result<Val> {
        if n == 0 {
            return Ok(x);
        }
        let whole =
            Val::concat(&prepend.into_iter().chain([x]).chain(append).collect::<Vec<_>>(), dim);
        let order = n.min(whole.size(dim).fixed().unwrap_or(n));
        ensure!(order <= 1024, Limit, "the order of a difference may be at most 1024, not {order}");
        Ok((0..order).fold(whole, |x, _| difference(x, dim)))
    }

    #[lowers("aten::gradient")]
    #[with(Float)]
    fn gradient(x: Val, spacing: Vec<Val>, dim: Option<Vec<Axis>>, edge_order: i64) -> Vec<Val> {
        let along = |(index, axis): (usize, i64)| {
            derivative(
                x,
                axis,
                spacing.get(index).or(spacing.first()).copied().unwrap_or(x.scalar(1.0)),
                edge_order == 2,
            )
        };
        dim.unwrap_or_else(|| x.all_axes()).into_iter().enumerate().map(along).collect()
    }

    #[lowers("aten::trapezoid", "aten::trapz", "aten::cumulative_trapezoid")]
    #[with(Float)]
    fn trapezoid(y: Val, x: Option<Val>, dx: Option<Scalar>, dim: Axis, name: Called) -> Val {
        let widths = match x {
            Some(x) if x.rank() == 1 => difference(x, 0).align(dim, y.rank()),
            Some(x) => difference(x.with_rank(y.rank()), dim),
            None => y.scalar(dx.unwrap_or(Scalar::Float(1.0))),
        };
        let areas = (trimmed(y, dim, 0, 1) + trimmed(y, dim, 1, 0)) * (widths * 0.5);
        if name == "cumulative_trapezoid" { cumsum(areas, dim) } else { areas.sum(&[dim], false) }
    }
);
