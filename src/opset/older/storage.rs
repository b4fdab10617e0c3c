//! Weights in a type that the opset lacks, such as int4 or float8. They become bytes, and so stay
//! quantised.

use crate::build::Val;
use crate::opset::schema::schema_at;
use crate::tensor::DType;

/// The bytes of a constant whose storage type this operator does not take at this opset.
pub fn as_bytes(x: Val, operator: &str, opset: i64) -> Option<Val> {
    let takes_it = schema_at(operator, opset).is_some_and(|schema| {
        let variable = schema.inputs.variable(0).map(|index| schema.variables[index]);
        variable.is_some_and(|variable| variable.runnable.contains(x.dtype()))
    });
    let constant = x.as_constant().filter(|_| x.dtype().is_for_storage() && !takes_it)?;
    Some(Val::named_constant(constant.shifted(0, x.dtype().as_byte()).ok()?, x.name()))
}

pub fn cast(x: Val, to: DType, opset: i64) -> Option<Val> {
    let bytes = as_bytes(x, "Cast", opset)?;
    Some(if x.dtype().is_integer() { bytes } else { bytes.decoded_as(x.dtype()) }.cast(to))
}
