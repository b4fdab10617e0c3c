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
use lowtorch::api::{self, Session};
use lowtorch::error::{Code, Result};
use lowtorch::host::{MemoryFiles, Request, Step};
use lowtorch::tensor::{DType, Tensor};

fn run(file: &[u8]) -> Result<Tensor> {
    Ok(frames::execute(file, &Default::default(), &[Vec::new()], false, &Vec::new())?
        .1
        .remove(0)
        .remove(0))
}

fn text(tag: u32, text: &str) -> Field {
    (tag, Content::Bytes(text.into()))
}

fn message(tag: u32, fields: &[Field]) -> Field {
    (tag, Content::Bytes(encode(fields)))
}

fn number(tag: u32, value: i64) -> Field {
    (tag, Content::Number(value))
}

fn model_at(opset: i64, graph: &[Field]) -> Vec<u8> {
    encode(&[number(1, 8), message(7, graph), message(8, &[number(2, opset)])])
}

fn model(graph: &[Field]) -> Vec<u8> {
    model_at(20, graph)
}

/// Commas part the names.
fn node(operator: &str, inputs: &str, outputs: &str, attributes: &[Field]) -> Field {
    let inputs = inputs.split_terminator(',').map(|name| text(1, name));
    let names = inputs.chain(outputs.split(',').map(|name| text(2, name)));
    message(
        1,
        &names.chain([text(4, operator)]).chain(attributes.iter().cloned()).collect::<Vec<_>>(),
    )
}

fn attribute(name: &str, kind: i64, content: &[Field]) -> Field {
    message(5, &[&[text(1, name), number(20, kind)], content].concat())
}

fn int(name: &str, value: i64) -> Field {
    attribute(name, 2, &[number(3, value)])
}

fn ints(name: &str, values: &[i64]) -> Field {
    attribute(name, 7, &values.iter().map(|&value| number(8, value)).collect::<Vec<_>>())
}

fn output(name: &str) -> Field {
    message(12, &[text(1, name)])
}

/// All but the data of a tensor.
fn header(name: &str, dtype: DType, dims: &[usize]) -> Vec<Field> {
    dims.iter()
        .map(|&size| number(1, size as i64))
        .chain([number(2, dtype.onnx_code()), text(8, name)])
        .collect()
}

fn weight(name: &str, value: &Tensor) -> Field {
    message(
        5,
        &[
            header(name, value.dtype(), value.dims()),
            vec![(9, Content::Bytes(value.bytes().into()))],
        ]
        .concat(),
    )
}

fn ones(name: &str, dtype: DType, dims: &[usize]) -> Field {
    weight(name, &Tensor::scalar(1u8).cast(dtype).unwrap().broadcast_to(dims).unwrap())
}

/// An If that gives `y`, from the `z` of either of two equal branches.
fn branching(body: &[Field]) -> [Field; 3] {
    let side = |name| attribute(name, 5, &[message(6, &[body, &[output("z")]].concat())]);
    [
        ones("c", DType::Bool, &[]),
        node("If", "c", "y", &[side("then_branch"), side("else_branch")]),
        output("y"),
    ]
}

fn converted(file: &[u8]) -> Vec<u8> {
    frames::convert(file, &Default::default(), 20).unwrap()
}

fn holds(file: &[u8], operator: &str) -> bool {
    file.windows(operator.len()).any(|part| part == operator.as_bytes())
}

fn assert_refused(file: &[u8], code: Code, part: &str) {
    let error = run(file).expect_err(part);
    assert!(error.code() == code && error.message().contains(part), "{error:?}");
}

/// An ONNX file that applies an operator to random numbers of these shapes, which are not folded.
fn applying(operator: &str, shapes: &[&[i64]]) -> Vec<u8> {
    let (mut graph, mut node) =
        (vec![message(12, &[text(1, "y")])], vec![text(2, "y"), text(4, operator)]);
    for (position, shape) in shapes.iter().enumerate() {
        let sizes = shape.iter().map(|&size| (8, Content::Number(size)));
        let attribute: Vec<_> = sizes.chain([text(1, "shape"), (20, Content::Number(7))]).collect();
        graph.push(message(
            1,
            &[text(2, &position.to_string()), text(4, "RandomUniform"), message(5, &attribute)],
        ));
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
        let pooled = run(&returning(&format!(
            "torch.max_pool{axes}d({ones}, {kernel:?}, [1], {padding:?})"
        )))
        .unwrap();
        assert!(
            pooled.len() == 4 << (3 * axes) && pooled.to_f64s().iter().all(|&value| value == 1.0)
        );
    }
}

/// A session that is planned late shows the sizes that the file states, and JavaScript's numbers
/// end at 2^53.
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
    let error =
        run(&applying("GridSample", &[&[1; 40], &[&[1; 39][..], &[38]].concat()])).unwrap_err();
    assert_eq!(error.code(), Code::Limit, "{error}");
}

