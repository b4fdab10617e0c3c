//! Replays what `record/operators.py` recorded from PyTorch, and `record/onnx_cases.py` from
//! onnxruntime.
#![cfg(not(target_family = "wasm"))]

#[path = "support/frames.rs"]
mod frames;

use std::collections::BTreeSet;

use frames::{Array, Blobs};
use lowtorch::api::ReadOptions;
use lowtorch::error::Code;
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
    #[serde(default)]
    least_opset: i64,
    model: Array,
    #[serde(flatten)]
    read: ReadOptions,
    #[serde(default)]
    keeps_state: bool,
    /// The code of the error that converting it gives, and then parts of the message.
    #[serde(default)]
    refusal: Vec<String>,
    runs: Vec<Vec<Array>>,
    wanted: Vec<Vec<Wanted>>,
}

fn recorded(name: &str) -> Vec<(Case, Blobs)> {
    let packed =
        std::fs::read(format!("{}/tests/fixtures/{name}.zlib", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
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
    let mut sizes: Vec<f64> =
        wanted.iter().filter(|value| value.is_finite()).map(|value| value.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let median = sizes
        .get(sizes.len() / 2)
        .map_or(0.0, |upper| (upper + sizes[(sizes.len() - 1) / 2]) / 2.0);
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

fn replay(model: &[u8], read: &ReadOptions, case: &Case, blobs: &Blobs) -> Result<(), String> {
    let (_, runs) = frames::execute(model, read, &case.runs, case.keeps_state, blobs)
        .map_err(|error| error.to_string())?;
    for (outputs, wanted) in runs.iter().zip(&case.wanted) {
        if outputs.len() != wanted.len() {
            return Err(format!("{} outputs, not {}", outputs.len(), wanted.len()));
        }
        for (index, (got, want)) in outputs.iter().zip(wanted).enumerate() {
            compare(got, &want.array.tensor(blobs), want.definite)
                .map_err(|mismatch| format!("output {index} {mismatch}"))?;
        }
    }
    Ok(())
}

/// Every case must pass. Gives how many there are.
fn check_all(fixture: &str, mut check: impl FnMut(&Case, &Blobs) -> Result<(), String>) -> usize {
    let cases = recorded(fixture);
    let failure = |(case, blobs): &(Case, Blobs)| {
        check(case, blobs).err().map(|why| format!("{}: {why}", case.name))
    };
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    cases.len()
}

/// The rules that the cases call which convert at `opset`, or else at their own. One may be
/// refused, but not be wrong.
fn convert_all(opset: Option<i64>) -> BTreeSet<String> {
    let mut called = BTreeSet::new();
    check_all("operators", |case, blobs| {
        coverage::take_called();
        match frames::convert(
            &blobs[case.model.blob],
            &case.read,
            opset.unwrap_or(case.opset).max(case.least_opset),
        ) {
            Err(error)
                if error.code() == Code::OpsetTooLow && opset.is_some_and(|opset| opset < 18) =>
            {
                Ok(())
            }
            Err(error) => Err(error.to_string()),
            Ok(onnx) => {
                called.extend(coverage::take_called());
                replay(&onnx, &ReadOptions::default(), case, blobs)
            }
        }
    });
    called
}

fn assert_has_required(opset: i64, called: &BTreeSet<String>) {
    let mut lists = include_str!("fixtures/required-operators.txt").split("\n\n");
    let required = lists.find_map(|list| list.strip_prefix(&format!("{opset} "))).unwrap();
    let names: BTreeSet<&str> =
        called.iter().filter_map(|label| label.split(['.', ' ']).next()).collect();
    let is_tested =
        |name: &&str| names.contains(name) || names.contains(name.trim_end_matches('_'));
    let untested: Vec<&str> = required.split_whitespace().filter(|name| !is_tested(name)).collect();
    assert!(untested.is_empty(), "no recorded case converts {untested:?} at opset {opset}");
}

#[test]
fn recorded_cases_match_pytorch() {
    assert!(
        check_all("operators", |case, blobs| replay(
            &blobs[case.model.blob],
            &case.read,
            case,
            blobs
        )) > 0
    );
}

#[test]
fn every_rule_has_a_recorded_case_that_matches_as_onnx() {
    let (called, mut bare) = (convert_all(None), coverage::rules());
    bare.retain(|labels| !labels.iter().any(|label| called.contains(label)));
    assert!(
        bare.is_empty(),
        "no recorded case calls {bare:?}. docs/development.md says how to record them"
    );
    assert_has_required(18, &called);
}

// A test for each old opset, so that they run side by side.
#[test]
fn opset_8_matches_and_has_its_required_operators() {
    assert_has_required(8, &convert_all(Some(8)));
}

#[test]
fn opset_11_matches_and_has_its_required_operators() {
    assert_has_required(11, &convert_all(Some(11)));
}

#[test]
fn opset_12_matches_and_has_its_required_operators() {
    assert_has_required(12, &convert_all(Some(12)));
}

#[test]
fn new_opsets_match() {
    assert!(!convert_all(Some(23)).is_empty() && !convert_all(Some(29)).is_empty());
}

#[test]
fn quantised_weights_stay_small_behind_dequantize_linear() {
    const WEIGHTS: usize = 144 * 512;
    let cases = recorded("operators");
    // Four bits also need a scale and a zero point for each group of 16.
    let forms = [("int8_weights", 11, 9), ("float_weights", 18, 9), ("int4_weights", 21, 7)];
    for (name, opset, most_bits) in forms.into_iter().chain([("float8_weights", 19, 9)]) {
        let name = format!("cases/quantized_exports.large_{name}/0");
        let (case, blobs) = cases.iter().find(|(case, _)| case.name == name).unwrap();
        let onnx = frames::convert(&blobs[case.model.blob], &case.read, opset).unwrap();
        assert!(onnx.len() * 8 < WEIGHTS * most_bits, "{name} takes {} bytes", onnx.len());
        let text = String::from_utf8_lossy(&onnx);
        assert!(text.contains("DequantizeLinear") && !text.contains("Round"), "{name}");
    }
}

#[test]
fn onnx_models_match_as_they_are_and_at_other_opsets() {
    check_onnx_models("onnx");
}

#[test]
fn operators_of_other_domains_match_as_they_are_and_as_standard_onnx() {
    check_onnx_models("extensions");
}

fn check_onnx_models(fixture: &str) {
    let mut converted = 0;
    let count = check_all(fixture, |case, blobs| {
        replay(&blobs[case.model.blob], &case.read, case, blobs)?;
        [11, 18, 25].into_iter().try_for_each(|opset| {
            match frames::convert(&blobs[case.model.blob], &case.read, opset) {
                Err(error) if matches!(error.code(), Code::OpsetTooLow | Code::Undecided) => Ok(()),
                onnx => {
                    converted += 1;
                    replay(
                        &onnx.map_err(|error| error.to_string())?,
                        &ReadOptions::default(),
                        case,
                        blobs,
                    )
                    .map_err(|why| format!("at {opset}: {why}"))
                }
            }
        })
    });
    assert!(converted > count * 5 / 2, "only {converted} conversions of {count} models");
}

#[test]
fn scripted_modules_match_pytorch_or_are_refused_with_a_reason() {
    let count = check_all("scripted", |case, blobs| {
        let model = &blobs[case.model.blob];
        let convert = |opset| {
            frames::convert(model, &case.read, opset)
                .map_err(|error| format!("{}: {error}", error.code().name()))
        };
        if !case.refusal.is_empty() {
            let message = convert(18).err().ok_or("it converts")?;
            return if case.refusal.iter().all(|part| message.contains(part)) {
                Ok(())
            } else {
                Err(message)
            };
        }
        replay(model, &case.read, case, blobs)?;
        [11, 18]
            .into_iter()
            .try_for_each(|opset| replay(&convert(opset)?, &ReadOptions::default(), case, blobs))
    });
    assert!(count > 0);
}

#[test]
fn torchscript_operators_are_listed() {
    let listed = lowtorch::api::operators();
    let on_lists = ["Delete", "__getitem__", "_set_item", "append", "insert", "len", "pop"]
        .map(|name| format!("aten::{name}"));
    let structural =
        ["ConstantChunk", "ListConstruct", "If", "Loop"].map(|name| format!("prim::{name}"));
    assert_eq!(on_lists.iter().chain(&structural).find(|name| !listed.contains(name)), None);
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
