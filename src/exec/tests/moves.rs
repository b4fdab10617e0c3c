//! Work that keeps the layout of its input, and convolutions that become plain ones.

use super::{check, fixed, weight};
use crate::build::{Val, emit, emit_many};
use crate::graph::{Op, attrs};
use crate::tensor::DType;

/// Six channels that lie last.
fn image(x: Val) -> Val {
    emit(Op::Conv, attrs!(), &[x, weight(&[6, x.size(1).fixed().unwrap_or(1) as usize, 1, 1])])
}

const INPUT: [&[i64]; 1] = [&[-1, 1, 4, 5]];

#[test]
fn parts_sums_and_reshapes_keep_the_layout() {
    check("conv Slice conv rearrange", INPUT, |[x]| vec![image(image(x).slice(3, 1, 9, 2))]);
    check("conv Split Concat conv rearrange", INPUT, |[x]| {
        let parts = image(x).split(&fixed(&[1, 5]), 1);
        vec![image(Val::concat(&[parts[1], parts[0], parts[1]], 1))]
    });
    check("conv Gather ReduceSum", INPUT, |[x]| vec![image(x).select(2, -1).sum(&[2], false)]);
    check("conv ReduceMean", INPUT, |[x]| vec![image(x).mean(&[1], true)]);
    check("conv linear", INPUT, |[x]| {
        vec![image(x).flatten(2, 3).transposed().matmul(weight(&[6, 3]))]
    });
    check("conv rearrange", INPUT, |[x]| vec![image(x).flatten(1, 2)]);
    check("conv rearrange conv rearrange", INPUT, |[x]| {
        vec![image(image(x).unflatten(1, &fixed(&[2, 3])).swap_axes(1, 2).flatten(1, 2))]
    });
    check("conv Resize conv rearrange", INPUT, |[x]| {
        let scales = Val::numbers(&[1.0, 1.0, 2.0, 1.5], DType::F32);
        vec![image(
            emit_many(
                Op::Resize,
                attrs!(mode = "linear"),
                &[Some(image(x)), None, Some(scales)],
                1,
            )[0],
        )]
    });
}

#[test]
fn transposed_and_solid_convolutions_become_plain_ones() {
    check("conv rearrange Slice rearrange", INPUT, |[x]| {
        let attrs = attrs!(
            strides = vec![2i64, 3],
            pads = vec![1i64, 0, 0, 2],
            output_padding = vec![0i64, 2]
        );
        vec![emit(Op::ConvTranspose, attrs, &[x, weight(&[1, 5, 4, 2]), weight(&[5])])]
    });
    check("conv rearrange", [&[-1, 1, 4, 3, 2]], |[x]| {
        vec![emit(
            Op::Conv,
            attrs!(pads = vec![1i64, 0, 0, 0, 0, 0]),
            &[x, weight(&[4, 1, 3, 1, 1])],
        )]
    });
    check("Concat Slice conv Slice conv rearrange", [&[-1, 1, 4, 3, 2]], |[x]| {
        let attrs = attrs!(strides = vec![2i64, 1, 1], pads = vec![1i64, 1, 0, 0, 1, 0]);
        vec![emit(Op::Conv, attrs, &[x, weight(&[4, 1, 2, 3, 2]), weight(&[4])])]
    });
}
