//! Operators that move, pick or place elements.

use super::{Defined, Foreign};
use crate::build::{Operand, Val};
use crate::error::{Result, ensure};
use crate::graph::{Dim, kernel_shape, transposed_window_axes, window_axes};
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    let x = node.input(0);
    Ok(Some(vec![match node.name {
        "Size" => x.numel().to_val(DType::I64),
        "DepthToSpace" | "SpaceToDepth" => blocks(node)?,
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
            let (depth, values) = (node.input(1).item_as_size(), node.input(2));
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
            let (time, batch) = (node.int("time_axis", 0), node.int("batch_axis", 1));
            let (steps, lengths) =
                (x.positions(time), node.input(1).align(x.axis(batch), x.rank()));
            x.gather_elements(
                time,
                steps.less(lengths).choose(lengths - 1 - steps, steps).expand(&x.shape()),
            )
        }
        "TensorScatter" => {
            let (update, axis) = (node.input(1), node.int("axis", -2));
            let places = node.optional(2).map_or(update.positions(axis), |starts| {
                update.positions(axis) + starts.align(0, x.rank())
            });
            let wraps = node.choice("mode", &["linear", "circular"])? == "circular";
            let places = if wraps { places.modulo(x.size(axis)) } else { places };
            x.scatter_elements(axis, places.expand(&update.shape()), update, "none")
        }
        "Col2Im" => col2im(node)?,
        "MaxUnpool" => unpool(node)?,
        _ => return Ok(None),
    }]))
}

fn blocks(node: &Foreign) -> Result<Val> {
    let (x, block) = (node.ranked(0, 4..=4)?, Dim::Fixed(node.count("blocksize")?));
    let ([batch, channels, height, width], is_depth_last) =
        ([0, 1, 2, 3].map(|axis| x.size(axis)), node.choice("mode", &["DCR", "CRD"])? == "DCR");
    if node.name == "SpaceToDepth" {
        let (height, width) = (height.floor_div(block), width.floor_div(block));
        let order = if is_depth_last { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
        return Ok(x
            .reshape(&[batch, channels, height, block, width, block])
            .permute(&order)
            .flatten(1, 3));
    }
    let depth = channels.floor_div(block * block);
    let spread = match is_depth_last {
        true => x.unflatten(1, &[block, block, depth]).permute(&[0, 3, 4, 1, 5, 2]),
        false => x.unflatten(1, &[depth, block, block]).permute(&[0, 1, 4, 2, 5, 3]),
    };
    Ok(spread.reshape(&[batch, depth, height * block, width * block]))
}

fn centre(node: &Foreign) -> Result<Val> {
    let (x, sizes) = (node.input(0), node.sizes(1)?);
    let axes = node.attrs.get("axes").map_or(x.all_axes(), |_| node.attrs.ints("axes").to_vec());
    ensure!(axes.len() == sizes.len(), InvalidInput, "it needs one size per axis");
    Ok(axes.into_iter().zip(sizes).fold(x, |x, (axis, size)| {
        let (surplus, lack) =
            ((x.size(axis) - size).at_least(0), (size - x.size(axis)).at_least(0));
        let kept = x.narrow(axis, surplus.floor_div(2), size.at_most(x.size(axis)));
        kept.pad_axis(axis, lack.floor_div(2), lack.ceil_div(2), 0)
            .assume_shape(&x.shape_with(axis, &[size]))
    }))
}

fn col2im(node: &Foreign) -> Result<Val> {
    let (x, image, block) = (node.ranked(0, 3..=3)?, node.sizes(1)?, node.sizes(2)?);
    let windows = window_axes(&node.attrs, &image, &block)?;
    // The place in the padded image of each tap (a row) of each window (a column).
    let (mut places, mut padded) = (Val::full(&[1.into(), 1.into()], 0, DType::I64), Vec::new());
    for (window, &size) in windows.iter().zip(&image) {
        padded.push(size + window.pad_before + window.pad_after);
        let own = (Val::iota(window.kernel) * window.dilation).align(1, 4)
            + Val::iota(window.output) * window.stride;
        places = (places.unsqueeze_axes(&[1, 3]) * padded[padded.len() - 1] + own)
            .flatten(2, 3)
            .flatten(0, 1);
    }
    let parts = x.reshape(&[x.size(0), x.size(1).floor_div(places.size(0)), places.numel()]);
    let blank = Val::full(&parts.shape_with(2, &[Dim::product(&padded)]), 0, x.dtype());
    let sums = blank
        .scatter_elements(2, places.ravel().expand(&parts.shape()), parts, "add")
        .unflatten(2, &padded);
    Ok((2..)
        .zip(windows.iter().zip(image))
        .fold(sums, |x, (axis, (window, size))| x.narrow(axis, window.pad_before, size)))
}

fn unpool(node: &Foreign) -> Result<Val> {
    let x = node.ranked(0, 3..=i64::MAX)?;
    let windows =
        transposed_window_axes(&node.attrs, &x.sizes_from(2), &kernel_shape(&node.attrs))?;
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
