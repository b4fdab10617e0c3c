//! Gathering and scattering. Indices become checked offsets a batch at a time, and a loop that
//! knows only the size of a unit then moves the data.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::block::{Cursor, with_copy};
use super::nearby::Shuffles;
use crate::along::{Combine, with_combine};
use crate::threads::{PASS_COST, Shared, parallel_ranges};
use crate::{Element, extent, volume};

const BATCH: usize = 2048;

#[derive(Clone, Copy)]
pub enum Indices<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
}

/// An index that is outside its axis.
#[derive(Debug, PartialEq)]
pub struct BadIndex {
    pub index: i64,
    pub size: usize,
}

/// Where each tuple of indices points. Axes are `(size, stride)`, with strides in bytes of the
/// data.
pub struct Lookup {
    /// Along this axis all the tuples are used again.
    pub repeats: (usize, usize),
    /// The axes along which the tuples lie, outermost first. There is at least one.
    pub tuples: Vec<(usize, usize)>,
    /// The axis that each index of a tuple counts along.
    pub addressed: Vec<(usize, usize)>,
    /// A tuple stands for so many bytes.
    pub unit: usize,
}

impl Lookup {
    pub fn gather(&self, data: &[u8], indices: Indices, out: &mut [u8]) -> Result<(), BadIndex> {
        let count = self.checked_count(data.len(), out.len());
        let Lookup { repeats: (repeats, stride), unit, .. } = *self;
        let cost = (count * repeats).saturating_mul(PASS_COST * (2 + unit / 4));
        let out = Shared(out.as_mut_ptr());
        let has_failed = AtomicBool::new(false);
        let shares_repeats = repeats >= count.min(32);
        parallel_ranges(if shares_repeats { repeats } else { count }, cost, &|range| {
            let [rows, tuples] =
                if shares_repeats { [range, 0..count] } else { [0..repeats, range] };
            let outcome = self.for_each_batch(indices, tuples, &mut |first, offsets| {
                let readable = data.len().saturating_sub(rows.end.saturating_sub(1) * stride);
                // SAFETY: the offsets are checked, and this range has its own part of the result.
                unsafe {
                    let start_of = |row: usize| Cursor {
                        from: data.as_ptr().add(row * stride),
                        to: out.at((row * count + first) * unit),
                    };
                    if let Some(shuffles) = Shuffles::of(offsets, unit, rows.len(), readable) {
                        return rows.clone().for_each(|row| shuffles.gather_row(start_of(row)));
                    }
                    with_copy!(unit, copy => for row in rows.clone() {
                        let Cursor { from, mut to } = start_of(row);
                        for &offset in offsets {
                            copy(Cursor { from: from.add(offset), to });
                            to = to.add(unit);
                        }
                    })
                }
            });
            has_failed.fetch_or(outcome.is_err(), Relaxed);
        });
        // The error names the first bad index, whichever thread met one.
        let unchecked = if has_failed.into_inner() { 0..count } else { 0..0 };
        self.for_each_batch(indices, unchecked, &mut |_, _| ())
    }

    /// Whether `scatter` can combine such elements.
    pub fn can_combine(element: Element) -> bool {
        use Element::*;
        matches!(element, F32 | F64 | I32 | I64 | U8)
    }

    /// Writes the updates in their order, or combines them with what is there.
    pub fn scatter(
        &self,
        data: &mut [u8],
        indices: Indices,
        updates: &[u8],
        reduction: Option<(Combine, Element)>,
    ) -> Result<(), BadIndex> {
        assert_eq!(self.repeats.0, 1, "a scatter uses each tuple once");
        let count = self.checked_count(data.len(), updates.len());
        let unit = self.unit;
        self.for_each_batch(indices, 0..count, &mut |first, offsets| {
            let updates = &updates[first * unit..];
            if let Some((combine, element)) = reduction {
                return with_combine!(combine, element, T, f => {
                    combine_at::<T>(cast_slice_mut(data), offsets, unit, cast_slice(updates), f)
                });
            }
            let to = data.as_mut_ptr();
            // SAFETY: the offsets are checked, and there is an update for each.
            unsafe {
                with_copy!(unit, copy => for (index, &offset) in offsets.iter().enumerate() {
                    copy(Cursor { from: updates.as_ptr().add(index * unit), to: to.add(offset) });
                })
            }
        })
    }

