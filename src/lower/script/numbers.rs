//! TorchScript's operators on numbers, by the rules for Python's.

use super::builtins::apply;
use crate::build::Operand;
use crate::error::{Result, ensure};
use crate::graph::Dim;
use crate::lower::registry::{is_supported, resolve};
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::tensor::DType;

pub const NAMES: &str = "aten::__not__ aten::int aten::float aten::bool aten::Int aten::Float \
                         aten::Bool aten::IntImplicit aten::FloatImplicit aten::ScalarImplicit \
                         aten::__range_length aten::__derive_index aten::divmod prim::min \
                         prim::max prim::abs aten::fabs aten::__round_to_zero_floordiv";

/// `None` for an operator that makes a tensor of numbers, or that we do not know.
pub fn evaluate(name: &str, numbers: &[Scalar]) -> Result<Option<Value>> {
    let is_whole = numbers.iter().all(|number| number.dtype() == DType::I64);
    let rule = match (name, numbers) {
        ("NumToTensor", &[number]) => {
            return Ok(Some(Value::Tensor(Tensor::new(number.to_val(number.dtype())))));
        }
        ("__derive_index", &[Scalar::Int(index), Scalar::Int(start), Scalar::Int(step)]) => {
            return Ok(Some(Value::Scalar(Scalar::Int(start + index * step))));
        }
        ("__range_length", &[Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)]) => {
            ensure!(step != 0, InvalidInput, "a range has a step of zero");
            return Ok(Some(Value::Scalar(Scalar::Int(
                (-(start - end).floor_div(step)).at_least(Dim::Fixed(0)),
            ))));
        }
        ("divmod", [_, _]) => {
            let both = [apply("operator::floordiv", numbers)?, apply("operator::mod", numbers)?];
            return Ok(Some(Value::List(both.map(Value::Scalar).into())));
        }
        ("bool" | "Bool", &[number]) => return evaluate("ne", &[number, Scalar::Int(0.into())]),
        ("__round_to_zero_floordiv", [_, _]) => {
            return evaluate("int", &[apply("operator::truediv", numbers)?]);
        }
        ("fabs", [_]) => return evaluate("float", &[apply("builtins::abs", numbers)?]),
        ("round", [_]) => return evaluate("float", &[apply("builtins::round", numbers)?]),
        ("log", &[number, base]) => {
            return evaluate(
                "div",
                &[apply("math::log", &[number])?, apply("math::log", &[base])?],
            );
        }
        (
            "isnan" | "isinf" | "isfinite" | "fmod" | "atan2" | "copysign" | "expm1" | "log1p",
            [_, ..],
        ) => {
            let tensors = numbers
                .iter()
                .map(|number| ("", Value::Tensor(Tensor::new(number.to_val(DType::F64)))));
            let name = format!("aten::{name}");
            let Some(operator) = resolve(&name, "").or_else(|| resolve(&name, "Tensor")) else {
                return Ok(None);
            };
            return Ok(Some(Value::Scalar(crate::lower::param::scalar(
                &operator.call(tensors.collect())?,
            )?)));
        }
        // TorchScript's power of two integers is a float.
        ("pow", [_, _]) => "math::pow".to_owned(),
        ("div", [_, _]) => "operator::truediv".to_owned(),
        ("remainder", [_, _]) => "operator::mod".to_owned(),
        ("__not__", [_]) => "operator::not_".to_owned(),
        ("__and__" | "__or__", [_, _]) => format!("operator::{}_", name.trim_matches('_')),
        ("__lshift__" | "__rshift__", [_, _]) if is_whole => {
            format!("operator::{}", name.trim_matches('_'))
        }
        ("__xor__", [_, _]) => "operator::xor".to_owned(),
        ("add" | "sub" | "mul" | "floordiv" | "eq" | "ne" | "lt" | "le" | "gt" | "ge", [_, _])
        | ("neg", [_]) => {
            format!("operator::{name}")
        }
        ("min" | "max", [_, _]) | ("abs" | "int" | "Int" | "float" | "Float", [_]) => {
            format!("builtins::{}", name.to_ascii_lowercase())
        }
        (_, [_]) if is_supported(&format!("math::{name}"), "") => format!("math::{name}"),
        _ => return Ok(None),
    };
    Ok(Some(Value::Scalar(apply(&rule, numbers)?)))
}
