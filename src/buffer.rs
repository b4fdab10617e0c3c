//! Bytes that are aligned for any element type and for SIMD, and whose allocation can fail.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::error::{Error, Result, error};

/// The most that wasm can allocate at once. A fuzzer gets little, so that it spends no time on
/// large tensors.
pub const MAX_BYTES: u64 = if cfg!(fuzzing) { 1 << 20 } else { i32::MAX as u64 };

/// A long fill or copy has a checkpoint after so many bytes.
pub const STRIDE_BYTES: usize = 1 << 21;

pub fn no_memory(bytes: u64) -> Error {
    error!(Limit, "{} MB of memory are not available. Use a smaller model or input", bytes >> 20)
}

/// Makes room for `more` items. A list whose length follows from a tensor's must grow by this
/// alone.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    items
        .try_reserve(more)
        .map_err(|_| no_memory((items.len() as u64 + more as u64) * size_of::<T>() as u64))
}

pub fn with_room<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, count).map(|()| items)
}

#[derive(Default)]
pub struct Buffer {
    /// Aligned to 16 bytes by hand. Wasm's allocator would ask for more than it keeps, so that the
    /// hole which a buffer leaves could not take the next one of its size.
    words: Vec<u64>,
    len: usize,
}

/// One is to spare, before or after the aligned ones.
fn words_for(len: usize) -> usize {
    len.div_ceil(16) * 2 + usize::from(len > 0)
}

/// Wasm's allocator fills all that it hands out as zeros, which takes long for a large buffer.
fn zeroed_words(count: usize) -> Option<Vec<u64>> {
    const STRIDE: usize = STRIDE_BYTES / size_of::<u64>();
    if count <= STRIDE || !cfg!(target_arch = "wasm32") {
        return bytemuck::try_zeroed_vec(count).ok();
    }
    let mut words = Vec::new();
    words.try_reserve_exact(count).ok()?;
    while words.len() < count {
        words.resize(count.min(words.len() + STRIDE), 0);
        crate::kernels::checkpoint();
    }
    Some(words)
}

impl Buffer {
    pub fn zeroed(len: u64) -> Result<Self> {
        let words = (len <= MAX_BYTES).then(|| zeroed_words(words_for(len as usize))).flatten();
        Ok(Buffer { words: words.ok_or_else(|| no_memory(len))?, len: len as usize })
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut buffer = Buffer { words: vec![0; words_for(bytes.len())], len: bytes.len() };
        buffer.copy_from_slice(bytes);
        buffer
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Buffer { words: vec![0; words_for(capacity)], len: 0 }
    }

    /// Appends as much as the capacity takes, and returns the rest.
    pub fn fill_from<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let start = self.len;
        self.set_len(start + bytes.len());
        let (taken, rest) = bytes.split_at(self.len - start);
        self[start..].copy_from_slice(taken);
        rest
    }

    pub fn capacity(&self) -> usize {
        self.words.len() / 2 * 16
    }

    /// Changes the length within the capacity. The bytes keep whatever values they had.
    pub fn set_len(&mut self, len: usize) {
        self.len = len.min(self.capacity());
    }

    pub fn as_slice<T: Pod>(&self) -> &[T] {
        &bytemuck::cast_slice::<u128, T>(bytemuck::pod_align_to(&self.words).1)
            [..self.len / size_of::<T>()]
    }

    pub fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut::<u128, T>(bytemuck::pod_align_to_mut(&mut self.words).1)
            [..self.len / size_of::<T>()]
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.as_slice()
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.as_mut_slice()
    }
}
