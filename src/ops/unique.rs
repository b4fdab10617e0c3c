//! Unique.

use super::{Call, around};
use crate::buffer::with_room;
use crate::error::Result;

use crate::graph::attributes::Unique;
use crate::sorting::sort_by_key;
use crate::tensor::{DType, Tensor};

/// This bit marks the first of some equal rows. No axis is long enough to need it.
const STARTS_GROUP: u32 = 1 << 31;

pub fn compute(call: &Call, unique: &Unique) -> Result<Vec<Tensor>> {
    call.refuse_huge_unsigned()?;
    let x = call.input(0)?;
    let (x, axis) = match unique.axis {
        Some(axis) => (x.clone(), call.axis(axis)?),
        None => (x.reshaped(&[x.len()])?, 0),
    };
    let mut rows = sorted_rows(&x, axis)?;
    let mut groups = with_room(rows.iter().filter(|&&row| row & STARTS_GROUP != 0).count())?;
    groups.extend(
        (0..).zip(&rows).filter(|(_, row)| *row & STARTS_GROUP != 0).map(|(start, _)| start),
    );
    let group_at = |rows: &[u32], start: u32| {
        let rest = rows[start as usize + 1..].iter().take_while(|&&row| row & STARTS_GROUP == 0);
        start as usize..start as usize + 1 + rest.count()
    };
    // The first row of each group becomes the one that occurs first.
    for &start in &groups {
        let range = group_at(&rows, start);
        let group = &mut rows[range];
        group[0] &= !STARTS_GROUP;
        group.swap(0, (0..group.len()).min_by_key(|&at| group[at]).unwrap_or(0));
        group[0] |= STARTS_GROUP;
    }
    if !unique.sorted {
        sort_by_key(&mut groups, |&start| rows[start as usize]);
    }

    let mut firsts = Tensor::zeros(DType::I32, &[groups.len()])?;
    for (first, &start) in firsts.as_mut_slice().iter_mut().zip(&groups) {
        *first = rows[start as usize] & !STARTS_GROUP;
    }
    let mut values = Tensor::zeros(x.dtype(), &with_size(x.dims(), axis, groups.len()))?;
    let (_, count, inner) = around(x.dims(), axis);
    let unit = inner * x.dtype().size();
    let sources = (0..).flat_map(|outer| {
        firsts.as_slice::<u32>().iter().map(move |&first| outer * count + first as usize)
    });
    for (slot, source) in values.as_mut_slice::<u8>().chunks_mut(unit.max(1)).zip(sources) {
        slot.copy_from_slice(&x.bytes()[source * unit..][..unit]);
    }
    if call.outputs.len() == 1 {
        return Ok(vec![values]);
    }
    let mut inverse = Tensor::zeros(DType::I64, &[count])?;
    let mut counts = Tensor::zeros(DType::I64, &[groups.len()])?;
    let numbers = inverse.as_mut_slice::<i64>();
    for (number, (&start, size)) in (0..).zip(groups.iter().zip(counts.as_mut_slice::<i64>())) {
        let group = &rows[group_at(&rows, start)];
        group.iter().for_each(|&row| numbers[(row & !STARTS_GROUP) as usize] = number);
        *size = group.len() as i64;
    }
    Ok(vec![values, firsts, inverse, counts])
}

fn with_size(dims: &[usize], axis: usize, size: usize) -> Vec<usize> {
    [&dims[..axis], &[size], &dims[axis + 1..]].concat()
}

/// The positions along an axis, in the order of their slices. Equal slices come in any order, which
/// lets the sort pass over them quickly.
fn sorted_rows(x: &Tensor, axis: usize) -> Result<Vec<u32>> {
    let others = (0..x.rank()).filter(|&other| other != axis);
    let count = x.dims()[axis];
    let width = x.len() / count.max(1);
    let by_row = match axis {
        0 => x.clone(),
        _ => x.permuted(&[axis].into_iter().chain(others).collect::<Vec<_>>())?,
    };
    let mut keys = by_row.cast(if x.dtype().is_float() { DType::F64 } else { DType::I64 })?;
    drop(by_row);
    if x.dtype().is_float() {
        if keys.is_shared() {
            keys = keys.copied_as(DType::F64)?;
        }
        keys.as_mut_slice::<i64>()
            .iter_mut()
            .for_each(|key| *key = sort_key(f64::from_bits(*key as u64)));
    }
    let keys = keys.as_slice::<i64>();
    let compare = |&a: &u32, &b: &u32| match width {
        1 => keys[a as usize].cmp(&keys[b as usize]),
        _ => keys[a as usize * width..][..width].cmp(&keys[b as usize * width..][..width]),
    };
    let mut rows = with_room(count)?;
    rows.extend(0..count as u32);
    rows.sort_unstable_by(compare);
    for at in (0..count).rev() {
        if at == 0 || compare(&rows[at - 1], &rows[at]).is_ne() {
            rows[at] |= STARTS_GROUP;
        }
    }
    Ok(rows)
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
