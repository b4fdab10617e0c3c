//! The attributes that a model changes. Each becomes an optional input, and an output `NAME.next`.
//!
//! Only running the method shows which they are and what shapes they take, so it runs until that is
//! settled.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::heap::{Container, Heap, Kind, NONE, Object, is_same};
use super::varying::Common;
use crate::build::{Operand, Val};
use crate::error::{Result, bail, ensure};
use crate::graph::Names;
use crate::graph::{Dim, Input, Size};
use crate::lower::complex::Parts;
use crate::lower::param::parts_of;
use crate::lower::value::{Scalar, Value};
use crate::tensor::{Constant, DType, Tensor};
use crate::torch::script::join;

/// An attribute of the model as it was saved, or an item of one.
pub struct Attribute {
    pub path: String,
    /// The positions that lead to it from the model.
    steps: Vec<usize>,
    holder: usize,
    saved: Object,
    /// Of a tensor.
    parts: Option<Parts>,
    /// Of a container.
    content: Option<Rc<Container>>,
}

pub fn attributes(heap: &Heap, model: &Object) -> Result<Vec<Attribute>> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![(String::new(), Vec::new(), 0, model.clone())];
    while let Some((path, steps, holder, saved)) = pending.pop() {
        heap.spend(1 + steps.len() / 16)?;
        let content = if let Object::Ref(id) = saved {
            Some((id, heap.containers[id].clone()))
        } else {
            None
        };
        if let Some((id, container)) = content.as_ref().filter(|content| seen.insert(content.0)) {
            let child = |(at, item): (usize, &Object)| {
                (join(&path, &container.label(at)), [&steps[..], &[at]].concat(), *id, item.clone())
            };
            heap.spend(container.items.len().saturating_mul(path.len() / 64))?;
            pending.extend(container.items.iter().enumerate().rev().map(child));
        }
        let parts = if let Object::Leaf(Value::Tensor(tensor)) = &saved {
            Some(tensor.parts())
        } else {
            None
        };
        found.push(Attribute {
            path,
            steps,
            holder,
            saved,
            parts,
            content: content.map(|content| content.1),
        });
    }
    Ok(found)
}

impl Attribute {
    pub fn now(&self, heap: &Heap, model: &Object) -> Result<Object> {
        self.steps.iter().try_fold(model.clone(), |holder, &step| {
            Ok(heap.get(&holder)?.items.get(step).cloned().unwrap_or(NONE))
        })
    }

    pub fn set(&self, heap: &mut Heap, value: Value) -> Result<()> {
        let items = &mut heap.change(&Object::Ref(self.holder))?.items;
        self.steps
            .last()
            .and_then(|&step| items.get_mut(step))
            .into_iter()
            .for_each(|item| *item = Object::Leaf(value.clone()));
        Ok(())
    }

    /// The items that a dict has gained.
    pub fn additions(&self, heap: &Heap, model: &Object) -> Result<Vec<Value>> {
        let Some(saved) = self.content.as_ref().filter(|content| content.kind == Kind::Dict) else {
            return Ok(Vec::new());
        };
        let now = heap.get(&self.now(heap, model)?)?;
        now.items.iter().skip(saved.items.len()).map(|item| heap.value(item)).collect()
    }

    /// Its value, unless that is the saved one.
    fn change(&self, heap: &Heap, model: &Object) -> Result<Option<Value>> {
        let now = self.now(heap, model)?;
        if let Some(content) = &self.content {
            let now = heap.get(&now)?;
            let keeps_keys = content.keys.len() <= now.keys.len()
                && content.keys.iter().zip(&now.keys).all(|(a, b)| is_same(a, b));
            let keeps_form = now.is_like(content) || (content.kind == Kind::Dict && keeps_keys);
            ensure!(
                keeps_form,
                Unsupported,
                "the model changes its length or keys from call to call. Keep such state in a \
                 tensor"
            );
            return Ok(None);
        } else if matches!(self.saved, Object::Unknown(_)) && matches!(now, Object::Unknown(_)) {
            return Ok(None);
        }
        let value = heap.value(&now)?;
        let is_unchanged = value
            .as_tensor()
            .map_or_else(|| now.is(&self.saved), |tensor| Some(tensor.parts()) == self.parts);
        Ok(Some(value).filter(|_| !is_unchanged))
    }
}

#[derive(Clone, PartialEq)]
pub enum Role {
    /// An input whose default is the saved value.
    Fed(Common),
    /// A tensor that was saved as `None`, or empty with another rank. An empty input stands for
    /// that.
    StartsEmpty(Common),
    /// A number that has this value once those that start empty are filled.
    Settles(Scalar),
    /// A number that no result depends on.
    Ignored,
}

/// What each attribute is in the graph, parallel to `attributes`.
pub type Roles = Vec<Option<Role>>;

/// Brings the roles up to date with a finished run, and says whether any changed.
pub fn revise(
    roles: &mut Roles,
    attributes: &[Attribute],
    heap: &Heap,
    model: &Object,
) -> Result<bool> {
    roles.resize(attributes.len(), None);
    let before = roles.clone();
    for (role, attribute) in roles.iter_mut().zip(attributes) {
        let revised = attribute
            .change(heap, model)
            .and_then(|change| change.map_or(Ok(()), |now| revise_one(role, attribute, &now)));
        revised.map_err(|error| error.at(format_args!("the attribute {}", attribute.path)))?;
    }
    let starts_empty = roles.iter().any(|role| matches!(role, Some(Role::StartsEmpty(_))));
    for role in roles.iter_mut().flatten().filter(|_| !starts_empty) {
        if let Role::Settles(number) = role {
            *role = fed_number(*number);
        }
    }
    Ok(*roles != before)
}

