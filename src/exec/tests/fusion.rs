//! Each fusion and layout rule, next to the cases that only look like it.

use std::f64::consts::SQRT_2;

use super::{check, fixed, weight};
use crate::build::{Val, emit};
use crate::graph::{Op, attrs};

fn relu(x: Val) -> Val {
    x.unary(Op::Relu)
}

fn conv(x: Val, dims: &[usize], group: i64) -> Val {
    let pads = vec![dims[2] as i64 / 2; 2 * (dims.len() - 2)];
    emit(Op::Conv, attrs!(group = group, pads = pads), &[x, weight(dims), weight(&dims[..1])])
}

fn gelu(x: Val) -> Val {
    x * ((x / SQRT_2).unary(Op::Erf) + 1.0) * 0.5
}

#[test]
fn written_out_activations_are_one_step() {
    let formulas: [fn(Val) -> Val; 8] = [
        gelu,
        |x| (0.5 * x) * (1.0 + (x * SQRT_2.recip()).unary(Op::Erf)),
        |x| x * 0.5 * (((x + x.pow(3.0) * 0.044715) * 0.797_884_56).unary(Op::Tanh) + 1.0),
        |x| 0.5 * (x * (((x * x * x * 0.044715 + x) * 0.797_884_56).unary(Op::Tanh) + 1.0)),
        |x| x.unary(Op::Sigmoid) * x,
        |x| x * emit(Op::HardSigmoid, attrs!(alpha = 1.0 / 6.0), &[x]),
        |x| x * (x + 3.0).clip(0.0, 6.0) / 6.0,
        |x| (x + 3.0).clip(0.0, 6.0) / 6.0,
    ];
    for formula in formulas {
        check("arithmetic activation", [&[-1, 7]], |[x]| vec![formula(x * 5.0)]);
        check("linear", [&[-1, 7]], |[x]| vec![formula(x.matmul(weight(&[7, 9])))]);
    }
}

#[test]
fn other_formulas_are_left_alone() {
    let long = "arithmetic activation arithmetic arithmetic arithmetic";
    check(long, [&[9]], |[x]| vec![x * ((x / 1.41).unary(Op::Erf) + 1.0) * 0.5]);
    check(long, [&[9]], |[x]| vec![gelu(x), x / SQRT_2]);
    check("activation arithmetic", [&[9], &[9]], |[x, y]| vec![x.unary(Op::Sigmoid) * y]);
    check("activation arithmetic", [&[9]], |[x]| vec![x * x.unary(Op::HardSigmoid)]);
    check("activation arithmetic", [&[9], &[9]], |[x, y]| vec![x * x.unary(Op::Sigmoid) * y]);
    check("Clip", [&[9], &[]], |[x, low]| vec![x.clip(low, 0.5)]);
}

#[test]
fn products_take_bias_residual_and_activation() {
    check("linear", [&[-1, 2, 5], &[-1, 2, 6]], |[x, skip]| {
        let product = emit(
            Op::Gemm,
            attrs!(transB = true),
            &[x.flatten(0, 1), weight(&[6, 5]), weight(&[6])],
        );
        vec![relu(skip + product.reshape(&skip.shape()))]
    });
    check("linear", [&[-1, 2, 5]], |[x]| vec![weight(&[5]) + x.matmul(weight(&[5, 5])) + x]);
    check("linear", [&[5]], |[x]| vec![x.matmul(weight(&[5, 3]))]);
    check("linear", [&[4, 5]], |[x]| {
        vec![(x.matmul(weight(&[5, 6])) + weight(&[6])).reshape(&fixed(&[6, 4]))]
    });
}

#[test]
fn products_leave_what_they_cannot_do() {
    let product = |x: Val| x.matmul(weight(&[4, 4]));
    check("linear arithmetic", [&[4, 4]], |[x]| vec![product(x) + weight(&[4, 1])]);
    check("linear arithmetic", [&[4, 4]], |[x]| {
        vec![product(x).reshape(&fixed(&[8, 2])) + weight(&[2])]
    });
    check("linear arithmetic", [&[4, 4]], |[x]| vec![relu(product(x)) + x]);
    check("linear arithmetic", [&[4, 4]], |[x]| vec![product(x) + product(x)]);
    check("linear arithmetic", [&[1, 4], &[3, 4]], |[x, y]| vec![product(x) + y]);
    check("linear activation", [&[4, 4]], |[x]| vec![relu(product(x)), product(x)]);
    for attrs in [attrs!(alpha = 2.0), attrs!(beta = 0.5), attrs!(transA = true)] {
        check("Gemm", [&[4, 4]], |[x]| {
            vec![emit(Op::Gemm, attrs, &[x, weight(&[4, 4]), weight(&[4])])]
        });
    }
    check("Gemm", [&[4, 4]], |[x]| {
        vec![emit(Op::Gemm, attrs!(), &[x, weight(&[4, 4]), weight(&[4, 1])])]
    });
    check("MatMul", [&[-1, 3, 4]], |[x]| vec![x.matmul(weight(&[2, 1, 4, 5]))]);
}

#[test]
fn rows_are_selected_before_the_product() {
    let product = |x: Val| x.matmul(weight(&[5, 6])) + weight(&[6]);
    check("linear", [&[-1, 4, 5]], |[x]| vec![relu(product(x).select(1, -1))]);
    check("linear", [&[2, 4, 5], &[2, 2, 6]], |[x, y]| vec![product(x).slice(1, 1, 4, 2) + y]);
    check("linear Gather", [&[2, 4, 5]], |[x]| vec![product(x).select(-1, 2)]);
    check("linear Slice", [&[2, 4, 5]], |[x]| vec![product(x).slice(2, 1, 3, 1)]);
    check("linear Gather", [&[2, 4, 5], &[2, 4, 6]], |[x, y]| vec![(product(x) + y).select(1, 0)]);
    check("linear Gather", [&[4, 5]], |[x]| vec![product(x).reshape(&fixed(&[8, 3])).select(0, 3)]);
}

