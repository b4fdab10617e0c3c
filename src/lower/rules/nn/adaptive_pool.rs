//! Pooling to a stated size.

use super::arguments::{batched, per_axis};
use super::pool::{Slide, average_pool_of, max_over, max_pool_of, peaks, planes, spatial_rank};
use super::taps::{Taps, apply_all, column, spread_all};
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::extreme::extreme;

/// The bins as an ordinary window, where they are evenly spaced and equally wide.
fn even_slides(sizes: &[Dim], counts: &[Dim]) -> Option<Vec<Slide>> {
    let window = |(size, count): (&Dim, &Dim)| {
        let size = size.fixed()?;
        let count = count.fixed().filter(|&count| count > 0)?;
        (size % count == 0).then_some(size / count)
    };
    let kernel: Vec<i64> = sizes.iter().zip(counts).map(window).collect::<Option<_>>()?;
    Slide::all(sizes, &kernel, &[], &[0], &[1], false).ok()
}

/// Averages over each of `count` bins. A narrow bin repeats its last index, with a weight of 0.
fn bins(size: Dim, count: Dim, dtype: DType) -> Taps {
    let numbers = column(count);
    let divisor = count.at_least(1);
    let starts = numbers * size / divisor;
    let ends = ((numbers + 1) * size + (divisor - 1)) / divisor;
    let positions = starts + Val::iota(if count == 1 { size } else { size.ceil_div(divisor) + 1 });
    let weights = positions.less(ends).cast(dtype) / (ends - starts).cast(dtype);
    Taps { indices: positions.minimum(ends - 1), weights: Some(weights) }
}

fn all_bins(x: Val, counts: &[Dim]) -> Vec<Taps> {
    let sizes = x.sizes_from(-(counts.len() as i64));
    sizes
        .into_iter()
        .zip(counts)
        .map(|(size, &count)| bins(size, count, x.dtype().widened()))
        .collect()
}

/// Where the windows of fractional pooling start along one axis, for each plane's `sample`.
fn fractional_starts(sample: Val, size: Dim, kernel: i64, count: Dim) -> Val {
    let numbers = Val::iota(count);
    let room = size - kernel;
    let step = sample.scalar(room) / (count - 1).at_least(1);
    let [start, origin] =
        [numbers.cast(sample.dtype()) + sample, sample].map(|at| (at * step).cast(DType::I64));
    (start - origin).fill_where(numbers.equal(count - 1), room)
}

rules!(
    #[lowers(
        "aten::adaptive_avg_pool1d",
        "aten::adaptive_avg_pool2d",
        "aten::adaptive_avg_pool3d",
        "aten::_adaptive_avg_pool2d",
        "aten::_adaptive_avg_pool3d"
    )]
    pub fn adaptive_avg_pool(x: Val, output_size: Vec<Dim>, name: Called) -> Val {
        let spatial = spatial_rank(name);
        let sizes = x.sizes_from(-spatial);
        let counts = per_axis(&output_size, spatial);
        match even_slides(&sizes, &counts) {
            _ if sizes == counts => x,
            _ if counts.iter().all(|&count| count == 1) => {
                batched(x, spatial, |x| x.unary(Op::GlobalAveragePool))
            }
            Some(slides) => average_pool_of(x, &slides, false, None),
            None => apply_all(x.cast(x.dtype().widened()), &all_bins(x, &counts)).cast(x.dtype()),
        }
    }

    #[lowers("aten::_adaptive_avg_pool2d_backward", "aten::_adaptive_avg_pool3d_backward")]
    #[with(Common)]
    fn adaptive_avg_pool_backward(grad: Val, x: Val, name: Called) -> Val {
        spread_all(grad, &all_bins(x, &grad.sizes_from(-spatial_rank(name))), &x.shape())
    }

    #[lowers("aten::adaptive_max_pool1d", "aten::adaptive_max_pool2d", "aten::adaptive_max_pool3d")]
    fn adaptive_max_pool(x: Val, output_size: Vec<Dim>, name: Called) -> Vec<Val> {
        let counts = per_axis(&output_size, spatial_rank(name));
        match even_slides(&x.sizes_from(-spatial_rank(name)), &counts) {
            Some(slides) => max_pool_of(x, &slides, true),
            None if counts.iter().all(|&count| count == 1) => {
                let all = planes(x, spatial_rank(name));
                let shape = [x.sizes_before(-spatial_rank(name)), counts].concat();
                let last = all.rank() - 1;
                [extreme(all, &[last], false, true), peaks(all, all.positions(last), last).1]
                    .map(|result| result.reshape(&shape))
                    .into()
            }
            None => <[Val; 2]>::from(max_over(
                x,
                &all_bins(x, &counts).iter().map(|bins| bins.indices).collect::<Vec<_>>(),
            ))
            .into(),
        }
    }

    #[lowers("aten::fractional_max_pool2d", "aten::fractional_max_pool3d")]
    fn fractional_max_pool(
        x: Val,
        kernel_size: Vec<i64>,
        output_size: Vec<Dim>,
        random_samples: AsIs,
        name: Called,
    ) -> (Val, Val) {
        let spatial = spatial_rank(name);
        let outer = x.sizes_before(-spatial);
        let counts = per_axis(&output_size, spatial);
        // For each plane, the positions so far: one row for each place.
        let mut places = 0.to_val(DType::I64).expand(&[Dim::product(&outer), 1.into(), 1.into()]);
        for (axis, (kernel, &count)) in
            (0..).zip(per_axis(&kernel_size, spatial).into_iter().zip(&counts))
        {
            // The samples for images start with that of the width, unlike those for volumes.
            let samples = random_samples.narrow(0, 0, Dim::product(&x.sizes_before(-spatial - 1)));
            let sample =
                samples.select(2, if spatial == 2 { 1 - axis } else { axis }).ravel().unsqueeze(1);
            let size = x.size(axis - spatial);
            let own = fractional_starts(sample, size, kernel, count).unsqueeze(2)
                + Val::iota(kernel.into());
            places = (places.unsqueeze_axes(&[2, 4]) * size + own.unsqueeze_axes(&[1, 3]))
                .flatten(3, 4)
                .flatten(1, 2);
        }
        let covered = planes(x, spatial)
            .flatten(0, -2)
            .gather_elements(1, places.flatten(1, 2))
            .reshape(&places.shape());
        let ((values, places), shape) = (peaks(covered, places, 2), [outer, counts].concat());
        (values.reshape(&shape), places.reshape(&shape))
    }
);