fn fed_number(number: Scalar) -> Role {
    let any = if number.dtype() == DType::I64 { Scalar::Int((-1).into()) } else { number };
    Common::of(&Value::Scalar(any)).map_or(Role::Ignored, Role::Fed)
}

fn revise_one(role: &mut Option<Role>, attribute: &Attribute, now: &Value) -> Result<()> {
    let saved = if let Object::Leaf(saved) = &attribute.saved { Common::of(saved) } else { None };
    let Some(mut common) = Common::of(now) else {
        bail!(Unsupported, "the model sets it to {now:?}. Keep such state in a tensor")
    };
    common.shape.iter_mut().for_each(|size| *size = size.filter(|size| !size.depends_on_data()));
    match (&mut *role, now, saved) {
        (Some(Role::Ignored), ..) => {}
        (Some(Role::Fed(own) | Role::StartsEmpty(own)), ..) => drop(own.cover(&common)?),
        (Some(Role::Settles(own)), Value::Scalar(number), _) if own == number => {}
        (_, Value::Scalar(number), Some(mut saved)) => {
            saved.cover(&common)?;
            let is_formula = number.known().is_some()
                || matches!(number, Scalar::Int(dim) if !dim.depends_on_data());
            *role = Some(if role.is_none() && is_formula {
                Role::Settles(*number)
            } else {
                fed_number(*number)
            });
        }
        (_, _, Some(mut saved))
            if saved.shape.len() == common.shape.len()
                || !saved.shape.contains(&Some(0.into())) =>
        {
            saved.cover(&common)?;
            *role = Some(Role::Fed(saved));
        }
        _ => {
            ensure!(
                !common.shape.is_empty(),
                Unsupported,
                "it starts as nothing and becomes a single number. Give it a first value"
            );
            *role = Some(Role::StartsEmpty(common));
        }
    }
    Ok(())
}

/// An attribute that is an input of the graph.
pub struct State {
    /// In `attributes`.
    pub position: usize,
    pub name: String,
    pub input: Val,
}

/// Declares the inputs, and hands the model those that need no first call.
pub fn declare(
    roles: &Roles,
    attributes: &[Attribute],
    heap: &mut Heap,
    names: &mut Names,
) -> Result<Vec<State>> {
    let mut states = Vec::new();
    for (position, (role, attribute)) in roles.iter().zip(attributes).enumerate() {
        let (Some(Role::Fed(common) | Role::StartsEmpty(common)), Object::Leaf(saved)) =
            (role, &attribute.saved)
        else {
            continue;
        };
        let starts_empty = matches!(role, Some(Role::StartsEmpty(_)));
        let is_complex = common.scalar_type.complex;
        ensure!(
            !is_complex,
            Unsupported,
            "the model changes the complex attribute {}. Keep it as real numbers",
            attribute.path
        );
        let shared = |state: &&State| {
            saved.as_tensor().is_some() && attributes[state.position].saved.is(&attribute.saved)
        };
        let name = names.unique(&attribute.path);
        let size = |(axis, size): (usize, &Option<Dim>)| {
            size.filter(|size| size.fixed().is_some() && !(starts_empty && axis == 0))
                .unwrap_or_else(|| Size::Named(format!("{name}.{axis}")).into())
        };
        let shape: Vec<Dim> = common.shape.iter().enumerate().map(size).collect();
        let default = if starts_empty {
            let dims: Vec<usize> =
                shape.iter().map(|size| size.fixed().unwrap_or(0) as usize).collect();
            Some(Constant::Loaded(Tensor::zeros(common.scalar_type.dtype, &dims)?))
        } else {
            parts_of(saved)?.re.as_constant()
        };
        let Some(default) = default else {
            bail!(
                Unsupported,
                "the first value of the attribute {name} is computed. Save it as a tensor"
            )
        };
        ensure!(
            starts_empty || !states.iter().any(|state| shared(&state)),
            Unsupported,
            "the model changes the attribute {name}, which has two names. Give each a tensor of \
             its own"
        );
        let input = Val::input(
            Input { name: name.clone(), default: Some(default) },
            common.scalar_type.dtype,
            shape,
        );
        if !starts_empty {
            attribute.set(heap, common.value(input.into()))?;
        }
        states.push(State { position, name, input });
    }
    Ok(states)
}

/// Whether this is the model's first call, if that differs from the others.
pub fn is_first_call(roles: &Roles, states: &[State]) -> Option<Val> {
    let empty =
        states.iter().filter(|state| matches!(roles[state.position], Some(Role::StartsEmpty(_))));
    empty.map(|state| state.input.size(0).to_val(DType::I64).equal(0)).reduce(|a, b| a & b)
}

/// Sets the attributes as an earlier call has left them.
pub fn resume(
    roles: &Roles,
    attributes: &[Attribute],
    states: &[State],
    heap: &mut Heap,
) -> Result<()> {
    for (role, attribute) in roles.iter().zip(attributes) {
        if let Some(Role::Settles(number)) = role {
            attribute.set(heap, Value::Scalar(*number))?;
        }
    }
    for State { position, input, .. } in states {
        if let Some(Role::StartsEmpty(common)) = &roles[*position] {
            let shape: Vec<Dim> = common
                .shape
                .iter()
                .zip(input.shape())
                .map(|(known, own)| known.unwrap_or(own))
                .collect();
            attributes[*position].set(heap, common.value(input.reshape(&shape).into()))?;
        }
    }
    Ok(())
}
