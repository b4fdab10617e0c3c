//! Files with weights but no graph.
#![cfg(not(target_family = "wasm"))]

#[path = "support/damage/mod.rs"]
#[allow(dead_code, reason = "shared with other tests and the fuzz targets")]
mod damage;
#[path = "support/frames.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod frames;

use lowtorch::api::{self, ReadOptions, Size, ValueInfo};
use lowtorch::error::{Code, Result};
use lowtorch::host::MemoryFiles;
use lowtorch::tensor::DType;

const FILES: [&str; 4] =
    ["state_dict.pth", "legacy.pth", "pickled_module.pt", "weights.safetensors"];

fn read(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/tests/fixtures/samples/not-models/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn weights(file: Vec<u8>) -> Result<Vec<ValueInfo>> {
    let files = MemoryFiles::new(file);
    Ok(files
        .finish(api::inspect(files.environment(), ReadOptions::default(), Default::default()))?
        .0
        .weights)
}

#[test]
fn every_format_lists_the_same_tensors() {
    let [first, others @ ..] = FILES.map(|name| weights(read(name)).unwrap());
    let dims = vec![Size::Fixed(5), Size::Fixed(64)];
    assert_eq!(
        (first.len(), &first[7]),
        (9, &ValueInfo { name: "head.weight".into(), dtype: DType::F32, dims })
    );
    for other in others {
        assert!(other.len() == 9 && first.iter().all(|weight| other.contains(weight)), "{other:?}");
    }
}

#[test]
fn a_cut_off_checkpoint_is_damaged() {
    for name in FILES {
        assert_eq!(
            weights(read(name)[..300].to_vec()).unwrap_err().code(),
            Code::Damaged,
            "{name}"
        );
    }
}

fn safetensors(shape: &[u64]) -> Vec<u8> {
    let header = format!(r#"{{"w":{{"dtype":"U8","shape":{shape:?},"data_offsets":[0,1]}}}}"#);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[7]].concat()
}

/// The error that reading the values gives.
fn scan(file: Vec<u8>) -> Option<Code> {
    let files = MemoryFiles::new(file);
    files
        .finish(api::inspect_weights(files.environment(), Default::default()))
        .err()
        .map(|error| error.code())
}

#[test]
fn shapes_have_the_limits_of_any_model() {
    assert_eq!(scan(safetensors(&[1; 64])), None);
    assert_eq!(scan(safetensors(&[1; 65])), Some(Code::Limit));
    assert_eq!(scan(safetensors(&[0, 1 << 32])), Some(Code::Limit));
}

#[test]
fn an_old_pickle_has_the_limit_of_any_other() {
    let (magic, length) = (&read("legacy.pth")[..15], 65u32 << 20);
    let file =
        [magic, b"N.N.X", &length.to_le_bytes(), &vec![b' '; length as usize], b"."].concat();
    assert_eq!(weights(file).unwrap_err().code(), Code::Limit);
}

/// A checkpoint of one float, which is rebuilt with these further arguments.
fn zipped(arguments: &[u8], byte_order: &str) -> Vec<u8> {
    let start =
        b"ctorch._utils\n_rebuild_tensor_v2\n((U\x01sctorch\nFloatStorage\nU\x010tQK\x00K\x01\x85K\x01\x85\x89}";
    let pickle = [start, arguments, b"tR."].concat();
    let entries =
        [("m/data.pkl", pickle), ("m/data/0", vec![0; 4]), ("m/byteorder", byte_order.into())];
    damage::archive::pack(&entries.map(|(name, bytes)| (name.to_owned(), bytes)))
}

#[test]
fn bytes_that_are_not_the_values_are_listed_but_not_read() {
    assert_eq!(scan(zipped(b"", "little")), None);
    for file in [zipped(b"", "big"), zipped(b"}U\x03neg\x88s", "little")] {
        assert_eq!(
            (weights(file.clone()).unwrap().len(), scan(file)),
            (1, Some(Code::Unsupported))
        );
    }
}
