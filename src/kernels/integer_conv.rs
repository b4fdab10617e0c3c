//! Exact channels-last convolution of 8-bit numbers less their zero points.

use bytemuck::{cast_slice, cast_slice_mut};

use super::elementwise::byte_levels;
use super::rows::copy_short;
use super::simd::update;
use super::window::bands;
use super::words::{self, as_floats, as_words};
use super::{
    Bytes, Epilogue, Filter, FilterShape, IntegerWeights, Levels, Sums, Window, aligned,
    is_cancelled, parallel_rows, volume, with_scratch,
};

/// About so many inputs or sums are held at a time.
const BAND: usize = 32 * 1024;

/// What becomes of the sums, as in `Sums`. There is a scale and a bias for each output channel.
#[derive(Clone, Copy)]
pub enum Conversion<'a> {
    Exact,
    Scaled { scales: &'a [f32], epilogue: Epilogue<'a> },
    Requantized { bias: &'a [i32], scales: &'a [f32], zero_point: i32, is_signed: bool },
}

impl<'a> Conversion<'a> {
    /// The size of an element of the result, in bytes.
    fn size(self) -> usize {
        if matches!(self, Conversion::Requantized { .. }) { 1 } else { 4 }
    }

    /// `out` is the part of the result that starts at element `at`.
    fn sums<'b>(self, at: usize, out: &'b mut [u8]) -> Sums<'b>
    where
        'a: 'b,
    {
        match self {
            Conversion::Exact => Sums::Exact(cast_slice_mut(out)),
            Conversion::Scaled { scales, epilogue } => {
                Sums::Scaled { scales, epilogue: epilogue.skip(at, 0), out: cast_slice_mut(out) }
            }
            Conversion::Requantized { bias, scales, zero_point, is_signed } => {
                Sums::Requantized { bias: Some(bias), scales, zero_point, is_signed, out }
            }
        }
    }

    /// Converts the sums of whole pixels, for the part of the result that starts at element `at`.
    fn apply(self, sums: &[i32], channels: usize, at: usize, out: &mut [u8]) {
        let pixels = sums.chunks_exact(channels);
        match self {
            Conversion::Exact => cast_slice_mut(out).copy_from_slice(sums),
            Conversion::Scaled { scales, epilogue } => {
                let out: &mut [f32] = cast_slice_mut(out);
                let before = Epilogue { activation: Default::default(), tail: None, ..epilogue };
                for (pixel, (out, sums)) in out.chunks_exact_mut(channels).zip(pixels).enumerate() {
                    for ((out, &sum), scale) in out.iter_mut().zip(sums).zip(scales) {
                        *out = sum as f32 * scale;
                    }
                    before.skip(at + pixel * channels, 0).apply(out);
                }
                epilogue.apply_functions(at, out);
            }
            Conversion::Requantized { bias, scales, zero_point, is_signed } => {
                let range = if is_signed { [-128.0, 127.0] } else { [0.0, 255.0] };
                for (out, sums) in out.chunks_exact_mut(channels).zip(pixels) {
                    for (((out, sum), &bias), scale) in
                        out.iter_mut().zip(sums).zip(bias).zip(scales)
                    {
                        let steps = sum.wrapping_add(bias) as f32 * scale;
                        *out = byte_levels(steps, zero_point as f32, range);
                    }
                }
            }
        }
    }
}

/// The packed weights of an integer convolution.
pub struct IntegerFilter {
    shape: FilterShape,
    form: Form,
}

enum Form {
    /// Each group has a matrix, with rows in the order height, width, input.
    Matrices(Vec<IntegerWeights>),
    /// Depthwise and other shallow filters have sums that float32 holds exactly. Its loops read
    /// patches in place, where copying them would cost more than their products.
    Floats(Filter),
}

impl IntegerFilter {
    /// `weights` is not empty, and has the axes group, output, input, height, width. There is a
    /// zero point for each output channel.
    pub fn new(
        weights: &[u8],
        is_signed: bool,
        zero_point: &dyn Fn(usize) -> i32,
        shape: FilterShape,
    ) -> Self {
        let FilterShape { groups, outputs, inputs, height, width } = shape;
        let taps = height * width;
        let depth = taps * inputs;
        if inputs < 8 || (groups > 1 && inputs < 16) {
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
                return Self { shape, form: Form::Floats(filter) };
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
            IntegerWeights::new(levels, &|col| zero_point(group * outputs + col))
        };
        let matrices = weights.chunks_exact(outputs * depth).enumerate().map(pack).collect();
        Self { shape, form: Form::Matrices(matrices) }
    }

