//! Graphs of 16-bit floats.

use super::{check_on, graph_of, kernels, load, random, run, spread};
use crate::build::{Val, emit};
use crate::graph::{Op, attrs};
use crate::tensor::DType::{F16, F32};
use crate::tensor::Tensor;

fn halves(values: &[f32]) -> Tensor {
    Tensor::vector(values).cast(F16).unwrap()
}

#[test]
fn values_are_rounded_only_where_that_shows() {
    let inputs = [halves(&[2048.0, 60000.0]), halves(&[1.0, 60000.0])];
    let graph = graph_of(&inputs, |x| {
        let sum = x[0] + x[1];
        vec![sum - x[0], sum, sum.cast(F32), sum.equal(x[0]), sum.is_inf()]
    });
    let outputs = run(load(&graph), inputs.to_vec()).1.unwrap();
    let values: Vec<Vec<f64>> = outputs.iter().map(Tensor::to_f64s).collect();
    let rounded = [2048.0, f64::INFINITY];
    assert_eq!(values, [[1.0, 60000.0], rounded, rounded, [1.0, 0.0], [0.0, 1.0]]);
    assert_eq!(outputs.iter().map(Tensor::dtype).take(3).collect::<Vec<_>>(), [F16, F16, F32]);
}

#[test]
fn layers_run_on_the_float32_kernels_with_narrow_weights() {
    let half = |dims: &[usize], seed| random(dims, seed).cast(F16).unwrap();
    let [x, first, second] = [half(&[3, 64], 1), half(&[64, 64], 2), half(&[64, 64], 3)];
    let network = |x: Val, [first, second]: [Tensor; 2]| {
        vec![x.matmul(Val::constant(first)).tanh().matmul(Val::constant(second))]
    };
    let inputs = [x];
    let plan = load(&graph_of(&inputs, |x| network(x[0], [first.clone(), second.clone()])));
    assert_eq!(kernels(&plan), "Cast linear linear Cast");
    assert_eq!(plan.constants.iter().flatten().count(), 0);
    let [x, first, second] = [&inputs[0], &first, &second].map(|x| x.cast(F32).unwrap());
    let wide = [x];
    let want = run(load(&graph_of(&wide, |x| network(x[0], [first, second]))), wide.to_vec());
    assert_eq!(run(plan, inputs.to_vec()).1.unwrap()[0], want.1.unwrap()[0].cast(F16).unwrap());
}

#[test]
fn a_convolution_between_roundings_goes_band_by_band() {
    let weight = |dims: &[usize]| Val::constant(spread(F16, dims, 2));
    let inputs = [spread(F16, &[2, 6, 70, 150], 1)];
    check_on("rearrange conv rearrange", &inputs, |x| {
        let attrs = attrs!(pads = vec![2i64, 1, 0, 1], strides = vec![2i64, 1]);
        vec![emit(Op::Conv, attrs, &[x[0], weight(&[5, 6, 3, 3]), weight(&[5])])]
    });
    check_on("rearrange conv rearrange rearrange", &[spread(F16, &[1, 3, 9, 8], 1)], |x| {
        vec![emit(
            Op::ConvTranspose,
            attrs!(strides = vec![2i64, 2]),
            &[x[0], weight(&[3, 4, 2, 2])],
        )]
    });
}
