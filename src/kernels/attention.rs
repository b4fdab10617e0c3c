//! `softmax(scale * q kᵀ + mask) v`, a band of queries at a time, so that the scores never exist in
//! full. Keys that no query of a band can reach are never read.

use std::ops::Range;

use super::gemm::gemm_of_part;
use super::norm::exponentiate;
use super::simd::{F32x4, LANES, copy, total, update, update_with};
use super::threads::{Shared, parallel_ranges};
use super::unpacked::{self, FEW_ROWS};
use super::{Activation, Matrix, Packed, Scratch, aligned, is_cancelled, volume, with_scratch};

const BAND: usize = 24;

/// A matrix for each batch entry and head.
#[derive(Clone, Copy)]
pub struct Heads<'a, T = f32> {
    pub data: &'a [T],
    /// These are for batch, head, row and column. Zero broadcasts.
    pub strides: [usize; 4],
    /// How many heads of the queries share one of these.
    pub group: usize,
}

impl<'a, T> Heads<'a, T> {
    pub(super) fn from(&self, batch: usize, head: usize, row: usize) -> &'a [T] {
        let start = batch * self.strides[0] + head / self.group * self.strides[1];
        self.data.get(start + row * self.strides[2]..).unwrap_or_default()
    }
}

impl<'a> Heads<'a> {
    pub(super) fn matrix(
        &self,
        batch: usize,
        head: usize,
        rows: Range<usize>,
        cols: usize,
    ) -> Matrix<'a> {
        let [.., row_stride, col_stride] = self.strides;
        let data = self.from(batch, head, rows.start);
        Matrix { data, rows: rows.len(), cols, row_stride, col_stride }
    }
}

/// It has queries by keys, with a column stride of 0 or 1.
#[derive(Clone, Copy)]
pub enum Mask<'a> {
    Additive(Heads<'a>),
    /// Zero hides a key.
    Boolean(Heads<'a, u8>),
}

/// Which keys a query can reach. The others have no effect on it, whatever they hold.
#[derive(Clone, Copy, Default)]
pub struct Reach<'a> {
    /// The position of the first query among the keys.
    pub offset: usize,
    /// How many keys each batch entry has. Its queries are then the last of them.
    pub lengths: Option<&'a [i64]>,
    /// How far a query sees before and after its own position. Causal attention sees 0 after it.
    pub before: Option<usize>,
    pub after: Option<usize>,
}

/// What becomes of a query whose softmax is NaN, as it is when all its keys are masked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnseenRows {
    Nan,
    /// Its weights are zero.
    ZeroWeights,
    /// Its result is zero if the mask and the reach hide every key.
    ZeroIfHidden,
}

pub struct Attention<'a, T = f32> {
    /// The queries, keys and values each have a position in each row. The rows of `q` are
    /// contiguous.
    pub q: Heads<'a, T>,
    pub k: Heads<'a, T>,
    pub v: Heads<'a, T>,
    pub mask: Option<Mask<'a>>,
    pub reach: Reach<'a>,
    pub queries: usize,
    pub keys: usize,
    pub depth: usize,
    pub value_depth: usize,
    pub scale: f32,
    /// If it is positive, the scores become `softcap * tanh(scores / softcap)` before the mask.
    pub softcap: f32,
    pub unseen_rows: UnseenRows,
}

/// Some queries of one head.
pub(super) struct Band {
    pub batch: usize,
    pub head: usize,
    pub queries: Range<usize>,
    /// The keys that any of them reaches, from a whole panel on.
    pub keys: Range<usize>,
}