    /// The number of tuples, once it is sure that no valid one leaves the data.
    fn checked_count(&self, data: usize, units: usize) -> usize {
        let count = self.tuples.iter().fold(1, |count, axis| volume([count, axis.0]));
        assert_eq!(volume([count, self.repeats.0, self.unit]), units, "the units do not fit");
        let own = [self.repeats, (self.unit, 1)];
        let axes = self.tuples.iter().chain(&self.addressed).chain(&own);
        assert!(extent(axes.copied()) <= data, "an index could leave the data");
        count
    }

    /// Hands the offsets of some tuples to `work`, with the number of the first.
    fn for_each_batch(
        &self,
        indices: Indices,
        tuples: Range<usize>,
        work: &mut dyn FnMut(usize, &[usize]),
    ) -> Result<(), BadIndex> {
        let mut offsets = vec![0; tuples.len().min(BATCH)];
        for first in tuples.clone().step_by(BATCH) {
            let offsets = &mut offsets[..BATCH.min(tuples.end - first)];
            self.place_tuples(first, offsets);
            let start = first * self.addressed.len();
            match indices {
                Indices::I32(indices) => self.add_indices(&indices[start..], offsets)?,
                Indices::I64(indices) => self.add_indices(&indices[start..], offsets)?,
            }
            work(first, offsets);
        }
        Ok(())
    }

    /// Writes the part of each offset that follows from where its tuple lies.
    fn place_tuples(&self, first: usize, mut offsets: &mut [usize]) {
        let (&(width, step), outer) = self.tuples.split_last().expect("there is an axis");
        let mut row = first / width;
        let mut column = first % width;
        while !offsets.is_empty() {
            let mut start = column * step;
            let mut rest = row;
            for &(size, stride) in outer.iter().skip(1).rev() {
                start += rest % size * stride;
                rest /= size;
            }
            start += outer.first().map_or(0, |outermost| rest * outermost.1);
            let run;
            (run, offsets) = offsets.split_at_mut(offsets.len().min(width - column));
            run.iter_mut().enumerate().for_each(|(i, offset)| *offset = start + i * step);
            row += 1;
            column = 0;
        }
    }

    fn add_indices<I: Copy + Into<i64>>(
        &self,
        indices: &[I],
        offsets: &mut [usize],
    ) -> Result<(), BadIndex> {
        let depth = self.addressed.len();
        assert!(indices.len() >= offsets.len() * depth, "indices are missing");
        for (position, &(size, stride)) in self.addressed.iter().enumerate() {
            for (tuple, offset) in offsets.iter_mut().enumerate() {
                // SAFETY: the assertion covers every tuple.
                let index: i64 = unsafe { *indices.get_unchecked(tuple * depth + position) }.into();
                let wrapped = index + (index >> 63 & size as i64);
                if wrapped as u64 >= size as u64 {
                    return Err(BadIndex { index, size });
                }
                *offset += wrapped as usize * stride;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn combine_at<T: Pod>(
    data: &mut [T],
    offsets: &[usize],
    unit: usize,
    updates: &[T],
    combine: impl Fn(T, T) -> T,
) {
    let len = unit / size_of::<T>();
    for (run, offset) in updates.chunks_exact(len).zip(offsets) {
        match (run, &mut data[offset / size_of::<T>()..]) {
            (&[update], [value, ..]) => *value = combine(*value, update),
            (_, values) => values.iter_mut().zip(run).for_each(|(x, &y)| *x = combine(*x, y)),
        }
    }
}
