//! Maxima and averages under a sliding window, over any number of axes and in any layout.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::along::Target;
use super::moves::{Stride, copy_box};
use super::rows::fold_rows;
use super::separable::{Part, Pass, Separable};
use super::simd::{F32x4, LANES, fold, update, update_with};
use super::{Axis, Element, Elements, Window, aligned, is_cancelled, parallel_rows, volume};

/// A window of this many taps is made of partial results that its neighbours share, which takes
/// about twice the square root of the work. Unlike a running sum, that loses no precision.
const LARGE_WINDOW: usize = 12;
/// A row of this many values repays a call of its own.
const LONG_ROW: usize = 32;

/// What the sums of an average are divided by.
pub enum Divisors {
    Same(f32),
    /// There is one for each position of the window.
    ByPosition(Vec<f32>),
}

pub struct Pool {
    filter: Separable,
    /// A maximum has none.
    divisors: Option<Divisors>,
    /// So many values share a position of the window. They are channels.
    inner: usize,
}

impl Pool {
    /// The windows slide along the axes of `dims` from `first_axis` on. No size is zero.
    pub fn new(
        dims: &[usize],
        first_axis: usize,
        windows: &[Axis],
        divisors: Option<Divisors>,
    ) -> Pool {
        let is_max = divisors.is_none();
        let mut passes: Vec<Box<dyn Pass>> = Vec::new();
        for (axis, &window) in (first_axis..).zip(windows).collect::<Vec<_>>().into_iter().rev() {
            if !window.is_identity() || (passes.is_empty() && axis == first_axis) {
                passes.push(Box::new(Slide { axis, window, is_max }));
            }
        }
        let inner = dims[first_axis + windows.len()..].iter().product();
        Pool { filter: Separable::new(dims, passes), divisors, inner }
    }

    /// About how many floats of working memory one thread needs.
    pub fn room(&self) -> usize {
        self.filter.room()
    }

    pub fn run(&self, source: Elements, element: Element, out: &mut [u8]) {
        let divide = |first: usize, sums: &mut [f32]| match &self.divisors {
            None => {}
            Some(Divisors::Same(count)) => update(sums, |sum| sum / F32x4::splat(*count)),
            Some(Divisors::ByPosition(counts)) => divide_each(sums, first, self.inner, counts),
        };
        self.filter.run(source, Target::new(element, out), &divide);
    }
}

fn divide_each(mut sums: &mut [f32], first: usize, inner: usize, counts: &[f32]) {
    let mut position = first / inner % counts.len();
    while !sums.is_empty() {
        let plane;
        (plane, sums) = sums.split_at_mut(sums.len().min((counts.len() - position) * inner));
        if inner == 1 {
            update_with(plane, &counts[position..], |sum, count| sum / count);
        } else {
            for (pixel, &count) in plane.chunks_exact_mut(inner).zip(&counts[position..]) {
                update(pixel, |sum| sum / F32x4::splat(count));
            }
        }
        position = 0;
    }
}

/// The sums or the maxima along one axis.
struct Slide {
    axis: usize,
    window: Axis,
    is_max: bool,
}

impl Pass for Slide {
    fn axis(&self) -> usize {
        self.axis
    }

    fn output(&self) -> usize {
        self.window.output
    }

    fn least_band(&self) -> usize {
        volume([self.window.kernel - 1, self.window.dilation, 3]) / self.window.stride
    }

    fn inputs(&self, outputs: Range<usize>) -> Range<usize> {
        self.window.part(outputs).1
    }

    fn run(&self, part: &Part, source: &[f32], out: &mut [f32], room: &mut Vec<f32>) {
        let window = Axis { input: part.inputs.len(), ..self.window.part(part.outputs.clone()).0 };
        let is_large = window.kernel >= LARGE_WINDOW.saturating_mul(window.stride);
        let has_short_rows = part.inner < LONG_ROW && window.stride * part.inner.min(2) <= LANES;
        let is_mostly_padding = window.span() / 3 > window.input;
        if (is_large || has_short_rows) && !is_mostly_padding {
            self.at_every_position(window, part, source, out, room);
        } else {
            self.output_by_output(window, part, source, out);
        }
    }
}

impl Slide {
    fn neutral(&self) -> f32 {
        if self.is_max { f32::NEG_INFINITY } else { 0.0 }
    }

    #[inline(never)]
    fn combine(&self, out: &mut [f32], data: &[f32], offsets: &[usize]) {
        let start = F32x4::splat(self.neutral());
        match self.is_max {
            true => fold_rows(out, data, offsets, start, |peak, x, _| peak.max(x)),
            false => fold_rows(out, data, offsets, start, |sum, x, _| sum + x),
        }
    }

    /// As `combine`, at the even positions alone. `out` has at least a vector.
    fn combine_every_other(&self, out: &mut [f32], data: &[f32], offsets: &[usize]) {
        let start = F32x4::splat(self.neutral());
        let last = out.len() - LANES;
        for at in (0..out.len()).step_by(LANES).map(|at| at.min(last)) {
            let taps = offsets.iter().map(|offset| F32x4::every_other(&data[offset + 2 * at..]));
            let total = match self.is_max {
                true => taps.fold(start, F32x4::max),
                false => taps.fold(start, |sum, x| sum + x),
            };
            total.store(&mut out[at..]);
        }
    }

    fn combine_run(&self, run: &[f32]) -> f32 {
        let start = F32x4::splat(self.neutral());
        if !self.is_max {
            return fold(run, 0.0, start, |a, b| a + b, |a, b| a + b).sum();
        }
        let peaks = fold(run, self.neutral(), start, F32x4::max, F32x4::max).to_array();
        peaks.into_iter().fold(peaks[0], |a, b| if b > a || b.is_nan() { b } else { a })
    }

