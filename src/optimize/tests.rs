//! The forms that other runtimes need. `npm run conformance -- runtimes` runs the runtimes.

use std::rc::Rc;

use super::{WeightType, for_writing};
use crate::api::{ReadOptions, Session, WriteOptions, convert};
use crate::build::{Builder, Val, set_origin};
use crate::decompose::interpret;
use crate::error::Result;
use crate::graph::{Dim, Graph, Input, Op, Origin, Symbol};
use crate::host::{Job, MemoryFiles};
use crate::lower::{call, torch};
use crate::onnx::{self, ExternalData, Notes};
use crate::opset::{expand_missing_operators, retarget, spell};
use crate::tensor::{self, Constant, DType, Stored, Tensor, Weight};

const OPSET: i64 = 18;

fn ramp(dims: &[usize]) -> Tensor {
    let numbers = (0..dims.iter().product()).map(|at: usize| (at * 7 % 23) as f32 - 11.0);
    Tensor::vector(&numbers.collect::<Vec<_>>()).reshaped(dims).unwrap()
}

/// A weight that stays in the source file, which holds `ramp`'s numbers.
fn lazy(dims: &[usize]) -> Constant {
    let bytes = ramp(dims).bytes().len() as u64;
    let stored = Stored::plain(String::new(), tensor::Origin::Model, 0, bytes);
    Constant::Lazy(Rc::new(Weight::contiguous(Rc::new(stored), DType::F32, dims.into()).unwrap()))
}

fn lowered(x: &Tensor, is_finite: bool, build: impl FnOnce(Val) -> Result<Val>) -> Graph {
    lowered_at(Dim::list(x.dims()), x.dtype(), is_finite, build)
}

fn lowered_at(
    shape: Vec<Dim>,
    dtype: DType,
    is_finite: bool,
    build: impl FnOnce(Val) -> Result<Val>,
) -> Graph {
    let mut builder = Builder::new(is_finite);
    let result = builder.enter(|| {
        // Some forms are for PyTorch's nodes alone, and one is for those of attention.
        set_origin(Rc::new(Origin {
            operator: "aten::scaled_dot_product_attention".into(),
            ..Origin::default()
        }));
        build(Val::input(Input { name: "x".into(), default: None }, dtype, shape))
    });
    builder.finish(vec![("y".into(), result.unwrap())])
}

/// The graph as it is written, and what its file gives for `x`.
fn written(graph: Graph, x: &Tensor) -> (Graph, Tensor) {
    let source = MemoryFiles::new(ramp(&[1024]).bytes().to_vec());
    let job = Job::new(source.environment(), async move |host| {
        let graph = expand_missing_operators(&host, graph, OPSET).await?;
        let graph = retarget(&host, for_writing(&host, graph).await?, OPSET).await?.ok().unwrap();
        let external = ExternalData::new("unused", false)?;
        onnx::write(&host, &graph, OPSET, external, Notes::default()).await?;
        Ok(graph)
    });
    let (graph, file) = source.finish(job).unwrap();
    let (session, _) =
        file.finish(Session::create(file.environment(), ReadOptions::default())).unwrap();
    let (mut outputs, _) = file.finish(session.run(vec![("x".into(), x.clone())])).unwrap();
    (graph, outputs.remove(0))
}

fn operators(graph: &Graph) -> Vec<Op> {
    graph.body.nodes.iter().map(|node| node.op).collect()
}

/// Asserts that the file has these nodes, and gives what the lowered graph does.
fn check(x: &Tensor, wanted: &[Op], build: impl Fn(Val) -> Result<Val>) -> Graph {
    let (graph, got) = written(lowered(x, false, &build), x);
    assert_eq!(operators(&graph), wanted);
    assert_near(&got, &computed(x, build));
    graph
}

fn computed(x: &Tensor, build: impl FnOnce(Val) -> Result<Val>) -> Tensor {
    interpret(&lowered(x, false, build), vec![x.clone()]).unwrap().remove(0)
}

fn assert_near(got: &Tensor, want: &Tensor) {
    assert_eq!(got.dims(), want.dims());
    let is_near = |(got, want): (f64, f64)| (got - want).abs() <= 1e-5 * (1.0 + want.abs());
    assert!(got.numbers().zip(want.numbers()).all(is_near), "{:?}", got.to_f64s());
}

