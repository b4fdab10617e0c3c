use super::{check, noise};
use crate::*;
use bytemuck::{cast_slice, cast_slice_mut};
use proptest::prelude::*;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const OPERANDS: usize = 3;

/// Each choice is a function and two earlier values.
fn operations(choices: &[[usize; 3]]) -> Vec<Operation> {
    let operation = |(index, &[function, a, b]): (usize, &[usize; 3])| {
        let term = |choice: usize| match choice % (OPERANDS + index) {
            operand @ ..OPERANDS => Term::Operand(operand),
            later => Term::Result(later - OPERANDS),
        };
        match [Binary::Add, Binary::Sub, Binary::Mul, Binary::Max].get(function) {
            Some(&binary) => Operation {
                function: Function::Binary(binary, Element::F32),
                arguments: vec![term(a), term(b)],
            },
            None => Operation {
                function: Function::Unary(Unary::Abs, Element::F32),
                arguments: vec![term(a)],
            },
        }
    };
    choices.iter().enumerate().map(operation).collect()
}

fn interpret(operations: &[Operation], operands: [f32; OPERANDS]) -> f32 {
    let mut results = Vec::new();
    for Operation { function, arguments } in operations {
        let value = |position: usize| match arguments[position] {
            Term::Operand(operand) => operands[operand],
            Term::Result(index) => results[index],
        };
        results.push(match function {
            Function::Binary(Binary::Add, _) => value(0) + value(1),
            Function::Binary(Binary::Sub, _) => value(0) - value(1),
            Function::Binary(Binary::Mul, _) => value(0) * value(1),
            Function::Binary(..) => f32::max(value(0), value(1)),
            _ => f32::abs(value(0)),
        });
    }
    results[results.len() - 1]
}

#[test]
fn programs_match_on_any_broadcast_and_in_place() {
    let sizes = prop::collection::vec(prop_oneof![8 => 1..6usize, 3 => 6..24usize], 0..4);
    let choices = prop::collection::vec([0..5usize, 0..99usize, 0..99usize], 1..8);
    check(500, (sizes, choices, any::<[u8; 2]>(), 0..3u8), |(dims, choices, spread, mode)| {
        let len: usize = dims.iter().product();
        // The first operand is whole, and a bit of the others' masks says that they have an axis.
        let strides = [u8::MAX, spread[0], spread[1]].map(|mask| {
            let has = |axis: &usize| mask >> axis & 1 == 1;
            let stride = |axis: usize| {
                (axis + 1..dims.len()).filter(has).map(|inner| dims[inner]).product::<usize>()
            };
            (0..dims.len())
                .map(|axis| if has(&axis) { stride(axis) } else { 0 })
                .collect::<Vec<_>>()
        });
        let data = [1, 2, 3].map(|seed| noise(len, seed));
        let operations = operations(&choices);
        let element = |at: usize| {
            let locate = |(offset, rest), (size, stride): (&usize, &usize)| {
                (offset + rest % size * stride, rest / size)
            };
            let offset =
                |strides: &Vec<usize>| dims.iter().zip(strides).rev().fold((0, at), locate).0;
            interpret(
                &operations,
                std::array::from_fn(|operand| data[operand][offset(&strides[operand])]),
            )
        };
        let accesses = strides.iter().map(|strides| Access::new(Element::F32, &dims, strides));
        let program = Program::new(accesses.collect(), &operations, (mode == 2).then_some(0));
        let overwritten = program.overwritten().filter(|_| mode > 0);
        let mut out = overwritten.map_or(vec![f32::NAN; len], |operand| data[operand].clone());
        let slices = (0..OPERANDS)
            .map(|at| if overwritten == Some(at) { &[][..] } else { cast_slice(&data[at]) });
        let bound = program.bind(slices.collect(), len, overwritten.is_some());
        let (first, rest) = out.split_at_mut(len / 3);
        bound.run_part(len / 3, cast_slice_mut(rest));
        bound.run(cast_slice_mut(first));
        assert_eq!(out, (0..len).map(element).collect::<Vec<_>>());
    });
}

fn powers(bases: &[f32], exponents: &[f32]) -> Vec<f32> {
    let access = Access::new(Element::F32, &[bases.len()], &[1]);
    let arguments = vec![Term::Operand(0), Term::Operand(1)];
    let power = Operation { function: Function::Binary(Binary::Pow, Element::F32), arguments };
    let mut out = vec![0.0; bases.len()];
    let program = Program::new(vec![access; 2], &[power], None);
    program
        .bind(vec![cast_slice(bases), cast_slice(exponents)], bases.len(), false)
        .run(cast_slice_mut(&mut out));
    out
}

#[test]
fn powers_are_exact_where_they_can_be() {
    let bases = [10.0, 2.0, 2.0, 9.0, 7.0, 1e-45, 3.0, 3.0, 0.5];
    let exponents = [7.0, -149.0, 127.0, 0.5, 0.0, 1.0, 1e30, -1e30, -20.0];
    let want = [1e7, 1e-45, 2f32.powi(127), 3.0, 1.0, 1e-45, f32::INFINITY, 0.0, 1_048_576.0];
    assert_eq!(powers(&bases, &exponents), want);
    assert_eq!(
        powers(&[-2.0, 0.0, 10.0, 1.0], &[3.0, -1.0, 2.0, f32::NAN]),
        [-8.0, f32::INFINITY, 100.0, 1.0]
    );
    let bases: Vec<f32> = noise(3000, 1).iter().map(|x| (x * 9.0).exp()).collect();
    let exponents: Vec<f32> = noise(3000, 2).iter().map(|x| x * 9.0).collect();
    let want: Vec<f64> =
        bases.iter().zip(&exponents).map(|(&x, &y)| f64::from(x).powf(y.into())).collect();
    super::assert_close(&powers(&bases, &exponents), &want, 7e-8, 0.0);
}

