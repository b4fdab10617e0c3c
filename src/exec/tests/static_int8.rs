//! Float operators between DequantizeLinear and QuantizeLinear run on the bytes.

use super::{graph_of, kernels, load, run, spread, weight};
use crate::build::{Grid, Val, emit};
use crate::decompose::interpret;
use crate::graph::{Op, attrs};
use crate::tensor::DType::{self, *};

fn grid(scale: f64, zero: i64, dtype: DType) -> Grid {
    let scalar = |value: f64, dtype| Val::numbers(&[value], dtype).reshape(&[]);
    Grid { scale: scalar(scale, F32), zero: scalar(zero as f64, dtype), axis: None }
}

/// Weights with a scale and a zero point for each index of `axis`.
fn weights(dims: &[usize], axis: usize) -> Val {
    let scale = (weight(&[dims[axis]]) + 1.5) / 512.0;
    let zero = Val::constant(spread(I8, &[dims[axis]], 8));
    Grid { scale, zero, axis: Some(axis as i64) }.dequantize(Val::constant(spread(I8, dims, 7)))
}

/// The reference rounds its floats, so it may fall on the other side of a tie.
#[track_caller]
fn check(wanted: &str, dims: &[usize], build: impl Fn(Val, Grid) -> Val) {
    for dtype in [U8, I8] {
        let inputs = [spread(dtype, dims, 1)];
        let graph = graph_of(&inputs, |x| {
            vec![build(grid(0.02, 100, dtype).dequantize(x[0]), grid(0.07, 30, dtype))]
        });
        let plan = load(&graph);
        assert_eq!(kernels(&plan).replace("rearrange", "").trim(), wanted);
        let want = interpret(&graph, inputs.to_vec()).unwrap().remove(0);
        let got = run(plan, inputs.to_vec()).1.unwrap().remove(0);
        if want.dtype() == F32 {
            super::assert_close(&[got], &[want]);
            continue;
        }
        assert_eq!((got.dtype(), got.dims()), (want.dtype(), want.dims()));
        let steps: i64 =
            got.to_i64s().iter().zip(want.to_i64s()).map(|(a, b)| (a - b).pow(2)).sum();
        assert!(steps <= 2, "{steps}");
    }
}

#[test]
fn a_convolution_takes_in_its_bias_activation_and_rounding() {
    let conv = |x, groups: i64| {
        let attrs = attrs!(group = groups, pads = vec![1i64; 4]);
        emit(Op::Conv, attrs, &[x, weights(&[8, 8 / groups as usize, 3, 3], 0), weight(&[8])])
    };
    let image = [2, 8, 6, 5];
    check("integer convolution", &image, |x, grid| grid.quantize(conv(x, 1)));
    check("integer convolution", &image, |x, grid| grid.quantize(conv(x, 1).unary(Op::Relu)));
    check("integer convolution", &image, |x, _| conv(x, 1).tanh());
    check("integer convolution in groups", &image, |x, grid| {
        grid.quantize(conv(x, 8).clip(-0.5, 2.0))
    });
}

#[test]
fn a_linear_layer_takes_its_weights_either_way_round() {
    let bias = || weight(&[20]);
    check("integer linear", &[2, 3, 24], |x, grid| {
        grid.quantize(x.matmul(weights(&[24, 20], 1)) + bias())
    });
    check("integer linear", &[2, 3, 24], |x, grid| {
        grid.quantize(x.matmul(weights(&[20, 24], 0).transposed()))
    });
    check("integer linear", &[3, 24], |x, grid| {
        grid.quantize(emit(Op::Gemm, attrs!(transB = true), &[x, weights(&[20, 24], 0), bias()]))
    });
    // A scale for each input cannot be taken out of the sum.
    check("DequantizeLinear linear", &[3, 24], |x, _| x.matmul(weights(&[24, 20], 0)));
}

#[test]
fn sums_and_maxima_stay_in_bytes() {
    let image = [2, 3, 6, 7];
    check("quantised sum", &image, |x, result| {
        let levels = x.input_of(Op::DequantizeLinear).unwrap();
        let other = grid(0.031, 5, levels.dtype()).dequantize(levels);
        result.quantize((x + other).unary(Op::Relu))
    });
    let pool = |x| emit(Op::MaxPool, attrs!(kernel_shape = vec![2i64, 2]), &[x]);
    check("MaxPool", &image, |x, result| grid(0.02, 100, result.zero.dtype()).quantize(pool(x)));
    check("DequantizeLinear MaxPool QuantizeLinear", &image, |x, result| result.quantize(pool(x)));
}
