//! What becomes of the sums of an integer product.

use std::array::from_fn;

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::rows::copy_short;
use super::simd::{F32x4, LANES};
use super::words::{self, as_floats};
use super::{Epilogue, Rounding};

/// Sums are converted so many at a time, which fills a vector of bytes.
pub(super) const RUN: usize = 4 * LANES;

/// There is one scale, bias or addend, or one for each column.
#[derive(Clone, Copy)]
pub enum Conversion<'a> {
    /// The result is the sums, as `i32`.
    Exact,
    /// It is `epilogue(scales * sums)`, as `f32`.
    Scaled { scales: &'a [f32], epilogue: Epilogue<'a> },
    /// It is the level of `scales * (sums + bias) + addends` steps.
    Requantized { bias: &'a [i32], scales: &'a [f32], addends: &'a [f32], rounding: Rounding },
}

/// The scales and the addends of a run of columns.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    scales: [[f32; LANES]; 4],
    addends: [[f32; LANES]; 4],
}

/// Fills `to` with the parameters of the columns from `first` on, as far as there are any.
fn spread<T: Copy>(parameters: &[T], first: usize, to: &mut [T]) {
    match parameters {
        &[one] => to.fill(one),
        all => to.iter_mut().zip(&all[first..]).for_each(|(to, &own)| *to = own),
    }
}

impl Conversion<'_> {
    /// The size of an element of the result, in bytes.
    pub(super) fn size(self) -> usize {
        if matches!(self, Conversion::Requantized { .. }) { 1 } else { 4 }
    }

    /// Writes the parameters of as many columns from `first` on as `biases` has room for.
    pub(super) fn parameters(self, first: usize, biases: &mut [i32], lines: &mut [Line]) {
        let (bias, scales, addends) = match self {
            Conversion::Exact => (&[0][..], &[1.0][..], &[0.0][..]),
            Conversion::Scaled { scales, .. } => (&[0][..], scales, &[0.0][..]),
            Conversion::Requantized { bias, scales, addends, .. } => (bias, scales, addends),
        };
        spread(bias, first, biases);
        for (col, line) in (first..first + biases.len()).step_by(RUN).zip(lines) {
            spread(scales, col, line.scales.as_flattened_mut());
            spread(addends, col, line.addends.as_flattened_mut());
        }
    }

    /// Converts sums that hold their biases already. They are for `out`, which starts at element
    /// `at` and column `col` of the result. `sums` is padded to whole runs.
    #[inline(always)]
    pub(super) fn apply(
        &self,
        sums: &[i32],
        lines: &[Line],
        [at, col]: [usize; 2],
        out: &mut [u8],
    ) {
        let runs = sums.as_chunks::<LANES>().0.as_chunks::<4>().0.iter().zip(lines);
        let float = |sums: &[i32; LANES]| as_floats(words::to_floats(words::load(sums)));
        match *self {
            Conversion::Exact => copy_short(out, cast_slice(sums)),
            Conversion::Scaled { epilogue, .. } => {
                let products = runs.map(|(sums, line)| {
                    let product = |v: usize| float(&sums[v]) * F32x4::from_array(&line.scales[v]);
                    cast::<[_; 4], [u8; 4 * RUN]>(from_fn(|v| product(v).to_array()))
                });
                fill_in_runs(out, products);
                epilogue.skip(at, col).apply(cast_slice_mut(out));
            }
            Conversion::Requantized { rounding, .. } => {
                let levels = runs.map(|(sums, line)| {
                    rounding.levels(from_fn(|v| {
                        let scale = F32x4::from_array(&line.scales[v]);
                        float(&sums[v]).mul_add(scale, F32x4::from_array(&line.addends[v]))
                    }))
                });
                fill_in_runs(out, levels);
            }
        }
    }
}

/// The last run is cut short to fit.
#[inline(always)]
fn fill_in_runs<const N: usize>(out: &mut [u8], mut runs: impl Iterator<Item = [u8; N]>) {
    let (whole, rest) = out.as_chunks_mut::<N>();
    whole.iter_mut().zip(&mut runs).for_each(|(out, run)| *out = run);
    if !rest.is_empty() {
        runs.next().into_iter().for_each(|run| copy_short(rest, &run));
    }
}
