//! Convolution of row-major images, with vectors along the rows. It suits filters with so few
//! outputs in a group that vectors of channels would be mostly empty, and needs no change of
//! layout.

use super::rows::weighted_sum;
use super::simd::copy;
use super::threads::{Shared, parallel_ranges};
use super::{
    Axis, Epilogue, Filter, FilterShape, Window, aligned, is_cancelled, volume, with_scratch,
};

/// So many floats of padded input are worked on at once, to stay in the first-level cache.
const BAND: usize = 6 * 1024;

impl Filter {
    /// Convolves as many images as `out` has room for. `bias` has a value for each channel, and the
    /// epilogue sees the whole result as one row.
    pub fn convolve_planes(
        &self,
        images: &[f32],
        window: Window,
        bias: Option<&[f32]>,
        epilogue: Epilogue,
        out: &mut [f32],
    ) {
        let FilterShape { groups, outputs, inputs, height, width } = self.shape();
        let (lines, [line, out_line]) = window.lines();
        let [plane, out_plane] = [lines.input * line, lines.output * out_line];
        let least = if window.is_one_line() { 256 } else { 8 }.max(lines.kernel * lines.dilation);
        let band = (BAND / volume([inputs, line, lines.stride]).max(1)).max(least);
        let bands = lines.output.div_ceil(band);
        let parts = out.len() / (outputs * out_plane) * bands;
        let cost = volume([out.len(), height * width * inputs + 8]);
        let shared = Shared(out.as_mut_ptr());
        parallel_ranges(parts, cost, &|parts| {
            let mut offsets = Vec::new();
            let mut weights = Vec::new();
            with_scratch(|scratch| {
                for part in parts.take_while(|_| !is_cancelled()) {
                    // This counts the groups of all images.
                    let group = part / bands;
                    let first = part % bands * band;
                    let (own, rows) = window.part(first..lines.output.min(first + band));
                    let padded = Padded::of(own);
                    let data = aligned(&mut scratch.image, volume([inputs, padded.plane]));
                    for (input, data) in data.chunks_exact_mut(padded.plane).enumerate() {
                        let start = (group * inputs + input) * plane + rows.start * line;
                        padded.fill(&images[start..], data);
                    }
                    padded.taps(inputs, &mut offsets);
                    for output in 0..outputs {
                        let channel = group % groups * outputs + output;
                        self.weights_of(channel, &mut weights);
                        let bias = bias.map_or(0.0, |bias| bias[channel]);
                        let at = (group * outputs + output) * out_plane + first * out_line;
                        let len = own.y.output * own.x.output;
                        // SAFETY: these lines of this plane are inside the result, and this part's
                        // alone.
                        let out = unsafe { std::slice::from_raw_parts_mut(shared.at(at), len) };
                        for (row, out) in out.chunks_exact_mut(own.x.output).enumerate() {
                            let data = &data[row * own.y.stride * padded.line..];
                            weighted_sum(out, data, &offsets, &weights, bias);
                        }
                        epilogue.skip(at, at).apply(out);
                    }
                }
            });
        });
    }
}

/// The layout of a padded plane. Each row has its pixels sorted by their remainder of the stride,
/// so that what one tap sees is contiguous.
struct Padded {
    window: Window,
    /// These are the floats of one remainder, of one row, and of all rows.
    phase: usize,
    line: usize,
    plane: usize,
}

impl Padded {
    fn of(window: Window) -> Self {
        let Window { y, x } = window;
        let phase = x.span().div_ceil(x.stride);
        let line = phase * x.stride.min(x.span());
        Padded { window, phase, line, plane: volume([y.span(), line]) }
    }

    fn fill(&self, plane: &[f32], padded: &mut [f32]) {
        let Window { y, x } = self.window;
        if self.window.is_padded() {
            padded.fill(0.0);
        }
        for remainder in 0..self.line / self.phase {
            let pixels = Axis { kernel: self.phase, dilation: x.stride, stride: 1, ..x };
            let (inside, first) = pixels.inside(remainder);
            let rows = padded.chunks_exact_mut(self.line).skip(y.pad).take(y.input);
            for (row, to) in rows.enumerate().filter(|_| !inside.is_empty()) {
                let to = &mut to[remainder * self.phase..][inside.clone()];
                let from = &plane[row * x.input + first..];
                match x.stride {
                    1 => copy(to, from),
                    stride => to.iter_mut().enumerate().for_each(|(i, to)| *to = from[i * stride]),
                }
            }
        }
    }

    /// Lists where each tap of the first output lies, in the order height, width, input.
    fn taps(&self, inputs: usize, offsets: &mut Vec<usize>) {
        let Window { y, x } = self.window;
        offsets.clear();
        for row in 0..y.kernel {
            for col in (0..x.kernel).map(|tap| tap * x.dilation) {
                let at =
                    row * y.dilation * self.line + col % x.stride * self.phase + col / x.stride;
                offsets.extend((0..inputs).map(|input| at + input * self.plane));
            }
        }
    }
}
