//! NonMaxSuppression, which keeps the best boxes that do not overlap a better one too much.

use std::collections::BinaryHeap;

use super::Call;
use crate::buffer::{reserve, with_room};
use crate::error::Result;
use crate::host::require_not_cancelled;
use crate::kernels::{Bounds, overlaps_any};
use crate::tensor::{DType, Tensor};

/// A number that is greater for a higher score, and among equal scores for an earlier box. Its low
/// half is the complement of the index.
fn priority(score: f32, index: usize) -> u64 {
    // Adding zero makes the two zeros equal.
    let bits = (score + 0.0).to_bits();
    let ordered = if bits >> 31 == 0 { bits | 1 << 31 } else { !bits };
    u64::from(ordered) << 32 | u64::from(!(index as u32))
}

pub fn compute(call: &Call, is_centred: bool) -> Result<Tensor> {
    let boxes = call.input(0)?.cast(DType::F32)?;
    let scores = call.input(1)?.cast(DType::F32)?;
    let scalar = |position| Some(call.optional(position)?.to_f64s()[0]);
    let max_per_class = scalar(2).unwrap_or(0.0) as usize;
    let overlap_threshold = scalar(3).unwrap_or(0.0) as f32;
    let score_threshold = scalar(4);
    let [classes, count] = [scores.dims()[1], scores.dims()[2]];
    let mut selected = Vec::new();
    for (row, scores) in scores.as_slice::<f32>().chunks(count.max(1)).enumerate() {
        let mut candidates = with_room(count)?;
        for (index, &score) in scores.iter().enumerate() {
            if score_threshold.is_none_or(|threshold| f64::from(score) > threshold) {
                candidates.push(priority(score, index));
            }
        }
        // A heap sorts only as many candidates as are looked at.
        let mut candidates = BinaryHeap::from(candidates);
        let mut kept: Vec<Bounds> = Vec::new();
        while kept.len() < max_per_class
            && let Some(best) = candidates.pop()
        {
            require_not_cancelled()?;
            let index = !(best as u32) as usize;
            let numbers = &boxes.as_slice::<f32>()[(row / classes * count + index) * 4..];
            let [(top, bottom), (left, right)] =
                [(numbers[0], numbers[2]), (numbers[1], numbers[3])].map(|(a, b)| {
                    if is_centred { (a - b / 2.0, a + b / 2.0) } else { (a.min(b), a.max(b)) }
                });
            let bounds = [top, left, bottom, right];
            if !overlaps_any(bounds, &kept, overlap_threshold) {
                reserve(&mut kept, 1).and(reserve(&mut selected, 3))?;
                kept.push(bounds);
                selected.extend([row / classes, row % classes, index].map(|number| number as i64));
            }
        }
    }
    let mut result = Tensor::zeros(DType::I64, &[selected.len() / 3, 3])?;
    result.as_mut_slice().copy_from_slice(&selected);
    Ok(result)
}
