//! Quantised operands, as the file or an earlier step gives them.

use std::array::from_fn;

use bytemuck::pod_read_unaligned;

use super::words::{self, Words};

/// A quantised matrix of bytes. Element `(i, j)` is `data[i * row_stride + j * col_stride]`.
#[derive(Clone, Copy)]
pub struct Levels<'a> {
    pub data: &'a [u8],
    pub is_signed: bool,
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub col_stride: usize,
}

/// Row-major activations with one zero point.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub data: &'a [u8],
    pub is_signed: bool,
    pub zero_point: i32,
}

impl Levels<'_> {
    /// The level as a signed byte. An unsigned one is 128 less than it was.
    #[inline(always)]
    pub(super) fn signed(&self, row: usize, col: usize) -> u8 {
        self.data[row * self.row_stride + col * self.col_stride] ^ self.shift() as u8
    }

    /// What `signed` takes away.
    pub(super) fn shift(&self) -> i32 {
        if self.is_signed { 0 } else { 128 }
    }

    /// The least signed level, if all lie within 16 of it.
    pub(super) fn least_of_nibbles(&self) -> Option<i8> {
        let shift = self.shift() as u8;
        let mut range = [i8::MAX, i8::MIN];
        for part in self.data.chunks(4096) {
            let signed = part.iter().map(|&level| (level ^ shift) as i8);
            range = signed.fold(range, |[low, high], level| [low.min(level), high.max(level)]);
            if range[1].abs_diff(range[0]) >= 16 {
                return None;
            }
        }
        Some(range[0])
    }

    /// Four rows by eight columns of signed levels, with a word for each column. There are zeros
    /// from row `end` on, and beyond the last column.
    #[inline(always)]
    pub(super) fn quads(&self, row: usize, end: usize, col: usize) -> [Words; 2] {
        let is_inside = row + 4 <= end && col + 8 <= self.cols;
        let start = row * self.row_stride + col * self.col_stride;
        let stored = match (self.row_stride, self.col_stride) {
            (1, stride) if is_inside => from_fn(|half| {
                let word = |lane| &self.data[start + (4 * half + lane) * stride..][..4];
                words::load(&from_fn(|lane| pod_read_unaligned(word(lane))))
            }),
            (stride, 1) if is_inside => words::interleave_rows(from_fn(|down| {
                pod_read_unaligned(&self.data[start + down * stride..][..8])
            })),
            _ => return self.quads_at_edge(row, end, col),
        };
        let flips = words::splat(i32::from_le_bytes([self.shift() as u8; 4]));
        stored.map(|stored| words::xor(stored, flips))
    }

    #[inline(never)]
    fn quads_at_edge(&self, row: usize, end: usize, col: usize) -> [Words; 2] {
        let mut bytes = [[0; 4]; 8];
        for (col, word) in (col..self.cols).zip(&mut bytes) {
            (row..end).zip(word).for_each(|(row, byte)| *byte = self.signed(row, col));
        }
        bytemuck::cast::<_, [[i32; 4]; 2]>(bytes).map(|lanes| words::load(&lanes))
    }
}
