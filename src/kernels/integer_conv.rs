//! Exact channels-last convolution of 8-bit numbers less their zero points.

use bytemuck::cast_slice_mut;

use super::dot::ByteDot;
use super::integer::{Recoded, Recoding, Target};
use super::integer_sums::{Line, RUN};
use super::simd::{F32x4, LANES};
use super::window::bands;
use super::words::{self, as_words};
use super::{
    Bytes, Conversion, Epilogue, Filter, FilterShape, IntegerWeights, Levels, Window, aligned,
    parallel_rows, volume, with_scratch,
};

/// About so many floats, or four times as many bytes, are held at a time.
const BAND: usize = 32 * 1024;

/// The packed weights of an integer convolution.
pub struct IntegerFilter {
    shape: FilterShape,
    form: Form,
}

enum Form {
    /// Each group has a matrix, with rows in the order height, width, input.
    Matrices {
        matrices: Vec<IntegerWeights>,
        /// So many taps of a row touch in memory, and make one segment.
        joined: usize,
    },
    /// Depthwise and other shallow filters would leave the integer tiles mostly empty, and have sums
    /// that float32 holds exactly.
    Floats(Box<Filter>),
}

impl IntegerFilter {
    /// `weights` is not empty, and has the axes group, output, input, height, width. There is a
    /// zero point for each output channel.
    pub fn new(
        weights: &[u8],
        is_signed: bool,
        zero_point: &dyn Fn(usize) -> i32,
        shape: FilterShape,
        is_dilated: bool,
    ) -> Self {
        Self::for_dot(ByteDot::here(), weights, is_signed, zero_point, shape, is_dilated)
    }

    pub(super) fn for_dot(
        dot: ByteDot,
        weights: &[u8],
        is_signed: bool,
        zero_point: &dyn Fn(usize) -> i32,
        shape: FilterShape,
        is_dilated: bool,
    ) -> Self {
        let FilterShape { groups, outputs, inputs, height, width } = shape;
        let taps = height * width;
        let depth = taps * inputs;
        let joined = if groups == 1 && !is_dilated { width } else { 1 };
        if joined * inputs < 3 || (groups > 1 && inputs < 8) {
            let mut differences = vec![0.0; weights.len()];
            let filters = differences.chunks_exact_mut(depth).zip(weights.chunks_exact(depth));
            for (channel, (differences, data)) in filters.enumerate() {
                subtract_zero_point(
                    Bytes { data, is_signed, zero_point: zero_point(channel) },
                    differences,
                );
            }
            let largest_sum =
                |filter: &[f32]| 255.0 * filter.iter().map(|w| f64::from(w.abs())).sum::<f64>();
            if differences
                .chunks_exact(depth)
                .all(|filter| largest_sum(filter) < f64::from(1 << 24))
            {
                let filter = Filter::new(&differences, shape).without_winograd();
                return Self { shape, form: Form::Floats(Box::new(filter)) };
            }
        }
        let mut data = vec![0; outputs * depth];
        let pack = |(group, weights): (usize, &[u8])| {
            for (to, from) in data.chunks_exact_mut(depth).zip(weights.chunks_exact(depth)) {
                for (tap, to) in to.chunks_exact_mut(inputs).enumerate() {
                    to.iter_mut()
                        .enumerate()
                        .for_each(|(input, to)| *to = from[input * taps + tap]);
                }
            }
            let levels = Levels {
                data: &data,
                is_signed,
                rows: depth,
                cols: outputs,
                row_stride: 1,
                col_stride: depth,
            };
            IntegerWeights::in_segments(dot, levels, joined * inputs, &|col| {
                zero_point(group * outputs + col)
            })
        };
        let matrices = weights.chunks_exact(outputs * depth).enumerate().map(pack).collect();
        Self { shape, form: Form::Matrices { matrices, joined } }
    }

    /// Convolves as many images as `out` has room for.
    pub fn convolve(&self, images: Bytes, window: Window, conversion: Conversion, out: &mut [u8]) {
        match &self.form {
            Form::Floats(filter) => self.in_floats(filter, images, window, conversion, out),
            Form::Matrices { matrices, joined } => {
                self.in_integers(matrices, *joined, images, window, conversion, out)
            }
        }
    }

    fn in_floats(
        &self,
        filter: &Filter,
        images: Bytes,
        window: Window,
        conversion: Conversion,
        out: &mut [u8],
    ) {
        let FilterShape { groups, outputs, inputs, height, width } = self.shape;
        let (lines, [pixels, out_pixels]) = window.lines();
        let line = pixels * groups * inputs;
        let out_line = out_pixels * groups * outputs;
        let band = (BAND / out_line.max(line.saturating_mul(lines.stride))).max(4);
        let line_bytes = out_line * conversion.size();
        let cost = (volume([height, width, inputs]) + 16) / conversion.size();
        let channels = groups * outputs;
        let padded = channels.next_multiple_of(RUN);
        let mut biases = vec![0; padded];
        let mut lines_of_columns = vec![Line::default(); padded / RUN];
        conversion.parameters(0, &mut biases[..channels], &mut lines_of_columns);
        parallel_rows(out, line_bytes, cost, &|start, out| {
            let mut sums = vec![[0; LANES]; padded / LANES];
            with_scratch(|scratch| {
                for (image, own, out) in bands(lines.output, start, band, line_bytes, out) {
                    let at = (image * lines.output + own.start) * out_line;
                    let (part, rows) = window.part(own);
                    let data = &images.data[(image * lines.input + rows.start) * line..];
                    let differences = aligned(&mut scratch.image, rows.len() * line);
                    subtract_zero_point(Bytes { data, ..images }, differences);
                    let len = out.len() / conversion.size();
                    let floats = aligned(&mut scratch.products, len + RUN);
                    filter.convolve(differences, part, Epilogue::default(), &mut floats[..len]);
                    let pixels = out.chunks_exact_mut(channels * conversion.size());
                    for (first, out) in (0..).step_by(channels).zip(pixels) {
                        let own = floats[first..].as_chunks().0.iter().zip(biases.as_chunks().0);
                        for (sum, (float, bias)) in sums.iter_mut().zip(own) {
                            let whole = words::from_floats(as_words(F32x4::from_array(float)));
                            *sum = words::to_array(words::add(whole, words::load(bias)));
                        }
                        conversion.apply(
                            sums.as_flattened(),
                            &lines_of_columns,
                            [at + first, 0],
                            out,
                        );
                    }
                }
            });
        });
    }

