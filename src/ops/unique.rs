use std::cmp::Ordering;

use super::{Call, apply};
use crate::buffer::{reserve, with_room};
use crate::error::Result;
use crate::graph::IndexOp;
use crate::graph::attributes::{Gather, Unique};
use crate::tensor::{DType, Tensor};

pub fn compute(call: &Call, unique: &Unique) -> Result<Vec<Tensor>> {
    call.refuse_huge_unsigned()?;
    let x = call.input(0)?;
    let (x, axis) = match unique.axis {
        Some(axis) => (x.clone(), call.axis(axis)?),
        None => (x.reshaped(&[x.len()])?, 0),
    };
    let order: Vec<usize> =
        [axis].into_iter().chain((0..x.rank()).filter(|&other| other != axis)).collect();
    let (rows, count) = (x.permuted(&order)?, x.dims()[axis]);
    let width = x.len() / count.max(1);
    let mut keys = rows.copied_as(if x.dtype().is_float() { DType::F64 } else { DType::I64 })?;
    let keys = keys.as_mut_slice::<i64>();
    if x.dtype().is_float() {
        keys.iter_mut().for_each(|key| *key = sort_key(f64::from_bits(*key as u64)));
    }
    let compare =
        |a: &usize, b: &usize| keys[a * width..][..width].cmp(&keys[b * width..][..width]);
    let mut sorted = with_room(count)?;
    sorted.extend(0..count);
    sorted.sort_unstable_by(|a, b| compare(a, b).then(a.cmp(b)));
    let mut groups = Vec::new();
    for group in sorted.chunk_by(|a, b| compare(a, b) == Ordering::Equal) {
        reserve(&mut groups, 1)?;
        groups.push(group);
    }
    if !unique.sorted {
        groups.sort_unstable();
    }
    let zeros = |length| Tensor::zeros(DType::I64, &[length]);
    let (mut firsts, mut inverse, mut counts) =
        (zeros(groups.len())?, zeros(count)?, zeros(groups.len())?);
    let [first_slots, inverse_slots, count_slots] =
        [&mut firsts, &mut inverse, &mut counts].map(Tensor::as_mut_slice);
    for (number, group) in groups.iter().enumerate() {
        group.iter().for_each(|&row| inverse_slots[row] = number as i64);
        (first_slots[number], count_slots[number]) = (group[0] as i64, group.len() as i64);
    }
    let values = apply(IndexOp::Gather(Gather { axis: axis as i64 }), &[&x, &firsts])?;
    Ok(vec![values, firsts, inverse, counts])
}

/// An integer that orders as the float does, with the two zeros equal and NaN last.
fn sort_key(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    if value < 0.0 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::UniqueOp;
    use crate::ops::evaluate;

    /// Rules emit only the sorted form with an axis, but a file may hold the others.
    #[test]
    fn without_an_axis_it_flattens_and_may_keep_the_order() {
        let x = Tensor::vector(&[7i64, -2, 7, 0, -2, 7]).reshaped(&[2, 3]).unwrap();
        let found = |sorted: bool| -> Vec<Vec<i64>> {
            evaluate(&UniqueOp::Unique(Unique { axis: None, sorted }).into(), &[Some(&x)], 4)
                .unwrap()
                .iter()
                .map(Tensor::to_i64s)
                .collect()
        };
        assert_eq!(
            found(true),
            [vec![-2, 0, 7], vec![1, 3, 0], vec![2, 0, 2, 1, 0, 2], vec![2, 1, 3]]
        );
        assert_eq!(
            found(false),
            [vec![7, -2, 0], vec![0, 1, 3], vec![0, 1, 0, 2, 1, 0], vec![3, 2, 1]]
        );
    }
}
