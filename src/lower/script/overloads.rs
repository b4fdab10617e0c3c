//! TorchScript names no overloads. This picks one by the arguments, and hands the call to the
//! dispatcher.

use std::rc::Rc;

use super::heap::{Object, Place};
use super::machine::Machine;
use super::strides::lay_out;
use crate::error::{Result, bail, ensure};
use crate::lower::registry::{Operator, resolve};
use crate::lower::schema::{self, Schema};
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::tensor::DType;

/// Each overload of an operator, with its rules if it has any.
pub type Overloads = Vec<(Schema, Option<Operator>)>;
pub type Arguments<'a> = Vec<(&'a str, Value)>;

/// Whether a value is of a type as `schemas.txt` spells it. `converts` allows what TorchScript
/// converts implicitly.
fn fits(kind: &str, value: &Value, converts: bool) -> bool {
    let inside = |opening: &str| kind.strip_prefix(opening)?.strip_suffix(']');
    if let Some(present) = inside("?[") {
        return matches!(value, Value::None) || fits(present, value, converts);
    }
    match (inside("["), value) {
        (Some(item), Value::List(items)) => items.iter().all(|value| fits(item, value, converts)),
        (Some(item), Value::Scalar(_)) => converts && item != "Tensor" && fits(item, value, false),
        (Some(_), _) => false,
        _ if kind == "t" => true,
        (_, Value::Tensor(tensor)) => {
            kind == "Tensor"
                || (converts
                    && tensor.shape().is_empty()
                    && matches!(kind, "number" | "int" | "float"))
        }
        (_, Value::Scalar(number)) => match (kind, number.dtype()) {
            ("number", _) | ("bool", DType::Bool) | ("float", DType::F64) => true,
            ("int" | "ScalarType" | "Layout" | "MemoryFormat", DType::I64) => true,
            ("float" | "bool", DType::I64) | ("int", DType::Bool) | ("Tensor", _) => converts,
            _ => false,
        },
        (_, Value::Complex(..)) => matches!(kind, "number" | "complex"),
        (_, Value::Text(_)) => matches!(kind, "str" | "Device"),
        // The state of one of PyTorch's own classes.
        (_, Value::List(_)) => kind.starts_with("__torch__"),
        // A trace prints an undefined tensor so.
        _ => converts && kind == "Tensor",
    }
}

/// The position in the schema of each argument, if they fit it.
fn bind(schema: &Schema, arguments: &Arguments, converts: bool) -> Option<Vec<usize>> {
    let place = |(position, (name, value)): (usize, &(&str, Value))| {
        let position = if name.is_empty() {
            position
        } else {
            schema.arguments.iter().position(|own| own.name == *name)?
        };
        let declared = schema.arguments.get(position)?;
        (!(name.is_empty() && declared.is_keyword_only) && fits(declared.kind, value, converts))
            .then_some(position)
    };
    let places: Vec<usize> = arguments.iter().enumerate().map(place).collect::<Option<_>>()?;
    let is_complete = (0..)
        .zip(&schema.arguments)
        .all(|(position, own)| own.default.is_some() || places.contains(&position));
    is_complete.then_some(places)
}

pub fn has_rule(name: &str) -> bool {
    resolve(name, "").is_some()
        || schema::overloads(name).any(|schema| resolve(name, schema.overload).is_some())
}

/// Gives an old file's call the meaning that it had then, as PyTorch does when it loads one.
fn upgrade(version: u32, name: &str, arguments: &mut Arguments) {
    let is_whole = |argument: &(&str, Value)| match &argument.1 {
        Value::Tensor(tensor) => !tensor.scalar_type().dtype.is_float(),
        other => matches!(other, Value::Scalar(number) if !number.dtype().is_float()),
    };
    let has_dtype = arguments
        .iter()
        .any(|(name, value)| *name == "out" || (*name == "dtype" && !matches!(value, Value::None)));
    match name {
        "aten::div" | "aten::div_"
            if version < 4 && arguments.len() == 2 && arguments.iter().all(is_whole) =>
        {
            arguments.push(("rounding_mode", Value::Text("trunc".into())));
        }
        "aten::full" if version < 5 && !has_dtype => {
            arguments.push(("dtype", Value::int(crate::torch::ScalarType::real(DType::F32).c10())));
        }
        "aten::linspace" | "aten::logspace"
            if version < if name == "aten::linspace" { 8 } else { 9 } =>
        {
            if arguments.iter().all(|argument| argument.0 != "steps")
                && arguments.get(2).is_none_or(|third| !third.0.is_empty())
            {
                arguments.push(("steps", Value::None));
            }
            let is_steps =
                |position, name: &str| name == "steps" || (position == 2 && name.is_empty());
            for (position, (name, value)) in arguments.iter_mut().enumerate() {
                if is_steps(position, name) && matches!(value, Value::None) {
                    *value = Value::int(100);
                }
            }
        }
        _ => {}
    }
}

