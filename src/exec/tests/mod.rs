//! Compares planned runs with node-by-node evaluation in float64, which uses no SIMD kernel.

mod along;
mod attention;
mod caches;
mod convolutions;
mod elementwise;
mod fusion;
mod halves;
mod moves;
#[path = "../../kernels/properties/numbers.rs"]
mod numbers;
mod quantized;
mod recurrent;
mod runs;
mod sampling;
mod static_int8;
mod walkthrough;
mod windows;

use self::numbers::noise;
use super::Plan;
use crate::build::{Builder, Val};
use crate::decompose;
use crate::error::Result;
use crate::graph::{Dim, Graph, Input, Op, Symbol};
use crate::host::{Job, MemoryFiles};

use crate::tensor::{DType, Tensor};

fn random(dims: &[usize], seed: u64) -> Tensor {
    Tensor::vector(&noise(dims.iter().product(), seed)).reshaped(dims).unwrap()
}

/// Random values of any dtype. Integers cover the range of a byte.
fn spread(dtype: DType, dims: &[usize], seed: u64) -> Tensor {
    let value = |x: f32| match dtype {
        DType::Bool => f32::from(x > 0.0),
        _ if dtype.is_float() => x,
        _ => (x * 128.0).floor() + if dtype.is_unsigned() { 128.0 } else { 0.0 },
    };
    let values: Vec<f32> = noise(dims.iter().product(), seed).into_iter().map(value).collect();
    Tensor::vector(&values).cast(dtype).unwrap().reshaped(dims).unwrap()
}

fn weight(dims: &[usize]) -> Val {
    Val::constant(random(dims, 99))
}

fn fixed(sizes: &[i64]) -> Vec<Dim> {
    sizes.iter().map(|&size| size.into()).collect()
}

/// A size of -1 is dynamic, and the same in every input.
fn graph<const N: usize>(shapes: [&[i64]; N], build: impl FnOnce([Val; N]) -> Vec<Val>) -> Graph {
    let dynamic = Dim::symbol(Symbol { name: "n".into(), min: Some(0), max: None, hint: None });
    let input = |shape: &[i64]| {
        let shape =
            shape.iter().map(|&size| if size < 0 { dynamic } else { size.into() }).collect();
        Val::input(Input { name: "x".into(), default: None }, DType::F32, shape)
    };
    let mut builder = Builder::default();
    let outputs = builder.enter(|| Ok(build(shapes.map(input)))).unwrap();
    builder.finish(outputs.into_iter().map(|output| ("y".into(), output)).collect())
}

/// A graph whose inputs have the dtypes and the shapes of these tensors.
fn graph_of(inputs: &[Tensor], build: impl FnOnce(&[Val]) -> Vec<Val>) -> Graph {
    let input = |x: &Tensor| {
        Val::input(Input { name: "x".into(), default: None }, x.dtype(), Dim::list(x.dims()))
    };
    let mut builder = Builder::default();
    let outputs =
        builder.enter(|| Ok(build(&inputs.iter().map(input).collect::<Vec<_>>()))).unwrap();
    builder.finish(outputs.into_iter().map(|output| ("y".into(), output)).collect())
}

fn inputs(graph: &Graph, dynamic: usize) -> Vec<Tensor> {
    let dims = |input| {
        graph[input]
            .shape
            .iter()
            .map(|dim| dim.fixed().map_or(dynamic, |size| size as usize))
            .collect()
    };
    let all: Vec<Vec<usize>> = graph.body.inputs.iter().map(|&input| dims(input)).collect();
    all.iter().zip(0..).map(|(dims, seed)| random(dims, seed)).collect()
}

fn load(graph: &Graph) -> Plan {
    let files = MemoryFiles::default();
    let graph = graph.clone();
    files
        .finish(Job::new(files.environment(), async move |host| Plan::new(&host, graph).await))
        .unwrap()
        .0
}

fn run(mut plan: Plan, inputs: Vec<Tensor>) -> (Plan, Result<Vec<Tensor>>) {
    let files = MemoryFiles::default();
    let job = Job::new(files.environment(), async move |host| {
        let outputs = plan.run(&host, inputs).await;
        Ok((plan, outputs))
    });
    files.finish(job).unwrap().0
}

