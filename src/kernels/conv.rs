//! Channels-last convolution, as a product whose left rows are patches read in place.

use super::gemm::{Patches, Segment, multiply};
use super::line_winograd::{self, LineWinograd};
use super::outliers::Outliers;
use super::simd::LANES;
use super::tile::SKIPPED;
use super::winograd::{self, Winograd};
use super::{Axis, Epilogue, Matrix, Packed, Window, extent, parallel_rows, volume, with_scratch};
use std::ops::Range;
use std::sync::OnceLock;

/// A convolution with few weights works on so many floats of padded image at once, to stay in the
/// second-level cache.
const BAND: usize = 32 * 1024;

/// A line of so many outputs repays reading the weights once more for each of its ends.
const LONG_LINE: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct FilterShape {
    pub groups: usize,
    /// This counts the output channels of one group.
    pub outputs: usize,
    /// This counts the input channels of one group.
    pub inputs: usize,
    pub height: usize,
    pub width: usize,
}

impl FilterShape {
    /// Whether vectors run across the groups. With several outputs, each gets a copy of its input.
    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.inputs == 1 && self.outputs < 8
    }
}

/// The packed weights of a convolution.
pub struct Filter {
    shape: FilterShape,
    /// A matrix for each group, with rows in the order height, width, input. Depthwise groups share
    /// one.
    matrices: Vec<Packed>,
    is_finite: bool,
    /// This is made for the first image that it suits. It is `None` if the weights rule it out.
    winograd: OnceLock<Option<Winograd>>,
    line_winograd: OnceLock<Option<LineWinograd>>,
}

impl Filter {
    /// `weights` has the axes group, output, input, height, width.
    pub fn new(weights: &[f32], shape: FilterShape) -> Self {
        let FilterShape { groups, outputs, inputs, height, width } = shape;
        assert_eq!(
            weights.len(),
            volume([groups, outputs, inputs, height, width]),
            "the weights do not fit the filter"
        );
        let (count, cols) =
            if shape.is_depthwise() { (1, groups * outputs) } else { (groups, outputs) };
        let taps = height * width;
        let depth = taps * inputs;
        let pack = |group: usize| {
            let data = &weights[group * cols * depth..][..cols * depth];
            if taps > 1 && inputs > 1 {
                pack_by_taps(data, cols, inputs, taps)
            } else {
                Packed::new(Matrix::row_major(data, cols, depth).transposed())
            }
        };
        Self {
            shape,
            matrices: (0..count).map(pack).collect(),
            is_finite: taps > 1 && winograd::is_safe(weights),
            winograd: OnceLock::new(),
            line_winograd: OnceLock::new(),
        }
    }

    pub fn shape(&self) -> FilterShape {
        self.shape
    }

    /// Always convolves directly, which is exact for small whole numbers.
    pub fn without_winograd(self) -> Self {
        Self { winograd: None.into(), line_winograd: None.into(), ..self }
    }

    /// Lists the weights of one output channel, in the order height, width, input.
    pub(super) fn weights_of(&self, channel: usize, weights: &mut Vec<f32>) {
        let cols = self.matrices[0].cols();
        let matrix = &self.matrices[channel / cols];
        let col = channel % cols;
        let panel = &matrix.panels()[col / LANES * matrix.rows()..][..matrix.rows()];
        weights.clear();
        weights.extend(panel.iter().map(|row| row[col % LANES]));
    }

    /// Convolves as many images as `out` has room for.
    pub fn convolve(&self, images: &[f32], window: Window, epilogue: Epilogue, out: &mut [f32]) {
        let FilterShape { groups, outputs, inputs, height, width } = self.shape;
        let Window { y, x } = window;
        let size = volume([y.input, x.input, groups, inputs]);
        let out_size = volume([y.output, x.output, groups, outputs]);
        assert_eq!((y.kernel, x.kernel), (height, width), "the window does not fit the filter");
        assert!(out.len().is_multiple_of(out_size), "the result does not fit the window");
        if out.is_empty() {
            return;
        }
        let batch = out.len() / out_size;
        assert_eq!(images.len(), volume([batch, size]), "the images do not fit the window");
        if (y.kernel, y.stride, y.pad, y.input) == (1, 1, 0, y.output) && !window.is_padded() {
            // Rows do not mix, so the batch is one tall image.
            let y = Axis { input: batch * y.input, output: batch * y.output, ..y };
            return self.convolve_image(images, Window { y, x }, epilogue, out);
        }
        for (index, out) in out.chunks_exact_mut(out_size).enumerate() {
            self.convolve_image(
                &images[index * size..][..size],
                window,
                epilogue.skip(index * out_size, 0),
                out,
            );
        }
    }

    fn convolve_part_of_line(
        &self,
        image: &[f32],
        window: Window,
        pixels: Range<usize>,
        epilogue: Epilogue,
        out: &mut [f32],
    ) {
        let FilterShape { groups, outputs, inputs, .. } = self.shape;
        let [start, end] = [pixels.start, pixels.end].map(|pixel| pixel * groups * outputs);
        let (part, seen) = window.part(pixels);
        let image = &image[seen.start * groups * inputs..seen.end * groups * inputs];
        self.convolve_image(image, part, epilogue.skip(start, 0), &mut out[start..end]);
    }

