//! Describes a model as its file declares it, with nothing inferred.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::nodes::{module_of, origin_of};
use super::other::type_name;
use super::{Model, operator_of};
use crate::graph::{AttributeInfo, GraphInfo, Outline, Size};
use crate::onnx::outline::{Describer, Judgement, describe_attribute};
use crate::onnx::proto;

/// JavaScript's numbers are exact up to here, and a larger integer cannot be handed over.
const MAX_EXACT: i64 = (1 << 53) - 1;

/// What only an ONNX file declares.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct OnnxInfo {
    pub ir_version: i32,
    pub imports: Vec<Import>,
    /// The `doc_string` of the model, or else of its graph.
    pub description: String,
    /// The required inputs, of any type.
    pub inputs: Vec<DeclaredValue>,
    pub outputs: Vec<DeclaredValue>,
    pub functions: Vec<FunctionInfo>,
    /// How large the files in `externalData` must be, together.
    pub external_data_bytes: f64,
}

/// A set of operators. The standard one has an empty domain.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Import {
    pub domain: String,
    pub version: f64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct DeclaredValue {
    pub name: String,
    /// Such as `float32` or `sequence(map(int64, float32))`.
    #[serde(rename = "type")]
    pub kind: String,
    /// It is null if the file gives no shape. A size with neither a number nor a name is `?`.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Size[] | null"))]
    pub dims: Option<Vec<Size>>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct FunctionInfo {
    /// The operator of the nodes that call it.
    pub name: String,
    /// The defaults. In the graph, the value `@alpha` stands for the call's attribute `alpha`.
    pub attributes: Vec<AttributeInfo>,
    pub graph: GraphInfo,
}

fn declared(value: &proto::ValueInfo) -> DeclaredValue {
    let size = |dim: &proto::Dimension| match (dim.value, dim.name.as_deref()) {
        (Some(size @ 0..=MAX_EXACT), _) => Size::Fixed(size),
        (_, None | Some("")) => Size::Named("?".to_owned()),
        (_, Some(name)) => Size::Named(name.to_owned()),
    };
    let tensor = value.kind.as_ref().and_then(|kind| kind.tensor.as_ref().or(kind.sparse.as_ref()));
    let shape = tensor.and_then(|tensor| tensor.shape.as_ref());
    DeclaredValue {
        name: value.name.clone(),
        kind: type_name(value.kind.as_ref()),
        dims: shape.map(|shape| shape.dim.iter().map(size).collect()),
    }
}

impl Model {
    fn judge(&self, node: &proto::Node) -> Judgement {
        let mut origin = origin_of(node);
        // A name without a path stands for the module in messages, but makes no group.
        if module_of(node).is_none() {
            origin.module.clear();
        }
        let body = self.function(node).map_or(&[][..], |function| &function.node);
        let supported = self.knows(node) && body.iter().all(|inner| self.knows(inner));
        Judgement { origin, supported, function: self.function_position(node) }
    }

    fn described(&self, function: Option<&proto::Function>) -> GraphInfo {
        let judge = |node: &proto::Node| match function {
            // No limit covers the functions that nothing calls, so checking the body again for each
            // call in them could take quadratic time.
            Some(_) if self.function(node).is_some() => Judgement {
                origin: Default::default(),
                supported: true,
                function: self.function_position(node),
            },
            _ => self.judge(node),
        };
        let describer =
            Describer { outline: Outline::default(), types: FxHashMap::default(), judge: &judge };
        match function {
            Some(function) => describer.describe_function(function),
            None => describer.describe(&self.graph, &self.weights().collect::<Vec<_>>()),
        }
    }

    /// A call of one of the model's functions is one node.
    pub fn outline(&self) -> GraphInfo {
        self.described(None)
    }

    pub fn declarations(&self) -> OnnxInfo {
        let import = |own: &proto::OperatorSet| Import {
            domain: own.domain().to_owned(),
            version: own.version as f64,
        };
        let function = |own: &proto::Function| FunctionInfo {
            name: operator_of(&proto::Node {
                domain: own.domain.clone(),
                op_type: own.name.clone(),
                ..Default::default()
            }),
            attributes: own.attribute_defaults.iter().map(describe_attribute).collect(),
            graph: self.described(Some(own)),
        };
        let own_text = &self.proto.doc_string;
        let text = if own_text.is_empty() { &self.graph.doc_string } else { own_text };
        OnnxInfo {
            ir_version: self.proto.ir_version as i32,
            imports: self.proto.opset_import.iter().map(import).collect(),
            description: String::from_utf8_lossy(text).into_owned(),
            inputs: self.required_inputs().map(declared).collect(),
            outputs: self.graph.output.iter().map(declared).collect(),
            functions: self.proto.functions.iter().map(function).collect(),
            external_data_bytes: self.external_files.bytes(),
        }
    }
}
