//! The values of a running program. Changes to them can be undone, so that both sides of a branch
//! can run.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::aliases::{Aliases, Identity};
use super::varying::Varying;
use crate::error::{Error, Result, bail, ensure, error};
use crate::host::require_not_cancelled;
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};

/// Instructions that run, and items that are copied.
const MAX_STEPS: usize = 4_000_000;
const MAX_DEPTH: usize = 32;

#[derive(Clone)]
pub enum Object {
    /// Never a list.
    Leaf(Value),
    /// A position in the heap.
    Ref(usize),
    /// No path that runs reads it.
    Unset,
    /// Using it is this error.
    Unknown(Error),
}

#[derive(Clone, Default, PartialEq)]
pub enum Kind {
    #[default]
    List,
    Tuple,
    Dict,
    Instance(Rc<str>),
}

#[derive(Clone, Default)]
pub struct Container {
    pub kind: Kind,
    /// Parallel to `items`, in a dict, an instance or a NamedTuple.
    pub keys: Vec<Value>,
    pub items: Vec<Object>,
    /// Stands for `items` in a list whose length only a run can tell.
    pub varying: Option<Varying>,
    /// Where a saved instance is in the model.
    pub path: Option<Rc<str>>,
}

pub const NONE: Object = Object::Leaf(Value::None);

impl From<Scalar> for Object {
    fn from(number: Scalar) -> Object {
        Object::Leaf(Value::Scalar(number))
    }
}

impl From<bool> for Object {
    fn from(flag: bool) -> Object {
        Scalar::Bool(flag).into()
    }
}

/// Whether two values are one, as far as a program can tell.
pub fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::None, Value::None) => true,
        (Value::Scalar(Scalar::Float(a)), Value::Scalar(Scalar::Float(b))) => {
            a.to_bits() == b.to_bits()
        }
        (Value::Scalar(a), Value::Scalar(b)) => a == b,
        (Value::Complex(a, b), Value::Complex(c, d)) => (a, b) == (c, d),
        (Value::Text(a), Value::Text(b)) => a == b,
        (Value::Tensor(a), Value::Tensor(b)) => a.is(b),
        _ => false,
    }
}

impl Object {
    pub fn is(&self, other: &Object) -> bool {
        match (self, other) {
            (Object::Leaf(a), Object::Leaf(b)) => is_same(a, b),
            (Object::Ref(a), Object::Ref(b)) => a == b,
            (Object::Unset, Object::Unset) => true,
            _ => false,
        }
    }

    /// The error for an object that is not `wanted`.
    pub fn unexpected(&self, wanted: &str) -> Error {
        match self {
            Object::Unknown(error) => error.clone(),
            Object::Unset => error!(Unsupported, "a variable is read before it is set"),
            Object::Leaf(value) => {
                error!(Unsupported, "{value:?} is not supported here, only {wanted}")
            }
            Object::Ref(_) => {
                error!(Unsupported, "this container is not supported here, only {wanted}")
            }
        }
    }

    pub fn id(&self) -> Result<usize> {
        if let Object::Ref(id) = self { Ok(*id) } else { Err(self.unexpected("a container")) }
    }
}

impl Container {
    pub fn of(kind: Kind, items: Vec<Object>) -> Container {
        Container { kind, items, ..Container::default() }
    }

    pub fn position(&self, key: &Value) -> Option<usize> {
        self.keys.iter().position(|own| is_same(own, key))
    }

    pub fn get(&self, key: &Value) -> Option<&Object> {
        self.items.get(self.position(key)?)
    }

    pub fn set(&mut self, key: Value, item: Object) {
        if let Some(position) = self.position(&key) {
            self.items[position] = item;
        } else {
            self.keys.push(key);
            self.items.push(item);
        }
    }

    /// Whether both have the same kind, length and keys.
    pub fn is_like(&self, other: &Container) -> bool {
        let is_known = self.varying.is_none() && other.varying.is_none();
        let has_same_keys = self.keys.iter().zip(&other.keys).all(|(a, b)| is_same(a, b));
        is_known
            && self.kind == other.kind
            && self.items.len() == other.items.len()
            && has_same_keys
    }

    pub fn known_items(&self) -> Result<&[Object]> {
        ensure!(
            self.varying.is_none(),
            Undecided,
            "it needs a list whose length does not depend on the input"
        );
        Ok(&self.items)
    }

    /// The key of an item, or else its position.
    pub fn label(&self, position: usize) -> String {
        match self.keys.get(position) {
            Some(Value::Text(key)) => key.to_string(),
            Some(key) => format!("{key:?}"),
            None => position.to_string(),
        }
    }
}

/// Something that a program can change in place.
#[derive(Clone)]
pub enum Place {
    Container(usize),
    /// The tensor that a storage was made for.
    Storage(Tensor),
}

impl Place {
    pub fn identity(&self) -> Identity {
        match self {
            Place::Container(id) => Identity::container(*id),
            Place::Storage(tensor) => Identity::tensor(tensor),
        }
    }
}

/// What a branch or a round has changed of the things that are older than it, with what they were
/// before.
struct Journal {
    first_container: usize,
    first_storage: u64,
    seen: FxHashSet<Identity>,
    before: Vec<(Place, Object)>,
}

#[derive(Default)]
pub struct Heap {
    pub containers: Vec<Rc<Container>>,
    pub aliases: Aliases,
    journals: Vec<Journal>,
    steps: Cell<usize>,
}

