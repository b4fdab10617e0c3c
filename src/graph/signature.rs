//! What a caller may say about the inputs of a model, whatever its format.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Dim, Symbol};
use crate::error::{Result, ensure};
use crate::tensor::DType;

/// A size: a number, or the name of a dynamic one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(untagged)]
pub enum Size {
    Fixed(i64),
    Named(String),
}

impl Size {
    /// Whether it is one of the ways in which tools write a dynamic size that has no name.
    pub fn is_free(&self) -> bool {
        match self {
            Size::Fixed(size) => *size == -1,
            Size::Named(name) => matches!(name.as_str(), "?" | "None" | "-1"),
        }
    }

    /// What to call a dynamic size that has no name.
    pub fn unnamed(input: &str, axis: usize) -> Size {
        Size::Named(format!("{input}.{axis}"))
    }

    pub fn joining_warning(name: &str) -> String {
        format!(
            "the name {name} joins sizes that the model keeps apart, so the file is right only \
             where they are equal. Give each a name of its own, or None, if they may differ"
        )
    }
}

impl From<Dim> for Size {
    fn from(dim: Dim) -> Size {
        dim.fixed().map_or_else(|| Size::Named(dim.to_string()), Size::Fixed)
    }
}

impl From<Size> for Dim {
    fn from(size: Size) -> Dim {
        match size {
            Size::Fixed(size) => Dim::Fixed(size),
            Size::Named(name) => Dim::symbol(Symbol { name, min: Some(0), max: None, hint: None }),
        }
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Size::Fixed(size) => size.fmt(f),
            Size::Named(name) => f.write_str(name),
        }
    }
}

/// The value of an argument that is not a tensor.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(untagged)]
pub enum Literal {
    Bool(bool),
    Number(f64),
    Text(String),
}

/// What the caller says about one argument of the model.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct InputSpec {
    #[serde(rename = "type")]
    pub dtype: Option<DType>,
    pub dims: Option<Vec<Size>>,
    pub value: Option<Literal>,
}

impl InputSpec {
    pub fn check_count(count: usize, names: &[&String]) -> Result<()> {
        ensure!(
            count == names.len(),
            InvalidInput,
            "inputs has {count} items, but the model takes {names:?}. Give one item for each, in \
             order"
        );
        Ok(())
    }
}
