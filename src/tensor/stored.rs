//! A run of bytes in the source file, read in pieces, inflated and checksummed on the way.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::checksum::Checksum;
use super::inflate::{Inflater, Marks};
use crate::buffer::Buffer;
use crate::error::{Result, bail, ensure};
use crate::host::Host;

/// Large enough to hide the cost of a request, and small enough to stay in the cache between its
/// uses.
pub const PIECE_BYTES: u64 = 1 << 20;
const ZIP_HEADER_BYTES: u64 = 30;

#[derive(Clone)]
pub enum Origin {
    Model,
    /// A file of weights, by the name that the model gives it.
    External(Rc<str>),
    /// An archive inside an archive that was zipped again.
    Inflated(Rc<Stored>),
}

impl Origin {
    pub async fn read(&self, host: &Host, offset: u64, length: u64) -> Result<Buffer> {
        match self {
            Origin::Model => host.read(offset, length).await,
            Origin::External(location) => host.read_external(location, offset, length).await,
            Origin::Inflated(archive) => Box::pin(archive.read_range(host, offset, length)).await,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Start {
    At(u64),
    /// Only the header at this offset tells its own length. It is read with the data, since over a
    /// network each read is a round trip.
    AfterZipHeader(u64),
}

pub struct Stored {
    /// What messages call it.
    pub label: String,
    pub origin: Origin,
    pub start: Cell<Start>,
    /// After inflating.
    pub len: u64,
    /// The size in the file, if the bytes are deflated.
    pub deflated_len: Option<u64>,
    /// The CRC-32 that is still to be checked. Cleared once it has been, so that views of one
    /// storage check it once.
    pub pending_checksum: Cell<Option<u32>>,
    pub marks: RefCell<Marks>,
}

impl Stored {
    pub fn plain(label: String, origin: Origin, offset: u64, len: u64) -> Self {
        Stored {
            label,
            origin,
            start: Cell::new(Start::At(offset)),
            len,
            deflated_len: None,
            pending_checksum: Cell::new(None),
            marks: RefCell::default(),
        }
    }

    pub async fn offset(&self, host: &Host) -> Result<u64> {
        let offset = match self.start.get() {
            Start::At(offset) => offset,
            Start::AfterZipHeader(at) => {
                match self.origin.read(host, at, ZIP_HEADER_BYTES).await?[..] {
                    [b'P', b'K', 3, 4, .., name_0, name_1, extra_0, extra_1] => {
                        let lengths = [[name_0, name_1], [extra_0, extra_1]]
                            .map(u16::from_le_bytes)
                            .map(u64::from);
                        at + ZIP_HEADER_BYTES + lengths[0] + lengths[1]
                    }
                    _ => bail!(Damaged, "the header of {} is corrupt", self.label),
                }
            }
        };
        self.start.set(Start::At(offset));
        Ok(offset)
    }

    pub async fn read_all(&self, host: &Host) -> Result<Buffer> {
        self.read_range(host, 0, self.len).await
    }

    pub async fn read_range(&self, host: &Host, start: u64, length: u64) -> Result<Buffer> {
        let mut reader = Reader::new(self);
        reader.seek(host, start).await?;
        let bytes = if length <= PIECE_BYTES {
            reader.next(host, length).await?
        } else {
            let mut bytes = Buffer::zeroed(length)?;
            for piece in bytes.chunks_mut(PIECE_BYTES as usize) {
                piece.copy_from_slice(&reader.next(host, piece.len() as u64).await?);
            }
            bytes
        };
        reader.finish(host).await?;
        Ok(bytes)
    }
}

/// Reads a `Stored`, best from front to back.
pub struct Reader<'a> {
    stored: &'a Stored,
    position: u64,
    checksum: Option<Checksum>,
    inflater: Option<Inflater>,
}

impl<'a> Reader<'a> {
    pub fn new(stored: &'a Stored) -> Self {
        let inflater = stored.deflated_len.map(|len| Inflater::before(stored, len, 0).1);
        let checksum = stored.pending_checksum.get().map(|_| Checksum::default());
        Reader { stored, position: 0, checksum, inflater }
    }

    pub async fn next(&mut self, host: &Host, length: u64) -> Result<Buffer> {
        let Stored { label, origin, len, .. } = self.stored;
        ensure!(self.position.saturating_add(length) <= *len, Damaged, "{label} is too short");
        host.pause().await;
        let bytes = match &mut self.inflater {
            Some(inflater) => inflater.next(host, self.stored, length).await?,
            None => {
                origin
                    .read(
                        host,
                        self.stored.offset(host).await?.saturating_add(self.position),
                        length,
                    )
                    .await?
            }
        };
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&bytes);
        }
        self.position += length;
        Ok(bytes)
    }

    pub async fn seek(&mut self, host: &Host, position: u64) -> Result<()> {
        if position < self.position {
            std::mem::replace(self, Reader::new(self.stored)).finish(host).await?;
            self.checksum = None;
        }
        if let Some(len) =
            self.stored.deflated_len.filter(|_| self.checksum.is_none() && position > self.position)
        {
            let (at, inflater) = Inflater::before(self.stored, len, position);
            if at > self.position {
                (self.position, self.inflater) = (at, Some(inflater));
            }
        }
        self.skip_to(host, position).await
    }

    async fn skip_to(&mut self, host: &Host, end: u64) -> Result<()> {
        while self.position < end && (self.checksum.is_some() || self.inflater.is_some()) {
            self.next(host, PIECE_BYTES.min(end - self.position)).await?;
            self.inflater.iter().for_each(|inflater| inflater.pass(self.stored, self.position));
        }
        self.position = end;
        Ok(())
    }

    /// Reads whatever the checksum still needs, and checks it.
    pub async fn finish(mut self, host: &Host) -> Result<()> {
        if let Some(expected) = self.stored.pending_checksum.get() {
            self.skip_to(host, self.stored.len).await?;
            let matches = self.checksum.is_some_and(|checksum| checksum.value() == expected);
            ensure!(matches, Damaged, "the checksum of {} is wrong", self.stored.label);
            self.stored.pending_checksum.set(None);
        }
        self.inflater.into_iter().for_each(|inflater| inflater.stop(self.stored, self.position));
        Ok(())
    }
}
