//! Memory that grows at its end while others still read its start.

use std::cell::{Cell, UnsafeCell};

/// Bytes, once appended, never change or move.
pub struct AppendOnly {
    /// Words of 16 bytes keep vectors from straddling cache lines.
    words: Vec<UnsafeCell<u128>>,
    len: Cell<usize>,
}

impl AppendOnly {
    /// It gives `None` if the memory is not there.
    pub fn with_capacity(bytes: usize) -> Option<AppendOnly> {
        let mut words = Vec::new();
        words.try_reserve_exact(bytes.div_ceil(size_of::<u128>())).ok()?;
        Some(AppendOnly { words, len: Cell::new(0) })
    }

    fn start(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.words.as_ptr()).cast()
    }

    /// All that has been appended so far.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `append` has written these bytes, and never writes them again.
        unsafe { std::slice::from_raw_parts(self.start(), self.len.get()) }
    }

    /// How many more bytes fit.
    pub fn room(&self) -> usize {
        self.words.capacity() * size_of::<u128>() - self.len.get()
    }

    pub fn append(&self, bytes: &[u8]) {
        assert!(bytes.len() <= self.room(), "the bytes do not fit");
        let len = self.len.get();
        // SAFETY: the place is inside the allocation, and beyond all that `bytes` has given out. The
        // type is not `Sync`, so nothing else appends meanwhile.
        unsafe { self.start().add(len).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.len.set(len + bytes.len());
    }
}
