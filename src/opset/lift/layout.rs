//! Operators that move, pick or place elements.

use super::{Defined, Foreign};
use crate::build::{Operand, Val};
use crate::error::{Result, ensure};
use crate::graph::Dim;
use crate::graph::attributes::ConvTranspose;
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    let x = node.input(0);
    Ok(Some(vec![match node.name {
        "Size" => x.numel().to_val(DType::I64),

        "CenterCropPad" => centre(node)?,
        "Compress" => {
            let picks = node.ranked(1, 1..=1)?.non_zero().select(0, 0);
            node.attrs
                .optional_int("axis")
                .map_or_else(|| x.ravel().gather(0, picks), |axis| x.gather(axis, picks))
        }
        "EyeLike" => {
            let x = node.ranked(0, 2..=2)?;
            (x.positions(0) + node.int("k", 0))
                .equal(x.positions(1))
                .cast(node.dtype("dtype", x.dtype())?)
        }
        "OneHot" => {
            let depth = node.input(1).item_as_size();
            let values = node.input(2);
            let indices = x.cast(DType::I64).unsqueeze(node.int("axis", -1));
            let classes =
                Val::iota(depth).align(indices.axis(node.int("axis", -1)), indices.rank());
            indices
                .less(0)
                .choose(indices + depth, indices)
                .equal(classes)
                .choose(values.select(0, 1), values.select(0, 0))
        }
        "ReverseSequence" => {
            let time = node.int("time_axis", 0);
            let batch = node.int("batch_axis", 1);
            let steps = x.positions(time);
            let lengths = node.input(1).align(x.axis(batch), x.rank());
            x.gather_elements(
                time,
                steps.less(lengths).choose(lengths - 1 - steps, steps).expand(&x.shape()),
            )
        }
        "TensorScatter" => {
            let update = node.input(1);
            let axis = node.int("axis", -2);
            let places = node.optional(2).map_or(update.positions(axis), |starts| {
                update.positions(axis) + starts.align(0, x.rank())
            });
            let wraps = node.choice("mode", &["linear", "circular"])? == "circular";
            let places = if wraps { places.modulo(x.size(axis)) } else { places };
            x.scatter_elements(axis, places.expand(&update.shape()), update, "none")
        }

        "MaxUnpool" => unpool(node)?,
        _ => return Ok(None),
    }]))
}

fn centre(node: &Foreign) -> Result<Val> {
    let x = node.input(0);
    let sizes = node.sizes(1)?;
    let axes = node.attrs.get("axes").map_or(x.all_axes(), |_| node.attrs.ints("axes").to_vec());
    ensure!(axes.len() == sizes.len(), InvalidInput, "it needs one size per axis");
    Ok(axes.into_iter().zip(sizes).fold(x, |x, (axis, size)| {
        let surplus = (x.size(axis) - size).at_least(0);
        let lack = (size - x.size(axis)).at_least(0);
        let kept = x.narrow(axis, surplus.floor_div(2), size.at_most(x.size(axis)));
        kept.pad_axis(axis, lack.floor_div(2), lack.ceil_div(2), 0)
            .assume_shape(&x.shape_with(axis, &[size]))
    }))
}

fn unpool(node: &Foreign) -> Result<Val> {
    let x = node.ranked(0, 3..=i64::MAX)?;
    let transposed = ConvTranspose::read(&node.attrs)?;
    let windows = transposed.axes(&x.sizes_from(2), &transposed.conv.window.kernel())?;
    let shape = match node.optional(2) {
        Some(_) => node.sizes(2)?,
        None => x
            .sizes_before(2)
            .into_iter()
            .chain(windows.iter().map(|window| window.output))
            .collect(),
    };
    let blank = Val::full(&[Dim::product(&shape)], 0, x.dtype());
    Ok(blank.scatter_elements(0, node.input(1).ravel(), x.ravel(), "none").reshape(&shape))
}
