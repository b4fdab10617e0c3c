//! Matrix products: blocking, and the choice of tiles.
//!
//! The left operand is read where it lies. A block of the packed right operand stays in the
//! second-level cache while all rows pass over it. Each block of the result is independent of the
//! others.

use super::pack::Panels;
use super::simd::LANES;
use super::threads::{parallel_ranges, pieces_for};
use super::tile::{KernelArgs, SKIPPED, microkernel};
use super::{
    Activation, Epilogue, Matrix, Packed, extent, is_cancelled, one_row, small_product, volume,
};
use std::ops::Range;

/// A block of the right operand has so many floats: a third of a small second-level cache.
const BLOCK: usize = 40 * 1024;

/// Without fused multiply-add each product needs a register too, which leaves room for eight
/// accumulators only.
const NINE_ACCUMULATORS: bool = cfg!(target_feature = "relaxed-simd");

/// So many rows are computed together. Tiles of three and of four rows both divide it.
const BAND: usize = 12;
/// Six panels suit tiles that are two and three panels wide.
const GROUP: usize = 6;

/// A left operand whose rows lie on a grid, each made of equal segments. That describes a matrix,
/// and also the patches of an image without copying them.
pub(super) struct Patches<'a> {
    pub data: &'a [f32],
    /// These are the count and the stride of the grid's lines.
    pub lines: (usize, usize),
    /// These are the count and the stride of the rows in a line.
    pub rows: (usize, usize),
    pub segments: &'a [usize],
    pub segment: Segment,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Segment {
    /// It has this many values, which every column of the result uses.
    Shared(usize),
    /// It has one value for each column of the result, readable up to a whole vector.
    PerColumn,
}

/// `out[i * out_stride + j] = epilogue((a b)[i, j])`.
pub fn gemm(a: Matrix, b: &Packed, epilogue: Epilogue, out: &mut [f32], out_stride: usize) {
    multiply_matrix(a, b.whole(), epilogue, out, out_stride);
}

/// As `gemm`, with only these rows and columns of `b`. The columns must start a panel.
pub(super) fn gemm_of_part(
    a: Matrix,
    b: &Packed,
    rows: Range<usize>,
    cols: Range<usize>,
    out: &mut [f32],
    out_stride: usize,
) {
    multiply_matrix(a, b.part(rows, cols), Epilogue::default(), out, out_stride);
}

fn multiply_matrix(a: Matrix, b: Panels, epilogue: Epilogue, out: &mut [f32], out_stride: usize) {
    if small_product::suits(&a, b.cols) && a.cols == b.rows && out_stride == b.cols {
        let out = &mut out[..volume([a.rows, b.cols])];
        return small_product::multiply_tall(a, &b.data[..b.rows], b.cols, epilogue, out);
    }
    if a.rows == 1 && a.col_stride == 1 && a.cols == b.rows && b.rows >= one_row::LEAST_DEPTH {
        return one_row::multiply(&a.data[..a.cols], b, epilogue, &mut out[..b.cols]);
    }
    let spaced: Vec<usize>;
    let (segments, len) = if a.col_stride == 1 {
        (&[0][..], a.cols)
    } else {
        a.check();
        spaced = (0..a.cols).map(|k| k.wrapping_mul(a.col_stride)).collect();
        (&spaced[..], 1)
    };
    let left = Patches {
        data: a.data,
        lines: (1, 0),
        rows: (a.rows, a.row_stride),
        segments,
        segment: Segment::Shared(len),
    };
    multiply(&left, b, epilogue, out, out_stride);
}

pub(super) fn multiply(
    left: &Patches,
    right: Panels,
    epilogue: Epilogue,
    out: &mut [f32],
    out_stride: usize,
) {
    let rows = left.lines.0.saturating_mul(left.rows.0);
    let Panels { rows: depth, cols, .. } = right;
    let (segment_len, segment_extent) = match left.segment {
        Segment::Shared(len) => (len, len),
        Segment::PerColumn => (1, cols.next_multiple_of(LANES)),
    };
    assert_eq!(
        left.segments.len().checked_mul(segment_len),
        Some(depth),
        "the operands differ in depth"
    );
    if rows == 0 || cols == 0 {
        return;
    }
    let out_len = extent([(rows, out_stride), (cols, 1)]);
    assert!(cols <= out_stride && out_len <= out.len(), "the result is larger than its slice");
    assert!(epilogue.bias.is_none_or(|bias| cols <= bias.len()), "the bias is too short");
    assert!(
        epilogue.residual.is_none_or(|residual| out_len <= residual.len()),
        "the residual is too short"
    );
    if depth == 0 {
        for at in (0..rows).map(|row| row * out_stride) {
            out[at..at + cols].fill(0.0);
            epilogue.skip(at, 0).apply(&mut out[at..at + cols]);
        }
        return;
    }
    let last_segment =
        left.segments.iter().copied().filter(|&segment| segment != SKIPPED).max().unwrap_or(0);
    let left_len =
        extent([left.lines, left.rows, (segment_extent, 1)]).saturating_add(last_segment);
    assert!(left_len <= left.data.len(), "the left operand is larger than its slice");

    let (clip, late) = match epilogue.activation {
        Activation::Clip { low, high } => {
            (Some((low, high)), Epilogue { activation: Activation::Identity, ..epilogue })
        }
        _ => (None, epilogue),
    };
    let args = KernelArgs {
        segments: left.segments,
        segment_len,
        panels: right.data.as_ptr().cast(),
        panel_len: right.stride * LANES,
        cols,
        bias: epilogue.bias,
        residual: epilogue.residual.map(<[f32]>::as_ptr),
        clip,
        out: out.as_mut_ptr(),
        out_stride,
    };
    let panels = cols.div_ceil(LANES);
    let block = (BLOCK / (depth * LANES)).max(GROUP) / GROUP * GROUP;
    let part = |rows: Range<usize>, panels: Range<usize>| {
        let mut start = panels.start;
        while start < panels.end {
            let end = if panels.end - start < block + GROUP { panels.end } else { start + block };
            // SAFETY: the assertions above cover every row, segment and column, and no two parts
            // overlap.
            unsafe { multiply_block(&args, left, rows.clone(), start..end, late) };
            start = end;
        }
    };
    // Fetching a weight costs as much as using it for several rows.
    let cost = volume([rows + 4, depth + 8, cols]);
    // Threads share out the larger operand, so that each reads only its own part of it.
    if rows >= cols && rows / BAND >= pieces_for(cost) || panels < 2 * GROUP {
        parallel_ranges(rows.div_ceil(BAND), cost, &|bands| {
            part(bands.start * BAND..rows.min(bands.end * BAND), 0..panels)
        });
    } else {
        let bound = |group: usize| if group == panels / GROUP { panels } else { group * GROUP };
        parallel_ranges(panels / GROUP, cost, &|groups| {
            part(0..rows, bound(groups.start)..bound(groups.end))
        });
    }
}

