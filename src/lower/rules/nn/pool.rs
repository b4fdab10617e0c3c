//! Pooling with a sliding window, and unpooling.

use super::arguments::{batched, per_axis};
use super::taps::{Taps, add_elements, apply_all, column, spread_all};
use crate::graph::Attrs;
use crate::lower::param::Outcome;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::extreme::may_hold_nan;

/// The number of spatial axes in a name such as `max_pool2d`.
pub fn spatial_rank(name: &str) -> i64 {
    name.chars().find_map(|letter| letter.to_digit(10)).unwrap_or(0).into()
}

/// A window along one axis.
#[derive(Clone, Copy)]
pub struct Slide {
    size: Dim,
    pub kernel: i64,
    stride: i64,
    dilation: i64,
    pub pad: i64,
    /// The padding behind, which is widened so that rounding down gives the places of `ceil_mode`.
    /// Runtimes disagree on that attribute.
    after: i64,
}

impl Slide {
    /// One for each of the last axes, which have `sizes`. No stride means that of the kernel.
    pub fn all(
        sizes: &[Dim],
        kernel: &[i64],
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        ceil_mode: bool,
    ) -> Result<Vec<Slide>> {
        let lists = [kernel, if stride.is_empty() { kernel } else { stride }, padding, dilation];
        let [kernels, strides, pads, dilations] =
            lists.map(|list| per_axis(list, sizes.len() as i64));
        let fits = |list: &[i64], least: i64| {
            list.len() == sizes.len() && list.iter().all(|n| (least..1 << 24).contains(n))
        };
        let is_valid =
            fits(&kernels, 1) && fits(&strides, 1) && fits(&pads, 0) && fits(&dilations, 1);
        ensure!(
            is_valid,
            InvalidInput,
            "the kernel, stride, padding and dilation {lists:?} do not suit the sizes {sizes:?}"
        );
        let slide = |(axis, &size): (usize, &Dim)| {
            let kernel = kernels[axis];
            let stride = strides[axis];
            let dilation = dilations[axis];
            let pad = pads[axis];
            let plain = Slide { size, kernel, stride, dilation, pad, after: pad };
            if !ceil_mode {
                return plain;
            }
            let widest = Slide { after: (pad + stride).min(plain.span()) - 1, ..plain };
            let needed = (widest.places() - 1) * stride + plain.span() - size - pad;
            Slide { after: needed.fixed().map_or(widest.after, |needed| needed.max(pad)), ..plain }
        };
        Ok(sizes.iter().enumerate().map(slide).collect())
    }

    fn span(self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }

    pub fn places(self) -> Dim {
        (self.size + self.pad + self.after - self.span()).floor_div(self.stride) + 1
    }

    /// Whether a window is known to step over the whole input.
    fn misses_input(self) -> bool {
        let (Some(size), Some(places)) = (self.size.fixed(), self.places().fixed()) else {
            return false;
        };
        size < self.dilation
            && (0..places)
                .any(|place| (place * self.stride - self.pad).rem_euclid(self.dilation) >= size)
    }

    /// A row of positions in the padded input for each place.
    pub fn padded_positions(self) -> Val {
        column(self.places()) * self.stride + Val::iota(self.kernel.into()) * self.dilation
    }

    /// A row of positions for each place. One in the padding repeats the nearest that is not.
    fn inner_positions(self) -> Val {
        let starts = column(self.places()) * self.stride - self.pad;
        let first = starts.maximum(starts.modulo(self.dilation));
        let last = starts + (-starts + (self.size - 1)) / self.dilation * self.dilation;
        (self.padded_positions() - self.pad).maximum(first).minimum(last).clip(0, self.size - 1)
    }

    /// Sums each window.
    fn summing(self) -> Taps {
        let positions = self.padded_positions() - self.pad;
        let indices = positions.clip(0, self.size - 1);
        Taps { indices, weights: Some(indices.equal(positions)) }
    }

    fn counts(self, counts_padding: bool) -> Val {
        let starts = Val::iota(self.places()) * self.stride - self.pad;
        let margin = self.pad * i64::from(counts_padding);
        (starts + self.kernel).minimum(self.size + margin) - starts.maximum(-margin)
    }
}

