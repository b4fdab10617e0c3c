//! Calls a rule: binds arguments and defaults, promotes types, and puts the results where the
//! operator's form wants them.

use super::complex::Parts;
use super::param::{Arguments, Kind, Outcome, parts_of};
use super::promote::result_type;
use super::registry::{Form, Operator};
use super::rule::{Rule, With};
use super::schema::{Argument, Schema};
use super::tensor::Tensor;
use super::value::{Scalar, Value};
use crate::build::{Builder, Val};
use crate::error::{Result, bail, ensure, error};
use crate::graph::Dim;
use crate::tensor::DType;
use crate::torch::ScalarType;

/// Arguments that never change the values that an operator gives.
const IMMATERIAL: &[&str] = &[
    "device",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "generator",
    "requires_grad",
    "implicit",
    "cudnn_enable",
    "cudnn_enabled",
    "sparse_grad",
    "scale_grad_by_freq",
    "sparse",
];

impl Rule {
    pub fn is_for_complex(&self) -> bool {
        self.params.iter().any(|param| param.1.kind == Kind::Complex)
    }

    fn promotion(&self) -> Option<With> {
        self.with.iter().copied().find(|with| {
            !matches!(with, With::Saturating | With::Rounding | With::Planar | With::Vector)
        })
    }
}

fn is_promoted(kind: Kind) -> bool {
    matches!(kind, Kind::Real | Kind::Complex | Kind::Either)
}

fn is_complex(value: &Value) -> bool {
    matches!(value, Value::Complex(..))
        || value.as_tensor().is_some_and(|tensor| tensor.scalar_type().complex)
}

/// A rule with its values.
struct Call {
    rule: &'static Rule,
    operator: &'static str,
    values: Vec<Value>,
    /// The `dtype` argument, where promotion is to apply it.
    dtype: Option<ScalarType>,
}

impl Operator {
    /// Each argument has its name in the schema, or an empty one to go by position.
    pub fn call(&self, arguments: Vec<(&str, Value)>) -> Result<Value> {
        if let Some(grid) = arguments
            .iter()
            .flat_map(|(_, value)| value.leaves())
            .find_map(|x| x.as_tensor()?.grid())
        {
            return self.call_quantized(grid, arguments);
        }
        self.check_float8(&arguments)?;
        if let Some(result) = self.call_sparse(&arguments) {
            return result;
        }
        if self.is_for_each { self.call_for_each(&arguments) } else { self.call_once(arguments) }
    }

    pub(super) fn call_once(&self, arguments: Vec<(&str, Value)>) -> Result<Value> {
        let has_complex = arguments.iter().any(|(name, value)| {
            value.leaves().into_iter().any(is_complex)
                || (*name == "dtype" && scalar_type_of(value).is_some_and(|dtype| dtype.complex))
        });
        let preferred = self
            .rules
            .iter()
            .find(|rule| rule.is_for_complex() == has_complex)
            .or(self.rules.first());
        let rule = *preferred.ok_or_else(|| error!(Internal, "{} has no rule", self.name))?;
        #[cfg(not(target_family = "wasm"))]
        super::coverage::note(self.key, rule);
        let takes_rest = rule.params.iter().any(|param| param.1.kind == Kind::Rest);
        let Some(schema) = self.schema.as_ref().filter(|_| !takes_rest) else {
            let mut given = arguments.into_iter().map(|(_, value)| value);
            let take = |kind| match kind {
                Kind::Rest => Value::List(given.by_ref().collect()),
                Kind::Context => Value::None,
                _ => given.next().unwrap_or_default(),
            };
            let values = rule.params.iter().map(|param| param.1.kind).map(take).collect();
            ensure!(
                given.next().is_none(),
                Unsupported,
                "it has more arguments than are supported"
            );
            return Call { rule, operator: self.name, values, dtype: None }.run();
        };
        let values = in_schema_order(schema, arguments)?;
        let result = self.bind(rule, schema, &values)?.run()?;
        let outs = schema.arguments.iter().zip(&values).filter(|(argument, _)| argument.is_out());
        let targets: Vec<&Tensor> = match self.form {
            Form::InPlace => values.iter().take(1).filter_map(Value::as_tensor).collect(),
            _ => outs.flat_map(|(_, value)| value.leaves()).filter_map(Value::as_tensor).collect(),
        };
        self.deliver(result, &targets)
    }

