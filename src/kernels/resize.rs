//! Interpolation along some axes. A table tells which old values each new one is made of.

use std::ops::Range;

use super::along::Target;
use super::rows::weighted_sum;
use super::separable::{Part, Pass, Separable};
use super::simd::{F32x4, LANES, update};
use super::{Element, Elements, is_cancelled};

/// How one axis is resized.
pub struct Interpolation {
    pub axis: usize,
    /// Each new value has so many indices and weights. Indices never fall from one to the next.
    pub width: usize,
    pub indices: Vec<u32>,
    pub weights: Vec<f32>,
}

pub struct Resize(Separable);

impl Resize {
    /// Takes at least one axis, of a tensor that is not empty.
    pub fn new(dims: &[usize], axes: Vec<Interpolation>) -> Resize {
        let passes = axes.into_iter().map(|axis| Box::new(axis) as Box<dyn Pass>);
        Resize(Separable::new(dims, passes.collect()))
    }

    /// About how many floats of working memory one thread needs.
    pub fn room(&self) -> usize {
        self.0.room()
    }

    /// Bytes are rounded to the nearest that they can hold.
    pub fn run(&self, source: Elements, element: Element, out: &mut [u8]) {
        let finish = |_, values: &mut [f32]| match element {
            Element::U8 => round(values, 0.0),
            Element::I8 => round(values, -128.0),
            _ => {}
        };
        self.0.run(source, Target::new(element, out), &finish);
    }
}

fn round(values: &mut [f32], least: f32) {
    /// Adding this, and taking it away again, rounds to a whole number.
    const ROUNDER: f32 = 12_582_912.0;
    let [low, high, rounder] = [least, least + 255.0, ROUNDER].map(F32x4::splat);
    update(values, |x| x.at_least(low).at_most(high) + rounder - rounder);
}

impl Pass for Interpolation {
    fn axis(&self) -> usize {
        self.axis
    }

    fn output(&self) -> usize {
        self.indices.len() / self.width
    }

    fn least_band(&self) -> usize {
        let growth = self.output().div_ceil(self.inputs(0..self.output()).len());
        growth.saturating_mul(4 * self.width.min(4))
    }

    fn inputs(&self, outputs: Range<usize>) -> Range<usize> {
        let first = self.indices[outputs.start * self.width] as usize;
        first..self.indices[outputs.end * self.width - 1] as usize + 1
    }

    fn run(&self, part: &Part, source: &[f32], out: &mut [f32], _: &mut Vec<f32>) {
        let own = part.outputs.start * self.width..part.outputs.end * self.width;
        let taps = Taps {
            indices: &self.indices[own.clone()],
            weights: &self.weights[own],
            width: self.width,
            first: part.inputs.start,
        };
        let line = part.inputs.len() * part.inner;
        let out_line = part.outputs.len() * part.inner;
        let mut done = 0;
        while done < part.blocks && !is_cancelled() {
            let source = &source[done * line..];
            let out = &mut out[done * out_line..];
            if part.inner == 1 && done + LANES <= part.blocks {
                taps.four_rows(source, line, &mut out[..LANES * out_line]);
                done += LANES;
                continue;
            }
            match part.inner {
                1 => taps.one_row(source, &mut out[..out_line]),
                ..=LANES => taps.pixels(source, part.inner, &mut out[..out_line]),
                _ => taps.long_rows(source, part.inner, &mut out[..out_line]),
            }
            done += 1;
        }
    }
}

/// A part of a table, for a source that starts at the index `first`.
struct Taps<'a> {
    indices: &'a [u32],
    weights: &'a [f32],
    width: usize,
    first: usize,
}

impl Taps<'_> {
    /// Calls `visit` with the number of each output and the sum of what `term` gives for its taps.
    #[inline(always)]
    fn each<T: std::ops::Add<Output = T>>(
        &self,
        term: impl Fn(usize, f32) -> T,
        mut visit: impl FnMut(usize, T),
    ) {
        let term = |index: u32, weight: f32| term(index as usize - self.first, weight);
        if self.width == 2 {
            let pairs = self.indices.as_chunks::<2>().0.iter().zip(self.weights.as_chunks::<2>().0);
            for (output, (at, by)) in pairs.enumerate() {
                visit(output, term(at[0], by[0]) + term(at[1], by[1]));
            }
            return;
        }
        let rows = self.indices.chunks_exact(self.width).zip(self.weights.chunks_exact(self.width));
        for (output, (at, by)) in rows.enumerate() {
            let add = |sum, tap: usize| sum + term(at[tap], by[tap]);
            visit(output, (1..self.width).fold(term(at[0], by[0]), add));
        }
    }

    fn one_row(&self, row: &[f32], out: &mut [f32]) {
        self.each(|at, weight| row[at] * weight, |output, sum| out[output] = sum);
    }

    /// A vector has one value of each row.
    fn four_rows(&self, source: &[f32], line: usize, out: &mut [f32]) {
        let rows: [&[f32]; LANES] = std::array::from_fn(|row| &source[row * line..][..line]);
        let out_line = out.len() / LANES;
        let term =
            |at: usize, weight| F32x4::from_array(&rows.map(|row| row[at])) * F32x4::splat(weight);
        self.each(term, |output, sums| {
            for (row, sum) in sums.to_array().into_iter().enumerate() {
                out[row * out_line + output] = sum;
            }
        });
    }

    /// A vector has one pixel. Its spare lanes are overwritten by the next.
    fn pixels(&self, source: &[f32], channels: usize, out: &mut [f32]) {
        self.each(
            |at, weight| F32x4::load(&source[at * channels..]) * F32x4::splat(weight),
            |output, pixel| pixel.store(&mut out[output * channels..]),
        );
    }

    fn long_rows(&self, source: &[f32], inner: usize, out: &mut [f32]) {
        let mut offsets = vec![0; self.width];
        let rows = self.indices.chunks_exact(self.width).zip(self.weights.chunks_exact(self.width));
        for (out, (indices, weights)) in out.chunks_exact_mut(inner).zip(rows) {
            for (offset, &index) in offsets.iter_mut().zip(indices) {
                *offset = (index as usize - self.first) * inner;
            }
            weighted_sum(out, source, &offsets, weights, 0.0);
        }
    }
}
