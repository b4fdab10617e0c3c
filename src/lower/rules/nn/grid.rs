//! Sampling at the points of a grid.

use super::arguments::wanted;
use super::taps::add_elements;
use crate::build::Sampler;
use crate::lower::rules::prelude::*;

fn sampler(mode: i64, padding: i64, aligns_corners: bool) -> Result<Sampler<'static>> {
    let name =
        |names: [&'static str; 3], code: i64| names.get(usize::try_from(code).ok()?).copied();
    match (
        name(["linear", "nearest", "cubic"], mode),
        name(["zeros", "border", "reflection"], padding),
    ) {
        (Some(mode), Some(padding)) => Ok(Sampler { mode, padding, aligns_corners }),
        _ => bail!(
            Unsupported,
            "the interpolation mode {mode} with the padding mode {padding} is not supported"
        ),
    }
}

/// A row for each element of a plane of `size`: its coordinates from -1 to 1, last axis first, and
/// then a 1.
fn base_grid(size: &[Dim], aligns_corners: bool, dtype: DType) -> Val {
    let plane = Val::full(size.get(2..).unwrap_or_default(), 1, dtype);
    let coordinates = (0..plane.rank()).rev().map(|axis| {
        let size = plane.size(axis);
        (plane.positions(axis) * 2 - (size - 1)).cast(dtype)
            / if aligns_corners { (size - 1).at_least(1) } else { size }
    });
    Val::stack(&Val::broadcast(&coordinates.chain([plane]).collect::<Vec<_>>()), -1).flatten(0, -2)
}

rules!(
    #[lowers(
        "aten::grid_sampler",
        "aten::grid_sampler_2d",
        "aten::grid_sampler_3d",
        "aten::_grid_sampler_2d_cpu_fallback"
    )]
    #[with(Same)]
    pub fn grid_sample(
        x: Val,
        grid: Val,
        interpolation_mode: i64,
        padding_mode: i64,
        align_corners: bool,
    ) -> Result<Val> {
        let sampler = sampler(interpolation_mode, padding_mode, align_corners)?;
        let is_narrow = x.dtype() != x.dtype().widened();
        ensure!(
            !is_narrow || sampler.mode != "cubic",
            Unsupported,
            "bicubic sampling of {} is not supported. Convert it to float32 first",
            x.dtype()
        );
        // Releases of onnxruntime differ in how they pad the cubic mode.
        if sampler.mode == "cubic" || x.rank() != 4 || is_narrow {
            return Ok(sampler.sample(x, grid));
        }
        Ok(emit(
            Op::GridSample,
            attrs!(
                mode = sampler.mode,
                padding_mode = sampler.padding,
                align_corners = align_corners
            ),
            &[x, grid],
        ))
    }

    #[lowers("aten::grid_sampler_2d_backward", "aten::grid_sampler_3d_backward")]
    #[with(Common)]
    fn grid_sample_backward(
        grad: Val,
        x: Val,
        grid: Val,
        interpolation_mode: i64,
        padding_mode: i64,
        align_corners: bool,
        output_mask: Vec<bool>,
    ) -> Result<Vec<Option<Val>>> {
        let reads = sampler(interpolation_mode, padding_mode, align_corners)?.reads(x, grid);
        let grad = grad.flatten(2, -1).unsqueeze(3);
        let shares = grad * reads.is_inside.choose(reads.weights, 0).unsqueeze(1);
        let of_input = add_elements(
            shares.flatten(2, 3),
            2,
            reads.indices_for(x),
            Dim::product(&x.sizes_from(2)),
        );
        let of_weights = (reads.values(x) * grad).sum(&[1], false);
        let of_grid: Vec<Val> =
            reads.slopes.iter().map(|&slope| (of_weights * slope).sum(&[2], true)).collect();
        // PyTorch gives the grid's gradient whether or not it is asked for.
        let mask = [output_mask.first() == Some(&true), true];
        Ok(wanted(
            &[of_input.reshape(&x.shape()), Val::concat(&of_grid, 2).reshape(&grid.shape())],
            &mask,
        ))
    }

    #[lowers("aten::affine_grid_generator")]
    #[with(Common)]
    fn affine_grid(theta: Val, size: Vec<Dim>, align_corners: bool) -> Val {
        base_grid(&size, align_corners, theta.dtype())
            .matmul(theta.transposed())
            .unflatten(1, size.get(2..).unwrap_or_default())
    }

    #[lowers("aten::affine_grid_generator_backward")]
    #[with(Common)]
    fn affine_grid_backward(grad: Val, size: Vec<Dim>, align_corners: bool) -> Val {
        grad.flatten(1, -2).transposed().matmul(base_grid(&size, align_corners, grad.dtype()))
    }
);
