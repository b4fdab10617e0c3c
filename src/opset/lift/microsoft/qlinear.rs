//! Operators from bytes to bytes. Most dequantise their inputs, compute, and quantise the result.

use super::operands::{grid_at, standard, window_attributes};
use crate::build::{Grid, Val, emit, emit_many};
use crate::decompose::wide;
use crate::error::{Result, ensure};
use crate::graph::Op;
use crate::graph::attributes::Pool;
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[
    ("com.microsoft::QuantizeLinear", quantize),
    ("com.microsoft::DequantizeLinear", dequantize),
    ("com.microsoft::QLinearAdd", |node| binary(node, Op::Add)),
    ("com.microsoft::QLinearMul", |node| binary(node, Op::Mul)),
    ("com.microsoft::QLinearSigmoid", |node| unary(node, &|x| Ok(x.sigmoid()))),
    ("com.microsoft::QLinearLeakyRelu", |node| {
        unary(node, &|x| Ok(emit(Op::LeakyRelu, node.attrs.clone(), &[x])))
    }),
    ("com.microsoft::QLinearAveragePool", |node| unary(node, &|x| average(node, x))),
    ("com.microsoft::QLinearGlobalAveragePool", |node| {
        unary(node, &|x| Ok(x.unary(Op::GlobalAveragePool)))
    }),
    ("com.microsoft::QLinearSoftmax", softmax),
    ("com.microsoft::QLinearConcat", concat),
    ("com.microsoft::QLinearWhere", choose),
    ("com.microsoft::QLinearConv", conv),
    ("com.microsoft::NhwcMaxPool", max_pool),
];

fn quantize(node: &Foreign) -> Result<Vec<Val>> {
    let inputs = [node.optional(0).map(wide), node.optional(1).map(wide), node.optional(2)];
    Ok(emit_many(Op::QuantizeLinear, node.attrs.clone(), &inputs, 1))
}

fn dequantize(node: &Foreign) -> Result<Vec<Val>> {
    let [levels, scale] = [node.input(0), node.input(1)];
    // With session.x64quantprecision, onnxruntime fails on signed weights that lack their zero
    // points.
    let zeros = || (levels.dtype() == DType::I8).then(|| Val::full(&scale.shape(), 0, DType::I8));
    let inputs = [Some(levels), Some(scale), node.optional(2).or_else(zeros)];
    Ok(emit_many(Op::DequantizeLinear, node.attrs.clone(), &inputs, 1))
}

/// The grid whose scale is at a position, with its zero point behind it. All tensors of a node
/// have the type of `levels`.
fn grid(node: &Foreign, scale: usize, levels: Val) -> Result<Grid> {
    grid_at(node, [scale, scale + 1], levels.dtype())
}

/// An input as floats, by the scale and the zero point that follow it.
fn floats(node: &Foreign, position: usize) -> Result<Val> {
    let levels = node.input(position);
    Ok(grid(node, position + 1, levels)?.dequantize(levels))
}

/// An input on another grid.
fn moved(node: &Foreign, position: usize, target: Grid) -> Result<Val> {
    let levels = node.input(position);
    let own = grid(node, position + 1, levels)?;
    let is_there = own.scale == target.scale && own.zero == target.zero;
    Ok(if is_there { levels } else { target.quantize(own.dequantize(levels)) })
}

/// Applies a function of images whose channels come first to the node's first input.
fn in_layout(
    node: &Foreign,
    channels_last: bool,
    apply: &dyn Fn(Val) -> Result<Val>,
) -> Result<Vec<Val>> {
    let x = node.input(0);
    Ok(vec![if channels_last { apply(x.move_axis(-1, 1))?.move_axis(1, -1) } else { apply(x)? }])
}

fn binary(node: &Foreign, op: Op) -> Result<Vec<Val>> {
    let result = floats(node, 0)?.binary(op, floats(node, 3)?);
    Ok(vec![grid(node, 6, node.input(0))?.quantize(result)])
}

fn unary(node: &Foreign, apply: &dyn Fn(Val) -> Result<Val>) -> Result<Vec<Val>> {
    in_layout(node, node.attrs.flag("channels_last"), &|levels| {
        let own = grid(node, 1, levels)?;
        // A pooling in ceil_mode may be written with a Slice in front. From opset 21 on,
        // onnxruntime cannot load that behind a DequantizeLinear of int8.
        let x = match node.attrs.flag("ceil_mode") {
            true => levels.centred(Some(own.zero), DType::F32) * own.scale,
            false => own.dequantize(levels),
        };
        Ok(grid(node, 3, levels)?.quantize(apply(x)?))
    })
}

fn average(node: &Foreign, x: Val) -> Result<Val> {
    let attrs = window_attributes(node);
    if !attrs.flag("ceil_mode") || !attrs.flag("count_include_pad") {
        return Ok(emit(Op::AveragePool, attrs, &[x]));
    }
    // Unlike the standard's, this average also counts the part of a window beyond the padding.
    let sizes = x.sizes_from(2);
    let windows = Pool::read(&attrs)?.axes(&sizes)?;
    let widths =
        windows.iter().zip(sizes).map(|(window, size)| (window.pad_before, window.overhang(size)));
    let padded = x.pad(&widths.collect::<Vec<_>>(), "constant", None);
    Ok(emit(Op::AveragePool, node.only(&["kernel_shape", "strides"]), &[padded]))
}

fn softmax(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    let (rows, axis) = match node.int("axis", -1) {
        axis if node.int("opset", 13) < 13 => (x.flatten(axis, -1), -1),
        axis => (x, axis),
    };
    let chances = grid(node, 1, x)?.dequantize(rows).softmax(axis);
    // onnxruntime gives a chance of 1 a whole number of steps.
    let stated = grid(node, 3, x)?;
    let scale = stated.scale.reciprocal().floor().reciprocal();
    Ok(vec![Grid { scale, ..stated }.quantize(chances).reshape(&x.shape())])
}

fn concat(node: &Foreign) -> Result<Vec<Val>> {
    let count = node.inputs.len();
    ensure!(
        count > 2 && count % 3 == 2,
        Damaged,
        "each tensor must come with a scale and a zero point"
    );
    let target = grid(node, 0, node.input(2))?;
    let parts = (2..count).step_by(3).map(|position| moved(node, position, target));
    Ok(vec![emit(Op::Concat, node.attrs.clone(), &parts.collect::<Result<Vec<_>>>()?)])
}

fn choose(node: &Foreign) -> Result<Vec<Val>> {
    let target = grid(node, 7, node.input(1))?;
    Ok(vec![node.input(0).choose(moved(node, 1, target)?, moved(node, 4, target)?)])
}

fn conv(node: &Foreign) -> Result<Vec<Val>> {
    in_layout(node, node.attrs.flag("channels_last"), &|levels| {
        let inputs = [&[Some(levels)], &node.inputs[1..]].concat();
        standard("QLinearConv", window_attributes(node), &inputs)
    })
}

fn max_pool(node: &Foreign) -> Result<Vec<Val>> {
    in_layout(node, true, &|levels| standard("MaxPool", node.attrs.clone(), &[Some(levels)]))
}
