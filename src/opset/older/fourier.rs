//! The Fourier transform, which came in opset 17, and its inverse to a real signal, which came in
//! 20.

use super::Old;
use crate::build::{Operand, Val};
use crate::tensor::DType::I64;

/// The basis grows with the square of the length, and takes hundreds of megabytes here.
const MAX_BASIS_LENGTH: i64 = 4096;

pub fn form(old: Old) -> Option<Val> {
    let x = old.input(0)?;
    let is_inverse = old.node.attrs.flag("inverse");
    let gives_real = is_inverse && old.node.attrs.flag("onesided");
    if old.opset >= if gives_real { 20 } else { 17 } {
        // The default axis was 1 at first.
        return (old.opset < 20 && old.input(2).is_none())
            .then(|| old.with_input(2, x.axis(-2).to_val(I64))[0]);
    }
    let axis = x.axis(old.ints(2).map_or(-2, |axis| axis[0]));
    let given = x.size(axis);
    let length =
        old.dims(1).map_or(if gives_real { (given - 1) * 2 } else { given }, |length| length[0]);
    let is_refused =
        old.opset < 17 && length.fixed().is_some_and(|length| length > MAX_BASIS_LENGTH);
    (x.size(-1).fixed().is_some() && !is_refused)
        .then(|| x.dft_by_basis(axis, length, is_inverse, old.node.attrs.flag("onesided")))
}
