//! The tensors of a file of any kind, for people to look at.

use rustc_hash::FxHashSet;

use crate::error::{Result, error};
use crate::graph::{Fact, Names, Size, ValueInfo};
use crate::tensor::{Constant, DType};

pub struct Listed {
    pub info: ValueInfo,
    /// The error says why they cannot be read.
    pub values: Result<Constant>,
    /// The file's name for a type that no tensor can hold. The type in `info` then means nothing.
    pub other_type: Option<String>,
}

impl Listed {
    pub fn new(info: ValueInfo, values: Result<Constant>) -> Self {
        Listed { info, values, other_type: None }
    }

    pub fn of(name: &str, constant: Constant) -> Self {
        Listed::new(ValueInfo::new(name, &Fact::of_constant(constant.clone())), Ok(constant))
    }

    pub fn other(name: &str, kind: String, sizes: &[i64]) -> Self {
        let dims = sizes.iter().copied().map(Size::Fixed).collect();
        let info = ValueInfo { name: name.to_owned(), dtype: DType::U8, dims };
        let refusal =
            error!(Unsupported, "the type {kind} is not supported. Cast the tensor to float32");
        Listed { info, values: Err(refusal), other_type: Some(kind) }
    }
}

#[derive(Default)]
pub struct Tensors {
    pub weights: Vec<Listed>,
    /// Those inside the nodes of an ONNX file, and the NumPy arrays of a checkpoint.
    pub embedded: Vec<Listed>,
}

impl Tensors {
    /// Numbers the names that repeat, as those of `{"a.b": x, "a": {"b": y}}` do.
    pub fn new(mut weights: Vec<Listed>, mut embedded: Vec<Listed>) -> Self {
        let mut names = Names::default();
        let mut seen = FxHashSet::default();
        let mut repeats = Vec::new();
        for Listed { info, .. } in weights.iter_mut().chain(&mut embedded) {
            names.reserve(&info.name);
            if !seen.insert(info.name.clone()) {
                repeats.push(&mut info.name);
            }
        }
        for name in repeats {
            *name = names.unique(name);
        }
        Tensors { weights, embedded }
    }
}
