//! Compares planned runs with node-by-node evaluation in float64, which uses no SIMD kernel.

mod fusion;
mod moves;
#[path = "../../kernels/properties/numbers.rs"]
mod numbers;
mod quantized;
mod runs;

use self::numbers::noise;
use super::kernel::Kernel;
use super::{Plan, Work};
use crate::build::{Builder, Val};
use crate::error::Result;
use crate::graph::{Dim, Graph, Input, Symbol};
use crate::host::{Job, MemoryFiles};
use crate::ops;
use crate::tensor::{DType, Tensor};

fn random(dims: &[usize], seed: u64) -> Tensor {
    Tensor::vector(&noise(dims.iter().product(), seed)).reshaped(dims).unwrap()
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
    let (files, graph) = (MemoryFiles::default(), graph.clone());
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

/// With `DType::F32` this goes through the kernels that `ops` uses.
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
        let results = ops::evaluate(node.op, &node.attrs, &inputs, node.outputs.len()).unwrap();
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

/// The kernels of the steps that work on data, leaving out changes of shape that move none.
fn kernels(plan: &Plan) -> String {
    let names = plan.routine.tasks.iter().filter_map(|task| match &task.work {
        Work::Control(control) => Some(control.op.name()),
        Work::Step(step) if step.is_shape_only => None,
        Work::Step(step) => Some(match step.kernel {
            Kernel::Relabel => return None,
            Kernel::General(_) | Kernel::Seeded(_) => {
                Some(step.nodes[0].op.name()).filter(|&name| name != "Reshape")?
            }
            Kernel::Rearrange { .. } => "rearrange",
            Kernel::Activation(_) => "activation",
            Kernel::Arithmetic { .. } => "arithmetic",
            Kernel::Affine { .. } => "affine",
            Kernel::Compact(ref kernel) => kernel.name(),
            Kernel::Softmax => "softmax",
            Kernel::LayerNorm => "norm",
            Kernel::Linear { .. } => "linear",
            Kernel::Conv { .. } => "conv",
            Kernel::Pool(_) => "pool",
            Kernel::Sum { .. } => "sum",
            Kernel::Pick { .. } | Kernel::Join(_) => step.nodes[0].op.name(),
            Kernel::Attention { .. } => "attention",
        }),
    });
    names.collect::<Vec<_>>().join(" ")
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