fn call_with_strides(operator: &Operator, arguments: Arguments) -> Result<Value> {
    let leaves = arguments.iter().flat_map(|argument| argument.1.leaves());
    let operands: Vec<Tensor> = leaves.filter_map(Value::as_tensor).cloned().collect();
    let place = operator
        .schema
        .iter()
        .flat_map(|schema| &schema.arguments)
        .position(|own| own.name == "memory_format");
    let format = arguments.iter().enumerate().find_map(|(position, argument)| match argument {
        (name, Value::Scalar(Scalar::Int(format)))
            if *name == "memory_format" || (name.is_empty() && Some(position) == place) =>
        {
            format.fixed()
        }
        _ => None,
    });
    // Its default is the one that does not preserve.
    let format = format.or((operator.name == "contiguous").then_some(0));
    let before = Tensor::next_storage_number();
    let result = operator.call(arguments)?;
    for new in result
        .leaves()
        .into_iter()
        .filter_map(Value::as_tensor)
        .filter(|new| new.is_new_since(before))
    {
        lay_out(new, operator.key, &operands, format);
    }
    Ok(result)
}

impl Machine<'_> {
    pub fn dispatch(
        &mut self,
        name: &str,
        operands: &[Object],
        keywords: &[String],
    ) -> Result<Value> {
        if !self.overloads.contains_key(name) {
            let overloads =
                schema::overloads(name).map(|schema| (resolve(name, schema.overload), schema));
            self.overloads.insert(
                name.to_owned(),
                Rc::new(overloads.map(|(rules, schema)| (schema, rules)).collect()),
            );
        }
        let overloads = self.overloads[name].clone();
        let unlisted = if overloads.is_empty() { resolve(name, "") } else { None };
        if unlisted.is_none() && overloads.iter().all(|overload| overload.1.is_none()) {
            return self.lack(name);
        }
        let names = std::iter::repeat_n("", operands.len() - keywords.len())
            .chain(keywords.iter().map(String::as_str));
        let arguments =
            names.zip(operands).map(|(name, operand)| Ok((name, self.heap.value(operand)?)));
        let mut arguments: Arguments = arguments.collect::<Result<_>>()?;
        if let Some(operator) = unlisted {
            return operator.call(arguments);
        }
        upgrade(self.script.version, name, &mut arguments);
        for converts in [false, true] {
            let fitting = overloads.iter().filter_map(|(schema, rules)| {
                Some((schema, rules, bind(schema, &arguments, converts)?))
            });
            match fitting.min_by_key(|(_, rules, _)| rules.is_none()) {
                Some((schema, Some(operator), places)) => {
                    // TorchScript has no boolean `Scalar`, and passes one as an integer.
                    for (&place, (_, value)) in places.iter().zip(&mut arguments) {
                        if let (Value::Scalar(Scalar::Bool(flag)), "number") =
                            (&*value, schema.arguments[place].kind)
                        {
                            *value = Value::int((*flag).into());
                        }
                    }
                    return self.call_overload(operator, schema, &places, arguments);
                }
                Some((schema, None, _)) => {
                    return self.lack(format!("{name}.{}", schema.overload).trim_end_matches('.'));
                }
                None => {}
            }
        }
        let values: Vec<Value> = arguments.into_iter().map(|argument| argument.1).collect();
        bail!(Unsupported, "it is not supported for the arguments {values:?}")
    }

    fn lack(&mut self, operator: &str) -> Result<Value> {
        self.missing = Some(self.origin(operator));
        bail!(Unsupported, "the operator is not supported")
    }

    fn call_overload(
        &mut self,
        operator: &Operator,
        schema: &Schema,
        places: &[usize],
        arguments: Arguments,
    ) -> Result<Value> {
        // The schemas of these do not say that they update their statistics.
        let is_flagged = |flag: &str| {
            let mut given = places.iter().zip(&arguments);
            given.any(|(&place, argument)| {
                schema.arguments[place].name == flag && argument.1.means(&Value::int(1))
            })
        };
        let trains = is_flagged("training") || is_flagged("use_input_stats");
        let is_written = |place: usize| {
            schema.arguments[place].is_written
                || (trains && schema.arguments[place].name.starts_with("running_"))
        };
        let written = places.iter().zip(&arguments).filter(|(place, _)| is_written(**place));
        let written: Vec<&Tensor> = written
            .flat_map(|(_, argument)| argument.1.leaves())
            .filter_map(Value::as_tensor)
            .collect();
        let view = |tensor: &Tensor| (tensor.storage_number(), tensor.shape(), tensor.layout());
        let mut outer = Vec::new();
        for tensor in written {
            let place = Place::Storage(tensor.base());
            outer.extend(self.heap.is_outer(&place).then(|| (tensor.clone(), view(tensor))));
            self.heap.will_change(place)?;
        }
        let result = call_with_strides(operator, arguments)?;
        ensure!(
            outer.iter().all(|(tensor, before)| view(tensor) == *before),
            Unsupported,
            "it changes a tensor's shape in place, in a branch or loop that depends on the input. \
             Assign the result instead"
        );
        Ok(result)
    }
}
