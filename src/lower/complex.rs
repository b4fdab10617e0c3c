//! ONNX computes no complex numbers, so a complex tensor is two real ones.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::build::Val;
use crate::tensor::DType;
use crate::torch::ScalarType;

/// The contents of a tensor, real or complex. Both parts have one dtype and shape.
#[derive(Clone, Copy, PartialEq)]
pub struct Parts {
    pub re: Val,
    pub im: Option<Val>,
}

impl Parts {
    /// Reads the form in which tensors cross the model's boundary: a complex one has a last axis of
    /// 2.
    pub fn from_interleaved(value: Val, complex: bool) -> Parts {
        if complex {
            Parts { re: value.select(-1, 0), im: Some(value.select(-1, 1)) }
        } else {
            value.into()
        }
    }

    pub fn interleaved(self) -> Val {
        self.im.map_or(self.re, |im| Val::stack(&[self.re, im], -1))
    }

    pub fn scalar_type(self) -> ScalarType {
        ScalarType { dtype: self.re.dtype(), complex: self.im.is_some() }
    }

    pub fn map(self, change: impl Fn(Val) -> Val) -> Parts {
        Parts { re: change(self.re), im: self.im.map(change) }
    }

    /// Both must be real, or both complex.
    pub fn zip(self, other: Parts, combine: impl Fn(Val, Val) -> Val) -> Parts {
        Parts {
            re: combine(self.re, other.re),
            im: self.im.zip(other.im).map(|(a, b)| combine(a, b)),
        }
    }

    /// As in PyTorch, a cast to a real type drops the imaginary part, except that bool asks whether
    /// either is not zero.
    pub fn cast(self, to: ScalarType) -> Parts {
        let re = self.re.cast(to.dtype);
        match self.im.map(|im| im.cast(to.dtype)) {
            im if to.complex => Parts { re, im: Some(im.unwrap_or_else(|| re.full_like(0.0))) },
            Some(im) if to.dtype == DType::Bool => (re | im).into(),
            _ => re.into(),
        }
    }

    pub fn magnitude(self) -> Val {
        self.im.map_or_else(|| self.re.abs(), |im| self.re.hypot(im))
    }

    pub fn is_nonzero(self) -> Val {
        self.cast(ScalarType::real(DType::Bool)).re
    }

    pub fn conj(self) -> Parts {
        Parts { re: self.re, im: self.im.map(Neg::neg) }
    }
}

impl From<Val> for Parts {
    fn from(re: Val) -> Parts {
        Parts { re, im: None }
    }
}

/// A complex tensor. Its parts need only broadcast to one shape.
#[derive(Clone, Copy)]
pub struct Complex {
    pub re: Val,
    pub im: Val,
}

impl From<Parts> for Complex {
    fn from(parts: Parts) -> Complex {
        Complex { re: parts.re, im: parts.im.unwrap_or_else(|| parts.re.full_like(0.0)) }
    }
}

impl From<Complex> for Parts {
    fn from(z: Complex) -> Parts {
        let parts = Val::broadcast(&[z.re, z.im]);
        Parts { re: parts[0], im: Some(parts[1]) }
    }
}

impl Complex {
    pub fn from_polar(length: Val, angle: Val) -> Complex {
        Complex { re: length * angle.cos(), im: length * angle.sin() }
    }

    pub fn map(self, change: impl Fn(Val) -> Val) -> Complex {
        Complex { re: change(self.re), im: change(self.im) }
    }

    pub fn conj(self) -> Complex {
        Complex { re: self.re, im: -self.im }
    }

    pub fn abs(self) -> Val {
        self.re.hypot(self.im)
    }

    pub fn angle(self) -> Val {
        self.im.atan2(self.re)
    }

    /// Applies a product that is linear in both factors, such as a matrix product.
    pub fn bilinear(self, other: Complex, product: impl Fn(Val, Val) -> Val) -> Complex {
        let re = product(self.re, other.re) - product(self.im, other.im);
        Complex { re, im: product(self.re, other.im) + product(self.im, other.re) }
    }
}

impl Add for Complex {
    type Output = Complex;

    fn add(self, other: Complex) -> Complex {
        Complex { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Complex {
    type Output = Complex;

    fn sub(self, other: Complex) -> Complex {
        Complex { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Complex {
    type Output = Complex;

    fn mul(self, other: Complex) -> Complex {
        self.bilinear(other, Val::mul)
    }
}

impl Div for Complex {
    type Output = Complex;

    /// The divisor is scaled to about 1 first, so that its squared magnitude neither overflows nor
    /// vanishes.
    fn div(self, other: Complex) -> Complex {
        let scale = other.re.abs().maximum(other.im.abs());
        let is_zero = scale.equal(0.0);
        let re = (other.re / scale).fill_where(is_zero, 1.0);
        let im = (other.im / scale).fill_where(is_zero, 0.0);
        let product = self * Complex { re, im: -im };
        let divisor = (re.square() + im.square()) * scale;
        Complex { re: product.re / divisor, im: product.im / divisor }
    }
}
