//! What the API says about TorchScript files. `operators.rs` checks their results.
#![cfg(not(target_family = "wasm"))]

use lowtorch::api::{self, Format, InputSpec, ReadOptions, Size, WriteOptions};
use lowtorch::error::Code;
use lowtorch::host::MemoryFiles;

fn sample(name: &str) -> MemoryFiles {
    let path = format!("{}/tests/fixtures/samples/torch-2.15/{name}", env!("CARGO_MANIFEST_DIR"));
    MemoryFiles::new(std::fs::read(path).unwrap())
}

fn convert(files: &MemoryFiles, read: ReadOptions) -> lowtorch::error::Result<api::Report> {
    Ok(files.finish(api::convert(files.environment(), read, WriteOptions::default()))?.0)
}

#[test]
fn inspect_needs_no_inputs() {
    let files = sample("loop.scripted.pt");
    let (info, _) = files
        .finish(api::inspect(files.environment(), ReadOptions::default(), Default::default()))
        .unwrap();
    assert_eq!(info.format, Format::TorchScript);
    assert!(info.operators.iter().all(|operator| operator.supported));
    let linear = info.graph.nodes.iter().find(|node| node.operator == "aten::linear").unwrap();
    assert_eq!(linear.module, "layers.0");
    assert!(linear.inputs.contains(&"layers.0.weight".to_owned()));
    assert!(info.weights.iter().any(|weight| weight.name == "layers.1.bias"));
}

#[test]
fn a_trace_gives_its_inputs_and_warns_when_they_change() {
    let files = sample("attention.traced.pt");
    let report = convert(&files, ReadOptions::default()).unwrap();
    assert_eq!(report.inputs[0].dims, [Size::Fixed(2), Size::Fixed(5)]);
    assert_eq!(
        report.outputs.iter().map(|output| &output.name[..]).collect::<Vec<_>>(),
        ["logits", "hidden"]
    );
    assert!(report.warnings.is_empty());
    let spec = InputSpec {
        dims: Some(vec![Size::Fixed(2), Size::Named("n".into())]),
        ..InputSpec::default()
    };
    let report =
        convert(&files, ReadOptions { inputs: Some(vec![spec; 2]), ..ReadOptions::default() })
            .unwrap();
    assert!(report.warnings[0].contains("ids was traced as int64[2, 5]"), "{:?}", report.warnings);
}

#[test]
fn an_unknown_method_lists_the_others() {
    let read = ReadOptions { method: Some("encode".into()), ..ReadOptions::default() };
    let error = convert(&sample("convnet.traced.pt"), read).unwrap_err();
    assert!(
        error.code() == Code::InvalidInput && error.message().contains("\"forward\""),
        "{error}"
    );
}
