//! Work that keeps the layout of its input, and convolutions that become plain ones.

use super::{check, check_on, compare_with_reference, fixed, graph_of, spread, weight};
use crate::build::{Val, emit, emit_many};
use crate::graph::{Dim, Op, attrs};
use crate::tensor::{DType, Tensor};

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

const WIDTHS: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];

#[test]
fn strided_copies_take_elements_of_any_width() {
    for dtype in WIDTHS {
        let inputs = [spread(dtype, &[3, 70, 37], 1)];
        let all = |x: &[Val]| {
            let transposed = x[0].permute(&[1, 2, 0]);
            let parts = [transposed.narrow(2, 0, 1), transposed, transposed.flip(2)];
            vec![
                x[0].slice(1, -2, 3, -3),
                transposed.tile(&fixed(&[1, 2, 2])),
                parts[0].expand(&fixed(&[2, 70, 37, 40])),
                Val::concat(&parts, 2),
                x[0].triangle(true, 2),
                transposed.triangle(false, -1),
                x[0].greater(x[0].flip(1)).non_zero(),
            ]
        };
        compare_with_reference(&graph_of(&inputs, all), &inputs);
    }
}

#[test]
fn pads_crop_and_repeat() {
    let modes = ["constant", "edge", "reflect", "wrap"];
    let widths = [[(1, 2), (0, 3), (2, 0)], [(0, 0), (-1, 2), (1, -2)], [(0, 0), (0, 0), (11, 9)]];
    for dtype in WIDTHS {
        let inputs = [spread(dtype, &[4, 5, 6], 1)];
        let all = |x: &[Val]| {
            let mut results = Vec::new();
            for (mode, own) in modes.into_iter().flat_map(|mode| widths.map(|own| (mode, own))) {
                let own = own.map(|(before, after)| (Dim::Fixed(before), Dim::Fixed(after)));
                let value = (mode == "constant").then(|| x[0].scalar(7));
                results.extend([x[0], x[0].transposed()].map(|x| x.pad(&own, mode, value)));
            }
            results
        };
        compare_with_reference(&graph_of(&inputs, all), &inputs);
    }
}

#[test]
fn gathers_and_scatters_take_any_dtype_and_negative_indices() {
    for (dtype, index_dtype) in WIDTHS.into_iter().zip([DType::I32, DType::I64].into_iter().cycle())
    {
        let picks = Tensor::vector(&[2i64, -1, 0, 1, -3, 1, 0, 2]).cast(index_dtype).unwrap();
        let inputs = [spread(dtype, &[4, 3, 5], 1), picks.reshaped(&[4, 2]).unwrap()];
        check_on("Gather GatherElements GatherND GatherND ScatterND", &inputs, |x| {
            let rows = x[0].gather(1, x[1]);
            let elements =
                emit(Op::GatherElements, attrs!(axis = 1i64), &[x[0], x[1].unsqueeze(2)]);
            let batched = emit(Op::GatherND, attrs!(batch_dims = 1i64), &[x[0], x[1]]);
            let slices = emit(Op::GatherND, attrs!(), &[x[0], x[1]]);
            let reduction = if dtype == DType::F16 { "none" } else { "add" };
            let written = emit(Op::ScatterND, attrs!(reduction = reduction), &[x[0], x[1], slices]);
            vec![rows, elements, batched, written]
        });
    }
}

#[test]
fn many_rows_gather_nearby_elements_up_to_their_ends() {
    let stretched: Vec<i64> = (0..57).map(|index| index / 3).collect();
    let reversed: Vec<i64> = (1..20).map(|index| -index).collect();
    let far_apart: Vec<i64> = (0..20).map(|index| index % 2 * 18).collect();
    let shapes: [&[usize]; 2] = [&[40, 19], &[40, 19, 3]];
    for (dtype, dims) in WIDTHS.into_iter().flat_map(|dtype| shapes.map(|dims| (dtype, dims))) {
        check_on("Gather Gather Gather", &[spread(dtype, dims, 1)], |x| {
            [&stretched, &reversed, &far_apart].map(|at| x[0].gather(1, Val::ints(at))).to_vec()
        });
    }
}
