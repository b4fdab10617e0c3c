//! The options and results of the public API, as plain data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::exec::{Settings, Style};
use crate::graph::Graph;
pub use crate::graph::{GraphInfo, InputSpec, Literal, Size, ValueInfo};
use crate::kernels;
use crate::onnx::Stated;
pub use crate::onnx::{OnnxInfo, OtherValue, Role};
use crate::opset::{DEFAULT_OPSET, check_opset};
pub use crate::optimize::{Precision, Savings, WeightType};
use crate::sorting::sort_by_key;
use crate::tensor::DType;
use crate::torch::script::signature::ArgumentInfo;

/// How to read a model. All entry points take these.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct ReadOptions {
    pub inputs: Option<Vec<InputSpec>>,
    pub method: Option<String>,
    /// The values or modules that become the outputs.
    pub cut_at: Option<Vec<String>>,
    /// With `false`, the export's conditions and the model's assertions are not checked.
    pub guards: Option<bool>,
    /// Leaves out the nodes that only make NaN and infinity behave as in PyTorch.
    pub assume_finite: Option<bool>,
}

impl ReadOptions {
    pub(super) fn method(&self) -> &str {
        self.method.as_deref().unwrap_or("forward")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(default, rename_all = "camelCase")]
pub struct WriteOptions {
    pub opset: Option<i64>,
    pub weights: Option<WeightType>,
    pub precision: Option<Precision>,
    /// The operators and dtypes that the file must not hold.
    pub exclude: Option<Vec<String>>,
    pub input_names: Option<Vec<String>>,
    pub output_names: Option<Vec<String>>,
    /// Keys and values for `metadata_props`.
    pub metadata: Option<Vec<(String, String)>>,
    /// Writes a second file even if the weights fit in one.
    pub use_external_data: Option<bool>,
    /// The name by which the model refers to its second file, if it needs one.
    pub external_data_name: Option<String>,
}

/// This opset brought types of four bits, and scales for blocks.
const INT4_OPSET: i64 = 21;

impl WriteOptions {
    pub(super) fn checked_opset(&self) -> Result<i64> {
        let least = if self.weights == Some(WeightType::Int4) { INT4_OPSET } else { 0 };
        let opset = self.opset.unwrap_or(DEFAULT_OPSET.max(least));
        check_opset(opset)?;
        ensure!(
            opset >= least,
            OpsetTooLow,
            "int4 weights need opset {least} or later, and not {opset}. Choose that opset, or int8"
        );
        Ok(opset)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(default)]
pub struct InspectOptions {
    pub shallow: Option<bool>,
    pub opset: Option<i64>,
}

/// Other forms of a session, which serve to check a conversion.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(default, rename_all = "camelCase")]
pub struct LoadOptions {
    /// The graph as it is lowered, and run a node at a time.
    pub plain: Option<bool>,
    /// The graph that a conversion with these options writes.
    pub as_written: Option<WriteOptions>,
    /// The outputs that the caller keeps in the engine: all of them, or these.
    pub keeps_all: Option<bool>,
    pub kept: Option<Vec<String>>,
    /// Products with weights from a DequantizeLinear may round their activations to 8 bits.
    pub rounds_activations: Option<bool>,
}

impl LoadOptions {
    pub(super) fn settings(&self, style: Style, graph: &Graph) -> Settings {
        let is_kept = |name| {
            self.keeps_all == Some(true) || self.kept.iter().flatten().any(|own| own == name)
        };
        let precision = match self.rounds_activations {
            Some(true) => kernels::Precision::Int8,
            _ => kernels::Precision::Float32,
        };
        Settings { style, kept: graph.output_names.iter().map(is_kept).collect(), precision }
    }
}

/// As far as an ONNX file tells.
pub(super) fn stated_value((name, stated): (&str, Option<Stated>)) -> ValueInfo {
    let (dtype, dims) = stated.unwrap_or((DType::F32, None));
    ValueInfo { name: name.to_owned(), dtype, dims: dims.unwrap_or_default() }
}

/// The inputs that a run needs.
pub(super) fn inputs_of(graph: &Graph) -> Vec<ValueInfo> {
    let required =
        graph.inputs.iter().zip(&graph.body.inputs).filter(|(input, _)| input.default.is_none());
    required.map(|(input, &value)| ValueInfo::new(&input.name, &graph[value])).collect()
}

pub(super) fn outputs_of(graph: &Graph) -> Vec<ValueInfo> {
    let outputs = graph.output_names.iter().zip(&graph.body.outputs);
    outputs.map(|(name, &value)| ValueInfo::new(name, &graph[value])).collect()
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct OperatorUse {
    /// `aten::conv2d` for PyTorch's operators, `Conv` for ONNX's.
    pub name: String,
    pub count: u32,
    pub supported: bool,
}

impl OperatorUse {
    /// Adds up names, counts and whether they are supported. The most used comes first.
    pub(super) fn ranked(uses: impl IntoIterator<Item = (String, u32, bool)>) -> Vec<Self> {
        let mut totals: BTreeMap<String, (u32, bool)> = BTreeMap::new();
        for (name, count, supported) in uses {
            let total = totals.entry(name).or_insert((0, true));
            *total = (total.0 + count, total.1 && supported);
        }
        let mut ranked: Vec<Self> = totals
            .into_iter()
            .map(|(name, (count, supported))| OperatorUse { name, count, supported })
            .collect();
        sort_by_key(&mut ranked, |operator| -i64::from(operator.count));
        ranked
    }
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
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Savings | null"))]
    pub weights: Option<Savings>,
    /// What the export assumes of the sizes, in words.
    pub conditions: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Pt2,
    TorchScript,
    Onnx,
    /// Weights without a graph, from `torch.save` or safetensors.
    Checkpoint,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct DynamicSize {
    pub name: String,
    pub min: i64,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | null"))]
    pub max: Option<i64>,
    /// What it was when the model was exported.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | null"))]
    pub example: Option<i64>,
}

/// An operator that keeps a model from converting.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Blocker {
    pub operator: String,
    pub modules: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct OpsetSupport {
    pub opset: i64,
    pub converts: bool,
    pub blockers: Vec<Blocker>,
}

/// What a file holds, in the terms of its own format.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    pub format: Format,
    /// What wrote the file, such as `PyTorch 2.16.0`.
    pub producer: String,
    /// Of the file, in bytes.
    pub size: u64,
    pub inputs: Vec<ValueInfo>,
    pub outputs: Vec<ValueInfo>,
    /// The methods of a TorchScript model, without Python's special ones.
    pub methods: Vec<String>,
    /// What the chosen one takes.
    pub arguments: Vec<ArgumentInfo>,
    /// Those of the inputs.
    pub dynamic_sizes: Vec<DynamicSize>,
    /// What the export assumes of the sizes, in words.
    pub conditions: Vec<String>,
    /// The `metadata_props` of an ONNX file, or the extra files of a PyTorch file that are text.
    pub metadata: Vec<(String, String)>,
    /// The version of the standard operators that an ONNX file uses.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | null"))]
    pub opset: Option<i64>,
    /// What an ONNX file declares, with nothing inferred.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "OnnxInfo | null"))]
    pub onnx: Option<OnnxInfo>,
    pub weights: Vec<ValueInfo>,
    /// The tensors in an ONNX file's nodes and subgraphs, and the NumPy arrays of a checkpoint.
    pub embedded_tensors: Vec<ValueInfo>,
    /// The inputs, outputs and weights that those lists lack, for their types.
    pub other_values: Vec<OtherValue>,
    /// How many numbers the weights hold. Tied ones count once.
    pub parameters: f64,
    /// The files in which an ONNX model keeps weights.
    pub external_data: Vec<String>,
    /// Most used first.
    pub operators: Vec<OperatorUse>,
    /// Twice the multiply-adds of one run, with dynamic sizes as they were exported, or else 1.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | null"))]
    pub flops: Option<f64>,
    pub graph: GraphInfo,
    /// The ONNX graph at the opset that was asked for, if the model converts there.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "GraphInfo | null"))]
    pub converted: Option<GraphInfo>,
    /// Every opset that can be asked for, lowest first.
    pub opsets: Vec<OpsetSupport>,
}
