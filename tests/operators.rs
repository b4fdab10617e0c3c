//! Replays what `record/operators.py` recorded from PyTorch.
#![cfg(not(target_family = "wasm"))]

#[path = "support/frames.rs"]
mod frames;

use std::collections::BTreeSet;

use frames::{Array, Blobs};
use lowtorch::lower::coverage;
use lowtorch::tensor::{DType, Tensor};
use serde::Deserialize;

#[derive(Deserialize)]
struct Wanted {
    array: Array,
    /// Otherwise, only the type and the shape count.
    definite: bool,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    opset: i64,
    model: Array,
    runs: Vec<Vec<Array>>,
    wanted: Vec<Vec<Wanted>>,
}

fn recorded() -> Vec<(Case, Blobs)> {
    let packed = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/operators.zlib")).unwrap();
    let bytes = miniz_oxide::inflate::decompress_to_vec_zlib(&packed).unwrap();
    let mut rest = &bytes[..];
    std::iter::from_fn(|| frames::read_frame(&mut rest)).collect()
}

/// "Matches", as `docs/development.md` defines it.
fn compare(got: &Tensor, want: &Tensor, is_definite: bool) -> Result<(), String> {
    if (got.dtype(), got.dims()) != (want.dtype(), want.dims()) {
        return Err(format!("is {got:?}, not {want:?}"));
    }
    if !is_definite || got == want {
        return Ok(());
    }
    let (actual, wanted) = (got.to_f64s(), want.to_f64s());
    if !want.dtype().is_float() {
        return Err(format!("is {actual:?}, not {wanted:?}"));
    }
    let mut sizes: Vec<f64> = wanted.iter().filter(|value| value.is_finite()).map(|value| value.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let median = sizes.get(sizes.len() / 2).map_or(0.0, |upper| (upper + sizes[(sizes.len() - 1) / 2]) / 2.0);
    let relative = if want.dtype() == DType::F16 { 1e-2 } else { 1e-3 };
    let is_close = |got: f64, want: f64| match want.is_finite() {
        true => (got - want).abs() <= relative * (want.abs() + median) + 1e-5,
        false => got == want || (got.is_nan() && want.is_nan()),
    };
    match (0..wanted.len()).find(|&at| !is_close(actual[at], wanted[at])) {
        Some(at) => Err(format!("at {at} is {}, not {}", actual[at], wanted[at])),
        None => Ok(()),
    }
}

fn replay(case: &Case, blobs: &Blobs) -> Result<(), String> {
    let pt2 = &blobs[case.model.blob];
    let onnx = frames::convert(pt2, case.opset).map_err(|error| format!("convert: {error}"))?;
    for (format, model) in [(".pt2", pt2), (".onnx", &onnx)] {
        let (_, runs) = frames::execute(model, &case.runs, blobs).map_err(|error| format!("{format}: {error}"))?;
        for (outputs, wanted) in runs.iter().zip(&case.wanted) {
            if outputs.len() != wanted.len() {
                return Err(format!("{format}: {} outputs, not {}", outputs.len(), wanted.len()));
            }
            for (index, (got, want)) in outputs.iter().zip(wanted).enumerate() {
                compare(got, &want.array.tensor(blobs), want.definite)
                    .map_err(|mismatch| format!("{format}: output {index} {mismatch}"))?;
            }
        }
    }
    Ok(())
}

#[test]
fn recorded_cases_match_pytorch() {
    let failure = |(case, blobs): &(Case, Blobs)| replay(case, blobs).err().map(|why| format!("{}: {why}", case.name));
    let failures: Vec<String> = recorded().iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_rule_has_a_recorded_case() {
    for (case, blobs) in recorded() {
        frames::convert(&blobs[case.model.blob], case.opset).expect(&case.name);
    }
    let called: BTreeSet<String> = coverage::take_called().into_iter().collect();
    let mut bare = coverage::rules();
    bare.retain(|labels| !labels.iter().any(|label| called.contains(label)));
    assert!(bare.is_empty(), "no recorded case calls {bare:?}. docs/development.md says how to record them");
}

#[test]
fn the_comparison_can_fail() {
    let want = Tensor::vector(&[0.0, 10.0, -100.0, f32::NAN]);
    let check = |got: [f32; 4]| compare(&Tensor::vector(&got), &want, true).is_ok();
    assert!(check([0.0099, 10.0199, -100.109, f32::NAN]));
    assert!(!check([0.0102, 10.0, -100.0, f32::NAN]));
    assert!(!check([f32::NAN, 10.0, -100.0, f32::NAN]));
    assert!(!check([0.0, 10.0, -100.0, 0.0]));
    assert!(compare(&want.reshaped(&[2, 2]).unwrap(), &want, false).is_err());
    assert!(compare(&Tensor::scalar(100_001i64), &Tensor::scalar(100_000i64), true).is_err());
}