    /// An argument that the rule does not take must have its default, or the rule would silently
    /// ignore it.
    fn bind(&self, rule: &'static Rule, schema: &Schema, values: &[Value]) -> Result<Call> {
        let named = |name: &str| {
            schema.arguments.iter().position(|argument| argument.name == name && !argument.is_out())
        };
        let by_name: Vec<Option<usize>> =
            rule.params.iter().map(|param| named(param.0.trim_start_matches('_'))).collect();
        let source = |position: usize| {
            let is_free =
                schema.arguments.get(position).is_some_and(|argument| !argument.is_keyword_only)
                    && !by_name.contains(&Some(position));
            by_name[position]
                .or((is_free && !rule.params[position].1.is_optional).then_some(position))
        };
        let sources: Vec<Option<usize>> = (0..rule.params.len()).map(source).collect();
        let mut dtype = None;
        for (position, (argument, value)) in schema.arguments.iter().zip(values).enumerate() {
            let is_default = argument.default.as_ref().is_some_and(|default| default.means(value));
            match argument.name {
                _ if sources.contains(&Some(position)) || argument.is_out() => {}
                "dtype" if rule.promotion().is_some() && scalar_type_of(value).is_some() => {
                    dtype = scalar_type_of(value)
                }
                "layout" if value.means(&Value::int(0)) => {}
                name if is_default
                    || IMMATERIAL.contains(&name)
                    || (argument.default.is_none() && matches!(value, Value::None)) => {}
                name => bail!(Unsupported, "the argument {name}={value:?} is not supported"),
            }
        }
        // The `out=` form of a factory has no dtype but that of its target.
        let out = schema
            .arguments
            .iter()
            .position(Argument::is_out)
            .and_then(|position| values[position].as_tensor());
        // A sum accumulates in the dtype of its target.
        let dtype =
            dtype.or(out.filter(|_| rule.promotion() == Some(With::Sum)).map(Tensor::scalar_type));
        let absent = |name| {
            out.filter(|_| name == "dtype")
                .map_or(Value::None, |out| Value::int(out.scalar_type().c10()))
        };
        let values = sources.into_iter().zip(rule.params).map(|(source, param)| {
            source.map_or_else(|| absent(param.0), |position| values[position].clone())
        });
        Ok(Call { rule, operator: self.name, values: values.collect(), dtype })
    }

    fn deliver(&self, result: Value, targets: &[&Tensor]) -> Result<Value> {
        let mut targets = targets.iter();
        result.map_leaves(&mut |leaf| match (leaf.as_tensor(), targets.next()) {
            (Some(new), Some(&target)) => {
                let resizes = self.form != Form::InPlace && new.shape() != target.shape();
                if self.form == Form::InPlace && new.shares_storage(target) {
                    target.rebind(new);
                } else if resizes {
                    target.rebind(&Tensor::new(new.parts().cast(target.scalar_type())));
                } else {
                    target.write(new.parts())?;
                }
                Ok(Value::Tensor(target.clone()))
            }
            (Some(view), None) if self.form == Form::Copy => view.parts().into_value(),
            _ => Ok(leaf.clone()),
        })
    }
}

fn saturate(value: &mut Value, dtype: DType) {
    if let Value::Scalar(Scalar::Int(Dim::Fixed(number))) = value
        && !dtype.is_float()
    {
        let (least, most) = dtype.integer_range();
        *number = (*number).clamp(least, most);
    }
}

fn scalar_type_of(value: &Value) -> Option<ScalarType> {
    if let Value::Scalar(Scalar::Int(code)) = value {
        ScalarType::from_c10(code.fixed()?).ok()
    } else {
        None
    }
}

fn in_schema_order(schema: &Schema, arguments: Vec<(&str, Value)>) -> Result<Vec<Value>> {
    let mut values: Vec<Option<Value>> =
        schema.arguments.iter().map(|argument| argument.default.clone()).collect();
    for (position, (name, value)) in arguments.into_iter().enumerate() {
        let position = if name.is_empty() {
            Some(position)
        } else {
            schema.arguments.iter().position(|argument| argument.name == name)
        };
        let Some(slot) = position.and_then(|position| values.get_mut(position)) else {
            bail!(
                Unsupported,
                "the argument {name} is not known. It may be newer than this version of lowtorch"
            );
        };
        *slot = Some(value);
    }
    let missing = |name| error!(Damaged, "the argument {name} is missing");
    values
        .into_iter()
        .zip(&schema.arguments)
        .map(|(value, argument)| value.ok_or_else(|| missing(argument.name)))
        .collect()
}

impl Call {
    fn leaves(&self, takes: impl Fn(Kind) -> bool) -> impl Iterator<Item = &Value> {
        self.rule
            .params
            .iter()
            .zip(&self.values)
            .filter(move |(param, _)| takes(param.1.kind))
            .flat_map(|(_, value)| value.leaves())
    }

