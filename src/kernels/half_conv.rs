//! Convolution from 16-bit floats to 16-bit floats. It widens a band of lines at a time, so no
//! image is ever held as float32.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Element::F32;
use super::window::bands;
use super::{Elements, Epilogue, Filter, Window, aligned, cast, volume, with_scratch};

/// A band has about so many values, in its input or its result.
const BAND: usize = 16 * 1024;
/// A band has at least so many pixels, to repay its pass over the weights.
const LEAST_PIXELS: usize = 192;

impl Filter {
    /// The images and the result are channels-last, and of one type.
    pub fn convolve_halves(
        &self,
        images: Elements,
        window: Window,
        bias: Option<&[f32]>,
        out: &mut [u8],
    ) {
        let shape = self.shape();
        let (lines, [pixels, out_pixels]) = window.lines();
        let line = volume([pixels, shape.groups, shape.inputs]);
        let out_line = volume([out_pixels, shape.groups, shape.outputs]);
        let band = (BAND / volume([line, lines.stride]).max(out_line))
            .max(LEAST_PIXELS.div_ceil(out_pixels))
            // Winograd's tiles have four lines.
            .next_multiple_of(4);
        let epilogue = Epilogue { bias, ..Epilogue::default() };
        with_scratch(|scratch| {
            for (image, outputs, out) in bands(lines.output, 0, band, 2 * out_line, out) {
                let (part, seen) = window.part(outputs);
                let halves =
                    images.part((image * lines.input + seen.start) * line, seen.len() * line);
                let floats = aligned(&mut scratch.image, seen.len() * line);
                cast(images.element, halves.bytes, F32, cast_slice_mut(floats));
                let results = aligned(&mut scratch.products, out.len() / 2);
                self.convolve(floats, part, epilogue, results);
                cast(F32, cast_slice(results), images.element, out);
            }
        });
    }
}
