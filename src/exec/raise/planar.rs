//! Rewrites transposed and three-dimensional convolutions as plain ones over images, which have the
//! fast kernels.

use crate::build::{Val, emit_many, rewrite};
use crate::error::Result;
use crate::graph::attributes::AutoPad;
use crate::graph::{Dim, Graph, Node, Op, Operator, WindowAxis, WindowOp, attrs};
use crate::host::Host;
use crate::tensor::DType;

/// Each tap in depth becomes a convolution of its own.
const MAX_DEPTH: i64 = 16;

pub async fn with_planar_convolutions(host: &Host, graph: Graph) -> Result<Graph> {
    let is_wanted = |node: &Node| {
        node.op == Op::ConvTranspose || (node.op == Op::Conv && graph[node.outputs[0]].rank() == 5)
    };
    if !graph.has_node(is_wanted) {
        return Ok(graph);
    }
    let mut graph =
        rewrite(host, graph, &mut |node| Ok(planar(node).map(|result| vec![result]))).await?;
    graph.remove_dead_nodes();
    Ok(graph)
}

fn planar(node: &Node) -> Option<Val> {
    let [x, weight, bias] = [0, 1, 2].map(|position| node.input(position).map(Val::from));
    let Operator::Window(op) = &*node.operator else { return None };
    let (x, weight) = (x?, weight?);
    if x.dtype() != DType::F32 || weight.numel() == 0 {
        return None;
    }
    let sizes = x.sizes_from(2);
    let kernel = weight.sizes_from(2);
    match op {
        WindowOp::Conv(conv) if x.rank() == 5 && conv.window.auto_pad == AutoPad::NotSet => {
            in_frames(x, weight, bias, conv.group, &conv.window.axes(&sizes, &kernel).ok()?)
        }
        WindowOp::ConvTranspose(transposed)
            if x.rank() <= 4
                && transposed.conv.group == 1
                && transposed.conv.window.auto_pad == AutoPad::NotSet =>
        {
            in_phases(x, weight, bias, &transposed.axes(&sizes, &kernel).ok()?)
        }
        _ => None,
    }
}

fn convolve(
    x: Val,
    weight: Val,
    bias: Option<Val>,
    group: i64,
    windows: &[WindowAxis],
) -> Option<Val> {
    let each = |read: fn(&WindowAxis) -> Option<i64>| {
        windows.iter().map(read).collect::<Option<Vec<i64>>>()
    };
    let pads =
        [each(|axis| axis.pad_before.fixed())?, each(|axis| axis.pad_after.fixed())?].concat();
    let attrs = attrs!(
        group = group,
        pads = pads,
        strides = each(|axis| Some(axis.stride))?,
        dilations = each(|axis| Some(axis.dilation))?
    );
    Some(emit_many(Op::Conv, attrs, &[Some(x), Some(weight), bias], 1)[0])
}

fn in_frames(
    x: Val,
    weight: Val,
    bias: Option<Val>,
    group: i64,
    windows: &[WindowAxis],
) -> Option<Val> {
    let (depth, image) = windows.split_first()?;
    if image
        .iter()
        .all(|axis| axis.kernel == 1 && axis.stride == 1 && axis.pad_before + axis.pad_after == 0)
    {
        return Some(
            convolve(x.flatten(3, 4), weight.flatten(3, 4), bias, group, &windows[..2])?
                .unflatten(3, &x.sizes_from(3)),
        );
    }
    // Unlike Pad, Concat keeps the layout.
    let zeros = |count: Dim| Val::full(&x.shape_with(2, &[count]), 0, x.dtype());
    let (padded, mut sum) =
        (Val::concat(&[zeros(depth.pad_before), x, zeros(depth.pad_after)], 2), None);
    for tap in 0..depth.kernel.fixed().filter(|&taps| taps <= MAX_DEPTH)? {
        let frames = padded.slice(
            2,
            tap * depth.dilation,
            (depth.output - 1) * depth.stride + 1 + tap * depth.dilation,
            depth.stride,
        );
        let frames =
            frames.assume_shape(&x.shape_with(2, &[depth.output])).swap_axes(1, 2).flatten(0, 1);
        let term =
            convolve(frames, weight.select(2, tap), bias.filter(|_| tap == 0), group, image)?;
        sum = Some(sum.map_or(term, |sum| term + sum));
    }
    Some(sum?.unflatten(0, &[x.size(0), depth.output]).swap_axes(1, 2))
}

/// The outputs at each remainder of the stride are a convolution by some of the taps. Each
/// remainder gets channels of its own.
fn in_phases(x: Val, weight: Val, bias: Option<Val>, windows: &[WindowAxis]) -> Option<Val> {
    let (mut taps, mut plain) = (weight, Vec::new());
    for (axis, window) in (2..).step_by(2).zip(windows).filter(|(_, window)| window.dilation == 1) {
        let count = window.kernel.ceil_div(window.stride);
        taps = taps
            .pad_axis(axis, 0, count * window.stride - window.kernel, 0)
            .unflatten(axis, &[count, window.stride.into()])
            .flip(axis);
        let places =
            (window.pad_before + window.output).ceil_div(window.stride) - x.size(axis / 2 + 1);
        plain.push(WindowAxis {
            kernel: count,
            stride: 1,
            pad_before: count - 1,
            pad_after: places.fixed()?.max(0).into(),
            ..*window
        });
    }
    if plain.len() < windows.len() {
        return None;
    }
    let (rank, phases) = (
        windows.len() as i64,
        windows.iter().map(|window| Dim::Fixed(window.stride)).collect::<Vec<_>>(),
    );
    let order: Vec<i64> = (0..rank)
        .map(|axis| 3 + 2 * axis)
        .chain([1, 0])
        .chain((0..rank).map(|axis| 2 + 2 * axis))
        .collect();
    let bias = bias.map(|bias| bias.tile(&[Dim::product(&phases)]));
    let result = convolve(x, taps.permute(&order).flatten(0, rank), bias, 1, &plain)?;
    let sizes: Vec<Dim> =
        result.sizes_from(2).iter().zip(&phases).map(|(&size, &phase)| size * phase).collect();
    let woven: Vec<i64> = [0, rank + 1]
        .into_iter()
        .chain((0..rank).flat_map(|axis| [rank + 2 + axis, 1 + axis]))
        .collect();
    let full = result
        .unflatten(1, &[phases, vec![weight.size(1)]].concat())
        .permute(&woven)
        .reshape(&[vec![x.size(0), weight.size(1)], sizes].concat());
    Some(
        (2..)
            .zip(windows)
            .fold(full, |full, (axis, window)| full.narrow(axis, window.pad_before, window.output)),
    )
}
