//! The Fourier transform as a product with its basis, which a run computes so that the file stays small.

use std::f64::consts::TAU;

use super::Old;
use crate::build::{Operand, Val};
use crate::tensor::DType::I64;

pub fn form(old: Old) -> Option<Val> {
    let (x, is_inverse) = (old.input(0)?, old.node.attrs.flag("inverse"));
    let gives_real = is_inverse && old.node.attrs.flag("onesided");
    if old.opset >= if gives_real { 20 } else { 17 } {
        // The default axis was 1 at first.
        return (old.opset < 20 && old.input(2).is_none()).then(|| old.with_input(2, x.axis(-2).to_val(I64))[0]);
    }
    let axis = x.axis(old.ints(2).map_or(-2, |axis| axis[0]));
    let given = x.size(axis);
    let length = old.dims(1).map_or(if gives_real { (given - 1) * 2 } else { given }, |length| length[0]);
    let half = length.floor_div(2) + 1;
    let (used, kept) = match old.node.attrs.flag("onesided") {
        true if gives_real => (given.at_most(half), length),
        true => (given.at_most(length), half),
        false => (given.at_most(length), length),
    };
    let (dtype, rows) = (x.dtype().widened(), Val::iota(used).unsqueeze(1));
    let angles = (rows * Val::iota(kept)).modulo(length).cast(dtype) * if is_inverse { TAU } else { -TAU } / length;
    let weights = match (is_inverse, gives_real) {
        // Each bin stands for its mirror image too, except those that are their own.
        (_, true) => ((rows * 2).modulo(length).greater(0).cast(dtype) + 1.0) / length,
        (true, _) => angles.scalar(length).reciprocal(),
        _ => angles.scalar(1.0),
    };
    let (cosines, sines) = (angles.cos() * weights, angles.sin() * weights);
    let part = |index: i64| x.select(-1, index).narrow(axis, 0, used).move_axis(axis, -1).cast(dtype);
    let (mut re, mut im) = (part(0).matmul(cosines), part(0).matmul(sines));
    if x.size(-1).fixed()? == 2 {
        (re, im) = (re - part(1).matmul(sines), im + part(1).matmul(cosines));
    }
    let parts = [re, im].map(|part| part.move_axis(-1, axis));
    Some(Val::stack(&parts[..if gives_real { 1 } else { 2 }], -1).cast(x.dtype()))
}
