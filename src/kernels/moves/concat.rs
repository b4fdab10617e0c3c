//! Joining rows. It goes a band of rows at a time, so that narrow parts share each cache line of
//! the result while it is at hand.

use super::Stride;
use super::block::{Cursor, copy_block};
use crate::threads::{PASS_COST, Shared, parallel_ranges};

const BAND_BYTES: usize = 16 * 1024;

/// Fills each of `rows` rows with one row of each part in turn.
pub fn concatenate(parts: &[&[u8]], rows: usize, out: &mut [u8]) {
    let width = out.len() / rows;
    let widths = parts.iter().map(|part| part.len() / rows);
    assert_eq!(widths.fold(0, usize::saturating_add), width, "the parts do not fill the rows");
    let band = (BAND_BYTES / width.max(1)).max(16);
    let cost = (out.len() / 4).saturating_mul(PASS_COST);
    let out = Shared(out.as_mut_ptr());
    parallel_ranges(rows, cost, &|range| {
        for first in range.clone().step_by(band) {
            let mut column = 0;
            for part in parts {
                let own = part.len() / rows;
                let size = band.min(range.end - first);
                let down = Stride { size, from: own as isize, to: width as isize };
                let start = Cursor { from: part.as_ptr(), to: out.at(column) }.along(down, first);
                // SAFETY: the rows are inside the part and the result, and are this range's own.
                unsafe { copy_block(own, start, Stride::SINGLE, down) };
                column += own;
            }
        }
    });
}
