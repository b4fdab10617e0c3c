use super::*;
use crate::error::Code;
use crate::graph::{Dim, Graph, Input, Op, Symbol};
use crate::tensor::DType;

fn size(name: &str) -> Dim {
    Dim::symbol(Symbol { name: name.into(), min: Some(0), max: None, hint: None })
}

fn input(shape: &[Dim]) -> Val {
    Val::input(Input { name: "x".into(), default: None }, DType::F32, shape.to_vec())
}

fn graph(build: impl FnOnce() -> Val) -> Graph {
    let mut builder = Builder::default();
    let output = builder.enter(|| Ok(build())).unwrap();
    builder.finish(vec![("y".into(), output)])
}

fn ops(graph: &Graph) -> Vec<Op> {
    graph.body.nodes.iter().map(|node| node.op).collect()
}

#[test]
fn equal_nodes_are_shared_and_constants_fold() {
    let graph = graph(|| {
        let x = input(&[3.into()]);
        x.exp() + x.exp() * (Val::iota(3.into()) + 1).cast(DType::F32)
    });
    assert_eq!(ops(&graph), [Op::Exp, Op::Mul, Op::Add]);
    assert_eq!(
        graph[graph.body.nodes[1].inputs[1].unwrap()].tensor().unwrap().to_f64s(),
        [1.0, 2.0, 3.0]
    );
}

#[test]
fn large_constants_are_not_expanded() {
    assert_eq!(
        ops(&graph(|| Val::full(&[1000.into(), 1000.into()], 1.0, DType::F32))),
        [Op::Expand]
    );
}

#[test]
fn one_dynamic_size_needs_no_shape_arithmetic() {
    let graph = graph(|| input(&[size("n"), 6.into()]).reshape(&[size("n") * 2, 3.into()]));
    assert_eq!(ops(&graph), [Op::Reshape]);
    assert_eq!(graph[graph.body.outputs[0]].shape, [size("n") * 2, 3.into()]);
}

#[test]
fn the_first_error_is_the_one_reported() {
    let error = Builder::default()
        .enter(|| Ok((input(&[2.into()]) + input(&[3.into()])).select(5, 0)))
        .unwrap_err();
    assert_eq!(error.code(), Code::InvalidInput);
    assert_eq!(
        error.message(),
        "Add of [float32[2], float32[3]]: the shapes [2] and [3] do not broadcast"
    );
}

#[test]
fn a_node_in_a_branch_is_not_shared_with_the_outside() {
    let graph = graph(|| {
        let x = input(&[]);
        branch(x.greater(0.0), || vec![x.exp()], || vec![x])[0] + x.exp()
    });
    assert_eq!(ops(&graph), [Op::Greater, Op::If, Op::Exp, Op::Add]);
}
