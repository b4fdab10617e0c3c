//! Attention on 16-bit floats. It widens one head at a time, so a cache never exists in float32.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::attention::{Attention, Heads, Mask, Reach, is_dense};
use super::threads::{Shared, parallel_ranges};
use super::{Element, aligned, cast, is_cancelled, volume, with_scratch};

impl Attention<'_, u16> {
    /// As `compute`, where the queries, the keys, the values and the result are of `element`. All
    /// their rows must be contiguous.
    pub fn compute_halves(
        &self,
        element: Element,
        [batches, heads]: [usize; 2],
        out: &mut [u16],
        out_strides: [usize; 3],
    ) {
        let rows = [batches, heads, self.queries].into_iter().zip(out_strides);
        assert!(is_dense(rows.collect(), self.value_depth, out.len()), "the result does not fit");
        let out = Shared(out.as_mut_ptr());
        let work = |range: Range<usize>| {
            with_scratch(|scratch| {
                let own = aligned(&mut scratch.products, self.floats_for(self.queries));
                let (queries, results) = own.split_at_mut(self.queries * self.depth);
                let cache = aligned(&mut scratch.image, self.floats_for(self.keys));
                let (keys, values) = cache.split_at_mut(self.keys * self.depth);
                let mut widened_from = None;
                for index in range.take_while(|_| !is_cancelled()) {
                    let batch = index / heads;
                    let head = index % heads;
                    widen(element, self.q, batch, head, self.depth, queries);
                    let starts = [self.k, self.v].map(|all| all.from(batch, head, 0).as_ptr());
                    if widened_from.replace(starts) != Some(starts) {
                        widen(element, self.k, batch, head, self.depth, keys);
                        widen(element, self.v, batch, head, self.value_depth, values);
                    }
                    let one_head = self.of_head(batch, head, [queries, keys, values]);
                    one_head.compute(1, 1, results, [0, 0, self.value_depth]);
                    let start = batch * out_strides[0] + head * out_strides[1];
                    for (query, row) in results.chunks(self.value_depth.max(1)).enumerate() {
                        let to = out.at(start + query * out_strides[2]);
                        // SAFETY: the assertion, and only this piece has this head.
                        let to = unsafe { std::slice::from_raw_parts_mut(to, row.len()) };
                        cast(Element::F32, cast_slice(row), element, cast_slice_mut(to));
                    }
                }
            });
        };
        let cost = volume([batches * heads, self.queries + 8, self.floats_for(self.keys)]);
        parallel_ranges(batches * heads, cost, &work);
    }

    /// The size of so many rows of keys together with as many of values.
    fn floats_for(&self, rows: usize) -> usize {
        volume([rows, self.depth + self.value_depth])
    }

    /// The attention of one head, given its queries, keys and values as row-major floats.
    fn of_head<'a>(&'a self, batch: usize, head: usize, floats: [&'a [f32]; 3]) -> Attention<'a> {
        let matrix = |data, depth| Heads { data, strides: [0, 0, depth, 1], group: 1 };
        let mask = self.mask.map(|mask| match mask {
            Mask::Additive(all) => Mask::Additive(Heads { data: all.from(batch, head, 0), ..all }),
            Mask::Boolean(all) => Mask::Boolean(Heads { data: all.from(batch, head, 0), ..all }),
        });
        Attention {
            q: matrix(floats[0], self.depth),
            k: matrix(floats[1], self.depth),
            v: matrix(floats[2], self.value_depth),
            mask,
            reach: Reach { lengths: self.reach.lengths.map(|all| &all[batch..]), ..self.reach },
            queries: self.queries,
            keys: self.keys,
            depth: self.depth,
            value_depth: self.value_depth,
            scale: self.scale,
            softcap: self.softcap,
            unseen_rows: self.unseen_rows,
        }
    }
}

/// Fills `out` with the first rows of one head.
fn widen(
    element: Element,
    all: Heads<u16>,
    batch: usize,
    head: usize,
    depth: usize,
    out: &mut [f32],
) {
    let run = if all.strides[2] == depth { out.len() } else { depth };
    for (row, out) in out.chunks_mut(run.max(1)).enumerate() {
        let halves = &all.from(batch, head, row)[..out.len()];
        cast(element, cast_slice(halves), Element::F32, cast_slice_mut(out));
    }
}
