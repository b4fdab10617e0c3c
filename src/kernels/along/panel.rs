//! Panels of lanes, and the working memory in which they are transposed and converted.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::{Along, Elements};
use crate::moves::{Stride, copy_box};
use crate::threads::{Shared, parallel_ranges};
use crate::{Element, cast};

/// Neighbouring lanes: some columns of one block, or all the columns of several.
#[derive(Clone, Copy)]
pub struct Panel {
    along: Along,
    pub block: usize,
    blocks: usize,
    pub column: usize,
    columns: usize,
}

impl Panel {
    pub fn first_lane(self) -> usize {
        self.block * self.along.inner + self.column
    }

    pub fn lanes(self) -> usize {
        self.blocks * self.columns
    }

    /// Where the first lane has this position.
    pub fn start(self, position: usize) -> usize {
        (self.block * self.along.size + position) * self.along.inner + self.column
    }

    pub fn is_in_one_block(self) -> bool {
        self.blocks == 1
    }

    /// Whether the panel lies in the tensor as it does in working memory.
    pub fn is_dense(self) -> bool {
        self.blocks == 1 && self.columns == self.along.inner
    }

    /// The copy of so many positions from the tensor to working memory.
    fn axes(self, positions: usize) -> [Stride; 3] {
        let Along { size, inner, .. } = self.along;
        [
            (positions, inner, self.lanes()),
            (self.blocks, size * inner, self.columns),
            (self.columns, 1, 1),
        ]
        .map(|(size, from, to)| Stride { size, from: from as isize, to: to as isize })
    }
}

/// The lanes of a tensor, in panels.
#[derive(Clone, Copy)]
pub struct Panels {
    /// The first is as large as any.
    first: Panel,
    across: usize,
}

impl Along {
    /// Panels of at most `lanes` lanes.
    pub(crate) fn panels(self, lanes: usize) -> Panels {
        let across = self.inner.div_ceil(lanes);
        let columns = self.inner.div_ceil(across).next_multiple_of(16).min(lanes).min(self.inner);
        let blocks = if self.inner < 32 { (lanes / self.inner).clamp(1, self.outer) } else { 1 };
        let first = Panel { along: self, block: 0, blocks, column: 0, columns };
        Panels { first, across: self.inner.div_ceil(columns) }
    }
}

impl Panels {
    pub fn count(self) -> usize {
        self.first.along.outer.div_ceil(self.first.blocks) * self.across
    }

    pub fn get(self, index: usize) -> Panel {
        let Panel { along, blocks, columns, .. } = self.first;
        let block = index / self.across * blocks;
        let column = index % self.across * columns;
        let blocks = blocks.min(along.outer - block);
        Panel { along, block, blocks, column, columns: columns.min(along.inner - column) }
    }

    /// Shares the panels among the threads. A value costs about `cost` multiply-adds.
    pub fn for_each(self, cost: usize, work: &(dyn Fn(Panel, &mut Stage) + Sync)) {
        parallel_ranges(self.count(), self.first.along.volume().saturating_mul(cost), &|range| {
            let mut stage = Stage::default();
            range.for_each(|index| work(self.get(index), &mut stage));
        });
    }
}

/// A result of which each thread writes its own parts.
pub struct Target<'a> {
    pub element: Element,
    start: Shared<u8>,
    len: usize,
    borrowed: PhantomData<&'a mut [u8]>,
}

impl<'a> Target<'a> {
    pub fn new(element: Element, bytes: &'a mut [u8]) -> Self {
        Target {
            element,
            len: bytes.len(),
            start: Shared(bytes.as_mut_ptr()),
            borrowed: PhantomData,
        }
    }

    /// # Safety
    /// Nothing else may use these elements while the slice lives.
    #[allow(clippy::mut_from_ref, reason = "the caller promises that the part is its own")]
    pub unsafe fn part(&self, start: usize, len: usize) -> &mut [u8] {
        let size = self.element.size();
        assert!(start.saturating_add(len).saturating_mul(size) <= self.len, "a part is outside");
        // SAFETY: the assertion and the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.at(start * size), len * size) }
    }
}

/// One thread's working memory.
#[derive(Default)]
pub struct Stage {
    converted: Vec<u64>,
    transposed: Vec<u64>,
}

fn bytes_of(words: &mut Vec<u64>, len: usize) -> &mut [u8] {
    if words.len() * 8 < len {
        *words = vec![0; len.div_ceil(8)];
    }
    &mut cast_slice_mut(words)[..len]
}

impl Stage {
    /// Room for so many elements, which holds what was last read.
    pub fn room(&mut self, element: Element, len: usize) -> &mut [u8] {
        bytes_of(&mut self.converted, len * element.size())
    }

    pub fn convert(&mut self, values: Elements, element: Element) -> &mut [u8] {
        let room = self.room(element, values.bytes.len() / values.element.size());
        cast(values.element, values.bytes, element, room);
        room
    }

    /// A row of the panel's lanes for each position.
    pub fn read(
        &mut self,
        source: Elements,
        panel: Panel,
        positions: Range<usize>,
        element: Element,
    ) -> &mut [u8] {
        let len = positions.len() * panel.lanes();
        let start = panel.start(positions.start);
        if panel.is_dense() {
            return self.convert(source.part(start, len), element);
        }
        let size = source.element.size();
        let from = &source.bytes[start * size..];
        let axes = &mut panel.axes(positions.len());
        let converted = bytes_of(&mut self.converted, len * element.size());
        if source.element == element {
            copy_box(size, axes, from, converted);
        } else {
            let transposed = bytes_of(&mut self.transposed, len * size);
            copy_box(size, axes, from, transposed);
            cast(source.element, transposed, element, converted);
        }
        converted
    }

    /// The reverse of `read`.
    ///
    /// # Safety
    /// Nothing else may use the panel's elements of the target meanwhile.
    pub unsafe fn write(
        &mut self,
        target: &Target,
        panel: Panel,
        positions: Range<usize>,
        element: Element,
    ) {
        let len = positions.len() * panel.lanes();
        let size = target.element.size();
        let mut rows = bytes_of(&mut self.converted, len * element.size());
        if target.element != element {
            let transposed = bytes_of(&mut self.transposed, len * size);
            cast(element, rows, target.element, transposed);
            rows = transposed;
        }
        let start = panel.start(positions.start);
        if panel.is_in_one_block() && !panel.is_dense() {
            // Other threads have the columns between these rows.
            for (index, row) in rows.chunks_exact(panel.columns * size).enumerate() {
                // SAFETY: the caller's promise.
                let to = unsafe { target.part(start + index * panel.along.inner, panel.columns) };
                to.copy_from_slice(row);
            }
            return;
        }
        let [down, blocks, columns] =
            panel.axes(positions.len()).map(|axis| Stride { from: axis.to, to: axis.from, ..axis });
        let reach = ((panel.blocks - 1) * panel.along.size + positions.len()) * panel.along.inner;
        // SAFETY: the caller's promise, since the panel has all of its blocks.
        copy_box(size, &mut [blocks, down, columns], rows, unsafe { target.part(start, reach) });
    }
}
