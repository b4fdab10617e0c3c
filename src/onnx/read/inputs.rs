//! The types of a model's inputs, as its file states them and as the caller changes them.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::nodes::Scope;
use super::other::type_name;
use super::{Defaults, Model, Stated};
use crate::build::{Item, Val, warn_of_model};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Input, InputSpec, MAX_ELEMENTS, Namesakes, Size};
use crate::onnx::proto;
use crate::onnx::tensor::dtype_of;
use crate::tensor::{DType, Tensor};

impl Model {
    pub(super) fn declare_inputs(
        &self,
        scope: &mut Scope,
        specs: Option<&[InputSpec]>,
        known: &[Option<Tensor>],
    ) -> Result<()> {
        let names: Vec<&String> = self.required_inputs().map(|input| &input.name).collect();
        InputSpec::check_count(specs.map_or(names.len(), <[_]>::len), &names)?;
        let mut namesakes = Namesakes::default();
        // A name that the caller gives is a promise that sizes are equal. The file's own are not.
        let mut set_apart = |input: &proto::ValueInfo, shape: &mut [Dim]| {
            let stated = sizes_of(input).filter(|_| !self.binds_names()).unwrap_or_default();
            for (size, stated) in shape.iter_mut().zip(stated) {
                if *size == Dim::from(stated) {
                    *size = namesakes.set_apart(*size);
                }
            }
        };
        let mut first_named: FxHashMap<Dim, (Size, bool)> = FxHashMap::default();
        for (position, input) in self.required_inputs().enumerate() {
            let spec = specs.map(|specs| specs[position].clone()).unwrap_or_default();

            let (dtype, mut shape) = input_type(input, spec)
                .map_err(|error| error.at(format_args!("input {}", input.name)))?;
            set_apart(input, &mut shape);
            for (&size, stated) in shape.iter().zip(sizes_of(input).unwrap_or_default()) {
                let Some(symbol) = size.as_symbol() else { continue };
                let (first, was_told) = first_named.entry(size).or_insert((stated.clone(), false));
                if *first != stated && !std::mem::replace(was_told, true) {
                    warn_of_model(Size::joining_warning(symbol.declared_name()));
                }
            }
            let value = Val::input(Input { name: input.name.clone(), default: None }, dtype, shape);
            scope.define(
                &input.name,
                Item::Tensor(known.get(position).cloned().flatten().map_or(value, Val::constant)),
            );
        }
        let states = self.states();
        let mut kept = BTreeSet::new();
        if self.defaults == Defaults::Optional {
            kept = self.inputs_with_defaults();
        }
        for (name, constant) in self.weights().filter(|(name, _)| !self.is_fed(name)) {
            let optional = (states.contains(name) || kept.contains(name))
                .then(|| self.graph.input.iter().find(|input| input.name == name));
            let value = if let Some(input) = optional.flatten() {
                // It may be fed in other sizes than its default has.
                match input_type(input, InputSpec::default()) {
                    Ok((dtype, mut shape))
                        if dtype == constant.dtype() && shape.len() == constant.dims().len() =>
                    {
                        set_apart(input, &mut shape);
                        Val::input(
                            Input { name: name.to_owned(), default: Some(constant.clone()) },
                            dtype,
                            shape,
                        )
                    }
                    _ => Val::input_with_default(name.to_owned(), constant.clone()),
                }
            } else {
                Val::named_constant(constant.clone(), Some(name.into()))
            };
            scope.define(name, Item::Tensor(value));
        }
        Ok(())
    }
}

pub fn stated(value: &proto::ValueInfo) -> Result<Stated> {
    let Some(kind) = value.tensor_type() else {
        bail!(
            Unsupported,
            "it is not a tensor but {}, and lowtorch takes only tensors",
            type_name(value.kind.as_ref())
        )
    };
    let is_huge =
        kind.shape.iter().flat_map(|shape| &shape.dim).any(|dim| dim.value() > MAX_ELEMENTS);
    ensure!(!is_huge, Limit, "it has over 2^48 elements. Use smaller sizes");
    Ok((dtype_of(kind.elem_type)?, sizes_of(value)))
}

pub fn sizes_of(value: &proto::ValueInfo) -> Option<Vec<Size>> {
    let size = |(axis, dim): (usize, &proto::Dimension)| match (dim.value, dim.name.as_deref()) {
        (Some(size @ 0..), _) => Size::Fixed(size),
        (_, None | Some("" | "?" | "None" | "-1")) => Size::unnamed(&value.name, axis),
        (_, Some(name)) => Size::Named(name.to_owned()),
    };
    Some(value.tensor_type()?.shape.as_ref()?.dim.iter().enumerate().map(size).collect())
}

fn input_type(input: &proto::ValueInfo, spec: InputSpec) -> Result<(DType, Vec<Dim>)> {
    ensure!(spec.value.is_none(), InvalidInput, "it is a tensor. Give type and dims, and no value");
    let (dtype, own) = stated(input)?;
    let Some(sizes) = spec.dims.or(own.clone()) else {
        bail!(Undecided, "the file gives no shape")
    };
    let named = |(axis, size): (usize, Size)| match own.as_ref().and_then(|own| own.get(axis)) {
        _ if !size.is_free() => size,
        Some(Size::Named(name)) => Size::Named(name.clone()),
        _ => Size::unnamed(&input.name, axis),
    };
    let sizes: Vec<Size> = sizes.into_iter().enumerate().map(named).collect();
    if let Some(own) = own {
        let keeps_fixed = own
            .iter()
            .zip(&sizes)
            .all(|(own, wanted)| matches!(own, Size::Named(_)) || own == wanted);
        ensure!(
            own.len() == sizes.len() && keeps_fixed,
            InvalidInput,
            "its shape is {own:?}. Name or fix only its dynamic sizes"
        );
    }
    ensure!(
        spec.dtype.is_none_or(|wanted| wanted == dtype),
        InvalidInput,
        "its type is {dtype}. Give that type, or none"
    );
    let dim = |size| match size {
        Size::Fixed(size @ ..0) => {
            bail!(InvalidInput, "a size cannot be {size}. Give a name for a dynamic one")
        }
        size => Ok(Dim::from(size)),
    };
    Ok((dtype, sizes.into_iter().map(dim).collect::<Result<_>>()?))
}
