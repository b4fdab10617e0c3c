//! Deflated bytes, read from any position.

use std::collections::BTreeMap;
use std::ops::Range;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush};

use super::Stored;
use super::stored::PIECE_BYTES;
use crate::buffer::Buffer;
use crate::error::{Result, bail};
use crate::host::Host;

/// A mark takes about 43 kB.
const MAX_MARKS: u64 = 1024;
const INPUT_BYTES: u64 = 1 << 18;

/// A place from which inflating can go on.
#[derive(Clone)]
struct Mark {
    state: Box<InflateState>,
    /// In the deflated bytes.
    unread: Range<u64>,
}

/// Places that were passed, by their positions in the inflated bytes. Without them, each view of a
/// storage and each entry of an inner archive would be inflated from the very start.
#[derive(Default)]
pub struct Marks {
    spaced: BTreeMap<u64, Mark>,
    /// Where the last read ended, which is often where the next one starts.
    latest: Option<(u64, Mark)>,
}

pub struct Inflater {
    mark: Mark,
    input: Buffer,
    /// How much of `input` is used.
    consumed: usize,
}

impl Inflater {
    /// The nearest that is known at or before `position`, and where it stands.
    pub fn before(stored: &Stored, deflated_len: u64, position: u64) -> (u64, Inflater) {
        let marks = stored.marks.borrow();
        let latest =
            marks.latest.as_ref().map(|(at, mark)| (at, mark)).filter(|(at, _)| **at <= position);
        let nearest = marks
            .spaced
            .range(..=position)
            .next_back()
            .into_iter()
            .chain(latest)
            .max_by_key(|(at, _)| **at);
        let start = || {
            (0, Mark { state: InflateState::new_boxed(DataFormat::Raw), unread: 0..deflated_len })
        };
        let (at, mark) = nearest.map_or_else(start, |(at, mark)| (*at, mark.clone()));
        (at, Inflater { mark, input: Buffer::default(), consumed: 0 })
    }

    /// Leaves a mark, unless there is one nearby.
    pub fn pass(&self, stored: &Stored, position: u64) {
        let spaced = &mut stored.marks.borrow_mut().spaced;
        let spacing = (stored.len / MAX_MARKS).max(PIECE_BYTES);
        let last = spaced.range(..=position).next_back().map_or(0, |(at, _)| *at);
        if position - last >= spacing && position < stored.len {
            spaced.insert(position, self.mark.clone());
        }
    }

    pub fn stop(self, stored: &Stored, position: u64) {
        stored.marks.borrow_mut().latest = (position < stored.len).then_some((position, self.mark));
    }

    pub async fn next(&mut self, host: &Host, stored: &Stored, length: u64) -> Result<Buffer> {
        let mut output = Buffer::zeroed(length)?;
        let mut filled = 0;
        let Mark { state, unread } = &mut self.mark;
        while filled < output.len() {
            if self.consumed == self.input.len() && !unread.is_empty() {
                let offset = stored.offset(host).await?.saturating_add(unread.start);
                self.input = stored
                    .origin
                    .read(host, offset, INPUT_BYTES.min(unread.end - unread.start))
                    .await?;
                self.consumed = 0;
            }
            let step =
                inflate(state, &self.input[self.consumed..], &mut output[filled..], MZFlush::None);
            if !matches!(step.status, Ok(_) | Err(MZError::Buf))
                || step.bytes_consumed + step.bytes_written == 0
            {
                bail!(Damaged, "the compressed data of {} is corrupt", stored.label);
            }
            self.consumed += step.bytes_consumed;
            unread.start += step.bytes_consumed as u64;
            filled += step.bytes_written;
        }
        Ok(output)
    }
}
