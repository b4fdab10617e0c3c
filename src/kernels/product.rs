//! Products whose right operand is new in every run, so that it cannot be packed beforehand.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::simd::{F32x4, LANES};
use super::small_product::{self, MAX_DEPTH};
use super::threads::{Shared, parallel_ranges, pieces_for};
use super::unpacked::{self, FEW_ROWS};
use super::{
    Element, Epilogue, Matrix, aligned, cast, gemm, is_cancelled, parallel_rows, volume,
    with_scratch,
};

/// About so many floats of the right operand are packed at a time, and stay in cache.
const PACKED: usize = 96 * 1024;
/// Threads share out the columns of a product with few rows in groups of this many.
const COLUMNS: usize = 256;
/// A product with no more rows than this may take less time than preparing for it.
const SMALL_ROWS: usize = 64;
/// So many small products share one pass of the epilogue.
const SMALL_PAIRS: usize = 64;
/// About so many 16-bit floats of a left operand, or of its result, are held as float32.
const WIDENED: usize = 64 * 1024;

/// The pairs of matrices of a batched product.
pub struct Batch<'a> {
    /// These are the first pair. The rows of `left` are contiguous.
    pub left: Matrix<'a>,
    pub right: Matrix<'a>,
    /// Gives how far from the first pair the one of this number starts.
    pub offsets: &'a (dyn Fn(usize) -> [usize; 2] + Sync),
}

fn shifted(matrix: Matrix, offset: usize) -> Matrix {
    Matrix { data: matrix.data.get(offset..).unwrap_or_default(), ..matrix }
}

/// Fills `out` with one row-major product after another.
pub fn multiply_batches(batch: &Batch, epilogue: Epilogue, out: &mut [f32]) {
    let size = batch.left.rows * batch.right.cols;
    let is_small = small_product::suits(&batch.left, batch.right.cols)
        && batch.right.col_stride == 1
        && batch.left.rows <= SMALL_ROWS;
    let work = |first: usize, out: &mut [f32]| {
        if is_small {
            return multiply_small_pairs(batch, first, epilogue, out);
        }
        for (index, out) in
            (first..).zip(out.chunks_exact_mut(size)).take_while(|_| !is_cancelled())
        {
            let [left, right] = (batch.offsets)(index);
            let epilogue = epilogue.skip(index * size, 0);
            multiply(shifted(batch.left, left), shifted(batch.right, right), epilogue, out);
        }
    };
    // With few pairs, the threads share out each product instead.
    let cost = batch.left.cols + 8;
    match out.len() / size.max(1) {
        0 => {}
        pairs if pairs >= pieces_for(out.len().saturating_mul(cost)) => {
            parallel_rows(out, size, cost, &work)
        }
        _ => work(0, out),
    }
}

/// Fills `out` with the products from number `first` on.
fn multiply_small_pairs(batch: &Batch, first: usize, epilogue: Epilogue, out: &mut [f32]) {
    let &Batch { left, right, offsets } = batch;
    let size = left.rows * right.cols;
    let mut lines = [[0.0; LANES]; MAX_DEPTH];
    let lines = &mut lines[..right.rows];
    let groups = (first..).step_by(SMALL_PAIRS).zip(out.chunks_mut(SMALL_PAIRS * size));
    for (first, out) in groups.take_while(|_| !is_cancelled()) {
        for (index, out) in (first..).zip(out.chunks_exact_mut(size)) {
            let [left_offset, right_offset] = offsets(index);
            for (row, line) in lines.iter_mut().enumerate() {
                // Whatever lies beyond the last column affects only lanes that are dropped.
                F32x4::load(&right.data[right_offset + row * right.row_stride..]).store(line);
            }
            small_product::multiply(
                shifted(left, left_offset),
                lines,
                right.cols,
                epilogue.bias,
                out,
            );
        }
        Epilogue { bias: None, ..epilogue }.skip(first * size, 0).apply(out);
    }
}

fn multiply(left: Matrix, right: Matrix, epilogue: Epilogue, out: &mut [f32]) {
    let cols = right.cols;
    if left.rows <= FEW_ROWS && unpacked::suits(&right) {
        multiply_few_rows(left, right, out);
    } else if cols == 1 && right.row_stride == 1 {
        // The transposed product has one row, and the same result.
        multiply_few_rows(right.transposed(), left.transposed(), out);
        if epilogue.bias.is_none() {
            return epilogue.apply(out);
        }
    } else {
        let block = (PACKED / left.cols.max(1)).max(1).next_multiple_of(24);
        return with_scratch(|scratch| {
            for col in (0..cols).step_by(block) {
                let part = Matrix {
                    cols: block.min(cols - col),
                    ..shifted(right, col * right.col_stride)
                };
                scratch.packed.fill(part);
                gemm(left, &scratch.packed, epilogue.skip(col, col), &mut out[col..], cols);
            }
        });
    }
    for (row, out) in out.chunks_exact_mut(cols).enumerate() {
        epilogue.skip(row * cols, 0).apply(out);
    }
}

