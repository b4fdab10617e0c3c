//! Zip archives as lists of entries.

use std::io::Write;

use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter};

pub type Entry = (String, Vec<u8>);

/// `None` unless the file is a readable archive.
pub fn unpack(file: &[u8]) -> Option<Vec<Entry>> {
    let archive = ZipArchive::from_slice(file).ok()?;
    let (mut records, mut entries) = (archive.entries(), Vec::new());
    while let Some(record) = records.next_entry().ok()? {
        let data = archive.get_entry(record.wayfinder()).ok()?.data();
        let bytes = match record.compression_method() {
            CompressionMethod::DEFLATE => miniz_oxide::inflate::decompress_to_vec(data).ok()?,
            _ => data.to_vec(),
        };
        entries.push((String::from_utf8_lossy(record.file_path().as_ref()).into_owned(), bytes));
    }
    Some(entries)
}

pub fn pack(entries: &[Entry]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut archive = ZipArchiveWriter::new(&mut file);
    for (name, bytes) in entries {
        let (mut entry, config) = archive.new_file(name.as_str()).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(bytes).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    file
}

/// The archive with other bytes in the first entry whose name has this ending.
pub fn with_entry(file: &[u8], ending: &str, change: impl FnOnce(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut entries = unpack(file).unwrap();
    let (_, bytes) = entries.iter_mut().find(|(name, _)| name.ends_with(ending)).unwrap();
    *bytes = change(bytes);
    pack(&entries)
}
