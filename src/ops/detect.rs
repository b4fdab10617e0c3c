//! NonMaxSuppression and RoiAlign.

use super::Call;
use super::number::Number;
use crate::buffer::{reserve, with_room};
use crate::error::{Result, ensure};
use crate::graph::DetectOp;
use crate::graph::attributes::{RoiAlign, RoiCoordinates, RoiPooling};
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

/// Along one side of one region.
const MAX_SAMPLES: f64 = 65536.0;

pub fn compute(call: &Call, op: &DetectOp) -> Result<Tensor> {
    match op {
        DetectOp::NonMaxSuppression(boxes) => suppress(call, boxes.center_point_box),
        DetectOp::RoiAlign(roi) if call.input(0)?.dtype() == DType::F64 => align::<f64>(call, roi),
        DetectOp::RoiAlign(roi) => align::<f32>(call, roi),
    }
}

/// The least and the greatest coordinate along each axis.
type Bounds = [(f32, f32); 2];

fn overlap(a: &Bounds, b: &Bounds) -> f32 {
    let area = |[y, x]: &Bounds| (y.1 - y.0) * (x.1 - x.0);
    let shared = |axis: usize| (a[axis].1.min(b[axis].1) - a[axis].0.max(b[axis].0)).max(0.0);
    let intersection = shared(0) * shared(1);
    intersection / (area(a) + area(b) - intersection)
}

fn suppress(call: &Call, is_centred: bool) -> Result<Tensor> {
    let (boxes, scores) = (call.input(0)?.cast(DType::F32)?, call.input(1)?.cast(DType::F32)?);
    let [most, most_overlap, least_score] =
        [2, 3, 4].map(|position| Some(call.optional(position)?.to_f64s()[0]));
    let (most, most_overlap) = (most.unwrap_or(0.0) as usize, most_overlap.unwrap_or(0.0) as f32);
    let [classes, count] = [scores.dims()[1], scores.dims()[2]];
    let (mut selected, mut order) = (Vec::new(), with_room(count)?);
    for (row, scores) in scores.as_slice::<f32>().chunks(count.max(1)).enumerate() {
        let passes =
            |&index: &usize| least_score.is_none_or(|least| f64::from(scores[index]) > least);
        order.clear();
        order.extend((0..count).filter(passes));
        // Adding zero makes the two zeros equal.
        order.sort_unstable_by(|&a, &b| {
            (scores[b] + 0.0).total_cmp(&(scores[a] + 0.0)).then(a.cmp(&b))
        });
        let mut kept: Vec<Bounds> = Vec::new();
        for &index in &order {
            require_not_cancelled()?;
            if kept.len() >= most {
                break;
            }
            let numbers = &boxes.as_slice::<f32>()[(row / classes * count + index) * 4..];
            let bounds = [(numbers[0], numbers[2]), (numbers[1], numbers[3])].map(|(a, b)| {
                if is_centred { (a - b / 2.0, a + b / 2.0) } else { (a.min(b), a.max(b)) }
            });
            if !kept.iter().any(|other| overlap(other, &bounds) > most_overlap) {
                reserve(&mut kept, 1).and(reserve(&mut selected, 3))?;
                kept.push(bounds);
                selected.extend([row / classes, row % classes, index].map(|number| number as i64));
            }
        }
    }
    let mut result = Tensor::zeros(DType::I64, &[selected.len() / 3, 3])?;
    result.as_mut_slice().copy_from_slice(&selected);
    Ok(result)
}

/// Two indices with their weights.
type Sample<T> = [(usize, T); 2];

/// The samples along one side of a region, and how many samples each bin has.
fn samples<T: Number>(
    roi: &RoiAlign,
    ends: [T; 2],
    bins: usize,
    size: usize,
) -> Result<(Vec<Sample<T>>, usize)> {
    let is_aligned = roi.coordinate_transformation_mode == RoiCoordinates::HalfPixel;
    let (scale, shift) =
        (T::from_f64(roi.spatial_scale.into()), if is_aligned { 0.5 } else { 0.0 });
    let [start, end] = ends.map(|end| end.times(scale).minus(T::from_f64(shift)));
    let length = if is_aligned { end.minus(start) } else { end.minus(start).greater_of(T::ONE) };
    let (bin, stated) = (length.over(T::from_f64(bins as f64)).as_f64(), roi.sampling_ratio);
    let per_bin = if stated > 0 { stated as f64 } else { bin.ceil().max(0.0) };
    ensure!(
        per_bin * bins as f64 <= MAX_SAMPLES,
        Limit,
        "a region needs over {MAX_SAMPLES} samples a side. Clip it to the image"
    );
    let sample = |index: usize| {
        let at = start.as_f64() + (index as f64 + 0.5) * bin / per_bin;
        let (inside, at) =
            (f64::from((-1.0..=size as f64).contains(&at)), at.max(0.0).min(size as f64 - 1.0));
        [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(size - 1), at.fract())]
            .map(|(index, weight)| (index, T::from_f64(weight * inside)))
    };
    Ok(((0..per_bin as usize * bins).map(sample).collect(), per_bin as usize))
}

fn align<T: Number>(call: &Call, roi: &RoiAlign) -> Result<Tensor> {
    let (x, regions, dims) =
        (call.input(0)?.cast(T::DTYPE)?, call.input(1)?.cast(T::DTYPE)?, call.dims(0)?);
    ensure!(!x.is_empty(), InvalidInput, "an empty image has no regions");
    let (height, width, takes_peak) = (x.dims()[2], x.dims()[3], roi.mode == RoiPooling::Max);
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let outputs = result.as_mut_slice::<T>().chunks_mut(dims[1..].iter().product());
    let images = call.input(2)?.cast(DType::I64)?;
    for ((out, region), &image) in
        outputs.zip(regions.as_slice::<T>().chunks(4)).zip(images.as_slice::<i64>())
    {
        ensure!(
            (0..x.dims()[0] as i64).contains(&image),
            InvalidInput,
            "a region names image {image} of {}",
            x.dims()[0]
        );
        let (rows, rows_per_bin) = samples(roi, [region[1], region[3]], dims[2], height)?;
        let (columns, columns_per_bin) = samples(roi, [region[0], region[2]], dims[3], width)?;
        if rows.is_empty() || columns.is_empty() {
            continue;
        }
        let count = T::from_f64(rows_per_bin as f64 * columns_per_bin as f64);
        // Where a bin is quick, asking for each of its rows would cost more than the row.
        let is_slow = rows_per_bin.saturating_mul(columns.len()) > MAX_SAMPLES as usize;
        let planes = x.as_slice::<T>().chunks(height * width).skip(image as usize * dims[1]);
        for (out, plane) in out.chunks_mut(dims[2] * dims[3]).zip(planes) {
            for (out, rows) in out.chunks_mut(dims[3]).zip(rows.chunks(rows_per_bin)) {
                require_not_cancelled()?;
                for (slot, columns) in out.iter_mut().zip(columns.chunks(columns_per_bin)) {
                    let mut total =
                        if takes_peak { T::from_f64(f64::NEG_INFINITY) } else { T::ZERO };
                    for &(row, row_weight) in rows.as_flattened() {
                        if is_slow {
                            require_not_cancelled()?;
                        }
                        for &(column, weight) in columns.as_flattened() {
                            let term = plane[row * width + column].times(row_weight.times(weight));
                            total =
                                if takes_peak { total.greater_of(term) } else { total.plus(term) };
                        }
                    }
                    *slot = if takes_peak { total } else { total.over(count) };
                }
            }
        }
    }
    Ok(result)
}
