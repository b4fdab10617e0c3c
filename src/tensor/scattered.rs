//! Reads a view whose elements do not lie in row-major order, in bounded memory.

use super::stored::{PIECE_BYTES, Reader};
use super::{DType, Stored, Tensor, Walk, byte_size, contiguous_strides};
use crate::error::Result;
use crate::host::Host;
use crate::sorting::sort_by_key;

/// What is put in order at a time. A transposed weight takes one pass over its storage for each
/// such band.
const BAND_BYTES: u64 = if cfg!(test) { 1 << 12 } else { 1 << 26 };
/// Reading through a shorter gap costs less than another request.
const MIN_SKIPPED_BYTES: u64 = if cfg!(test) { 1 << 8 } else { 1 << 15 };
const MAX_READ_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 4 * PIECE_BYTES };

/// A box of a view: its sizes, and the positions of its first element in the storage and in the
/// result.
#[derive(Clone)]
pub struct Part {
    pub dims: Vec<usize>,
    pub from: u64,
    pub to: usize,
}

pub struct View<'a> {
    pub stored: &'a Stored,
    pub dtype: DType,
    /// In elements.
    pub strides: &'a [u64],
}

/// How many elements lie between the first and the last, both included.
pub fn span(dims: &[usize], strides: &[u64]) -> u64 {
    let reach = |(&size, &stride): (&usize, &u64)| (size as u64 - 1).saturating_mul(stride);
    if dims.contains(&0) {
        0
    } else {
        dims.iter().zip(strides).map(reach).fold(1, u64::saturating_add)
    }
}

impl View<'_> {
    /// Takes up to `count` indices of an axis off the front of `part`, and leaves any rest in
    /// `pending`.
    fn split(
        &self,
        part: &mut Part,
        axis: usize,
        count: usize,
        to_stride: usize,
        pending: &mut Vec<Part>,
    ) {
        if count < part.dims[axis] {
            let mut rest = part.clone();
            rest.dims[axis] -= count;
            (rest.from, rest.to) =
                (rest.from + count as u64 * self.strides[axis], rest.to + count * to_stride);
            pending.push(rest);
            part.dims[axis] = count;
        }
    }

    /// The next run of the result. `pending` starts as the whole view, which must not be empty.
    pub async fn next_band(&self, host: &Host, pending: &mut Vec<Part>) -> Result<Option<Tensor>> {
        let Some(mut band) = pending.pop() else { return Ok(None) };
        for axis in 0..band.dims.len() {
            let count = (BAND_BYTES / byte_size(self.dtype, &band.dims[axis + 1..])).max(1);
            self.split(&mut band, axis, count as usize, 0, pending);
        }
        self.gather(host, band).await.map(Some)
    }

    /// Goes through the storage from front to back, where the strides allow that.
    async fn gather(&self, host: &Host, band: Part) -> Result<Tensor> {
        let mut result = Tensor::zeros(self.dtype, &band.dims)?;
        let to_strides = contiguous_strides(&band.dims);
        let mut widest_first: Vec<usize> = (0..band.dims.len()).collect();
        sort_by_key(&mut widest_first, |&axis| std::cmp::Reverse(self.strides[axis]));
        let size = self.dtype.size() as u64;
        let mut reader = Reader::new(self.stored);
        let mut pending = vec![band];
        while let Some(mut part) = pending.pop() {
            for &axis in &widest_first {
                let stride = self.strides[axis];
                let whole = span(&part.dims, self.strides);
                let one = whole - (part.dims[axis] as u64 - 1) * stride;
                let is_sparse =
                    stride.saturating_sub(one).saturating_mul(size) >= MIN_SKIPPED_BYTES;
                let further = (MAX_READ_BYTES / size).saturating_sub(one).checked_div(stride);
                let count = further
                    .map_or(usize::MAX, |further| if is_sparse { 1 } else { 1 + further as usize });
                self.split(&mut part, axis, count, to_strides[axis] as usize, &mut pending);
            }
            let length = span(&part.dims, self.strides);
            reader.seek(host, part.from * size).await?;
            let storage = Tensor::new(
                self.dtype,
                vec![length as usize],
                reader.next(host, length * size).await?,
            )?;
            // The stride of an axis of one element may be anything.
            let strides: Vec<isize> =
                self.strides.iter().map(|&stride| stride.min(length) as isize).collect();
            paste(&storage.strided(&part.dims, &strides, 0)?, &mut result, &to_strides, part.to);
        }
        reader.finish(host).await?;
        Ok(result)
    }
}

fn paste(part: &Tensor, whole: &mut Tensor, strides: &[isize], first: usize) {
    let walk = Walk::new(part.dims(), [strides]);
    let size = part.dtype().size();
    let length = walk.run_length;
    let step = walk.run_strides[0].max(1) as usize;
    let unit = if step == 1 { length * size } else { size };
    let whole = whole.as_mut_slice::<u8>();
    for (run, [offset]) in part.bytes().chunks(length * size).zip(walk) {
        let places = whole[(first + offset as usize) * size..].chunks_mut(step * unit);
        places
            .zip(run.chunks(unit))
            .for_each(|(place, bytes)| place[..unit].copy_from_slice(bytes));
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::host::{Job, MemoryFiles};
    use crate::tensor::{Constant, Origin, Weight};

    #[test]
    fn views_of_plain_and_deflated_storages_give_what_a_copy_in_memory_does() {
        let storage = Tensor::vector(&(0..600_000).collect::<Vec<i32>>());
        let deflated = miniz_oxide::deflate::compress_to_vec(storage.bytes(), 1);
        let views: [(&[usize], &[u64], u64); 6] = [
            (&[70, 90], &[1, 70], 590_000),
            (&[600, 9], &[1, 60_000], 5),
            (&[9, 5, 7, 11], &[385, 1, 55, 5], 300_000),
            (&[3, 2000, 2], &[0, 1, 1], 7),
            (&[1, 40, 40], &[u64::MAX, 100, 101], 0),
            (&[2, 3000], &[3000, 1], 400_000),
        ];
        for deflated_len in [None, Some(deflated.len() as u64)] {
            let files =
                MemoryFiles::new(deflated_len.map_or(storage.bytes(), |_| &deflated).to_vec());
            let stored = Stored {
                deflated_len,
                ..Stored::plain(String::new(), Origin::Model, 0, 2_400_000)
            };
            stored.pending_checksum.set(Some(crc32fast::hash(storage.bytes())));
            let stored = Rc::new(stored);
            for (dims, strides, offset) in views {
                let weight =
                    Weight::new(stored.clone(), DType::I32, dims.into(), strides.into(), offset)
                        .unwrap();
                let job = Job::new(files.environment(), async |host| {
                    Constant::Lazy(Rc::new(weight)).load(&host).await
                });
                let strides: Vec<isize> = strides.iter().map(|&stride| stride as isize).collect();
                assert!(
                    files.finish(job).unwrap().0
                        == storage.strided(dims, &strides, offset as usize).unwrap()
                );
            }
        }
    }
}
