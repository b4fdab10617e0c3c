//! Reads a node of any opset into today's operators.

use super::schema::schema_at;
use super::spelling::moved_attributes;
use crate::build::{Operand, Val, emit_many};
use crate::error::{Result, bail, ensure};
use crate::graph::{Attr, Attrs, Op};
use crate::tensor::{DType, Tensor};

/// A node of a file, with its inputs already built.
pub struct Foreign<'a> {
    pub name: &'a str,
    pub opset: i64,
    pub attrs: Attrs,
    pub inputs: Vec<Option<Val>>,
    pub output_count: usize,
}

pub fn is_supported(name: &str) -> bool {
    Op::from_name(name).is_some() || ["Constant", "Scatter"].contains(&name)
}

pub fn lift(mut node: Foreign) -> Result<Vec<Val>> {
    let (name, opset) = (node.name, node.opset);
    let Some(schema) = schema_at(name, opset) else { bail!(Damaged, "opset {opset} has no operator {name}") };
    for position in schema.inputs.required() {
        ensure!(
            node.inputs.get(position).is_some_and(Option::is_some),
            Damaged,
            "input {position} of {name} is missing"
        );
    }
    let data_type = node.inputs.first().copied().flatten().map_or(DType::F32, Val::dtype);
    for moved in moved_attributes(name) {
        if let Some(value) = node.attrs.remove(moved.attribute) {
            node.inputs.resize(node.inputs.len().max(moved.position + 1), None);
            node.inputs[moved.position] = Some(constant(value, data_type)?);
        }
    }
    if let ("GridSample", Some(mode)) = (name, node.attrs.text("mode").strip_prefix("bi")) {
        node.attrs.set("mode".into(), Attr::Text(mode.to_owned().into()));
    }
    match (name, Op::from_name(if name == "Scatter" { "ScatterElements" } else { name })) {
        // Before opset 13, these merge all axes from theirs on.
        (_, Some(op @ (Op::Softmax | Op::LogSoftmax))) if opset < 13 => {
            let x = node.inputs[0].unwrap_or(Val::PLACEHOLDER);
            Ok(vec![x.flatten(node.attrs.optional_int("axis").unwrap_or(1), -1).unary(op).reshape(&x.shape())])
        }
        ("Constant", _) => node.attrs.iter().map(|(_, value)| constant(value.clone(), DType::F32)).collect(),
        (_, Some(op)) => Ok(emit_many(op, node.attrs, &node.inputs, node.output_count)),
        _ => bail!(Unsupported, "the operator {name} is not supported"),
    }
}

/// A single float gets `dtype`.
fn constant(value: Attr, dtype: DType) -> Result<Val> {
    Ok(match value {
        Attr::Int(value) => value.to_val(DType::I64),
        Attr::Ints(values) => Val::ints(&values),
        Attr::Float(value) => f64::from(value).to_val(dtype),
        Attr::Floats(values) => Val::constant(Tensor::vector(&values)),
        Attr::Tensor(tensor) => Val::constant(tensor),
        Attr::Text(_) | Attr::Texts(_) => bail!(Unsupported, "strings are not supported"),
    })
}
