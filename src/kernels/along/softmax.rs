//! Softmax along an axis whose lanes are short, or do not lie together.

use bytemuck::cast_slice_mut;

use super::{Along, Elements, Target};
use crate::Activation;
use crate::Element::F32;
use crate::activation::exp_of_negative;
use crate::simd::{F32x4, LANES};
use crate::threads::PASS_COST;

/// So many values at a time stay in the first-level cache.
const STAGED: usize = 4096;
/// A panel has at least so many lanes, to use whole cache lines.
pub const LEAST_SOFTMAX_LANES: usize = 16;

pub fn softmax_along(along: Along, source: Elements, is_logarithm: bool, out: &mut [f32]) {
    let out = Target::new(F32, cast_slice_mut(out));
    let lanes = (STAGED / along.size / LEAST_SOFTMAX_LANES).max(1) * LEAST_SOFTMAX_LANES;
    along.panels(lanes).for_each(4 * PASS_COST, &|panel, stage| {
        let rows: &mut [f32] = cast_slice_mut(stage.read(source, panel, 0..along.size, F32));
        let width = panel.lanes();
        for first in (0..width).step_by(LANES) {
            softmax_of_columns(&mut rows[first..], width, LANES.min(width - first), is_logarithm);
        }
        // SAFETY: each panel is handed out once.
        unsafe { stage.write(&out, panel, 0..along.size, F32) };
    });
}

/// Works on the first `count` columns of rows that are `width` apart.
#[inline(always)]
fn softmax_of_columns(rows: &mut [f32], width: usize, count: usize, is_logarithm: bool) {
    let lowest = F32x4::splat(f32::NEG_INFINITY);
    let peak = rows.chunks(width).fold(lowest, |peak, row| peak.at_least(F32x4::load(row)));
    let mut sum = F32x4::splat(0.0);
    for row in rows.chunks_mut(width) {
        let centred = F32x4::load(row) - peak;
        let power = exp_of_negative(centred);
        sum = sum + power;
        if is_logarithm { centred } else { power }.store(&mut row[..count]);
    }
    if is_logarithm {
        let mut logarithm = sum.to_array();
        Activation::Log.apply(&mut logarithm);
        for row in rows.chunks_mut(width) {
            (F32x4::load(row) - F32x4::from_array(&logarithm)).store(&mut row[..count]);
        }
        return;
    }
    let factor = F32x4::splat(1.0) / sum;
    rows.chunks_mut(width).for_each(|row| (F32x4::load(row) * factor).store(&mut row[..count]));
}
