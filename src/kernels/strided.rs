//! Copies of strided views, which covers transposing and broadcasting.

use super::extent;
use super::simd::{F32x4, LANES, copy, update_with};
use super::threads::{PASS_COST, parallel_rows};

#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub data: &'a [f32],
    /// One for each axis. Zero broadcasts.
    pub strides: &'a [usize],
}

/// An axis of a view that fills a contiguous result.
#[derive(Clone, Copy)]
struct Step {
    size: usize,
    from: usize,
    to: usize,
}

/// Merged axes have at least two elements each, so a result that fits in memory has fewer than
/// this.
const MAX_AXES: usize = usize::BITS as usize;
const SINGLE: Step = Step { size: 1, from: 1, to: 1 };

/// The axes, innermost first, with neighbours merged where they can be. None if the result is
/// empty.
fn merge<'a>(
    view: Strided,
    dims: &[usize],
    len: usize,
    steps: &'a mut [Step; MAX_AXES],
) -> &'a mut [Step] {
    assert_eq!(dims.len(), view.strides.len(), "a view needs a stride for each axis");
    assert_eq!(
        dims.iter().copied().fold(1, usize::saturating_mul),
        len,
        "the result does not fit its slice"
    );
    let axes = dims.iter().copied().zip(view.strides.iter().copied());
    assert!(extent(axes.clone()) <= view.data.len(), "a view is larger than its slice");
    if len == 0 {
        return &mut [];
    }
    let (mut count, mut to) = (0, 1);
    for (size, from) in axes.rev().filter(|&(size, _)| size > 1) {
        match steps[..count].last_mut() {
            Some(inner) if inner.from * inner.size == from => inner.size *= size,
            _ => (steps[count], count) = (Step { size, from, to }, count + 1),
        }
        to *= size;
    }
    &mut steps[..count.max(1)]
}

/// Gets the axes of a part, innermost first, with its source and its result.
type Part<'a> = dyn Fn(&mut [Step], &[f32], &mut [f32]) + Sync + 'a;

/// Shares out the outermost axis.
fn in_parts(view: Strided, dims: &[usize], out: &mut [f32], work: &Part) {
    let mut all = [SINGLE; MAX_AXES];
    let count = merge(view, dims, out.len(), &mut all).len();
    let Some(&outer) = all[..count].last() else { return };
    parallel_rows(out, outer.to, PASS_COST, &|first, out| {
        let mut steps = all;
        steps[count - 1].size = out.len() / outer.to;
        work(&mut steps[..count], &view.data[first * outer.from..], out);
    });
}

/// Calls `visit` with the source and result offsets of each index of `steps`.
fn walk(steps: &[Step], from: usize, to: usize, visit: &mut dyn FnMut(usize, usize)) {
    match steps {
        [] => visit(from, to),
        [step] => (0..step.size).for_each(|i| visit(from + i * step.from, to + i * step.to)),
        [inner @ .., step] => {
            (0..step.size).for_each(|i| walk(inner, from + i * step.from, to + i * step.to, visit))
        }
    }
}

/// Writes the view, whose sizes are `dims`, contiguously. Every bit pattern survives.
pub fn copy_strided(view: Strided, dims: &[usize], out: &mut [f32]) {
    in_parts(view, dims, out, &copy_part);
}

fn copy_part(steps: &mut [Step], data: &[f32], out: &mut [f32]) {
    let Some((&mut inner, outer)) = steps.split_first_mut() else { return };
    if inner.from > 1
        && let Some(contiguous) = outer.iter().position(|step| step.from == 1)
    {
        outer[..=contiguous].rotate_right(1);
        return walk(&outer[1..], 0, 0, &mut |from, to| {
            transpose(&data[from..], inner, outer[0], &mut out[to..])
        });
    }
    walk(outer, 0, 0, &mut |from, to| {
        let row = &mut out[to..to + inner.size];
        match inner.from {
            0 => row.fill(data[from]),
            1 => copy(row, &data[from..]),
            stride => {
                row.iter_mut().enumerate().for_each(|(i, out)| *out = data[from + i * stride])
            }
        }
    });
}

/// Fills each of `rows` rows with one row of each part in turn.
pub fn join(parts: &[&[f32]], rows: usize, out: &mut [f32]) {
    assert_eq!(
        parts.iter().map(|part| part.len()).sum::<usize>(),
        out.len(),
        "the parts do not fill the result"
    );
    let (width, widths): (_, Vec<usize>) =
        (out.len() / rows, parts.iter().map(|part| part.len() / rows).collect());
    parallel_rows(out, width, PASS_COST, &|first, out| {
        for (index, mut row) in (first..).zip(out.chunks_exact_mut(width)) {
            for (part, &own) in parts.iter().zip(&widths) {
                let piece;
                (piece, row) = row.split_at_mut(own);
                if own == 1 { piece[0] = part[index] } else { copy(piece, &part[index * own..]) }
            }
        }
    });
}

/// `out[j * cols.to + i] = data[i * rows.from + j]`, in blocks that use whole cache lines on both
/// sides.
fn transpose(data: &[f32], rows: Step, cols: Step, out: &mut [f32]) {
    const BLOCK: usize = 32;
    let (whole_rows, whole_cols) = (rows.size / LANES * LANES, cols.size / LANES * LANES);
    for block in (0..whole_rows).step_by(BLOCK) {
        for j in (0..whole_cols).step_by(LANES) {
            for i in (block..whole_rows.min(block + BLOCK)).step_by(LANES) {
                let square =
                    std::array::from_fn(|k| F32x4::load(&data[(i + k) * rows.from + j..][..LANES]));
                for (k, vector) in F32x4::transpose(square).into_iter().enumerate() {
                    vector.store(&mut out[(j + k) * cols.to + i..][..LANES]);
                }
            }
        }
    }
    for i in 0..rows.size {
        for j in if i < whole_rows { whole_cols } else { 0 }..cols.size {
            out[j * cols.to + i] = data[i * rows.from + j];
        }
    }
}

/// Adds `factor` times the first of `values` to `sums`.
pub fn add_scaled(sums: &mut [f32], values: &[f32], factor: f32) {
    let factor = F32x4::splat(factor);
    update_with(sums, values, |sum, value| sum + value * factor);
}