impl Heap {
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.update(|before| before.saturating_add(steps));
        ensure!(
            self.steps.get() <= MAX_STEPS,
            Limit,
            "the code takes more than {MAX_STEPS} steps to convert. Shorten its loops, or convert \
             a part of the model"
        );
        require_not_cancelled()
    }

    /// Counts one level of a walk through containers, which may contain themselves.
    pub fn descend(&self, depth: usize) -> Result<usize> {
        ensure!(
            depth < MAX_DEPTH,
            Limit,
            "containers are nested deeper than {MAX_DEPTH}. Flatten them in the model"
        );
        self.spend(1).map(|()| depth + 1)
    }

    pub fn add(&mut self, container: Container) -> Object {
        self.steps.update(|before| before.saturating_add(container.items.len()));
        self.containers.push(Rc::new(container));
        Object::Ref(self.containers.len() - 1)
    }

    pub fn list(&mut self, items: Vec<Object>) -> Object {
        self.add(Container::of(Kind::List, items))
    }

    pub fn get(&self, object: &Object) -> Result<Rc<Container>> {
        let id = object.id()?;
        self.aliases.require_fresh(Identity::container(id))?;
        Ok(self.containers[id].clone())
    }

    pub fn change(&mut self, object: &Object) -> Result<&mut Container> {
        let id = object.id()?;
        ensure!(self.containers[id].kind != Kind::Tuple, Damaged, "the code changes a tuple");
        self.will_change(Place::Container(id))?;
        Ok(Rc::make_mut(&mut self.containers[id]))
    }

    pub fn will_change(&mut self, place: Place) -> Result<()> {
        let visited = self.aliases.note_change(place.identity())?;
        self.note(place);
        self.spend(visited)
    }

    /// Whether it is from before the branch or round that is running.
    pub fn is_outer(&self, place: &Place) -> bool {
        self.journals.last().is_some_and(|journal| match place {
            Place::Container(id) => *id < journal.first_container,
            Place::Storage(tensor) => tensor.storage_number() < journal.first_storage,
        })
    }

    fn note(&mut self, place: Place) {
        if self.is_outer(&place)
            && self.journals.last_mut().is_some_and(|journal| journal.seen.insert(place.identity()))
        {
            let before = self.read(&place);
            if let Some(journal) = self.journals.last_mut() {
                journal.before.push((place, before));
            }
        }
    }

    /// A copy of what is there now.
    pub fn read(&mut self, place: &Place) -> Object {
        match place {
            Place::Container(id) => {
                self.add(Container { path: None, ..(*self.containers[*id]).clone() })
            }
            Place::Storage(base) => Object::Leaf(Value::Tensor(Tensor::new(base.parts()))),
        }
    }

    /// Undoes `read`.
    pub fn write(&mut self, place: &Place, content: &Object) -> Result<()> {
        self.note(place.clone());
        self.put(place, content)
    }

    fn put(&mut self, place: &Place, content: &Object) -> Result<()> {
        match (place, content) {
            (Place::Container(id), Object::Ref(copy)) => {
                let path = self.containers[*id].path.clone();
                self.containers[*id] =
                    Rc::new(Container { path, ..(*self.containers[*copy]).clone() });
            }
            (Place::Storage(base), Object::Leaf(Value::Tensor(copy))) => {
                base.write(copy.parts())?
            }
            (_, other) => {
                self.aliases.spoil(place.identity(), other.unexpected("a value of its own kind"))
            }
        }
        Ok(())
    }

    pub fn open_journal(&mut self) -> Result<()> {
        ensure!(
            self.journals.len() < MAX_DEPTH,
            Limit,
            "branches and loops that depend on the input are nested deeper than {MAX_DEPTH}. \
             Simplify the model"
        );
        let first_container = self.containers.len();
        let first_storage = Tensor::next_storage_number();
        self.journals.push(Journal {
            first_container,
            first_storage,
            seen: FxHashSet::default(),
            before: Vec::new(),
        });
        Ok(())
    }

    pub fn changed_places(&self) -> Vec<Place> {
        self.journals
            .last()
            .iter()
            .flat_map(|journal| &journal.before)
            .map(|entry| entry.0.clone())
            .collect()
    }

    /// Takes back what has changed since `open_journal`.
    pub fn undo(&mut self) -> Result<()> {
        let entries = self.journals.pop().map(|journal| journal.before).unwrap_or_default();
        entries.iter().try_for_each(|(place, before)| self.put(place, before))
    }

    /// As the dispatcher takes it.
    pub fn value(&self, object: &Object) -> Result<Value> {
        self.value_within(object, 0)
    }

    fn value_within(&self, object: &Object, depth: usize) -> Result<Value> {
        if let Object::Leaf(value) = object {
            value
                .as_tensor()
                .map_or(Ok(()), |tensor| self.aliases.require_fresh(Identity::tensor(tensor)))?;
            return Ok(value.clone());
        }
        let container = self.get(object)?;
        let depth = self.descend(depth)?;
        if !matches!(container.kind, Kind::List | Kind::Tuple) {
            bail!(Unsupported, "a dict or an object is not supported as its argument");
        }
        self.spend(container.items.len() / 8)?;
        let items = container.known_items()?.iter().map(|item| self.value_within(item, depth));
        items.collect::<Result<_>>().map(Value::List)
    }

    /// Undoes `value`.
    pub fn object(&mut self, value: Value) -> Object {
        let Value::List(items) = value else { return Object::Leaf(value) };
        let items = items.into_iter().map(|item| self.object(item)).collect();
        self.list(items)
    }
}