#[test]
fn a_linear_layer_above_rank_two_is_a_product_with_a_weight_that_is_still_streamed() {
    let x = ramp(&[2, 3, 4]);
    let factors: Vec<f32> = (1..=5u8).map(f32::from).collect();
    let linear = |weight: Constant| {
        let weight = weight.with_scaled_rows(&factors).unwrap();
        move |x: Val| {
            torch!("aten::linear", x, Val::named_constant(weight, None), Val::constant(ramp(&[5])))
        }
    };
    let (graph, got) = written(lowered(&x, false, linear(lazy(&[5, 4]))), &x);
    assert_eq!(operators(&graph), [Op::MatMul, Op::Add]);
    let weight = &graph[graph.body.nodes[0].input(1).unwrap()].constant;
    assert!(matches!(weight, Some(Constant::Lazy(weight)) if weight.dims() == [4, 5]));
    assert_near(&got, &computed(&x, linear(Constant::Loaded(ramp(&[5, 4])))));
}

#[test]
fn the_parts_of_a_packed_weight_are_views_of_it() {
    let x = ramp(&[2, 3, 4]);
    let layers = |weight: Constant| {
        move |x: Val| {
            let parts = Val::named_constant(weight, None).split(&[4.into(), 2.into()], 0);
            torch!("aten::linear", torch!("aten::linear", x, parts[0])?, parts[1])
        }
    };
    let (graph, got) = written(lowered(&x, false, layers(lazy(&[6, 4]))), &x);
    assert_eq!(operators(&graph), [Op::MatMul, Op::MatMul]);
    assert_near(&got, &computed(&x, layers(Constant::Loaded(ramp(&[6, 4])))));
}

#[test]
fn a_tied_weight_is_stored_once() {
    let ids = Tensor::vector(&[0i64, 4, 2, 1]).reshaped(&[2, 2]).unwrap();
    let model = |ids: Val| {
        let table = Val::named_constant(lazy(&[5, 4]), None);
        torch!("aten::linear", table.gather(0, ids), table)
    };
    let (graph, _) = written(lowered(&ids, false, model), &ids);
    assert_eq!(operators(&graph), [Op::Gather, Op::Transpose, Op::MatMul]);
    assert_eq!(graph.body.nodes[0].input(0), graph.body.nodes[1].input(0));
}

#[test]
fn ranking_keeps_nan_first_without_float64_or_is_nan() {
    let x = Tensor::vector(&[1.0, f32::MAX, f32::INFINITY, f32::NAN, f32::NEG_INFINITY, 2.0]);
    let order = |x: Val| Ok(x.topk(6.into(), 0, true).1);
    let (graph, got) = written(lowered(&x, false, order), &x);
    assert_eq!(got.to_i64s(), [3, 2, 1, 5, 0, 4]);
    assert!(!graph.has_node(|node| matches!(node.op, Op::IsNaN | Op::Cast)));
    assert_eq!(operators(&written(lowered(&x, true, order), &x).0), [Op::TopK]);
}

#[test]
fn extremes_keep_nan_unless_values_are_assumed_finite() {
    let x = Tensor::vector(&[1.0, f32::INFINITY, f32::NAN, 2.0]);
    for (name, plain, want) in
        [("aten::argmax", Op::ArgMax, 2.0), ("aten::max", Op::ReduceMax, f64::NAN)]
    {
        let extreme = |x: Val| call(name, vec![x.into()]);
        let (graph, got) = written(lowered(&x, false, extreme), &x);
        assert_eq!(got.to_f64s()[0].to_string(), want.to_string());
        assert!(!graph.has_node(|node| matches!(node.op, Op::IsNaN | Op::Min)));
        assert_eq!(operators(&written(lowered(&x, true, extreme), &x).0), [plain]);
    }
}

#[test]
fn a_query_that_bools_blind_gives_zeros_even_if_values_are_assumed_finite() {
    let x = ramp(&[1, 1, 2, 2]);
    let attend = |x: Val| torch!("aten::scaled_dot_product_attention", x, x, x, x.greater(0.0));
    assert_eq!(written(lowered(&x, true, attend), &x).1.to_f64s()[..2], [0.0, 0.0]);
}

