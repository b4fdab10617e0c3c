//! Codes of less than a byte, packed into words.

use super::{Defined, Foreign};
use crate::build::Val;
use crate::error::{Result, bail, ensure};
use crate::graph::Dim;
use crate::tensor::DType::{self, F16, F32, I8, I64};

pub fn define(node: &Foreign) -> Defined {
    Ok(Some(vec![match node.name {
        "Pack" | "Unpack" => pack_or_unpack(node)?,
        "DequantizePacked" => dequantize(node)?,
        _ => return Ok(None),
    }]))
}

fn powers(radix: i64, count: i64) -> Val {
    Val::ints(&(0..count as u32).map(|exponent| radix.pow(exponent)).collect::<Vec<_>>())
}

/// Spells out each number of the last axis, lowest digit first.
fn digits(numbers: Val, radix: i64, count: i64) -> Val {
    (numbers.cast(I64).unsqueeze(-1) / powers(radix, count)).modulo(radix).flatten(-2, -1)
}

/// The reverse of `digits`. A last number may lack its high digits.
fn numbers(digits: Val, radix: i64, count: i64) -> Val {
    let total = digits.size(-1).ceil_div(count);
    let groups = digits
        .cast(I64)
        .pad_axis(-1, 0, total * count - digits.size(-1), 0)
        .unflatten(-1, &[total, count.into()]);
    // Not ReduceSum, which onnxruntime computes in float64.
    groups.matmul(powers(radix, count))
}

fn pack_or_unpack(node: &Foreign) -> Result<Val> {
    let (radix, group) = match node.attrs.optional_int("bits") {
        Some(bits) => (1 << bits.clamp(0, 9), 1),
        None => (node.count("radix")?, node.count("group_size")?),
    };
    let Some(range) = radix.checked_pow(group as u32).filter(|_| (2..=256).contains(&radix)) else {
        bail!(Damaged, "groups of {group} codes below {radix} cannot be packed");
    };
    let width = i64::from((range - 1).ilog2()) + 1;
    let axis = node.int("axis", -1);
    let x = node.input(0).move_axis(axis, -1);
    let result = if node.name == "Pack" {
        let word = node.dtype("output_type", DType::U8)?;
        ensure!(word.size() <= 4, Unsupported, "words of {word} are not supported");
        numbers(digits(numbers(x, radix, group), 2, width), 2, 8 * word.size() as i64).cast(word)
    } else {
        ensure!(x.dtype().size() <= 4, Unsupported, "words of {} are not supported", x.dtype());
        let codes =
            digits(numbers(digits(x, 2, 8 * x.dtype().size() as i64), 2, width), radix, group);
        codes.narrow(-1, 0, node.input(1).item_as_size()).cast(DType::U8)
    };
    Ok(result.move_axis(-1, axis))
}

/// GGUF's formats of 32 elements with a scale, and perhaps an offset, in float16.
fn dequantize(node: &Foreign) -> Result<Val> {
    let format = node.choice(
        "format",
        &["gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1", "gguf:q8_0", "gguf:q8_1"],
    )?;
    let (bits, has_second) = (i64::from(format.as_bytes()[6] - b'0'), format.ends_with('1'));
    let (header, shape): (i64, Vec<Dim>) = (
        if has_second { 4 } else { 2 },
        node.attrs.ints("shape").iter().map(|&size| size.into()).collect(),
    );
    let blocks =
        node.input(0).reshape(&[Dim::product(&shape).floor_div(32), (header + 4 * bits).into()]);
    let half = |start: i64| blocks.narrow(1, start, 2).reinterpret(F16).cast(F32);
    let values = if bits == 8 {
        blocks.narrow(1, header, 32).cast(I8).cast(F32) * half(0)
    } else {
        let pairs = blocks.narrow(1, header + 4 * (bits - 4), 16).cast(I64);
        let low = Val::concat(&[pairs.modulo(16), pairs / 16], 1);
        let codes =
            if bits == 5 { low + digits(blocks.narrow(1, header, 4), 2, 8) * 16 } else { low }
                .cast(F32);
        if has_second { codes * half(0) + half(2) } else { (codes - (1 << (bits - 1))) * half(0) }
    };
    Ok(values.reshape(&shape).cast(node.dtype("output_dtype", F32)?))
}
