//! Control flow, errors, and what a plan keeps between runs.

use std::rc::Rc;

use super::{assert_close, check, evaluate, graph, inputs, load, random, run, weight};
use crate::build::{Iteration, Loop, Operand, Sequence, Val, branch, set_origin};
use crate::error::Code;
use crate::graph::{Graph, Op, Origin};
use crate::tensor::{DType, Tensor};

#[test]
fn sizes_may_depend_on_the_data() {
    let graph =
        graph([&[12]], |[x]| vec![x.gather(0, x.greater(0.0).non_zero().ravel()).unary(Op::Exp)]);
    let mut plan = load(&graph);
    for seed in 0..6 {
        let outputs;
        let inputs = vec![random(&[12], seed)];
        (plan, outputs) = run(plan, inputs.clone());
        assert_close(&outputs.unwrap(), &evaluate(&graph, &inputs, DType::F64));
    }
}

#[test]
fn values_that_follow_from_shapes_are_kept_and_never_overwritten() {
    check("Sub", [&[-1]], |[x]| {
        let positions = Val::iota(x.size(0)).cast(DType::F32);
        vec![positions.unary(Op::Tanh) - x, positions * 2.0]
    });
}

#[test]
fn branches_use_outer_values_in_any_layout() {
    let graph = graph([&[2, 3], &[]], |[x, sign]| {
        let transposed = (x * 2.0).transposed();
        let chosen = branch(sign.greater(0.0), || vec![transposed], || vec![transposed.softmax(1)]);
        vec![chosen[0], transposed.softmax(1)]
    });
    let mut plan = load(&graph);
    let x = random(&[2, 3], 1);
    let transposed = super::graph([&[2, 3]], |[x]| {
        vec![(x * 2.0).transposed(), (x * 2.0).transposed().softmax(1)]
    });
    let want = evaluate(&transposed, std::slice::from_ref(&x), DType::F64);
    for (sign, chosen) in [(1f32, 0), (-1.0, 1), (1.0, 0)] {
        let outputs;
        (plan, outputs) = run(plan, vec![x.clone(), Tensor::scalar(sign)]);
        assert_close(&outputs.unwrap(), &[want[chosen].clone(), want[1].clone()]);
    }
}

#[test]
fn loops_match_their_unrolled_form() {
    let round = |state: Val, outer: Val| (state.matmul(weight(&[3, 3])) + outer).unary(Op::Tanh);
    let looped = graph([&[2, 3], &[], &[]], |[x, trips, last]| {
        let outer = x * 0.5;
        Loop { trips: Some(trips), carried: vec![x], ..Loop::default() }.build(
            |number, _, carried| Iteration {
                condition: Some(number.cast(DType::F32).less(last)),
                carried: vec![round(carried[0], outer)],
                scanned: vec![carried[0]],
            },
        )
    });
    let mut plan = load(&looped);
    let x = random(&[2, 3], 1);
    for (trips, last, rounds) in [(3f32, 9f32, 3), (0.0, 9.0, 0), (9.0, 1.0, 2)] {
        let unrolled = graph([&[2, 3]], |[x]| {
            let states: Vec<Val> =
                std::iter::successors(Some(x), |&state| Some(round(state, x * 0.5)))
                    .take(rounds + 1)
                    .collect();
            vec![states[rounds], Val::stack(&states, 0).narrow(0, 0, rounds as i64)]
        });
        let outputs;
        (plan, outputs) = run(plan, vec![x.clone(), Tensor::scalar(trips), Tensor::scalar(last)]);
        assert_close(&outputs.unwrap(), &evaluate(&unrolled, std::slice::from_ref(&x), DType::F64));
    }
}

#[test]
fn an_error_names_its_node_and_the_next_run_works() {
    let graph = graph([&[4, 3], &[]], |[x, index]| {
        let product = x.matmul(weight(&[3, 2]));
        set_origin(Rc::new(Origin {
            module: "head.pick".into(),
            operator: "aten::index".into(),
            sites: Vec::new(),
        }));
        vec![product.gather(0, index.cast(DType::I64))]
    });
    let feeds = |index: f32| vec![random(&[4, 3], 1), Tensor::scalar(index)];
    let (plan, failed) = run(load(&graph), feeds(4.0));
    let error = failed.unwrap_err();
    assert_eq!(error.code(), Code::InvalidInput);
    let place = "Gather (aten::index in head.pick) on float32[4, 3], int64[]";
    assert_eq!(error.message(), format!("{place}: the index 4 is outside an axis of size 4"));
    assert_close(&run(plan, feeds(3.0)).1.unwrap(), &evaluate(&graph, &feeds(3.0), DType::F64));
}

#[test]
fn buffers_are_reused_and_do_not_pile_up() {
    let graph = graph([&[-1, 16]], |[x]| {
        let layer = |x: Val, _| {
            x.matmul(weight(&[16, 16])).unary(Op::Abs).matmul(weight(&[16, 16])).softmax(1)
        };
        vec![(0..6).fold(x, layer).reduce(Op::ReduceSum, &[0], false)]
    });
    let mut plan = load(&graph);
    let mut kept = Vec::new();
    for rows in [64, 64, 64].into_iter().chain(1..100) {
        plan = run(plan, inputs(&graph, rows)).0;
        kept.push(plan.buffers.addresses_and_sizes());
        assert!(kept[kept.len() - 1].values().sum::<usize>() <= 4 * rows * 16 * size_of::<f32>());
    }
    assert!(!kept[1].is_empty() && kept[1] == kept[2]);
}

/// Runs a graph that copies its input a row at a time, and checks that the memory which it asks
/// for grows as the rows do.
#[track_caller]
fn assert_linear(graph: &Graph) {
    let [few, many] = [100, 800].map(|rows| {
        let inputs = inputs(graph, rows);
        let (plan, outputs) = run(load(graph), inputs.clone());
        assert_eq!(outputs.unwrap(), inputs);
        plan.buffers.bytes_lent
    });
    assert!(many <= 12 * few, "{few} bytes became {many}");
}

#[test]
fn a_loop_appends_to_a_sequence_without_copying_it() {
    assert_linear(&graph([&[-1, 64]], |[x]| {
        let rows = Sequence::generate(x.size(0), &|at| Ok(vec![x.select(0, at)])).unwrap();
        vec![rows[0].stack(0).unwrap()]
    }));
}

#[test]
fn a_loop_writes_a_row_without_copying_the_others() {
    assert_linear(&graph([&[-1, 64]], |[x]| {
        let trips = Some(x.size(0).to_val(DType::I64));
        Loop { trips, carried: vec![x * 0.5], ..Loop::default() }.build(|number, _, carried| {
            let inputs = [carried[0], number.unsqueeze(0), x.gather(0, number)];
            let written = crate::build::emit(Op::ScatterND, crate::graph::attrs!(), &inputs);
            Iteration { carried: vec![written], ..Iteration::default() }
        })
    }));
}