    /// Convolves as many images as `out` has room for.
    pub fn convolve(&self, images: Bytes, window: Window, conversion: Conversion, out: &mut [u8]) {
        match &self.form {
            Form::Floats(filter) => self.in_floats(filter, images, window, conversion, out),
            Form::Matrices(all) => self.in_patches(all, images, window, conversion, out),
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
        parallel_rows(out, line_bytes, cost, &|start, out| {
            with_scratch(|scratch| {
                for (image, own, out) in bands(lines.output, start, band, line_bytes, out) {
                    let at = (image * lines.output + own.start) * out_line;
                    let (part, rows) = window.part(own);
                    let data = &images.data[(image * lines.input + rows.start) * line..];
                    let differences = aligned(&mut scratch.image, rows.len() * line);
                    subtract_zero_point(Bytes { data, ..images }, differences);
                    let sums = aligned(&mut scratch.products, out.len() / conversion.size());
                    filter.convolve(differences, part, Epilogue::default(), sums);
                    update(sums, |sum| as_floats(words::from_floats(as_words(sum))));
                    conversion.apply(cast_slice(sums), groups * outputs, at, out);
                }
            });
        });
    }

    fn in_patches(
        &self,
        matrices: &[IntegerWeights],
        images: Bytes,
        window: Window,
        conversion: Conversion,
        out: &mut [u8],
    ) {
        let FilterShape { groups, outputs, inputs, height, width } = self.shape;
        let depth = height * width * inputs;
        let channels = groups * outputs;
        let is_pointwise = [window.y, window.x].iter().all(|axis| axis.is_identity());
        if groups == 1 && is_pointwise {
            return matrices[0].multiply(images, conversion.sums(0, out));
        }
        let pixel_bytes = channels * conversion.size();
        let band = (4 * BAND / depth.max(channels)).max(64) / 4 * 4;
        // Threads take pixels of their own where there are many. Else each product is shared out.
        let by_pixels = groups > 1 || out.len() / pixel_bytes > 4 * outputs;
        let cost = if by_pixels { depth / conversion.size() + 1 } else { 0 };
        parallel_rows(out, 4 * pixel_bytes, cost, &|start, out| {
            with_scratch(|scratch| {
                let parts = (4 * start..).step_by(band).zip(out.chunks_mut(band * pixel_bytes));
                for (first, out) in parts.take_while(|_| !is_cancelled()) {
                    let count = out.len() / pixel_bytes;
                    let room = aligned(&mut scratch.image, volume([count, depth]).div_ceil(4));
                    let patches = &mut cast_slice_mut(room)[..count * depth];
                    if groups == 1 {
                        self.copy_patches(images, window, first, 0, patches);
                        let sums = conversion.sums(first * channels, out);
                        matrices[0].multiply(Bytes { data: patches, ..images }, sums);
                        continue;
                    }
                    let room = aligned(&mut scratch.products, count * (channels + outputs));
                    let (all, own) = cast_slice_mut::<_, i32>(room).split_at_mut(count * channels);
                    for (group, matrix) in matrices.iter().enumerate() {
                        self.copy_patches(images, window, first, group, patches);
                        matrix.multiply(Bytes { data: patches, ..images }, Sums::Exact(own));
                        for (all, own) in all.chunks_mut(channels).zip(own.chunks(outputs)) {
                            all[group * outputs..][..outputs].copy_from_slice(own);
                        }
                    }
                    conversion.apply(all, channels, first * channels, out);
                }
            });
        });
    }

    /// Copies what one group sees at the output pixels from `first` on, which count through all
    /// images. The padding holds the zero point.
    fn copy_patches(
        &self,
        images: Bytes,
        Window { y, x }: Window,
        first: usize,
        group: usize,
        patches: &mut [u8],
    ) {
        let FilterShape { groups, inputs, height, width, .. } = self.shape;
        let channels = groups * inputs;
        let are_joined = groups == 1 && x.dilation == 1;
        for (pixel, patch) in (first..).zip(patches.chunks_exact_mut(height * width * inputs)) {
            let line = pixel / x.output;
            let (rows, top) = y.inside(line % y.output);
            let (cols, left) = x.inside(pixel % x.output);
            if rows.len() < height || cols.len() < width {
                patch.fill(images.zero_point as u8);
            }
            let run = if are_joined { cols.len().max(1) } else { 1 };
            for (down, row) in rows.enumerate() {
                let source = line / y.output * y.input + top + down * y.dilation;
                for across in (0..cols.len()).step_by(run) {
                    let from = (source * x.input + left + across * x.dilation) * channels;
                    let to = (row * width + cols.start + across) * inputs;
                    let to = &mut patch[to..][..run * inputs];
                    copy_short(to, &images.data[from + group * inputs..]);
                }
            }
        }
    }
}

/// Fills `out` with the first bytes less their zero point.
fn subtract_zero_point(bytes: Bytes, out: &mut [f32]) {
    let flip = if bytes.is_signed { 128 } else { 0 };
    let zero_point = bytes.zero_point + i32::from(flip);
    for (out, &byte) in out.iter_mut().zip(bytes.data) {
        *out = (i32::from(byte ^ flip) - zero_point) as f32;
    }
}
