//! Versions and options of the graph's own operators that the graph lacks.

use super::{Defined, Foreign, constant, wide};
use crate::build::{Val, emit, emit_many, written_out_gemm};
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::{Gemm, Pool};
use crate::graph::{Attr, Family, Op, attrs};
use crate::opset::spelling::counts_overhang;
use crate::tensor::DType;

/// Attributes from before opset 7, and those that only matter for types that we lack.
pub const IGNORED: [&str; 4] = ["consumed_inputs", "is_test", "saturate", "round_mode"];

/// Whether the attribute told how to broadcast, before opset 7.
pub fn broadcasts_by(name: &str, attribute: &str) -> bool {
    let is_binary = Op::from_name(name).is_some_and(|op| op.family() == Family::Binary);
    attribute == "broadcast" || (attribute == "axis" && is_binary)
}

pub fn drop_old_attributes(node: &mut Foreign) -> Result<()> {
    for name in IGNORED {
        node.attrs.remove(name);
    }
    if node.opset >= 7 {
        return Ok(());
    }
    if node.name == "Concat" {
        node.attrs.set("axis".into(), node.int("axis", 1).into());
    }
    let axis = node.attrs.remove("broadcast").and_then(|_| node.attrs.remove("axis"));
    let axis = axis.or((node.name == "PRelu").then_some(Attr::Int(1)));
    if let (Some(Attr::Int(axis)), [Some(x), Some(y)]) = (axis, &mut node.inputs[..]) {
        *y = y.unsqueeze_axes(&(y.rank()..x.rank() - x.axis(axis)).collect::<Vec<_>>());
    }
    ensure!(
        node.name != "Tile" || node.opset >= 6,
        Unsupported,
        "Tile is not supported before opset 6"
    );
    Ok(())
}

pub fn define(node: &Foreign) -> Defined {
    let x = node.input(0);
    let opset = node.opset;
    let with = |op, name, value: Attr| node.emit(op, node.attrs.clone().with(name, value));
    Ok(Some(match (node.name, Op::from_name(node.name)) {
        ("Constant", _) => node
            .attrs
            .iter()
            .map(|(_, value)| constant(value.clone(), DType::F32))
            .collect::<Result<_>>()?,
        ("Scatter", _) => node.emit(Op::ScatterElements, node.attrs.clone()),
        // These merged all axes from theirs on.
        (_, Some(op @ (Op::Softmax | Op::LogSoftmax))) if opset < 13 => {
            vec![x.flatten(node.int("axis", 1), -1).unary(op).reshape(&x.shape())]
        }
        ("GridSample", _) if opset < 20 => {
            let mode = node.choice("mode", &["bilinear", "nearest", "bicubic"])?;
            with(Op::GridSample, "mode", mode.trim_start_matches("bi").into())
        }
        ("RoiAlign", _) if opset < 16 => {
            with(Op::RoiAlign, "coordinate_transformation_mode", "output_half_pixel".into())
        }
        ("DFT", _) if opset < 20 && node.optional(2).is_none() => emit_many(
            Op::DFT,
            node.attrs.clone(),
            &[Some(x), node.optional(1), Some(Val::ints(&[1]).squeeze(0))],
            1,
        ),
        // As in onnxruntime. ONNX's reference would squeeze no axis.
        ("Squeeze", _) if node.optional(1).is_some_and(|axes| axes.numel() == 0) => {
            vec![x.unary(Op::Squeeze)]
        }
        ("Upsample", _) => vec![upsample(node)?],
        ("Resize", _) if opset < 11 => vec![upsample(node)?],
        ("Range", _) if x.dtype().is_half() => {
            vec![
                emit(Op::Range, attrs!(), &[0, 1, 2].map(|position| wide(node.input(position))))
                    .cast(x.dtype()),
            ]
        }
        ("Range", _) => node.emit(Op::Range, attrs!()),
        ("Gemm", _)
            if x.rank() != 2 || (node.float("beta", 1.0) == 0.0 && node.optional(2).is_some()) =>
        {
            vec![written_out_gemm(&Gemm::read(&node.attrs)?, x, node.input(1), node.optional(2))]
        }
        (_, Some(op @ (Op::ScatterElements | Op::ScatterND)))
            if node.attrs.text("reduction") == "mean" =>
        {
            let exact = if x.dtype().is_float() { DType::F64 } else { DType::I64 };
            let sums = |x: Val, updates: Val| {
                emit(
                    op,
                    node.attrs.clone().with("reduction", "add".into()),
                    &[x, node.input(1), updates],
                )
            };
            let own = x.cast(exact);
            let updates = node.input(2).cast(exact);
            let totals = sums(own, updates);
            let counts = sums(own.full_like(1), updates.full_like(1));
            vec![
                if exact == DType::F64 { totals / counts } else { totals.floor_div(counts) }
                    .cast(x.dtype()),
            ]
        }
        ("AveragePool", _) if counts_overhang(&node.attrs) => {
            let windows = Pool::read(&node.attrs)?.axes(&x.sizes_from(2))?;
            let widths: Vec<_> = windows
                .iter()
                .zip(x.sizes_from(2))
                .map(|(window, size)| (0.into(), window.overhang(size)))
                .collect();
            vec![emit(
                Op::AveragePool,
                node.attrs.clone().with("ceil_mode", false.into()),
                &[x.pad(&widths, "constant", None)],
            )]
        }
        ("BatchNormalization", _) => batch_norm(node)?,
        _ => return Ok(None),
    }))
}