#[test]
fn logarithms_of_powers_of_two_are_rounded_rightly() {
    let mut values: Vec<f32> = (-149..128).map(|power| 2f64.powi(power) as f32).collect();
    let want: Vec<f32> = values.iter().map(|&x| f64::from(x).ln() as f32).collect();
    Activation::Log.apply(&mut values);
    assert_eq!(values, want);
}

fn apply<T: bytemuck::Pod>(function: Unary, element: Element, values: &[T]) -> Vec<T> {
    let function = Function::Unary(function, element);
    let operation = Operation { function, arguments: vec![Term::Operand(0)] };
    let access = Access::new(element, &[values.len()], &[1]);
    let program = Program::new(vec![access], &[operation], None);
    let mut out = values.to_vec();
    program.bind(vec![cast_slice(values)], out.len(), false).run(cast_slice_mut(&mut out));
    out
}

#[test]
fn trigonometric_and_hyperbolic_functions_keep_their_digits_and_signs() {
    let mut inputs = vec![0.0, 1e-42, 1.0, 89.4, 89.5, 4096.0, f32::MAX, f32::INFINITY, f32::NAN];
    for scale in [1e-20, 1e-3, 1.0, 4.0, 100.0, 2e4, 1e30] {
        inputs.extend(noise(1001, 7).iter().flat_map(|x| [x * scale, 1.0 + x * scale * 1e-2]));
    }
    inputs.extend(inputs.clone().iter().map(|x| -x));
    let functions = [
        (Unary::Tan, libm::tan as fn(f64) -> f64),
        (Unary::Sinh, libm::sinh),
        (Unary::Cosh, libm::cosh),
        (Unary::Asin, libm::asin),
        (Unary::Acos, libm::acos),
        (Unary::Atan, libm::atan),
        (Unary::Asinh, libm::asinh),
        (Unary::Acosh, f64::acosh),
        (Unary::Atanh, libm::atanh),
    ];
    for (function, exact) in functions {
        let got = apply(function, Element::F32, &inputs);
        let want: Vec<f64> = inputs.iter().map(|&x| exact(x.into())).collect();
        super::assert_close(&got, &want, 2e-6, 0.0);
        for (got, want) in got.iter().zip(want).filter(|pair| !pair.1.is_nan()) {
            assert_eq!(got.is_sign_negative(), want.is_sign_negative(), "{function:?} gives {got}");
        }
    }
}

#[test]
fn quantising_rounds_saturates_and_makes_nan_zero() {
    let mut steps = vec![f32::NAN, f32::INFINITY, f32::MIN, -0.0];
    steps.extend((-600..600).map(|half| half as f32 / 2.0));
    for (zero, range) in [(7.0, [0.0, 255.0]), (-101.0, [-128.0, 127.0])] {
        let mut got = vec![0; steps.len()];
        elementwise::round_to_bytes(&steps, zero, range, &mut got);
        let level = |x: &f32| (x.round_ties_even() + zero).clamp(range[0], range[1]) as i32 as u8;
        assert_eq!(got, steps.iter().map(level).collect::<Vec<_>>());
    }
}

#[test]
fn exponentials_of_float64_are_within_two_units_in_the_last_place() {
    let mut inputs = vec![0.0, 709.78, 709.79, -745.1, -745.2, f64::INFINITY, f64::NEG_INFINITY];
    for scale in [1e-9, 1.1, 760.1] {
        inputs.extend(noise(2000, 1).iter().map(|&x| f64::from(x) * scale));
    }
    for (got, &x) in apply(Unary::Exp, Element::F64, &inputs).iter().zip(&inputs) {
        assert!(got.to_bits().abs_diff(libm::exp(x).to_bits()) <= 2, "exp({x}) is not {got}");
    }
    assert!(apply(Unary::Exp, Element::F64, &[f64::NAN; 9]).iter().all(|x| x.is_nan()));
}

#[test]
fn every_float16_is_widened_exactly_and_ties_round_to_even() {
    let narrowed = |floats: &[f32]| {
        let mut halves = vec![0u16; floats.len()];
        cast(Element::F32, cast_slice(floats), Element::F16, cast_slice_mut(&mut halves));
        halves
    };
    let halves: Vec<u16> = (0..=u16::MAX).collect();
    let mut floats = vec![0f32; halves.len()];
    cast(Element::F16, cast_slice(&halves), Element::F32, cast_slice_mut(&mut floats));
    for (&half, (got, back)) in halves.iter().zip(floats.iter().zip(narrowed(&floats))) {
        let fraction = f32::from(half & 0x3ff);
        let size = match half >> 10 & 31 {
            0 => fraction * 2f32.powi(-24),
            31 if fraction == 0.0 => f32::INFINITY,
            31 => {
                assert!(got.is_nan() && back & 0x7fff > 0x7c00);
                continue;
            }
            exponent => (1024.0 + fraction) * 2f32.powi(i32::from(exponent) - 25),
        };
        assert_eq!((got.abs(), got.is_sign_negative(), back), (size, half >= 0x8000, half));
    }
    floats[0x7c00] = 65536.0;
    for (below, pair) in (0..0x7c00).zip(floats.windows(2)) {
        let tie = (pair[0] + pair[1]) / 2.0;
        let want = [below, below + below % 2, below + 1, 0x7c00];
        assert_eq!(narrowed(&[tie.next_down(), tie, tie.next_up(), f32::MAX]), want);
    }
}