#[test]
fn a_causal_mask_of_any_size_is_a_triangle() {
    let length = Dim::symbol(Symbol { name: "n".into(), min: Some(0), max: None, hint: None });
    let attend =
        |x: Val| torch!("aten::scaled_dot_product_attention", x, x, x, None::<Val>, 0.0, true);
    let shape = vec![1.into(), 1.into(), length, 2.into()];
    let x = ramp(&[1, 1, 3, 2]);
    let (graph, got) = written(lowered_at(shape, x.dtype(), false, attend), &x);
    assert!(graph.has_node(|node| node.op == Op::Trilu));
    assert_near(&got, &computed(&x, attend));
}

#[test]
fn resize_states_its_mode() {
    let x = ramp(&[1, 1, 2, 2]);
    let enlarge = |x: Val| torch!("aten::upsample_nearest2d", x, Dim::list(&[4, 4]));
    let graph = check(&x, &[Op::Resize], enlarge);
    let spelled = spell(&graph.body.nodes[0], OPSET, &|value| graph[value].clone());
    assert_eq!(spelled.ok().unwrap().attrs.text("mode"), "nearest");
}

#[test]
fn an_average_that_counts_its_padding_is_a_convolution() {
    let pool =
        |x: Val| torch!("aten::avg_pool2d", x, Dim::list(&[3]), Dim::list(&[2]), Dim::list(&[1]));
    check(&ramp(&[1, 2, 5, 5]), &[Op::Conv], pool);
}

#[test]
fn opencv_gets_images_and_no_list_of_all_axes() {
    let x = ramp(&[1, 2, 5]);
    let stretch = |x: Val| torch!("aten::upsample_linear1d", x, Dim::list(&[10]), false, 2.0);
    check(&x, &[Op::Unsqueeze, Op::Resize, Op::Squeeze], stretch);
    let graph = check(&x, &[Op::ReduceSum], |x| Ok(x.sum(&x.all_axes(), false)));
    assert_eq!(graph.body.nodes[0].inputs.len(), 1);
}

#[test]
fn no_mask_is_stored_as_bools() {
    let lower_triangle = |x: Val| Ok(x.fill_where(x.positions(1).greater(x.positions(0)), 0.0));
    check(&ramp(&[80, 80]), &[Op::Cast, Op::Where], lower_triangle);
}

#[test]
fn runs_of_slices_and_of_reshapes_are_one_node_and_so_is_a_length() {
    let x = ramp(&[3, 4, 5]);
    check(&x, &[Op::Slice], |x| Ok(x.slice(0, 1, 3, 1).slice(2, 0, -1, 2).slice(1, 1, 2, 1)));
    check(&x, &[Op::Slice, Op::Slice], |x| Ok(x.slice(2, 1, 5, 1).slice(2, 1, 3, 1)));
    check(&x, &[Op::Reshape], |x| Ok(x.unsqueeze(0).flatten(2, 3).unsqueeze(1)));
    check(&x, &[Op::ReduceL2], |x| Ok(x.square().sum(&[1], false).sqrt()));
}

#[test]
fn transposed_weights_shrink_by_their_own_channels() {
    let model = include_bytes!("../../tests/fixtures/shrinking/mixed.pt2");
    let source = MemoryFiles::new(model.to_vec());
    let ids = Tensor::vector(&(0..14i64).collect::<Vec<_>>()).reshaped(&[2, 7]).unwrap();
    let scores = |files: &MemoryFiles| {
        let session = files.finish(Session::create(files.environment(), ReadOptions::default()));
        let run = session.unwrap().0.run(vec![("ids".into(), ids.clone())]);
        files.finish(run).unwrap().0[0].to_f64s()
    };
    let want = scores(&source);
    for (kind, count, bound) in [(WeightType::Float16, 8, 0.002), (WeightType::Int8, 10, 0.03)] {
        let write = WriteOptions { weights: Some(kind), ..WriteOptions::default() };
        let job = convert(source.environment(), ReadOptions::default(), write);
        let (report, file) = source.finish(job).unwrap();
        assert_eq!(report.weights.unwrap().count, count);
        let error: f64 = scores(&file).iter().zip(&want).map(|(a, b)| (a - b).powi(2)).sum();
        assert!(error < bound * bound * want.iter().map(|x| x * x).sum::<f64>(), "{kind:?}");
    }
}