/// Computes `rows` over `panels`, a band at a time, and applies what is `late` while the band is in
/// cache.
///
/// # Safety
/// `args` and `left` must have passed the checks of `multiply`. The part must be inside the result,
/// and this call's alone.
unsafe fn multiply_block(
    args: &KernelArgs,
    left: &Patches,
    rows: Range<usize>,
    panels: Range<usize>,
    late: Epilogue,
) {
    let depthwise = left.segment == Segment::PerColumn;
    // As many panels as possible go to 3x3 tiles without leaving one panel alone.
    let narrow = match panels.len() % 3 {
        _ if depthwise || !NINE_ACCUMULATORS => panels.len(),
        1 => panels.len().min(4),
        rest => rest,
    };
    let wide = panels.start..panels.end - narrow;
    let narrow = wide.end..panels.end;
    let mut line = rows.start / left.rows.0;
    let mut place = rows.start % left.rows.0;
    for first in rows.clone().step_by(BAND).take_while(|_| !is_cancelled()) {
        let mut band = [left.data.as_ptr(); BAND];
        let band = &mut band[..BAND.min(rows.end - first)];
        for row in band.iter_mut() {
            *row = row.wrapping_add(line * left.lines.1 + place * left.rows.1);
            (line, place) =
                if place + 1 == left.rows.0 { (line + 1, 0) } else { (line, place + 1) };
        }
        // SAFETY: the caller's promise; the band's rows exist.
        unsafe {
            if depthwise {
                cover::<true>(args, band, first, narrow.clone(), 4);
            } else {
                cover::<false>(args, band, first, wide.clone(), 3);
                cover::<false>(args, band, first, narrow.clone(), 4);
            }
        }
        if late.has_functions() {
            let col = panels.start * LANES;
            let end = args.cols.min(panels.end * LANES);
            let (pieces, len) = if end - col == args.out_stride {
                (1, band.len() * end)
            } else {
                (band.len(), end - col)
            };
            for row in first..first + pieces {
                let at = row * args.out_stride + col;
                // SAFETY: this part of the result was just written, and nothing else refers to it.
                late.apply_functions(at, unsafe {
                    std::slice::from_raw_parts_mut(args.out.add(at), len)
                });
            }
        }
    }
}

/// Covers `band` by `panels` with tiles of `height` rows, and what remains with flatter or thinner
/// ones.
///
/// # Safety
/// As for `microkernel`. With a height of three, the number of panels is a multiple of three.
#[inline(always)]
unsafe fn cover<const DEPTHWISE: bool>(
    args: &KernelArgs,
    mut band: &[*const f32],
    mut row: usize,
    panels: Range<usize>,
    height: usize,
) {
    type Microkernel = unsafe fn(&KernelArgs, &[*const f32], usize, Range<usize>);
    while !band.is_empty() && !panels.is_empty() {
        let (rows, width, main, thin): (_, _, Microkernel, Microkernel) =
            match height.min(band.len()) {
                4 => (4, 2, microkernel::<4, 2, DEPTHWISE>, microkernel::<4, 1, DEPTHWISE>),
                3 if height == 3 => (3, 3, microkernel::<3, 3, false>, microkernel::<3, 3, false>),
                2 | 3 => (2, 4, microkernel::<2, 4, DEPTHWISE>, microkernel::<2, 1, DEPTHWISE>),
                _ => (1, 4, microkernel::<1, 4, DEPTHWISE>, microkernel::<1, 1, DEPTHWISE>),
            };
        let split = panels.end - panels.len() % width;
        // SAFETY: the caller's promise; `band` has `rows` rows, and each range is a multiple of its
        // tile's width.
        unsafe {
            main(args, band, row, panels.start..split);
            if split < panels.end {
                thin(args, band, row, split..panels.end);
            }
        }
        band = &band[rows..];
        row += rows;
    }
}
