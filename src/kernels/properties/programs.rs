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
