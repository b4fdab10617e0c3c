//! Element-wise functions of floats that ONNX lacks.
//!
//! onnxruntime's Where turns -0 into 0 in its first choice, so a value whose sign matters is the
//! second.

use std::f64::consts::PI;

use super::{Operand, Val};
use crate::tensor::DType;

impl Val {
    pub fn is_finite(self) -> Val {
        if self.dtype().is_float() { self.abs().less(f64::INFINITY) } else { !self.is_nan() }
    }

    /// False for NaN alone. OpenCV 4 lacks IsNaN, and OpenVINO takes NaN for greater than a number.
    pub fn is_number(self) -> Val {
        self.equal(self)
    }

    /// True for -0 too. ONNX cannot see the sign of a NaN.
    pub fn sign_bit(self) -> Val {
        if self.dtype().is_float() { (self + self.reciprocal()).less(0.0) } else { self.less(0) }
    }

    pub fn negate_where(self, mask: Val) -> Val {
        self * mask.choose(self.scalar(-1.0), 1.0)
    }

    pub fn copy_sign(self, sign: Val) -> Val {
        self.abs().negate_where(sign.sign_bit())
    }

    pub fn nan_to(self, value: impl Operand) -> Val {
        self.fill_where(self.is_nan(), value)
    }

    pub fn trunc(self) -> Val {
        self.greater(0.0).choose(self.floor(), self.ceil())
    }

    pub fn exp2(self) -> Val {
        self.scalar(2.0).pow(self)
    }

    /// A product, so that nothing cancels near 0.
    pub fn expm1(self) -> Val {
        (self * 0.5).tanh() * (self.exp() + 1.0)
    }

    /// The second term puts back what rounding took from the sum.
    pub fn log1p(self) -> Val {
        let sum = self + 1.0;
        sum.log() + ((self - (sum - 1.0)) / sum).nan_to(0.0)
    }

    /// No square overflows or vanishes.
    pub fn hypot(self, other: Val) -> Val {
        let a = self.abs();
        let b = other.abs();
        let larger = a.maximum(b);
        let length = larger * ((a.minimum(b) / larger).nan_to(0.0).square() + 1.0).sqrt();
        length.fill_where(a.is_inf() | b.is_inf(), f64::INFINITY)
    }

    /// The angle of the point whose height this is.
    pub fn atan2(self, x: Val) -> Val {
        let height = self.abs();
        let width = x.abs();
        // The quotient of two zeros counts as 0, and that of two infinities as 1.
        let angle = height.equal(width).choose(height.sign(), height / width).atan();
        x.sign_bit().choose(PI - angle, angle).negate_where(self.sign_bit())
    }

    /// The coefficients start with the constant one.
    pub fn polynomial(self, coefficients: &[f64]) -> Val {
        let terms = coefficients.iter().rev().map(|&coefficient| self.scalar(coefficient));
        terms
            .reduce(|sum, coefficient| sum * self + coefficient)
            .unwrap_or_else(|| self.scalar(0.0))
    }

    /// Keeps only the precision of `dtype`, for where PyTorch computes in 16 bits and that shows.
    pub fn rounded_to(self, dtype: DType) -> Val {
        // onnxruntime drops two casts that follow each other.
        if dtype == self.dtype() {
            self
        } else {
            self.cast(dtype).unsqueeze(0).cast(self.dtype()).squeeze(0)
        }
    }
}
