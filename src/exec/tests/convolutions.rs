//! Convolutions of every kind against the reference.

use super::{check_on, compare_with_reference, graph_of, kernels, load, random, spread, weight};
use crate::build::{Val, emit};
use crate::graph::{Attrs, Op, attrs};
use crate::tensor::DType::*;
use crate::tensor::Tensor;

/// The sizes of an input and of weights, and the attributes.
fn shapes() -> Vec<(Vec<usize>, Vec<usize>, Attrs)> {
    let case = |input: &[usize], weights: &[usize], stride: i64, dilation: i64, pad: i64| {
        let axes = input.len() - 2;
        let attrs = attrs!(
            group = (input[1] / weights[1]) as i64,
            strides = vec![stride; axes],
            dilations = vec![dilation; axes],
            pads = [vec![pad; axes], vec![pad / 2; axes]].concat()
        );
        (input.to_vec(), weights.to_vec(), attrs)
    };
    vec![
        case(&[2, 9, 7, 6], &[11, 9, 3, 3], 1, 1, 2),
        case(&[2, 9, 7, 6], &[11, 9, 1, 1], 1, 1, 0),
        case(&[1, 9, 7, 6], &[5, 9, 1, 1], 2, 1, 3),
        case(&[2, 34, 7, 9], &[6, 17, 2, 3], 2, 2, 1),
        case(&[2, 3, 19, 40], &[7, 3, 3, 3], 2, 1, 1),
        case(&[2, 6, 40, 170], &[6, 1, 3, 3], 1, 1, 2),
        case(&[1, 5, 9, 50], &[15, 1, 3, 2], 3, 2, 9),
        case(&[1, 8, 9, 21], &[8, 4, 3, 3], 1, 1, 0),
        case(&[1, 1, 30, 45], &[1, 1, 5, 5], 2, 1, 2),
        case(&[2, 3, 14000], &[3, 1, 7], 1, 3, 9),
        case(&[1, 1, 900], &[2, 1, 40], 50, 1, 4),
        case(&[1, 10, 300], &[3, 10, 5], 2, 1, 2),
        case(&[2, 4, 2200], &[10, 2, 3], 2, 2, 9),
        case(&[1, 2, 1100], &[5, 2, 3], 1, 1, 1),
    ]
}

#[test]
fn integer_convolutions_are_exact() {
    for ((input, weights, attrs), number) in shapes().into_iter().zip(0..) {
        let [left, right] = [[U8, U8], [U8, I8], [I8, I8]][number % 3];
        let channels = &weights[..1];
        let inputs = [spread(left, &input, 1), spread(left, &[], 2), spread(right, &weights, 3)];
        let graph = graph_of(&inputs, |x| {
            let constant = Val::constant(inputs[2].clone());
            let zero_points = Val::constant(spread(right, channels, 4));
            let sums = |weights, zero_point| {
                emit(Op::ConvInteger, attrs.clone(), &[x[0], weights, x[1], zero_point])
            };
            let by_channel = weight(channels).align(1, input.len() as i64);
            let scaled = sums(constant, Val::constant(spread(right, &[], 5))).cast(F32);
            let scale = |dims: &[usize]| (weight(dims) + 1.5) / 256.0;
            let bias = Val::constant(spread(I32, channels, 6));
            let operands = [
                [x[0], scale(&[]), x[1]],
                [constant, scale(channels), zero_points],
                [scale(&[]) * 9.0, x[1], bias],
            ];
            vec![
                sums(constant, zero_points),
                sums(x[2], zero_points),
                (scaled * (by_channel * 1e-5) + by_channel).tanh(),
                emit(Op::QLinearConv, attrs.clone(), operands.as_flattened()),
            ]
        });
        let steps = kernels(&load(&graph)).replace("rearrange", "").replace("in groups", "");
        let words: Vec<&str> = steps.split_whitespace().collect();
        assert_eq!(words, ["integer", "convolution"].repeat(4));
        compare_with_reference(&graph, &inputs);
    }
}

#[test]
fn the_largest_sums_of_a_depthwise_filter_are_exact() {
    let full = |dims: &[usize]| Tensor::scalar(255u8).broadcast_to(dims).unwrap();
    for taps in [257, 259, 301] {
        check_on("rearrange integer convolution in groups rearrange", &[full(&[1, 2, 310])], |x| {
            let weights = Val::constant(full(&[2, 1, taps]));
            vec![emit(Op::ConvInteger, attrs!(group = 2i64), &[x[0], weights])]
        });
    }
}

