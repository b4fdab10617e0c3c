//! The large operators of language models against their decompositions, and raising them.

use super::{check, check_on, fixed, graph, load, random, spread, weight};
use crate::build::{Val, emit, emit_many};
use crate::decompose::decompose;
use crate::graph::attributes::Attention;
use crate::graph::{Attrs, LargeOp, Op, attrs};
use crate::tensor::DType::*;
use crate::tensor::Tensor;

/// It masks every key of the first query, and some keys of the others.
fn mask() -> Val {
    let hidden = |at: i32| if at < 5 || at % 4 == 0 { f64::NEG_INFINITY } else { 0.25 };
    Val::numbers(&(0..15).map(hidden).collect::<Vec<_>>(), F32).reshape(&fixed(&[3, 5]))
}

#[test]
fn attention_matches_its_decomposition() {
    let options: [fn() -> Attrs; 6] = [
        || attrs!(),
        || attrs!(is_causal = true),
        || attrs!(is_causal = true, left_window_size = 2i64, scale = 0.7),
        || attrs!(left_window_size = 0i64, right_window_size = 3i64),
        || attrs!(softcap = 0.5),
        || attrs!(is_causal = true, softcap = 2.0),
    ];
    for (attrs, queries) in options.into_iter().flat_map(|attrs| [1, 3, 30].map(|n| (attrs, n))) {
        let tensors = [
            random(&[2, 4, queries, 6], 1),
            random(&[2, 2, 7, 6], 2),
            random(&[2, 2, 7, 5], 3),
            random(&[2, 2, 9, 6], 4),
            random(&[2, 2, 9, 5], 5),
            spread(Bool, &[2, 1, queries, 6], 6),
            random(&[queries, 16], 7),
            Tensor::vector(&[7i64, 2]),
        ];
        let node = |inputs: &[Option<Val>], count| emit_many(Op::Attention, attrs(), inputs, count);
        let check = |pick: &[Option<usize>], count| {
            check_on_attention(&tensors, |x| {
                node(&pick.iter().map(|at| at.map(|at| x[at])).collect::<Vec<_>>(), count)
            })
        };
        let [q, k, v] = [0, 1, 2].map(Some);
        check(&[q, k, v], 1);
        check(&[q, k, v, Some(5)], 1);
        check(&[q, k, v, Some(6), Some(3), Some(4)], 3);
        check(&[q, k, v, None, None, None, Some(7)], 1);
        check_on_attention(&tensors, |x| {
            let [q, k, v] = [x[0], x[1], x[2]].map(|x| Some(x.swap_axes(1, 2).flatten(2, 3)));
            let heads = attrs().with("q_num_heads", 4i64.into()).with("kv_num_heads", 2i64.into());
            emit_many(Op::Attention, heads, &[q, k, v, None, Some(x[3]), Some(x[4])], 3)
        });
    }
}

#[track_caller]
fn check_on_attention(inputs: &[Tensor], build: impl Fn(&[Val]) -> Vec<Val>) {
    let graph_for = |inputs: &[Tensor]| {
        let graph = super::graph_of(inputs, &build);
        assert_eq!(super::kernels(&load(&graph)).replace("rearrange", "").trim(), "attention");
        graph
    };
    super::compare_with_reference(&graph_for(inputs), inputs);
    let cast = |all: &[Tensor], to| -> Vec<Tensor> {
        all.iter()
            .map(|x| x.cast(if x.dtype().is_float() { to } else { x.dtype() }).unwrap())
            .collect()
    };
    let run = |inputs: Vec<Tensor>| super::run(load(&graph_for(&inputs)), inputs).1.unwrap();
    // In 16 bits, the result is that of float32, rounded once.
    for half in [F16, BF16] {
        let halves = cast(inputs, half);
        assert_eq!(run(halves.clone()), cast(&run(cast(&halves, F32)), half));
    }
}

#[test]
fn attention_reads_heads_where_they_lie() {
    let guards: [fn(Val) -> Val; 2] =
        [|weights| weights, |weights| weights.fill_where(weights.is_nan(), 0.0)];
    for guard in guards {
        check("attention", [&[-1, 3, 2, 4], &[-1, 5, 2, 4], &[-1, 5, 2, 6]], |[q, k, v]| {
            let scores = (q.swap_axes(1, 2) * 0.5).matmul(k.permute(&[0, 2, 3, 1])) / 3.0;
            vec![guard((mask() + scores).softmax(-1)).matmul(v.swap_axes(1, 2)).swap_axes(1, 2)]
        });
    }
    let attend = |[q, k, v, mask]: [Val; 4]| vec![(q.matmul(k) + mask).softmax(-1).matmul(v)];
    check("attention", [&[-1, 4], &[4, -1], &[-1, 2], &[-1]], attend);
    check("attention", [&[2, 3, 4], &[1, 4, 5], &[2, 5, 2], &[2, 3, 1]], attend);
    check("attention rearrange", [&[1, 2, 1, 4], &[1, 2, 4, 1], &[2, 1, 5, 2], &[3, 5]], attend);
}

