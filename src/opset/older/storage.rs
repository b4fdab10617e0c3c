//! Weights in a type that the opset lacks, such as int4 or float8. They become bytes, and so stay
//! quantised.

use crate::build::Val;
use crate::opset::schema::schema_at;
use crate::tensor::{DType, Tensor};

/// The bytes of a constant whose storage type this operator does not take at this opset.
pub fn as_bytes(x: Val, operator: &str, opset: i64) -> Option<Val> {
    let takes_it = schema_at(operator, opset).is_some_and(|schema| {
        let variable = schema.inputs.variable(0).map(|index| schema.variables[index]);
        variable.is_some_and(|variable| variable.runnable.contains(x.dtype()))
    });
    let constant = x.as_constant().filter(|_| x.dtype().is_for_storage() && !takes_it)?;
    Some(Val::named_constant(constant.retyped(x.dtype().as_byte()).ok()?, x.name()))
}

/// A Cast of such a weight. A float is looked up in the table of all its codes.
pub fn cast(x: Val, to: DType, opset: i64) -> Option<Val> {
    let bytes = as_bytes(x, "Cast", opset)?;
    if x.dtype().is_integer() {
        return Some(bytes.cast(to));
    }
    let codes: Vec<u8> = (0..=u8::MAX >> (8 - x.dtype().bits())).collect();
    let table = Tensor::vector(&codes).reinterpreted(x.dtype(), &[codes.len()]).ok()?;
    Some(Val::constant(table.cast(DType::F32).ok()?).gather(0, bytes.cast(DType::I32)).cast(to))
}
