use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::Call;
use super::number::{Number, in_number_type};
use crate::error::Result;
use crate::graph::Op;
use crate::tensor::{DType, Tensor};

pub fn compute(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    match call.op {
        Op::Identity | Op::Cast => Ok(x.clone()),
        Op::Clip => {
            call.refuse_huge_unsigned().and_then(|()| in_number_type!(x.dtype(), clip(call, x)))
        }
        _ if x.dtype().is_float() => of_floats(call, x),
        _ => of_integers(call, x),
    }
}

fn clip<T: Number>(call: &Call, x: &Tensor) -> Result<Tensor> {
    let mut result = x.copied_as(T::DTYPE)?;
    let bound = |position, open: f64| -> Result<T> {
        call.optional(position)
            .map_or(Ok(T::from_f64(open)), |bound| Ok(bound.cast(T::DTYPE)?.as_slice()[0]))
    };
    let (least, most) = (bound(1, f64::NEG_INFINITY)?, bound(2, f64::INFINITY)?);
    result
        .as_mut_slice::<T>()
        .iter_mut()
        .for_each(|value| *value = value.greater_of(least).lesser_of(most));
    Ok(result)
}

fn of_integers(call: &Call, x: &Tensor) -> Result<Tensor> {
    let function: fn(i64) -> i64 = match call.op {
        Op::Not | Op::BitwiseNot if x.dtype() == DType::Bool => |x| i64::from(x == 0),
        Op::Abs | Op::Relu if x.dtype().is_unsigned() => |x| x,
        Op::Sign if x.dtype().is_unsigned() => |x| i64::from(x != 0),
        Op::BitwiseNot => |x| !x,
        Op::Abs => i64::wrapping_abs,
        Op::Neg => i64::wrapping_neg,
        Op::Sign => i64::signum,
        Op::Relu => |x| x.max(0),
        _ => return call.unknown(),
    };
    let mut result = x.copied_as(DType::I64)?;
    result.as_mut_slice::<i64>().iter_mut().for_each(|value| *value = function(*value));
    Ok(result)
}

fn softplus(x: f64) -> f64 {
    x.greater_of(0.0) + libm::log1p(libm::exp(-x.abs()))
}

fn of_floats(call: &Call, x: &Tensor) -> Result<Tensor> {
    let attribute = |name| f64::from(call.attrs.float(name));
    let (alpha, beta, gamma) = (attribute("alpha"), attribute("beta"), attribute("gamma"));
    let detects = [call.attrs.flag("detect_negative"), call.attrs.flag("detect_positive")];
    let function: &dyn Fn(f64) -> f64 = match call.op {
        Op::Abs => &f64::abs,
        Op::Neg => &|x| -x,
        Op::Sign => &|x| if x == 0.0 { 0.0 } else { x.signum() },
        Op::Ceil => &f64::ceil,
        Op::Floor => &f64::floor,
        Op::Round => &f64::round_ties_even,
        Op::Sqrt => &f64::sqrt,
        Op::Reciprocal => &f64::recip,
        Op::Exp => &libm::exp,
        Op::Log => &libm::log,
        Op::Erf => &libm::erf,
        Op::Sin => &libm::sin,
        Op::Cos => &libm::cos,
        Op::Tan => &libm::tan,
        Op::Asin => &libm::asin,
        Op::Acos => &libm::acos,
        Op::Atan => &libm::atan,
        Op::Sinh => &libm::sinh,
        Op::Cosh => &libm::cosh,
        Op::Tanh => &libm::tanh,
        Op::Asinh => &libm::asinh,
        Op::Acosh => &|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        Op::Atanh => &libm::atanh,
        Op::Sigmoid => &|x| 1.0 / (1.0 + libm::exp(-x)),
        Op::Relu => &|x| x.greater_of(0.0),
        Op::Softplus => &softplus,
        Op::Mish => &|x| x * libm::tanh(softplus(x)),
        Op::HardSwish => &|x| x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
        Op::HardSigmoid => &|x| (alpha * x + beta).clamp(0.0, 1.0),
        Op::LeakyRelu => &|x| if x < 0.0 { alpha * x } else { x },
        Op::Elu => &|x| if x < 0.0 { alpha * libm::expm1(x) } else { x },
        Op::Celu => &|x| if x < 0.0 { alpha * libm::expm1(x / alpha) } else { x },
        Op::Selu => &|x| gamma * if x < 0.0 { alpha * libm::expm1(x) } else { x },
        Op::Gelu if call.attrs.text("approximate") == "tanh" => &|x| {
            0.5 * x
                * (1.0 + libm::tanh(FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)))
        },
        Op::Gelu => &|x| 0.5 * x * (1.0 + libm::erf(x * FRAC_1_SQRT_2)),
        Op::IsNaN => &|x| x.is_nan().into(),
        Op::IsInf => &|x| (x.is_infinite() && detects[usize::from(x > 0.0)]).into(),
        _ => return call.unknown(),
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
