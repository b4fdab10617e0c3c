//! torchvision's operators for detection. A region is a row: the image's number, then left, top,
//! right and bottom.

use super::grid::grid_sample;
use super::norm::scale_channels;
use super::pool::Slide;
use crate::build::repeat;
use crate::lower::rules::prelude::*;

/// The bins of all regions, and a way to visit their elements together.
struct Bins {
    /// For rows and for columns. The axes are the regions, the rows of bins and the columns of
    /// bins.
    starts: [Val; 2],
    ends: [Val; 2],
    /// Where each region's image starts, counted in pixels.
    origins: Val,
    width: Dim,
}

impl Bins {
    /// With `is_closed`, a region includes its right and bottom edges.
    fn new(x: Val, rois: Val, spatial_scale: f64, counts: [i64; 2], is_closed: bool) -> Bins {
        let number = |position: i64| rois.select(1, position).unsqueeze_axes(&[1, 2]);
        let rounded = |position: i64| {
            ((number(position) * spatial_scale).abs() + 0.5).floor() * number(position).sign()
        };
        let along = |side: usize| {
            let first = rounded(2 - side as i64);
            let size = x.size(2 + side as i64);
            let step =
                (rounded(4 - side as i64) - first + i64::from(is_closed)).maximum(1) / counts[side];
            let bins = Val::iota(counts[side].into()).align(1 + side as i64, 3).cast(rois.dtype());
            let bounds = [(bins * step).floor(), ((bins + 1.0) * step).ceil()];
            bounds
                .map(|bound| (bound + first).clip(0, size - i64::from(!is_closed)).cast(DType::I64))
        };
        let ([top, bottom], [left, right]) = (along(0), along(1));
        let origins = number(0).cast(DType::I64) * (x.size(2) * x.size(3));
        Bins { starts: [top, left], ends: [bottom, right], origins, width: x.size(3) }
    }

    fn extent(&self, side: usize) -> Val {
        (self.ends[side] - self.starts[side]).maximum(0)
    }

    /// Calls `visit` once for each element of the largest bin, with each bin's pixel and whether it
    /// has one.
    fn fold<const N: usize>(
        &self,
        start: [Val; N],
        visit: impl FnOnce([Val; N], Val, Val) -> [Val; N],
    ) -> [Val; N] {
        let [rows, columns] =
            [0, 1].map(|side| self.extent(side).ravel().pad_axis(0, 0, 1, 1).amax(&[0], false));
        repeat((rows * columns).item_as_size(), start, |round, so_far| {
            let round = round.to_val(DType::I64);
            let y = self.starts[0] + round / columns;
            let x = self.starts[1] + round.modulo(columns);
            let is_inside = y.less(self.ends[0]) & x.less(self.ends[1]);
            visit(so_far, is_inside.choose(y * self.width + x, 0), is_inside)
        })
    }
}

/// The channel that each bin of each output channel reads, in position-sensitive pooling.
fn own_channels(x: Val, height: i64, width: i64) -> Val {
    let shape = [x.size(1).floor_div(Dim::Fixed(height) * width), height.into(), width.into()];
    Val::iota(Dim::product(&shape)).reshape(&shape)
}