/// onnxruntime puts the largest finite number in the place of a missing bound, so float16 would
/// lose its infinities.
#[test]
fn a_clip_with_one_bound_stays_in_float32() {
    let clipping = |inputs| {
        let draw = node("RandomUniform", "", "x", &[ints("shape", &[2]), int("dtype", 10)]);
        let cast = |from, to, code| node("Cast", from, to, &[int("to", code)]);
        let nodes =
            [draw, cast("x", "wide", 1), node("Clip", inputs, "kept", &[]), cast("kept", "y", 10)];
        converted(&model(&[&nodes[..], &[ones("one", DType::F32, &[]), output("y")]].concat()))
    };
    assert!(holds(&clipping("wide,one"), "Cast") && !holds(&clipping("wide,one,one"), "Cast"));
}

#[test]
fn a_subgraph_has_no_undefined_or_sparse_values() {
    let clip = [ones("x", DType::F32, &[]), node("Clip", "x,low", "z", &[])];
    assert_refused(&model(&branching(&clip)), Code::Damaged, "low is used before");
    assert_refused(
        &model(&branching(&[&clip[..], &[message(15, &[])]].concat())),
        Code::Unsupported,
        "sparse",
    );
}

#[test]
fn attributes_are_not_guessed() {
    let list = node("SequenceConstruct", "x", "list", &[]);
    let float = |name| attribute(name, 1, &[(2, Content::Float(1f32.to_le_bytes()))]);
    let file = |opset, last| {
        model_at(opset, &[ones("x", DType::F32, &[1, 1]), list.clone(), last, output("y")])
    };
    for (opset, faulty, part) in [
        (20, node("Gemm", "x,x,x", "y", &[int("beta", 1)]), "beta has the wrong type"),
        (20, node("ThresholdedRelu", "x", "y", &[int("alpha", 2)]), "alpha has the wrong type"),
        (20, node("ConcatFromSequence", "list", "y", &[float("axis")]), "axis has the wrong type"),
        (20, node("ConcatFromSequence", "list", "y", &[]), "axis is missing"),
        (20, node("Concat", "x,x", "y", &[]), "axis is missing"),
        (20, node("RandomNormal", "", "y", &[]), "shape is missing"),
        (
            20,
            node("Scan", "x", "y", &[int("num_scan_inputs", 1), ints("scan_input_axes", &[])]),
            "too short",
        ),
        (11, node("Unsqueeze", "x", "y", &[]), "axes is missing"),
        (20, node("Constant", "", "y", &[float("value_float"), int("value_int", 2)]), "one value"),
    ] {
        assert_refused(&file(opset, faulty), Code::Damaged, part);
    }
    assert_refused(
        &file(20, node("SequenceLength", "list", "y", &[int("axis", 0)])),
        Code::Unsupported,
        "axis",
    );
    assert_eq!(run(&file(3, node("Concat", "x,x", "y", &[]))).unwrap().dims(), [1, 2]);
}

#[test]
fn outputs_without_a_name_still_count() {
    let file = |last| {
        let draw = node("RandomUniform", "", "x", &[ints("shape", &[6])]);
        model(&[draw, ones("k", DType::I64, &[1]), last, output("y")])
    };
    let splitting = |outputs| file(node("Split", "x", outputs, &[int("num_outputs", 3)]));
    assert_eq!(run(&splitting("y,b,")).unwrap().dims(), [2]);
    assert_refused(&splitting("y,b"), Code::Unsupported, "num_outputs");
    assert!(
        holds(&converted(&file(node("TopK", "x,k", "y,", &[]))), "topk_"),
        "ONNX requires the indices"
    );
}

#[test]
fn slow_or_swelling_nodes_are_left_for_the_run() {
    let image = |dtype, side| ones("x", dtype, &[1, 1, side, side]);
    let pool = [
        image(DType::U8, 255),
        node("MaxPool", "x", "y", &[ints("kernel_shape", &[128, 128])]),
        output("y"),
    ];
    assert!(holds(&converted(&model(&pool)), "MaxPool"));
    let regions = [ones("r", DType::F32, &[1, 4]), weight("i", &Tensor::vector(&[0i64]))];
    let align = [
        image(DType::F32, 2),
        node("RoiAlign", "x,r,i", "y", &[int("sampling_ratio", 1024)]),
        output("y"),
    ];
    assert!(holds(&converted(&model(&[&regions[..], &align].concat())), "RoiAlign"));
    let mask = ones("x", DType::Bool, &[1, 1, 1, 60_000]);
    let search = converted(&model(&[mask, node("NonZero", "x", "y", &[]), output("y")]));
    assert!(search.len() < 61_000);
    assert_eq!(run(&search).unwrap().dims(), [4, 60_000]);
}

