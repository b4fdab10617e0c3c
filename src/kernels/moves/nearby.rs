//! Gathering small units that lie close together, as when a row of bytes is stretched. Each vector
//! of the result is then a shuffle of one vector of the source.

use super::block::Cursor;
use super::shuffle::{BYTES, Vector, pick};

/// Larger units are copied as quickly one by one.
const MAX_UNIT: usize = 4;
/// So many rows repay finding the shuffles.
const LEAST_ROWS: usize = 16;

struct Shuffle {
    from: usize,
    to: usize,
    positions: [u8; BYTES],
}

/// The shuffles that gather one row.
pub struct Shuffles(Vec<Shuffle>);

impl Shuffles {
    /// Gives `None` if they would not pay, or the units lie too far apart. `readable` bytes follow
    /// the start of each row.
    pub fn of(offsets: &[usize], unit: usize, rows: usize, readable: usize) -> Option<Shuffles> {
        if unit > MAX_UNIT || rows < LEAST_ROWS {
            return None;
        }
        let last_from = readable.checked_sub(BYTES)?;
        let last_to = (offsets.len() * unit).checked_sub(BYTES)?;
        let mut shuffles = Vec::new();
        for vector in 0..=last_to.div_ceil(BYTES) {
            // The last vector may overlap the one before it.
            let to = last_to.min(vector * BYTES);
            let own = &offsets[to / unit..=(to + BYTES - 1) / unit];
            let from = own.iter().fold(last_from, |least, &offset| least.min(offset));
            let mut positions = [0; BYTES];
            for (byte, position) in (to..).zip(&mut positions) {
                let distance = offsets[byte / unit] + byte % unit - from;
                *position = (distance < BYTES).then_some(distance as u8)?;
            }
            shuffles.push(Shuffle { from, to, positions });
        }
        Some(Shuffles(shuffles))
    }

    /// # Safety
    /// The source must have the `readable` bytes, and the target room for a unit of each offset.
    pub unsafe fn gather_row(&self, row: Cursor) {
        for Shuffle { from, to, positions } in &self.0 {
            // SAFETY: the caller's promise. No vector starts after the last that fits.
            unsafe {
                let source = row.from.add(*from).cast::<Vector>().read_unaligned();
                let positions = positions.as_ptr().cast::<Vector>().read_unaligned();
                row.to.add(*to).cast::<Vector>().write_unaligned(pick(source, positions));
            }
        }
    }
}
