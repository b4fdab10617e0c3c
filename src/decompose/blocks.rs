//! Moves between the channels and the spatial axes of images.

use super::Inputs;
use crate::build::Val;
use crate::error::Result;
use crate::graph::attributes::{BlockOrder, Blocks, Sliding};
use crate::graph::{Dim, Fact};
use crate::tensor::DType;

pub fn space_to_depth(blocks: &Blocks, x: Val) -> Val {
    let block = Dim::Fixed(blocks.blocksize);
    let [height, width] = [2, 3].map(|axis| x.size(axis).floor_div(block));
    let order = match blocks.mode {
        BlockOrder::DepthColumnRow => [0, 3, 5, 1, 2, 4],
        BlockOrder::ColumnRowDepth => [0, 1, 3, 5, 2, 4],
    };
    x.reshape(&[x.size(0), x.size(1), height, block, width, block]).permute(&order).flatten(1, 3)
}

pub fn depth_to_space(blocks: &Blocks, x: Val) -> Val {
    let block = Dim::Fixed(blocks.blocksize);
    let depth = x.size(1).floor_div(block * block);
    let (channels, order) = match blocks.mode {
        BlockOrder::DepthColumnRow => ([block, block, depth], [0, 3, 4, 1, 5, 2]),
        BlockOrder::ColumnRowDepth => ([depth, block, block], [0, 1, 4, 2, 5, 3]),
    };
    let spread = x.unflatten(1, &channels).permute(&order);
    spread.reshape(&[x.size(0), depth, x.size(2) * block, x.size(3) * block])
}

/// The elements of a short vector of sizes, whose length is fixed.
fn sizes(vector: Val) -> Vec<Dim> {
    let count = vector.numel().fixed().unwrap_or(0);
    let each = || (0..count).map(|index| vector.ravel().select(0, index).item_as_size()).collect();
    vector.with_fact(Fact::elements).unwrap_or_else(each)
}

pub fn col2im(window: &Sliding, inputs: Inputs) -> Result<Val> {
    let x = inputs.required(0);
    let image = sizes(inputs.required(1));
    let axes = window.axes(&image, &sizes(inputs.required(2)))?;
    // This has the place in the padded image of each tap (a row) of each window (a column).
    let mut places = Val::full(&[1.into(), 1.into()], 0, DType::I64);
    let mut padded = Vec::new();
    for (axis, &size) in axes.iter().zip(&image) {
        let length = size + axis.pad_before + axis.pad_after;
        let taps = (Val::iota(axis.kernel) * axis.dilation).align(1, 4);
        let own = taps + Val::iota(axis.output) * axis.stride;
        places = (places.unsqueeze_axes(&[1, 3]) * length + own).flatten(2, 3).flatten(0, 1);
        padded.push(length);
    }
    let parts = x.reshape(&[x.size(0), x.size(1).floor_div(places.size(0)), places.numel()]);
    let blank = Val::full(&parts.shape_with(2, &[Dim::product(&padded)]), 0, x.dtype());
    let sums = blank.scatter_elements(2, places.ravel().expand(&parts.shape()), parts, "add");
    let cropped = |x: Val, (position, (axis, size)): (i64, (&crate::graph::WindowAxis, Dim))| {
        x.narrow(position, axis.pad_before, size)
    };
    Ok((2..).zip(axes.iter().zip(image)).fold(sums.unflatten(2, &padded), cropped))
}
