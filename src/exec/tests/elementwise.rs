//! Every element-wise function against the reference, in every dtype, and the programs made of
//! them.

use super::{check, compare_with_reference, graph_of, kernels, load, weight};
use crate::build::{Val, emit};
use crate::graph::{Attrs, Op, attrs};
use crate::tensor::DType::{self, *};
use crate::tensor::Tensor;

const FLOATS: &[DType] = &[F16, BF16, F32, F64];
const INTEGERS: &[DType] = &[U8, I8, U16, I16, U32, I32, U64, I64];

/// Each pair of these meets in a binary operator.
fn samples(dtype: DType) -> Tensor {
    let specials =
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.5, -2.5, 1e-6, -0.9, 700.25];
    let mut values = vec![0.0, 1.0, 2.0, 3.0, 7.0, 100.0, 127.0];
    values.extend([-1.0, -3.0, -128.0].iter().filter(|_| !dtype.is_unsigned()));
    values.extend(specials.iter().filter(|_| dtype.is_float()));
    Tensor::vector(&values).cast(dtype).unwrap()
}

#[track_caller]
fn check_node(op: Op, attrs: Attrs, inputs: &[Tensor], must_be_fast: bool) {
    let graph = graph_of(inputs, |inputs| vec![emit(op, attrs, inputs)]);
    let is_fast = load(&graph).main.steps.iter().all(|step| step.name() == "element-wise");
    assert!(is_fast || !must_be_fast, "{op:?} of {inputs:?} has no fast path");
    compare_with_reference(&graph, inputs);
}

#[test]
fn unary_operators_match_the_reference() {
    use Op::*;
    let of_floats = [
        Abs,
        Neg,
        Sign,
        Ceil,
        Floor,
        Round,
        Sqrt,
        Reciprocal,
        Exp,
        Log,
        Erf,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Sinh,
        Cosh,
        Tanh,
        Asinh,
        Acosh,
        Atanh,
        Sigmoid,
        Relu,
        Softplus,
        HardSwish,
        Mish,
        LeakyRelu,
        Elu,
        Celu,
        Selu,
        HardSigmoid,
        Gelu,
        IsNaN,
        IsInf,
        Swish,
    ];
    for (op, &dtype) in of_floats.into_iter().flat_map(|op| FLOATS.iter().map(move |x| (op, x))) {
        check_node(op, attrs!(), &[samples(dtype)], dtype != F64);
    }
    for op in [Abs, Neg, Sign, BitwiseNot] {
        INTEGERS.iter().for_each(|&dtype| check_node(op, attrs!(), &[samples(dtype)], true));
    }
    check_node(Not, attrs!(), &[samples(Bool)], true);
    check_node(Celu, attrs!(alpha = 0.3), &[samples(F32)], true);
    check_node(IsInf, attrs!(detect_negative = false), &[samples(F32)], true);
}

#[test]
fn binary_operators_match_the_reference() {
    use Op::*;
    let check_pairs = |op, attrs: Attrs, dtype: DType, must_be_fast| {
        let left = samples(dtype);
        let is_division = matches!(op, Div | Mod) && !dtype.is_float();
        let skipped = usize::from(is_division);
        let right = left.strided(&[left.len() - skipped, 1], &[1, 0], skipped).unwrap();
        check_node(op, attrs, &[left, right], must_be_fast);
    };
    for &dtype in FLOATS.iter().chain(INTEGERS) {
        for op in
            [Add, Sub, Mul, Div, Mod, Max, Min, Equal, Less, LessOrEqual, Greater, GreaterOrEqual]
        {
            check_pairs(op, attrs!(), dtype, true);
        }
        check_pairs(Mod, attrs!(fmod = true), dtype, true);
        check_pairs(Pow, attrs!(), dtype, dtype.widened() == F32);
        check_pairs(PRelu, attrs!(), dtype, dtype.is_float());
    }
    for &dtype in INTEGERS {
        for op in [BitwiseAnd, BitwiseOr, BitwiseXor] {
            check_pairs(op, attrs!(), dtype, true);
        }
        for direction in ["LEFT", "RIGHT"] {
            check_pairs(BitShift, attrs!(direction = direction), dtype, dtype.is_unsigned());
        }
    }
    for op in [And, Or, Xor, Equal, Max] {
        check_pairs(op, attrs!(), Bool, true);
    }
}

