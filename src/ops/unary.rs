use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::Call;
use super::number::{Number, in_number_type};
use crate::error::Result;
use crate::graph::UnaryOp;
use crate::graph::attributes::Approximation;
use crate::tensor::{DType, Tensor};

pub fn compute(call: &Call, op: &UnaryOp) -> Result<Tensor> {
    let x = call.input(0)?;
    match op {
        UnaryOp::Cast(cast) if !cast.saturate => x.cast_unsaturated(call.outputs[0].dtype),
        UnaryOp::Identity | UnaryOp::Cast(_) => Ok(x.clone()),
        UnaryOp::Clip => {
            call.refuse_huge_unsigned().and_then(|()| in_number_type!(x.dtype(), clip(call, x)))
        }
        _ if x.dtype().is_float() => of_floats(call, op, x),
        _ => of_integers(call, op, x),
    }
}

fn clip<T: Number>(call: &Call, x: &Tensor) -> Result<Tensor> {
    let mut result = x.copied_as(T::DTYPE)?;
    let bound = |position, open: f64| -> Result<T> {
        call.optional(position)
            .map_or(Ok(T::from_f64(open)), |bound| Ok(bound.cast(T::DTYPE)?.as_slice()[0]))
    };
    let least = bound(1, f64::NEG_INFINITY)?;
    let most = bound(2, f64::INFINITY)?;
    result
        .as_mut_slice::<T>()
        .iter_mut()
        .for_each(|value| *value = value.greater_of(least).lesser_of(most));
    Ok(result)
}

fn of_integers(call: &Call, op: &UnaryOp, x: &Tensor) -> Result<Tensor> {
    let function: fn(i64) -> i64 = match op {
        UnaryOp::Not | UnaryOp::BitwiseNot if x.dtype() == DType::Bool => |x| i64::from(x == 0),
        UnaryOp::Abs | UnaryOp::Relu if x.dtype().is_unsigned() => |x| x,
        UnaryOp::Sign if x.dtype().is_unsigned() => |x| i64::from(x != 0),
        UnaryOp::BitwiseNot => |x| !x,
        UnaryOp::Abs => i64::wrapping_abs,
        UnaryOp::Neg => i64::wrapping_neg,
        UnaryOp::Sign => i64::signum,
        UnaryOp::Relu => |x| x.max(0),
        _ => return call.unknown(),
    };
    let mut result = x.copied_as(DType::I64)?;
    result.as_mut_slice::<i64>().iter_mut().for_each(|value| *value = function(*value));
    Ok(result)
}

fn elu(x: f64, alpha: f64) -> f64 {
    if x < 0.0 { alpha * libm::expm1(x) } else { x }
}

fn softplus(x: f64) -> f64 {
    x.greater_of(0.0) + libm::log1p(libm::exp(-x.abs()))
}

fn of_floats(call: &Call, op: &UnaryOp, x: &Tensor) -> Result<Tensor> {
    let function: &dyn Fn(f64) -> f64 = match op {
        UnaryOp::Abs => &f64::abs,
        UnaryOp::Neg => &|x| -x,
        UnaryOp::Sign => &|x| if x == 0.0 { 0.0 } else { x.signum() },
        UnaryOp::Ceil => &f64::ceil,
        UnaryOp::Floor => &f64::floor,
        UnaryOp::Round => &f64::round_ties_even,
        UnaryOp::Sqrt => &f64::sqrt,
        UnaryOp::Reciprocal => &f64::recip,
        UnaryOp::Exp => &libm::exp,
        UnaryOp::Log => &libm::log,
        UnaryOp::Erf => &libm::erf,
        UnaryOp::Sin => &libm::sin,
        UnaryOp::Cos => &libm::cos,
        UnaryOp::Tan => &libm::tan,
        UnaryOp::Asin => &libm::asin,
        UnaryOp::Acos => &libm::acos,
        UnaryOp::Atan => &libm::atan,
        UnaryOp::Sinh => &libm::sinh,
        UnaryOp::Cosh => &libm::cosh,
        UnaryOp::Tanh => &libm::tanh,
        UnaryOp::Asinh => &libm::asinh,
        UnaryOp::Acosh => &|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        UnaryOp::Atanh => &libm::atanh,
        UnaryOp::Sigmoid => &|x| 1.0 / (1.0 + libm::exp(-x)),
        UnaryOp::Relu => &|x| x.greater_of(0.0),
        UnaryOp::Softplus => &softplus,
        UnaryOp::Mish => &|x| x * libm::tanh(softplus(x)),
        UnaryOp::HardSwish => &|x| x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
        UnaryOp::HardSigmoid(line) => {
            &|x| (f64::from(line.alpha) * x + f64::from(line.beta)).clamp(0.0, 1.0)
        }
        UnaryOp::LeakyRelu(leaky) => &|x| if x < 0.0 { f64::from(leaky.alpha) * x } else { x },
        UnaryOp::Elu(attributes) => &|x| elu(x, attributes.alpha.into()),
        UnaryOp::Celu(celu) => &|x| {
            let alpha = f64::from(celu.alpha);
            if x < 0.0 { alpha * libm::expm1(x / alpha) } else { x }
        },
        UnaryOp::Selu(selu) => &|x| f64::from(selu.gamma) * elu(x, selu.alpha.into()),
        UnaryOp::Gelu(gelu) if gelu.approximate == Approximation::Tanh => &|x| {
            0.5 * x
                * (1.0 + libm::tanh(FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)))
        },
        UnaryOp::Gelu(_) => &|x| 0.5 * x * (1.0 + libm::erf(x * FRAC_1_SQRT_2)),
        UnaryOp::IsNaN => &|x| x.is_nan().into(),
        UnaryOp::IsInf(signs) => &|x| {
            let is_wanted = if x > 0.0 { signs.detect_positive } else { signs.detect_negative };
            (x.is_infinite() && is_wanted).into()
        },
        UnaryOp::Not
        | UnaryOp::BitwiseNot
        | UnaryOp::Identity
        | UnaryOp::Cast(_)
        | UnaryOp::Clip => return call.unknown(),
    };
    let mut result = x.copied_as(x.dtype().widened())?;
    if result.dtype() == DType::F32 {
        result
            .as_mut_slice::<f32>()
            .iter_mut()
            .for_each(|value| *value = function((*value).into()) as f32);
    } else {
        result.as_mut_slice::<f64>().iter_mut().for_each(|value| *value = function(*value));
    }
    Ok(result)
}
