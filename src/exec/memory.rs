//! The memory that runs reuse.

use rustc_hash::FxHashSet;

use crate::buffer::Buffer;
use crate::error::Result;
use crate::tensor::{DType, Tensor, byte_size};

#[derive(Default)]
pub struct Workspace {
    pub buffers: Buffers,
}

/// Lends buffers for results. It keeps only those that the last run used, so changing shapes cannot
/// make it grow.
#[derive(Default)]
pub struct Buffers {
    /// The most recently used come last, and are the likeliest to be in cache.
    free: Vec<Buffer>,
    /// How many at the start of `free` this run has not used.
    idle: usize,
    /// Addresses. Buffers from elsewhere are not taken in, since nothing might ever ask for them.
    lent: FxHashSet<usize>,
}

impl Buffers {
    /// A float32 tensor with whatever values its memory had.
    pub fn take(&mut self, dims: &[usize]) -> Result<Tensor> {
        let size = byte_size(DType::F32, dims);
        if size == 0 {
            return Tensor::zeros(DType::F32, dims);
        }
        let mut buffer = match self.remove(size, size.saturating_mul(2).max(64)) {
            Some(buffer) => buffer,
            None => {
                // The new buffer can do the work of one that is a little smaller.
                drop(self.remove(size / 2, size));
                Buffer::zeroed(size)?
            }
        };
        buffer.set_len(size as usize);
        self.lent.insert(buffer.as_ptr().addr());
        Tensor::new(DType::F32, dims.to_vec(), buffer)
    }

    /// `tensor` if nothing else holds its data, or else a copy.
    pub fn writable(&mut self, tensor: Tensor) -> Result<Tensor> {
        if !tensor.is_shared() {
            return Ok(tensor);
        }
        let mut copy = self.take(tensor.dims())?;
        copy.as_mut_slice().copy_from_slice(tensor.bytes());
        Ok(copy)
    }

    pub fn recycle(&mut self, tensor: Tensor) {
        self.free.extend(
            tensor
                .into_unshared_buffer()
                .filter(|buffer| self.lent.remove(&buffer.as_ptr().addr())),
        );
    }

    pub fn end_run(&mut self) {
        self.free.drain(..self.idle);
        self.idle = self.free.len();
        self.lent.clear();
    }

    fn remove(&mut self, least: u64, most: u64) -> Option<Buffer> {
        let position = self
            .free
            .iter()
            .rposition(|buffer| (least..=most).contains(&(buffer.capacity() as u64)))?;
        self.idle -= usize::from(position < self.idle);
        Some(self.free.remove(position))
    }

    #[cfg(test)]
    pub fn addresses_and_sizes(&self) -> std::collections::BTreeMap<usize, usize> {
        self.free.iter().map(|buffer| (buffer.as_ptr().addr(), buffer.capacity())).collect()
    }
}
