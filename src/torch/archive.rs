//! The zip archives that PyTorch writes, read by byte range.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use rawzip::{CompressionMethod, ReaderAt, ZipArchiveEntryWayfinder, ZipLocator};

use super::pt2::FLAT_PROGRAM;
use crate::buffer::Buffer;
use crate::error::{Result, bail, ensure, error};
use crate::host::Host;
use crate::kernels::{Checkpoint, checkpoint};
use crate::sorting::{inserted, sort_by};
use crate::tensor::{Origin, Start, Stored};

const MAX_ENTRIES: u64 = 1_000_000;
/// Deflate spends at least 2 bits on 258 bytes.
const GREATEST_DEFLATE_RATIO: u64 = 1032;
/// Entries that are parsed, unlike weights, are held whole. All of them may take this much, and 250
/// times their size in the file. Real ones shrink by less than 100.
const FREE_PARSED_BYTES: u64 = 16 << 20;
const MAX_PARSED_RATIO: u64 = 250;
pub(super) const MAX_PICKLE_MB: u64 = 64;

/// The parts of the file that have been fetched. rawzip reads synchronously, so a read outside them
/// fails and is noted, and the caller fetches that part and tries again.
#[derive(Default)]
struct Fetched {
    parts: RefCell<BTreeMap<u64, Buffer>>,
    wanted: Cell<Option<u64>>,
    len: u64,
}

impl ReaderAt for Fetched {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.len {
            return Ok(0);
        }
        let parts = self.parts.borrow();
        let part = parts
            .range(..=offset)
            .next_back()
            .filter(|(start, part)| offset - *start < part.len() as u64);
        let Some((start, part)) = part else {
            self.wanted.set(Some(offset));
            return Err(io::ErrorKind::WouldBlock.into());
        };
        io::Read::read(&mut &part[(offset - start) as usize..], into)
    }
}

struct Entry {
    wayfinder: ZipArchiveEntryWayfinder,
    header_offset: u64,
    method: CompressionMethod,
    is_encrypted: bool,
    checksum: u32,
    /// Kept, so that all views of one storage share it.
    stored: RefCell<Option<Rc<Stored>>>,
    _checkpoint: Checkpoint,
}

/// Where an archive's bytes are.
struct Region {
    origin: Origin,
    start: u64,
    fetched: Rc<Fetched>,
}

impl Region {
    /// Repeats `attempt` until it needs nothing more, fetching `length` bytes from wherever it
    /// stopped.
    async fn retry<T>(
        &self,
        host: &Host,
        mut length: u64,
        mut attempt: impl FnMut() -> Result<T, rawzip::Error>,
    ) -> Result<T> {
        loop {
            match (attempt(), self.fetched.wanted.take()) {
                (Ok(result), None) => return Ok(result),
                (Err(cause), None) => {
                    bail!(Damaged, "the zip archive is cut off or corrupt ({cause})")
                }
                (_, Some(offset)) => {
                    let part = self
                        .origin
                        .read(host, self.start + offset, length.min(self.fetched.len - offset))
                        .await?;
                    self.fetched.parts.borrow_mut().insert(offset, part);
                    // Doubling keeps the repeated work linear in the size of a large directory.
                    length = length.saturating_mul(2);
                }
            }
        }
    }
}

pub struct Archive {
    origin: Origin,
    start: u64,
    len: u64,
    entries: BTreeMap<String, Entry>,
    /// How much of `FREE_PARSED_BYTES` is used.
    excess: Cell<u64>,
}

