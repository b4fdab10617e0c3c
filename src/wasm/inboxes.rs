//! The buffers into which a session's feeds are copied.
//!
//! A fresh buffer must be zeroed first, which is one more pass over its memory. So a run
//! leaves buffers behind for the feeds of the next. Where memory is shared, the caller's thread
//! writes straight into them, and the feeds never travel in a message.

use crate::buffer::Buffer;
use crate::error::{Result, error};
use crate::tensor::Tensor;

/// A smaller buffer costs less to make than to keep track of.
const LEAST_BYTES: usize = 1 << 14;

/// `pkg/src/engine/inboxes.ts` chooses by the same rule.
fn suits(capacity: usize, len: usize) -> bool {
    len <= capacity && capacity / 2 <= len
}

#[derive(Default)]
pub struct Inboxes {
    /// One that is taken leaves an empty buffer in its place, so that the others keep their index.
    free: Vec<Buffer>,
    /// The lengths of the present run's large feeds, in bytes.
    feed_lengths: Vec<usize>,
    /// Those of the last run's outputs, once there has been a run.
    output_lengths: Option<Vec<usize>>,
    /// The feeds whose buffers come back after the run.
    lent: Vec<Tensor>,
}

impl Inboxes {
    /// The address and the capacity of each. They stay valid until the next run starts.
    pub fn places(&self) -> Vec<(usize, usize)> {
        self.free.iter().map(|buffer| (buffer.as_ptr().addr(), buffer.capacity())).collect()
    }

    pub fn bytes(&self) -> usize {
        self.free.iter().map(Buffer::capacity).sum()
    }

    /// The inbox at this index of `places`, into which the caller has written `len` bytes.
    pub fn take_filled(&mut self, index: usize, len: usize) -> Result<Buffer> {
        let inbox = self.free.get_mut(index).filter(|inbox| len <= inbox.capacity());
        let mut buffer =
            std::mem::take(inbox.ok_or_else(|| error!(Internal, "a feed's inbox is gone"))?);
        buffer.set_len(len);
        Ok(buffer)
    }

    /// A buffer of `len` bytes, with whatever values its memory had, if one suits.
    pub fn take(&mut self, len: usize) -> Option<Buffer> {
        let index = self.free.iter().position(|inbox| suits(inbox.capacity(), len))?;
        self.take_filled(index, len).ok()
    }

    /// Frees the inboxes that no feed took, and what a run that failed has left.
    pub fn clear(&mut self) {
        self.free.clear();
        self.feed_lengths.clear();
        self.lent.clear();
    }

    /// A feed as long as an output is given away, so that the run may overwrite it in place. That
    /// output's buffer then replaces it. Any other feed is only lent, except to the first run,
    /// which may be the only one and so should free each feed as early as it can.
    pub fn note_feed(&mut self, feed: &Tensor) {
        let len = feed.bytes().len();
        if len < LEAST_BYTES {
            return;
        }
        self.feed_lengths.push(len);
        let Some(outputs) = &mut self.output_lengths else { return };
        match outputs.iter().position(|&output| output == len) {
            Some(position) => _ = outputs.swap_remove(position),
            None => self.lent.push(feed.clone()),
        }
    }

    /// Keeps at most one buffer for each feed of the run that gave these outputs.
    pub fn end_run(&mut self, outputs: Vec<Tensor>) {
        self.output_lengths = Some(outputs.iter().map(|output| output.bytes().len()).collect());
        let tensors = outputs.into_iter().chain(self.lent.drain(..));
        for buffer in tensors.filter_map(Tensor::into_unshared_buffer) {
            let feed = self.feed_lengths.iter().position(|&len| suits(buffer.capacity(), len));
            if let Some(feed) = feed {
                self.feed_lengths.swap_remove(feed);
                self.free.push(buffer);
            }
        }
    }
}
