//! Resize, GridSample and RoiAlign.

use super::Old;
use crate::build::{Iteration, Loop, Operand, Sampler, Val, cubic_weight, emit, warn};
use crate::graph::{Attrs, Dim, Op};
use crate::tensor::DType::{F32, F64, I64};

pub fn form(old: Old) -> Option<Val> {
    let x = old.input(0)?;
    let attrs = &old.node.attrs;
    match old.node.op {
        Op::Resize => resize(old, x),
        Op::GridSample
            if old.opset < 16
                || (old.opset < 20 && (x.rank() != 4 || attrs.text("mode") == "cubic")) =>
        {
            let sampler = Sampler {
                mode: attrs.text("mode"),
                padding: attrs.text("padding_mode"),
                aligns_corners: attrs.flag("align_corners"),
            };
            let grid = old.input(1)?;
            Some(
                sampler
                    .sample(x.cast(grid.dtype().widened()), grid.cast(grid.dtype().widened()))
                    .cast(x.dtype()),
            )
        }
        Op::RoiAlign if !(16..22).contains(&old.opset) && attrs.text("mode") == "avg" => {
            roi_align(old, x)
        }
        _ => None,
    }
}

/// Whether Upsample, and Resize at opset 10, do the same.
pub fn is_upsample(attrs: &Attrs, scales: &[f64]) -> bool {
    let reads_alike = attrs.text("mode") == "linear"
        || (attrs.text("mode"), attrs.text("nearest_mode")) == ("nearest", "floor");
    let is_plain = attrs.text("coordinate_transformation_mode") == "asymmetric"
        && !attrs.flag("antialias")
        && attrs.ints("axes").is_empty();
    reads_alike
        && is_plain
        && !attrs.flag("exclude_outside")
        && !scales.is_empty()
        && scales.iter().all(|&scale| scale >= 1.0)
}

fn resize(old: Old, x: Val) -> Option<Val> {
    let attrs = &old.node.attrs;
    let opset = old.opset;
    let given = |position| old.input(position).filter(|input| input.numel() != 0);
    let scales =
        given(2).and_then(Val::as_tensor).map(|scales| scales.to_f64s()).unwrap_or_default();
    let is_native = match attrs.text("coordinate_transformation_mode") {
        _ if opset < 11 => is_upsample(attrs, &scales),
        _ if opset < 18 && !attrs.ints("axes").is_empty() => false,
        "half_pixel_symmetric" => opset >= 19,
        "tf_half_pixel_for_nn" => opset < 13,
        _ => true,
    };
    if is_native {
        let filled = |position| Some(old.input(position).unwrap_or_else(|| Val::numbers(&[], F32)));
        let lacks_inputs =
            (11..13).contains(&opset) && (old.input(1).is_none() || old.input(2).is_none());
        return lacks_inputs
            .then(|| old.emit(attrs.clone(), &[Some(x), filled(1), filled(2), old.input(3)])[0]);
    }
    let is_plain = !attrs.flag("antialias") && attrs.text("keep_aspect_ratio_policy") == "stretch";
    if !is_plain || (!x.dtype().is_float() && attrs.text("mode") != "nearest") {
        return None;
    }
    let axes =
        if attrs.ints("axes").is_empty() { x.all_axes() } else { attrs.ints("axes").to_vec() };
    let sizes = given(3).and_then(|_| old.dims(3));
    let mut result = x;
    for (position, axis) in axes.into_iter().enumerate() {
        let from = x.size(axis);
        let stated = old.output().size(axis);
        let scale = given(2).map(|scales| scales.select(0, position as i64));
        let to = match (&sizes, scale) {
            (Some(sizes), _) => *sizes.get(position)?,
            (None, _) if !stated.depends_on_data() => stated,
            (None, scale) => (scale? * from).floor().item_as_size(),
        };
        let scale = scale.map(|scale| scale.cast(F64));
        if from != to || scale.is_some_and(|scale| scale.uniform_value() != Some(1.0)) {
            result = resize_axis(old, result, result.axis(axis), to, scale)?;
        }
    }
    Some(result)
}

