//! How a program reads a block of an operand that may be broadcast.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{Element, with_type};

/// An operand that repeats within so many bytes is laid out once, and then read in place.
const LONGEST_PERIOD: usize = 32 * 1024;
/// A run shorter than this is copied an element at a time, which spares a call.
const SHORT_RUN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Axis {
    size: usize,
    stride: usize,
}

/// Where an operand has the value for each element of the result.
#[derive(Clone, Debug)]
pub struct Access {
    pub(super) element: Element,
    /// They are innermost first, and neighbours are merged where they can be. There is at least
    /// one.
    axes: Vec<Axis>,
}

impl Access {
    /// `dims` are the sizes of the result as it lies in memory. A stride of zero broadcasts.
    pub fn new(element: Element, dims: &[usize], strides: &[usize]) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for (&size, &stride) in dims.iter().zip(strides).rev().filter(|(size, _)| **size > 1) {
            match axes.last_mut() {
                Some(inner) if inner.stride * inner.size == stride => inner.size *= size,
                _ => axes.push(Axis { size, stride }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, stride: 1 });
        }
        Self { element, axes }
    }

    /// Whether the operand lies as the result does.
    pub fn is_contiguous(&self) -> bool {
        matches!(self.axes[..], [Axis { stride: 1, .. }])
    }

    /// Whether the operand is one row of `columns` values, which every row of the result uses.
    pub fn is_row(&self, columns: usize) -> bool {
        let is_row = self.axes[0] == Axis { size: columns, stride: 1 };
        is_row && self.axes[1..].iter().all(|axis| axis.stride == 0)
    }

    /// After how many elements the values repeat, if that is soon.
    pub(super) fn period(&self) -> Option<usize> {
        let (outermost, inner) = self.axes.split_last()?;
        let period: usize = inner.iter().map(|axis| axis.size).product();
        (outermost.stride == 0 && period <= LONGEST_PERIOD / self.element.size()).then_some(period)
    }

    /// Fills `out` with the values for the elements of the result from `first` on.
    pub(super) fn gather(&self, data: &[u8], first: usize, out: &mut [u8]) {
        with_type!(self.element, T in bits => {
            gather::<T>(cast_slice(data), &self.axes, first, cast_slice_mut(out))
        });
    }
}

fn gather<T: Pod>(data: &[T], axes: &[Axis], mut position: usize, mut out: &mut [T]) {
    let inner = axes[0];
    let outer = axes.get(1).copied().unwrap_or(Axis { size: 1, stride: 0 });
    while !out.is_empty() {
        let locate = |(offset, rest): (usize, usize), axis: &Axis| {
            (offset + rest % axis.size * axis.stride, rest / axis.size)
        };
        let source = &data[axes.iter().fold((0, position), locate).0..];
        let width = (inner.size - position % inner.size).min(out.len());
        let rows_left = outer.size - position / inner.size % outer.size;
        let rows = if width == inner.size { rows_left.min(out.len() / width) } else { 1 };
        let part;
        (part, out) = out.split_at_mut(rows * width);
        position += part.len();
        match (inner.stride, width) {
            (0, 2) => repeat_each::<T, 2>(source, outer.stride, part),
            (0, 3) => repeat_each::<T, 3>(source, outer.stride, part),
            (0, 4) => repeat_each::<T, 4>(source, outer.stride, part),
            (stride, _) => {
                for (index, row) in part.chunks_exact_mut(width).enumerate() {
                    copy_run(&source[index * outer.stride..], stride, row);
                }
            }
        }
    }
}

fn repeat_each<T: Pod, const WIDTH: usize>(source: &[T], stride: usize, out: &mut [T]) {
    for (index, row) in out.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
        *row = [source[index * stride]; WIDTH];
    }
}

#[inline(always)]
fn copy_run<T: Pod>(source: &[T], stride: usize, out: &mut [T]) {
    match stride {
        0 if out.len() >= SHORT_RUN => out.fill(source[0]),
        1 if out.len() >= SHORT_RUN => out.copy_from_slice(&source[..out.len()]),
        _ => out.iter_mut().enumerate().for_each(|(index, out)| *out = source[index * stride]),
    }
}
