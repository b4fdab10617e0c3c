//! Views of a weight that still stay in the source file.

use std::ops::Range;
use std::rc::Rc;

use super::{Constant, Weight};

impl Constant {
    /// A copy of the weight, if its steps do not depend on the order of its elements.
    fn viewable(&self) -> Option<Weight> {
        let Constant::Lazy(weight) = self else { return None };
        (weight.shrinking.is_none() && weight.unpacking.is_none()).then(|| Weight::clone(weight))
    }

    /// `order` must be a permutation of the axes.
    pub fn permuted(&self, order: &[usize]) -> Option<Constant> {
        let weight = self.viewable()?;
        Some(Constant::Lazy(Rc::new(Weight {
            dims: order.iter().map(|&axis| weight.dims[axis]).collect(),
            strides: order.iter().map(|&axis| weight.strides[axis]).collect(),
            row_axis: order.iter().position(|&axis| axis == weight.row_axis)?,
            ..weight
        })))
    }

    pub fn sliced(&self, axis: usize, range: Range<usize>) -> Option<Constant> {
        let mut weight = self.viewable().filter(|weight| weight.row_factors.is_none())?;
        if range.is_empty() || range.end > weight.dims[axis] || weight.span() == 0 {
            return None;
        }
        weight.offset += range.start as u64 * weight.strides[axis];
        weight.dims[axis] = range.len();
        Some(Constant::Lazy(Rc::new(weight)))
    }
}
