//! The operators of `ai.onnx.ml`, which scikit-learn's models and the tree boosters are written in.
//! Where the standard is vague, these do what onnxruntime does.

pub mod encoders;
pub mod features;
mod forest;
pub mod linear;
mod scores;
pub mod support_vectors;
pub mod trees;

use super::Foreign;
use crate::build::Val;
use crate::error::{Result, ensure, error};
use crate::graph::Attr;
use crate::tensor::{DType, Tensor};

impl Foreign<'_> {
    /// A list or a tensor, as a vector. An empty one counts as absent.
    fn list(&self, name: &str) -> Option<Tensor> {
        let vector = match self.attrs.get(name)? {
            Attr::Int(value) => Tensor::vector(&[*value]),
            Attr::Ints(values) => Tensor::vector(values),
            Attr::Float(value) => Tensor::vector(&[*value]),
            Attr::Floats(values) => Tensor::vector(values),
            Attr::Text(text) => Tensor::of_strings(&[text.to_string()]),
            Attr::Texts(texts) => Tensor::of_strings(texts),
            Attr::Tensor(tensor) => tensor.reshaped(&[tensor.len()]).ok()?,
        };
        (!vector.is_empty()).then_some(vector)
    }

    /// The first attribute that is there, of those whose names start with `prefix`.
    fn any_list(&self, prefix: &str) -> Option<Tensor> {
        let names = self.attrs.iter().map(|(name, _)| name);
        names.filter(|name| name.starts_with(prefix)).find_map(|name| self.list(name))
    }

    /// As `any_list`, for one that the operator needs.
    fn required_list(&self, prefix: &str) -> Result<Tensor> {
        self.any_list(prefix)
            .ok_or_else(|| error!(Damaged, "the attribute {prefix} is missing or empty"))
    }

    /// A list as a matrix with so many rows.
    fn matrix(&self, name: &str, rows: usize) -> Result<Val> {
        let list = self.required_list(name)?;
        let count = list.len();
        ensure!(
            rows > 0 && count.is_multiple_of(rows),
            Damaged,
            "the attribute {name} has {count} values, which do not make {rows} rows"
        );
        Ok(Val::constant(list.reshaped(&[rows, count / rows])?))
    }

    /// A list of this length.
    fn vector(&self, name: &str, length: usize) -> Result<Val> {
        let list = self.required_list(name)?;
        require_length(name, list.len(), length)?;
        Ok(Val::constant(list))
    }

    /// The first input as a matrix of features, with a row for each sample.
    fn samples(&self) -> Result<Val> {
        Ok(self.ranked(0, 1..=2)?.with_rank(2))
    }
}

fn require_length(name: &str, length: usize, wanted: usize) -> Result<()> {
    ensure!(
        length == wanted,
        Damaged,
        "the attribute {name} has {length} values, but needs {wanted}"
    );
    Ok(())
}

/// onnxruntime computes on float64 as it is, and on all other numbers as float32.
fn as_floats(x: Val) -> Val {
    if x.dtype() == DType::F64 { x } else { x.cast(DType::F32) }
}
