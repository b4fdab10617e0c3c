//! Lists of tensors, made of tensors, so that every opset and the executor have them.

use super::{Iteration, Loop, Operand, Val};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, wrap_axis};
use crate::tensor::DType;

/// The width of the table of shapes. It is fixed because an empty list has no rank yet.
const MAX_ITEM_RANK: i64 = 8;

#[derive(Clone)]
pub enum Sequence {
    /// The dtype counts while there are no items.
    Known(DType, Vec<Val>),
    Ragged(Ragged),
}

/// A list whose length only a run can tell.
#[derive(Clone, Copy)]
pub struct Ragged {
    /// Those of all items, one after the other.
    pub elements: Val,
    /// A row for each item, filled up with ones.
    pub shapes: Val,
    /// Of every item. `None` until one was added.
    pub rank: Option<i64>,
}

impl Ragged {
    fn of(dtype: DType, items: &[Val]) -> Result<Ragged> {
        let rank = items.first().map(|item| item.rank());
        let is_even =
            items.iter().all(|item| Some(item.rank()) == rank && item.rank() <= MAX_ITEM_RANK);
        ensure!(
            is_even,
            Undecided,
            "the items of a list of varying length need one rank, of {MAX_ITEM_RANK} or less"
        );
        let row = |item: &Val| {
            Val::sizes(&item.shape()).pad_axis(0, 0, MAX_ITEM_RANK - item.rank(), 1).unsqueeze(0)
        };
        let no_rows = Val::full(&[0.into(), MAX_ITEM_RANK.into()], 0, DType::I64);
        let none = Val::numbers(&[], items.first().map_or(dtype, |item| item.dtype()));
        Ok(Ragged {
            elements: Val::concat(
                &[vec![none], items.iter().map(|item| item.ravel()).collect()].concat(),
                0,
            ),
            shapes: Val::concat(&[vec![no_rows], items.iter().map(row).collect()].concat(), 0),
            rank,
        })
    }

    /// The rank of a list that holds the items of both.
    pub fn common_rank(a: Option<i64>, b: Option<i64>) -> Result<Option<i64>> {
        ensure!(
            a.zip(b).is_none_or(|(a, b)| a == b),
            Undecided,
            "the items of a list of varying length need one rank"
        );
        Ok(a.or(b))
    }

    /// Where the item at `position` starts.
    fn offset(self, position: Dim) -> Dim {
        let counts = self.shapes.prod(&[1], false).pad_axis(0, 1, 0, 0);
        counts.narrow(0, 0, position + 1).sum(&[0], false).item_as_size()
    }

    fn shape_at(self, position: Dim) -> Result<Vec<Dim>> {
        let Some(rank) = self.rank else {
            bail!(Undecided, "an item is read from a list that may still be empty")
        };
        Ok((0..rank)
            .map(|axis| self.shapes.select(0, position).select(0, axis).item_as_size())
            .collect())
    }

    /// Replaces `count` items from `position` on.
    fn splice(self, position: Dim, count: i64, new: Ragged) -> Result<Ragged> {
        let join = |all: Val, start: Dim, new: Val, end: Dim| {
            Val::concat(&[all.slice(0, 0, start, 1), new, all.slice(0, end, i64::MAX, 1)], 0)
        };
        let is_end = position == self.shapes.size(0);
        let offset = |position| if is_end { self.elements.size(0) } else { self.offset(position) };
        Ok(Ragged {
            elements: join(self.elements, offset(position), new.elements, offset(position + count)),
            shapes: join(self.shapes, position, new.shapes, position + count),
            rank: Ragged::common_rank(self.rank, new.rank)?,
        })
    }
}

impl Sequence {
    pub fn of(items: Vec<Val>) -> Sequence {
        Sequence::Known(items.first().map_or(DType::F32, |item| item.dtype()), items)
    }

    /// Pieces of `x` along an axis, whose lengths are the elements of `sizes`.
    pub fn split(x: Val, sizes: Val, axis: i64, keeps_axis: bool) -> Result<Sequence> {
        let finish = |piece: Val| if keeps_axis { piece } else { piece.squeeze(axis) };
        if let Some(sizes) = sizes.as_tensor() {
            let sizes: Vec<Dim> = sizes.to_i64s().into_iter().map(Dim::Fixed).collect();
            return Ok(Sequence::Known(
                x.dtype(),
                x.split(&sizes, axis).into_iter().map(finish).collect(),
            ));
        }
        let starts = sizes.cumsum(0) - sizes;
        let piece = |at: Dim| {
            x.narrow(axis, starts.select(0, at).item_as_size(), sizes.select(0, at).item_as_size())
        };
        Ok(Sequence::generate(sizes.size(0), &|at| Ok(vec![finish(piece(at))]))?.remove(0))
    }

