//! The memory that runs reuse.

use rustc_hash::FxHashSet;

use super::shapes::required;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::kernels;
use crate::tensor::{DType, Tensor, byte_size};

/// Lends buffers for results of any dtype. It keeps only those that the last run used, so changing
/// shapes cannot make it grow.
#[derive(Default)]
pub struct Buffers {
    /// The most recently used come last, and are the likeliest to be in cache.
    free: Vec<Buffer>,
    /// This run has not used so many at the start of `free`.
    idle: usize,
    /// These are addresses. Buffers from elsewhere are not taken in, since nothing might ever ask
    /// for them.
    lent: FxHashSet<usize>,
    /// The outputs of the last run. Their buffers are free again once the caller has dropped them.
    outputs: Vec<Tensor>,
    #[cfg(test)]
    pub bytes_lent: u64,
}

impl Buffers {
    /// A tensor with whatever bytes its memory had.
    pub fn take(&mut self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let size = byte_size(dtype, dims);
        if size == 0 {
            return Tensor::zeros(dtype, dims);
        }
        let mut buffer = self.lend(size)?;
        buffer.set_len(size as usize);
        Tensor::new(dtype, dims.to_vec(), buffer)
    }

    fn lend(&mut self, capacity: u64) -> Result<Buffer> {
        let buffer = match self.remove(capacity, capacity.saturating_mul(2).max(64)) {
            Some(buffer) => buffer,
            None => {
                // The new buffer can do the work of one that is a little smaller.
                drop(self.remove(capacity / 2, capacity));
                Buffer::zeroed(capacity)?
            }
        };
        #[cfg(test)]
        {
            self.bytes_lent += capacity;
        }
        self.lent.insert(buffer.as_ptr().addr());
        Ok(buffer)
    }

    /// A larger tensor that starts with the bytes of `tensor`, which nothing else may hold. If they
    /// must move, they get room to grow by half again.
    pub fn extend(&mut self, tensor: Tensor, dims: &[usize]) -> Result<Tensor> {
        let dtype = tensor.dtype();
        let size = byte_size(dtype, dims);
        let mut buffer = required(tensor.into_unshared_buffer())?;
        if (buffer.capacity() as u64) < size {
            let mut larger =
                self.lend(size.saturating_add(size / 2)).or_else(|_| self.lend(size))?;
            larger.set_len(buffer.len());
            larger.copy_from_slice(&buffer);
            self.take_back(std::mem::replace(&mut buffer, larger));
        }
        buffer.set_len(size as usize);
        Tensor::new(dtype, dims.to_vec(), buffer)
    }

    pub fn cast(&mut self, tensor: Tensor, dtype: DType) -> Result<Tensor> {
        if tensor.dtype() == dtype {
            return Ok(tensor);
        }
        let mut result = self.take(dtype, tensor.dims())?;
        kernels::cast(
            tensor.dtype().element(),
            tensor.bytes(),
            dtype.element(),
            result.as_mut_slice(),
        );
        self.recycle(tensor);
        Ok(result)
    }

    /// `tensor` if nothing else holds its data, or else a copy.
    pub fn writable(&mut self, tensor: Tensor) -> Result<Tensor> {
        if !tensor.is_shared() {
            return Ok(tensor);
        }
        let mut copy = self.take(tensor.dtype(), tensor.dims())?;
        copy.as_mut_slice().copy_from_slice(tensor.bytes());
        Ok(copy)
    }

    pub fn recycle(&mut self, tensor: Tensor) {
        if let Some(buffer) = tensor.into_unshared_buffer() {
            self.take_back(buffer);
        }
    }

    fn take_back(&mut self, buffer: Buffer) {
        if self.lent.remove(&buffer.as_ptr().addr()) {
            self.free.push(buffer);
        }
    }

    pub fn begin_run(&mut self) {
        self.free.extend(self.outputs.drain(..).filter_map(Tensor::into_unshared_buffer));
        self.idle = self.free.len();
    }

    pub fn end_run(&mut self, outputs: &[Tensor]) {
        self.free.drain(..self.idle);
        let is_lent = |output: &&Tensor| self.lent.contains(&output.bytes().as_ptr().addr());
        self.outputs = outputs.iter().filter(is_lent).cloned().collect();
        self.lent.clear();
    }

    /// What it keeps between runs.
    pub fn bytes(&self) -> usize {
        let outputs = self.outputs.iter().filter(|output| !output.is_shared());
        let outputs = outputs.map(|output| output.bytes().len());
        self.free.iter().map(Buffer::capacity).chain(outputs).sum()
    }

    fn remove(&mut self, least: u64, most: u64) -> Option<Buffer> {
        let fits = |buffer: &Buffer| (least..=most).contains(&(buffer.capacity() as u64));
        let position = self.free.iter().rposition(fits)?;
        self.idle -= usize::from(position < self.idle);
        Some(self.free.remove(position))
    }

    #[cfg(test)]
    pub fn addresses_and_sizes(&self) -> std::collections::BTreeMap<usize, usize> {
        self.free.iter().map(|buffer| (buffer.as_ptr().addr(), buffer.capacity())).collect()
    }
}