#[test]
fn any_tensor_may_be_external() {
    let external = |name: &str, dtype, dims: &[usize]| {
        let place = [message(13, &[text(1, "location"), text(2, name)]), number(14, 1)];
        message(5, &[&header(name, dtype, dims)[..], &place].concat())
    };
    let value = |name, dtype, dims: &[usize]| attribute("value", 4, &[external(name, dtype, dims)]);
    let body = [
        external("inner", DType::I64, &[20_000]),
        node("Constant", "", "large", &[value("large", DType::I64, &[20_000])]),
        node("Constant", "", "shape", &[value("shape", DType::I64, &[1])]),
        node("ConstantOfShape", "shape", "filled", &[value("filler", DType::I64, &[1])]),
        node("Sum", "inner,large,filled", "z", &[]),
    ];
    // The rank of this input is open, so the session plans when it has its files no longer.
    let open = message(11, &[text(1, "open"), message(2, &[message(1, &[number(1, 1)])])]);
    for inputs in [vec![], vec![open]] {
        let external_data = Some(Tensor::vector(&[1i64; 20_000]).bytes().to_vec());
        let files =
            MemoryFiles { model: model(&[&branching(&body)[..], &inputs].concat()), external_data };
        let (info, _) = files
            .finish(api::inspect(files.environment(), Default::default(), Default::default()))
            .unwrap();
        assert_eq!(info.external_data, ["filler", "inner", "large", "shape"]);
        let (session, _) =
            files.finish(Session::create(files.environment(), Default::default())).unwrap();
        let feeds = inputs.iter().map(|_| ("open".into(), Tensor::scalar(0f32))).collect();
        assert_eq!(
            MemoryFiles::default().finish(session.run(feeds)).unwrap().0,
            [Tensor::vector(&[3i64; 20_000])]
        );
    }
}

#[test]
fn a_weight_is_not_read_again_for_each_part_of_it() {
    let parts: Vec<String> = (0..50).map(|part| format!("p{part}")).collect();
    let mut graph = vec![ones("w", DType::F32, &[50, 1024])];
    graph.push(node("Split", "w", &parts.join(","), &[int("num_outputs", 50)]));
    graph.push(node("RandomUniform", "", "x", &[ints("shape", &[1, 1])]));
    graph.extend(
        parts.iter().map(|part| node("MatMul", &format!("x,{part}"), &format!("{part}x"), &[])),
    );
    graph.extend([
        node("Sum", &(parts.join("x,") + "x," + &parts.join(",")), "y", &[]),
        output("y"),
    ]);
    let files = MemoryFiles::new(model(&graph));
    let (mut job, mut bytes_read) = (Session::create(files.environment(), Default::default()), 0);
    loop {
        match job.step() {
            Step::Done(session) => break assert!(session.is_ok()),
            Step::Wants(Request::Read { offset, mut buffer, .. }) => {
                let length = buffer.len();
                buffer.copy_from_slice(&files.model[offset as usize..][..length]);
                bytes_read += length;
                job.supply(buffer);
            }
            Step::Wants(_) => {}
        }
    }
    assert!(bytes_read < 3 * files.model.len(), "{bytes_read}");
}

#[test]
fn a_seeded_node_goes_on_from_run_to_run() {
    let drawing = |count| {
        let seed = attribute("seed", 1, &[(2, Content::Float(1f32.to_le_bytes()))]);
        model(&[node("RandomUniform", "", "y", &[ints("shape", &[count]), seed]), output("y")])
    };
    let (_, runs) =
        frames::execute(&drawing(2), &Default::default(), &[vec![], vec![]], false, &Vec::new())
            .unwrap();
    assert_eq!(
        [runs[0][0].to_f64s(), runs[1][0].to_f64s()].concat(),
        run(&drawing(4)).unwrap().to_f64s()
    );
}

#[test]
fn a_size_beyond_32_bits_is_a_limit() {
    let file = model(&[message(5, &header("x", DType::F32, &[0, 1 << 32])), output("x")]);
    assert_refused(&file, Code::Limit, "2^32");
}

/// PyTorch's rounded step falls short of position 117 here, and whatever stands for it must too.
#[test]
fn nearest_interpolation_keeps_the_rounding_of_pytorch() {
    let line = "torch.reshape(torch.to(torch.arange(156), 6), [1, 1, 156])";
    let picked = run(&returning(&format!("torch.upsample_nearest1d({line}, [100])"))).unwrap();
    assert_eq!(
        picked.to_i64s(),
        (0..100).map(|at| (at as f32 * (156.0 / 100.0)) as i64).collect::<Vec<_>>()
    );
    assert_eq!(picked.to_i64s()[75], 116);
}
