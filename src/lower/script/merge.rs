//! Carries Python's values through If and Loop. What is the same on all paths stays known.

use std::rc::Rc;

use super::aliases::Identity;
use super::heap::{Container, Heap, Kind, Object};
use super::varying::{Common, Varying};
use crate::build::{Ragged, Sequence, Val};
use crate::error::{Error, Result, bail, error};
use crate::lower::complex::Parts;
use crate::lower::param::parts_of;
use crate::lower::value::Value;

/// An object as it was at the end of a path, before the path's changes were undone.
#[derive(Clone)]
pub struct Snapshot {
    object: Object,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// It can only be passed on as it is.
    Opaque,
    Leaf(Common, Parts),
    Container(Rc<Container>, Rc<[Snapshot]>),
}

impl Snapshot {
    pub fn of(heap: &Heap, object: &Object, depth: usize) -> Result<Snapshot> {
        let mut snapshot = Snapshot { object: object.clone(), content: Content::Opaque };
        if let Some(Err(error)) =
            snapshot.identity().map(|identity| heap.aliases.require_fresh(identity))
        {
            snapshot.object = Object::Unknown(error);
        }
        match &snapshot.object {
            Object::Leaf(value) => {
                if let Some(common) = Common::of(value) {
                    snapshot.content = Content::Leaf(common, parts_of(value)?);
                }
            }
            Object::Ref(id) if heap.containers[*id].path.is_none() => {
                let container = heap.get(object)?;
                let depth = heap.descend(depth)?;
                heap.spend(container.items.len())?;
                let items = container
                    .items
                    .iter()
                    .map(|item| Snapshot::of(heap, item, depth))
                    .collect::<Result<_>>()?;
                snapshot.content = Content::Container(container, items);
            }
            _ => {}
        }
        Ok(snapshot)
    }

    fn identity(&self) -> Option<Identity> {
        match &self.object {
            Object::Leaf(Value::Tensor(tensor)) => Some(Identity::tensor(tensor)),
            Object::Ref(id) => Some(Identity::container(*id)),
            _ => None,
        }
    }

    /// The number or tensor at a position of a tuple.
    pub fn item(&self, position: usize) -> Result<Val> {
        let item = if let Content::Container(_, items) = &self.content {
            items.get(position)
        } else {
            None
        };
        let item = item.unwrap_or(self);
        item.leaf().map(|leaf| leaf.1.re).ok_or_else(|| item.object.unexpected("a number"))
    }

    fn leaf(&self) -> Option<(&Common, Parts)> {
        if let Content::Leaf(common, parts) = &self.content { Some((common, *parts)) } else { None }
    }
}

/// What holds for a value on all paths so far.
pub struct Form {
    shared: Shared,
    /// What it may be in Python.
    sources: Vec<Identity>,
}

enum Shared {
    Same(Snapshot),
    Leaf(Common),
    Items(Rc<Container>, Vec<Form>),
    Varying(Common),
    Conflict(Error),
}

/// A value that goes through If or Loop, and for each axis whether its size may vary.
pub type Carried = (Val, Vec<bool>);

impl Form {
    pub fn of(snapshot: &Snapshot) -> Form {
        Form { shared: Shared::Same(snapshot.clone()), sources: Vec::new() }
    }

    /// Passes on the outermost level through the graph.
    fn opened(snapshot: &Snapshot, item: fn(&Snapshot) -> Form) -> Form {
        let shared = match &snapshot.content {
            Content::Opaque => return Form::of(snapshot),
            Content::Leaf(common, _) => Shared::Leaf(common.clone()),
            Content::Container(container, items) => match &container.varying {
                Some(list) => Shared::Varying(list.common.clone()),
                None => Shared::Items(container.clone(), items.iter().map(item).collect()),
            },
        };
        Form { shared, sources: snapshot.identity().into_iter().collect() }
    }

    /// For a value that only one path sets, so that only a constant is known outside that path.
    fn alone(snapshot: &Snapshot) -> Form {
        if matches!(
            (&snapshot.object, &snapshot.content),
            (Object::Leaf(Value::Tensor(_)), Content::Opaque)
        ) {
            let error =
                error!(Undecided, "the input decides whether a quantised tensor is computed");
            return Form { shared: Shared::Conflict(error), sources: Vec::new() };
        }
        let is_constant = match snapshot.object {
            Object::Leaf(Value::Scalar(number)) => number.known().is_some(),
            _ => false,
        };
        if is_constant { Form::of(snapshot) } else { Form::opened(snapshot, Form::alone) }
    }

    pub fn has_conflict(&self) -> bool {
        match &self.shared {
            Shared::Items(_, items) => items.iter().any(Form::has_conflict),
            shared => matches!(shared, Shared::Conflict(_)),
        }
    }

    /// Makes it hold for `new` too, and says whether that changed it.
    pub fn cover(&mut self, new: &Snapshot) -> bool {
        self.try_cover(new).unwrap_or_else(|error| {
            self.shared = Shared::Conflict(error);
            true
        })
    }

