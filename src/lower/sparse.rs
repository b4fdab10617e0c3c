//! Sparse tensors. One holds its dense values, so every rule serves it, and its storage notes its
//! entries. Products read only those, and the dense values are then never computed.

use super::call::torch;
use super::param::scalar;
use super::registry::{Form, Operator, known};
use super::tensor::Tensor;
use super::value::Value;
use crate::build::Val;
use crate::error::Result;
use crate::graph::Dim;

/// Entries at the same place add up.
#[derive(Clone, Copy)]
pub struct Entries {
    /// It has a row for each sparse axis, and a column for each entry.
    pub indices: Val,
    pub values: Val,
}

impl Entries {
    pub fn into_tensor(self, shape: &[Dim]) -> Result<Tensor> {
        let count = self.indices.size(0).fixed().unwrap_or(0) as usize;
        let (sparse, dense) = shape.split_at(count.min(shape.len()));
        let place = |place: Val, (axis, &size)| place * size + self.indices.select(0, axis);
        let first = Val::full(&[self.indices.size(1)], 0, self.indices.dtype());
        let places = (0i64..).zip(sparse).fold(first, place);
        let sums = summed(self.values, places, &[&[Dim::product(sparse)], dense].concat())?;
        Ok(Tensor::new(sums.reshape(shape)).with_entries(self))
    }

    fn transposed(self) -> Entries {
        Entries { indices: self.indices.flip(0), ..self }
    }

    /// The product of this matrix, which has so many rows, and a dense matrix or vector.
    fn times(self, rows: Dim, dense: Val) -> Result<Val> {
        let terms = dense.gather(0, self.indices.select(0, 1)) * self.values.align(0, dense.rank());
        summed(terms, self.indices.select(0, 0), &dense.shape_with(0, &[rows]))
    }
}

/// Adds each row of `terms` to its row of a tensor of zeros.
fn summed(terms: Val, rows: Val, shape: &[Dim]) -> Result<Val> {
    torch!("aten::index_add", Val::full(shape, 0, terms.dtype()), 0, rows, terms)
}

/// The entries of a sparse matrix, and its shape.
fn matrix(value: &Value) -> Option<(Entries, [Dim; 2])> {
    let tensor = value.as_tensor()?;
    let entries = tensor.entries().filter(|entries| entries.values.rank() == 1)?;
    Some((entries, tensor.shape().try_into().ok()?))
}

/// `a @ b`, if one is a sparse matrix and the other a dense matrix or vector.
pub fn sparse_product(a: &Value, b: &Value) -> Option<Result<Val>> {
    let dense = |value: &Value| {
        let x = value.as_tensor().filter(|x| x.entries().is_none() && !x.scalar_type().complex)?;
        Some(x.parts().re).filter(|x| matches!(x.rank(), 1 | 2))
    };
    if let Some((entries, [rows, _])) = matrix(a) {
        return Some(entries.times(rows, dense(b)?));
    }
    let (entries, [_, columns]) = matrix(b)?;
    let flipped = |x: Val| x.swap_axes(0, -1);
    Some(entries.transposed().times(columns, flipped(dense(a)?)).map(flipped))
}

impl Operator {
    /// The result of an operator that works on the entries alone. `None` leaves it to the rule.
    pub(super) fn call_sparse(&self, arguments: &[(&str, Value)]) -> Option<Result<Value>> {
        let is_sparse = |(_, value): &(&str, Value)| matrix(value).is_some();
        if self.form != Form::Plain || self.is_for_each || !arguments.iter().any(is_sparse) {
            return None;
        }
        let values: Vec<&Value> = arguments.iter().map(|(_, value)| value).collect();
        let tensor = match (self.name, &values[..]) {
            ("mm" | "matmul" | "mv", [a, b]) => sparse_product(a, b)?.map(Tensor::new),
            ("t", [x]) => {
                let (entries, [rows, columns]) = matrix(x)?;
                entries.transposed().into_tensor(&[columns, rows])
            }
            ("mul" | "div", [x, number @ Value::Scalar(_)]) => {
                let (entries, shape) = matrix(x).filter(|own| own.0.values.dtype().is_float())?;
                let number = scalar(number).ok()?;
                let own = crate::decompose::wide(entries.values);
                let values = if self.name == "mul" { own * number } else { own / number };
                Entries { values: values.cast(entries.values.dtype()), ..entries }
                    .into_tensor(&shape)
            }
            ("addmm", _) if self.schema.as_ref()?.overload.is_empty() => {
                return Some(
                    known("aten::_sparse_addmm").and_then(|own| own.call(arguments.into())),
                );
            }
            _ => return None,
        };
        Some(tensor.map(Value::Tensor))
    }
}
