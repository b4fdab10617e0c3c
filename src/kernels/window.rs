//! The geometry of a window that slides over a channels-last image.

use super::simd::LANES;
use super::{aligned, extent, volume};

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

    /// The input positions under the window of output `at`.
    pub(super) fn taps(self, at: usize) -> impl Iterator<Item = usize> {
        // Counted and not searched, since a window may be far wider than the input.
        let start = at * self.stride;
        let taps_before =
            |end: usize| end.saturating_sub(start).div_ceil(self.dilation).min(self.kernel);
        let inside = taps_before(self.pad)..taps_before(self.pad.saturating_add(self.input));
        inside.map(move |tap| start + tap * self.dilation - self.pad)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub y: Axis,
    pub x: Axis,
}

impl Window {
    pub(super) fn is_padded(&self) -> bool {
        [self.y, self.x].iter().any(|axis| axis.pad > 0 || axis.span() > axis.input)
    }

    /// Copies `rows` rows of the padded image, from `first` on, each `x.span()` pixels wide. A
    /// spare vector follows.
    pub(super) fn pad_rows<'a>(
        &self,
        image: &[f32],
        channels: usize,
        first: usize,
        rows: usize,
        buffer: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let Self { y, x } = self;
        let (width, line) = (x.span(), x.input * channels);
        let padded = aligned(buffer, volume([rows, width, channels]).saturating_add(LANES));
        let before = x.pad.min(width) * channels;
        let copied = line.min(width * channels - before);
        for row in 0..rows {
            let out = &mut padded[row * width * channels..][..width * channels];
            match (first + row).checked_sub(y.pad).filter(|&source| source < y.input) {
                Some(source) => {
                    out[..before].fill(0.0);
                    out[before..before + copied].copy_from_slice(&image[source * line..][..copied]);
                    out[before + copied..].fill(0.0);
                }
                None => out.fill(0.0),
            }
        }
        padded
    }
}
