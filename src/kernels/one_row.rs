//! The product of one row with a packed matrix. Each weight is used once, so the time goes into
//! fetching them. Memory gives the most to two long streams.

use std::array::from_fn;

use super::Epilogue;
use super::pack::Panels;
use super::simd::{F32x4, LANES};
use super::threads::parallel_rows;

/// With fewer rows in the matrix, joining the partial sums would cost more than it saves.
pub(super) const LEAST_DEPTH: usize = 64;
/// Each panel has so many partial sums, to hide the latency of a multiply-add.
const CHAINS: usize = 4;

pub(super) fn multiply(x: &[f32], right: Panels, epilogue: Epilogue, out: &mut [f32]) {
    parallel_rows(out, 4 * LANES, 4 * x.len(), &|first, out| {
        let first = 4 * first;
        let count = out.len().div_ceil(LANES);
        for index in 0..count.div_ceil(2) {
            let pair = [index, (index + count.div_ceil(2)).min(count - 1)];
            let panels = pair.map(|own| &right.data[(first + own) * right.stride..][..x.len()]);
            for (own, sum) in pair.into_iter().zip(dots(x, panels)) {
                sum.store(&mut out[own * LANES..]);
            }
        }
        epilogue.skip(first * LANES, first * LANES).apply(out);
    });
}

#[inline(never)]
fn dots(x: &[f32], panels: [&[[f32; LANES]]; 2]) -> [F32x4; 2] {
    let mut sums = [[F32x4::splat(0.0); CHAINS]; 2];
    let (factors, rest) = x.as_chunks::<CHAINS>();
    let [first, second] = panels.map(|panel| panel.as_chunks::<CHAINS>());
    for ((factors, first), second) in factors.iter().zip(first.0).zip(second.0) {
        for chain in 0..CHAINS {
            let factor = F32x4::splat(factors[chain]);
            sums[0][chain] = factor.mul_add(F32x4::from_array(&first[chain]), sums[0][chain]);
            sums[1][chain] = factor.mul_add(F32x4::from_array(&second[chain]), sums[1][chain]);
        }
    }
    from_fn(|side| {
        let [a, b, c, d] = sums[side];
        let add = |sum, (&factor, row)| F32x4::splat(factor).mul_add(F32x4::from_array(row), sum);
        rest.iter().zip([first.1, second.1][side]).fold((a + b) + (c + d), add)
    })
}
