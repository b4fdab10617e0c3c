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
        let tiled = rows_in_tiles(left.rows, right.rows.is_multiple_of(LANES));
        dots_in_tiles(Matrix { rows: tiled, ..left }, right, out, out_stride);
        for col in (0..right.cols).step_by(LANES).filter(|_| tiled < left.rows) {
            let column = |lane: usize| (col + lane).min(right.cols - 1) * right.col_stride;
            let columns = from_fn(|lane| &right.data[column(lane)..][..right.rows]);
            for row in tiled..left.rows {
                dots(row_of(row), columns).store(&mut out[row * out_stride..][col..right.cols]);
            }
        }
        return;
    }
    for row in 0..left.rows {
        out[row * out_stride..][..right.cols].fill(0.0);
    }
    add_product(left, right, out, out_stride);
}

/// As `multiply`, but it adds to `out`, and the rows of both operands must be contiguous.
pub(super) fn add_product(left: Matrix, right: Matrix, out: &mut [f32], out_stride: usize) {
    right.check();
    assert!(
        left.cols == right.rows && (right.col_stride == 1 || right.rows == 0),
        "the operands do not suit each other"
    );
    let row_of = |row: usize| &left.data[row * left.row_stride..][..left.cols];
    let tiled = rows_in_tiles(left.rows, right.cols.is_multiple_of(2 * LANES));
    add_lines_in_tiles(Matrix { rows: tiled, ..left }, right, out, out_stride);
    for first in (0..right.rows).step_by(STREAMS).filter(|_| right.cols > 0) {
        let end = right.rows.min(first + STREAMS);
        let lines = &right.data[first * right.row_stride..];
        for row in tiled..left.rows {
            let sums = &mut out[row * out_stride..][..right.cols];
            add_lines(&row_of(row)[first..end], lines, right.row_stride, sums);
        }
    }
}

/// How many rows go in tiles of three, if the other sizes suit those. One row is quicker by itself.
fn rows_in_tiles(rows: usize, suits: bool) -> usize {
    if suits { rows - usize::from(rows % 3 == 1) } else { 0 }
}

/// Three rows from `first` on. The last one is repeated where there are fewer.
fn three_rows(matrix: Matrix<'_>, first: usize) -> [&[f32]; 3] {
    from_fn(|r| &matrix.data[(first + r).min(matrix.rows - 1) * matrix.row_stride..][..matrix.cols])
}

/// Multiplies three rows by three contiguous columns at a time, so that each load serves three
/// products. The depth is whole vectors.
#[inline(never)]
fn dots_in_tiles(left: Matrix, right: Matrix, out: &mut [f32], out_stride: usize) {
    for col in (0..right.cols).step_by(3).filter(|_| left.rows > 0) {
        let columns = three_rows(right.transposed(), col).map(<[f32]>::as_ptr);
        for first in (0..left.rows).step_by(3) {
            let rows = three_rows(left, first).map(<[f32]>::as_ptr);
            let mut sums = [[F32x4::splat(0.0); 3]; 3];
            for at in (0..left.cols).step_by(LANES) {
                // SAFETY: each row and each column has `left.cols` values.
                let read = |start: *const f32| unsafe { F32x4::read(start.add(at)) };
                let values = columns.map(read);
                for r in 0..3 {
                    let x = read(rows[r]);
                    sums[r] = from_fn(|c| x.mul_add(values[c], sums[r][c]));
                }
            }
            for (row, [a, b, c]) in (first..left.rows).zip(sums) {
                let [w, x, y, z] = F32x4::transpose([a, b, c, c]);
                // The next tile overwrites the fourth lane, unless that lies beyond the row.
                ((w + x) + (y + z)).store(&mut out[row * out_stride..][col..right.cols]);
            }
        }
    }
}

/// Adds to three rows by two vectors of `out` at a time. The lines are contiguous, and whole tiles.
#[inline(never)]
fn add_lines_in_tiles(left: Matrix, right: Matrix, out: &mut [f32], out_stride: usize) {
    // So many lines stay in the first-level cache while all tiles pass over them.
    const LINES: usize = 24;
    for start in (0..right.rows).step_by(LINES) {
        let lines = start..right.rows.min(start + LINES);
        for first in (0..left.rows).step_by(3) {
            let rows = three_rows(left, first);
            let mut factors = [[0.0; 3]; LINES];
            for (factors, line) in factors.iter_mut().zip(lines.clone()) {
                *factors = from_fn(|r| rows[r][line]);
            }
            for col in (0..right.cols).step_by(2 * LANES) {
                let mut sums = [[F32x4::splat(0.0); 2]; 3];
                for (factors, line) in factors.iter().zip(lines.clone()) {
                    let at = line * right.row_stride + col;
                    // SAFETY: `add_product` has checked the matrix, and the tile is inside it.
                    let values: [_; 2] = from_fn(|v| unsafe {
                        F32x4::read(right.data.as_ptr().add(at + v * LANES))
                    });
                    for r in 0..3 {
                        let factor = F32x4::splat(factors[r]);
                        sums[r] = from_fn(|v| factor.mul_add(values[v], sums[r][v]));
                    }
                }
                for (row, sums) in (first..left.rows).zip(sums) {
                    let tile = out[row * out_stride + col..][..2 * LANES].as_chunks_mut().0;
                    for (to, sum) in tile.iter_mut().zip(sums) {
                        *to = (F32x4::from_array(to) + sum).to_array();
                    }
                }
            }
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
