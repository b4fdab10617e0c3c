//! Branches and loops over values that may be lists.

use std::cell::RefCell;

use super::{Builder, Draft, Iteration, Loop, Ragged, Sequence, Val, fail};
use crate::error::{Code, Error, Result, bail};
use crate::tensor::DType;

#[derive(Clone)]
pub enum Item {
    Tensor(Val),
    List(Sequence),
    /// An optional value that is not there.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Tensor,
    /// With the rank of its items.
    List(Option<i64>),
    Nothing,
}

/// What all paths that meet in one place have shown of their items so far.
#[derive(Default)]
struct Kinds(RefCell<Vec<Kind>>);

impl Kinds {
    fn flatten(&self, items: &[Item]) -> Result<Vec<Val>> {
        let mut parts = Vec::new();
        let kinds = &mut *self.0.borrow_mut();
        for (position, item) in items.iter().enumerate() {
            let kind = match item {
                Item::Tensor(x) => {
                    parts.push(*x);
                    Kind::Tensor
                }
                Item::List(list) => {
                    let Ragged { elements, shapes, rank } = list.ragged()?;
                    parts.extend([elements, shapes]);
                    Kind::List(rank)
                }
                Item::Nothing => Kind::Nothing,
            };
            match (kinds.get_mut(position), kind) {
                (None, _) => kinds.push(kind),
                (Some(Kind::List(known)), Kind::List(rank)) => {
                    *known = Ragged::common_rank(*known, rank)?
                }
                (Some(known), _) if *known == kind => {}
                _ => bail!(
                    Undecided,
                    "whether a value is a tensor, a list or absent must not depend on the data"
                ),
            }
        }
        Ok(parts)
    }

    /// Parts beyond the known items are tensors.
    fn restore(&self, parts: Vec<Val>) -> Vec<Item> {
        let mut parts = parts.into_iter();
        let mut next = || parts.next().unwrap_or(Val::PLACEHOLDER);
        let item = |&kind: &Kind| match kind {
            Kind::Tensor => Item::Tensor(next()),
            Kind::List(rank) => {
                Item::List(Sequence::Ragged(Ragged { elements: next(), shapes: next(), rank }))
            }
            Kind::Nothing => Item::Nothing,
        };
        let items: Vec<Item> = self.0.borrow().iter().map(item).collect();
        items.into_iter().chain(parts.map(Item::Tensor)).collect()
    }
}

/// One round of `Item::repeat`: whether to go on, the carried items, and the tensors to collect.
pub type Round = (Option<Val>, Vec<Item>, Vec<Val>);

impl Item {
    pub fn tensor(&self) -> Result<Val> {
        match self {
            Item::Tensor(x) => Ok(*x),
            Item::List(_) => {
                bail!(
                    Unsupported,
                    "a list of tensors is used as a tensor. Stack or concatenate it in the model"
                )
            }
            Item::Nothing => bail!(Unsupported, "an absent value is used as a tensor"),
        }
    }

    /// As `branch`. `side` builds the items for a value of the condition. A side that does not suit
    /// the shapes of the inputs is an error only for a run that takes it. So is one that we do not
    /// support, if the graph is only to be run.
    pub fn branch(
        condition: Val,
        is_for_running: bool,
        side: &dyn Fn(bool) -> Result<Vec<Item>>,
    ) -> Result<Vec<Item>> {
        if let Some(known) = condition.uniform_value() {
            return side(known != 0.0);
        }
        let condition = condition.cast(DType::Bool).reshape(&[]);
        Builder::check()?;
        let kinds = Kinds::default();
        let can_wait =
            |code| code == Code::InvalidInput || (is_for_running && code == Code::Unsupported);
        let unless = |fails, error: Error, side| match is_for_running {
            true => Draft::unless(fails, error.recode(Code::InvalidInput, Code::Unsupported), side),
            false => Draft::unless_in_file(fails, &error, side),
        };
        let build = |is_true| {
            let mut draft = Draft::default();
            match draft.extend(|| side(is_true).and_then(|items| kinds.flatten(&items))) {
                Err(error) if !can_wait(error.code()) => Err(error),
                parts => Ok(parts.map(|parts| (draft, parts))),
            }
        };
        Ok(kinds.restore(match (build(true)?, build(false)?) {
            (Ok(yes), Ok(no)) => Draft::choose(condition, yes, no),
            (Ok(yes), Err(error)) => unless(!condition, error, yes),
            (Err(error), Ok(no)) => unless(condition, error, no),
            (Err(error), Err(_)) => return Err(error),
        }))
    }

    /// As `Loop::build_with_any_sizes`.
    pub fn repeat(
        trips: Option<Val>,
        condition: Option<Val>,
        carried: &[Item],
        round: &dyn Fn(Val, Val, Vec<Item>) -> Result<Round>,
    ) -> Result<Vec<Item>> {
        let kinds = Kinds::default();
        let repeated =
            Loop { trips, condition, carried: kinds.flatten(carried)?, varying: Vec::new() };
        Ok(kinds.restore(repeated.build_with_any_sizes(&|number, condition, parts| {
            let iteration = round(number, condition, kinds.restore(parts)).and_then(
                |(condition, carried, scanned)| {
                    Ok(Iteration { condition, carried: kinds.flatten(&carried)?, scanned })
                },
            );
            iteration.unwrap_or_else(|error| Iteration {
                condition: Some(fail(error)),
                ..Iteration::default()
            })
        })))
    }
}
