//! The arguments of the method: from what it was traced with, and from what the caller says.

use rustc_hash::FxHashMap;

use super::heap::{Container, Kind, NONE, Object};
use super::machine::Machine;
use super::saved::literal;
use crate::build::Val;
use crate::error::{Error, Result, bail, ensure, error};
use crate::graph::Names;
use crate::graph::{Dim, Input, InputSpec, Literal, Size, Symbol};
use crate::lower::complex::Parts;
use crate::lower::layout::Layout;
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::tensor::{DType, MAX_RANK, byte_size};
use crate::torch::SavedTensor;
use crate::torch::script::code::{Function, Parameter, Type};
use crate::torch::script::{Datum, join};

/// An input of the graph, which the model may change in place.
pub struct Declared {
    pub name: String,
    pub tensor: Tensor,
    pub parts: Parts,
}

pub struct Inputs<'a> {
    /// The items of the option `inputs` that are left.
    specs: Option<&'a [InputSpec]>,
    sizes: FxHashMap<String, Dim>,
    pub names: Names,
    pub tensors: Vec<Declared>,
    pub warnings: Vec<String>,
}

/// How many items of `inputs` a value of this type takes at least.
fn least_count(annotation: &Type) -> usize {
    if annotation.name == "Tuple" { annotation.arguments.iter().map(least_count).sum() } else { 1 }
}

fn example(annotation: &Type) -> String {
    match (annotation.name.as_str(), &annotation.arguments[..]) {
        ("Tuple", items) => items.iter().map(example).collect::<Vec<_>>().join(", "),
        (_, [.., item]) => example(item),
        ("int" | "float" | "number", _) => "{ value: 1 }".into(),
        ("bool", _) => "{ value: true }".into(),
        ("str" | "Device", _) => "{ value: 'text' }".into(),
        _ => "{ type: 'float32', dims: ['batch', 3, 224, 224] }".into(),
    }
}

/// Lists the arguments, and shows the option to pass.
fn usage(problem: &str, parameters: &[Parameter]) -> Error {
    let describe = |own: &Parameter| {
        format!(
            "{}: {}{}",
            own.name,
            own.annotation,
            if own.default.is_some() { " (optional)" } else { "" }
        )
    };
    let arguments: Vec<String> = parameters.iter().map(describe).collect();
    let examples: Vec<String> = parameters
        .iter()
        .filter(|own| own.default.is_none())
        .map(|own| example(&own.annotation))
        .collect();
    error!(
        InvalidInput,
        "{problem}. The model takes ({}). Describe them in order with the option inputs (--input \
         on the command line), in this form but with your own types, sizes and values:",
        arguments.join(", ")
    )
    .followed_by(&format!("\n  inputs: [{}]\n", examples.join(", ")))
}