#[test]
fn float_convolutions_take_either_layout_and_weights_that_vary() {
    for (input, weights, attrs) in shapes() {
        let inputs = [random(&input, 1), random(&weights, 2)];
        let graph = graph_of(&inputs, |x| {
            let conv = |x, own| emit(Op::Conv, attrs.clone(), &[x, own, weight(&weights[..1])]);
            let mixing = [vec![input[1]; 2], vec![1; input.len() - 2]].concat();
            let channels_last = emit(Op::Conv, attrs!(), &[x[0], weight(&mixing) * 0.3]);
            let varying = conv(x[0], x[1]);
            vec![(conv(x[0], weight(&weights)) + varying).tanh(), conv(channels_last, x[1])]
        });
        assert!(!kernels(&load(&graph)).contains("Conv"));
        compare_with_reference(&graph, &inputs);
    }
}

#[test]
fn transposed_convolutions_become_plain_ones() {
    // Each case has the input, the weights, and then the groups, stride, dilation and padding.
    let cases: [(&[usize], &[usize], [i64; 4]); 9] = [
        (&[2, 6, 5, 7], &[6, 5, 4, 3], [1, 2, 1, 1]),
        (&[2, 6, 5, 17], &[6, 1, 4, 4], [6, 2, 1, 1]),
        (&[1, 6, 5, 7], &[6, 5, 2, 5], [2, 3, 1, 2]),
        (&[2, 4, 6, 7], &[4, 3, 3, 2], [2, 1, 3, 2]),
        (&[2, 4, 30], &[4, 3, 7], [4, 5, 1, 3]),
        (&[2, 3, 3, 4, 5], &[3, 2, 2, 2, 2], [1, 2, 1, 0]),
        (&[2, 4, 3, 4, 5], &[4, 3, 3, 4, 3], [2, 2, 1, 1]),
        (&[1, 4, 3, 4, 5], &[4, 3, 3, 1, 1], [1, 2, 1, 0]),
        (&[1, 4, 3, 4, 5], &[4, 3, 2, 3, 2], [1, 1, 2, 1]),
    ];
    for (input, weights, [group, stride, dilation, pad]) in cases {
        for extra in [0, stride - 1] {
            let axes = input.len() - 2;
            let attrs = attrs!(
                group = group,
                strides = vec![stride; axes],
                dilations = vec![dilation; axes],
                pads = [vec![pad; axes], vec![pad / 2; axes]].concat(),
                output_padding = vec![extra; axes]
            );
            let inputs = [random(input, 1), random(weights, 2)];
            let graph = graph_of(&inputs, |x| {
                let bias = weight(&[weights[1] * group as usize]);
                let transposed = |own| emit(Op::ConvTranspose, attrs.clone(), &[x[0], own, bias]);
                vec![transposed(weight(weights)), transposed(x[1])]
            });
            assert!(!kernels(&load(&graph)).contains("Conv"));
            compare_with_reference(&graph, &inputs);
        }
    }
}

#[test]
fn col2im_adds_windows_that_overlap_or_leave_gaps() {
    // Each case has the image, the block, and then the stride, dilation and padding.
    let cases: [(&[i64], &[i64], [i64; 3]); 7] = [
        (&[7, 9], &[3, 3], [1, 1, 1]),
        (&[8, 12], &[4, 4], [4, 1, 0]),
        (&[9, 150], &[2, 3], [2, 3, 4]),
        (&[5, 6], &[2, 2], [1, 2, 7]),
        (&[3, 4], &[1, 2], [2, 1, 90]),
        (&[400], &[16], [5, 1, 0]),
        (&[200], &[2], [5, 1, 3]),
    ];
    for (image, block, [stride, dilation, pad]) in cases {
        let axes = image.len();
        let attrs = attrs!(
            strides = vec![stride; axes],
            dilations = vec![dilation; axes],
            pads = vec![pad; 2 * axes]
        );
        let places =
            |(size, taps): (&i64, &i64)| (size + 2 * pad - (taps - 1) * dilation - 1) / stride + 1;
        let windows: i64 = image.iter().zip(block).map(places).product();
        let taps: i64 = block.iter().product();
        check_on("Col2Im", &[random(&[2, 3 * taps as usize, windows as usize], 1)], |x| {
            vec![emit(Op::Col2Im, attrs, &[x[0], Val::ints(image), Val::ints(block)])]
        });
    }
}