fn attributes(slides: &[Slide]) -> Attrs {
    let list = |field: fn(&Slide) -> i64| slides.iter().map(field).collect::<Vec<_>>();
    let pads = [list(|slide| slide.pad), list(|slide| slide.after)].concat();
    attrs!(
        kernel_shape = list(|slide| slide.kernel),
        strides = list(|slide| slide.stride),
        pads = pads
    )
}

/// The greatest values along an axis, and where they lie. The last NaN wins, and otherwise the
/// first of equals.
pub fn peaks(values: Val, places: Val, axis: i64) -> (Val, Val) {
    let mut choice = values.argmax(axis, true);
    if may_hold_nan(values) {
        let nan_places = values.positions(axis).cast(DType::I32).fill_where(values.is_number(), -1);
        let last_nan = nan_places.amax(&[axis], true).cast(DType::I64);
        choice = last_nan.less(0).choose(choice, last_nan);
    }
    let pick = |all: Val| all.gather_elements(axis, choice).squeeze(axis);
    (pick(values), pick(places.expand(&values.shape())))
}

/// Max pooling with any windows. Each of the last axes has a row of positions for each place.
pub fn max_over(x: Val, windows: &[Val]) -> (Val, Val) {
    let first = x.rank() - windows.len() as i64;
    let places = Val::iota(Dim::product(&x.sizes_from(first)))
        .reshape(&x.sizes_from(first))
        .expand(&x.shape());
    (first..x.rank()).rev().zip(windows.iter().rev()).fold(
        (x, places),
        |(x, places), (axis, &window)| {
            peaks(x.gather(axis, window), places.gather(axis, window), axis + 1)
        },
    )
}

pub fn max_pool_of(x: Val, slides: &[Slide], has_indices: bool) -> Vec<Val> {
    // onnxruntime refuses a pad as wide as the kernel, and takes no wide integers.
    if !x.dtype().is_float() || slides.iter().any(|slide| slide.after >= slide.kernel) {
        let (values, places) =
            max_over(x, &slides.iter().map(|slide| slide.inner_positions()).collect::<Vec<_>>());
        return if has_indices { vec![values, places] } else { vec![values] };
    }
    let dilations: Vec<i64> = slides.iter().map(|slide| slide.dilation).collect();
    let attrs = attributes(slides).with("dilations", dilations.into());
    let spatial = slides.len() as i64;
    let count = 1 + usize::from(has_indices);
    let output = |position: usize| {
        batched(x, spatial, |x| emit_many(Op::MaxPool, attrs.clone(), &[Some(x)], count)[position])
    };
    // ONNX counts through the whole tensor, and PyTorch through each plane.
    let places = has_indices.then(|| output(1).modulo(Dim::product(&x.sizes_from(-spatial))));
    [output(0)].into_iter().chain(places).collect()
}

/// What each window's sum is divided by.
fn divisors(slides: &[Slide], counts_padding: bool, stated: Option<i64>) -> Val {
    let counts = slides.iter().map(|slide| slide.counts(counts_padding));
    let areas = || counts.fold(1.to_val(DType::I64), |outer, counts| outer.unsqueeze(-1) * counts);
    stated.map_or_else(areas, |divisor| divisor.to_val(DType::I64))
}

pub fn average_pool_of(
    x: Val,
    slides: &[Slide],
    counts_padding: bool,
    divisor: Option<i64>,
) -> Val {
    if !x.dtype().is_float() {
        let sums = apply_all(x, &slides.iter().map(|slide| slide.summing()).collect::<Vec<_>>());
        return sums / divisors(slides, counts_padding, divisor).cast(x.dtype());
    }
    let pool = |x: Val, slides: &[Slide], counts_padding: bool| {
        let attrs = attributes(slides).with("count_include_pad", counts_padding.into());
        batched(x, slides.len() as i64, |x| emit(Op::AveragePool, attrs, &[x]))
    };
    if let Some(divisor) = divisor {
        return pool(x, slides, true)
            * (slides.iter().map(|slide| slide.kernel as f64).product::<f64>() / divisor as f64);
    }
    if !counts_padding || slides.iter().all(|slide| slide.after == slide.pad) {
        return pool(x, slides, counts_padding && slides.iter().any(|slide| slide.pad > 0));
    }
    // The stated padding counts, but not what `ceil_mode` adds.
    let widths: Vec<(Dim, Dim)> =
        slides.iter().map(|slide| (slide.pad.into(), slide.pad.into())).collect();
    let rest: Vec<Slide> = slides
        .iter()
        .map(|&slide| Slide { pad: 0, after: slide.after - slide.pad, ..slide })
        .collect();
    pool(x.pad(&widths, "constant", None), &rest, false)
}