#[test]
fn bounds_and_choices_match_the_reference() {
    for &dtype in FLOATS.iter().chain(INTEGERS) {
        let x = samples(dtype);
        let [low, high] = [2i64, 100].map(|bound| Tensor::scalar(bound).cast(dtype).unwrap());
        check_node(Op::Clip, attrs!(), &[x.clone(), low.clone(), high], true);
        let flags = samples(Bool).reshaped(&[7, 1]).unwrap();
        check_node(Op::Where, attrs!(), &[flags, x, low], true);
    }
}

#[test]
fn halves_convert_as_the_half_crate_does() {
    let bits: Vec<i64> = (0..1 << 16).collect();
    let bits = Tensor::vector(&bits).cast(U16).unwrap();
    type Conversions = (fn(u16) -> f32, fn(f32) -> u16);
    let formats: [(DType, Conversions); 2] = [
        (F16, (|x| half::f16::from_bits(x).to_f32(), |x| half::f16::from_f32(x).to_bits())),
        (BF16, (|x| half::bf16::from_bits(x).to_f32(), |x| half::bf16::from_f32(x).to_bits())),
    ];
    for (dtype, (widen, narrow)) in formats {
        let wide = bits.reinterpreted(dtype, &[1 << 16]).unwrap().to_f32s();
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        assert!((0..=u16::MAX).all(|x| same(wide[usize::from(x)], widen(x))));
        // The ties lie halfway between neighbours, and each has a float on either side.
        let ties =
            wide.windows(2).map(|pair| pair[0] / 2.0 + pair[1] / 2.0).chain([65520.0, f32::MAX]);
        let floats: Vec<f32> = ties.flat_map(|x| [x.next_down(), x, x.next_up()]).collect();
        let got = Tensor::vector(&floats).cast(dtype).unwrap();
        assert!(
            got.as_slice().iter().zip(floats).all(|(&got, x)| same(widen(got), widen(narrow(x))))
        );
    }
}

#[test]
fn a_chain_is_one_program() {
    check("Mul program", [&[-1, 7], &[7]], |[x, y]| {
        vec![x.greater(y).choose(x.exp(), y * 2.0 - x).abs()]
    });
    check("program", [&[-1, 7]], |[x]| {
        vec![(x * 9.0).floor().cast(I64).modulo(4).equal(1).cast(F32) + x]
    });
    // A smaller value is computed once, and not for each element that it is broadcast to.
    check("Exp Add", [&[-1, 7], &[7]], |[x, y]| vec![x + y.exp()]);
    check("Exp Add", [&[-1, 7]], |[x]| vec![x.exp(), x.exp() + x]);
    check("program program", [&[-1, 7]], |[x]| vec![(0..30).fold(x, |x, _| x.sin())]);
}

#[test]
fn any_program_can_be_an_epilogue() {
    let product = |x: Val| x.matmul(weight(&[5, 6]));
    check("linear", [&[-1, 5]], |[x]| vec![(product(x) * 0.5 + weight(&[6])).relu() * 3.0 - 1.0]);
    check("linear", [&[-1, 5], &[-1, 1]], |[x, y]| vec![product(x).less(y).choose(product(x), y)]);
    check("linear linear", [&[-1, 5]], |[x]| {
        vec![product(x).sigmoid() * product(x) * x.matmul(weight(&[5, 6]) * 2.0)]
    });
    check("MatMul", [&[2, -1, 5], &[2, 5, 3]], |[x, y]| {
        vec![(x.matmul(y) / 3.0).tanh() + weight(&[2, 1, 3])]
    });
    check("rearrange conv rearrange", [&[-1, 4, 20, 20]], |[x]| {
        let image = emit(Op::Conv, attrs!(pads = vec![1i64; 4]), &[x, weight(&[8, 4, 3, 3])]);
        vec![(image * weight(&[8, 1, 1]) + 0.5).unary(Op::HardSwish) * weight(&[20])]
    });
}

#[test]
fn a_division_by_zero_is_an_error() {
    let inputs = [Tensor::vector(&[6i32, 7]), Tensor::vector(&[3i32, 0])];
    let plan = load(&graph_of(&inputs, |inputs| vec![(inputs[0] + 1) / inputs[1]]));
    assert_eq!(kernels(&plan), "program");
    let error = super::run(plan, inputs.to_vec()).1.unwrap_err();
    assert!(error.message().ends_with("an integer is divided by zero"), "{error}");
}
