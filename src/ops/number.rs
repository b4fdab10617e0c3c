//! The three types that operators compute in. The other dtypes are cast to one of them and back.

use crate::tensor::Element;

pub trait Number: Element + PartialOrd {
    const ZERO: Self;
    const ONE: Self;
    fn from_f64(value: f64) -> Self;
    fn as_f64(self) -> f64;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Integers round towards zero. Callers rule out an integer divisor of zero.
    fn over(self, other: Self) -> Self;
    /// Takes the sign of the dividend.
    fn remainder(self, other: Self) -> Self;
    fn power(self, exponent: Self) -> Self;

    /// Adds `factor` times the first of `values` to `sums`.
    fn add_scaled(sums: &mut [Self], values: &[Self], factor: Self) {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum = sum.plus(value.times(factor)));
    }

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// NaN wins, as in PyTorch.
    fn greater_of(self, other: Self) -> Self {
        if self > other || self.is_nan() { self } else { other }
    }

    fn lesser_of(self, other: Self) -> Self {
        if self < other || self.is_nan() { self } else { other }
    }
}

macro_rules! float_number {
    ($type:ty, $pow:path, $fmod:path $(, $add_scaled:path)?) => {
        impl Number for $type {
            $(fn add_scaled(sums: &mut [Self], values: &[Self], factor: Self) {
                $add_scaled(sums, values, factor)
            })?
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            fn from_f64(value: f64) -> Self {
                value as $type
            }
            fn as_f64(self) -> f64 {
                self.into()
            }
            fn plus(self, other: Self) -> Self {
                self + other
            }
            fn minus(self, other: Self) -> Self {
                self - other
            }
            fn times(self, other: Self) -> Self {
                self * other
            }
            fn over(self, other: Self) -> Self {
                self / other
            }
            fn remainder(self, other: Self) -> Self {
                $fmod(self, other)
            }
            fn power(self, exponent: Self) -> Self {
                match exponent {
                    2.0 => self * self,
                    3.0 => self * self * self,
                    _ => $pow(self, exponent),
                }
            }
        }
    };
}

float_number!(f32, libm::powf, libm::fmodf, crate::kernels::add_scaled);
float_number!(f64, libm::pow, libm::fmod);

impl Number for i64 {
    const ZERO: Self = 0;
    const ONE: Self = 1;
    fn from_f64(value: f64) -> Self {
        value as i64
    }
    fn as_f64(self) -> f64 {
        self as f64
    }
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
    fn over(self, other: Self) -> Self {
        if other == 0 { 0 } else { self.wrapping_div(other) }
    }
    fn remainder(self, other: Self) -> Self {
        self.checked_rem(other).unwrap_or(0)
    }
    fn power(self, exponent: Self) -> Self {
        match (self, u32::try_from(exponent)) {
            (_, Ok(exponent)) => self.wrapping_pow(exponent),
            (1 | -1, _) => self.wrapping_pow((exponent & 1) as u32),
            _ => 0,
        }
    }
}

/// `in_number_type!(dtype, function(arguments))` calls `function::<T>` with the `Number` that holds
/// `dtype`.
macro_rules! in_number_type {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype.widened() {
            $crate::tensor::DType::F32 => $function::<f32>($($argument),*),
            $crate::tensor::DType::F64 => $function::<f64>($($argument),*),
            _ => $function::<i64>($($argument),*),
        }
    };
}

pub(super) use in_number_type;