fn multiply_few_rows(left: Matrix, right: Matrix, out: &mut [f32]) {
    let cols = right.cols;
    let groups = cols.div_ceil(COLUMNS);
    let cost = volume([left.rows + 4, left.cols, cols]);
    if pieces_for(cost).min(groups) <= 1 {
        return unpacked::multiply(left, right, out, cols);
    }
    assert_eq!(out.len(), left.rows * cols, "the result does not fit");
    let out = Shared(out.as_mut_ptr());
    parallel_ranges(groups, cost, &|groups| {
        let first = groups.start * COLUMNS;
        let width = cols.min(groups.end * COLUMNS) - first;
        let part = Matrix { cols: width, ..shifted(right, first * right.col_stride) };
        for row in 0..left.rows {
            // SAFETY: the assertion, and only this piece has these columns.
            let out = unsafe { std::slice::from_raw_parts_mut(out.at(row * cols + first), width) };
            let line = Matrix { rows: 1, ..shifted(left, row * left.row_stride) };
            unpacked::multiply(line, part, out, width);
        }
    });
}

/// Multiplies two row-major matrices of 16-bit floats in float32, and rounds the result. Only the
/// right one, which is not empty, is widened as a whole.
pub fn multiply_halves(element: Element, [a, b]: [&[u8]; 2], cols: usize, out: &mut [u8]) {
    let depth = b.len() / element.size() / cols;
    let band = (WIDENED / depth.max(cols)).max(48);
    with_scratch(|scratch| {
        let right = aligned(&mut scratch.image, depth * cols);
        cast(element, b, Element::F32, cast_slice_mut(right));
        let right = Matrix::row_major(right, depth, cols);
        let bands = out.chunks_mut(volume([band, cols, element.size()]));
        for (index, out) in bands.enumerate().take_while(|_| !is_cancelled()) {
            let rows = out.len() / element.size() / cols;
            let left = aligned(&mut scratch.registers, rows * depth);
            cast(
                element,
                &a[index * band * depth * element.size()..],
                Element::F32,
                cast_slice_mut(left),
            );
            let sums = aligned(&mut scratch.products, rows * cols);
            multiply(Matrix::row_major(left, rows, depth), right, Epilogue::default(), sums);
            cast(Element::F32, cast_slice(sums), element, out);
        }
    });
}

/// Multiplies two row-major matrices of float64, or of integers of 32 or 64 bits, which wrap
/// around.
pub fn multiply_plainly(element: Element, [a, b]: [&[u8]; 2], cols: usize, out: &mut [u8]) {
    match element {
        Element::F64 => by_lines(a, b, cols, out, |sum: f64, x, y| sum + x * y),
        Element::I32 | Element::U32 => {
            by_lines(a, b, cols, out, |sum: u32, x, y| sum.wrapping_add(x.wrapping_mul(y)))
        }
        Element::I64 | Element::U64 => {
            by_lines(a, b, cols, out, |sum: u64, x, y| sum.wrapping_add(x.wrapping_mul(y)))
        }
        _ => panic!("{element:?} has no plain product"),
    }
}

/// Adds four lines of `b` at a time to each row of the result, which spares most of its stores.
fn by_lines<T: Pod + Send + Sync>(
    a: &[u8],
    b: &[u8],
    cols: usize,
    out: &mut [u8],
    multiply_add: impl Fn(T, T, T) -> T + Sync,
) {
    let [a, b]: [&[T]; 2] = [cast_slice(a), cast_slice(b)];
    let depth = b.len() / cols;
    parallel_rows(cast_slice_mut(out), cols, 2 * depth, &|first, out: &mut [T]| {
        for (row, sums) in (first..).zip(out.chunks_exact_mut(cols)).take_while(|_| !is_cancelled())
        {
            sums.fill(T::zeroed());
            let (fours, rest) = a[row * depth..][..depth].as_chunks::<4>();
            for (factors, lines) in fours.iter().zip(b.chunks_exact(4 * cols)) {
                let lines: [&[T]; 4] = std::array::from_fn(|k| &lines[k * cols..][..cols]);
                for (col, sum) in sums[..cols].iter_mut().enumerate() {
                    *sum = (0..4).fold(*sum, |sum, k| multiply_add(sum, factors[k], lines[k][col]));
                }
            }
            for (&factor, line) in rest.iter().zip(b[4 * fours.len() * cols..].chunks_exact(cols)) {
                for (sum, &value) in sums.iter_mut().zip(line) {
                    *sum = multiply_add(*sum, factor, value);
                }
            }
        }
    });
}
