//! The CRC-32 of a zip entry.

use std::sync::LazyLock;

use crc::{CRC_32_ISO_HDLC, Crc, Table};
use crc32fast::Hasher;

use crate::kernels::parallel_rows;

const PART_BYTES: usize = 1 << 17;

/// crc32fast only joins the parts, since its tables would add 16 kB to the download. These are
/// computed when they are first needed.
static TABLES: LazyLock<Crc<u32, Table<16>>> =
    LazyLock::new(|| Crc::<u32, Table<16>>::new(std::hint::black_box(&CRC_32_ISO_HDLC)));

#[derive(Default)]
pub struct Checksum(Hasher);

impl Checksum {
    /// Each thread takes some parts of `bytes`.
    pub fn update(&mut self, bytes: &[u8]) {
        let tables = &*TABLES;
        let mut sums = vec![0; bytes.len().div_ceil(PART_BYTES)];
        parallel_rows(&mut sums, 1, 4 * PART_BYTES, &|first, sums| {
            let pairs = sums.iter_mut().zip(bytes.chunks(PART_BYTES).skip(first));
            pairs.for_each(|(sum, part)| *sum = tables.checksum(part));
        });
        for (sum, part) in sums.into_iter().zip(bytes.chunks(PART_BYTES)) {
            self.0.combine(&Hasher::new_with_initial_len(sum, part.len() as u64));
        }
    }

    pub fn value(self) -> u32 {
        self.0.finalize()
    }
}
