//! The sound files that damage starts from. All come from our fixtures.

use std::path::Path;

use lowtorch::api::ReadOptions;
use serde_json::Value;

use super::archive::{pack, unpack};
use crate::frames;

/// An entry that lowtorch does not read. It holds the options of a model that needs some, so that
/// one file says it all.
const OPTIONS: &str = "extra/options.json";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pt2,
    TorchScript,
    Onnx,
    Other,
}

fn kind_of(file: &[u8]) -> Kind {
    let has = |ending| {
        unpack(file).is_some_and(|entries| entries.iter().any(|(name, _)| name.ends_with(ending)))
    };
    match file.first() {
        Some(8) => Kind::Onnx,
        _ if has(".py") => Kind::TorchScript,
        _ if has(".json") => Kind::Pt2,
        _ => Kind::Other,
    }
}

pub fn options_of(file: &[u8]) -> ReadOptions {
    let entry = unpack(file).into_iter().flatten().find(|(name, _)| name.ends_with(OPTIONS));
    entry.and_then(|(_, json)| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

fn with_options(file: Vec<u8>, case: &Value) -> Vec<u8> {
    let Some(mut entries) = unpack(&file).filter(|_| case["inputs"].is_array()) else {
        return file;
    };
    let root = entries[0].0.split('/').next().unwrap().to_owned();
    let options = serde_json::json!({ "inputs": case["inputs"], "method": case["method"] });
    entries.push((format!("{root}/{OPTIONS}"), options.to_string().into_bytes()));
    pack(&entries)
}

/// The sample files of every release of PyTorch, and the files that are no models.
pub fn samples(fixtures: &Path) -> Vec<Vec<u8>> {
    let list = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders = list(&fixtures.join("samples")).filter(|path| path.is_dir());
    let mut paths: Vec<_> =
        folders.flat_map(|folder| list(&folder)).chain(list(&fixtures.join("api"))).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending != "json" && ending != "gz"));
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

/// The samples and the recorded cases, which reach every rule.
pub fn of_kind(fixtures: &Path, kind: Kind) -> Vec<Vec<u8>> {
    let mut files = samples(fixtures);
    for name in ["operators.zlib", "scripted.zlib", "onnx.zlib", "extensions.zlib"] {
        let bytes = miniz_oxide::inflate::decompress_to_vec_zlib(
            &std::fs::read(fixtures.join(name)).unwrap(),
        )
        .unwrap();
        let mut rest = &bytes[..];
        while let Some((case, mut blobs)) = frames::read_frame::<Value>(&mut rest) {
            files.push(with_options(
                blobs.swap_remove(case["model"]["blob"].as_u64().unwrap() as usize),
                &case,
            ));
        }
    }
    files.retain(|file| kind_of(file) == kind);
    files
}

/// Those that convert, each at one of several opsets.
pub fn as_onnx(files: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let opsets = [9, 11, 13, 18, 23].into_iter().cycle();
    files
        .iter()
        .zip(opsets)
        .flat_map(|(file, opset)| frames::convert(file, &options_of(file), opset))
        .collect()
}
