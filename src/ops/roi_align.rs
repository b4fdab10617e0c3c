//! RoiAlign, which pools bilinear samples over the bins of each region.

use super::Call;
use super::number::Number;
use crate::error::{Result, ensure};
use crate::graph::attributes::{RoiAlign, RoiCoordinates, RoiPooling};
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

/// One side of one region may have so many samples.
const MAX_SAMPLES: f64 = 65536.0;

/// The samples along one side of a region.
pub struct Samples<T> {
    /// Each sample has two taps, which are an index and its weight.
    taps: Vec<(usize, T)>,
    per_bin: usize,
}

impl<T: Number> Samples<T> {
    fn new(roi: &RoiAlign, ends: [T; 2], bins: i64, size: usize) -> Result<Self> {
        let is_aligned = roi.coordinate_transformation_mode == RoiCoordinates::HalfPixel;
        let scale = T::from_f64(roi.spatial_scale.into());
        let shift = T::from_f64(if is_aligned { 0.5 } else { 0.0 });
        let [start, end] = ends.map(|end| end.times(scale).minus(shift));
        let length = end.minus(start);
        let length = if is_aligned { length } else { length.greater_of(T::ONE) };
        let bin = length.over(T::from_f64(bins as f64)).as_f64();
        let per_bin =
            if roi.sampling_ratio > 0 { roi.sampling_ratio as f64 } else { bin.ceil().max(0.0) };
        ensure!(
            per_bin * bins as f64 <= MAX_SAMPLES,
            Limit,
            "a region needs over {MAX_SAMPLES} samples a side. Clip it to the image"
        );
        let mut taps = Vec::new();
        for index in 0..per_bin as usize * bins as usize {
            let at = start.as_f64() + (index as f64 + 0.5) * bin / per_bin;
            let inside = f64::from((-1.0..=size as f64).contains(&at));
            let at = at.max(0.0).min(size as f64 - 1.0);
            taps.push((at as usize, T::from_f64((1.0 - at.fract()) * inside)));
            taps.push(((at as usize + 1).min(size - 1), T::from_f64(at.fract() * inside)));
        }
        Ok(Samples { taps, per_bin: per_bin as usize })
    }

    /// The taps of each bin. The region must not be empty.
    pub fn bins(&self) -> impl Iterator<Item = &[(usize, T)]> {
        self.taps.chunks(2 * self.per_bin)
    }
}

pub struct Region<T> {
    pub image: usize,
    pub rows: Samples<T>,
    pub columns: Samples<T>,
}

impl<T: Number> Region<T> {
    /// `dims` are the sizes of the images, and `corners` are left, top, right and bottom.
    pub fn new(roi: &RoiAlign, dims: &[usize], corners: &[T], image: i64) -> Result<Self> {
        ensure!(!dims.contains(&0), InvalidInput, "an empty image has no regions");
        let batch = dims[0] as i64;
        ensure!(
            (0..batch).contains(&image),
            InvalidInput,
            "a region names image {image} of {batch}"
        );
        Ok(Region {
            image: image as usize,
            rows: Samples::new(roi, [corners[1], corners[3]], roi.output_height, dims[2])?,
            columns: Samples::new(roi, [corners[0], corners[2]], roi.output_width, dims[3])?,
        })
    }

    /// A region without samples gives zeros.
    pub fn is_empty(&self) -> bool {
        self.rows.taps.is_empty() || self.columns.taps.is_empty()
    }

    pub fn samples_per_bin(&self) -> T {
        T::from_f64(self.rows.per_bin as f64 * self.columns.per_bin as f64)
    }
}

pub fn compute(call: &Call, roi: &RoiAlign) -> Result<Tensor> {
    match call.input(0)?.dtype() {
        DType::F64 => align::<f64>(call, roi),
        _ => align::<f32>(call, roi),
    }
}

fn align<T: Number>(call: &Call, roi: &RoiAlign) -> Result<Tensor> {
    let x = call.input(0)?.cast(T::DTYPE)?;
    let regions = call.input(1)?.cast(T::DTYPE)?;
    let images = call.input(2)?.cast(DType::I64)?;
    let dims = call.dims(0)?;
    let [height, width] = [x.dims()[2], x.dims()[3]];
    let is_max = roi.mode == RoiPooling::Max;
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let outputs = result.as_mut_slice::<T>().chunks_mut(dims[1..].iter().product());
    let regions = regions.as_slice::<T>().chunks(4).zip(images.as_slice::<i64>());
    for (out, (corners, &image)) in outputs.zip(regions) {
        let region = Region::new(roi, x.dims(), corners, image)?;
        if region.is_empty() {
            continue;
        }
        let count = region.samples_per_bin();
        // Where a bin is quick, asking for each of its rows would cost more than the row.
        let is_slow = count.as_f64() * dims[3] as f64 > MAX_SAMPLES;
        let planes = x.as_slice::<T>().chunks(height * width).skip(region.image * dims[1]);
        for (out, plane) in out.chunks_mut(dims[2] * dims[3]).zip(planes) {
            for (out, rows) in out.chunks_mut(dims[3]).zip(region.rows.bins()) {
                require_not_cancelled()?;
                for (slot, columns) in out.iter_mut().zip(region.columns.bins()) {
                    let mut total = if is_max { T::from_f64(f64::NEG_INFINITY) } else { T::ZERO };
                    for &(row, row_weight) in rows {
                        if is_slow {
                            require_not_cancelled()?;
                        }
                        for &(column, weight) in columns {
                            let term = plane[row * width + column].times(row_weight.times(weight));
                            total = if is_max { total.greater_of(term) } else { total.plus(term) };
                        }
                    }
                    *slot = if is_max { total } else { total.over(count) };
                }
            }
        }
    }
    Ok(result)
}
