//! Maps along one axis in which each new element is made of a few old ones. Their gradients are
//! their transposes.

use crate::lower::rules::prelude::*;

#[derive(Clone, Copy)]
pub struct Taps {
    /// One row of old indices for each new element.
    pub indices: Val,
    /// Broadcasts to the indices. A tap of weight 0 does not count, even where it reads an
    /// infinity.
    pub weights: Option<Val>,
}

/// The numbers from 0 to `count - 1`, as a column.
pub fn column(count: Dim) -> Val {
    Val::iota(count).unsqueeze(1)
}

/// Adds each slice of `parts` along `axis` to the slice that `indices` names, in zeros of `size`
/// slices.
pub fn add_slices(parts: Val, axis: i64, indices: Val, size: Dim) -> Val {
    let indices =
        indices.cast(DType::I64).align(parts.axis(axis), parts.rank()).expand(&parts.shape());
    add_elements(parts, axis, indices, size)
}

/// As `add_slices`, with an index for each element.
pub fn add_elements(parts: Val, axis: i64, indices: Val, size: Dim) -> Val {
    Val::full(&parts.shape_with(axis, &[size]), 0, parts.dtype())
        .scatter_elements(axis, indices, parts, "add")
}

impl Taps {
    /// Each new element is one old one.
    pub fn picking(indices: Val) -> Taps {
        Taps { indices: indices.unsqueeze(1), weights: None }
    }

    /// `values` has the two axes of the taps from `axis` on.
    fn weighted(self, values: Val, axis: i64) -> Val {
        let Some(weights) = self.weights else { return values };
        let weights = weights
            .cast(values.dtype())
            .unsqueeze_axes(&(2..values.rank() - axis).collect::<Vec<_>>());
        (values * weights).fill_where(weights.equal(0), 0)
    }

    pub fn apply(self, x: Val, axis: i64) -> Val {
        let axis = x.axis(axis);
        if self.weights.is_none() && self.indices.size(1) == 1 {
            return x.gather(axis, self.indices.squeeze(1));
        }
        self.weighted(x.gather(axis, self.indices), axis).sum(&[axis + 1], false)
    }

    /// The transpose of `apply`, for an old axis of `size`.
    pub fn spread(self, grad: Val, axis: i64, size: Dim) -> Val {
        let axis = grad.axis(axis);
        let parts = self
            .weighted(grad.unsqueeze(axis + 1), axis)
            .expand(&grad.shape_with(axis, &self.indices.shape()));
        add_slices(parts.flatten(axis, axis + 1), axis, self.indices.ravel(), size)
    }
}

/// Applies one map to each of the last axes.
pub fn apply_all(x: Val, taps: &[Taps]) -> Val {
    taps.iter().rev().zip(1..).fold(x, |x, (taps, back)| taps.apply(x, -back))
}

/// The transpose of `apply_all`, for an input of `shape`.
pub fn spread_all(grad: Val, taps: &[Taps], shape: &[Dim]) -> Val {
    let axes = taps.iter().rev().zip(shape.iter().rev()).zip(1..);
    axes.fold(grad, |grad, ((taps, &size), back)| taps.spread(grad, -back, size))
}
