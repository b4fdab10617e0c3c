//! Attention for one token, whose time goes into fetching the cache. So the cache is read once, and
//! in the order in which it lies: heads that share keys go together, and so do interleaved heads.

use std::ops::Range;

use super::attention::{Attention, Band, Heads};
use super::simd::{F32x4, copy, update};
use super::threads::{Shared, parallel_ranges};
use super::{LINE, Matrix, Scratch, aligned, is_cancelled, unpacked, volume, with_scratch};

/// Heads take turns after so many keys. It is the same for one head, so that the number of threads
/// cannot change the order of a sum.
const TURN: usize = 24;

impl Attention<'_> {
    pub(super) fn suits_one_token(&self, heads: usize) -> bool {
        let Attention { q, k, v, .. } = self;
        let has_groups = q.group == 1 && k.group == v.group && heads.is_multiple_of(k.group);
        let are_rows_contiguous = k.strides[3] == 1 && v.strides[3] == 1;
        let gains = k.group > 1 || (heads > 1 && k.strides[1] < k.strides[2]);
        self.queries == 1 && gains && has_groups && are_rows_contiguous && self.value_depth > 0
    }

    /// `compute` has checked that the strides of batch and head fill `out`.
    pub(super) fn compute_one_token(
        &self,
        [batches, heads]: [usize; 2],
        out: &mut [f32],
        strides: [usize; 2],
    ) {
        let group = self.k.group;
        let groups = heads / group;
        let are_interleaved = self.k.strides[1] < self.k.strides[2];
        let out = Shared(out.as_mut_ptr());
        let cost = volume([batches * groups, group + 4, self.keys, self.depth + self.value_depth]);
        parallel_ranges(batches * groups, cost, &|mut range| {
            with_scratch(|scratch| {
                while !range.is_empty() && !is_cancelled() {
                    let [batch, first] = [range.start / groups, range.start % groups];
                    let count = if are_interleaved { range.len().min(groups - first) } else { 1 };
                    let own = first * group..(first + count) * group;
                    let results = self.attend_together(batch, own.clone(), scratch);
                    for (head, row) in own.zip(results.chunks(self.value_depth)) {
                        let at = batch * strides[0] + head * strides[1];
                        // SAFETY: the caller's check, and only this piece has this head.
                        copy(unsafe { std::slice::from_raw_parts_mut(out.at(at), row.len()) }, row);
                    }
                    range.start += count;
                }
            });
        });
    }

    /// The results of some whole groups of heads.
    fn attend_together<'a>(
        &self,
        batch: usize,
        heads: Range<usize>,
        scratch: &'a mut Scratch,
    ) -> &'a [f32] {
        let &Attention { depth, value_depth, .. } = self;
        let group = self.k.group;
        let keys = self.reached(batch, 0);
        let width = keys.len();
        let scores = aligned(&mut scratch.products, heads.len() * width);
        let results = aligned(&mut scratch.image, heads.len() * value_depth);
        // Each part has the number of its first head among these, and its keys among those reached.
        let parts = || {
            let turns = (0..width).step_by(TURN).map(|start| start..width.min(start + TURN));
            turns.flat_map(|own| {
                (0..heads.len()).step_by(group).map(move |first| (first, own.clone()))
            })
        };

        // The tiles jump between rows, which the processor does not foresee. Reading one value of
        // each cache line in order brings them in at the full speed of memory.
        let fetch = |all: &Heads, first: usize, own: &Range<usize>| {
            let rows = all.from(batch, heads.start, keys.start + own.start);
            if first == 0
                && own.len() == TURN
                && all.strides[2] <= heads.len() * (depth + value_depth)
            {
                let lines = rows.iter().take(TURN * all.strides[2]).step_by(LINE);
                std::hint::black_box(lines.fold(0, |bits, value| bits | value.to_bits()));
            }
        };
        for (first, own) in parts() {
            let head = heads.start + first;
            fetch(&self.k, first, &own);
            let queries = Matrix {
                rows: group,
                row_stride: self.q.strides[1],
                ..self.q.matrix(batch, head, 0..1, depth)
            };
            let right =
                self.k.matrix(batch, head, keys.start + own.start..keys.start + own.end, depth);
            unpacked::multiply(
                queries,
                right.transposed(),
                &mut scores[first * width + own.start..],
                width,
            );
        }
        let weigh = |(index, head): (usize, usize)| {
            let band = Band { batch, head, queries: 0..1, keys: keys.clone() };
            self.weigh(&band, 0, &mut scores[index * width..][..width])
        };
        let divisors: Vec<Option<f32>> = heads.clone().enumerate().map(weigh).collect();
        results.fill(0.0);
        for (first, own) in parts() {
            fetch(&self.v, first, &own);
            let data = &scores[first * width + own.start..];
            let weights = Matrix { row_stride: width, ..Matrix::row_major(data, group, own.len()) };
            let right = self.v.matrix(
                batch,
                heads.start + first,
                keys.start + own.start..keys.start + own.end,
                value_depth,
            );
            unpacked::add_product(weights, right, &mut results[first * value_depth..], value_depth);
        }
        for (row, divisor) in results.chunks_mut(value_depth).zip(divisors) {
            match divisor {
                Some(divisor) => update(row, |x| x * F32x4::splat(1.0 / divisor)),
                None => row.fill(0.0),
            }
        }
        results
    }
}