    fn output_by_output(&self, window: Axis, part: &Part, source: &[f32], out: &mut [f32]) {
        let inner = part.inner;
        let most_taps = window.kernel.min(window.input.div_ceil(window.dilation));
        let offsets: Vec<usize> = (0..most_taps).map(|tap| tap * window.dilation * inner).collect();
        for (block, out) in out.chunks_exact_mut(window.output * inner).enumerate() {
            for (at, out) in out.chunks_exact_mut(inner).enumerate() {
                let (taps, first) = window.inside(at);
                let data = &source[(block * window.input + first) * inner..];
                if inner == 1 && window.dilation == 1 {
                    out[0] = self.combine_run(&data[..taps.len()]);
                } else {
                    self.combine(out, data, &offsets[..taps.len()]);
                }
                if taps.len() > LONG_ROW && is_cancelled() {
                    return;
                }
            }
        }
    }

    /// Slides over all padded blocks as over one long row, so that every vector is full, and then
    /// picks the outputs. What lies between two blocks or two strides is computed for nothing.
    fn at_every_position(
        &self,
        window: Axis,
        part: &Part,
        source: &[f32],
        out: &mut [f32],
        room: &mut Vec<f32>,
    ) {
        let inner = part.inner;
        let tap = window.dilation * inner;
        let group = if window.kernel < LARGE_WINDOW { 1 } else { window.kernel.isqrt() };
        let input_line = window.input * inner;
        let line = window.span().max(window.pad + window.input) * inner;
        let is_copied = line > input_line || group > 1;
        // An even stride reads no odd position, provided that each block starts at an even one.
        let skips_odd = inner == 1
            && window.stride.is_multiple_of(2)
            && (is_copied || line.is_multiple_of(2))
            && out.len() >= LANES;
        let step = if skips_odd { 2 } else { 1 };
        let line = line.next_multiple_of(step);
        let all = part.blocks * line;
        let partial_len = if group > 1 { all - (group - 1) * tap } else { 0 };
        let held = if is_copied { all + partial_len } else { 0 };
        let dense_len = (all - line + (window.output - 1) * window.stride * inner) / step + inner;
        let is_direct = dense_len == out.len();
        let room = aligned(room, held + if is_direct { 0 } else { dense_len });
        let (held, dense) = room.split_at_mut(held);

        // Whole groups of taps are read from the partial results, and the others from the input.
        let grouped = if group > 1 { window.kernel / group * group } else { 0 };
        let of_groups = (0..grouped).step_by(group).map(|first| all + first * tap);
        let offsets: Vec<_> =
            of_groups.chain((grouped..window.kernel).map(|at| at * tap)).collect();
        if is_copied {
            let (padded, partial) = held.split_at_mut(all);
            padded.fill(self.neutral());
            let rows = &mut [stride(part.blocks, input_line, line), stride(input_line, 1, 1)];
            copy_floats(rows, source, &mut padded[window.pad * inner..]);
            if group > 1 {
                self.combine(partial, padded, &(0..group).map(|at| at * tap).collect::<Vec<_>>());
            }
        }
        let data = if is_copied { &*held } else { source };
        let combine = if skips_odd { Self::combine_every_other } else { Self::combine };
        if is_direct {
            return combine(self, out, data, &offsets);
        }
        combine(self, dense, data, &offsets);
        let picks = &mut [
            stride(part.blocks, line / step, window.output * inner),
            stride(window.output, window.stride * inner / step, inner),
            stride(inner, 1, 1),
        ];
        copy_floats(picks, dense, out);
    }
}

fn stride(size: usize, from: usize, to: usize) -> Stride {
    Stride { size, from: from as isize, to: to as isize }
}

fn copy_floats(axes: &mut [Stride], source: &[f32], target: &mut [f32]) {
    copy_box(size_of::<f32>(), axes, cast_slice(source), cast_slice_mut(target));
}

/// The maximum under each window of row-major planes, and its position in all of them.
pub fn max_pool_with_indices(planes: &[f32], window: Window, out: &mut [f32], indices: &mut [i64]) {
    let Window { y, x } = window;
    parallel_rows(indices, x.output, volume([y.kernel, x.kernel, 8]), &|first, indices| {
        for (line, indices) in (first..).zip(indices.chunks_exact_mut(x.output)) {
            let plane = line / y.output * y.input * x.input;
            let rows = y.taps(line % y.output).map(|row| plane + row * x.input);
            for (at, index) in indices.iter_mut().enumerate() {
                let columns = x.taps(at);
                // A window that covers nothing is marked by the complement of its plane's start.
                let first = rows.clone().next().zip(columns.clone().next());
                let mut best = first.map_or(!plane, |(row, column)| row + column);
                let mut peak = f32::NEG_INFINITY;
                for row in rows.clone() {
                    for place in columns.clone().map(|column| row + column) {
                        let wins = (planes[place] > peak) | planes[place].is_nan();
                        best = std::hint::select_unpredictable(wins, place, best);
                        peak = std::hint::select_unpredictable(wins, planes[place], peak);
                    }
                }
                *index = best as isize as i64;
            }
            if is_cancelled() {
                return;
            }
        }
    });
    for (value, index) in out.iter_mut().zip(indices) {
        *value = planes.get(*index as usize).copied().unwrap_or(f32::NEG_INFINITY);
        *index = (*index).max(!*index);
    }
}