/// Computes a node at a time, with every float32 value held as `float`.
fn evaluate(graph: &Graph, inputs: &[Tensor], float: DType) -> Vec<Tensor> {
    let widened =
        |x: &Tensor| if x.dtype() == DType::F32 { x.cast(float).unwrap() } else { x.clone() };
    let mut values: Vec<Option<Tensor>> =
        graph.values.iter().map(|value| value.fact.tensor().map(widened)).collect();
    graph
        .body
        .inputs
        .iter()
        .zip(inputs)
        .for_each(|(id, tensor)| values[id.index()] = Some(widened(tensor)));
    for node in &graph.body.nodes {
        let inputs: Vec<_> =
            node.inputs.iter().map(|input| values[(*input)?.index()].as_ref()).collect();
        let results = decompose::evaluate(&node.operator, &inputs, node.outputs.len()).unwrap();
        node.outputs
            .iter()
            .zip(results)
            .for_each(|(id, tensor)| values[id.index()] = Some(widened(&tensor)));
    }
    graph.body.outputs.iter().map(|id| values[id.index()].clone().unwrap()).collect()
}

#[track_caller]
fn assert_close(got: &[Tensor], want: &[Tensor]) {
    assert_eq!(got.len(), want.len());
    for (got, want) in got.iter().zip(want) {
        assert_eq!(got.dims(), want.dims());
        numbers::assert_close(
            got.cast(DType::F32).unwrap().as_slice(),
            &want.to_f64s(),
            1e-4,
            2e-5,
        );
    }
}

/// Runs a graph twice, so that the second run gets used buffers, and compares both with the
/// reference in the graph's own dtypes. Integers and bools must be equal.
#[track_caller]
fn compare_with_reference(graph: &Graph, inputs: &[Tensor]) {
    // A test shows what it has printed only if it fails.
    println!("{graph}");
    let want = decompose::interpret(graph, inputs.to_vec()).unwrap();
    let mut plan = load(graph);
    for _ in 0..2 {
        let outputs;
        (plan, outputs) =
            run(plan, inputs.iter().map(|x| x.copied_as(x.dtype()).unwrap()).collect());
        for (got, want) in outputs.unwrap().iter().zip(&want) {
            assert_eq!((got.dtype(), got.dims()), (want.dtype(), want.dims()));
            if !want.dtype().is_float() {
                assert_eq!(got.to_i64s(), want.to_i64s());
                continue;
            }

            let relative = (2.0 * want.dtype().epsilon()).max(1e-4);
            numbers::assert_close(&got.to_f32s(), &want.to_f64s(), relative, 2e-5);
        }
    }
}

/// Checks the kernels that a graph of any dtypes gets, and its results for these inputs.
#[track_caller]
fn check_on(wanted: &str, inputs: &[Tensor], build: impl FnOnce(&[Val]) -> Vec<Val>) {
    let graph = graph_of(inputs, build);
    assert_eq!(kernels(&load(&graph)), wanted);
    compare_with_reference(&graph, inputs);
}

/// The kernels of the steps that work on data, leaving out changes of shape that move none.
fn kernels(plan: &Plan) -> String {
    let moves_data = |step: &&super::Step| {
        let is_view = |op: Op| op.is_reshape() || matches!(op, Op::Transpose | Op::Identity);
        !step.is_shape_only && !matches!(&step.nodes[..], [node] if is_view(node.op))
    };
    let name = |step: &super::Step| match step.name() {
        name if name.contains("convolution") && !name.contains("integer") => "conv".into(),
        name if name == "change of layout" => "rearrange".into(),
        name if name == "element-wise" && step.nodes.len() == 1 => step.nodes[0].op.name().into(),
        name if name == "element-wise" => "program".into(),
        name => name,
    };
    plan.main.steps.iter().filter(moves_data).map(name).collect::<Vec<String>>().join(" ")
}

/// Checks the kernels that a graph gets, and its results at new, repeated and degenerate sizes.
#[track_caller]
fn check<const N: usize>(
    wanted: &str,
    shapes: [&[i64]; N],
    build: impl FnOnce([Val; N]) -> Vec<Val>,
) {
    let graph = graph(shapes, build);
    let mut plan = load(&graph);
    assert_eq!(kernels(&plan), wanted);
    for dynamic in [3, 1, 3, 0, 5] {
        let inputs = inputs(&graph, dynamic);
        let want = evaluate(&graph, &inputs, DType::F64);
        assert_close(&evaluate(&graph, &inputs, DType::F32), &want);
        let outputs;
        (plan, outputs) = run(plan, inputs);
        assert_close(&outputs.unwrap(), &want);
    }
}
