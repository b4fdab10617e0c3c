//! The geometry of a window that slides over an image.

use std::ops::Range;

use super::simd::LANES;
use super::{aligned, extent, is_cancelled, volume};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub input: usize,
    /// Implies the padding after the input.
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Padding before the input.
    pub pad: usize,
}

impl Axis {
    /// How many positions the windows span, padding included.
    pub fn span(&self) -> usize {
        extent([(self.output, self.stride), (self.kernel, self.dilation)])
    }

    /// Without the first and last taps where they only ever see padding, and how many first ones
    /// that is.
    pub(super) fn trimmed(self) -> (Axis, usize) {
        let travel = self.output.saturating_sub(1).saturating_mul(self.stride);
        let first =
            self.pad.saturating_sub(travel).div_ceil(self.dilation).min(self.pad / self.dilation);
        let end = self.pad.saturating_add(self.input).div_ceil(self.dilation).min(self.kernel);
        if first < end {
            (Axis { kernel: end - first, pad: self.pad - first * self.dilation, ..self }, first)
        } else {
            (self, 0)
        }
    }

    /// Whether each output sees just the input at its own place.
    pub(super) fn is_identity(&self) -> bool {
        (self.kernel, self.stride, self.pad, self.input) == (1, 1, 0, self.output)
    }

    /// The taps of output `at` that lie in the input, and the input position of the first.
    #[inline(always)]
    pub fn inside(self, at: usize) -> (Range<usize>, usize) {
        // Counted and not searched, since a window may be far wider than the input.
        let start = at * self.stride;
        let taps_before = |end: usize| match self.dilation {
            1 => end.saturating_sub(start).min(self.kernel),
            dilation => end.saturating_sub(start).div_ceil(dilation).min(self.kernel),
        };
        let inside = taps_before(self.pad)..taps_before(self.pad.saturating_add(self.input));
        let first = if inside.is_empty() { self.pad } else { start + inside.start * self.dilation };
        (inside, first - self.pad)
    }

    /// The input positions under the window of output `at`.
    #[inline(always)]
    pub(super) fn taps(self, at: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        let (inside, first) = self.inside(at);
        (0..inside.len()).map(move |tap| first + tap * self.dilation)
    }

    /// The axis of only these outputs, and the part of the input that it starts from.
    pub(super) fn part(self, outputs: Range<usize>) -> (Axis, Range<usize>) {
        let start = outputs.start * self.stride;
        let own = Axis { output: outputs.len(), pad: self.pad.saturating_sub(start), ..self };
        let [first, end] =
            [start, start + own.span()].map(|at| at.saturating_sub(self.pad).min(self.input));
        (Axis { input: end - first, ..own }, first..end)
    }
}

/// Cuts lines of `line` elements into bands of at most `most`, none of which spans two images of
/// `lines` lines. `out` starts at line `first`, counted through all images. Each band comes with
/// its image and its lines in that image. It stops early if the job is cancelled.
pub(super) fn bands<T>(
    lines: usize,
    mut first: usize,
    most: usize,
    line: usize,
    mut out: &mut [T],
) -> impl Iterator<Item = (usize, Range<usize>, &mut [T])> {
    std::iter::from_fn(move || {
        let image = first / lines;
        let start = first % lines;
        let count = most.min(lines - start).min(out.len() / line);
        let band = out.split_off_mut(..count * line)?;
        first += count;
        (count > 0 && !is_cancelled()).then_some((image, start..start + count, band))
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub y: Axis,
    pub x: Axis,
}

impl Window {
    pub(super) fn is_one_line(&self) -> bool {
        self.y.is_identity() && self.y.input == 1
    }

    /// The axis along which work is cut, and the pixels of one line of it in the input and in the
    /// result. An image of one row is cut along that row.
    pub(super) fn lines(&self) -> (Axis, [usize; 2]) {
        if self.is_one_line() { (self.x, [1, 1]) } else { (self.y, [self.x.input, self.x.output]) }
    }

    /// The window of only these lines of the result, and the lines of the input that it sees.
    pub(super) fn part(self, lines: Range<usize>) -> (Window, Range<usize>) {
        let (axis, seen) = self.lines().0.part(lines);
        (
            if self.is_one_line() {
                Window { x: axis, ..self }
            } else {
                Window { y: axis, ..self }
            },
            seen,
        )
    }

    pub(super) fn is_padded(&self) -> bool {
        [self.y, self.x].iter().any(|axis| axis.pad > 0 || axis.span() > axis.input)
    }

    /// Copies `rows` rows of the padded image, from `first` on, each `x.span()` pixels wide. A
    /// spare vector follows. Each channel is written `copies` times.
    pub(super) fn pad_rows<'a>(
        &self,
        image: &[f32],
        [inputs, copies]: [usize; 2],
        first: usize,
        rows: usize,
        buffer: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let Self { y, x } = self;
        let channels = inputs * copies;
        let width = x.span();
        let line = x.input * channels;
        let padded = aligned(buffer, volume([rows, width, channels]).saturating_add(LANES));
        let before = x.pad.min(width) * channels;
        let copied = line.min(width * channels - before);
        for row in 0..rows {
            let out = &mut padded[row * width * channels..][..width * channels];
            match (first + row).checked_sub(y.pad).filter(|&source| source < y.input) {
                Some(source) => {
                    out[..before].fill(0.0);
                    let from = &image[source * x.input * inputs..][..copied / copies];
                    repeat_each(from, copies, &mut out[before..before + copied]);
                    out[before + copied..].fill(0.0);
                }
                None => out.fill(0.0),
            }
        }
        padded
    }
}

fn repeat_each(from: &[f32], copies: usize, to: &mut [f32]) {
    fn times<const N: usize>(from: &[f32], to: &mut [f32]) {
        to.as_chunks_mut().0.iter_mut().zip(from).for_each(|(to, &value)| *to = [value; N]);
    }
    match copies {
        1 => to.copy_from_slice(from),
        2 => times::<2>(from, to),
        4 => times::<4>(from, to),
        _ => to.chunks_exact_mut(copies).zip(from).for_each(|(to, &value)| to.fill(value)),
    }
}