fn upsample(node: &Foreign) -> Result<Val> {
    let mode = node.choice("mode", &["nearest", "linear", "bilinear"])?.trim_start_matches("bi");
    let Some(scales) = node.optional(1) else { bail!(Damaged, "the scales are missing") };
    let resize = |x: Val, scales: Val, rounding: &'static str| {
        let attrs = attrs!(
            mode = mode,
            coordinate_transformation_mode = "asymmetric",
            nearest_mode = rounding
        );
        emit_many(Op::Resize, attrs, &[Some(x), None, Some(scales)], 1)[0]
    };
    let shrinking = scales.minimum(1);
    // An axis that shrinks rounds its positions up.
    Ok(
        match mode == "linear" || node.name == "Upsample" || shrinking.uniform_value() == Some(1.0)
        {
            true => resize(node.input(0), scales, "floor"),
            false => resize(resize(node.input(0), shrinking, "ceil"), scales.maximum(1), "floor"),
        },
    )
}

fn batch_norm(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 1..=i64::MAX)?;
    let epsilon = node.float("epsilon", 1e-5);
    let normalized = |x: Val, parameters: [Val; 4]| {
        emit(Op::BatchNormalization, attrs!(epsilon = epsilon), &[&[x], &parameters[..]].concat())
    };
    let parameters = [1, 2, 3, 4].map(|position| node.input(position));
    if node.int("spatial", 1) == 0 || x.rank() == 1 {
        return Ok(vec![
            normalized(x.unsqueeze(-1).flatten(1, -1), parameters.map(Val::ravel))
                .reshape(&x.shape()),
        ]);
    }
    if node.int("training_mode", 0) == 0 && node.output_count == 1 {
        return Ok(vec![normalized(x, parameters)]);
    }
    ensure!(
        node.output_count <= 3,
        Unsupported,
        "its saved statistics are not supported. Use a file that is meant for inference"
    );
    let axes: Vec<i64> = (0..x.rank()).filter(|&axis| axis != 1).collect();
    let mean = wide(x).mean(&axes, true);
    let [mean, variance] = [mean, (wide(x) - mean).square().mean(&axes, true)]
        .map(|own| own.ravel().cast(parameters[2].dtype()));
    let momentum = node.float("momentum", 0.9);
    let running = |old: Val, new: Val| old * momentum + new * (1.0 - momentum);
    Ok(vec![
        normalized(x, [parameters[0], parameters[1], mean, variance]),
        running(parameters[2], mean),
        running(parameters[3], variance),
    ])
}
