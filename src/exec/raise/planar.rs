//! Rewrites transposed and three-dimensional convolutions as plain ones over images, which have the
//! fast kernels.

use crate::build::{Val, emit, emit_many, rewrite};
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
    let [x, weight] = [x?, weight?];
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
            if x.rank() <= 5 && transposed.conv.window.auto_pad == AutoPad::NotSet =>
        {
            in_phases(
                x,
                weight,
                bias,
                transposed.conv.group,
                &transposed.axes(&sizes, &kernel).ok()?,
            )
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

/// A three-dimensional convolution is a sum of plain ones over its frames, one for each tap in
/// depth.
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
    let padded = Val::concat(&[zeros(depth.pad_before), x, zeros(depth.pad_after)], 2);
    let mut sum = None;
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

/// The outputs of a transposed convolution at each remainder of the stride, which is called a
/// phase, are a plain convolution by some of the taps. Each phase gets channels of its own, and
/// those are then interleaved.
fn in_phases(
    x: Val,
    weight: Val,
    bias: Option<Val>,
    group: i64,
    windows: &[WindowAxis],
) -> Option<Val> {
    // With both, the taps of each phase would start at another pixel.
    if windows.iter().any(|window| window.dilation > 1 && window.stride > 1) {
        return None;
    }
    let rank = windows.len() as i64;
    let groups = Dim::Fixed(group);
    let outputs = weight.size(1);
    // The axes become group, input and output, and then a tap and a phase for each spatial axis.
    let mut taps = weight.unflatten(0, &[groups, weight.size(0).floor_div(group)]);
    let mut plain = Vec::new();
    for (axis, window) in (0..).zip(windows) {
        let tap_axis = 3 + 2 * axis;
        let count = window.kernel.ceil_div(window.stride);
        taps = taps
            .pad_axis(tap_axis, 0, count * window.stride - window.kernel, 0)
            .unflatten(tap_axis, &[count, window.stride.into()])
            .flip(tap_axis);
        let places = (window.pad_before + window.output).ceil_div(window.stride);
        let pad_after = (places - x.size(2 + axis)).fixed()?.max(0);
        plain.push(WindowAxis {
            kernel: count,
            stride: 1,
            dilation: window.dilation,
            pad_before: (count - 1) * window.dilation,
            pad_after: pad_after.into(),
            output: x.size(2 + axis) + pad_after,
        });
    }
    let phases: Vec<Dim> = windows.iter().map(|window| Dim::Fixed(window.stride)).collect();
    let mut order = vec![0];
    order.extend((0..rank).map(|axis| 4 + 2 * axis));
    order.extend([2, 1]);
    order.extend((0..rank).map(|axis| 3 + 2 * axis));
    let filters = taps.permute(&order).flatten(0, rank + 1);
    let bias = bias.map(|bias| {
        let by_group = bias.reshape(&[groups, 1.into(), outputs]);
        by_group.expand(&[groups, Dim::product(&phases), outputs]).ravel()
    });
    let result = match rank {
        3 => in_frames(x, filters, bias, group, &plain)?,
        _ => convolve(x, filters, bias, group, &plain)?,
    };

    let mut shape = vec![x.size(0), outputs * groups];
    let mut interleaved = vec![0, 1, rank + 2];
    for (axis, &phase) in (0..).zip(&phases) {
        shape.push(result.size(2 + axis) * phase);
        interleaved.extend([rank + 3 + axis, 2 + axis]);
    }
    let by_phase = result.unflatten(1, &[&[groups], &phases[..], &[outputs]].concat());
    Some(cropped(by_phase.permute(&interleaved).reshape(&shape), windows))
}

/// Cuts the padding off all spatial axes in one copy.
fn cropped(full: Val, windows: &[WindowAxis]) -> Val {
    let starts: Vec<Dim> = windows.iter().map(|window| window.pad_before).collect();
    let ends: Vec<Dim> = windows.iter().map(|window| window.pad_before + window.output).collect();
    let mut shape = full.sizes_before(2);
    shape.extend(windows.iter().map(|window| window.output));
    if shape == full.shape() {
        return full;
    }
    let axes = Val::ints(&full.all_axes()[2..]);
    emit(Op::Slice, attrs!(), &[full, Val::sizes(&starts), Val::sizes(&ends), axes])
        .assume_shape(&shape)
}
