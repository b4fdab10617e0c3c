//! Copies between strided views, which covers transposing, slicing, broadcasting and padding.

use super::block::{Cursor, copy_block};
use crate::threads::{PASS_COST, parallel_ranges};

/// An axis of a copy, with its strides in the source and in the target.
#[derive(Clone, Copy, Debug)]
pub struct Stride {
    pub size: usize,
    pub from: isize,
    pub to: isize,
}

impl Stride {
    pub(super) const SINGLE: Stride = Stride { size: 1, from: 0, to: 0 };
}

/// A copy whose loops have been worked out.
pub struct Transfer {
    /// So many bytes at a time lie together on both sides. Zero means that nothing is copied.
    unit: usize,
    /// These are in bytes, and the outermost comes first.
    axes: Vec<Stride>,
    starts: [usize; 2],
}

impl Transfer {
    /// Strides, and the starts in the source and the target, count elements of `size` bytes. The
    /// axes come in the order in which they lie in the target, whose elements are all distinct.
    pub fn new(size: usize, mut axes: Vec<Stride>, starts: [usize; 2]) -> Transfer {
        let (unit, count) = simplify(size, &mut axes);
        axes.truncate(count);
        Transfer { unit, axes, starts: starts.map(|start| start.saturating_mul(size)) }
    }

    /// Fills a whole row-major target from a view of the source.
    pub fn dense(size: usize, dims: &[usize], strides: &[isize], start: usize) -> Transfer {
        assert_eq!(dims.len(), strides.len(), "a view needs a stride for each axis");
        let mut axes = vec![Stride::SINGLE; dims.len()];
        let mut to = 1isize;
        for axis in (0..dims.len()).rev() {
            axes[axis] = Stride { size: dims[axis], from: strides[axis], to };
            to = to.saturating_mul(dims[axis] as isize);
        }
        Transfer::new(size, axes, [start, 0])
    }

    pub fn run(&self, source: &[u8], target: &mut [u8]) {
        let Transfer { unit, ref axes, starts } = *self;
        if unit == 0 {
            return;
        }
        let at = checked(unit, axes, starts, source, target);
        let bytes = axes.iter().fold(unit, |bytes, axis| bytes * axis.size);
        // The threads share an outer axis that is long enough, or else the longest.
        let shared = (0..axes.len()).rev().max_by_key(|&axis| axes[axis].size.min(32));
        let count = shared.map_or(1, |axis| axes[axis].size);
        parallel_ranges(count, (bytes / 4).saturating_mul(PASS_COST), &|range| {
            // SAFETY: the views are checked, and each range has its own part of the target.
            unsafe {
                let Some(shared) = shared.filter(|_| range.len() < count) else {
                    return walk(unit, at, axes);
                };
                let mut part = axes.clone();
                part[shared].size = range.len();
                walk(unit, at.along(axes[shared], range.start), &part);
            }
        });
    }
}

/// As a `Transfer` that is made and run once, on this thread and without allocating.
pub fn copy_box(size: usize, axes: &mut [Stride], source: &[u8], target: &mut [u8]) {
    let (unit, count) = simplify(size, axes);
    if unit > 0 {
        let at = checked(unit, &axes[..count], [0, 0], source, target);
        // SAFETY: the views are checked.
        unsafe { walk(unit, at, &axes[..count]) }
    }
}

/// Merges what can be merged, turns strides into bytes, and puts the two axes that are best copied
/// together last. Gives the unit, and how many axes are left.
fn simplify(size: usize, axes: &mut [Stride]) -> (usize, usize) {
    if axes.iter().any(|axis| axis.size == 0) {
        return (0, 0);
    }
    let mut count = 0;
    for index in 0..axes.len() {
        let [from, to] =
            [axes[index].from, axes[index].to].map(|x| x.saturating_mul(size as isize));
        let axis = Stride { size: axes[index].size, from, to };
        let spans = [from, to].map(|stride| stride.saturating_mul(axis.size as isize));
        match axes[..count].last_mut() {
            _ if axis.size == 1 => {}
            Some(outer) if [outer.from, outer.to] == spans => {
                *outer = Stride { size: outer.size.saturating_mul(axis.size), ..axis };
            }
            _ => {
                axes[count] = axis;
                count += 1;
            }
        }
    }
    let mut unit = size;
    if let Some(inner) = axes[..count].last().filter(|x| [x.from, x.to] == [size as isize; 2]) {
        unit = unit.saturating_mul(inner.size);
        count -= 1;
    }
    if let [outer @ .., inner] = &mut axes[..count] {
        // Reading along the source's own innermost axis uses its cache lines whole.
        let is_closer = |axis: &Stride| axis.from == unit as isize && inner.from.abs() > axis.from;
        let is_worth_a_call = |axis: &Stride| axis.size.saturating_mul(inner.size) >= 32;
        let closer = outer.iter().rposition(|axis| is_closer(axis) && is_worth_a_call(axis));
        let partner = closer.filter(|_| unit < 64).or(outer.iter().rposition(is_worth_a_call));
        if let Some(partner) = partner {
            outer[partner..].rotate_left(1);
        }
    }
    (unit, count)
}

/// The start of a copy that stays inside both slices.
fn checked(
    unit: usize,
    axes: &[Stride],
    starts: [usize; 2],
    source: &[u8],
    target: &mut [u8],
) -> Cursor {
    for (side, len) in [source.len(), target.len()].into_iter().enumerate() {
        let mut before = 0usize;
        let mut after = unit;
        for axis in axes {
            let stride = [axis.from, axis.to][side];
            let reach = if stride < 0 { &mut before } else { &mut after };
            *reach = reach.saturating_add(stride.unsigned_abs().saturating_mul(axis.size - 1));
        }
        let fits = before <= starts[side] && starts[side].saturating_add(after) <= len;
        assert!(fits, "a view leaves its slice");
    }
    Cursor {
        from: source.as_ptr().wrapping_add(starts[0]),
        to: target.as_mut_ptr().wrapping_add(starts[1]),
    }
}

/// # Safety
/// The copy must have been checked.
unsafe fn walk(unit: usize, at: Cursor, axes: &[Stride]) {
    // SAFETY: the caller's promise.
    unsafe {
        match *axes {
            [] => at.to.copy_from_nonoverlapping(at.from, unit),
            [inner] => copy_block(unit, at, Stride::SINGLE, inner),
            [outer, inner] => copy_block(unit, at, outer, inner),
            [first, ..] => {
                (0..first.size).for_each(|index| walk(unit, at.along(first, index), &axes[1..]))
            }
        }
    }
}
