//! Products with a right operand of a few values, such as a colour matrix or a rigid transform.
//! Cutting them into tiles would cost more than their arithmetic.

use super::simd::{F32x4, LANES};
use super::threads::parallel_rows;
use super::{Epilogue, Matrix, is_cancelled};

/// The right operand has at most this many rows.
pub(super) const MAX_DEPTH: usize = 8;
/// The epilogue takes this many rows at a time, while they are in cache.
const BAND: usize = 512;

/// Whether `multiply` takes this left operand, with a right one of so many columns.
pub(super) fn suits(left: &Matrix, cols: usize) -> bool {
    left.col_stride == 1 && (1..=MAX_DEPTH).contains(&left.cols) && (1..=LANES).contains(&cols)
}

/// Fills `out` with the product, plus the bias. Each row of `right` is padded to a vector.
#[inline(always)]
pub(super) fn multiply(
    left: Matrix,
    right: &[[f32; LANES]],
    cols: usize,
    bias: Option<&[f32]>,
    out: &mut [f32],
) {
    let bias = bias.map(F32x4::load);
    for row in 0..left.rows {
        let factors = &left.data[row * left.row_stride..][..right.len()];
        let mut sum = F32x4::splat(0.0);
        for (&factor, line) in factors.iter().zip(right) {
            sum = F32x4::splat(factor).mul_add(F32x4::from_array(line), sum);
        }
        // The next row overwrites the lanes that lie beyond this one.
        bias.map_or(sum, |bias| sum + bias).store(&mut out[row * cols..]);
    }
}

/// As `multiply`, on all threads and with a whole epilogue.
pub(super) fn multiply_tall(
    left: Matrix,
    right: &[[f32; LANES]],
    cols: usize,
    epilogue: Epilogue,
    out: &mut [f32],
) {
    left.check();
    parallel_rows(out, cols, 4 * right.len(), &|first, out| {
        let bands = (first..).step_by(BAND).zip(out.chunks_mut(BAND * cols));
        for (row, out) in bands.take_while(|_| !is_cancelled()) {
            let data = &left.data[row * left.row_stride..];
            let band = Matrix { data, rows: out.len() / cols, ..left };
            multiply(band, right, cols, epilogue.bias, out);
            Epilogue { bias: None, ..epilogue }.skip(row * cols, 0).apply(out);
        }
    });
}
