//! Work along one axis: reductions, scans and rankings.
//!
//! The values that differ only in their position on that axis are a lane. A long lane that lies
//! together is worked on as a row. All others are gathered into panels, in which each lane is a
//! column, so that one vector serves several lanes whatever the shape.

mod combine;
mod keys;
mod panel;
mod rank;
mod reduce;
mod scan;
mod softmax;

pub use combine::Combine;
pub(super) use combine::with_combine;
pub use keys::Ranking;
use panel::Stage;
pub(super) use panel::Target;
pub use rank::{arg_best, top_k};
pub use reduce::{Reduction, Summand};
pub use scan::Scan;
pub use softmax::{LEAST_SOFTMAX_LANES, softmax_along};

use crate::{Element, volume};

/// The sizes before, of and after an axis, each multiplied out. None is zero.
#[derive(Clone, Copy, Debug)]
pub struct Along {
    pub outer: usize,
    pub size: usize,
    pub inner: usize,
}

impl Along {
    pub fn lanes(self) -> usize {
        volume([self.outer, self.inner])
    }

    pub fn volume(self) -> usize {
        volume([self.outer, self.size, self.inner])
    }

    /// Whether the lanes are best taken as rows.
    pub fn has_rows(self) -> bool {
        self.inner == 1 && (self.size >= 32 || self.outer < 4)
    }
}

/// Elements of any type.
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    pub element: Element,
    pub bytes: &'a [u8],
}

impl<'a> Elements<'a> {
    pub(super) fn part(self, start: usize, len: usize) -> Elements<'a> {
        let size = self.element.size();
        Elements { bytes: &self.bytes[start * size..][..len * size], ..self }
    }
}
