//! Products, losses and layers for images. Most are operators of PyTorch too.

use super::{Defined, Foreign, wide};
use crate::build::{Val, emit};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Op, attrs};
use crate::lower::torch;
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    let x = node.input(0);
    Ok(Some(vec![match node.name {
        "Einsum" => torch!(
            "aten::einsum",
            node.attrs.text("equation"),
            node.inputs.iter().flatten().copied().collect::<Vec<_>>()
        )?,
        "Det" => torch!("aten::linalg_det", x)?,
        "GroupedMatMul" => {
            let groups = node.ranked(2, 2..=2)?;
            let weights = node.ranked(1, 3..=3)?;
            let weights = if node.attrs.flag("transB") { weights.transposed() } else { weights };
            // Every row meets every group, which takes less memory than a copy of its weights for
            // each.
            let all = x.matmul(weights).swap_axes(0, 1);
            let picked = all.gather_elements(
                1,
                groups.cast(DType::I64).unsqueeze(2).expand(&[
                    groups.size(0),
                    groups.size(1),
                    all.size(2),
                ]),
            );
            node.optional(3).map_or(picked, |bias| picked + bias.gather(0, groups))
        }
        "NegativeLogLikelihoodLoss" => loss(node, wide(x))?,
        "SoftmaxCrossEntropyLoss" => {
            let log_chances = emit(Op::LogSoftmax, attrs!(axis = 1i64), &[wide(x)]);
            return Ok(Some(vec![loss(node, log_chances)?, log_chances.cast(x.dtype())]));
        }
        "AffineGrid" => torch!(
            "aten::affine_grid_generator",
            x,
            node.sizes(1)?,
            node.attrs.flag("align_corners")
        )?,
        "DeformConv" => deformed(node)?,
        "MaxRoiPool" => {
            let &[height, width] = node.attrs.ints("pooled_shape") else {
                bail!(Damaged, "pooled_shape needs two sizes")
            };
            torch!(
                "torchvision::roi_pool",
                x,
                node.input(1),
                node.float("spatial_scale", 1.0),
                height,
                width
            )?
        }
        _ => return Ok(None),
    }]))
}

fn loss(node: &Foreign, log_chances: Val) -> Result<Val> {
    let reduction = match node.choice("reduction", &["mean", "none", "sum"])? {
        "none" => 0i64,
        "mean" => 1,
        _ => 2,
    };
    let target = node.input(1).cast(DType::I64);
    let weight = node.optional(2).map(wide);
    let ignored = node.int("ignore_index", i32::MIN.into());
    Ok(torch!("aten::nll_loss_nd", log_chances, target, weight, reduction, ignored)?
        .cast(node.input(0).dtype()))
}

fn deformed(node: &Foreign) -> Result<Val> {
    let x = node.input(0);
    let weight = node.input(1);
    ensure!(x.rank() == 4, Unsupported, "only two spatial axes are supported");
    let number = |name, position: usize, default| {
        node.attrs.ints(name).get(position).copied().unwrap_or(default)
    };
    let widths = [0, 1]
        .map(|axis| (Dim::Fixed(number("pads", axis, 0)), Dim::Fixed(number("pads", axis + 2, 0))));
    let bias = node.optional(3).unwrap_or_else(|| Val::full(&[weight.size(0)], 0, x.dtype()));
    torch!(
        "torchvision::deform_conv2d",
        x.pad(&widths, "constant", None),
        weight,
        node.input(2),
        node.optional(4).unwrap_or(bias),
        bias,
        number("strides", 0, 1),
        number("strides", 1, 1),
        0i64,
        0i64,
        number("dilations", 0, 1),
        number("dilations", 1, 1),
        node.int("group", 1),
        node.int("offset_group", 1),
        node.optional(4).is_some(),
    )
}
