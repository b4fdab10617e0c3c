//! Pad, as a few strided copies: one for the inside, and one for each side and corner.

use super::reference::fallback;
use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::strides;
use crate::exec::shapes::{Action, Shapes, count, optional_values, required, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::graph::attributes::{self, PadMode};
use crate::graph::infer::pad_widths;
use crate::kernels::{Stride, Transfer};
use crate::tensor::Tensor;

const INPUT: usize = 0;
const WIDTHS: usize = 1;
const VALUE: usize = 2;
const AXES: usize = 3;

/// Each padded axis triples the number of copies.
const MAX_PADDED_AXES: usize = 4;

struct Pad(PadMode);

pub fn choose(node: &Node, pad: &attributes::Pad) -> Option<Choice> {
    Some(Choice::new(Pad(pad.mode), &node.inputs))
}

/// A run of positions on one axis of the result.
#[derive(Clone, Copy)]
struct Segment {
    start: usize,
    len: usize,
    /// This is the position in the input of the first, and the step from there. A run of the
    /// constant has none.
    source: Option<(usize, isize)>,
}

/// A box of the result, so far along some of its axes.
#[derive(Clone, Default)]
struct Region {
    axes: Vec<Stride>,
    starts: [usize; 2],
    is_constant: bool,
}

impl Pad {
    /// Gives `None` if a side repeats the input more than once, or nothing of the input is kept.
    fn segments(&self, size: usize, (before, after): (i64, i64)) -> Option<[Segment; 3]> {
        // Negative widths crop first, and the other modes see only what is left.
        let [first, cut] = [before, after].map(|width| width.min(0).unsigned_abs());
        let kept = (size as u64).checked_sub(first)?.checked_sub(cut).filter(|&kept| kept > 0)?;
        let [first, kept] = [first, kept].map(|count| count as usize);
        let [before, after] = [before, after].map(|width| width.max(0) as usize);
        let last = first + kept - 1;
        let sides = match self.0 {
            PadMode::Constant => [None; 2],
            PadMode::Edge => [Some((first, 0)), Some((last, 0))],
            PadMode::Reflect if before.max(after) < kept => {
                [Some((first + before, -1)), Some((last.saturating_sub(1), -1))]
            }
            PadMode::Wrap if before.max(after) <= kept => {
                [Some((last + 1 - before, 1)), Some((first, 1))]
            }
            PadMode::Reflect | PadMode::Wrap => return None,
        };
        Some([
            Segment { start: 0, len: before, source: sides[0] },
            Segment { start: before, len: kept, source: Some((first, 1)) },
            Segment { start: before + kept, len: after, source: sides[1] },
        ])
    }
}

impl Region {
    /// `strides` are those of the new axis in the input and in the result.
    fn extended(&self, segment: Segment, strides: [usize; 2]) -> Region {
        let (first, step) = segment.source.unwrap_or((0, 0));
        let from = step * strides[0] as isize;
        let axis = Stride { size: segment.len, from, to: strides[1] as isize };
        Region {
            axes: [&self.axes[..], &[axis]].concat(),
            starts: [
                self.starts[0] + first * strides[0],
                self.starts[1] + segment.start * strides[1],
            ],
            is_constant: self.is_constant || segment.source.is_none(),
        }
    }

    fn into_transfer(mut self, size: usize) -> Transfer {
        if self.is_constant {
            self.axes.iter_mut().for_each(|axis| axis.from = 0);
            self.starts[0] = 0;
        }
        Transfer::new(size, self.axes, self.starts)
    }
}

impl Kernel for Pad {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.order(INPUT), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let own = shapes.dims(INPUT)?;
        let dims = shapes.result_dims(0)?;
        let axes = shapes.known(AXES).map(Tensor::to_i64s);
        let widths = pad_widths(&required(shapes.known(WIDTHS))?.to_i64s(), axes, own.len(), 0)?;
        let padded_axes = widths.iter().filter(|&&widths| widths != (0, 0)).count();
        if padded_axes > MAX_PADDED_AXES || count(&dims) > i32::MAX as usize {
            return fallback(shapes, &shapes.node().operator);
        }
        let from = shapes.strides(INPUT)?;
        let to = strides(&dims, shapes.result_order());
        let mut regions = vec![Region::default()];
        for &axis in shapes.result_order() {
            let Some(segments) = self.segments(own[axis], widths[axis]) else {
                return fallback(shapes, &shapes.node().operator);
            };
            let whole = [Segment { start: 0, len: dims[axis], source: None }];
            let mut longer = Vec::new();
            for region in &regions {
                let own = if region.is_constant { &whole[..] } else { &segments };
                for &segment in own.iter().filter(|segment| segment.len > 0) {
                    longer.push(region.extended(segment, [from[axis], to[axis]]));
                }
            }
            regions = longer;
        }
        let size = shapes.dtype(INPUT)?.size();
        let copy = |region: Region| (region.is_constant, region.into_transfer(size));
        let copies: Vec<_> = regions.into_iter().map(copy).collect();
        shapes.filling(move |operands, out| {
            let value = optional_values(operands, VALUE).filter(|value| !value.is_empty());
            let sources = [values(operands, INPUT)?, value.unwrap_or(&[0; 8])];
            for (is_constant, copy) in &copies {
                copy.run(sources[usize::from(*is_constant)], out);
            }
            Ok(())
        })
    }
}
