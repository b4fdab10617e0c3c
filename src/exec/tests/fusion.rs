//! Each fusion and layout rule, next to the cases that only look like it.

use std::f64::consts::SQRT_2;

use super::{check, fixed, graph, load, weight};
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

/// The operators that a formula is left with after raising.
fn operators(formula: impl FnOnce(Val) -> Val) -> Vec<&'static str> {
    let plan = load(&graph([&[-1, 7]], |[x]| vec![formula(x)]));
    plan.main.steps.iter().flat_map(|step| &step.nodes).map(|node| node.op.name()).collect()
}

#[test]
fn written_out_norms_are_raised() {
    let mean = |x: Val| x.mean(&[-1], true);
    let layer_norm = |x: Val| {
        (x - mean(x)) / (mean((x - mean(x)).pow(2.0)) + 1e-5).sqrt() * weight(&[7]) + weight(&[7])
    };
    assert_eq!(operators(layer_norm), ["LayerNormalization"]);
    check("LayerNormalization", [&[-1, 7]], |[x]| vec![layer_norm(x)]);
    assert!(operators(|x| layer_norm(x.unsqueeze(2)).mean(&[1], true)).contains(&"Sqrt"));
}

#[test]
fn written_out_activations_are_raised() {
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
    let raised = ["Gelu", "Gelu", "Gelu", "Gelu", "Swish", "HardSwish", "HardSwish", "HardSigmoid"];
    for (formula, raised) in formulas.into_iter().zip(raised) {
        assert_eq!(operators(|x| formula(x * 5.0)), ["Mul", raised]);
        check("program", [&[-1, 7]], |[x]| vec![formula(x * 5.0)]);
        check("linear", [&[-1, 7]], |[x]| vec![formula(x.matmul(weight(&[7, 9])))]);
    }
}

