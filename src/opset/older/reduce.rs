//! Operators that work along axes.

use super::Old;
use crate::build::{Val, assumes_finite, emit, scan};
use crate::graph::{Op, attrs};
use crate::tensor::DType;

/// Up to this length, a running sum is one product with a triangle of ones.
const MAX_TRIANGLE: i64 = 16;

pub fn form(old: Old) -> Option<Vec<Val>> {
    let x = old.input(0)?;
    let opset = old.opset;
    let attrs = &old.node.attrs;
    let axis = old.node.attrs.int("axis");
    Some(match old.node.op {
        Op::CumSum if opset < 11 => vec![accumulated(old, x)?],
        Op::CumProd if opset < 26 => vec![accumulated(old, x)?],
        Op::TopK => top(old, x)?,
        Op::ArgMax | Op::ArgMin if opset < 12 && attrs.flag("select_last_index") => {
            let from_end = emit(
                old.node.op,
                attrs!(axis = axis, keepdims = attrs.flag("keepdims")),
                &[x.flip(axis)],
            );
            vec![from_end.scalar(x.size(axis) - 1) - from_end]
        }
        _ if opset < 18 && attrs.flag("noop_with_empty_axes") => {
            vec![x.reduce(old.node.op, &old.ints(1).unwrap_or_default(), attrs.flag("keepdims"))]
        }
        // As an attribute, a list cannot be empty.
        op if op.name().starts_with("Reduce") && opset < 18 && old.ints(1)?.is_empty() => {
            vec![x.reduce(op, &x.all_axes(), attrs.flag("keepdims"))]
        }
        _ => return None,
    })
}

fn accumulated(old: Old, x: Val) -> Option<Val> {
    let axis = *old.ints(1)?.first()?;
    let attrs = &old.node.attrs;
    let is_product = old.node.op == Op::CumProd;
    let ordered = |x: Val| if attrs.flag("reverse") { x.flip(axis) } else { x };
    let terms = if attrs.flag("exclusive") {
        ordered(x).pad_axis(axis, 1, 0, i64::from(is_product)).slice(axis, 0, -1, 1)
    } else {
        ordered(x)
    };
    let size = x.size(axis);
    if is_product {
        // The product of a run in the middle may overflow where no result does.
        let wide = terms.cast(if x.dtype().is_float() { DType::F64 } else { DType::I64 });
        let products = scan(&[wide], axis, &|earlier, own| vec![earlier[0] * own[0]])[0];
        return Some(ordered(products.cast(x.dtype())));
    }
    // A float would spread a NaN backwards, through its products with zero.
    let sums = if x.dtype().is_integer() && size.is_at_least(MAX_TRIANGLE) == Some(false) {
        terms
            .move_axis(axis, -1)
            .matmul(Val::full(&[size, size], 1, x.dtype()).triangle(true, 0))
            .move_axis(-1, axis)
    } else {
        scan(&[terms.cast(x.dtype().widened())], axis, &|earlier, own| vec![earlier[0] + own[0]])[0]
            .cast(x.dtype())
    };
    Some(ordered(sums))
}

/// Floats in the order of `x`, with infinity for NaN. Other runtimes do not rank in float64, so the
/// room for that comes from the largest finite number, which ties with the one below it.
fn ranking_keys(x: Val) -> Val {
    let x = x.cast(x.dtype().widened());
    let largest = x.dtype().max_value();
    let next = largest * (1.0 - x.dtype().epsilon() / 2.0);
    let numbers = x.minimum(next).fill_where(x.equal(f64::INFINITY), largest);
    x.is_number().choose(numbers, f64::INFINITY)
}

fn top(old: Old, x: Val) -> Option<Vec<Val>> {
    let attrs = &old.node.attrs;
    let axis = old.node.attrs.int("axis");
    // ONNX leaves the rank of NaN open, and runtimes differ. In the graph it is above infinity.
    if old.is_first_pass && x.dtype().is_float() && !assumes_finite() {
        let indices = ranking_keys(x).topk(old.dims(1)?[0], axis, attrs.flag("largest")).1;
        return Some(vec![x.gather_elements(axis, indices), indices]);
    }
    if old.opset < 11 && !(attrs.flag("largest") && attrs.flag("sorted")) {
        let keys = match x.dtype().is_float() {
            _ if attrs.flag("largest") => x,
            true => -x,
            false => !x,
        };
        let indices = keys.topk(old.dims(1)?[0], axis, true).1;
        return Some(vec![x.gather_elements(axis, indices), indices]);
    }
    let size = x.size(axis).fixed().filter(|_| old.opset < 10 && !old.is_constant(1))?;
    let ((values, indices), count) = (x.topk(size.into(), axis, true), old.dims(1)?[0]);
    Some([values, indices].map(|all| all.narrow(axis, 0, count)).into())
}
