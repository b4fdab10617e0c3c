//! Sums, products, maxima and minima.
//!
//! A pass reduces each segment of a lane to one value, and passes follow each other until one value
//! is left. That keeps long sums accurate, and gives the threads pieces that do not depend on their
//! number.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::panel::Panel;
use super::{Along, Combine, Elements, Stage, Target, with_combine};
use crate::Element;
use crate::simd::{F32x4, fold, total, update};
use crate::threads::{PASS_COST, parallel_ranges, parallel_rows};

/// The values of a segment of a row.
const ROW_SEGMENT: usize = 2048;
/// The rows of a segment of a panel.
const PANEL_SEGMENT: usize = 128;
/// So many values of working memory stay in the first-level cache.
const STAGED: usize = 4096;
/// Narrower rows are taken several at a time.
const WIDE: usize = 128;

/// What a sum of float32 adds up for each value.
#[derive(Clone, Copy, PartialEq)]
pub enum Summand {
    Value,
    Abs,
    Square,
}

#[derive(Clone, Copy)]
pub struct Reduction {
    pub combine: Combine,
    /// The type of the arithmetic and of the result: F32, F64, I32, I64 or U8.
    pub element: Element,
    pub summand: Summand,
}

impl Reduction {
    /// The size to which one pass reduces the axis.
    pub fn remaining(along: Along) -> usize {
        along.size.div_ceil(segment(along))
    }

    /// Divides sums, which are floats, by how many values each has.
    pub fn average(self, sums: &mut [u8], count: usize) {
        match self.element {
            Element::F32 => update(cast_slice_mut(sums), |sum| sum / F32x4::splat(count as f32)),
            _ => cast_slice_mut::<_, f64>(sums).iter_mut().for_each(|sum| *sum /= count as f64),
        }
    }

    pub fn pass(self, along: Along, source: Elements, out: &mut [u8]) {
        let remaining = Reduction::remaining(along);
        let segment = segment(along);
        let size = self.element.size();
        assert_eq!(out.len(), along.lanes() * remaining * size, "the result does not fit");
        if along.has_rows() || is_narrow(along) {
            let cost = along.size.min(segment) * PASS_COST / size;
            return parallel_rows(out, along.inner * size, cost, &|first, out| {
                let mut stage = Stage::default();
                let mut totals = [0u64; 2 * WIDE];
                for (index, out) in (first..).zip(out.chunks_exact_mut(along.inner * size)) {
                    let position = index % remaining * segment;
                    let start = (index / remaining * along.size + position) * along.inner;
                    let len = segment.min(along.size - position) * along.inner;
                    let values = self.prepared(source.part(start, len), &mut stage);
                    if along.inner == 1 {
                        self.fold_row(values, out);
                        continue;
                    }
                    let wide = (rows_at_a_time(along) * out.len()).min(values.len());
                    let totals = &mut cast_slice_mut(&mut totals)[..wide];
                    self.fold_rows(values, wide, true, totals);
                    self.fold_rows(totals, out.len(), true, out);
                }
            });
        }
        // Several blocks share a panel only if their lanes are short, and so have one segment.
        let lanes = if along.inner < 32 { (STAGED / along.size).clamp(32, 1024) } else { 2048 };
        let panels = along.panels(lanes);
        let out = Target::new(self.element, out);
        let cost = along.volume().saturating_mul(PASS_COST);
        parallel_ranges(panels.count() * remaining, cost, &|pieces| {
            let mut stage = Stage::default();
            for piece in pieces {
                let panel = panels.get(piece / remaining);
                let number = piece % remaining;
                let start = (panel.block * remaining + number) * along.inner + panel.column;
                let positions = number * segment..along.size.min((number + 1) * segment);
                // SAFETY: each segment of each panel has its own results.
                let totals = unsafe { out.part(start, panel.lanes()) };
                self.fold_panel(along, source, panel, positions, &mut stage, totals);
            }
        });
    }

