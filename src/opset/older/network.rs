//! Products, pooling, normalisation and recurrent layers.

use super::Old;
use crate::build::{Val, emit, written_out_gemm};
use crate::graph::attributes::{Gemm, Pool};
use crate::graph::{Dim, Op, WindowAxis, attrs};
use crate::tensor::DType;

/// A window that has no operator is taken apart into at most this many slices.
const MAX_TAPS: i64 = 1024;

pub fn form(old: Old) -> Option<Vec<Val>> {
    let x = old.input(0)?;
    let opset = old.opset;
    let attrs = &old.node.attrs;
    let dilates = attrs.ints("dilations").iter().any(|&dilation| dilation != 1);
    Some(match old.node.op {
        Op::Gemm if !x.dtype().is_float() => {
            vec![written_out_gemm(&Gemm::read(attrs).ok()?, x, old.input(1)?, old.input(2))]
        }
        Op::Gemm if opset < 11 && old.input(2).is_none() => {
            old.with_input(2, Val::numbers(&[0.0], x.dtype()))
        }
        // Before opset 13, these merge all axes from theirs on.
        op @ (Op::Softmax | Op::LogSoftmax)
            if opset < 13 && x.axis(attrs.int("axis")) != x.rank() - 1 =>
        {
            vec![
                emit(op, attrs!(), &[x.swap_axes(attrs.int("axis"), -1)])
                    .swap_axes(attrs.int("axis"), -1),
            ]
        }
        Op::RNN | Op::GRU | Op::LSTM if opset < 14 && attrs.flag("layout") => recurrent(old),
        Op::LayerNormalization if opset < 17 => layer_norm(old, x)?,
        Op::BatchNormalization
            if opset < 15
                && old.inputs().iter().flatten().any(|input| input.dtype() != x.dtype()) =>
        {
            let inputs: Vec<_> = old
                .inputs()
                .iter()
                .map(|input| input.map(|input| input.cast(x.dtype().widened())))
                .collect();
            vec![old.emit(attrs.clone(), &inputs)[0].cast(x.dtype())]
        }
        Op::MaxPool if opset < 10 && (dilates || attrs.flag("ceil_mode")) => {
            max_pool(old, x, dilates)?
        }
        Op::MaxPool if opset < 22 && drops_a_window(old, x) => max_pool(old, x, false)?,
        Op::AveragePool if opset < 22 && drops_a_window(old, x) => vec![average_pool(old, x)?],
        Op::AveragePool if (opset < 19 && dilates) || (opset < 10 && attrs.flag("ceil_mode")) => {
            vec![average_pool(old, x)?]
        }
        _ => return None,
    })
}

/// In the order of operations that onnxruntime fuses again.
fn layer_norm(old: Old, x: Val) -> Option<Vec<Val>> {
    let (axes, wide): (Vec<i64>, _) =
        ((x.axis(old.node.attrs.int("axis"))..x.rank()).collect(), x.cast(x.dtype().widened()));
    let mean = wide.mean(&axes, true);
    let deviation = ((wide - mean).pow(2.0).mean(&axes, true)
        + f64::from(old.node.attrs.float("epsilon")))
    .sqrt();
    let scaled = (wide - mean) / deviation * old.input(1)?.cast(wide.dtype());
    let result = old.input(2).map_or(scaled, |bias| scaled + bias.cast(wide.dtype()));
    Some(vec![
        result.cast(x.dtype()),
        mean.cast(DType::F32),
        deviation.reciprocal().cast(DType::F32),
    ])
}

fn windows(old: Old, x: Val) -> Option<Vec<WindowAxis>> {
    Pool::read(&old.node.attrs).ok()?.axes(&x.sizes_from(2)).ok()
}

/// Whether `ceil_mode` leaves out a last window that starts in the padding. Older shape inference
/// counts it.
fn drops_a_window(old: Old, x: Val) -> bool {
    let drops = |(window, size): (WindowAxis, Dim)| {
        let covered =
            (window.output - 1) * window.stride + (window.kernel - 1) * window.dilation + 1;
        covered.is_at_least(window.pad_before + size + window.pad_after) == Some(false)
    };
    old.node.attrs.flag("ceil_mode")
        && windows(old, x).into_iter().flatten().zip(x.sizes_from(2)).any(drops)
}