#[test]
fn other_formulas_are_left_alone() {
    assert!(operators(|x| x * ((x / 1.41).erf() + 1.0) * 0.5).contains(&"Erf"));
    assert!(operators(|x| gelu(x) + x / SQRT_2).contains(&"Erf"));
    assert_eq!(operators(|x| x.sigmoid() * x.exp()), ["Sigmoid", "Exp", "Mul"]);
    assert_eq!(operators(|x| x * x.unary(Op::HardSigmoid)), ["HardSigmoid", "Mul"]);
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
fn epilogues_take_any_addend_of_the_right_size() {
    let product = |x: Val| x.matmul(weight(&[4, 4]));
    check("linear", [&[4, 4]], |[x]| vec![product(x) + weight(&[4, 1])]);
    check("linear", [&[4, 4]], |[x]| vec![product(x).reshape(&fixed(&[8, 2])) + weight(&[2])]);
    check("linear", [&[4, 4]], |[x]| vec![relu(product(x)) + x]);
    check("linear", [&[4, 4]], |[x]| vec![product(x) + product(x)]);
    check("linear Add", [&[1, 4], &[3, 4]], |[x, y]| vec![product(x) + y]);
    check("linear Relu", [&[4, 4]], |[x]| vec![relu(product(x)), product(x)]);
    for attrs in [attrs!(alpha = 2.0), attrs!(beta = 0.5)] {
        check("linear", [&[4, 4]], |[x]| {
            vec![emit(Op::Gemm, attrs, &[x, weight(&[4, 4]), weight(&[4])])]
        });
    }
    check("linear", [&[4, 4]], |[x]| {
        vec![emit(Op::Gemm, attrs!(), &[x, weight(&[4, 4]), weight(&[4, 1])])]
    });
    check("rearrange linear", [&[4, 4]], |[x]| {
        vec![emit(Op::Gemm, attrs!(transA = true), &[x, weight(&[4, 4])])]
    });
    check("MatMul", [&[-1, 3, 4]], |[x]| vec![x.matmul(weight(&[2, 1, 4, 5]))]);
}

#[test]
fn rows_are_selected_before_the_product() {
    let product = |x: Val| x.matmul(weight(&[5, 6])) + weight(&[6]);
    check("Gather linear", [&[-1, 4, 5]], |[x]| vec![relu(product(x).select(1, -1))]);
    check("Slice linear", [&[2, 4, 5], &[2, 2, 6]], |[x, y]| {
        vec![product(x).slice(1, 1, 4, 2) + y]
    });
    check("linear Gather", [&[2, 4, 5]], |[x]| vec![product(x).select(-1, 2)]);
    check("linear Slice", [&[2, 4, 5]], |[x]| vec![product(x).slice(2, 1, 3, 1)]);
    check("linear Gather", [&[2, 4, 5], &[2, 4, 6]], |[x, y]| vec![(product(x) + y).select(1, 0)]);
    check("linear Gather", [&[4, 5]], |[x]| vec![product(x).reshape(&fixed(&[8, 3])).select(0, 3)]);
}

#[test]
fn images_stay_channels_last() {
    check("rearrange conv MaxPool conv conv ReduceMean linear", [&[-1, 3, 9, 8]], |[x]| {
        let attrs = attrs!(kernel_shape = vec![3i64, 2], strides = vec![2i64, 2], ceil_mode = true);
        let x = emit(Op::MaxPool, attrs, &[relu(conv(x, &[6, 3, 3, 3], 1))]);
        let block = relu(conv(gelu(conv(x, &[6, 1, 3, 3], 6)), &[6, 3, 1, 1], 2) + x);
        vec![block.reduce(Op::ReduceMean, &[-1, -2], true).flatten(1, 3).matmul(weight(&[6, 2]))]
    });
    check("rearrange conv GlobalAveragePool conv Mul rearrange", [&[-1, 3, 4, 5]], |[x]| {
        let x = conv(x, &[6, 3, 1, 1], 1);
        vec![conv(x.unary(Op::GlobalAveragePool), &[6, 6, 1, 1], 1).unary(Op::Sigmoid) * x]
    });
    check("rearrange conv LayerNormalization linear conv rearrange", [&[2, 3, 4, 5]], |[x]| {
        let x = conv(x, &[4, 3, 3, 3], 1).permute(&[0, 2, 3, 1]);
        let x = emit(Op::LayerNormalization, attrs!(), &[x, weight(&[4])]).matmul(weight(&[4, 3]));
        vec![conv(x.permute(&[0, 3, 1, 2]), &[2, 3, 1, 1], 1) * 1.0]
    });
    check("rearrange conv Concat program Split rearrange rearrange", [&[-1, 3, 7]], |[x]| {
        let joined = Val::concat(&[conv(x, &[2, 3, 3], 1), x], 1);
        let statistics =
            [joined, weight(&[5]), weight(&[5]) * 2.0, weight(&[5]) - 1.0, weight(&[5]) + 2.0];
        let x = relu(emit(Op::BatchNormalization, attrs!(), &statistics)).unary(Op::Abs);
        x.binary(Op::PRelu, weight(&[5, 1])).split(&fixed(&[3, 4]), 2)
    });
}

#[test]
fn operands_in_other_orders_are_read_rightly() {
    check("rearrange conv program rearrange", [&[2, 3, 4, 4]], |[x]| {
        vec![
            (conv(x, &[4, 3, 1, 1], 1) + weight(&[4]) - weight(&[4, 4, 4]))
                .less(weight(&[4, 1, 4])),
        ]
    });
    check("rearrange Sub", [&[4, 4]], |[x]| vec![x - x.transposed()]);
    check("rearrange Sub", [&[1, 4, 3], &[2, 1, 1]], |[x, y]| {
        vec![x.transposed().reshape(&fixed(&[1, 12])) - y]
    });
    check("rearrange conv ReduceMean Softmax rearrange", [&[2, 3, 4, 4]], |[x]| {
        let x = conv(x, &[4, 3, 1, 1], 1);
        vec![x.reduce(Op::ReduceMean, &[1, 2], true), x.softmax(1)]
    });
}

#[test]
fn sum_pooling_counts_as_onnx_does() {
    for (padding, ceil) in [(false, false), (false, true), (true, false), (true, true)] {
        let kernel = vec![3i64, 3];
        let strides = vec![2i64, 2];
        let pads = vec![1i64, 0, 1, 1];
        let attrs = attrs!(
            kernel_shape = kernel,
            strides = strides,
            pads = pads,
            count_include_pad = padding,
            ceil_mode = ceil
        );
        check("AveragePool", [&[-1, 5, 6, 7]], |[x]| vec![emit(Op::AveragePool, attrs, &[x])]);
    }
}
