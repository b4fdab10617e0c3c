//! Inputs, outputs and weights of the types that we cannot hold. They are described all the same.

use serde::Serialize;

use super::{Model, sizes_of, stated};
use crate::error::Error;
use crate::graph::Size;
use crate::onnx::proto;
use crate::tensor::DType;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Input,
    Output,
    Weight,
}

/// A value that no `Tensor` can hold.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct OtherValue {
    pub name: String,
    pub role: Role,
    /// Such as `complex64`, `sparse(float32)` or `sequence(map(int64, float32))`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Empty if it has no shape, or the file states none.
    pub dims: Vec<Size>,
}

/// It is an error only for a node that uses it.
pub(super) struct UnreadWeight {
    pub info: OtherValue,
    pub error: Error,
}

impl UnreadWeight {
    pub fn new(name: &str, kind: String, dims: &[i64], error: Error) -> Self {
        let dims = dims.iter().map(|&size| Size::Fixed(size)).collect();
        let info = OtherValue { name: name.to_owned(), role: Role::Weight, kind, dims };
        UnreadWeight { info, error }
    }
}

pub fn element_name(code: i32) -> String {
    let name = match (DType::from_onnx_code(code.into()), code) {
        (Some(dtype), _) => dtype.name(),
        (_, 8) => "string",
        (_, 14) => "complex64",
        (_, 15) => "complex128",
        (_, 24) => "float8e8m0",
        _ => return format!("element type {code}"),
    };
    name.to_owned()
}

pub fn type_name(kind: Option<&proto::Type>) -> String {
    match kind {
        Some(proto::Type { tensor: Some(tensor), .. }) => element_name(tensor.elem_type),
        Some(proto::Type { sparse: Some(tensor), .. }) => {
            format!("sparse({})", element_name(tensor.elem_type))
        }
        Some(proto::Type { sequence: Some(list), .. }) => {
            format!("sequence({})", type_name(list.item.as_deref()))
        }
        Some(proto::Type { optional: Some(option), .. }) => {
            format!("optional({})", type_name(option.item.as_deref()))
        }
        Some(proto::Type { map: Some(map), .. }) => {
            format!("map({}, {})", element_name(map.key), type_name(map.value.as_deref()))
        }
        _ => "unknown".to_owned(),
    }
}

impl Model {
    pub fn other_values(&self) -> Vec<OtherValue> {
        let inputs = self.required_inputs().map(|input| (input, Role::Input));
        let outputs = self.graph.output.iter().map(|output| (output, Role::Output));
        let mut values = Vec::new();
        for (value, role) in inputs.chain(outputs).filter(|(value, _)| stated(value).is_err()) {
            values.push(OtherValue {
                name: value.name.clone(),
                role,
                kind: type_name(value.kind.as_ref()),
                dims: sizes_of(value).unwrap_or_default(),
            });
        }
        values.extend(self.unread.values().map(|weight| weight.info.clone()));
        values
    }
}
