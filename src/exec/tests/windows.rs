//! Pooling and resizing, in each layout and dtype.

use super::{check_on, compare_with_reference, graph_of, random, spread};
use crate::build::{Val, emit_many};
use crate::graph::{Attrs, Op, attrs};
use crate::tensor::DType::{self, *};

/// Compares what `build` makes of a row-major tensor, and of one whose channels lie last.
fn in_both_layouts(dtype: DType, dims: &[usize], build: impl Fn(Val) -> Vec<Val>) {
    let transposed = [&dims[..1], &dims[2..], &dims[1..2]].concat();
    let inputs = [spread(dtype, dims, 1), spread(dtype, &transposed, 2)];
    let both = |x: &[Val]| [build(x[0]), build(x[1].move_axis(-1, 1))].concat();
    compare_with_reference(&graph_of(&inputs, both), &inputs);
}

fn window(rank: usize, [size, stride, dilation, pad]: [i64; 4]) -> Attrs {
    attrs!(
        kernel_shape = vec![size; rank],
        strides = vec![stride; rank],
        dilations = vec![dilation; rank],
        pads = [vec![pad; rank], vec![pad / 2; rank]].concat(),
        ceil_mode = stride == 2
    )
}

#[test]
fn pools_take_any_window() {
    let windows = [
        [3, 2, 1, 1],
        [2, 2, 1, 0],
        [3, 4, 2, 0],
        [13, 1, 1, 6],
        [3, 1, 2, 2],
        [6, 5, 1, 3],
        [1, 1, 1, 0],
    ];
    let shapes: [&[usize]; 4] =
        [&[2, 3, 9000], &[1, 33, 14, 13], &[1, 1, 150, 70], &[1, 2, 5, 6, 7]];
    for (dims, sizes) in shapes.into_iter().flat_map(|dims| windows.map(|sizes| (dims, sizes))) {
        let attrs = window(dims.len() - 2, sizes);
        let pool = |op, attrs: &Attrs, x, count| emit_many(op, attrs.clone(), &[Some(x)], count);
        for dtype in [F32, F16] {
            in_both_layouts(dtype, dims, |x| {
                let padded = attrs.clone().with("count_include_pad", true.into());
                [
                    pool(Op::MaxPool, &attrs, x, 1),
                    pool(Op::AveragePool, &attrs, x, 1),
                    pool(Op::AveragePool, &padded, x, 1),
                ]
                .concat()
            });
        }
        in_both_layouts(I8, dims, |x| pool(Op::MaxPool, &attrs, x, 1));
        in_both_layouts(F32, dims, |x| pool(Op::MaxPool, &attrs, x, 2));
    }
}

#[test]
fn a_nan_or_a_huge_value_stays_in_the_windows_that_cover_it() {
    let mut x = random(&[1, 1, 400], 1);
    x.as_mut_slice::<f32>()[50] = f32::NAN;
    x.as_mut_slice::<f32>()[200] = 1e30;
    check_on("MaxPool AveragePool", &[x], |x| {
        let pool = |op| emit_many(op, window(1, [31, 1, 1, 15]), &[Some(x[0])], 1)[0];
        vec![pool(Op::MaxPool), pool(Op::AveragePool)]
    });
}

fn resized(x: Val, attrs: Attrs, scales: &[f64]) -> Val {
    let scales = Val::numbers(&[&[1.0, 1.0], scales].concat(), F32);
    emit_many(Op::Resize, attrs, &[Some(x), None, Some(scales)], 1)[0]
}

#[test]
fn resizing_takes_any_mode() {
    let cases: [(&[usize], &[f64]); 5] = [
        (&[1, 3, 90, 70], &[2.0, 1.5]),
        (&[2, 5, 130, 90], &[0.3, 0.6]),
        (&[1, 2, 9, 7], &[0.5, 3.0]),
        (&[1, 1, 3000], &[7.3]),
        (&[1, 2, 4, 5, 6], &[2.0, 1.0, 2.0]),
    ];
    for (dims, scales) in cases {
        for dtype in [F32, F16] {
            in_both_layouts(dtype, dims, |x| {
                let modes = [
                    attrs!(mode = "nearest"),
                    attrs!(mode = "linear", antialias = true),
                    attrs!(mode = "linear", coordinate_transformation_mode = "align_corners"),
                    attrs!(mode = "cubic", exclude_outside = true),
                ];
                modes.map(|attrs| resized(x, attrs, scales)).to_vec()
            });
        }
        for dtype in [U8, I64] {
            in_both_layouts(dtype, dims, |x| vec![resized(x, attrs!(), scales)]);
        }
    }
    for (dtype, mode) in [(U8, "linear"), (I8, "cubic")] {
        in_both_layouts(dtype, &[1, 3, 9, 8], |x| {
            vec![resized(x, attrs!(mode = mode), &[1.0, 2.0])]
        });
    }
}