impl Attention<'_> {
    /// `out_strides` are those of batch, head and query in `out`, whose rows are contiguous.
    pub fn compute(&self, batches: usize, heads: usize, out: &mut [f32], out_strides: [usize; 3]) {
        let rows = [batches, heads, self.queries].into_iter().zip(out_strides);
        assert!(is_dense(rows.collect(), self.value_depth, out.len()), "the result does not fit");
        if self.suits_one_token(heads) {
            return self.compute_one_token([batches, heads], out, [out_strides[0], out_strides[1]]);
        }
        let bands = self.queries.div_ceil(BAND);
        let out = Shared(out.as_mut_ptr());
        let width = self.depth + self.value_depth + 32;
        let cost = volume([batches * heads, self.queries + 8, self.keys, width]);
        parallel_ranges(batches * heads * bands, cost, &|range| {
            with_scratch(|scratch| {
                let mut packed_from = None;
                for index in range.clone().take_while(|_| !is_cancelled()) {
                    let batch = index / bands / heads;
                    let head = index / bands % heads;
                    let band = self.band(batch, head, index % bands * BAND);
                    let starts = [self.k, self.v].map(|all| all.from(batch, head, 0).as_ptr());
                    if self.packs() && packed_from.replace(starts) != Some(starts) {
                        scratch.packed.fill(self.keys_of(&band, 0..self.keys));
                        scratch.second_packed.fill(self.values_of(&band, 0..self.keys));
                    }
                    let results = self.attend(&band, scratch).chunks(self.value_depth.max(1));
                    for (query, row) in band.queries.clone().zip(results) {
                        let at =
                            batch * out_strides[0] + head * out_strides[1] + query * out_strides[2];
                        // SAFETY: the assertion, and only this band has this row of this head.
                        copy(unsafe { std::slice::from_raw_parts_mut(out.at(at), row.len()) }, row);
                    }
                }
            });
        });
    }

    fn packs(&self) -> bool {
        let lies_well = |all: Heads| unpacked::suits(&all.matrix(0, 0, 0..0, 0));
        self.queries > FEW_ROWS || !lies_well(self.k) || !lies_well(self.v)
    }

    fn keys_of(&self, band: &Band, keys: Range<usize>) -> Matrix<'_> {
        self.k.matrix(band.batch, band.head, keys, self.depth).transposed()
    }

    fn values_of(&self, band: &Band, keys: Range<usize>) -> Matrix<'_> {
        self.v.matrix(band.batch, band.head, keys, self.value_depth)
    }

    /// The keys that one query reaches.
    pub(super) fn reached(&self, batch: usize, query: usize) -> Range<usize> {
        let Reach { offset, lengths, before, after } = self.reach;
        let length = lengths.map(|lengths| lengths[batch]);
        let first =
            length.map_or(offset as i64, |length| length.saturating_sub(self.queries as i64));
        let position = first.saturating_add(query as i64);
        let limit = length.unwrap_or(i64::MAX).clamp(0, self.keys as i64);
        let end =
            after.map_or(limit, |after| position.saturating_add(after as i64 + 1).clamp(0, limit));
        let start = before.map_or(0, |before| position.saturating_sub(before as i64).clamp(0, end));
        start as usize..end as usize
    }

    fn band(&self, batch: usize, head: usize, first: usize) -> Band {
        let queries = first..self.queries.min(first + BAND);
        let start = self.reached(batch, first).start / LANES * LANES;
        Band { batch, head, keys: start..self.reached(batch, queries.end - 1).end, queries }
    }

    /// The results of a band of queries. If the head's keys and values are packed, it is in
    /// `scratch`.
    fn attend<'a>(&self, band: &Band, scratch: &'a mut Scratch) -> &'a [f32] {
        let Scratch { packed: keys, second_packed: values, products, image, .. } = scratch;
        let rows = band.queries.len();
        let width = band.keys.len();
        let scores = aligned(products, rows * width);
        let results = aligned(image, rows * self.value_depth);
        let queries = self.q.matrix(band.batch, band.head, band.queries.clone(), self.depth);
        if self.packs() {
            gemm_of_part(queries, keys, 0..self.depth, band.keys.clone(), scores, width);
        } else {
            unpacked::multiply(queries, self.keys_of(band, band.keys.clone()), scores, width);
        }
        let mut divisors = [None; BAND];
        for (index, query) in band.queries.clone().enumerate() {
            divisors[index] = self.weigh(band, query, &mut scores[index * width..][..width]);
        }
        self.mix(band, Matrix::row_major(scores, rows, width), band.keys.clone(), values, results);
        let has_nan = total(results, 0.0, |x| x).is_nan();
        for (index, row) in results.chunks_mut(self.value_depth.max(1)).enumerate() {
            let own = self.reached(band.batch, band.queries.start + index);
            if has_nan && own != band.keys {
                // A weight of zero does not keep out the NaN in a value that is out of reach.
                let first = index * width + own.start - band.keys.start;
                self.mix(band, Matrix::row_major(&scores[first..], 1, own.len()), own, values, row);
            }
            // There are usually fewer results than weights to divide.
            match divisors[index] {
                Some(divisor) => update(row, |x| x * F32x4::splat(1.0 / divisor)),
                None => row.fill(0.0),
            }
        }
        results
    }

    /// Multiplies weights by the values of these keys.
    fn mix(
        &self,
        band: &Band,
        weights: Matrix,
        keys: Range<usize>,
        packed: &Packed,
        out: &mut [f32],
    ) {
        if self.packs() {
            gemm_of_part(weights, packed, keys, 0..self.value_depth, out, self.value_depth);
        } else {
            unpacked::multiply(weights, self.values_of(band, keys), out, self.value_depth);
        }
    }

    /// Turns the products of one query into weights, and gives their sum. `None` means that the
    /// result is zero.
    pub(super) fn weigh(&self, band: &Band, query: usize, products: &mut [f32]) -> Option<f32> {
        let own = self.reached(band.batch, query);
        let (before, rest) = products.split_at_mut(own.start - band.keys.start);
        let (row, after) = rest.split_at_mut(own.len());
        for outside in [before, after].into_iter().filter(|outside| !outside.is_empty()) {
            outside.fill(0.0);
        }
        let mut scale = self.scale;
        if self.softcap > 0.0 {
            update(row, |x| x * F32x4::splat(self.scale) / F32x4::splat(self.softcap));
            Activation::Tanh.apply(row);
            scale = self.softcap;
        }
        let factor = F32x4::splat(scale);
        match self.mask.filter(|_| !own.is_empty()) {
            None => update(row, |x| x * factor),
            Some(Mask::Additive(mask)) => {
                match (mask.strides[3], mask.from(band.batch, band.head, query)) {
                    (0, bias) => update(row, |x| x * factor + F32x4::splat(bias[0])),
                    (_, bias) => update_with(row, &bias[own.start..], |x, bias| x * factor + bias),
                }
            }
            Some(Mask::Boolean(mask)) => {
                match (mask.strides[3], mask.from(band.batch, band.head, query)) {
                    (0, flags) => update(row, |x| x * factor + F32x4::splat(bias_of(flags[0]))),
                    (_, flags) => {
                        for (x, &flag) in row.iter_mut().zip(&flags[own.clone()]) {
                            *x = *x * scale + bias_of(flag);
                        }
                    }
                }
            }
        }
        let sum = exponentiate(row);
        match self.unseen_rows {
            _ if own.is_empty() => None,
            UnseenRows::ZeroWeights if sum.is_nan() => {
                row.fill(0.0);
                Some(1.0)
            }
            UnseenRows::ZeroIfHidden if sum.is_nan() && self.hides_all(band, query, own) => None,
            _ => Some(sum),
        }
    }

    fn hides_all(&self, band: &Band, query: usize, mut keys: Range<usize>) -> bool {
        self.mask.is_some_and(|mask| {
            keys.all(|key| match mask {
                Mask::Additive(mask) => {
                    mask.from(band.batch, band.head, query)[key * mask.strides[3]]
                        == f32::NEG_INFINITY
                }
                Mask::Boolean(mask) => {
                    mask.from(band.batch, band.head, query)[key * mask.strides[3]] == 0
                }
            })
        })
    }
}

#[inline(always)]
fn bias_of(flag: u8) -> f32 {
    if flag == 0 { f32::NEG_INFINITY } else { 0.0 }
}

/// Whether axes of these sizes and strides lay rows of `width` side by side, and fill `len`.
pub(super) fn is_dense(mut axes: Vec<(usize, usize)>, width: usize, len: usize) -> bool {
    axes.retain(|&(size, _)| size != 1);
    let mut filled = width;
    while let Some(next) = axes.iter().position(|&(_, stride)| stride == filled || len == 0) {
        filled = filled.saturating_mul(axes.swap_remove(next).0);
    }
    axes.is_empty() && filled == len
}
