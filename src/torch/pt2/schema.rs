//! The parts of a `.pt2` file's JSON that we use. Names follow the file.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::host::require_not_cancelled;
use crate::kernels::Checkpoint;

#[derive(Deserialize)]
pub struct Versions {
    pub schema_version: SchemaVersion,
}

#[derive(Clone, Copy, Deserialize)]
pub struct SchemaVersion {
    pub major: u32,
    pub minor: u32,
}

#[derive(Deserialize)]
pub struct ExportedProgram {
    pub graph_module: GraphModule,
    pub range_constraints: HashMap<String, Range>,
    pub schema_version: SchemaVersion,
    #[serde(default)]
    pub torch_version: String,
    /// What the graph assumes of its inputs, in Python. PyTorch writes it from 2.9 on.
    #[serde(default)]
    pub guards_code: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Range {
    #[serde(default, deserialize_with = "bound")]
    pub min_val: Option<i64>,
    #[serde(default, deserialize_with = "bound")]
    pub max_val: Option<i64>,
}

/// No bound is null, an infinity, or in PyTorch 2.4 an integer near the end of the range.
fn bound<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    Ok(serde_json::Value::deserialize(deserializer)?
        .as_i64()
        .filter(|bound| bound.unsigned_abs() < 1 << 62))
}

#[derive(Deserialize)]
pub struct GraphModule {
    pub graph: Graph,
    pub signature: Signature,
    pub module_call_graph: Vec<ModuleCall>,
    #[serde(default)]
    pub treespec_namedtuple_fields: HashMap<String, NamedTuple>,
}

#[derive(Deserialize)]
pub struct NamedTuple {
    pub field_names: Vec<String>,
}

#[derive(Deserialize)]
pub struct ModuleCall {
    pub signature: Option<CallSignature>,
}

#[derive(Deserialize)]
pub struct CallSignature {
    pub in_spec: String,
    pub out_spec: String,
    pub forward_arg_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    pub tensor_values: HashMap<String, TensorMeta>,
    pub sym_int_values: HashMap<String, SymInt>,
}

#[derive(Deserialize)]
pub struct Node {
    pub target: String,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
    #[serde(deserialize_with = "unless_cancelled")]
    pub metadata: Metadata,
    #[serde(skip)]
    _checkpoint: Checkpoint,
}

/// Parsing cannot pause, and takes a second for a long graph. So each node and each value asks.
fn unless_cancelled<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    require_not_cancelled().map_err(|cause| serde::de::Error::custom(cause.message()))?;
    T::deserialize(deserializer)
}

/// `stack_trace` is left out on purpose: it holds the author's file paths and source lines.
#[derive(Deserialize)]
pub struct Metadata {
    #[serde(default)]
    pub nn_module_stack: String,
}

#[derive(Deserialize)]
pub struct NamedArgument {
    pub name: String,
    pub arg: Argument,
}

#[derive(Deserialize)]
pub struct Name {
    pub name: String,
}

/// A literal, or the name of a value.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    AsName(String),
    AsTensor(Name),
    AsInt(i64),
    AsFloat(Float),
    AsBool(bool),
    AsNone(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    AsNone(IgnoredAny),
    #[serde(alias = "as_custom_obj")]
    AsTensor(Name),
    AsTensors(Vec<Name>),
    AsNestedTensors(Vec<Vec<Name>>),
    AsInt(i64),
    AsInts(Vec<i64>),
    AsIntLists(Vec<Vec<i64>>),
    AsFloat(Float),
    AsFloats(Vec<Float>),
    AsFloatLists(Vec<Vec<Float>>),
    AsBool(bool),
    AsBools(Vec<bool>),
    #[serde(alias = "as_operator")]
    AsString(String),
    AsStrings(Vec<String>),
    #[serde(
        rename = "as_sym_int",
        alias = "as_sym_float",
        alias = "as_sym_bool",
        alias = "as_optional_tensor"
    )]
    AsOperand(Operand),
    #[serde(
        rename = "as_sym_ints",
        alias = "as_sym_floats",
        alias = "as_sym_bools",
        alias = "as_optional_tensors"
    )]
    AsOperands(Vec<Operand>),
    AsScalarType(i64),
    AsMemoryFormat(i64),
    AsLayout(i64),
    AsDevice(IgnoredAny),
    AsComplex {
        real: Float,
        imag: Float,
    },
    AsGraph {
        graph: Rc<Graph>,
    },
    AsStringToArgument(BTreeMap<String, Argument>),
}

/// JSON has no infinity or NaN, so those come as strings.
#[derive(Clone, Copy)]
pub struct Float(pub f64);

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        number.map(Float).ok_or_else(|| serde::de::Error::custom("expected a number"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SymInt {
    AsInt(i64),
    AsExpr { expr_str: String, hint: Option<Operand> },
}

impl SymInt {
    /// The value at the sizes that the model was exported with. Sizes that depend on the data have
    /// none.
    pub fn hint(&self) -> Option<i64> {
        match self {
            SymInt::AsInt(value) | SymInt::AsExpr { hint: Some(Operand::AsInt(value)), .. } => {
                Some(*value)
            }
            SymInt::AsExpr { .. } => None,
        }
    }
}

#[derive(Deserialize)]
pub struct TensorMeta {
    #[serde(deserialize_with = "unless_cancelled")]
    pub dtype: i64,
    pub sizes: Vec<SymInt>,
    pub strides: Vec<SymInt>,
    pub storage_offset: SymInt,
    pub layout: i64,
    #[serde(skip)]
    _checkpoint: Checkpoint,
}

/// The `layout` of an ordinary, dense tensor.
pub const STRIDED: i64 = 7;

#[derive(Deserialize)]
pub struct Signature {
    pub input_specs: Vec<InputSpec>,
    pub output_specs: Vec<OutputSpec>,
}

/// Parallel to the graph's inputs.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputSpec {
    UserInput(IgnoredAny),
    ConstantInput {
        name: String,
    },
    #[serde(rename = "parameter", alias = "buffer", alias = "tensor_constant")]
    Saved {
        #[serde(rename = "parameter_name", alias = "buffer_name", alias = "tensor_constant_name")]
        name: String,
    },
    CustomObj {
        custom_obj_name: String,
    },
    Token(IgnoredAny),
}

/// Parallel to the graph's outputs.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputSpec {
    #[serde(alias = "loss_output")]
    UserOutput(IgnoredAny),
    #[serde(rename = "buffer_mutation", alias = "parameter_mutation")]
    SavedMutation {
        #[serde(rename = "buffer_name", alias = "parameter_name")]
        name: String,
    },
    UserInputMutation {
        user_input_name: String,
    },
    #[serde(rename = "gradient_to_parameter", alias = "gradient_to_user_input")]
    Gradient {
        #[serde(rename = "parameter_name", alias = "user_input_name")]
        name: String,
    },
    Token(IgnoredAny),
}

#[derive(Deserialize)]
pub struct PayloadConfig {
    pub config: BTreeMap<String, Payload>,
}

#[derive(Deserialize)]
pub struct Payload {
    pub path_name: String,
    pub use_pickle: bool,
    pub tensor_meta: Option<TensorMeta>,
}
