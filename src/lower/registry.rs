//! Finds the rules for an operator, and for its in-place, `out=` and `_copy` forms.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::rule::Rule;
use super::schema::{self, Schema};
use crate::error::{Result, error};

static RULES: LazyLock<FxHashMap<&str, Vec<&Rule>>> = LazyLock::new(|| {
    let mut rules: FxHashMap<&str, Vec<&Rule>> = FxHashMap::default();
    for rule in super::rules::all() {
        rule.lowers.iter().for_each(|name| rules.entry(name).or_default().push(rule));
    }
    rules
});

/// How a call differs from the operator that its rules are written for.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    /// The result goes into the first argument.
    InPlace,
    /// The result is a copy where the operator gives a view.
    Copy,
}

/// One overload, ready to be called.
pub struct Operator {
    /// The name in the rules' `lowers`, without namespace and overload.
    pub name: &'static str,
    /// The whole entry of `lowers`.
    pub key: &'static str,
    /// Python functions and higher-order operators have none, and take their arguments by position.
    pub schema: Option<Schema>,
    /// One for real tensors, and perhaps one for complex ones.
    pub rules: &'static [&'static Rule],
    pub form: Form,
    /// It takes lists, and is applied to each of their tensors.
    pub is_for_each: bool,
}

/// The operators whose rules may serve `name`, best first.
fn forms(name: &str) -> Vec<(String, Form)> {
    let mut forms = vec![(name.to_owned(), Form::Plain)];
    if let Some(rest) = name.strip_prefix("aten::__i") {
        forms.push((format!("aten::__{rest}"), Form::InPlace));
    } else if let Some(functional) = name.strip_suffix('_') {
        forms.push((functional.to_owned(), Form::InPlace));
    } else if let Some(view) = name.strip_suffix("_copy") {
        forms.push((view.to_owned(), Form::Copy));
    }
    forms
}

pub fn resolve(name: &str, overload: &str) -> Option<Operator> {
    if let Some(plain) =
        name.strip_prefix("aten::_foreach_").filter(|plain| !plain.starts_with('_'))
    {
        return super::foreach::resolve_each(plain, overload);
    }
    let schema = schema::overloads(name).find(|schema| schema.overload == overload);
    if schema.is_none() && (!overload.is_empty() || schema::overloads(name).next().is_some()) {
        return None;
    }
    let (key, rules, form) = forms(name).into_iter().find_map(|(base, form)| {
        // The overloads of `add`, `add_` and their `out=` forms have different names, so they are
        // matched by their arguments.
        let is_plain = |other: &Schema| !other.arguments.iter().any(schema::Argument::is_out);
        let twins = schema::overloads(&base).filter(|other| {
            is_plain(other) && schema.as_ref().is_some_and(|own| own.takes_the_same_as(other))
        });
        let own =
            (form == Form::Plain && schema.as_ref().is_some_and(is_plain)).then_some(overload);
        let twin = own.or(twins.map(|twin| twin.overload).next());
        let exact = twin.map(|overload| {
            format!("{base}.{}", if overload.is_empty() { "default" } else { overload })
        });
        let (key, rules) =
            exact.iter().chain([&base]).find_map(|key| RULES.get_key_value(key.as_str()))?;
        Some((*key, rules, form))
    })?;
    let name = key.split('.').next()?.rsplit("::").next()?;
    Some(Operator { name, key, schema, rules, form, is_for_each: false })
}

pub fn is_supported(name: &str, overload: &str) -> bool {
    resolve(name, overload).is_some()
}

/// The rules for an overload that our own code names, such as `aten::max.dim`.
pub fn known(operator: &str) -> Result<Operator> {
    let (name, overload) = operator.split_once('.').unwrap_or((operator, ""));
    resolve(name, overload).ok_or_else(|| error!(Internal, "{operator} has no rule"))
}

/// The operators that have a rule for some overload, with repeats.
pub fn lowered_names() -> impl Iterator<Item = &'static str> {
    let has_rule = |name: &&str| {
        RULES.contains_key(name)
            || schema::overloads(name).any(|schema| is_supported(name, schema.overload))
    };
    RULES.keys().filter_map(|key| key.split('.').next()).chain(schema::operators()).filter(has_rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_names_operators_that_exist() {
        for key in RULES.keys().filter(|key| {
            ["aten::", "prims::", "torchvision::"].iter().any(|space| key.starts_with(space))
        }) {
            let (name, overload) =
                key.split_once('.').map_or((*key, None), |(name, overload)| (name, Some(overload)));
            let is_it = |schema: Schema| {
                overload.is_none_or(|overload| schema.overload == overload.replace("default", ""))
            };
            assert!(schema::overloads(name).any(is_it), "{key} is not in schemas.txt");
        }
    }

    #[test]
    fn no_two_rules_compete() {
        for (key, rules) in RULES.iter() {
            let complex = rules.iter().filter(|rule| rule.is_for_complex()).count();
            assert!(complex <= 1 && rules.len() - complex <= 1, "{key} has {} rules", rules.len());
        }
    }

    #[test]
    fn other_forms_find_the_plain_rule() {
        let found =
            |name, overload| resolve(name, overload).map(|operator| (operator.name, operator.form));
        assert!(found("aten::add_", "Tensor") == Some(("add", Form::InPlace)));
        assert!(found("aten::add", "out") == Some(("add", Form::Plain)));
        assert!(found("aten::__iand__", "Tensor") == Some(("__and__", Form::InPlace)));
        assert!(found("aten::slice_copy", "Tensor") == Some(("slice", Form::Copy)));
        assert!(found("aten::add", "no_such_overload").is_none());
    }
}
