//! Carries PyTorch's values through If and Loop, which know only real tensors.

use super::complex::Parts;
use super::tensor::Tensor;
use super::value::{Scalar, Value};
use crate::build::{Operand, Val};

/// The tensors and numbers among the values, with two for a complex tensor.
pub fn flatten(values: &[Value]) -> Vec<Val> {
    let parts = |leaf: &Value| match leaf {
        Value::Tensor(tensor) => [Some(tensor.parts().re), tensor.parts().im],
        Value::Scalar(number) => [Some(number.to_val(number.dtype())), None],
        _ => [None; 2],
    };
    values.iter().flat_map(Value::leaves).flat_map(parts).flatten().collect()
}

/// Undoes `flatten`, for values of the same kinds as `kinds`. A number that has gained an axis
/// becomes a tensor.
pub fn unflatten(kinds: &[Value], flat: Vec<Val>) -> Vec<Value> {
    let mut flat = flat.into_iter();
    let mut next = || flat.next().unwrap_or(Val::PLACEHOLDER);
    let mut refill = |leaf: &Value| {
        Ok(match leaf {
            Value::Tensor(kind) => Value::Tensor(Tensor::new(Parts {
                re: next(),
                im: kind.scalar_type().complex.then(&mut next),
            })),
            Value::Scalar(_) => match next() {
                number if number.rank() == 0 => Value::Scalar(Scalar::of(number)),
                stacked => Value::Tensor(Tensor::new(stacked)),
            },
            other => other.clone(),
        })
    };
    kinds.iter().map(|kind| kind.map_leaves(&mut refill).unwrap_or_default()).collect()
}
