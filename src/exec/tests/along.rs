//! Reductions, scans, rankings and norms, in every dtype and in shapes that take each kernel path.

use super::{check_on, compare_with_reference, graph_of, random, spread};
use crate::build::{Operand, Val, emit, emit_many};
use crate::graph::{Op, attrs};
use crate::tensor::DType::{self, *};
use crate::tensor::Tensor;

const SHAPES: [[usize; 3]; 7] =
    [[1, 2500, 1], [70, 3, 1], [2, 300, 3], [3, 5, 40], [2, 140, 33], [1, 1, 9], [5, 40, 1]];

/// Compares what `build` makes of the middle axis, in row-major order and in another.
fn in_all_shapes(dtypes: &[DType], build: impl Fn(Val) -> Vec<Val>) {
    for (&dtype, dims) in dtypes.iter().flat_map(|dtype| SHAPES.map(|dims| (dtype, dims))) {
        let inputs = [spread(dtype, &dims, 5)];
        let both = |x: &[Val]| [build(x[0]), build(x[0].permute(&[2, 1, 0]))].concat();
        compare_with_reference(&graph_of(&inputs, both), &inputs);
    }
}

#[test]
fn reductions_take_any_axes_and_dtypes() {
    let axes: [&[i64]; 3] = [&[1], &[0, 2], &[0, 1, 2]];
    let over = |op| move |x: Val| axes.map(|axes| x.reduce(op, axes, axes.len() == 2)).to_vec();
    for op in [Op::ReduceMax, Op::ReduceMin] {
        in_all_shapes(&[F32, F16, F64, Bool, U8, I8, I32, I64], over(op));
    }
    in_all_shapes(&[F64, U8, I32, I64], over(Op::ReduceSum));
    in_all_shapes(&[F32, F16, F64], over(Op::ReduceMean));
    in_all_shapes(&[F64, I64], over(Op::ReduceProd));
}

#[test]
fn scans_run_both_ways() {
    for op in [Op::CumSum, Op::CumProd] {
        in_all_shapes(&[F32, F16, I32, I64], |x| {
            let scan = |[exclusive, reverse]: [bool; 2]| {
                emit(op, attrs!(exclusive = exclusive, reverse = reverse), &[x, 1.to_val(I64)])
            };
            [[false, false], [true, true]].map(scan).to_vec()
        });
    }
}

fn rankings(x: Val) -> Vec<Val> {
    let mut results = Vec::new();
    for (op, is_last) in [(Op::ArgMax, false), (Op::ArgMin, false), (Op::ArgMax, true)] {
        results.push(emit(op, attrs!(axis = 1i64, select_last_index = is_last), &[x]));
    }
    for (count, largest) in [(2, true), (7, false), (100, true), (9000, false)] {
        let (values, indices) = x.topk(x.size(1).at_most(count), 1, largest);
        results.extend([values, indices]);
    }
    results
}

#[test]
fn rankings_keep_equal_values_in_order() {
    in_all_shapes(&[F32, F16, F64, U8, I32, I64], rankings);
}

#[test]
fn rankings_and_extremes_place_nan_and_both_zeros() {
    let odd = [0.0, f32::NAN, -0.0, f32::INFINITY, -f32::NAN, f32::NEG_INFINITY, 0.0];
    for dims in SHAPES {
        let mut x = random(&dims, 1);
        let places = x.as_mut_slice::<f32>().iter_mut().step_by(11);
        places.zip(odd.into_iter().cycle().take(30)).for_each(|(slot, value)| *slot = value);
        let all = |x: &[Val]| [rankings(x[0]), vec![x[0].amax(&[1], false)]].concat();
        compare_with_reference(&graph_of(std::slice::from_ref(&x), all), &[x]);
    }
}

#[test]
fn softmax_takes_any_axis() {
    in_all_shapes(&[F32], |x| {
        let masked = (x * 9.0).fill_where(x.less(-0.8), f64::NEG_INFINITY);
        [Op::Softmax, Op::LogSoftmax].map(|op| emit(op, attrs!(axis = 1i64), &[masked])).to_vec()
    });
}

#[test]
fn norms_have_kernels() {
    let inputs = [random(&[2, 3, 37], 1), random(&[37], 2), random(&[3], 3)];
    check_on("RMSNormalization InstanceNormalization", &inputs, |x| {
        let rms = emit(Op::RMSNormalization, attrs!(), &[x[0], x[1]]);
        emit_many(Op::InstanceNormalization, attrs!(), &[rms, x[2], x[2]].map(Some), 1)
    });
}

#[test]
fn halves_are_reduced_without_a_wide_copy() {
    let inputs: [Tensor; 1] = [spread(F16, &[3, 50], 1)];
    check_on("ReduceMean ArgMax", &inputs, |x| {
        vec![x[0].mean(&[1], false), (x[0].transposed()).argmax(0, false)]
    });
}

#[test]
fn norms_add_up_their_terms_as_they_read() {
    for dims in SHAPES {
        check_on("ReduceSum ReduceMean", &[random(&dims, 1)], |x| {
            vec![(x[0] * x[0]).sum(&[1], true), x[0].abs().mean(&[0, 1], false)]
        });
    }
}