    fn in_integers(
        &self,
        matrices: &[IntegerWeights],
        joined: usize,
        images: Bytes,
        window: Window,
        conversion: Conversion,
        out: &mut [u8],
    ) {
        let FilterShape { groups, outputs, inputs, height, width } = self.shape;
        if groups == 1 && window.y.is_identity() && window.x.is_identity() {
            return matrices[0].multiply(images, conversion, out);
        }
        assert!(joined == 1 || window.x.dilation == 1, "the filter is packed for no dilation");
        let channels = groups * inputs;
        let recoding = matrices[0].recoding(images);
        let (lines, [pixels, out_pixels]) = window.lines();
        let out_line = out_pixels * groups * outputs;
        let line_bytes = out_line * conversion.size();
        let padded_pixels = if window.is_one_line() { 1 } else { window.x.span() };
        let band = (4 * BAND / volume([padded_pixels, channels, lines.stride])).max(4);
        // Threads take lines of their own where the weights are small. Else each product is shared
        // out.
        let by_lines = groups > 1 || out.len() / line_bytes * out_pixels > 4 * outputs;
        let cost =
            if by_lines { (height * width * inputs + 32) / 4 / conversion.size() } else { 0 };
        parallel_rows(out, line_bytes, cost, &|start, out| {
            with_scratch(|scratch| {
                for (image, own, out) in bands(lines.output, start, band, line_bytes, out) {
                    let at = (image * lines.output + own.start) * out_line;
                    let (part, seen) = window.part(own);
                    let Window { y, x } = part;
                    let mut data =
                        &images.data[(image * lines.input + seen.start) * pixels * channels..];
                    let mut line = x.input * channels;
                    let lies_well =
                        recoding.changes_nothing() && (joined * inputs).is_multiple_of(4);
                    if part.is_padded() || !lies_well {
                        data = padded(data, part, channels, recoding, &mut scratch.image);
                        line = x.span() * channels;
                    }
                    let taps = (0..height * width).step_by(joined);
                    let segment_at =
                        |tap| tap / width * y.dilation * line + tap % width * x.dilation * channels;
                    let segments: Vec<usize> = taps.map(segment_at).collect();
                    for (group, matrix) in matrices.iter().enumerate() {
                        let left = Recoded {
                            data: &data[group * inputs * recoding.size..],
                            zero_point: recoding.zero_point,
                            lines: (y.output, line.saturating_mul(y.stride)),
                            rows: (x.output, channels.saturating_mul(x.stride)),
                            segments: &segments,
                        };
                        let [stride, first_col] = [groups, group].map(|count| count * outputs);
                        matrix.multiply_recoded(
                            &left,
                            Target { conversion, out, at, stride, first_col },
                        );
                    }
                }
            });
        });
    }
}

/// Recodes all that a window spans of an image, with the zero point as its padding. A spare vector
/// follows.
fn padded<'a>(
    image: &[u8],
    Window { y, x }: Window,
    channels: usize,
    recoding: Recoding,
    buffer: &'a mut Vec<f32>,
) -> &'a [u8] {
    let pixel = channels * recoding.size;
    let line = volume([x.span(), pixel]);
    let all: &mut [u8] = cast_slice_mut(aligned(buffer, volume([y.span(), line]) / 4 + LANES));
    let before = x.pad.min(x.span());
    let copied = x.input.min(x.span() - before);
    for (row, out) in all.chunks_exact_mut(line).take(y.span()).enumerate() {
        let Some(source) = row.checked_sub(y.pad).filter(|&source| source < y.input) else {
            recoding.fill_with_zero_point(out);
            continue;
        };
        let (left, rest) = out.split_at_mut(before * pixel);
        let (inside, right) = rest.split_at_mut(copied * pixel);
        recoding.apply(&image[source * x.input * channels..], inside);
        recoding.fill_with_zero_point(left);
        recoding.fill_with_zero_point(right);
    }
    all
}

/// Fills `out` with the first bytes less their zero point.
fn subtract_zero_point(bytes: Bytes, out: &mut [f32]) {
    let flip = if bytes.is_signed { 128 } else { 0 };
    let zero_point = bytes.zero_point + i32::from(flip);
    for (out, &byte) in out.iter_mut().zip(bytes.data) {
        *out = (i32::from(byte ^ flip) - zero_point) as f32;
    }
}