    fn convolve_image(&self, image: &[f32], window: Window, epilogue: Epilogue, out: &mut [f32]) {
        let FilterShape { groups, outputs, inputs, height, width } = self.shape;
        if winograd::is_quicker(self.shape, window)
            && let Some(filter) = self.winograd.get_or_init(|| Winograd::new(&self.matrices[0]))
            && let Some(outliers) = Outliers::find(image, &filter.gains, window)
        {
            with_scratch(|scratch| filter.convolve(image, window, epilogue, out, scratch));
            return outliers.recompute(&self.matrices[0], image, window, epilogue, out);
        }

        if line_winograd::is_quicker(self.shape, window)
            && let Some(filter) =
                self.line_winograd.get_or_init(|| LineWinograd::new(&self.matrices[0], width))
            && filter.convolve(&self.matrices[0], image, window.x, epilogue, out)
        {
            return;
        }

        let depthwise = self.shape.is_depthwise();
        if window.is_one_line() && window.is_padded() && !depthwise {
            // Only the ends of a long line need a padded copy.
            let inner = unpadded_outputs(window.x);
            if inner.len() >= LONG_LINE {
                for outputs in [0..inner.start, inner.clone(), inner.end..window.x.output] {
                    if !outputs.is_empty() {
                        self.convolve_part_of_line(image, window, outputs, epilogue, out);
                    }
                }
                return;
            }
        }
        let copies = if depthwise { outputs } else { 1 };
        let channels = groups * inputs * copies;
        let out_channels = groups * outputs;
        // A wide dilation puts many taps in the padding. Zero times their weights is zero, unless
        // those are not finite.
        let trimmed = |axis: Axis| {
            if axis.dilation > 1 && self.is_finite { axis.trimmed() } else { (axis, 0) }
        };
        let (y, top) = trimmed(window.y);
        let (x, left) = trimmed(window.x);
        let window = Window { y, x };
        let copy =
            window.is_padded() || copies > 1 || (depthwise && !channels.is_multiple_of(LANES));
        let line = volume([if copy { x.span() } else { x.input }, channels]);
        // Where the taps of one kernel row touch in memory, they make one segment.
        let joined = if groups == 1 && x.dilation == 1 { width.max(1) } else { 1 };
        let segment_at =
            |row: usize, tap: usize| match (row.wrapping_sub(top), tap.wrapping_sub(left)) {
                (row, tap) if row < y.kernel && tap < x.kernel => {
                    row * y.dilation * line + tap * x.dilation * channels
                }
                _ => SKIPPED,
            };
        let taps = |row| (0..width).step_by(joined).map(move |tap| segment_at(row, tap));
        let line_stride = line.saturating_mul(y.stride);
        let out_line = x.output * out_channels;
        let segments: Vec<usize> = (0..height).flat_map(taps).collect();
        let segment = if depthwise { Segment::PerColumn } else { Segment::Shared(joined * inputs) };
        // Threads take lines of their own where the weights are small. Else each product is shared
        // out.
        let by_lines = groups > 1 || (copy && outputs * 4 < y.output * x.output);
        let band =
            if by_lines { (BAND / line_stride.max(1)).max(4 * y.dilation) } else { y.output };
        let cost = if by_lines { volume([height, width, inputs]).saturating_add(8) } else { 0 };
        parallel_rows(out, out_line, cost, &|start, out| {
            with_scratch(|scratch| {
                for (out, first) in
                    out.chunks_mut(band.saturating_mul(out_line)).zip((start..).step_by(band))
                {
                    let lines = out.len() / out_line;
                    let data = if copy {
                        let rows = extent([(lines, y.stride), (y.kernel, y.dilation)]);
                        let pixel = [groups * inputs, copies];
                        window.pad_rows(image, pixel, first * y.stride, rows, &mut scratch.image)
                    } else {
                        &image[first * line_stride..]
                    };
                    for (group, matrix) in self.matrices.iter().enumerate() {
                        let rows = (x.output, channels.saturating_mul(x.stride));
                        let patches = Patches {
                            data: &data[group * inputs..],
                            lines: (lines, line_stride),
                            rows,
                            segments: &segments,
                            segment,
                        };
                        let col = group * outputs;
                        multiply(
                            &patches,
                            matrix.whole(),
                            epilogue.skip(first * out_line + col, col),
                            &mut out[col..],
                            out_channels,
                        );
                    }
                }
            });
        });
    }
}

/// The outputs whose windows see no padding.
fn unpadded_outputs(axis: Axis) -> Range<usize> {
    let reach = extent([(axis.kernel, axis.dilation)]);
    let room = (axis.pad.saturating_add(axis.input)).checked_sub(reach);
    let end = room.map_or(0, |room| room / axis.stride + 1).min(axis.output);
    axis.pad.div_ceil(axis.stride).min(end)..end
}

/// Packs weights with the axes output, input and tap into rows in the order tap, input.
fn pack_by_taps(weights: &[f32], outputs: usize, inputs: usize, taps: usize) -> Packed {
    let depth = inputs * taps;
    let mut packed = Packed::default();
    parallel_rows(packed.resize(depth, outputs), depth, 32, &|first, panels| {
        let weights = weights[first * LANES * depth..].chunks(LANES * depth);
        for (panel, weights) in panels.chunks_exact_mut(depth).zip(weights) {
            for (tap, rows) in panel.chunks_exact_mut(inputs).enumerate() {
                for (input, row) in rows.iter_mut().enumerate() {
                    let weight = |lane: usize| weights.get(lane * depth + input * taps + tap);
                    *row = std::array::from_fn(|lane| weight(lane).copied().unwrap_or(0.0));
                }
            }
        }
    });
    packed
}