    /// One list for each value that `item` gives, by calling it for each position below `count`.
    pub fn generate(count: Dim, item: &dyn Fn(Dim) -> Result<Vec<Val>>) -> Result<Vec<Sequence>> {
        let mut kinds = Ok(Vec::new());
        // A first loop, which nothing uses, tells the dtypes and ranks.
        super::repeat(count.at_least(1), [], |at, none| {
            kinds = item(at)
                .map(|items| items.iter().map(|item| (item.dtype(), item.rank())).collect());
            none
        });
        let kinds: Vec<(DType, i64)> = kinds?;
        let empty: Vec<Ragged> =
            kinds.iter().map(|kind| Ragged::of(kind.0, &[])).collect::<Result<_>>()?;
        let carried: Vec<Val> =
            empty.iter().flat_map(|list| [list.elements, list.shapes]).collect();
        let varying = (0..carried.len()).map(|position| (position, 0)).collect();
        let mut outcome = Ok(());
        let parts =
            Loop { trips: Some(count.to_val(DType::I64)), carried, varying, ..Loop::default() }
                .build(|at, _, mut carried| {
                    outcome = item(at.item_as_size()).and_then(|items| {
                        carried.chunks_mut(2).zip(items).try_for_each(|(parts, item)| {
                            let new = Ragged::of(item.dtype(), &[item])?;
                            parts[0] = Val::concat(&[parts[0], new.elements], 0);
                            parts[1] = Val::concat(&[parts[1], new.shapes], 0);
                            Ok(())
                        })
                    });
                    Iteration { carried, ..Iteration::default() }
                });
        let list = |(parts, kind): (&[Val], (DType, i64))| {
            Sequence::Ragged(Ragged { elements: parts[0], shapes: parts[1], rank: Some(kind.1) })
        };
        outcome.map(|()| parts.chunks(2).zip(kinds).map(list).collect())
    }

    pub fn ragged(&self) -> Result<Ragged> {
        match self {
            Sequence::Known(dtype, items) => Ragged::of(*dtype, items),
            Sequence::Ragged(ragged) => Ok(*ragged),
        }
    }

    pub fn length(&self) -> Dim {
        match self {
            Sequence::Known(_, items) => Dim::Fixed(items.len() as i64),
            Sequence::Ragged(ragged) => ragged.shapes.size(0),
        }
    }

    fn counted_from_front(&self, position: Dim) -> Dim {
        match position.is_at_least(0) {
            Some(true) => position,
            Some(false) => position + self.length(),
            None => {
                let position = position.to_val(DType::I64);
                position.less(0).choose(position + self.length(), position).item_as_size()
            }
        }
    }

    /// Positions may count from the end, here and in `splice`.
    pub fn at(&self, position: Dim) -> Result<Val> {
        if let (Sequence::Known(_, items), Some(position)) = (self, position.fixed()) {
            let Ok(position) = wrap_axis(position, items.len()) else {
                bail!(InvalidInput, "a list of {} has no item {position}", items.len())
            };
            return Ok(items[position]);
        }
        let ragged = self.ragged()?;
        let position = self.counted_from_front(position);
        let mut shape = ragged.shape_at(position)?;
        if let Sequence::Known(_, items) = self {
            for (axis, size) in (0..).zip(&mut shape) {
                *size = if items.iter().all(|item| item.size(axis) == items[0].size(axis)) {
                    items[0].size(axis)
                } else {
                    *size
                };
            }
        }
        Ok(ragged.elements.narrow(0, ragged.offset(position), Dim::product(&shape)).reshape(&shape))
    }

    /// Replaces `count` items from `position` on.
    pub fn splice(&self, position: Dim, count: i64, new: &[Val]) -> Result<Sequence> {
        let position = self.counted_from_front(position);
        if let (Sequence::Known(dtype, items), Some(start)) = (self, position.fixed()) {
            let fits = (0..=items.len() as i64 - count).contains(&start);
            ensure!(fits, InvalidInput, "a list of {} has no position {start}", items.len());
            return Ok(Sequence::Known(
                *dtype,
                [&items[..start as usize], new, &items[(start + count) as usize..]].concat(),
            ));
        }
        let ragged = self.ragged()?;
        Ok(Sequence::Ragged(ragged.splice(
            position,
            count,
            Ragged::of(ragged.elements.dtype(), new)?,
        )?))
    }

    pub fn stack(&self, axis: i64) -> Result<Val> {
        Ok(match self {
            Sequence::Known(_, items) => Val::stack(items, axis),
            Sequence::Ragged(all) => all
                .elements
                .reshape(&[vec![self.length()], all.shape_at(0.into())?].concat())
                .move_axis(0, axis),
        })
    }

    pub fn concat(&self, axis: i64) -> Result<Val> {
        let all = match self {
            Sequence::Known(_, items) => return Ok(Val::concat(items, axis)),
            Sequence::Ragged(all) => all,
        };
        let mut shape = all.shape_at(0.into())?;
        let axis = wrap_axis(axis, shape.len())?;
        let lengths = all.shapes.select(1, axis as i64);
        let outer = Dim::product(&shape[..axis]);
        let inner = Dim::product(&shape[axis + 1..]);
        shape[axis] = lengths.sum(&[0], false).item_as_size();
        if axis == 0 {
            return Ok(all.elements.reshape(&shape));
        }
        // Each row of `inner` elements is looked up: its item, and from there its place.
        let ends = lengths.cumsum(0);
        let places = Val::iota(shape[axis]);
        let items = ends.bisect(&[shape[axis]], &|end| end.greater(places));
        let length = lengths.gather(0, items);
        let start = (ends - lengths).gather(0, items);
        let rows = start * outer + Val::iota(outer).unsqueeze(1) * length + (places - start);
        Ok(all.elements.reshape(&[outer * shape[axis], inner]).gather(0, rows).reshape(&shape))
    }
}
