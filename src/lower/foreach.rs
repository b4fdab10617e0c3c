//! The `_foreach_` operators, which apply a plain operator to each tensor of a list.

use super::param::Outcome;
use super::registry::{Form, Operator, resolve};
use super::value::Value;
use crate::error::{Result, error};

/// The plain operator behind a name such as `add_`, which follows `aten::_foreach_`.
pub fn resolve_each(name: &str, overload: &str) -> Option<Operator> {
    let (plain, form) =
        name.strip_suffix('_').map_or((name, Form::Plain), |plain| (plain, Form::InPlace));
    let plain = format!("aten::{}", if plain == "norm" { "linalg_vector_norm" } else { plain });
    // An overload for tensors takes numbers too.
    let operator =
        ["Tensor", "Tensor_Tensor", ""].iter().find_map(|overload| resolve(&plain, overload))?;
    (!overload.ends_with("out")).then_some(Operator { form, is_for_each: true, ..operator })
}

impl Operator {
    pub(super) fn call_for_each(&self, arguments: &[(&str, Value)]) -> Result<Value> {
        let lengths = arguments.iter().filter_map(|(_, value)| match value {
            Value::List(items) => Some(items.len()),
            _ => None,
        });
        let is_known = |name| {
            self.schema.iter().flat_map(|schema| &schema.arguments).any(|own| own.name == name)
        };
        let call = |index: usize| {
            let items = arguments.iter().map(|&(name, ref value)| {
                let item = match value {
                    Value::List(items) => items
                        .get(index)
                        .cloned()
                        .ok_or_else(|| error!(InvalidInput, "the list {name} is too short"))?,
                    Value::Tensor(scalars) if name == "scalars" => {
                        scalars.parts().map(|part| part.select(0, index as i64)).into_value()?
                    }
                    shared => shared.clone(),
                };
                Ok((if is_known(name) { name } else { "" }, item))
            });
            self.call_once(items.collect::<Result<_>>()?)
        };
        let results = (0..lengths.max().unwrap_or(0)).map(call).collect::<Result<_>>()?;
        Ok(if self.form == Form::InPlace { Value::None } else { Value::List(results) })
    }
}
