//! Integer products, and weights that stay narrow.

use super::{check, check_on, graph, load, random, spread, weight};
use crate::build::{Val, emit, emit_many};
use crate::graph::{Attrs, Op, attrs};
use crate::tensor::DType::{self, *};
use crate::tensor::Tensor;

fn bytes(dims: &[usize], dtype: DType) -> Val {
    Val::constant(spread(dtype, dims, 7))
}

fn scales(dims: &[usize]) -> Val {
    (weight(dims) + 1.5) / 256.0
}

/// A matrix of 70 by 40 in each way that a file may quantise it.
fn dequantized_forms() -> [fn() -> Val; 8] {
    fn node(attrs: Attrs, parameters: &[usize]) -> Val {
        emit(
            Op::DequantizeLinear,
            attrs,
            &[bytes(&[70, 40], U8), scales(parameters), bytes(parameters, U8)],
        )
    }
    [
        || node(attrs!(), &[]),
        || node(attrs!(axis = 1i64), &[40]),
        || node(attrs!(axis = 0i64), &[70]),
        || node(attrs!(axis = 0i64, block_size = 32i64), &[3, 40]),
        || node(attrs!(axis = 1i64, block_size = 16i64), &[70, 3]),
        || emit(Op::DequantizeLinear, attrs!(), &[bytes(&[40, 70], I8).transposed(), scales(&[])]),
        || bytes(&[70, 40], I8).cast(F32) * scales(&[40]),
        || (bytes(&[70, 40], U8).cast(F32) - bytes(&[70, 1], U8).cast(F32)) * scales(&[70, 1]),
    ]
}

#[test]
fn narrow_weights_give_the_same_products() {
    for matrix in dequantized_forms() {
        check("linear", [&[-1, 70]], |[x]| vec![x.matmul(matrix()) + weight(&[40])]);
        check("linear", [&[-1, 40]], |[x]| {
            vec![emit(Op::Gemm, attrs!(transB = true), &[x, matrix()])]
        });
    }
    for dtype in [F16, BF16] {
        let narrow = random(&[70, 40], 3).cast(dtype).unwrap();
        check("linear", [&[-1, 70]], |[x]| vec![x.matmul(Val::constant(narrow).cast(F32))]);
    }
}

#[test]
fn a_quantised_table_is_not_expanded() {
    // Blocks of rows are the one form whose rows cannot be looked up alone.
    for (_, table) in dequantized_forms().into_iter().enumerate().filter(|form| form.0 != 3) {
        let lookup = |x: Val| vec![emit(Op::Gather, attrs!(), &[table(), (x * 64.0).cast(I64)])];
        let graph = graph([&[-1, 2]], |[x]| lookup(x));
        super::compare_with_reference(&graph, &[random(&[5, 2], 1)]);
        let is_small = |constant: &Tensor| constant.bytes().len() <= 70 * 40;
        assert!(load(&graph).constants.iter().flatten().all(is_small));
    }
}

#[test]
fn quantising_is_element_wise() {
    for dtype in [U8, I8] {
        for (axis, parameters) in [(1i64, &[][..]), (1, &[5]), (-1, &[3])] {
            check_on("program", &[random(&[4, 5, 3], 1)], |x| {
                let node = |op, x| {
                    emit(
                        op,
                        attrs!(axis = axis),
                        &[x, scales(parameters), bytes(parameters, dtype)],
                    )
                };
                vec![node(Op::DequantizeLinear, node(Op::QuantizeLinear, x[0]))]
            });
        }
    }
    for x in
        [random(&[9, 11], 1), Tensor::zeros(F32, &[3]).unwrap(), Tensor::vector(&[-3f32, -1.0])]
    {
        check_on("DynamicQuantizeLinear", &[x], |x| {
            emit_many(Op::DynamicQuantizeLinear, attrs!(), &[Some(x[0])], 3)
        });
    }
}

#[test]
fn an_integer_product_takes_in_its_scale_bias_and_activation() {
    for [left, right] in [[U8, U8], [U8, I8], [I8, I8]] {
        let inputs = [spread(left, &[2, 3, 71], 1), spread(left, &[], 2)];
        let sums = |x: &[Val]| {
            emit(
                Op::MatMulInteger,
                attrs!(),
                &[x[0], bytes(&[71, 21], right), x[1], bytes(&[21], right)],
            )
        };
        check_on("integer linear", &inputs, |x| vec![sums(x)]);
        check_on("integer linear", &inputs, |x| {
            vec![(weight(&[21]) + sums(x).cast(F32) * (weight(&[21]) * 1e-5)).tanh()]
        });
        check_on("integer linear program", &inputs, |x| vec![sums(x).cast(F32) * weight(&[3, 1])]);
    }
}

#[test]
fn integer_products_take_weights_that_vary() {
    for right in [&[9, 5][..], &[2, 9, 5], &[3, 1, 9, 5]] {
        let inputs = [spread(U8, &[2, 6, 9], 1), spread(I8, right, 2), spread(U8, &[1], 3)];
        check_on("integer linear", &inputs, |x| vec![emit(Op::MatMulInteger, attrs!(), x)]);
        check_on("integer linear", &inputs, |x| {
            let result = [scales(&[]) * 300.0, bytes(&[], U8)];
            let operands = [
                x[0],
                scales(&[]),
                x[2],
                x[1],
                scales(&[5]),
                bytes(&[5], I8),
                result[0],
                result[1],
            ];
            vec![emit(Op::QLinearMatMul, attrs!(), &operands)]
        });
    }
}

#[test]
fn other_dtypes_are_multiplied_without_a_cast() {
    for dtype in [I32, I64, F64, F16, BF16] {
        let inputs = [spread(dtype, &[2, 3, 9], 1), spread(dtype, &[2, 9, 5], 2)];
        check_on("MatMul", &inputs, |x| vec![x[0].matmul(x[1])]);
    }
    let tall = [spread(F16, &[100, 2], 1), spread(F16, &[2, 1400], 2)];
    check_on("MatMul", &tall, |x| vec![x[0].matmul(x[1])]);
}

#[test]
fn small_matrices_take_a_whole_epilogue() {
    for [depth, cols] in [[1, 1], [3, 3], [4, 4], [8, 2]] {
        let finish =
            |product: Val, other| vec![(product + weight(&[cols as usize]) + other).tanh()];
        check(
            "MatMul",
            [&[-1, 30, 5, depth], &[30, depth, cols], &[-1, 30, 5, cols]],
            |[a, b, c]| finish(a.matmul(b), c),
        );
        check("linear", [&[-1, 200, depth], &[-1, 200, cols]], |[a, c]| {
            finish(a.matmul(weight(&[depth as usize, cols as usize])), c)
        });
    }
}

#[test]
fn weights_of_four_bits_are_packed_as_they_are_read() {
    for dtype in [U4, I4] {
        let graph = graph([&[-1, 64]], |[x]| {
            let inputs = [bytes(&[40, 64], dtype), scales(&[40, 2]), bytes(&[40, 2], dtype)];
            let weights = emit(Op::DequantizeLinear, attrs!(block_size = 32i64), &inputs);
            vec![x.matmul(weights.transposed())]
        });
        assert_eq!(load(&graph).constants.iter().flatten().count(), 0);
        for rows in [1, 9] {
            super::compare_with_reference(&graph, &[random(&[rows, 64], 1)]);
        }
    }
}
