use bytemuck::Pod;

use super::Call;
use super::number::{Number, in_number_type};
use crate::error::{Result, ensure};
use crate::graph::BinaryOp;
use crate::graph::attributes::ShiftDirection;
use crate::tensor::{DType, Element, Tensor, Walk};

pub fn compute(call: &Call, op: &BinaryOp) -> Result<Tensor> {
    let first = call.input(0)?;
    let dims = &call.dims(0)?;
    let dtype = first.dtype();
    match op {
        BinaryOp::Where => return select(call, dims),
        BinaryOp::And
        | BinaryOp::Or
        | BinaryOp::Xor
        | BinaryOp::BitwiseAnd
        | BinaryOp::BitwiseOr
        | BinaryOp::BitwiseXor
        | BinaryOp::BitShift(_) => {
            return if dtype.is_float() { call.unknown() } else { of_bits(call, op, dims) };
        }
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Equal => {}
        _ => call.refuse_huge_unsigned()?,
    }
    if matches!(op, BinaryOp::Div | BinaryOp::Mod(_)) && !dtype.is_float() {
        let divisors = call.input(1)?.cast(DType::I64)?;
        ensure!(
            !divisors.as_slice::<i64>().contains(&0),
            InvalidInput,
            "an integer is divided by zero"
        );
    }
    // Max and Min take any number of inputs, and Pow takes an exponent of any type.
    (1..call.inputs.len()).try_fold(first.clone(), |left, position| {
        let right = call.input(position)?;
        let dtype = if right.dtype().is_float() && !dtype.is_float() { DType::F64 } else { dtype };
        in_number_type!(dtype, of_numbers(call, op, &left, right, dims))
    })
}

/// Applies `function` to each pair of elements.
fn zip<T: Element, R: Element>(
    a: &Tensor,
    b: &Tensor,
    dims: &[usize],
    function: impl Fn(T, T) -> R,
) -> Result<Tensor> {
    let a = a.cast(T::DTYPE)?;
    let b = b.cast(T::DTYPE)?;
    let mut result = Tensor::zeros(R::DTYPE, dims)?;
    let walk =
        Walk::new(dims, [&a.broadcast_strides(dims.len()), &b.broadcast_strides(dims.len())]);
    let steps = walk.run_strides;
    for (run, [a_start, b_start]) in
        result.as_mut_slice::<R>().chunks_exact_mut(walk.run_length).zip(walk)
    {
        let a = &a.as_slice::<T>()[a_start as usize..];
        let b = &b.as_slice::<T>()[b_start as usize..];
        for (index, slot) in run.iter_mut().enumerate() {
            *slot = function(a[index * steps[0] as usize], b[index * steps[1] as usize]);
        }
    }
    Ok(result)
}

fn of_numbers<T: Number>(
    call: &Call,
    op: &BinaryOp,
    a: &Tensor,
    b: &Tensor,
    dims: &[usize],
) -> Result<Tensor> {
    let compare = |a, b, function: fn(T, T) -> u8| {
        zip(a, b, dims, function)?.reinterpreted(DType::Bool, dims)
    };
    // The rarer operators share one loop, to keep the wasm small.
    let rare: fn(T, T) -> T = match op {
        BinaryOp::Add => return zip(a, b, dims, T::plus),
        BinaryOp::Sub => return zip(a, b, dims, T::minus),
        BinaryOp::Mul => return zip(a, b, dims, T::times),
        BinaryOp::Div => T::over,
        BinaryOp::Equal => return compare(a, b, |a, b| (a == b).into()),
        BinaryOp::Less => return compare(a, b, |a, b| (a < b).into()),
        BinaryOp::Greater => return compare(b, a, |a, b| (a < b).into()),
        BinaryOp::LessOrEqual => return compare(a, b, |a, b| (a <= b).into()),
        BinaryOp::GreaterOrEqual => return compare(b, a, |a, b| (a <= b).into()),
        BinaryOp::Pow => T::power,
        BinaryOp::Max => T::greater_of,
        BinaryOp::Min => T::lesser_of,
        BinaryOp::PRelu => |x, slope| if x < T::ZERO { x.times(slope) } else { x },
        BinaryOp::Mod(remainder) if remainder.fmod => T::remainder,
        BinaryOp::Mod(_) => |a, b| match a.remainder(b) {
            rest if rest != T::ZERO && (rest < T::ZERO) != (b < T::ZERO) => rest.plus(b),
            rest => rest,
        },
        _ => return call.unknown(),
    };
    zip(a, b, dims, rare)
}

fn of_bits(call: &Call, op: &BinaryOp, dims: &[usize]) -> Result<Tensor> {
    let function: fn(i64, i64) -> i64 = match op {
        BinaryOp::And | BinaryOp::BitwiseAnd => |a, b| a & b,
        BinaryOp::Or | BinaryOp::BitwiseOr => |a, b| a | b,
        BinaryOp::Xor | BinaryOp::BitwiseXor => |a, b| a ^ b,
        BinaryOp::BitShift(shift) => match shift.direction {
            ShiftDirection::Left => |a, b| if (0..64).contains(&b) { a << b } else { 0 },
            ShiftDirection::Right if call.input(0)?.dtype().is_unsigned() => {
                |a, b| if (0..64).contains(&b) { (a as u64 >> b) as i64 } else { 0 }
            }
            ShiftDirection::Right => |a, b| a >> (b as u64).min(63),
        },
        _ => return call.unknown(),
    };
    zip(call.input(0)?, call.input(1)?, dims, function)
}

fn select(call: &Call, dims: &[usize]) -> Result<Tensor> {
    fn fill<T: Pod>(result: &mut Tensor, [condition, yes, no]: [&Tensor; 3], walk: Walk<3>) {
        let condition = condition.bytes();
        let yes = yes.as_slice::<T>();
        let no = no.as_slice::<T>();
        let steps = walk.run_strides;
        for (run, starts) in result.as_mut_slice::<T>().chunks_exact_mut(walk.run_length).zip(walk)
        {
            for (slot, index) in run.iter_mut().zip(0..) {
                let at = |operand: usize| (starts[operand] + index * steps[operand]) as usize;
                *slot = if condition[at(0)] != 0 { yes[at(1)] } else { no[at(2)] };
            }
        }
    }
    let operands = [call.input(0)?, call.input(1)?, call.input(2)?];
    let strides = operands.map(|operand| operand.broadcast_strides(dims.len()));
    let walk = Walk::new(dims, [&strides[0], &strides[1], &strides[2]]);
    let mut result = call.zeros(0)?;
    match result.dtype().size() {
        1 => fill::<u8>(&mut result, operands, walk),
        2 => fill::<u16>(&mut result, operands, walk),
        4 => fill::<u32>(&mut result, operands, walk),
        _ => fill::<u64>(&mut result, operands, walk),
    }
    Ok(result)
}
