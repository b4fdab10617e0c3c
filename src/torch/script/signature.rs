//! What the methods of a model take, for people to fill in.

use serde::Serialize;

use super::Datum;
use super::code::{Action, Function, Operation, Parameter, Type};

/// Python's type of an argument, such as `List` with the item `Tensor`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Annotation {
    pub name: String,
    pub items: Vec<Annotation>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct ArgumentInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub annotation: Annotation,
    /// As Python writes it. It is empty for a default that is not a single literal.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | null"))]
    pub default: Option<String>,
}

fn annotation_of(own: &Type) -> Annotation {
    Annotation { name: own.name.clone(), items: own.arguments.iter().map(annotation_of).collect() }
}

/// A literal as Python writes it, but for the quotes of a string.
pub fn literal_text(datum: &Datum) -> Option<String> {
    Some(match datum {
        Datum::None => "None".to_owned(),
        Datum::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Datum::Int(number) => number.to_string(),
        Datum::Float(number) => format!("{number:?}"),
        Datum::Text(text) => text.to_string(),
        _ => return None,
    })
}

fn default_of(parameter: &Parameter) -> Option<String> {
    let mut operations = parameter.default.as_ref()?.iter().filter_map(|own| match &own.action {
        Action::Set(assignment) if matches!(assignment.operation, Operation::Copy) => None,
        Action::Set(assignment) => Some(Some(&assignment.operation)),
        _ => Some(None),
    });
    match (operations.next(), operations.next()) {
        (Some(Some(Operation::Literal(datum))), None) => {
            literal_text(datum).or(Some(String::new()))
        }
        _ => Some(String::new()),
    }
}

/// Those after `self`.
pub fn arguments_of(method: &Function) -> Vec<ArgumentInfo> {
    let describe = |own: &Parameter| ArgumentInfo {
        name: own.name.clone(),
        annotation: annotation_of(&own.annotation),
        default: default_of(own),
    };
    method.parameters.iter().skip(1).map(describe).collect()
}