#[test]
fn images_stay_channels_last() {
    check("rearrange conv pool conv conv sum linear", [&[-1, 3, 9, 8]], |[x]| {
        let attrs = attrs!(kernel_shape = vec![3i64, 2], strides = vec![2i64, 2], ceil_mode = true);
        let x = emit(Op::MaxPool, attrs, &[relu(conv(x, &[6, 3, 3, 3], 1))]);
        let block = relu(conv(gelu(conv(x, &[6, 1, 3, 3], 6)), &[6, 3, 1, 1], 2) + x);
        vec![block.reduce(Op::ReduceMean, &[-1, -2], true).flatten(1, 3).matmul(weight(&[6, 2]))]
    });
    check("rearrange conv sum conv arithmetic rearrange", [&[-1, 3, 4, 5]], |[x]| {
        let x = conv(x, &[6, 3, 1, 1], 1);
        vec![conv(x.unary(Op::GlobalAveragePool), &[6, 6, 1, 1], 1).unary(Op::Sigmoid) * x]
    });
    check("rearrange conv norm linear conv rearrange", [&[2, 3, 4, 5]], |[x]| {
        let x = conv(x, &[4, 3, 3, 3], 1).permute(&[0, 2, 3, 1]);
        let x = emit(Op::LayerNormalization, attrs!(), &[x, weight(&[4])]).matmul(weight(&[4, 3]));
        vec![conv(x.permute(&[0, 3, 1, 2]), &[2, 3, 1, 1], 1) * 1.0]
    });
    check(
        "rearrange conv Concat affine activation PRelu Split rearrange rearrange",
        [&[-1, 3, 7]],
        |[x]| {
            let joined = Val::concat(&[conv(x, &[2, 3, 3], 1), x], 1);
            let statistics =
                [joined, weight(&[5]), weight(&[5]) * 2.0, weight(&[5]) - 1.0, weight(&[5]) + 2.0];
            let x = relu(emit(Op::BatchNormalization, attrs!(), &statistics)).unary(Op::Abs);
            x.binary(Op::PRelu, weight(&[5, 1])).split(&fixed(&[3, 4]), 2)
        },
    );
}

#[test]
fn operands_in_other_orders_are_read_rightly() {
    check("rearrange conv arithmetic arithmetic Less rearrange", [&[2, 3, 4, 4]], |[x]| {
        vec![
            (conv(x, &[4, 3, 1, 1], 1) + weight(&[4]) - weight(&[4, 4, 4]))
                .less(weight(&[4, 1, 4])),
        ]
    });
    check("rearrange arithmetic", [&[4, 4]], |[x]| vec![x - x.transposed()]);
    check("rearrange Sub", [&[1, 4, 3], &[2, 1, 1]], |[x, y]| {
        vec![x.transposed().reshape(&fixed(&[1, 12])) - y]
    });
    check("rearrange conv rearrange sum Softmax", [&[2, 3, 4, 4]], |[x]| {
        let x = conv(x, &[4, 3, 1, 1], 1);
        vec![x.reduce(Op::ReduceMean, &[1, 2], true), x.softmax(1)]
    });
}

#[test]
fn sum_pooling_counts_as_onnx_does() {
    for (padding, ceil) in [(false, false), (false, true), (true, false), (true, true)] {
        let wanted = if padding && ceil { "AveragePool" } else { "rearrange pool rearrange" };
        let (kernel, strides, pads) = (vec![3i64, 3], vec![2i64, 2], vec![1i64, 0, 1, 1]);
        let attrs = attrs!(
            kernel_shape = kernel,
            strides = strides,
            pads = pads,
            count_include_pad = padding,
            ceil_mode = ceil
        );
        check(wanted, [&[-1, 5, 6, 7]], |[x]| vec![emit(Op::AveragePool, attrs, &[x])]);
    }
}

/// Masks every key of the first query, and some keys of the others.
fn mask() -> Val {
    let hidden = |at: i32| if at < 5 || at % 4 == 0 { f64::NEG_INFINITY } else { 0.25 };
    Val::numbers(&(0..15).map(hidden).collect::<Vec<_>>(), crate::tensor::DType::F32)
        .reshape(&fixed(&[3, 5]))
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
    check("attention rearrange", [&[2, 3, 4], &[1, 4, 5], &[2, 5, 2], &[2, 3, 1]], attend);
    check("attention rearrange", [&[1, 2, 1, 4], &[1, 2, 4, 1], &[2, 1, 5, 2], &[3, 5]], attend);
}

#[test]
fn attention_leaves_what_it_cannot_do() {
    let shapes: [&[i64]; 3] = [&[2, 3, 4], &[2, 4, 5], &[2, 5, 2]];
    check("MatMul Softmax MatMul", shapes, |[q, k, v]| vec![q.matmul(k).softmax(1).matmul(v)]);
    check("MatMul softmax MatMul", shapes, |[q, k, v]| {
        vec![q.matmul(k).softmax(2).matmul(v), q.matmul(k).softmax(2)]
    });
    check("MatMul arithmetic softmax MatMul", shapes, |[q, k, v]| {
        vec![(q.matmul(k) * weight(&[5])).softmax(2).matmul(v)]
    });
    check("MatMul arithmetic softmax IsNaN Where MatMul", shapes, |[q, k, v]| {
        let weights = (q.matmul(k) + mask()).softmax(2);
        vec![weights.fill_where(weights.is_nan(), 1.0).matmul(v)]
    });
}