/// The last `spatial` axes as one.
pub fn planes(x: Val, spatial: i64) -> Val {
    x.flatten(-spatial, -1)
}

rules!(
    #[lowers(
        "aten::max_pool1d",
        "aten::max_pool2d",
        "aten::max_pool3d",
        "aten::max_pool1d_with_indices",
        "aten::max_pool2d_with_indices",
        "aten::max_pool3d_with_indices"
    )]
    fn max_pool(
        x: Val,
        kernel_size: Vec<i64>,
        stride: Vec<i64>,
        padding: Vec<i64>,
        dilation: Vec<i64>,
        ceil_mode: bool,
        name: Called,
    ) -> Result<Value> {
        let slides = Slide::all(
            &x.sizes_from(-spatial_rank(name)),
            &kernel_size,
            &stride,
            &padding,
            &dilation,
            ceil_mode,
        )?;
        ensure!(
            !slides.iter().any(|slide| slide.misses_input()),
            Unsupported,
            "a window covers only padding. Use a smaller dilation or a larger input"
        );
        match max_pool_of(x, &slides, name.ends_with("indices")) {
            results if results.len() == 1 => results[0].into_value(),
            results => results.into_value(),
        }
    }

    #[lowers(
        "aten::max_pool2d_with_indices_backward",
        "aten::max_pool3d_with_indices_backward",
        "aten::adaptive_max_pool2d_backward",
        "aten::adaptive_max_pool3d_backward",
        "aten::fractional_max_pool2d_backward",
        "aten::fractional_max_pool3d_backward"
    )]
    #[with(Common)]
    fn max_pool_backward(
        grad: Val,
        x: Val,
        indices: AsIs,
        name: Called,
        _kernel_size: Value,
        _stride: Value,
        _padding: Value,
        _dilation: Value,
        _ceil_mode: Value,
        _output_size: Value,
    ) -> Val {
        let [grad, indices, flat] = [grad, indices, x].map(|x| planes(x, spatial_rank(name)));
        add_elements(grad, -1, indices, flat.size(-1)).reshape(&x.shape())
    }

    #[lowers("aten::max_unpool2d", "aten::max_unpool3d")]
    fn max_unpool(
        x: Val,
        indices: AsIs,
        output_size: Vec<Dim>,
        name: Called,
        _stride: Value,
        _padding: Value,
    ) -> Val {
        let [x, indices] = [x, indices].map(|x| planes(x, spatial_rank(name)));
        let zeros = Val::full(&x.shape_with(-1, &[Dim::product(&output_size)]), 0, x.dtype());
        zeros.scatter_elements(-1, indices, x, "none").unflatten(-1, &output_size)
    }

    #[lowers("aten::avg_pool1d", "aten::avg_pool2d", "aten::avg_pool3d")]
    fn avg_pool(
        x: Val,
        kernel_size: Vec<i64>,
        stride: Vec<i64>,
        padding: Vec<i64>,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Option<i64>,
        name: Called,
    ) -> Result<Val> {
        let slides = Slide::all(
            &x.sizes_from(-spatial_rank(name)),
            &kernel_size,
            &stride,
            &padding,
            &[1],
            ceil_mode,
        )?;
        Ok(average_pool_of(x, &slides, count_include_pad, divisor_override))
    }

    #[lowers("aten::avg_pool2d_backward", "aten::avg_pool3d_backward")]
    #[with(Common)]
    fn avg_pool_backward(
        grad: Val,
        x: Val,
        kernel_size: Vec<i64>,
        stride: Vec<i64>,
        padding: Vec<i64>,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Option<i64>,
        name: Called,
    ) -> Result<Val> {
        let slides = Slide::all(
            &x.sizes_from(-spatial_rank(name)),
            &kernel_size,
            &stride,
            &padding,
            &[1],
            ceil_mode,
        )?;
        let shares =
            grad / divisors(&slides, count_include_pad, divisor_override).cast(grad.dtype());
        Ok(spread_all(
            shares,
            &slides.iter().map(|slide| slide.summing()).collect::<Vec<_>>(),
            &x.shape(),
        ))
    }
);
