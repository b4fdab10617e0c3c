//! Filters that work along one axis after another, as pooling and resizing do.
//!
//! The result is cut into bands along the outermost axis that is filtered. A band goes through all
//! passes while it is in cache, so nothing between two passes is ever as large as the tensor. Other
//! dtypes than float32 are converted band by band too.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::along::Target;
use super::threads::{PASS_COST, parallel_ranges};
use super::{Element, Elements, Scratch, aligned, cast, is_cancelled, volume, with_scratch};

/// About so many floats make a band.
const BAND: usize = 8 * 1024;

/// A filter along one axis.
pub(super) trait Pass: Sync {
    fn axis(&self) -> usize;

    /// The size of the axis after this pass.
    fn output(&self) -> usize;

    /// Neighbouring bands share some of their input. So many outputs repay that.
    fn least_band(&self) -> usize;

    /// The positions that these outputs read.
    fn inputs(&self, outputs: Range<usize>) -> Range<usize>;

    fn run(&self, part: &Part, source: &[f32], out: &mut [f32], room: &mut Vec<f32>);
}

/// What one call of a pass works on. Its source has the sizes `[blocks, inputs, inner]`, and its
/// result `[blocks, outputs, inner]`.
pub(super) struct Part {
    pub blocks: usize,
    pub inputs: Range<usize>,
    pub outputs: Range<usize>,
    pub inner: usize,
}

/// The passes of a filter, for one shape.
pub(super) struct Separable {
    /// The sizes of the source, of which the first stands for all axes before the filtered ones.
    dims: Vec<usize>,
    /// This is the position, among the axes of the passes, of the second of `dims`.
    lead_axis: usize,
    /// They are in the order in which they run.
    passes: Vec<Box<dyn Pass>>,
    /// This is the pass along which bands are cut.
    lead: usize,
    /// A band has so many outputs of the leading pass.
    band: usize,
    /// So many small planes make one band.
    planes_at_a_time: usize,
    /// This is the number of values in the result for each output of the leading pass.
    out_line: usize,
}

impl Separable {
    /// Takes at least one pass, each along another axis of a tensor that is not empty.
    pub fn new(dims: &[usize], mut passes: Vec<Box<dyn Pass>>) -> Separable {
        // The innermost axis is the slowest to filter, so it goes when the band is smallest.
        let turn = |pass: &dyn Pass| match pass.output() > dims[pass.axis()] {
            true => 2 * dims.len() - pass.axis(),
            false => pass.axis(),
        };
        // There are only a few, and the library's sort would add kilobytes to the wasm.
        for first in 0..passes.len() {
            let next = (first..passes.len()).min_by_key(|&index| turn(&*passes[index]));
            passes.swap(first, next.unwrap_or(first));
        }
        let lead = (0..passes.len()).min_by_key(|&index| passes[index].axis()).unwrap_or(0);
        let lead_axis = passes[lead].axis();
        let mut out_dims = dims.to_vec();
        passes.iter().for_each(|pass| out_dims[pass.axis()] = pass.output());
        let line = product(&dims[lead_axis + 1..]);
        let out_line = product(&out_dims[lead_axis + 1..]);
        let output = out_dims[lead_axis];
        let widest = volume([line, dims[lead_axis].div_ceil(output)]).max(out_line);
        Separable {
            dims: [&[product(&dims[..lead_axis])], &dims[lead_axis..]].concat(),
            band: (BAND / widest).max(passes[lead].least_band()).clamp(1, output),
            planes_at_a_time: (BAND / volume([widest, output])).max(1),
            lead_axis,
            passes,
            lead,
            out_line,
        }
    }

    /// About how many floats of working memory one thread needs.
    pub fn room(&self) -> usize {
        let lead = &self.passes[self.lead];
        let inputs = volume([self.dims[1].div_ceil(lead.output()), self.band]).min(self.dims[1]);
        let widest = volume([inputs, product(&self.dims[2..])]);
        volume([widest.max(volume([self.band, self.out_line])), 4])
    }

    /// `finish` gets each band of the result as float32, with the position of its first value.
    pub fn run(&self, source: Elements, out: Target, finish: &(dyn Fn(usize, &mut [f32]) + Sync)) {
        let lead = &self.passes[self.lead];
        let output = lead.output();
        let bands = output.div_ceil(self.band);
        let count = self.dims[0].div_ceil(self.planes_at_a_time) * bands;
        let touched = product(&self.dims).max(volume([self.dims[0], output, self.out_line]));
        parallel_ranges(count, volume([touched, 2 * PASS_COST]), &|pieces| {
            with_scratch(|scratch| {
                for piece in pieces.take_while(|_| !is_cancelled()) {
                    let plane = piece / bands * self.planes_at_a_time;
                    let first = piece % bands * self.band;
                    let outputs = first..output.min(first + self.band);
                    let part = Part {
                        blocks: self.planes_at_a_time.min(self.dims[0] - plane),
                        inputs: if bands > 1 {
                            lead.inputs(outputs.clone())
                        } else {
                            0..self.dims[1]
                        },
                        inner: product(&self.dims[2..]),
                        outputs,
                    };
                    let source = source.part(
                        (plane * self.dims[1] + part.inputs.start) * part.inner,
                        part.blocks * part.inputs.len() * part.inner,
                    );
                    let start = (plane * output + first) * self.out_line;
                    let len = part.blocks * part.outputs.len() * self.out_line;
                    // SAFETY: each band of the result is handed out once.
                    let bytes = unsafe { out.part(start, len) };
                    if out.element == Element::F32 {
                        self.run_band(&part, source, cast_slice_mut(bytes), scratch);
                        finish(start, cast_slice_mut(bytes));
                        continue;
                    }
                    with_scratch(|own| {
                        let floats = aligned(&mut own.image, len);
                        self.run_band(&part, source, floats, scratch);
                        finish(start, floats);
                        cast(Element::F32, cast_slice(floats), out.element, bytes);
                    });
                }
            });
        });
    }

    fn run_band(&self, band: &Part, source: Elements, out: &mut [f32], scratch: &mut Scratch) {
        let Scratch { image: held, products: spare, registers: room, .. } = scratch;
        let mut dims = [&[band.blocks, band.inputs.len()], &self.dims[2..]].concat();
        if source.element != Element::F32 {
            let floats = aligned(held, product(&dims));
            cast(source.element, source.bytes, Element::F32, cast_slice_mut(floats));
        }
        for (index, pass) in self.passes.iter().enumerate() {
            let from: &[f32] = match source.element {
                Element::F32 if index == 0 => cast_slice(source.bytes),
                _ => aligned(held, product(&dims)),
            };
            let axis = pass.axis() - self.lead_axis + 1;
            let is_lead = index == self.lead;
            let part = Part {
                blocks: product(&dims[..axis]),
                inputs: if is_lead { band.inputs.clone() } else { 0..dims[axis] },
                outputs: if is_lead { band.outputs.clone() } else { 0..pass.output() },
                inner: product(&dims[axis + 1..]),
            };
            dims[axis] = part.outputs.len();
            let is_last = index + 1 == self.passes.len();
            let to = if is_last { &mut *out } else { aligned(spare, product(&dims)) };
            if !to.is_empty() {
                pass.run(&part, from, to, room);
            }
            std::mem::swap(held, spare);
        }
    }
}

fn product(sizes: &[usize]) -> usize {
    sizes.iter().copied().fold(1, usize::saturating_mul)
}