rules!(
    #[lowers("torchvision::nms")]
    #[with(Common)]
    fn nms(dets: Val, scores: Val, iou_threshold: f64) -> Result<Val> {
        ensure!(iou_threshold >= 0.0, Unsupported, "a negative iou_threshold is not supported");
        if dets.size(0) == 0 {
            return Ok(Val::ints(&[]));
        }
        // ONNX would turn an inverted box round, where torchvision lets it overlap nothing.
        let boxes = dets.maximum(dets.gather(1, Val::ints(&[0, 1, 0, 1])));
        let inputs = [
            boxes.with_rank(3),
            scores.with_rank(3),
            Val::ints(&[i32::MAX.into()]),
            Val::numbers(&[iou_threshold.min(1.0)], DType::F32),
        ];
        Ok(emit(Op::NonMaxSuppression, attrs!(), &inputs).select(1, 2))
    }

    #[lowers("torchvision::roi_align")]
    #[with(Common)]
    fn roi_align(
        x: Val,
        rois: Val,
        spatial_scale: f64,
        pooled_height: i64,
        pooled_width: i64,
        sampling_ratio: i64,
        aligned: bool,
    ) -> Val {
        let attrs = attrs!(
            coordinate_transformation_mode =
                if aligned { "half_pixel" } else { "output_half_pixel" },
            output_height = pooled_height,
            output_width = pooled_width,
            sampling_ratio = sampling_ratio.max(0),
            spatial_scale = spatial_scale,
        );
        emit(Op::RoiAlign, attrs, &[x, rois.narrow(1, 1, 4), rois.select(1, 0).cast(DType::I64)])
    }

    #[lowers("torchvision::ps_roi_align")]
    #[with(Common)]
    fn ps_roi_align(
        x: Val,
        rois: Val,
        spatial_scale: f64,
        pooled_height: i64,
        pooled_width: i64,
        sampling_ratio: i64,
    ) -> (Val, Val) {
        let all =
            roi_align(x, rois, spatial_scale, pooled_height, pooled_width, sampling_ratio, true);
        let channels = own_channels(x, pooled_height, pooled_width);
        let channels = channels.expand(&[vec![rois.size(0)], channels.shape()].concat());
        (all.gather_elements(1, channels), channels.cast(DType::I32))
    }

    #[lowers("torchvision::roi_pool")]
    #[with(Common)]
    fn roi_pool(
        x: Val,
        rois: Val,
        spatial_scale: f64,
        pooled_height: i64,
        pooled_width: i64,
    ) -> Vec<Val> {
        let bins = Bins::new(x, rois, spatial_scale, [pooled_height, pooled_width], true);
        let pixels = x.move_axis(1, 3).flatten(0, 2);
        let shape = [rois.size(0), pooled_height.into(), pooled_width.into(), x.size(1)];
        let start =
            [Val::full(&shape, f64::from(f32::MIN), x.dtype()), Val::full(&shape, -1, DType::I32)];
        let [peaks, places] = bins.fold(start, |[peaks, places], at, is_inside| {
            let values = pixels.gather(0, bins.origins + at);
            let wins = values.greater(peaks) & is_inside.unsqueeze(3);
            [wins.choose(values, peaks), wins.choose(at.cast(DType::I32).unsqueeze(3), places)]
        });
        let is_empty = (bins.extent(0) * bins.extent(1)).equal(0).unsqueeze(3);
        vec![peaks.fill_where(is_empty, 0).move_axis(3, 1), places.move_axis(3, 1)]
    }

    #[lowers("torchvision::ps_roi_pool")]
    #[with(Common)]
    fn ps_roi_pool(
        x: Val,
        rois: Val,
        spatial_scale: f64,
        pooled_height: i64,
        pooled_width: i64,
    ) -> (Val, Val) {
        let bins = Bins::new(x, rois, spatial_scale, [pooled_height, pooled_width], false);
        let channels = own_channels(x, pooled_height, pooled_width);
        let planes = bins.origins.unsqueeze(1) * x.size(1) + channels * (x.size(2) * x.size(3));
        let elements = x.ravel();
        let [sums] =
            bins.fold([Val::full(&planes.shape(), 0, x.dtype())], |[sums], at, is_inside| {
                [sums
                    + is_inside
                        .unsqueeze(1)
                        .choose(elements.gather(0, planes + at.unsqueeze(1)), 0)]
            });
        let areas = (bins.extent(0) * bins.extent(1)).maximum(1).unsqueeze(1);
        (sums / areas.cast(x.dtype()), channels.cast(DType::I32).expand(&planes.shape()))
    }

    /// Samples the input at every shifted tap, and multiplies those patches by the weights.
    #[lowers("torchvision::deform_conv2d")]
    #[with(Common)]
    fn deform_conv2d(
        x: Val,
        weight: Val,
        offset: Val,
        mask: Val,
        bias: Val,
        stride_h: i64,
        stride_w: i64,
        pad_h: i64,
        pad_w: i64,
        dilation_h: i64,
        dilation_w: i64,
        groups: Dim,
        offset_groups: Dim,
        use_mask: bool,
    ) -> Result<Val> {
        let Some(kernel) =
            weight.sizes_from(2).iter().map(|size| size.fixed()).collect::<Option<Vec<_>>>()
        else {
            bail!(Unsupported, "the size of the kernel must be fixed at export");
        };
        let slides = Slide::all(
            &x.sizes_from(-2),
            &kernel,
            &[stride_h, stride_w],
            &[pad_h, pad_w],
            &[dilation_h, dilation_w],
            false,
        )?;
        let ([rows, columns], [height, width]) =
            ([2, 3].map(|axis| weight.size(axis)), [2, 3].map(|axis| offset.size(axis)));
        let images = x.size(0) * offset_groups;
        let taps = rows * columns;
        let places = height * width;
        let shifts = offset.reshape(&[images, rows, columns, 2.into(), height, width]);
        let coordinate = |(slide, side): (&Slide, i64)| {
            let regular = (slide.padded_positions() - slide.pad)
                .transposed()
                .unsqueeze_axes(&[1 - side, 3 - side]);
            ((shifts.select(3, side) + regular.cast(x.dtype())) * 2.0 + 1.0) / x.size(2 + side)
                - 1.0
        };
        let coordinates: Vec<Val> = slides.iter().rev().zip([1, 0]).map(coordinate).collect();
        let grid = Val::stack(&coordinates, -1).reshape(&[images, taps, places, 2.into()]);
        let patches = grid_sample(
            x.reshape(&[images, x.size(1).floor_div(offset_groups), x.size(2), x.size(3)]),
            grid,
            0,
            0,
            false,
        )?;
        let patches = if use_mask {
            patches * mask.reshape(&[images, 1.into(), taps, places])
        } else {
            patches
        };
        let filters = weight.size(0);
        let depth = weight.size(1) * taps;
        let product = weight
            .reshape(&[groups, filters.floor_div(groups), depth])
            .matmul(patches.reshape(&[x.size(0), groups, depth, places]));
        Ok(scale_channels(product.reshape(&[x.size(0), filters, height, width]), None, Some(bias)))
    }
);
