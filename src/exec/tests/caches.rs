//! Caches that stay in the engine, and steps that take a longer one without being prepared again.

use super::{assert_close, graph, random};
use crate::build::{Operand, Val, emit, emit_many};
use crate::decompose::interpret;
use crate::exec::{Plan, Settings, Style};
use crate::graph::{Graph, Op, attrs};
use crate::host::{Job, MemoryFiles};
use crate::tensor::{DType, Tensor};

fn load(graph: &Graph, keeps: bool) -> Plan {
    let files = MemoryFiles::default();
    let graph = graph.clone();
    let settings = Settings { kept: vec![keeps; 2], ..Style::Fast.into() };
    let plan = async move |host| Plan::with(&host, graph, &settings).await;
    files.finish(Job::new(files.environment(), plan)).unwrap().0
}

/// It takes a cache of two heads for a batch of two, one more position, and the queries of six
/// heads. It gives the longer cache, and the attention to it.
fn decoder(append: fn(Val, Val) -> Val) -> Graph {
    graph([&[2, 2, -1, 8], &[2, 2, 1, 8], &[2, 6, 1, 8]], |[past, new, queries]| {
        let all = append(past, new);
        let mask = Val::iota(all.size(2)).cast(DType::F32).sin();
        vec![all, emit_many(Op::Attention, attrs!(), &[queries, all, all, mask].map(Some), 1)[0]]
    })
}

fn append_at(past: Val, new: Val, lag: i64) -> Val {
    let held = past.size(2).to_val(DType::I64);
    let starts = (held - Val::ints(&[0, lag])).maximum(0);
    emit(Op::AppendToCache, attrs!(), &[past, new, starts, held + 1])
}

#[test]
fn a_cache_grows_in_place_and_its_steps_stay_prepared() {
    type Form = fn(Val, Val) -> Val;
    let forms: [(Form, bool); 3] = [
        (|past, new| Val::concat(&[past, new], 2), true),
        (|past, new| append_at(past, new, 0), true),
        (|past, new| append_at(past, new, 2), false),
    ];
    for ((append, only_appends), keeps) in
        forms.into_iter().flat_map(|form| [(form, true), (form, false)])
    {
        let graph = decoder(append);
        let mut plan = load(&graph, keeps);
        let mut cache = crate::exec::Held::from(random(&[2, 2, 20, 8], 1));
        let mut places = Vec::new();
        for token in 0..12 {
            let others = [random(&[2, 2, 1, 8], token), random(&[2, 6, 1, 8], token + 50)];
            let inputs = |past: Tensor| [&[past], &others[..]].concat();
            let want = interpret(&graph, inputs(cache.clone().laid_out(0).unwrap())).unwrap();
            let past = cache.laid_out(plan.outermost(0)).unwrap();
            let outputs;
            (plan, outputs) = super::run(plan, inputs(past));
            let outputs = plan.held(outputs.unwrap());
            cache = outputs[0].clone();
            places.push(cache.like().bytes().as_ptr());
            let got: Vec<_> = outputs.into_iter().map(|own| own.laid_out(0).unwrap()).collect();
            assert_close(&got, &want);
        }
        if keeps && only_appends {
            assert_eq!(places, [places[0]; 12]);
        }
        let is_growing = |op: Op| matches!(op, Op::Attention | Op::AppendToCache);
        let steps = plan.main.steps.iter().filter(|step| {
            step.nodes.first().is_some_and(|node| {
                is_growing(node.op) || node.outputs[0] == plan.main.outputs[0].value
            })
        });
        assert_eq!(steps.map(|step| step.memos.borrow().len()).collect::<Vec<_>>(), [1, 1]);
    }
}

#[test]
fn sizes_that_grow_unlike_each_other_are_still_checked() {
    let graph = graph([&[1, 1, 1, 8], &[1, 1, -1, 8], &[1, 1, -1, 8]], |[q, k, v]| {
        emit_many(Op::Attention, attrs!(), &[q, k, v].map(Some), 1)
    });
    let inputs = |lengths: [usize; 3]| lengths.map(|length| random(&[1, 1, length, 8], 1)).to_vec();
    let (plan, outputs) = super::run(load(&graph, false), inputs([1, 9, 9]));
    assert!(outputs.is_ok());
    assert!(super::run(plan, inputs([1, 11, 10])).1.is_err());
}