impl Archive {
    pub async fn open(host: &Host, file: &Rc<Stored>) -> Result<Archive> {
        let (origin, start) = match file.deflated_len {
            Some(_) => (Origin::Inflated(file.clone()), 0),
            None => (file.origin.clone(), file.offset(host).await?),
        };
        let region = Region {
            origin,
            start,
            fetched: Rc::new(Fetched { len: file.len, ..Fetched::default() }),
        };
        let mut scratch = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let locate = || {
            ZipLocator::new().locate_in_reader(
                region.fetched.clone(),
                &mut scratch[..1 << 16],
                file.len,
            )
        };
        let mut locate = locate;
        let zip = region.retry(host, 1 << 16, || locate().map_err(|(_, cause)| cause)).await?;
        let check_count = |count| {
            ensure!(
                count <= MAX_ENTRIES,
                Limit,
                "the archive has over {MAX_ENTRIES} entries. Save fewer tensors"
            );
            Ok(())
        };
        check_count(zip.entries_hint())?;
        let list = || {
            let mut records = zip.entries(&mut scratch);
            let mut entries = BTreeMap::new();
            while let Some(record) =
                records.next_entry()?.filter(|_| entries.len() as u64 <= MAX_ENTRIES)
            {
                checkpoint();
                let entry = Entry {
                    wayfinder: record.wayfinder(),
                    header_offset: record.local_header_offset(),
                    method: record.compression_method(),
                    is_encrypted: record.flags().is_encrypted(),
                    checksum: record.crc32(),
                    stored: RefCell::default(),
                    _checkpoint: Checkpoint,
                };
                entries.insert(
                    String::from_utf8_lossy(record.file_path().as_ref()).replace('\\', "/"),
                    entry,
                );
            }
            Ok(entries)
        };
        let entries: BTreeMap<String, Entry> = region.retry(host, 1 << 16, list).await?;
        // A file that has lost its own directory may still show that of an archive inside it. Some
        // tools write a marker of four bytes before the first entry.
        let starts_here =
            entries.is_empty() || entries.values().any(|entry| entry.header_offset <= 4);
        ensure!(starts_here, Damaged, "the zip archive is cut off");
        check_count(entries.len() as u64)?;
        // Entries that share their bytes are how a small archive gets to hold terabytes.
        let taken = entries
            .values()
            .map(|entry| entry.wayfinder.compressed_size_hint())
            .fold(0, u64::saturating_add);
        ensure!(
            taken <= file.len,
            Damaged,
            "the entries of the zip archive overlap, or reach past its end"
        );
        let entries = without_root_folders(entries);
        Ok(Archive {
            origin: region.origin.clone(),
            start,
            len: file.len,
            entries,
            excess: Cell::new(0),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// Finds an entry's bytes without reading them.
    pub fn locate(&self, name: &str) -> Result<Rc<Stored>> {
        checkpoint();
        let entry = self
            .entries
            .get(name)
            .ok_or_else(|| error!(Damaged, "the archive lacks the entry {name}"))?;
        if let Some(stored) = entry.stored.borrow().clone() {
            return Ok(stored);
        }
        let is_deflated = entry.method == CompressionMethod::DEFLATE;
        let is_readable =
            !entry.is_encrypted && (is_deflated || entry.method == CompressionMethod::STORE);
        ensure!(
            is_readable,
            Unsupported,
            "{name} is encrypted or compressed in an unusual way. Use the file as PyTorch saved it"
        );
        let header = entry.header_offset;
        let stored_len = entry.wayfinder.compressed_size_hint();
        ensure!(
            header.saturating_add(stored_len) < self.len,
            Damaged,
            "the entry {name} reaches past the end of the archive"
        );
        let len = if is_deflated { entry.wayfinder.uncompressed_size_hint() } else { stored_len };
        let is_possible = len / GREATEST_DEFLATE_RATIO <= stored_len;
        ensure!(
            is_possible,
            Damaged,
            "the entry {name} cannot inflate from {stored_len} to {len} bytes"
        );
        let stored = Rc::new(Stored {
            label: format!("the entry {name}"),
            origin: self.origin.clone(),
            start: Cell::new(Start::AfterZipHeader(self.start + header)),
            len,
            deflated_len: is_deflated.then_some(stored_len),
            // PyTorch writes 0 when it is told to save without checksums.
            pending_checksum: Cell::new(Some(entry.checksum).filter(|&checksum| checksum != 0)),
            marks: RefCell::default(),
        });
        entry.stored.replace(Some(stored.clone()));
        Ok(stored)
    }

    /// The names and the contents of what was saved as `extra_files`.
    pub async fn extra_files(&self, host: &Host) -> Result<Vec<(String, Buffer)>> {
        let mut files = Vec::new();
        for entry in self.names() {
            if let Some(name) = entry.strip_prefix("extra/").or(entry.strip_prefix("extra_files/"))
            {
                files.push((name.to_owned(), self.read(host, entry).await?));
            }
        }
        sort_by(&mut files, |a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    pub async fn require_little_endian(&self, host: &Host) -> Result<()> {
        ensure!(
            !self.has("byteorder") || self.read(host, "byteorder").await?.starts_with(b"little"),
            Unsupported,
            "the file was saved on a big-endian machine. Save it again on a little-endian one"
        );
        Ok(())
    }

    pub async fn read(&self, host: &Host, name: &str) -> Result<Buffer> {
        let stored = self.locate(name)?;
        let most_mb = if name.ends_with(".json") { 512 } else { MAX_PICKLE_MB };
        ensure!(
            stored.len <= most_mb << 20,
            Limit,
            "{name} is larger than {most_mb} MB. Export a smaller part of the model"
        );
        let in_file = stored.deflated_len.unwrap_or(stored.len).min(host.model_size());
        self.excess.update(|excess| {
            excess + stored.len.saturating_sub(in_file.saturating_mul(MAX_PARSED_RATIO))
        });
        ensure!(
            self.excess.get() <= FREE_PARSED_BYTES,
            Limit,
            "{name} inflates to over {MAX_PARSED_RATIO} times its size. Use the file as PyTorch \
             saved it"
        );
        stored.read_all(host).await
    }
}

/// PyTorch puts everything in a folder named after the file, and zipping it again may add more
/// folders and clutter. The root is the folder of the entry that marks a model. An archive of
/// several models is left as it is.
fn without_root_folders(mut entries: BTreeMap<String, Entry>) -> BTreeMap<String, Entry> {
    let file_name = |name: &str| name.rfind('/').map_or(0, |slash| slash + 1);
    entries.retain(|name, _| !name.ends_with('/') && !name[file_name(name)..].starts_with("._"));
    let split = entries.keys().map(|name| name.split_at(file_name(name)));
    let folders =
        split.filter(|(_, file)| [FLAT_PROGRAM, "archive_format", "data.pkl"].contains(file));
    let root = folders
        .clone()
        .map(|(folder, _)| folder)
        .min_by_key(|folder| folder.len())
        .unwrap_or_default();
    let root = if folders.clone().all(|(folder, _)| folder.starts_with(root)) {
        root.to_owned()
    } else {
        String::new()
    };
    let below_root =
        |(name, entry): (String, Entry)| Some((name.strip_prefix(&root)?.to_owned(), entry));
    inserted(entries.into_iter().inspect(|_| checkpoint()).filter_map(below_root))
}