#[test]
fn attention_leaves_what_it_cannot_do() {
    let shapes: [&[i64]; 3] = [&[2, 3, 4], &[2, 4, 5], &[2, 5, 2]];
    let is_left = |build: fn([Val; 3]) -> Vec<Val>| {
        let graph = graph(shapes, build);
        assert!(!super::kernels(&load(&graph)).contains("attention"));
        super::compare_with_reference(&graph, &super::inputs(&graph, 0));
    };
    is_left(|[q, k, v]| vec![q.matmul(k).softmax(1).matmul(v)]);
    is_left(|[q, k, v]| vec![q.matmul(k).softmax(2).matmul(v), q.matmul(k).softmax(2)]);
    is_left(|[q, k, v]| vec![(q.matmul(k) * weight(&[5])).softmax(2).matmul(v)]);
    is_left(|[q, k, v]| {
        let weights = (q.matmul(k) + mask()).softmax(2);
        vec![weights.fill_where(weights.is_nan(), 1.0).matmul(v)]
    });
    is_left(|[q, k, v]| {
        let scores = q.matmul(k);
        let before = scores.positions(2).less(scores.positions(1));
        vec![before.choose(scores, f64::NEG_INFINITY).softmax(2).matmul(v)]
    });
}

#[test]
fn a_causal_mask_that_is_written_out_is_never_built() {
    let forms: [fn(Val, Val, Val) -> Val; 4] = [
        |q, k, v| {
            let causal = LargeOp::Attention(Attention::read(&attrs!(is_causal = true)).unwrap());
            decompose(&causal, &[Some(q), Some(k), Some(v)]).unwrap()[0]
        },
        |q, k, v| {
            let hidden = k.positions(2).transposed().greater(q.positions(2));
            let bias = hidden.choose(q.scalar(f64::NEG_INFINITY), 0.0);
            (q.matmul(k.repeat_each(1, 4.into()).transposed()) + bias)
                .softmax(3)
                .matmul(v.repeat_each(1, 4.into()))
        },
        |q, k, v| {
            let visible = Val::full(&[q.size(2), k.size(2)], true, Bool).triangle(false, 0);
            emit(Op::Attention, attrs!(), &[q, k, v, visible])
        },
        |q, k, v| {
            let bias = Val::full(&[q.size(2), k.size(2)], f64::NEG_INFINITY, F32).triangle(true, 1);
            emit(Op::Attention, attrs!(), &[q, k, v, bias])
        },
    ];
    for (form, length) in
        forms.into_iter().flat_map(|form| [-1, 6, 90].map(|length| (form, length)))
    {
        let graph =
            graph([&[1, 4, length, 3], &[1, 2, length, 3], &[1, 2, length, 3]], |[q, k, v]| {
                vec![form(q, k, v)]
            });
        let plan = load(&graph);
        let steps: Vec<String> = plan.main.steps.iter().map(|step| step.name()).collect();
        assert_eq!(steps, ["attention", "change of layout"]);
        assert_eq!(plan.main.steps[0].operands.len(), 3);
        super::compare_with_reference(&graph, &super::inputs(&graph, 5));
    }
}

#[test]
fn rotary_embedding_matches_its_decomposition() {
    let positions = Tensor::vector(&[4i64, 0, 8, 1, 1, 2]).reshaped(&[2, 3]).unwrap();
    for (interleaved, width) in [(false, 0i64), (true, 0), (false, 4), (true, 6)] {
        let attrs =
            || attrs!(interleaved = interleaved, rotary_embedding_dim = width, num_heads = 2i64);
        for x in [random(&[2, 2, 3, 8], 1), random(&[2, 3, 16], 1)] {
            let with_positions =
                [x.clone(), random(&[9, 4], 2), random(&[9, 4], 3), positions.clone()];
            let without = [x, random(&[1, 3, 4], 2), random(&[1, 3, 4], 3)];
            for inputs in [&with_positions[..], &without] {
                check_on("RotaryEmbedding", inputs, |x| {
                    vec![emit(Op::RotaryEmbedding, attrs(), x)]
                });
            }
        }
    }
}

#[test]
fn a_cache_takes_new_rows_where_each_entry_ends() {
    let inputs = [random(&[2, 3, 5, 4], 1), random(&[2, 3, 2, 4], 2), Tensor::vector(&[5i64, 1])];
    check_on("AppendToCache", &inputs, |x| {
        vec![emit(Op::AppendToCache, attrs!(), &[x[0], x[1], x[2], x[2].scalar(8)])]
    });
}
