//! The inputs that a caller feeds, and what the caller may say about them.

use super::sizes::Sizes;
use crate::build::Val;
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Dim, Input, InputSpec as InputOverride, Literal, Size};
use crate::lower::complex::Parts;
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::tensor::DType;
use crate::torch::ScalarType;
use crate::torch::pt2::Program;
use crate::torch::pt2::schema::{Argument, InputSpec, STRIDED, SymInt, TensorMeta};

pub enum Declared<'a> {
    Tensor(ScalarType, &'a TensorMeta),
    /// An integer that the export left dynamic.
    Integer(&'a SymInt),
    /// The export baked its value in.
    Literal,
}

pub struct UserInput<'a> {
    pub name: String,
    pub argument: &'a Argument,
    pub declared: Declared<'a>,
    pub wanted: InputOverride,
}

pub fn user_inputs<'a>(
    program: &'a Program,
    overrides: Option<&[InputOverride]>,
) -> Result<Vec<UserInput<'a>>> {
    let module = &program.exported.graph_module;
    let all = module.signature.input_specs.iter().zip(&module.graph.inputs);
    let given: Vec<_> = all
        .filter(|(spec, _)| {
            matches!(spec, InputSpec::UserInput(_) | InputSpec::ConstantInput { .. })
        })
        .collect();
    let names =
        program.argument_names().filter(|names| names.len() == given.len()).unwrap_or_default();
    let mut inputs = Vec::new();
    for (position, (spec, argument)) in given.into_iter().enumerate() {
        let key = argument.names().pop().flatten();
        let own_name =
            if let InputSpec::ConstantInput { name } = spec { Some(name.as_str()) } else { key };
        let name = names
            .get(position)
            .cloned()
            .flatten()
            .unwrap_or_else(|| own_name.unwrap_or("argument").to_owned());
        let declared = match key
            .map(|key| (module.graph.tensor_values.get(key), module.graph.sym_int_values.get(key)))
        {
            Some((Some(meta), _)) if meta.layout == STRIDED => Declared::Tensor(
                ScalarType::from_pt2(meta.dtype).map_err(|error| error.at(&name))?,
                meta,
            ),
            Some((_, Some(size))) => Declared::Integer(size),
            Some(_) => bail!(
                Unsupported,
                "the input {name} is neither a dense tensor nor an integer. Export the model with \
                 such inputs"
            ),
            None => Declared::Literal,
        };
        inputs.push(UserInput { name, argument, declared, wanted: InputOverride::default() });
    }
    if let Some(overrides) = overrides {
        // The list may leave out the arguments that were baked in.
        let has_literals = overrides.len() == inputs.len();
        let mut described: Vec<_> = inputs
            .iter_mut()
            .filter(|input| has_literals || !matches!(input.declared, Declared::Literal))
            .collect();
        let names: Vec<&String> = described.iter().map(|input| &input.name).collect();
        InputOverride::check_count(overrides.len(), &names)?;
        for (input, wanted) in described.iter_mut().zip(overrides) {
            input.wanted = wanted.clone();
            input.check().map_err(|error| error.at(format_args!("input {}", input.name)))?;
        }
    }
    Ok(inputs)
}

impl UserInput<'_> {
    /// The sizes that the export records, each with what the caller wants of it.
    pub fn sizes(&self) -> Vec<(&SymInt, Option<Size>)> {
        match (&self.declared, &self.wanted.value) {
            (Declared::Tensor(_, meta), _) => {
                let wanted = |axis: usize| self.wanted.dims.as_ref()?.get(axis).cloned();
                meta.sizes.iter().enumerate().map(|(axis, size)| (size, wanted(axis))).collect()
            }
            (Declared::Integer(size), Some(Literal::Number(value))) => {
                vec![(size, Some(Size::Fixed(*value as i64)))]
            }
            (Declared::Integer(size), _) => vec![(size, None)],
            (Declared::Literal, _) => Vec::new(),
        }
    }

    fn check(&self) -> Result<()> {
        let InputOverride { dtype, dims, value } = &self.wanted;
        match (&self.declared, value) {
            (Declared::Tensor(own, meta), None) => {
                ensure!(
                    dtype.is_none_or(|dtype| dtype == own.dtype),
                    InvalidInput,
                    "it was exported as {}. Export again to change that",
                    own.dtype
                );
                let rank = meta.sizes.len() + usize::from(own.complex);
                ensure!(
                    dims.as_ref().is_none_or(|dims| dims.len() == rank),
                    InvalidInput,
                    "it has {rank} axes. Give one size for each"
                );
            }
            (Declared::Tensor(..), Some(_)) => {
                bail!(InvalidInput, "it is a tensor. Give type and dims, and no value")
            }
            (Declared::Integer(_), Some(Literal::Number(number))) if number.fract() == 0.0 => {}
            (Declared::Integer(_), Some(_)) => {
                bail!(InvalidInput, "it is an integer. Give an integer as its value")
            }
            (Declared::Literal, Some(value)) => {
                let exported = match self.argument {
                    Argument::AsBool(flag) => Some(Literal::Bool(*flag)),
                    Argument::AsInt(number) => Some(Literal::Number(*number as f64)),
                    Argument::AsFloat(number) => Some(Literal::Number(number.0)),
                    Argument::AsString(text) => Some(Literal::Text(text.clone())),
                    _ => None,
                };
                ensure!(
                    exported.as_ref() == Some(value),
                    InvalidInput,
                    "the export fixed it to another value. Export again to change it"
                );
            }
            (_, None) => {}
        }
        Ok(())
    }

    /// Adds it to the graph as `name`, unless its value is fixed.
    pub fn declare(&self, name: String, sizes: &mut Sizes) -> Result<Value> {
        let input = Input { name, default: None };
        let mut size = |size| {
            sizes.resolve(size).ok_or_else(|| {
                error!(Unsupported, "a size of the input {} is too complex a formula", self.name)
            })
        };
        Ok(match self.declared {
            Declared::Tensor(scalar_type, meta) => {
                let mut shape = meta.sizes.iter().map(size).collect::<Result<Vec<Dim>>>()?;
                ensure!(
                    shape.iter().all(|size| size.is_at_least(0) != Some(false)),
                    Damaged,
                    "the input {} has a negative size",
                    self.name
                );
                shape.extend(scalar_type.complex.then_some(Dim::Fixed(2)));
                let tensor = Tensor::new(Parts::from_interleaved(
                    Val::input(input, scalar_type.dtype, shape),
                    scalar_type.complex,
                ));
                Value::Tensor(sizes.with_recorded_layout(tensor, meta))
            }
            Declared::Integer(recorded) => Value::Scalar(Scalar::Int(match size(recorded)? {
                Dim::Fixed(value) => value.into(),
                symbolic => Val::input(input, DType::I64, Vec::new()).item_named(symbolic),
            })),
            Declared::Literal => Value::None,
        })
    }
}
