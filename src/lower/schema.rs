//! The arguments and defaults of PyTorch's operators. `scripts/write_schemas.py` writes the table
//! and explains its form.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::value::{Scalar, Value};

static LINES: LazyLock<Vec<&str>> = LazyLock::new(|| include_str!("schemas.txt").lines().collect());

pub struct Schema {
    pub overload: &'static str,
    pub arguments: Vec<Argument>,
}

pub struct Argument {
    pub name: &'static str,
    pub kind: &'static str,
    pub default: Option<Value>,
    /// The operator writes to it.
    pub is_written: bool,
    pub is_keyword_only: bool,
}

impl Argument {
    /// It only receives a result, as `out=` does.
    pub fn is_out(&self) -> bool {
        self.is_written && self.is_keyword_only
    }

    fn parse(field: &'static str) -> Argument {
        let (declaration, default) =
            field.split_once('=').map_or((field, None), |(left, right)| (left, Some(right)));
        let (marked, kind) = declaration.split_once(':').unwrap_or((declaration, ""));
        Argument {
            name: marked.trim_start_matches(['*', '!']),
            kind,
            default: default.and_then(|text| serde_json::from_str(text).ok()).map(literal),
            is_written: marked.contains('!'),
            is_keyword_only: marked.contains('*'),
        }
    }
}

fn literal(json: Json) -> Value {
    match json {
        Json::Bool(flag) => Value::Scalar(Scalar::Bool(flag)),
        Json::Number(number) => number
            .as_i64()
            .map_or(Value::Scalar(Scalar::Float(number.as_f64().unwrap_or(0.0))), Value::int),
        Json::String(text) => Value::Text(text.into()),
        Json::Array(items) => Value::List(items.into_iter().map(literal).collect()),
        Json::Null | Json::Object(_) => Value::None,
    }
}

/// Every overload of an operator such as `aten::add`.
pub fn overloads(operator: &str) -> impl Iterator<Item = Schema> {
    let prefix = format!("{operator}.");
    let first = LINES.partition_point(|line| *line < prefix.as_str());
    LINES[first..].iter().map_while(move |line| line.strip_prefix(&prefix)).map(|rest| {
        let mut fields = rest.split('|');
        Schema {
            overload: fields.next().unwrap_or_default(),
            arguments: fields.map(Argument::parse).collect(),
        }
    })
}

/// The names of all operators, sorted, with repeats.
pub fn operators() -> impl Iterator<Item = &'static str> {
    LINES.iter().filter_map(|line| line.split('.').next())
}

impl Schema {
    /// Whether two overloads differ only in where the result goes.
    pub fn takes_the_same_as(&self, other: &Schema) -> bool {
        let is_factory_option = |name| matches!(name, "dtype" | "layout" | "device" | "pin_memory");
        let inputs = |schema: &Schema| -> Vec<(&str, &str)> {
            let inputs = schema
                .arguments
                .iter()
                .filter(|argument| !argument.is_out() && !is_factory_option(argument.name));
            inputs.map(|argument| (argument.name, argument.kind)).collect()
        };
        inputs(self) == inputs(other)
    }
}
