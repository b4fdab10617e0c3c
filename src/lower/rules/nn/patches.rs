//! Moves between space and channels: shuffles, and the patches under a sliding window.

use super::arguments::{batched, per_axis};
use super::pool::Slide;
use super::taps::add_slices;
use crate::lower::rules::prelude::*;

/// Splits the last three axes into `parts`, puts those in `order`, and merges them into `sizes`.
fn regrouped(x: Val, parts: &[Dim], order: &[i64], sizes: [Dim; 3]) -> Val {
    let outer = x.sizes_before(-3);
    let split = x.reshape(&[&[Dim::product(&outer)], parts].concat());
    split.permute(order).reshape(&[&outer[..], &sizes].concat())
}

/// The padded size of an image of `sizes`, and the flat index in it of each tap (a row) at each
/// place.
fn patch_indices(slides: &[Slide], sizes: &[Dim]) -> Result<([Dim; 2], Val)> {
    let (&[rows, columns], &[height, width]) = (slides, sizes) else {
        bail!(InvalidInput, "it needs two spatial axes")
    };
    let padded = [height + 2 * rows.pad, width + 2 * columns.pad];
    let [y, x] = [rows, columns].map(|slide| slide.padded_positions().transposed());
    let indices = y.unsqueeze_axes(&[1, 3]) * padded[1] + x.unsqueeze_axes(&[0, 2]);
    Ok((padded, indices.flatten(2, 3).flatten(0, 1)))
}

rules!(
    #[lowers("aten::pixel_shuffle")]
    #[with(Planar)]
    fn pixel_shuffle(x: Val, factor: Dim) -> Val {
        let channels = x.size(-3).floor_div(factor * factor);
        let height = x.size(-2);
        let width = x.size(-1);
        match factor.fixed().filter(|&factor| factor > 1 && x.rank() == 4) {
            Some(factor) => emit(Op::DepthToSpace, attrs!(blocksize = factor, mode = "CRD"), &[x]),
            None => regrouped(
                x,
                &[channels, factor, factor, height, width],
                &[0, 1, 4, 2, 5, 3],
                [channels, height * factor, width * factor],
            ),
        }
    }

    #[lowers("aten::pixel_unshuffle")]
    #[with(Planar)]
    fn pixel_unshuffle(x: Val, factor: Dim) -> Val {
        let channels = x.size(-3);
        let height = x.size(-2).floor_div(factor);
        let width = x.size(-1).floor_div(factor);
        regrouped(
            x,
            &[channels, height, factor, width, factor],
            &[0, 1, 3, 5, 2, 4],
            [channels * factor * factor, height, width],
        )
    }

    #[lowers("aten::channel_shuffle", "aten::native_channel_shuffle")]
    #[with(Planar)]
    fn channel_shuffle(x: Val, groups: Dim) -> Val {
        x.unflatten(1, &[groups, x.size(1).floor_div(groups)]).swap_axes(1, 2).reshape(&x.shape())
    }

    #[lowers("aten::im2col")]
    #[with(Planar)]
    fn im2col(
        x: Val,
        kernel_size: Vec<i64>,
        dilation: Vec<i64>,
        padding: Vec<i64>,
        stride: Vec<i64>,
    ) -> Result<Val> {
        let slides =
            Slide::all(&x.sizes_from(-2), &kernel_size, &stride, &padding, &dilation, false)?;
        let (_, indices) = patch_indices(&slides, &x.sizes_from(-2))?;
        let widths: Vec<(Dim, Dim)> =
            slides.iter().map(|slide| (slide.pad.into(), slide.pad.into())).collect();
        Ok(x.pad(&widths, "constant", None).flatten(-2, -1).gather(-1, indices).flatten(-3, -2))
    }

    #[lowers("aten::col2im")]
    #[with(Common, Planar)]
    fn col2im(
        x: Val,
        output_size: Vec<Dim>,
        kernel_size: Vec<i64>,
        dilation: Vec<i64>,
        padding: Vec<i64>,
        stride: Vec<i64>,
    ) -> Result<Val> {
        let output_size = per_axis(&output_size, 2);
        let slides = Slide::all(&output_size, &kernel_size, &stride, &padding, &dilation, false)?;
        let (padded, indices) = patch_indices(&slides, &output_size)?;
        Ok(batched(x, 1, |x| {
            let parts =
                x.reshape(&[x.size(0), x.size(1).floor_div(indices.size(0)), indices.numel()]);
            let parts = if x.dtype() == DType::Bool { parts.cast(DType::I32) } else { parts };
            let image = add_slices(parts, 2, indices.ravel(), Dim::product(&padded))
                .unflatten(2, &padded)
                .cast(x.dtype());
            image.narrow(2, slides[0].pad, output_size[0]).narrow(3, slides[1].pad, output_size[1])
        }))
    }
);