/// Combines the windows of each axis in turn, as slices of the padded values.
fn over_windows(
    start: Vec<Val>,
    windows: &[WindowAxis],
    fill: &[f64],
    combine: &dyn Fn(Vec<Val>, Vec<Val>) -> Vec<Val>,
) -> Option<Vec<Val>> {
    let mut values = start;
    // The last axis goes first, so that of equal values the first in row-major order wins.
    for (index, window) in windows.iter().enumerate().rev() {
        let axis = index as i64 + 2;
        let pad = |(x, &fill): (&Val, &f64)| {
            x.pad_axis(axis, window.pad_before, window.overhang(x.size(axis)), fill)
        };
        let padded: Vec<Val> = values.iter().zip(fill).map(pad).collect();
        let tap = |tap: i64| -> Vec<Val> {
            let start = tap * window.dilation;
            let span = (window.output - 1) * window.stride + 1;
            padded
                .iter()
                .map(|x| {
                    x.slice(axis, start, span + start, window.stride)
                        .assume_shape(&x.shape_with(axis, &[window.output]))
                })
                .collect()
        };
        values = (0..window.kernel.fixed().filter(|&taps| taps <= MAX_TAPS)?)
            .map(tap)
            .reduce(combine)?;
    }
    Some(values)
}

fn max_pool(old: Old, x: Val, dilates: bool) -> Option<Vec<Val>> {
    let windows = windows(old, x)?;
    let attrs = &old.node.attrs;
    let after = windows.iter().zip(x.sizes_from(2)).map(|(window, size)| window.overhang(size));
    let pads: Option<Vec<i64>> =
        windows.iter().map(|window| window.pad_before).chain(after).map(Dim::fixed).collect();
    if let Some(pads) = pads.filter(|_| !dilates) {
        return Some(
            old.emit(
                attrs
                    .clone()
                    .with("ceil_mode", false.into())
                    .with("auto_pad", "NOTSET".into())
                    .with("pads", pads.into()),
                &[Some(x)],
            ),
        );
    }
    let lowest =
        if x.dtype().is_float() { f64::NEG_INFINITY } else { x.dtype().integer_range().0 as f64 };
    if old.node.outputs.len() == 1 {
        return over_windows(vec![x], &windows, &[lowest], &|a, b| vec![a[0].maximum(b[0])]);
    }
    let places = Some(super::index::element_numbers(x)).filter(|_| !attrs.flag("storage_order"))?;
    over_windows(vec![x, places], &windows, &[lowest, -1.0], &|a, b| {
        let is_later = b[0].greater(a[0]) | a[1].less(0);
        vec![is_later.choose(b[0], a[0]), is_later.choose(b[1], a[1])]
    })
}

fn average_pool(old: Old, x: Val) -> Option<Val> {
    let mut windows = windows(old, x)?;
    let (mut x, mut ones) = (x, Val::full(&x.sizes_from(2), 1.0, x.dtype()).with_rank(x.rank()));
    if old.node.attrs.flag("count_include_pad") {
        for (axis, window) in (2..).zip(&mut windows) {
            let before = std::mem::replace(&mut window.pad_before, 0.into());
            (x, ones) = (
                x.pad_axis(axis, before, window.pad_after, 0.0),
                ones.pad_axis(axis, before, window.pad_after, 1.0),
            );
        }
    }
    let sums =
        over_windows(vec![x, ones], &windows, &[0.0; 2], &|a, b| vec![a[0] + b[0], a[1] + b[1]])?;
    Some(sums[0] / sums[1])
}

/// Before opset 14, the recurrent operators take the steps first.
fn recurrent(old: Old) -> Vec<Val> {
    let time_first = |(position, input): (usize, Option<Val>)| {
        input.map(|x| if matches!(position, 0 | 5 | 6) { x.swap_axes(0, 1) } else { x })
    };
    let inputs: Vec<Option<Val>> = old.inputs().into_iter().enumerate().map(time_first).collect();
    let results = old.emit(old.node.attrs.clone().with("layout", false.into()), &inputs);
    results.into_iter().map(|result| result.move_axis(-2, 0)).collect()
}
