//! Python's operators on lists, tuples and dicts.

use super::builtins::apply;
use super::heap::{Container, Kind, NONE, Object};
use super::machine::Machine;
use super::text::require_exact;
use super::varying::Varying;
use crate::build::{Sequence, Val};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Dim, wrap_axis};
use crate::lower::param::scalar;
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};

pub const NAMES: &str = "aten::__getitem__ aten::_set_item aten::Delete aten::append aten::insert \
                         aten::pop aten::extend aten::clear aten::list aten::reverse \
                         aten::__contains__ aten::count aten::remove aten::sorted aten::dict \
                         aten::keys aten::values aten::items aten::get aten::setdefault \
                         aten::update prim::TupleIndex prim::ModuleContainerIndex";

fn length(list: &Container) -> Dim {
    list.varying.as_ref().map_or(Dim::Fixed(list.items.len() as i64), |list| list.sequence.length())
}

/// A bound of a slice as Python takes it: from the end if negative, and then within
/// `least..=length + least`.
fn bound(position: i64, length: i64, least: i64) -> i64 {
    if position < 0 { position + length } else { position }.clamp(least, length + least)
}

impl Machine<'_> {
    fn position_in(&mut self, list: &Container, position: i64) -> Result<usize> {
        let length = list.items.len();
        wrap_axis(position, length)
            .map_err(|_| self.raise(&format!("a list of {length} has no item {position}")))
    }

    pub fn item(&mut self, list: &Container, position: Dim) -> Result<Object> {
        match position.fixed().filter(|_| list.varying.is_none()) {
            Some(position) => Ok(list.items[self.position_in(list, position)?].clone()),
            None => self.heap.varying_item(list, position),
        }
    }

    /// Replaces `count` items, which is 0 or 1, from `position` on. Without a position, it appends.
    fn splice(
        &mut self,
        object: &Object,
        position: Option<Dim>,
        count: usize,
        new: &[Object],
    ) -> Result<Object> {
        let list = self.heap.get(object)?;
        let (length, position) = (length(&list), position.unwrap_or_else(|| length(&list)));
        self.heap.spend(new.len())?;
        if let (Some(position), None) = (position.fixed(), &list.varying) {
            let start = if count == 0 {
                bound(position, list.items.len() as i64, 0) as usize
            } else {
                self.position_in(&list, position)?
            };
            self.heap.spend((list.items.len() - start) / 64)?;
            // While it is held here, a change would copy the list.
            drop(list);
            self.heap.change(object)?.items.splice(start..start + count, new.iter().cloned());
        } else {
            let (Varying { sequence, common }, new) = self.heap.varying(&list, new)?;
            let position = if count == 0 && position != length {
                position.at_most(length).at_least(-length)
            } else {
                position
            };
            let sequence =
                Sequence::Ragged(sequence.ragged()?).splice(position, count as i64, &new)?;
            *self.heap.change(object)? = Varying { sequence, common }.into_container();
        }
        Ok(object.clone())
    }

    fn extend(&mut self, object: &Object, other: &Object) -> Result<Object> {
        let other = self.heap.get(other)?;
        let Some(Varying { sequence: end, common }) = &other.varying else {
            return self.splice(object, None, 0, &other.items);
        };
        let list = self.heap.get(object)?;
        let mut common = common.clone();
        let mut all = end.ragged()?;
        if length(&list) != 0 {
            let (start, _) = self.heap.varying(&list, &[])?;
            common.cover(&start.common)?;
            let start = start.sequence.ragged()?;
            (all.elements, all.shapes) = (
                Val::concat(&[start.elements, all.elements], 0),
                Val::concat(&[start.shapes, all.shapes], 0),
            );
        }
        *self.heap.change(object)? =
            Varying { sequence: Sequence::Ragged(all), common }.into_container();
        Ok(object.clone())
    }

    fn copy(&mut self, object: &Object) -> Result<Object> {
        let original = self.heap.get(object)?;
        Ok(self.heap.add(Container { path: None, ..(*original).clone() }))
    }

    /// `None` for an operator that takes a list of tensors or sizes, or that we do not know.
    pub fn list_operator(
        &mut self,
        name: &str,
        object: &Object,
        rest: &[Object],
    ) -> Result<Option<Object>> {
        Ok(Some(match (name, rest) {
            ("append", [_]) => self.splice(object, None, 0, rest)?,
            ("extend" | "add_", [other]) => self.extend(object, other)?,
            ("insert" | "_set_item", [position, _]) => self.splice(
                object,
                Some(self.integer(position)?),
                usize::from(name != "insert"),
                &rest[1..],
            )?,
            ("pop" | "Delete", [] | [_]) => {
                let position =
                    rest.first().map_or(Ok(Dim::Fixed(-1)), |position| self.integer(position))?;
                let item = self.item(&*self.heap.get(object)?, position)?;
                self.splice(object, Some(position), 1, &[]).map(|_| item)?
            }
            ("clear", []) => {
                *self.heap.change(object)? = Container::default();
                NONE
            }
            ("list" | "copy", []) => self.copy(object)?,
            ("add", [other]) => self.copy(object).and_then(|copy| self.extend(&copy, other))?,
            ("reverse" | "sort" | "remove" | "mul_", _) => {
                let Some(new) = self.read_list(name, object, rest)? else { return Ok(None) };
                let items = self.heap.get(&new)?.items.clone();
                self.heap.change(object)?.items = items;
                object.clone()
            }
            _ => return self.read_list(name, object, rest),
        }))
    }

    fn read_list(
        &mut self,
        name: &str,
        object: &Object,
        rest: &[Object],
    ) -> Result<Option<Object>> {
        let list = self.heap.get(object)?;
        let items = match (name, rest, &list.varying) {
            ("len", [], _) => return Ok(Some(Scalar::Int(length(&list)).into())),
            ("__getitem__" | "TupleIndex", [position], _) => {
                return self.item(&list, self.integer(position)?).map(Some);
            }
            ("stack" | "cat" | "concat" | "concatenate", [] | [_], Some(list)) => {
                let axis = rest.first().map_or(Ok(0), |axis| self.fixed(axis))?;
                return Ok(Some(Object::Leaf(Value::Tensor(Tensor::new(
                    list.joined(axis, name == "stack")?,
                )))));
            }
            ("eq" | "ne", [other], _) => {
                let is_equal = self.equal(object, other, 0)?;
                return Ok(Some(
                    if name == "eq" { is_equal } else { apply("operator::not_", &[is_equal])? }
                        .into(),
                ));
            }
            ("min" | "max" | "sum" | "any" | "all", [], _) | ("__contains__" | "count", [_], _) => {
                return self
                    .reduce(name, list.known_items()?, rest.first())
                    .map(|number| Some(number.into()));
            }
            ("index" | "remove", [wanted], _) => {
                let mut items = list.known_items()?.to_vec();
                let position = self.find(&items, wanted)?;
                if name == "index" {
                    return Ok(Some(Object::Leaf(Value::int(position as i64))));
                }
                items.remove(position);
                items
            }
            ("slice", _, _) => self.slice(list.known_items()?, rest)?,
            ("dict", [], _) => {
                let pairs =
                    list.known_items()?.iter().map(|pair| Ok(self.heap.get(pair)?.items.clone()));
                return self.dict(&pairs.collect::<Result<Vec<_>>>()?.concat()).map(Some);
            }
            ("reverse", [], _) => list.known_items()?.iter().rev().cloned().collect(),
            ("mul" | "mul_", [count], _) => {
                let items = list.known_items()?;
                let count = usize::try_from(self.fixed(count)?.max(0)).unwrap_or(usize::MAX);
                self.heap.spend(items.len().saturating_mul(count))?;
                items.iter().cycle().take(items.len() * count).cloned().collect()
            }
            ("sort" | "sorted", [] | [_], _) => {
                let known = |object: &Object| {
                    let number = scalar(&self.heap.value(object)?)?.known();
                    number.ok_or_else(|| {
                        error!(Undecided, "it needs numbers that do not depend on the input")
                    })
                };
                let mut items = Vec::<(f64, Object)>::new();
                let descends = rest.first().map_or(Ok(0.0), known)? != 0.0;
                for item in list.known_items()? {
                    let key = known(item)?;
                    self.heap.spend(items.len() / 64)?;
                    let key = if descends { -key } else { key };
                    items
                        .insert(items.partition_point(|other| other.0 <= key), (key, item.clone()));
                }
                items.into_iter().map(|item| item.1).collect()
            }
            _ => return Ok(None),
        };
        Ok(Some(self.heap.list(items)))
    }

    fn find(&mut self, items: &[Object], wanted: &Object) -> Result<usize> {
        self.heap.spend(items.len())?;
        for (position, item) in items.iter().enumerate() {
            match self.equal(item, wanted, 0)? {
                Scalar::Bool(true) => return Ok(position),
                Scalar::Bool(false) => {}
                _ => bail!(Undecided, "the input decides where an item is in a list"),
            }
        }
        Err(self.raise("an item is not in a list"))
    }

    fn slice(&self, items: &[Object], bounds: &[Object]) -> Result<Vec<Object>> {
        let given = |position: usize| {
            bounds
                .get(position)
                .filter(|bound| !bound.is(&NONE))
                .map(|bound| self.fixed(bound))
                .transpose()
        };
        let length = items.len() as i64;
        let step = given(2)?.unwrap_or(1);
        ensure!(step != 0, InvalidInput, "a slice has a step of zero");
        let (least, first, last) = if step > 0 { (0, 0, length) } else { (-1, length - 1, -1) };
        // Old files spell a missing bound as the greatest integer.
        let place = |given: Option<i64>, default| {
            given.filter(|&at| at != i64::MAX).map_or(default, |at| bound(at, length, least))
        };
        let start = place(given(0)?, first);
        let end = place(given(1)?, last);
        let positions = std::iter::successors(Some(start), |at| at.checked_add(step));
        Ok(positions
            .take_while(|&at| if step > 0 { at < end } else { at > end })
            .map(|at| items[at as usize].clone())
            .collect())
    }

    fn reduce(&mut self, name: &str, items: &[Object], wanted: Option<&Object>) -> Result<Scalar> {
        let (rule, mut total) = match name {
            "min" => ("builtins::min", None),
            "max" => ("builtins::max", None),
            "sum" | "count" => ("operator::add", Some(Scalar::Int(0.into()))),
            "all" => ("operator::and_", Some(Scalar::Bool(true))),
            _ => ("operator::or_", Some(Scalar::Bool(false))),
        };
        self.heap.spend(items.len())?;
        for item in items {
            let mut number = wanted.map_or_else(
                || scalar(&self.heap.value(item)?),
                |wanted| self.equal(item, wanted, 0),
            )?;
            if matches!(name, "any" | "all") {
                number = apply("operator::ne", &[number, Scalar::Int(0.into())])?;
            }
            total = Some(total.map_or(Ok(number), |total| apply(rule, &[total, number]))?);
        }
        total.ok_or_else(|| self.raise("an empty list has no extreme"))
    }

    fn equal(&self, a: &Object, b: &Object, depth: usize) -> Result<Scalar> {
        let (Object::Ref(_), Object::Ref(_)) = (a, b) else {
            return match (self.heap.value(a)?, self.heap.value(b)?) {
                (
                    x @ (Value::Scalar(_) | Value::Tensor(_)),
                    y @ (Value::Scalar(_) | Value::Tensor(_)),
                ) => apply("operator::eq", &[scalar(&x)?, scalar(&y)?]),
                (x, y) => require_exact(&x).and(require_exact(&y)).map(|()| Scalar::Bool(a.is(b))),
            };
        };
        let a = self.heap.get(a)?;
        let b = self.heap.get(b)?;
        let depth = self.heap.descend(depth)?;
        ensure!(
            matches!(a.kind, Kind::List | Kind::Tuple),
            Unsupported,
            "comparing dicts or objects is not supported"
        );
        if a.known_items()?.len() != b.known_items()?.len() {
            return Ok(Scalar::Bool(false));
        }
        self.heap.spend(a.items.len())?;
        a.items.iter().zip(&b.items).try_fold(Scalar::Bool(true), |all, (a, b)| {
            match (all, self.equal(a, b, depth)?) {
                (Scalar::Bool(false), _) | (_, Scalar::Bool(false)) => Ok(Scalar::Bool(false)),
                (all, next) => apply("operator::and_", &[all, next]),
            }
        })
    }

    fn key(&self, key: &Object) -> Result<Value> {
        match key {
            Object::Leaf(Value::Scalar(number)) if number.known().is_none() => {
                bail!(Undecided, "the input decides a key of a dict")
            }
            // Keys are compared by their bits, and -0.0 is the same key as 0.0.
            Object::Leaf(Value::Scalar(Scalar::Float(key))) => {
                Ok(Value::Scalar(Scalar::Float(key + 0.0)))
            }
            Object::Leaf(key) => require_exact(key).map(|()| key.clone()),
            other => Err(other.unexpected("a string or a number")),
        }
    }

    /// From keys and values in turn.
    pub fn dict(&mut self, entries: &[Object]) -> Result<Object> {
        let mut dict = Container::of(Kind::Dict, Vec::new());
        for entry in entries.chunks_exact(2) {
            self.heap.spend(dict.keys.len() / 64)?;
            dict.set(self.key(&entry[0])?, entry[1].clone());
        }
        Ok(self.heap.add(dict))
    }

    pub fn dict_operator(
        &mut self,
        name: &str,
        object: &Object,
        rest: &[Object],
    ) -> Result<Option<Object>> {
        let dict = self.heap.get(object)?;
        self.heap.spend(dict.keys.len() / 64)?;
        let keys = || dict.keys.iter().cloned().map(Object::Leaf);
        Ok(Some(match (name, rest) {
            ("len", []) => Object::Leaf(Value::int(dict.items.len() as i64)),
            ("keys", []) => self.heap.list(keys().collect()),
            ("values", []) => self.heap.list(dict.items.clone()),
            ("items", []) => {
                let pair = |(key, item): (Object, &Object)| {
                    self.heap.add(Container::of(Kind::Tuple, vec![key, item.clone()]))
                };
                let pairs = keys().zip(&dict.items).map(pair).collect();
                self.heap.list(pairs)
            }
            ("copy" | "dict", []) => self.copy(object)?,
            ("clear", []) => {
                *self.heap.change(object)? = Container::of(Kind::Dict, Vec::new());
                NONE
            }
            ("update", [other]) => {
                let other = self.heap.get(other)?;
                self.heap.spend(
                    other.keys.len().saturating_mul(1 + (dict.keys.len() + other.keys.len()) / 64),
                )?;
                let own = self.heap.change(object)?;
                other
                    .keys
                    .iter()
                    .zip(&other.items)
                    .for_each(|(key, item)| own.set(key.clone(), item.clone()));
                NONE
            }
            ("__contains__", [key]) => dict.position(&self.key(key)?).is_some().into(),
            ("_set_item" | "setdefault", [key, item]) => {
                let key = self.key(key)?;
                let item = dict.get(&key).filter(|_| name == "setdefault").unwrap_or(item).clone();
                drop(dict);
                self.heap.change(object)?.set(key, item.clone());
                item
            }
            (
                "__getitem__" | "ModuleContainerIndex" | "get" | "pop" | "Delete",
                [key, default @ ..],
            ) => {
                let key = if name == "ModuleContainerIndex" {
                    Value::Text(self.text_of(key).into())
                } else {
                    self.key(key)?
                };
                require_exact(&key)?;
                let Some(position) = dict.position(&key) else {
                    let default = default.first().cloned().or((name == "get").then_some(NONE));
                    return default
                        .map(Some)
                        .ok_or_else(|| self.raise(&format!("the key {key:?} is missing")));
                };
                if matches!(name, "pop" | "Delete") {
                    let own = self.heap.change(object)?;
                    own.keys.remove(position);
                    own.items.remove(position);
                }
                dict.items[position].clone()
            }
            _ => return Ok(None),
        }))
    }
}
