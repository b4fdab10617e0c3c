//! `auto_functionalized` and its `_v2`: an operator that writes to its arguments, called on copies
//! of them.

use crate::error::{Result, bail, error};
use crate::lower::registry::resolve;
use crate::lower::tensor::Tensor;
use crate::lower::value::Value;
use crate::torch::pt2::operator_of;

type Named<'a> = Vec<(&'a str, Value)>;

fn take(arguments: &mut Named, name: &str) -> Option<Value> {
    Some(arguments.remove(arguments.iter().position(|argument| argument.0 == name)?).1)
}

fn copied(value: &Value) -> Result<Value> {
    let copy = |x: &Tensor| Value::Tensor(x.copied());
    value.map_leaves(&mut |leaf| Ok(leaf.as_tensor().map_or(leaf.clone(), copy)))
}

fn count(value: Option<Value>) -> Option<usize> {
    match value? {
        Value::Scalar(number) => number.known().map(|number| number as usize),
        _ => None,
    }
}

/// The view of a base that the arguments whose names start with `prefix` describe.
fn view(arguments: &mut Named, prefix: &str, bases: &[&Value]) -> Result<Value> {
    let mut field = |name| take(arguments, &format!("{prefix}_{name}"));
    let Some(&base) = count(field("base_index")).and_then(|index| bases.get(index)) else {
        return Ok(Value::None);
    };
    field("alias");
    let forms = [
        ("aten::as_strided", "", ["size", "stride", "storage_offset"]),
        ("aten::slice", "Tensor", ["slice_dim", "slice_start", "slice_end"]),
    ];
    for (name, overload, fields) in forms {
        if let ([Some(a), Some(b), Some(c)], Some(operator)) =
            (fields.map(&mut field), resolve(name, overload))
        {
            return operator.call([base.clone(), a, b, c].map(|value| ("", value)).into());
        }
    }
    Ok(base.clone())
}

/// Gives the operator's result, then the changed copies.
pub fn call(mut arguments: Named) -> Result<Value> {
    let Some(Value::Text(target)) = (!arguments.is_empty()).then(|| arguments.remove(0).1) else {
        bail!(Damaged, "the operator to call is missing");
    };
    let (name, overload) = operator_of(&target);
    let operator =
        resolve(&name, overload).ok_or_else(|| error!(Unsupported, "{name} is not supported"))?;
    let bases = take(&mut arguments, "_all_bases").as_ref().map(copied).transpose()?;
    let mut copies = Vec::from_iter(bases.clone());
    for written in operator
        .schema
        .iter()
        .flat_map(|schema| &schema.arguments)
        .filter(|argument| argument.is_written)
    {
        let prefix = format!("_{}", written.name);
        let value = match (&bases, count(take(&mut arguments, &format!("{prefix}_length")))) {
            (Some(bases), None) => view(&mut arguments, &prefix, &bases.leaves())?,
            (Some(bases), Some(length)) => {
                let items = (0..length.min(arguments.len()))
                    .map(|at| view(&mut arguments, &format!("{prefix}_{at}"), &bases.leaves()));
                Value::List(items.collect::<Result<_>>()?)
            }
            (None, _) => {
                copies.push(copied(&take(&mut arguments, written.name).unwrap_or_default())?);
                copies[copies.len() - 1].clone()
            }
        };
        arguments.push((written.name, value));
    }
    Ok(Value::List([vec![operator.call(arguments)?], copies].concat()))
}
