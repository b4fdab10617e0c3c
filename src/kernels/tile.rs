//! The innermost loops: a few rows by a few vectors of a product, held in registers.
//!
//! V8 on x86 spills above nine accumulators, and fewer than eight cannot hide the latency of a
//! multiply-add.

use super::simd::{F32x4, LANES};
use std::array::from_fn;
use std::ops::Range;

/// This stands for a segment that is all zeros, and is not read.
pub const SKIPPED: usize = usize::MAX;

/// A product whose sizes `gemm::multiply` has checked against its slices.
pub struct KernelArgs<'a> {
    /// Where each segment of a left row starts, from the start of the row.
    pub segments: &'a [usize],
    /// It is not zero.
    pub segment_len: usize,
    pub panels: *const f32,
    pub panel_len: usize,
    pub cols: usize,
    pub bias: Option<&'a [f32]>,
    pub residual: Option<*const f32>,
    pub clip: Option<(f32, f32)>,
    pub out: *mut f32,
    pub out_stride: usize,
}

// SAFETY: threads write separate parts of the result, and only read the rest.
unsafe impl Sync for KernelArgs<'_> {}

/// Computes `R` rows from `first_row` on, over `panels`, whose length is a multiple of `V`.
///
/// With `DEPTHWISE`, each segment is one vector a column and not `segment_len` scalars shared by
/// all columns.
///
/// # Safety
/// `left` must hold `R` rows with every segment readable, and the rows and panels must be inside
/// the product's operands.
#[inline(never)]
pub unsafe fn microkernel<const R: usize, const V: usize, const DEPTHWISE: bool>(
    args: &KernelArgs,
    left: &[*const f32],
    first_row: usize,
    panels: Range<usize>,
) {
    let left: [_; R] = from_fn(|r| left[r]);
    let mut panel = panels.start;
    while panel < panels.end {
        let col = panel * LANES;
        let whole = col + V * LANES <= args.cols;
        // SAFETY: the caller's promise covers the operands. Only `whole` tiles touch full vectors
        // of the result.
        unsafe {
            let mut right = args.panels.add(panel * args.panel_len);
            let mut sums = [[F32x4::splat(0.0); V]; R];
            for &segment in args.segments {
                if segment == SKIPPED {
                    right = right.add(args.segment_len * LANES);
                } else if DEPTHWISE {
                    for v in 0..V {
                        let weight = F32x4::read(right.add(v * args.panel_len));
                        for r in 0..R {
                            sums[r][v] = F32x4::read(left[r].add(segment + col + v * LANES))
                                .mul_add(weight, sums[r][v]);
                        }
                    }
                    right = right.add(LANES);
                } else {
                    accumulate(
                        &mut sums,
                        from_fn(|r| left[r].add(segment)),
                        right,
                        args.panel_len,
                        args.segment_len,
                    );
                    right = right.add(args.segment_len * LANES);
                }
            }
            if whole {
                finish(args, sums, first_row * args.out_stride + col, col);
            } else {
                let spilled = sums;
                finish_edge(args, spilled.as_flattened(), V, first_row, col);
            }
        }
        panel += V;
    }
}

/// # Safety
/// `depth` floats must be readable at each of `left`, and as many vectors in each panel.
#[inline(always)]
unsafe fn accumulate<const R: usize, const V: usize>(
    sums: &mut [[F32x4; V]; R],
    left: [*const f32; R],
    right: *const f32,
    panel_len: usize,
    depth: usize,
) {
    // Unrolling would make LLVM put every load first, and V8 spill the accumulators.
    for k in 0..depth {
        // SAFETY: the caller's promise.
        let weights: [_; V] =
            from_fn(|v| unsafe { F32x4::read(right.add(v * panel_len + k * LANES)) });
        for r in 0..R {
            // SAFETY: the caller's promise.
            let x = F32x4::splat(unsafe { *left[r].add(k) });
            for v in 0..V {
                sums[r][v] = x.mul_add(weights[v], sums[r][v]);
            }
        }
    }
}

/// # Safety
/// The whole tile, which starts at element `at` and column `col`, must be inside the result.
#[inline(always)]
unsafe fn finish<const R: usize, const V: usize>(
    args: &KernelArgs,
    mut sums: [[F32x4; V]; R],
    at: usize,
    col: usize,
) {
    macro_rules! each {
        (|$sum:ident, $row:pat_param, $lane:pat_param| $body:expr) => {
            for (r, row) in sums.iter_mut().enumerate() {
                for (v, $sum) in row.iter_mut().enumerate() {
                    let ($row, $lane) = (at + r * args.out_stride, v * LANES);
                    $body;
                }
            }
        };
    }
    // SAFETY: the caller's promise. The residual has the layout of the result, and the bias has its
    // width.
    unsafe {
        if let Some(bias) = args.bias {
            each!(|sum, _, lane| *sum = *sum + F32x4::read(bias.as_ptr().add(col).add(lane)));
        }
        if let Some(residual) = args.residual {
            each!(|sum, row, lane| *sum = *sum + F32x4::read(residual.add(row).add(lane)));
        }
        if let Some((low, high)) = args.clip {
            each!(|sum, _, _| *sum = sum.at_least(F32x4::splat(low)).at_most(F32x4::splat(high)));
        }
        each!(|sum, row, lane| sum.write(args.out.add(row).add(lane)));
    }
}

/// `finish` for a tile whose last vector hangs over the edge.
///
/// # Safety
/// The tile's rows must be inside the result.
#[inline(never)]
unsafe fn finish_edge(
    args: &KernelArgs,
    sums: &[F32x4],
    vectors: usize,
    first_row: usize,
    first_col: usize,
) {
    for (r, row) in sums.chunks_exact(vectors).enumerate() {
        for (v, &(mut sum)) in row.iter().enumerate() {
            let col = first_col + v * LANES;
            let at = (first_row + r) * args.out_stride + col;
            let len = LANES.min(args.cols - col);
            if let Some(bias) = args.bias {
                sum = sum + F32x4::load(&bias[col..]);
            }
            if let Some(residual) = args.residual {
                // SAFETY: these `len` columns are inside the row.
                sum =
                    sum + F32x4::load(unsafe { std::slice::from_raw_parts(residual.add(at), len) });
            }
            if let Some((low, high)) = args.clip {
                sum = sum.at_least(F32x4::splat(low)).at_most(F32x4::splat(high));
            }
            // SAFETY: these `len` columns are inside the row.
            sum.store(unsafe { std::slice::from_raw_parts_mut(args.out.add(at), len) });
        }
    }
}
