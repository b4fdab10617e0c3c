//! Products of a few rows with a matrix that is read where it lies. Packing it would cost more.

use std::array::from_fn;

use super::simd::{F32x4, LANES};
use super::{Matrix, extent};

/// With more rows than this, packing the matrix repays itself.
pub(super) const FEW_ROWS: usize = 3;
/// So many rows of the matrix stream from memory side by side.
const STREAMS: usize = 8;

/// Whether `multiply` takes this matrix.
pub(super) fn suits(matrix: &Matrix) -> bool {
    matrix.col_stride == 1 || matrix.row_stride == 1
}

/// `out[i * out_stride + j] = (left right)[i, j]`. The rows of `left` must be contiguous.
pub(super) fn multiply(left: Matrix, right: Matrix, out: &mut [f32], out_stride: usize) {
    right.check();
    assert!(left.cols == right.rows && suits(&right), "the operands do not suit each other");
    assert!(extent([(left.rows, out_stride), (right.cols, 1)]) <= out.len(), "the result is short");
    let row_of = |row: usize| &left.data[row * left.row_stride..][..left.cols];
    // A matrix with one column lies both ways, and a dot product uses every lane.
    if right.row_stride == 1 && (right.col_stride != 1 || right.cols == 1) && right.rows > 0 {
        for col in (0..right.cols).step_by(LANES) {
            let column = |lane: usize| (col + lane).min(right.cols - 1) * right.col_stride;
            let columns = from_fn(|lane| &right.data[column(lane)..][..right.rows]);
            for row in 0..left.rows {
                dots(row_of(row), columns).store(&mut out[row * out_stride..][col..right.cols]);
            }
        }
        return;
    }
    for row in 0..left.rows {
        out[row * out_stride..][..right.cols].fill(0.0);
    }
    for first in (0..right.rows).step_by(STREAMS).filter(|_| right.cols > 0) {
        let end = right.rows.min(first + STREAMS);
        let lines = &right.data[first * right.row_stride..];
        for row in 0..left.rows {
            let sums = &mut out[row * out_stride..][..right.cols];
            add_lines(&row_of(row)[first..end], lines, right.row_stride, sums);
        }
    }
}

/// The products of `x` with four vectors of its length.
#[inline(always)]
fn dots(x: &[f32], columns: [&[f32]; LANES]) -> F32x4 {
    let mut sums = [[F32x4::splat(0.0); LANES]; 2];
    let starts = columns.map(|column| column[..x.len()].as_ptr());
    let (pairs, rest) = x.as_chunks::<{ 2 * LANES }>();
    for (index, pair) in pairs.iter().enumerate() {
        for half in 0..2 {
            let factor = F32x4::load(&pair[half * LANES..][..LANES]);
            for lane in 0..LANES {
                // SAFETY: each column is as long as `x`, which has this vector.
                let values = unsafe { F32x4::read(starts[lane].add((2 * index + half) * LANES)) };
                sums[half][lane] = factor.mul_add(values, sums[half][lane]);
            }
        }
    }
    for at in (x.len() - rest.len()..x.len()).step_by(LANES) {
        let factor = F32x4::load(&x[at..]);
        for lane in 0..LANES {
            sums[0][lane] = factor.mul_add(F32x4::load(&columns[lane][at..]), sums[0][lane]);
        }
    }
    let [a, b, c, d] = F32x4::transpose(from_fn(|lane| sums[0][lane] + sums[1][lane]));
    (a + b) + (c + d)
}

/// Adds each of the lines, times its factor, to `sums`.
#[inline(always)]
fn add_lines(factors: &[f32], lines: &[f32], stride: usize, sums: &mut [f32]) {
    const VECTORS: usize = 8;
    assert!(extent([(factors.len(), stride), (sums.len(), 1)]) <= lines.len());
    let done = sums.len() / (VECTORS * LANES) * (VECTORS * LANES);
    let (tiles, rest) = sums.as_chunks_mut::<{ VECTORS * LANES }>();
    for (index, tile) in tiles.iter_mut().enumerate() {
        let mut totals: [_; VECTORS] = from_fn(|v| F32x4::load(&tile[v * LANES..][..LANES]));
        for (line, &factor) in factors.iter().enumerate() {
            for v in 0..VECTORS {
                let at = line * stride + (index * VECTORS + v) * LANES;
                // SAFETY: the assertion, and the tile is inside `sums`.
                let values = unsafe { F32x4::read(lines.as_ptr().add(at)) };
                totals[v] = F32x4::splat(factor).mul_add(values, totals[v]);
            }
        }
        (0..VECTORS).for_each(|v| totals[v].store(&mut tile[v * LANES..][..LANES]));
    }
    for (index, part) in rest.chunks_mut(LANES).enumerate() {
        let mut total = F32x4::load(part);
        for (line, &factor) in factors.iter().enumerate() {
            let values = F32x4::load(&lines[line * stride + done + index * LANES..]);
            total = F32x4::splat(factor).mul_add(values, total);
        }
        total.store(part);
    }
}
