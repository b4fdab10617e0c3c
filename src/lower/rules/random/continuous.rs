//! Distributions of real numbers.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::source::{positive_unit, standard_exponential, standard_normal, unit};
use crate::build::repeat_while_any;
use crate::lower::rules::prelude::*;

const FLOAT: ScalarType = ScalarType { dtype: DType::F32, complex: false };

fn per_part(dtype: ScalarType, draw: &dyn Fn() -> Val) -> Parts {
    Parts { re: draw(), im: dtype.complex.then(draw) }.cast(dtype)
}

fn stretched(x: Val, scale: Option<Val>, offset: Option<Scalar>) -> Val {
    let x = scale.map_or(x, |scale| x * scale.cast(x.dtype()));
    offset.filter(|offset| !offset.is(0.0)).map_or(x, |offset| x + offset)
}

rules!(
    #[lowers("aten::rand", "prims::uniform")]
    pub fn rand(
        size: Vec<Dim>,
        low: Option<Scalar>,
        high: Option<Scalar>,
        dtype: Option<ScalarType>,
        _stride: Value,
    ) -> Parts {
        let dtype = dtype.unwrap_or(FLOAT);
        let low = low.unwrap_or(Scalar::Float(0.0));
        let high = high.unwrap_or(Scalar::Float(1.0));
        per_part(dtype, &|| {
            let width = high.to_val(DType::F64) - low;
            // No more bits than the dtype holds, so that a share does not round to 1.
            let share = unit(&size, dtype.dtype);
            let steps = 2.0 / dtype.dtype.epsilon();
            let share = if dtype.dtype.is_half() { (share * steps).floor() / steps } else { share };
            let x = stretched(share, Some(width), Some(low)).cast(dtype.dtype);
            // Rounding may reach the upper bound, which is not part of the range.
            if low.is(0.0) && high.is(1.0) { x } else { x.fill_where(x.equal(high), low) }
        })
    }

    #[lowers("aten::rand_like", "aten::uniform")]
    fn rand_like(
        x: Tensor,
        from: Option<Scalar>,
        to: Option<Scalar>,
        dtype: Option<ScalarType>,
    ) -> Parts {
        rand(x.shape(), from, to, dtype.or(Some(x.scalar_type())), Value::None)
    }

    /// The parts of a complex number share the variance, and each has the whole mean.
    #[lowers("aten::randn", "aten::normal.float_float", "prims::normal")]
    fn randn(
        size: Vec<Dim>,
        mean: Option<Scalar>,
        std: Option<Scalar>,
        dtype: Option<ScalarType>,
    ) -> Parts {
        let dtype = dtype.unwrap_or(FLOAT);
        per_part(dtype, &|| {
            let noise = standard_normal(&size, dtype.dtype)
                * if dtype.complex { FRAC_1_SQRT_2 } else { 1.0 };
            stretched(noise, std.map(|std| noise.scalar(std)), mean)
        })
    }

    /// `aten::normal` stands here for `normal_`, whose arguments no other overload has.
    #[lowers("aten::randn_like", "aten::normal", "aten::normal_functional")]
    fn randn_like(
        x: Tensor,
        mean: Option<Scalar>,
        std: Option<Scalar>,
        dtype: Option<ScalarType>,
    ) -> Parts {
        randn(x.shape(), mean, std, dtype.or(Some(x.scalar_type())))
    }

    /// The result has the dtype of the first tensor.
    #[lowers(
        "aten::normal.Tensor_Tensor",
        "aten::normal.Tensor_float",
        "aten::normal.float_Tensor"
    )]
    #[with(First)]
    fn normal(mean: Parts, std: Parts) -> Parts {
        let shape = Val::broadcast(&[mean.re, std.re])[0].shape();
        randn(shape, None, None, Some(mean.scalar_type()))
            .zip(mean, |noise, mean| noise * std.re + mean)
    }

    #[lowers("aten::log_normal")]
    #[with(Float)]
    fn log_normal(x: Val, mean: Scalar, std: Scalar) -> Val {
        (standard_normal(&x.shape(), x.dtype()) * std + mean).exp()
    }

    #[lowers("aten::exponential")]
    #[with(Float)]
    fn exponential(x: Val, lambd: Scalar) -> Val {
        standard_exponential(&x.shape(), x.dtype()) / lambd
    }

    #[lowers("aten::cauchy")]
    #[with(Float)]
    fn cauchy(x: Val, median: Scalar, sigma: Scalar) -> Val {
        ((unit(&x.shape(), x.dtype()) - 0.5) * PI).tan() * sigma + median
    }

    /// Marsaglia and Tsang's rejection method, for a shape that is greater by 1. A power of a
    /// uniform draw undoes that.
    #[lowers("aten::_standard_gamma")]
    #[with(Float)]
    fn standard_gamma(alpha: Val) -> Val {
        let shape = alpha.shape();
        let dtype = alpha.dtype();
        let mode = alpha.cast(DType::F64) + 2.0 / 3.0;
        // A negative factor marks an element that has no draw yet.
        let start = (mode.greater(0.0) & mode.is_finite()).choose(mode.scalar(-1.0), 1.0);
        let factor = repeat_while_any(&[start], &|state| state[0].less(0.0), &|state| {
            let normal = standard_normal(&shape, DType::F64);
            let cube = (normal / (mode * 9.0).sqrt() + 1.0).pow(3.0);
            let bound = normal.square() * 0.5 + mode * (1.0 - cube + cube.log());
            vec![
                (state[0].less(0.0) & unit(&shape, DType::F64).log().less(bound))
                    .choose(cube, state[0]),
            ]
        })[0];
        let least = if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        ((mode * factor).cast(dtype) * positive_unit(&shape, dtype).pow(alpha.reciprocal()))
            .maximum(least)
    }

    #[lowers("aten::_sample_dirichlet")]
    #[with(Float)]
    fn dirichlet(alpha: Val) -> Val {
        let weights = standard_gamma(alpha.cast(DType::F64));
        let dtype = alpha.dtype();
        (weights / weights.sum(&[-1], true))
            .cast(dtype)
            .clip(f64::from(f32::MIN_POSITIVE), 1.0 - dtype.epsilon() / 2.0)
    }
);
