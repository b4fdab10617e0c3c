//! The options and results of the public API, as plain data.

use serde::{Deserialize, Serialize};

use crate::tensor::DType;

/// A size: a number, or the name of a dynamic one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(untagged)]
pub enum Size {
    Fixed(i64),
    Named(String),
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

/// How to read a model. All entry points take these.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct ReadOptions {
    pub inputs: Option<Vec<InputSpec>>,
    pub method: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct WriteOptions {
    pub opset: Option<i64>,
    /// The name by which the model refers to its second file, if it needs one.
    pub external_data_name: Option<String>,
}

/// An input, output or weight.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct ValueInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub dtype: DType,
    pub dims: Vec<Size>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct OperatorUse {
    /// `aten::conv2d` for PyTorch's operators, `Conv` for ONNX's.
    pub name: String,
    pub count: u32,
    pub supported: bool,
}

/// What a conversion wrote.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub opset: i64,
    pub ir_version: i64,
    pub inputs: Vec<ValueInfo>,
    pub outputs: Vec<ValueInfo>,
    /// The ONNX operators in the file, most used first.
    pub operators: Vec<OperatorUse>,
    pub onnx_bytes: u64,
    pub external_data_bytes: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Pt2,
    Onnx,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct NodeInfo {
    pub name: String,
    pub operator: String,
    /// The path of the module that called it, such as `features.0`. Empty for the model itself.
    pub module: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct GraphInfo {
    pub nodes: Vec<NodeInfo>,
}

/// What a file holds, in the terms of its own format.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct ModelInfo {
    pub format: Format,
    /// What wrote the file, such as `PyTorch 2.16.0`.
    pub producer: String,
    pub inputs: Vec<ValueInfo>,
    pub outputs: Vec<ValueInfo>,
    pub weights: Vec<ValueInfo>,
    /// Most used first.
    pub operators: Vec<OperatorUse>,
    pub graph: GraphInfo,
}