fn resize_axis(old: Old, x: Val, axis: i64, to: Dim, scale: Option<Val>) -> Option<Val> {
    let attrs = &old.node.attrs;
    let from = x.size(axis);
    let places = Val::iota(to).cast(F64);
    // Dividing by a rounded ratio would fall short of some whole numbers.
    let unscaled = |place: Val| scale.map_or_else(|| place * from / to, |scale| place / scale);
    let centres = unscaled(places + 0.5);
    let at = match attrs.text("coordinate_transformation_mode") {
        "asymmetric" => unscaled(places),
        "align_corners" => places * (from - 1) / (to - 1).at_least(1),
        "half_pixel" => centres - 0.5,
        "pytorch_half_pixel" => (centres - 0.5) * (to - 1).at_most(1),
        "half_pixel_symmetric" => {
            (from.to_val(F64) - unscaled(to.to_val(F64))) / 2.0 + centres - 0.5
        }
        "tf_half_pixel_for_nn" => centres,
        _ => return None,
    };
    let read = |at: Val| x.gather(axis, at.maximum(0).minimum(from - 1).cast(I64));
    let taps: &[f64] = match (attrs.text("mode"), attrs.text("nearest_mode")) {
        ("nearest", "floor") => return Some(read(at.floor())),
        ("nearest", "ceil") => return Some(read(at.ceil())),
        ("nearest", "round_prefer_ceil") => return Some(read((at + 0.5).floor())),
        ("nearest", _) => return Some(read((at - 0.5).ceil())),
        ("linear", _) => &[0.0, 1.0],
        _ => &[-1.0, 0.0, 1.0, 2.0],
    };
    let weight = |&tap: &f64| {
        let place = at.floor() + tap;
        let distance = (at.floor() + tap - at).abs();
        let weight = if taps.len() == 2 {
            1.0 - distance
        } else {
            cubic_weight(distance, attrs.float("cubic_coeff_a").into())
        };
        if attrs.flag("exclude_outside") {
            weight.fill_where(place.less(0) | place.greater(from - 1), 0)
        } else {
            weight
        }
    };
    let weights: Vec<Val> = taps.iter().map(weight).collect();
    let total = if attrs.flag("exclude_outside") {
        weights.iter().copied().reduce(|a, b| a + b)?
    } else {
        1.0.to_val(F64)
    };
    let term = |(&tap, weight): (&f64, Val)| {
        read(at.floor() + tap) * (weight / total).cast(x.dtype()).align(axis, x.rank())
    };
    taps.iter().zip(weights).map(term).reduce(|a, b| a + b)
}

/// The old operator takes no half pixel off, and widens a region to one pixel. So it serves all
/// regions but the thinnest.
fn roi_align(old: Old, x: Val) -> Option<Val> {
    let attrs = &old.node.attrs;
    let regions = old.input(1)?;
    let images = old.input(2)?;
    let is_aligned = attrs.text("coordinate_transformation_mode") == "half_pixel";
    let has_operator = (10..22).contains(&old.opset);
    if has_operator && !is_aligned {
        return None;
    } else if old.opset >= 22 {
        warn(
            "RoiAlign is a slow loop, since onnxruntime 1.32 lacks it from opset 22 on. Opsets 16 \
             to 21 are faster",
        );
    }
    let corners =
        regions * f64::from(attrs.float("spatial_scale")) - if is_aligned { 0.5 } else { 0.0 };
    let starts = corners.narrow(1, 0, 2);
    let lengths = corners.narrow(1, 2, 2) - corners.narrow(1, 0, 2);
    let lengths = if is_aligned { lengths } else { lengths.maximum(1) };
    let (start, pending) = if has_operator {
        let attrs = attrs
            .clone()
            .with("coordinate_transformation_mode", "output_half_pixel".into())
            .with("spatial_scale", 1.0.into());
        (
            emit(Op::RoiAlign, attrs, &[x, corners, images]),
            lengths.less(1).any(&[1], false).non_zero().select(0, 0),
        )
    } else {
        (old.output().full_like(0), Val::iota(regions.size(0)))
    };
    let each =
        Loop { trips: Some(pending.size(0).to_val(I64)), carried: vec![start], ..Loop::default() };
    Some(
        each.build(|round, _, all| {
            let region = pending.gather(0, round);
            // The share of each pixel in each bin, along the width or the height.
            let shares = |side: i64, bins: i64| {
                let size = x.size(3 - side);
                let bin = lengths.gather(0, region).select(0, side) / bins;
                let count = Some(attrs.int("sampling_ratio"))
                    .filter(|&count| count > 0)
                    .map_or_else(|| bin.ceil().maximum(0).item_as_size(), Dim::Fixed);
                let at = (Val::iota(count * bins).cast(x.dtype()) + 0.5) * bin / count.at_least(1)
                    + starts.gather(0, region).select(0, side);
                let (at, is_inside) = (
                    at.maximum(0).minimum(size - 1).unsqueeze(1),
                    (at.greater_equal(-1) & at.less_equal(size)).unsqueeze(1),
                );
                let weights = (1.0 - (at - Val::iota(size).cast(x.dtype())).abs()).relu()
                    * is_inside.cast(x.dtype());
                weights.unflatten(0, &[bins.into(), count]).sum(&[1], false) / count.at_least(1)
            };
            let image = x.gather(0, images.gather(0, region));
            let pooled = shares(1, attrs.int("output_height"))
                .matmul(image)
                .matmul(shares(0, attrs.int("output_width")).transposed());
            let carried = vec![all[0].scatter_nd(region.with_rank(2), pooled.unsqueeze(0), "none")];
            Iteration { carried, ..Iteration::default() }
        })[0],
    )
}