    fn try_cover(&mut self, new: &Snapshot) -> Result<bool> {
        let mut changed = false;
        match (&self.shared, &new.object) {
            (Shared::Conflict(_), _) => return Ok(false),
            (Shared::Same(Snapshot { object: Object::Unknown(error), .. }), _)
            | (_, Object::Unknown(error)) => {
                return Err(error.clone());
            }
            (Shared::Same(own), object) if own.object.is(object) => return Ok(false),
            (Shared::Same(Snapshot { object: Object::Unset, .. }), _) => {
                *self = Form::alone(new);
                return Ok(true);
            }
            (_, Object::Unset) => return Ok(self.forget()),
            (Shared::Same(own), _) => (*self, changed) = (Form::opened(own, Form::of), true),
            _ => {}
        }
        self.sources.extend(new.identity());
        match (&mut self.shared, &new.content) {
            (Shared::Leaf(own), Content::Leaf(common, _)) => changed |= own.cover(common)?,
            (Shared::Items(own, forms), Content::Container(container, items))
                if own.is_like(container) =>
            {
                forms
                    .iter_mut()
                    .zip(items.iter())
                    .for_each(|(form, item)| changed |= form.cover(item));
            }
            (_, Content::Container(list, items)) if list.kind == Kind::List => {
                changed |= self.cover_list(list, items)?
            }
            _ => bail!(
                Undecided,
                "the input decides what kind of value a variable has, or which keys, or which text"
            ),
        }
        Ok(changed)
    }

    fn forget(&mut self) -> bool {
        match &mut self.shared {
            Shared::Same(own) => *self = Form::alone(own),
            Shared::Items(_, forms) => {
                return forms.iter_mut().fold(false, |changed, form| form.forget() | changed);
            }
            _ => return false,
        }
        !matches!(self.shared, Shared::Same(_))
    }

    fn cover_list(&mut self, list: &Container, items: &[Snapshot]) -> Result<bool> {
        let mut common = None;
        let mut changed = false;
        match &self.shared {
            Shared::Varying(own) => common = Some(own.clone()),
            Shared::Items(own, forms) if own.kind == Kind::List => {
                changed = true;
                for form in forms {
                    let opened = if let Shared::Same(item) = &form.shared {
                        &Form::opened(item, Form::of)
                    } else {
                        form
                    };
                    Varying::admit(
                        &mut common,
                        if let Shared::Leaf(item) = &opened.shared { Some(item) } else { None },
                    )?;
                    self.sources.extend(&opened.sources);
                }
            }
            _ => bail!(Undecided, "the input decides whether a variable is a list"),
        }
        if let Some(list) = &list.varying {
            changed |= Varying::admit(&mut common, Some(&list.common))?;
        }
        for item in items {
            changed |= Varying::admit(&mut common, item.leaf().map(|leaf| leaf.0))?;
            self.sources.extend(item.identity());
        }
        self.shared =
            Shared::Varying(common.ok_or_else(|| error!(Internal, "two empty lists differ"))?);
        Ok(changed)
    }

    /// Adds the values that carry a snapshot that this form covers. `None` is one that nothing
    /// reads.
    pub fn flatten(&self, snapshot: Option<&Snapshot>, flat: &mut Vec<Carried>) -> Result<()> {
        let (container, items) = match snapshot.map(|snapshot| &snapshot.content) {
            Some(Content::Container(container, items)) => (Some(container), &items[..]),
            _ => (None, &[][..]),
        };
        match &self.shared {
            Shared::Same(_) | Shared::Conflict(_) => {}
            Shared::Leaf(common) => {
                let parts = snapshot
                    .and_then(Snapshot::leaf)
                    .map_or_else(|| common.filler().into(), |leaf| leaf.1);
                let im = common.scalar_type.complex.then_some(parts.im.unwrap_or(parts.re));
                let varies: Vec<bool> = common.shape.iter().map(Option::is_none).collect();
                flat.extend([parts.re].into_iter().chain(im).map(|part| (part, varies.clone())));
            }
            Shared::Items(_, forms) => {
                (0..)
                    .zip(forms)
                    .try_for_each(|(position, form)| form.flatten(items.get(position), flat))?;
            }
            Shared::Varying(common) => {
                let known = items.iter().filter_map(|item| Some(item.leaf()?.1.re)).collect();
                let known = Sequence::Known(common.scalar_type.dtype, known);
                let list = container
                    .and_then(|list| list.varying.as_ref())
                    .map_or(&known, |list| &list.sequence)
                    .ragged()?;
                flat.extend([(list.elements, vec![true]), (list.shapes, vec![true, false])]);
            }
        }
        Ok(())
    }

    /// Undoes `flatten`. `place` says where the paths meet.
    pub fn restore(
        &self,
        heap: &mut Heap,
        flat: &mut dyn Iterator<Item = Val>,
        place: &str,
    ) -> Object {
        let mut next = || flat.next().unwrap_or(Val::PLACEHOLDER);
        let object = match &self.shared {
            Shared::Same(snapshot) => return snapshot.object.clone(),
            Shared::Conflict(error) => {
                return Object::Unknown(error.clone().at(format_args!("after {place}")));
            }
            Shared::Leaf(common) => Object::Leaf(
                common.value(Parts { re: next(), im: common.scalar_type.complex.then(&mut next) }),
            ),
            Shared::Items(container, forms) => {
                let items = forms.iter().map(|form| form.restore(heap, flat, place)).collect();
                heap.add(Container { items, ..(**container).clone() })
            }
            Shared::Varying(common) => {
                let ragged = Ragged {
                    elements: next(),
                    shapes: next(),
                    rank: Some(common.shape.len() as i64),
                };
                heap.add(
                    Varying { sequence: Sequence::Ragged(ragged), common: common.clone() }
                        .into_container(),
                )
            }
        };
        if let Some(copy) =
            (Snapshot { object: object.clone(), content: Content::Opaque }).identity()
        {
            for &source in &self.sources {
                if source.is_tensor() == copy.is_tensor() {
                    heap.aliases.link(copy, source)
                } else {
                    heap.aliases.freeze(source)
                }
            }
        }
        object
    }
}
