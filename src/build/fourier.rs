//! The Fourier transform as a product with its basis, which a run computes so that the file stays
//! small.

use std::f64::consts::TAU;

use super::Val;
use crate::graph::Dim;
use crate::tensor::DType;

impl Val {
    /// How many bins each of these one-sided ones stands for: itself and its mirror image, unless
    /// the two are the same.
    pub fn mirror_count(self, length: Dim) -> Val {
        (self * 2).modulo(length).greater(0).cast(DType::I64) + 1
    }

    /// What ONNX's DFT gives. The last axis holds one or two parts, and `axis` counts from the
    /// front.
    pub fn dft_by_basis(self, axis: i64, length: Dim, is_inverse: bool, is_onesided: bool) -> Val {
        let given = self.size(axis);
        let half = length.floor_div(2) + 1;
        let gives_real = is_inverse && is_onesided;
        let (used, kept) = match is_onesided {
            true if gives_real => (given.at_most(half), length),
            true => (given.at_most(length), half),
            false => (given.at_most(length), length),
        };
        let dtype = self.dtype().widened();
        let rows = Val::iota(used).unsqueeze(1);
        let angles = (rows * Val::iota(kept)).modulo(length).cast(dtype)
            * if is_inverse { TAU } else { -TAU }
            / length;
        let weights = match (is_inverse, gives_real) {
            (_, true) => rows.mirror_count(length).cast(dtype) / length,
            (true, _) => angles.scalar(length).reciprocal(),
            _ => angles.scalar(1.0),
        };
        let cosines = angles.cos() * weights;
        let sines = angles.sin() * weights;
        let part = |index: i64| {
            self.select(-1, index).narrow(axis, 0, used).move_axis(axis, -1).cast(dtype)
        };
        let mut re = part(0).matmul(cosines);
        let mut im = part(0).matmul(sines);
        if self.size(-1) == 2 {
            (re, im) = (re - part(1).matmul(sines), im + part(1).matmul(cosines));
        }
        let parts = [re, im].map(|part| part.move_axis(-1, axis));
        Val::stack(&parts[..if gives_real { 1 } else { 2 }], -1).cast(self.dtype())
    }
}