    /// The values, with `change` applied to the contents of those that `takes` picks.
    fn changed(
        &self,
        takes: fn(Kind) -> bool,
        change: &mut dyn FnMut(Parts) -> Parts,
    ) -> Result<Vec<Value>> {
        let mut change = |leaf: &Value| match leaf {
            Value::None => Ok(Value::None),
            _ => change(parts_of(leaf)?).into_value(),
        };
        let pairs = self.rule.params.iter().zip(&self.values);
        pairs
            .map(|(param, value)| {
                if takes(param.1.kind) { value.map_leaves(&mut change) } else { Ok(value.clone()) }
            })
            .collect()
    }

    /// The type of the results, and the type that they are computed in.
    fn promoted_types(&self) -> Option<(ScalarType, ScalarType)> {
        let promotion = self.rule.promotion()?;
        let first_tensor =
            || self.leaves(is_promoted).find_map(Value::as_tensor).map(Tensor::scalar_type);
        let natural = if promotion == With::First { first_tensor() } else { None }
            .or_else(|| result_type(self.leaves(is_promoted)))?;
        let has_rounding_mode = || self.values.iter().any(|value| matches!(value, Value::Text(_)));
        let result = self.dtype.unwrap_or(match promotion {
            _ if natural.dtype.is_float() => natural,
            With::Quotient if has_rounding_mode() => natural,
            With::Float | With::Quotient => ScalarType::real(DType::F32),
            With::Sum => ScalarType::real(DType::I64),
            _ => natural,
        });
        let widens = !matches!(promotion, With::Same | With::First);
        Some((
            result,
            ScalarType {
                dtype: if widens { result.dtype.widened() } else { result.dtype },
                ..result
            },
        ))
    }

    fn run(mut self) -> Result<Value> {
        let types = self.promoted_types();
        if let Some((result, computed)) = types {
            if self.rule.with.contains(&With::Saturating) {
                self.values.iter_mut().for_each(|value| saturate(value, result.dtype));
            }
            // Some of PyTorch's kernels keep the digits of a single number, but none those of a
            // tensor of integers.
            let mut is_first = true;
            let mut rounds_first = |x: Val| {
                let rounds_numbers =
                    std::mem::take(&mut is_first) || self.rule.with.contains(&With::Rounding);
                let is_wide_integer = !x.dtype().is_float() && x.dtype().size() > 1;
                self.dtype.is_some() || if x.rank() == 0 { rounds_numbers } else { is_wide_integer }
            };
            self.values = self.changed(is_promoted, &mut |parts| {
                if rounds_first(parts.re) { parts.cast(result) } else { parts }.cast(computed)
            })?;
        }
        let is_tensor = |kind| is_promoted(kind) || kind == Kind::Exact;
        let rank = self
            .leaves(is_tensor)
            .find_map(Value::as_tensor)
            .map_or(0, |tensor| tensor.shape().len());
        let as_vector = rank == 0 && self.rule.with.contains(&With::Vector);
        if as_vector {
            self.values =
                self.changed(is_tensor, &mut |parts| parts.map(|part| part.with_rank(1)))?;
        }
        let results =
            self.run_per_part(rank.max(as_vector.into()), types.map(|(result, _)| result.dtype))?;
        results.map_leaves(&mut |leaf| {
            let Some(own) = leaf.as_tensor().map(Tensor::parts) else { return Ok(leaf.clone()) };
            let mut parts = own;
            if let Some((result, _)) =
                types.filter(|(_, computed)| computed.dtype == own.re.dtype())
            {
                parts = parts.map(|part| part.cast(result.dtype));
            }
            if as_vector && parts.re.shape() == [1] {
                parts = parts.map(|part| part.squeeze(0));
            }
            if parts == own { Ok(leaf.clone()) } else { parts.into_value() }
        })
    }

    fn run_per_part(&self, rank: usize, result_dtype: Option<DType>) -> Result<Value> {
        let run = |values: Vec<Value>| {
            let mut arguments = Arguments {
                values: values.into_iter(),
                params: self.rule.params.iter(),
                rank,
                operator: self.operator,
                result_dtype,
            };
            let result = (self.rule.run)(&mut arguments);
            Builder::check().and(result)
        };
        if !self.rule.with.contains(&With::Planar) || !self.leaves(is_promoted).any(is_complex) {
            return run(self.values.clone());
        }
        let real = run(self.changed(is_promoted, &mut |parts| parts.re.into())?)?;
        let imaginary = run(self.changed(is_promoted, &mut |parts| {
            parts.im.unwrap_or_else(|| parts.re.full_like(0.0)).into()
        })?)?;
        let mut imaginary = imaginary.leaves().into_iter();
        real.map_leaves(&mut |leaf| match (leaf, imaginary.next()) {
            (Value::Tensor(re), Some(Value::Tensor(im))) => {
                Parts { re: re.parts().re, im: Some(im.parts().re) }.into_value()
            }
            _ => Ok(leaf.clone()),
        })
    }
}
