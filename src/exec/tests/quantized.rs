//! Integer products, and weights that stay narrow.

use super::{assert_close, check, evaluate, graph, inputs, kernels, load, random, run, weight};
use crate::build::{Val, emit};
use crate::graph::{Op, attrs};
use crate::tensor::{DType, Tensor};

fn bytes(dims: &[usize], dtype: DType) -> Val {
    let least = dtype.integer_range().0;
    let values: Vec<i64> =
        random(dims, 7).to_f64s().iter().map(|x| ((x + 1.0) * 128.0) as i64 + least).collect();
    Val::constant(Tensor::vector(&values).cast(dtype).unwrap().reshaped(dims).unwrap())
}

fn dequantized(scale: &[usize]) -> Val {
    (bytes(&[70, 40], DType::U8).cast(DType::F32) - bytes(scale, DType::U8).cast(DType::F32))
        * (weight(scale) / 256.0)
}

/// As `check`, but against float32 only, since rounding to a byte magnifies any other difference.
#[track_caller]
fn check_rounded(wanted: &str, build: impl FnOnce(Val) -> Val) {
    let graph = graph([&[-1, 71]], |[x]| vec![build(x)]);
    assert_eq!(kernels(&load(&graph)), wanted);
    for rows in [0, 1, 6] {
        let inputs = inputs(&graph, rows);
        assert_close(
            &run(load(&graph), inputs.clone()).1.unwrap(),
            &evaluate(&graph, &inputs, DType::F32),
        );
    }
}

fn integer_product(x: Val, dtype: DType) -> Val {
    let (least, most) = dtype.integer_range();
    let x = ((x / 0.005).round() + 3.0).clip(least, most).cast(dtype);
    let weights = bytes(&[71, 21], dtype).cast(DType::I32) - bytes(&[21], dtype).cast(DType::I32);
    (x.cast(DType::I32) - 3).matmul(weights)
}

#[test]
fn an_integer_product_takes_in_its_scale_bias_and_activation() {
    for dtype in [DType::U8, DType::I8] {
        check_rounded("quantise centre integer linear", |x| integer_product(x, dtype));
        check_rounded("quantise centre integer linear", |x| {
            (weight(&[21]) + integer_product(x, dtype).cast(DType::F32) * (weight(&[21]) * 1e-5))
                .unary(Op::Tanh)
        });
    }
}

#[test]
fn integer_convolutions_are_exact() {
    for (group, dims) in [(1i64, [9, 4, 3, 2]), (2, [6, 2, 1, 3]), (4, [4, 1, 3, 3])] {
        let graph = graph([&[-1, 4, 37, 19]], |[x]| {
            let x = (x * 128.0).round().clip(-128, 127).cast(DType::I8).cast(DType::F64) - 5.0;
            let zeros = bytes(&[dims[0], 1, 1, 1], DType::U8).cast(DType::F64);
            let attrs = attrs!(
                group = group,
                pads = vec![1i64, 2, 0, 1],
                strides = vec![2i64, 1],
                dilations = vec![1i64, 2]
            );
            vec![
                emit(Op::Conv, attrs, &[x, bytes(&dims, DType::U8).cast(DType::F64) - zeros])
                    .cast(DType::I32),
            ]
        });
        assert!(kernels(&load(&graph)).ends_with("integer convolution"));
        for inputs in [0, 2].map(|batch| inputs(&graph, batch)) {
            assert_eq!(
                run(load(&graph), inputs.clone()).1.unwrap(),
                evaluate(&graph, &inputs, DType::F32)
            );
        }
    }
}

#[test]
fn wider_integers_are_multiplied_in_full() {
    check_rounded("arithmetic Cast MatMul", |x| {
        (x * 65536.0).cast(DType::I32).matmul(bytes(&[71, 21], DType::I8).cast(DType::I32))
    });
}

#[test]
fn narrow_weights_give_the_same_products() {
    for scale in [&[][..], &[40], &[70, 1]] {
        check("linear", [&[-1, 70]], |[x]| vec![x.matmul(dequantized(scale)) + weight(&[40])]);
        check("linear", [&[-1, 40]], |[x]| {
            vec![emit(Op::Gemm, attrs!(transB = 1i64), &[x, dequantized(scale)])]
        });
    }
    for dtype in [DType::F16, DType::BF16] {
        let narrow = random(&[70, 40], 3).cast(dtype).unwrap();
        check("linear", [&[-1, 70]], |[x]| vec![x.matmul(Val::constant(narrow).cast(DType::F32))]);
    }
}

#[test]
fn a_quantised_table_is_not_expanded() {
    for scale in [&[][..], &[40], &[70, 1]] {
        let lookup = |[x]: [Val; 1]| {
            vec![emit(
                Op::Gather,
                attrs!(axis = 0i64),
                &[dequantized(scale), (x * 64.0).cast(DType::I64)],
            )]
        };
        check("arithmetic Cast lookup", [&[-1, 2]], lookup);
        let plan = load(&graph([&[-1, 2]], lookup));
        assert!(plan.constants.iter().flatten().all(|constant| constant.len() < 70 * 40));
    }
}