    fn fold_panel(
        self,
        along: Along,
        source: Elements,
        panel: Panel,
        positions: std::ops::Range<usize>,
        stage: &mut Stage,
        totals: &mut [u8],
    ) {
        if self.reads_directly(source) && panel.is_in_one_block() {
            let len = (positions.len() - 1) * along.inner + panel.lanes();
            let rows = source.part(panel.start(positions.start), len).bytes;
            return self.fold_rows(rows, along.inner * self.element.size(), true, totals);
        }
        let band = (STAGED / panel.lanes()).max(1);
        for first in positions.clone().step_by(band) {
            let rows =
                stage.read(source, panel, first..positions.end.min(first + band), self.element);

            self.make_summands(rows);
            self.fold_rows(rows, totals.len(), first == positions.start, totals);
        }
    }

    fn reads_directly(self, source: Elements) -> bool {
        source.element == self.element && self.summand == Summand::Value
    }

    fn make_summands(self, values: &mut [u8]) {
        match self.summand {
            Summand::Value => {}
            Summand::Abs => update(cast_slice_mut(values), F32x4::abs),
            Summand::Square => update(cast_slice_mut(values), |x| x * x),
        }
    }

    fn prepared<'a>(self, values: Elements<'a>, stage: &'a mut Stage) -> &'a [u8] {
        if self.reads_directly(values) {
            return values.bytes;
        }
        let converted = stage.convert(values, self.element);
        self.make_summands(converted);
        converted
    }

    fn fold_row(self, row: &[u8], total: &mut [u8]) {
        if self.element == Element::F32 && self.combine != Combine::Mul {
            cast_slice_mut(total)[0] = fold_floats(self.combine, cast_slice(row));
            return;
        }
        with_combine!(self.combine, self.element, T, f => {
            let row: &[T] = cast_slice(row);
            cast_slice_mut(total)[0] = match size_of::<T>() {
                8 => fold_in_chains(row, f),
                // The compiler vectorises a plain fold of narrow integers.
                _ => row[1..].iter().copied().fold(row[0], f),
            };
        })
    }

    /// Combines rows that start `stride` bytes apart with the totals. The last row may be short.
    #[inline(never)]
    fn fold_rows(self, mut rows: &[u8], stride: usize, is_first: bool, totals: &mut [u8]) {
        if is_first {
            totals.copy_from_slice(&rows[..totals.len()]);
            rows = &rows[stride.min(rows.len())..];
        }
        with_combine!(self.combine, self.element, T, f => {
            let totals: &mut [T] = cast_slice_mut(totals);
            for row in cast_slice::<_, T>(rows).chunks(stride / size_of::<T>()) {
                totals.iter_mut().zip(row).for_each(|(total, &x)| *total = f(*total, x));
            }
        })
    }
}

fn is_narrow(along: Along) -> bool {
    (2..32).contains(&along.inner)
        && (along.size > PANEL_SEGMENT || along.size * along.inner >= 1024)
}

fn rows_at_a_time(along: Along) -> usize {
    (WIDE / along.inner).next_multiple_of(4)
}

fn segment(along: Along) -> usize {
    match along {
        _ if along.has_rows() => ROW_SEGMENT,
        _ if is_narrow(along) => rows_at_a_time(along) * 64,
        _ => PANEL_SEGMENT,
    }
}

/// Four chains hide the latency of `f`.
#[inline(always)]
fn fold_in_chains<T: Pod>(row: &[T], f: impl Fn(T, T) -> T) -> T {
    let (quartets, rest) = row.as_chunks::<4>();
    let step = |a: [T; 4], b: [T; 4]| std::array::from_fn(|i| f(a[i], b[i]));
    let whole = quartets.iter().copied().reduce(step).map(|[a, b, c, d]| f(f(a, c), f(b, d)));
    let (start, rest) = whole.map_or_else(|| (row[0], &row[1..]), |whole| (whole, rest));
    rest.iter().copied().fold(start, f)
}

fn fold_floats(combine: Combine, row: &[f32]) -> f32 {
    let first = F32x4::splat(row[0]);
    match combine {
        Combine::Add | Combine::Mul => total(row, 0.0, |x| x),
        Combine::Max => {
            let lanes = fold(row, row[0], first, F32x4::max, F32x4::max).to_array();
            lanes.into_iter().fold(row[0], |a, b| if a < b || b.is_nan() { b } else { a })
        }
        Combine::Min => {
            let lanes = fold(row, row[0], first, F32x4::min, F32x4::min).to_array();
            lanes.into_iter().fold(row[0], |a, b| if b < a || b.is_nan() { b } else { a })
        }
    }
}
