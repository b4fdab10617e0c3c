//! Operators that are a standard one by another name, or nearly so.

use super::operands::{part, shaped, standard};
use crate::build::{Val, emit_many};
use crate::decompose::wide;
use crate::error::{Result, bail, ensure};
use crate::graph::{Attr, Dim, Op, attrs};
use crate::lower::torch;
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;

pub const OPERATORS: Definitions = &[
    ("Crop", crop),
    ("DynamicSlice", |node| renamed(node, "Slice")),
    ("ImageScaler", image_scaler),
    ("com.microsoft::ConvTransposeWithDynamicPads", conv_transpose),
    ("com.microsoft::ExpandDims", expand_dims),
    ("com.microsoft::GatherND", |node| renamed(node, "GatherND")),
    ("com.microsoft::GridSample", |node| renamed(node, "GridSample")),
    ("com.microsoft::Inverse", inverse),
    ("com.microsoft::Pad", pad),
    ("com.microsoft::Range", range),
    ("com.microsoft::Trilu", |node| renamed(node, "Trilu")),
    ("com.microsoft::UnfoldTensor", unfold),
    ("com.microsoft::Unique", unique),
];

fn renamed(node: &Foreign, name: &str) -> Result<Vec<Val>> {
    Ok(vec![standard(name, node.attrs.clone(), &node.inputs)?])
}

fn crop(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 4..=4)?;
    let &[left, top, right, bottom] = node.attrs.ints("border") else {
        bail!(Damaged, "the border needs four widths")
    };
    let [height, width] = match *node.attrs.ints("scale") {
        [] => [x.size(2) - top - bottom, x.size(3) - left - right],
        [height, width] => [height, width].map(Dim::Fixed),
        _ => bail!(Damaged, "the scale needs a height and a width"),
    };
    Ok(vec![part(part(x, 2, top.into(), height), 3, left.into(), width)])
}

fn image_scaler(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 4..=4)?;
    ensure!(x.dtype().is_float(), InvalidInput, "its input must hold floats, not {}", x.dtype());
    let scaled = wide(x) * node.float("scale", 1.0);
    let biases: Vec<f64> = node.attrs.floats("bias").iter().map(|&bias| bias.into()).collect();
    let biased = match biases[..] {
        [] => scaled,
        _ => scaled + Val::numbers(&biases, scaled.dtype()).reshape(&[x.size(1)]).align(1, 4),
    };
    Ok(vec![biased.cast(x.dtype())])
}

/// The pads of a transposed convolution are cut off its result.
fn conv_transpose(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 3..=i64::MAX)?;
    let convolve =
        |attrs| standard("ConvTranspose", attrs, &[Some(x), node.optional(1), node.optional(3)]);
    let spatial = x.rank() - 2;
    let auto_pad = node.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])?;
    let Some(pads) = shaped(node, 2, &[Dim::Fixed(2 * spatial)])? else {
        bail!(Damaged, "the pads are missing")
    };
    let mut attrs = node.attrs.clone();
    attrs.remove("auto_pad");
    if let Some(known) = pads.as_tensor().filter(|_| !auto_pad.starts_with("SAME")) {
        return Ok(vec![convolve(attrs.with("pads", Attr::Ints(known.to_i64s())))?]);
    }
    let cut = |whole: Val, axis: i64| {
        let size = whole.size(axis + 2);
        let stride = node.attrs.ints("strides").get(axis as usize).copied().unwrap_or(1);
        let excess = (size - x.size(axis + 2) * stride).at_least(0);
        let [before, after] = match auto_pad {
            "SAME_UPPER" => [excess.floor_div(2), excess.ceil_div(2)],
            "SAME_LOWER" => [excess.ceil_div(2), excess.floor_div(2)],
            _ => [axis, spatial + axis].map(|at| pads.select(0, at).item_as_size()),
        };
        part(whole, axis + 2, before, size - before - after)
    };
    Ok(vec![(0..spatial).fold(convolve(attrs)?, cut)])
}

fn expand_dims(node: &Foreign) -> Result<Vec<Val>> {
    let Some(&[axis]) = node.known(1)?.map(|axis| axis.to_i64s()).as_deref() else {
        bail!(InvalidInput, "it takes one axis")
    };
    Ok(vec![node.input(0).unsqueeze(axis)])
}

fn inverse(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 2..=i64::MAX)?;
    Ok(vec![torch!("aten::inverse", wide(x))?.cast(x.dtype())])
}

fn pad(node: &Foreign) -> Result<Vec<Val>> {
    let value = node.optional(2).map(|value| value.reshape(&[]));
    Ok(vec![standard(
        "Pad",
        node.attrs.clone(),
        &[node.optional(0), Some(node.input(1).ravel()), value],
    )?])
}

fn range(node: &Foreign) -> Result<Vec<Val>> {
    let delta = node.optional(2).unwrap_or_else(|| node.input(0).scalar(1));
    let inputs = [node.input(0), node.input(1), delta].map(|x| Some(x.reshape(&[])));
    Ok(vec![standard("Range", attrs!(), &inputs)?])
}

fn unfold(node: &Foreign) -> Result<Vec<Val>> {
    let size = node.required_int("size")?;
    Ok(vec![torch!("aten::unfold", node.input(0), node.int("dim", -1), size, node.int("step", 1))?])
}

/// The values come in the order in which they first occur.
fn unique(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 1..=1)?;
    let mut results = emit_many(Op::Unique, attrs!(sorted = false), &[Some(x)], 4);
    results.remove(1);
    Ok(results)
}
