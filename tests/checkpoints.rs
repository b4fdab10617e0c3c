//! Files with weights but no graph.
#![cfg(not(target_family = "wasm"))]

use lowtorch::api::{self, ReadOptions, Size, ValueInfo};
use lowtorch::error::{Code, Result};
use lowtorch::host::MemoryFiles;
use lowtorch::tensor::DType;

const FILES: [&str; 4] = ["state_dict.pth", "legacy.pth", "pickled_module.pt", "weights.safetensors"];

fn read(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/samples/not-models/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn weights(file: Vec<u8>) -> Result<Vec<ValueInfo>> {
    let files = MemoryFiles::new(file);
    Ok(files.finish(api::inspect(files.environment(), ReadOptions::default(), Default::default()))?.0.weights)
}

#[test]
fn every_format_lists_the_same_tensors() {
    let [first, others @ ..] = FILES.map(|name| weights(read(name)).unwrap());
    let dims = vec![Size::Fixed(5), Size::Fixed(64)];
    assert_eq!((first.len(), &first[7]), (9, &ValueInfo { name: "head.weight".into(), dtype: DType::F32, dims }));
    for other in others {
        assert!(other.len() == 9 && first.iter().all(|weight| other.contains(weight)), "{other:?}");
    }
}

#[test]
fn a_cut_off_checkpoint_is_damaged() {
    for name in FILES {
        assert_eq!(weights(read(name)[..300].to_vec()).unwrap_err().code(), Code::Damaged, "{name}");
    }
}