impl<'a> Inputs<'a> {
    pub fn new(specs: Option<&'a [InputSpec]>) -> Self {
        Inputs {
            specs,
            sizes: FxHashMap::default(),
            names: Names::default(),
            tensors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn left(&self) -> &'a [InputSpec] {
        self.specs.unwrap_or_default()
    }

    /// The arguments after `self`. Those at the end that have a default may be missing.
    pub fn declare(
        &mut self,
        machine: &mut Machine,
        method: &Function,
        traced: Option<&[usize]>,
    ) -> Result<Vec<Object>> {
        let parameters = method.parameters.get(1..).unwrap_or_default();
        let mut arguments = Vec::new();
        for (position, parameter) in parameters.iter().enumerate() {
            let argument = match traced.filter(|traced| traced.len() == parameters.len()) {
                Some(traced) => self.traced(machine, &parameter.name, traced[position], 0)?,
                None if self.left().is_empty() && parameter.default.is_some() => break,
                None if self.specs.is_none() => {
                    return Err(usage("the file does not say what its inputs are", parameters));
                }
                None => {
                    let later =
                        parameters[position + 1..].iter().filter(|later| later.default.is_none());
                    let reserved = later.map(|later| least_count(&later.annotation)).sum();
                    self.annotated(machine, &parameter.name, &parameter.annotation, reserved)?
                }
            };
            arguments.push(argument.ok_or_else(|| usage("inputs has too few items", parameters))?);
        }
        if self.left().is_empty() {
            Ok(arguments)
        } else {
            Err(usage("inputs has too many items", parameters))
        }
    }

    /// `None`, here and below, if `inputs` runs out.
    fn next_spec(&mut self) -> Option<InputSpec> {
        self.specs
            .as_mut()
            .map_or(Some(InputSpec::default()), |specs| specs.split_off_first().cloned())
    }

    fn traced(
        &mut self,
        machine: &mut Machine,
        name: &str,
        id: usize,
        depth: usize,
    ) -> Result<Option<Object>> {
        let depth = machine.heap.descend(depth)?;
        let script = machine.script;
        let mut container = Container::default();
        let items = match &script.data[id] {
            Datum::Tensor(example) => {
                return self
                    .next_spec()
                    .map(|spec| self.tensor(name, &spec, Some(example)))
                    .transpose();
            }
            Datum::List(items) | Datum::Tuple(items) => items.clone(),
            Datum::Dict(_) => {
                let entries = script.entries(id);
                (container.kind, container.keys) =
                    (Kind::Dict, entries.iter().map(|entry| Value::Text(entry.0.into())).collect());
                entries.iter().map(|entry| entry.1).collect()
            }
            other => return Ok(Some(literal(other))),
        };
        for (position, item) in items.into_iter().enumerate() {
            let Some(item) =
                self.traced(machine, &join(name, &container.label(position)), item, depth)?
            else {
                return Ok(None);
            };
            container.items.push(item);
        }
        Ok(Some(machine.heap.add(container)))
    }

    /// A list takes the items that fit it, but leaves `reserved` for the arguments after it.
    fn annotated(
        &mut self,
        machine: &mut Machine,
        name: &str,
        annotation: &Type,
        reserved: usize,
    ) -> Result<Option<Object>> {
        let Some(first) = self.left().first() else { return Ok(None) };
        let is_blank =
            |spec: &InputSpec| spec.value.is_none() && spec.dims.is_none() && spec.dtype.is_none();
        let (kind, items): (Kind, Vec<&Type>) =
            match (annotation.name.as_str(), &annotation.arguments[..]) {
                ("Optional" | "NoneType", _) if is_blank(first) => {
                    return Ok(self.next_spec().map(|_| NONE));
                }
                ("Optional", [present]) => return self.annotated(machine, name, present, reserved),
                ("Tuple", items) => (Kind::Tuple, items.iter().collect()),
                ("List", [item]) => {
                    let alike = self.left().iter().take_while(|spec| {
                        !is_blank(spec) && spec.value.is_some() == first.value.is_some()
                    });
                    let count = alike.count().min(self.left().len().saturating_sub(reserved))
                        / least_count(item).max(1);
                    (Kind::List, vec![item; count.max(1)])
                }
                ("Tensor", _) => {
                    return self.next_spec().map(|spec| self.tensor(name, &spec, None)).transpose();
                }
                (simple, _) => {
                    let value =
                        self.next_spec().map(|spec| self.simple(name, simple, &spec)).transpose();
                    return value
                        .map_err(|error| error.at(format_args!("input {name}: {annotation}")));
                }
            };
        let mut objects = Vec::new();
        for (position, item) in items.iter().enumerate() {
            let reserved = reserved
                + if kind == Kind::Tuple {
                    items[position + 1..].iter().map(|later| least_count(later)).sum()
                } else {
                    0
                };
            let Some(object) =
                self.annotated(machine, &join(name, &position.to_string()), item, reserved)?
            else {
                return Ok(None);
            };
            objects.push(object);
        }
        Ok(Some(machine.heap.add(Container::of(kind, objects))))
    }

    fn simple(&mut self, name: &str, annotation: &str, spec: &InputSpec) -> Result<Object> {
        let dtype = match (annotation, &spec.value) {
            ("int" | "number", Some(Literal::Number(number))) if number.fract() == 0.0 => {
                return Ok(literal(&Datum::Int(*number as i64)));
            }
            ("float" | "number", Some(Literal::Number(number))) => {
                return Ok(Scalar::Float(*number).into());
            }
            ("bool", Some(Literal::Bool(flag))) => return Ok((*flag).into()),
            ("str" | "Device", Some(Literal::Text(text))) => {
                return Ok(Object::Leaf(Value::Text(text.as_str().into())));
            }
            ("int", None) => spec.dtype.filter(|dtype| dtype.is_integer()),
            ("float", None) => spec.dtype.filter(|dtype| dtype.is_float()),
            ("bool", None) => spec.dtype.filter(|&dtype| dtype == DType::Bool),
            ("int" | "float" | "number" | "bool" | "str" | "Device", _) => None,
            _ => bail!(
                Unsupported,
                "such an argument is not supported. Wrap the model in one that takes tensors"
            ),
        };
        let Some(dtype) = dtype.filter(|_| spec.dims.as_ref().is_none_or(Vec::is_empty)) else {
            bail!(
                InvalidInput,
                "give it a value of that type. For a number that a run feeds, give its type and \
                 no dims"
            )
        };
        Ok(Scalar::of(Val::input(
            Input { name: self.names.unique(name), default: None },
            dtype,
            Vec::new(),
        ))
        .into())
    }

    fn tensor(
        &mut self,
        name: &str,
        spec: &InputSpec,
        example: Option<&SavedTensor>,
    ) -> Result<Object> {
        let is_complex = example.is_some_and(|example| example.scalar_type.complex);
        let traced: Option<Vec<i64>> = example
            .map(|example| example.sizes.iter().copied().chain(is_complex.then_some(2)).collect());
        let dims = spec
            .dims
            .clone()
            .or_else(|| Some(traced.as_ref()?.iter().copied().map(Size::Fixed).collect()));
        let (Some(dims), None) = (dims, &spec.value) else {
            bail!(InvalidInput, "the input {name} is a tensor. Give type and dims, and no value")
        };
        let named = |(axis, size): (usize, Size)| {
            if size.is_free() { Size::unnamed(name, axis) } else { size }
        };
        let dims: Vec<Size> = dims.into_iter().enumerate().map(named).collect();
        let own_dtype = example.map(|example| example.scalar_type.dtype);
        let dtype = spec.dtype.or(own_dtype).unwrap_or(DType::F32);
        let fixed: Vec<usize> = dims
            .iter()
            .map(|size| {
                if let Size::Fixed(size) = size {
                    usize::try_from(*size).unwrap_or(usize::MAX)
                } else {
                    1
                }
            })
            .collect();
        ensure!(
            dims.len() < MAX_RANK
                && !fixed.contains(&usize::MAX)
                && byte_size(dtype, &fixed) < 1 << 53,
            InvalidInput,
            "the input {name} cannot have the shape {dims:?}. Give sizes that a tensor can have"
        );
        if let Some((traced, own_dtype)) = traced.as_ref().zip(own_dtype) {
            ensure!(
                dims.len() == traced.len(),
                InvalidInput,
                "the input {name} was traced with {} axes. Give one size for each",
                traced.len()
            );
            if dtype != own_dtype
                || dims.iter().zip(traced).any(|(size, &own)| *size != Size::Fixed(own))
            {
                self.warnings.push(format!(
                    "the input {name} was traced as {own_dtype}{traced:?}, and is now \
                     {dtype}{dims:?}. A trace may depend on what it saw, so compare the results \
                     with the original model's"
                ));
            }
        }
        let size = |(axis, size): (usize, Size)| match size {
            Size::Fixed(size) => Dim::Fixed(size),
            Size::Named(name) => *self.sizes.entry(name.clone()).or_insert_with(|| {
                // Sizes of 0 and 1 would make strides look equal that are not.
                Dim::symbol(Symbol {
                    name,
                    min: Some(0),
                    max: None,
                    hint: traced.as_ref().map(|traced| traced[axis]).filter(|&size| size > 1),
                })
            }),
        };
        let shape: Vec<Dim> = dims.into_iter().enumerate().map(size).collect();
        for (size, &own) in shape.iter().zip(traced.iter().flatten()) {
            let joined = size
                .as_symbol()
                .filter(|symbol| own > 1 && symbol.hint.is_some_and(|hint| hint != own));
            self.warnings.extend(joined.map(|symbol| Size::joining_warning(&symbol.name)));
        }
        let name = self.names.unique(name);
        let parts = Parts::from_interleaved(
            Val::input(Input { name: name.clone(), default: None }, dtype, shape),
            is_complex,
        );
        let mut tensor = Tensor::new(parts);
        // `as_strided` counts from the start of the example's storage.
        if let Some(example) = example.filter(|example| {
            tensor.shape().iter().map(|size| size.fixed()).eq(example
                .sizes
                .iter()
                .copied()
                .map(Some))
        }) {
            let strides = example.strides.iter().copied().map(Dim::Fixed).collect();
            tensor = tensor.with_layout(Layout { strides, offset: example.offset.into() });
        }
        // The alias keeps its shape if the model changes that of the input in place.
        self.tensors.push(Declared { name, tensor: tensor.alias(), parts });
        Ok(Object::Leaf(Value::Tensor(tensor)))
    }
}
