//! One small file for each kind of fault that fuzzing or an audit has shown.
#![cfg(not(target_family = "wasm"))]

#[path = "support/damage/mod.rs"]
#[allow(dead_code, reason = "shared with other tests and the fuzz targets")]
mod damage;
#[path = "support/frames.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod frames;

use damage::protobuf::{Content, Field, encode};
use damage::returning;
use lowtorch::error::{Code, Result};
use lowtorch::tensor::Tensor;

fn run(file: &[u8]) -> Result<Tensor> {
    Ok(frames::execute(file, &Default::default(), &[Vec::new()], false, &Vec::new())?.1.remove(0).remove(0))
}

fn text(tag: u32, text: &str) -> Field {
    (tag, Content::Bytes(text.into()))
}

fn message(tag: u32, fields: &[Field]) -> Field {
    (tag, Content::Bytes(encode(fields)))
}

fn model(graph: &[Field]) -> Vec<u8> {
    encode(&[(1, Content::Number(8)), message(7, graph), message(8, &[(2, Content::Number(20))])])
}

/// An ONNX file that applies an operator to random numbers of these shapes, which are not folded.
fn applying(operator: &str, shapes: &[&[i64]]) -> Vec<u8> {
    let (mut graph, mut node) = (vec![message(12, &[text(1, "y")])], vec![text(2, "y"), text(4, operator)]);
    for (position, shape) in shapes.iter().enumerate() {
        let sizes = shape.iter().map(|&size| (8, Content::Number(size)));
        let attribute: Vec<_> = sizes.chain([text(1, "shape"), (20, Content::Number(7))]).collect();
        graph.push(message(1, &[text(2, &position.to_string()), text(4, "RandomUniform"), message(5, &attribute)]));
        node.push(text(1, &position.to_string()));
    }
    graph.push(message(1, &node));
    model(&graph)
}

#[test]
fn a_result_may_be_empty_and_of_a_size_that_the_data_decides() {
    assert_eq!(run(&applying("NonZero", &[&[]])).unwrap().dims(), [0, 1]);
}

#[test]
fn an_empty_tensor_cannot_have_absurd_other_sizes() {
    let error = run(&returning("torch.reshape(torch.rand([0]), [0, 65536, 65536])")).unwrap_err();
    assert_eq!(error.code(), Code::Limit, "{error}");
}

#[test]
fn a_window_far_wider_than_its_input_takes_no_time() {
    for (dtype, axes) in [(6, 2), (7, 3)] {
        let [input, kernel, padding] = [8, 16_000_001, 8_000_000].map(|size| vec![size; axes]);
        let ones = format!("torch.to(torch.ones({:?}), {dtype})", [vec![1, 4], input].concat());
        let pooled = run(&returning(&format!("torch.max_pool{axes}d({ones}, {kernel:?}, [1], {padding:?})"))).unwrap();
        assert!(pooled.len() == 4 << (3 * axes) && pooled.to_f64s().iter().all(|&value| value == 1.0));
    }
}

/// A session that is planned late shows the sizes that the file states, and JavaScript's numbers end at 2^53.
#[test]
fn a_stated_size_is_checked_before_the_shapes_are_known() {
    let input = |name, shape: &[Field]| {
        let kind = [&[(1, Content::Number(1))], shape].concat();
        message(11, &[text(1, name), message(2, &[message(1, &kind)])])
    };
    let huge = message(2, &[message(1, &[(1, Content::Number(1 << 62))])]);
    let error = run(&model(&[input("any", &[]), input("huge", &[huge])])).unwrap_err();
    assert_eq!(error.code(), Code::Limit, "{error}");
}

#[test]
fn a_grid_of_many_axes_is_refused() {
    let error = run(&applying("GridSample", &[&[1; 40], &[&[1; 39][..], &[38]].concat()])).unwrap_err();
    assert_eq!(error.code(), Code::Limit, "{error}");
}
