//! Lets other readers define their operators by PyTorch's.

use super::param::parts_of;
use super::registry::known;
use super::tensor::Tensor;
use super::value::{Scalar, Value};
use crate::build::Val;
use crate::error::Result;
use crate::graph::Dim;

/// An argument of `call`.
pub struct Argument(pub(super) Value);

macro_rules! arguments {
    ($($given:ident: $type:ty => $value:expr),*) => {
        $(impl From<$type> for Argument {
            fn from($given: $type) -> Argument {
                Argument($value)
            }
        })*
    };
}

arguments!(
    x: Val => Value::Tensor(Tensor::new(x)),
    x: Option<Val> => x.map_or(Value::None, |x| Value::Tensor(Tensor::new(x))),
    all: Vec<Val> => Value::List(all.into_iter().map(|x| Value::Tensor(Tensor::new(x))).collect()),
    sizes: Vec<Dim> => Value::List(sizes.into_iter().map(Scalar::Int).map(Value::Scalar).collect()),
    size: Dim => Value::Scalar(Scalar::Int(size)),
    number: i64 => Value::int(number),
    number: f64 => Value::Scalar(Scalar::Float(number)),
    flag: bool => Value::Scalar(Scalar::Bool(flag)),
    text: &str => Value::Text(text.into())
);

/// The first result of an overload such as `aten::max.dim`. The arguments go by position.
pub fn call(operator: &str, arguments: Vec<Argument>) -> Result<Val> {
    let result =
        known(operator)?.call(arguments.into_iter().map(|argument| ("", argument.0)).collect())?;
    Ok(parts_of(result.leaves().first().copied().unwrap_or(&Value::None))?.interleaved())
}

/// `torch!("aten::cumprod", x, 1)`
macro_rules! torch {
    ($operator:literal, $($argument:expr),* $(,)?) => {
        $crate::lower::call($operator, vec![$($argument.into()),*])
    };
}

pub(crate) use torch;
