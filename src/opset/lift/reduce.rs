//! Reductions, scans, pooling and normalisation.

use super::{Defined, Foreign, wide};
use crate::build::{Operand, Val, emit};
use crate::error::{Result, bail};
use crate::graph::attributes::Pool;
use crate::graph::{Dim, Op};
use crate::lower::torch;
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    let own = node.input(0);
    let x = || wide(node.input(0));
    let (spatial, epsilon): (Vec<i64>, _) =
        ((2..own.rank()).collect(), node.float("epsilon", 1e-5));
    let result = match node.name {
        "ReduceL1" | "ReduceL2" | "ReduceSumSquare" | "ReduceLogSum" | "ReduceLogSumExp" => {
            reduction(node)?
        }
        "LogCumSumExp" => torch!("aten::logcumsumexp", x(), node.int("axis", 0))?,
        "Hardmax" => {
            let (x, axis) = if node.opset < 13 {
                (x().flatten(node.int("axis", 1), -1), -1)
            } else {
                (x(), node.int("axis", -1))
            };
            x.argmax(axis, true).equal(x.positions(axis)).reshape(&own.shape())
        }
        "GlobalMaxPool" => own.amax(&spatial, true),
        "GlobalLpPool" => norm(node, x(), |powers| powers.sum(&spatial, true)),
        "LpPool" => {
            let attrs = node.only(&[
                "auto_pad",
                "ceil_mode",
                "dilations",
                "kernel_shape",
                "pads",
                "strides",
            ]);
            let average = |x: Val| {
                emit(Op::AveragePool, attrs.clone().with("count_include_pad", true.into()), &[x])
            };
            norm(node, x(), |powers| average(powers) * window_counts(node, powers))
        }
        "LpNormalization" => {
            let norms = norm(node, x(), |powers| powers.sum(&[node.int("axis", -1)], true));
            (x() / norms).fill_where(norms.equal(0), 0)
        }
        // These are the attributes from before the operator became standard.
        "MeanVarianceNormalization" if node.opset < 9 => {
            let axes = if node.attrs.flag("across_channels") {
                own.all_axes()
            } else {
                own.axes_except(1)
            };
            let centred = x() - x().mean(&axes, true);
            match node.int("normalize_variance", 1) {
                0 => centred,
                _ => centred / centred.square().mean(&axes, true).sqrt(),
            }
        }
        "MeanVarianceNormalization" => {
            let axes =
                node.attrs.get("axes").map_or(&[0, 2, 3][..], |_| node.attrs.ints("axes")).to_vec();
            let axes = if axes.is_empty() { own.all_axes() } else { axes };
            let centred = x() - x().mean(&axes, true);
            centred / (centred.square().mean(&axes, true).sqrt() + node.float("epsilon", 1e-9))
        }
        "GroupNormalization" => {
            let groups = node.count("num_groups")?;
            // Before opset 21, a group shares its scale and bias.
            let repeats = if node.opset < 21 { own.size(1).floor_div(groups) } else { 1.into() };
            let [scale, bias] = [1, 2].map(|position| {
                wide(node.input(position)).unsqueeze(1).tile(&[1.into(), repeats]).ravel()
            });
            torch!("aten::group_norm", x(), groups, scale, bias, epsilon)?
        }
        _ => return Ok(None),
    };
    Ok(Some(vec![result.cast(own.dtype())]))
}

fn norm(node: &Foreign, x: Val, sum: impl FnOnce(Val) -> Val) -> Val {
    match node.int("p", 2) {
        2 => sum(x.square()).sqrt(),
        p => sum(x.abs().pow(p)).pow(1.0 / p as f64),
    }
}

/// What an average that counts padding has divided by. In `ceil_mode`, that is less for a window
/// beyond the padding.
fn window_counts(node: &Foreign, x: Val) -> Val {
    let windows =
        Pool::read(&node.attrs).and_then(|pool| pool.axes(&x.sizes_from(2))).unwrap_or_default();
    (2..).zip(windows).fold(x.scalar(1), |count, (axis, window)| {
        let room = (x.size(axis) + window.pad_before + window.pad_after).to_val(DType::I64)
            - Val::iota(window.output) * window.stride;
        count
            * ((room + (window.dilation - 1)) / window.dilation)
                .minimum(window.kernel)
                .cast(x.dtype())
                .align(axis, x.rank())
    })
}

fn reduction(node: &Foreign) -> Result<Val> {
    let x = wide(node.input(0));
    let keeps = node.int("keepdims", 1) != 0;
    let axes = match node.known(1)?.map(|axes| axes.to_i64s()).unwrap_or_default() {
        axes if axes.is_empty() && !node.attrs.flag("noop_with_empty_axes") => x.all_axes(),
        axes => axes,
    };
    let real = |x: Val| if x.dtype().is_float() { x } else { x.cast(DType::F64) };
    Ok(match node.name {
        "ReduceL1" => x.abs().sum(&axes, keeps),
        "ReduceSumSquare" => x.square().sum(&axes, keeps),
        "ReduceL2" => real(x).square().sum(&axes, keeps).sqrt(),
        "ReduceLogSum" => real(x).sum(&axes, keeps).log(),
        "ReduceLogSumExp" if axes.is_empty() => x,
        "ReduceLogSumExp" => torch!(
            "aten::logsumexp",
            real(x),
            axes.into_iter().map(Dim::Fixed).collect::<Vec<_>>(),
            keeps
        )?,
        name => bail!(Internal, "{name} is no reduction"),
    })
}
