//! Strides, which decide whether an operator gives a view or a copy.

use crate::graph::Dim;
use crate::sorting::sort_by_key;

/// Where a tensor's elements lie in its storage, counted in elements.
#[derive(Clone, PartialEq)]
pub struct Layout {
    pub strides: Vec<Dim>,
    pub offset: Dim,
}

/// The axes from outermost to innermost, for one of c10's memory formats. `None` stands for
/// "preserve".
pub fn format_order(format: Option<i64>, rank: usize) -> Option<Vec<usize>> {
    match format? {
        0 => Some((0..rank).collect()),
        2 | 3 if rank > 2 => Some([0].into_iter().chain(2..rank).chain([1]).collect()),
        _ => None,
    }
}

/// Strides are compared at the exported sizes, since the export is only valid where that gives the
/// same answers.
pub fn same_stride(a: Dim, b: Dim) -> bool {
    a == b || a.hint().is_some_and(|hint| Some(hint) == b.hint())
}

impl Layout {
    pub fn contiguous(shape: &[Dim]) -> Layout {
        Layout::dense(shape, &(0..shape.len()).collect::<Vec<_>>())
    }

    /// `order` lists the axes from the outermost in memory to the innermost.
    pub fn dense(shape: &[Dim], order: &[usize]) -> Layout {
        let (mut strides, mut stride) = (vec![Dim::Fixed(1); shape.len()], Dim::Fixed(1));
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride = if shape[axis] == 0 { stride } else { stride * shape[axis] };
        }
        Layout { strides, offset: 0.into() }
    }

    /// Whether the elements lie as `Layout::dense` would put them.
    pub fn is_dense_in(&self, shape: &[Dim], order: &[usize]) -> bool {
        let expected = Layout::dense(shape, order).strides;
        let agrees = |axis: usize| {
            same_stride(shape[axis], 1.into()) || same_stride(self.strides[axis], expected[axis])
        };
        shape.contains(&Dim::Fixed(0)) || (0..shape.len()).all(agrees)
    }

    /// The order of the axes in memory, if the elements leave no gaps and do not overlap.
    pub fn memory_order(&self, shape: &[Dim]) -> Option<Vec<usize>> {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        if !self.is_dense_in(shape, &order) {
            sort_by_key(&mut order, |&axis| {
                self.strides[axis].hint().unwrap_or(i64::MAX).saturating_neg()
            });
        }
        self.is_dense_in(shape, &order).then_some(order)
    }

    /// Whether the strides grow from the channels over the last axes to the batch, gaps or not.
    pub fn resembles_channels_last(&self, shape: &[Dim]) -> bool {
        let grows = |least: i64, &axis: &usize| {
            let size = shape[axis].hint()?;
            let stride = self.strides[axis].hint()?;
            let is_ambiguous = axis == 0 && Some(least) == self.strides[1].hint();
            (size > 0 && stride >= least && !is_ambiguous).then(|| stride.saturating_mul(size))
        };
        let order = format_order(Some(2), shape.len()).filter(|order| matches!(order.len(), 4 | 5));
        order.is_some_and(|order| order.iter().rev().try_fold(1, grows).is_some())
    }

    /// The layout under a new shape, unless the elements would have to move.
    pub fn reshaped(&self, from: &[Dim], to: &[Dim]) -> Option<Layout> {
        let mut strides = Layout::contiguous(to).strides;
        if self.is_dense_in(from, &(0..from.len()).collect::<Vec<_>>()) {
            return Some(Layout { strides, offset: self.offset });
        }
        // Runs of axes that step evenly through memory may be cut up freely, but not joined to one
        // another.
        let mut runs: Vec<(Dim, Dim)> = Vec::new();
        for (&size, &stride) in
            from.iter().zip(&self.strides).rev().filter(|(size, _)| !same_stride(**size, 1.into()))
        {
            match runs.last_mut() {
                Some((count, step)) if same_stride(stride, *count * *step) => {
                    *count = *count * size
                }
                _ => runs.push((size, stride)),
            }
        }
        let mut axes = (0..to.len()).rev();
        for (count, step) in runs {
            let mut covered = Dim::Fixed(1);
            while !same_stride(covered, count) {
                let axis = axes.next()?;
                (strides[axis], covered) = (step * covered, covered * to[axis]);
            }
        }
        Some(Layout { strides, offset: self.offset })
    }
}
