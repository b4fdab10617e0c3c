//! How PyTorch fits a scale and a zero point to the extremes of some values.

use crate::decompose::wide;
use crate::lower::affine::Limits;
use crate::lower::rules::prelude::*;

/// PyTorch's x86 kernels choose no finer scale.
pub const LEAST_SCALE: f64 = 6.1e-5;

/// A range that includes zero.
#[derive(Clone, Copy)]
pub struct Extremes {
    pub low: Val,
    pub high: Val,
    /// PyTorch rounds each step to the type of the values.
    dtype: DType,
}

impl Extremes {
    pub fn of(x: Val, axes: &[i64], keep: bool) -> Extremes {
        Extremes {
            low: wide(x).amin(axes, keep).minimum(0),
            high: wide(x).amax(axes, keep).maximum(0),
            dtype: x.dtype(),
        }
    }

    pub fn rounded(self, x: Val) -> Val {
        if self.dtype.is_half() { x.rounded_to(self.dtype) } else { x }
    }

    pub fn magnitude(self) -> Val {
        (-self.low).maximum(self.high)
    }

    pub fn symmetric_scale(self, [least, most]: Limits) -> Val {
        self.rounded(self.magnitude() / ((most - least) / 2.0))
    }

    pub fn asymmetric_scale(self, [least, most]: Limits) -> Val {
        self.rounded(self.rounded(self.high - self.low) / (most - least))
    }

    /// PyTorch divides by the scale in the type `precision`.
    pub fn zero_point(self, scale: Val, [least, most]: Limits, precision: DType) -> Val {
        let steps = Extremes { dtype: precision, ..self }.rounded(self.low / scale);
        (least - steps.round()).clip(least, most)
    }
}

/// The scale and the zero point for the range that a fused observer has seen. The mix of float32
/// and float64 is PyTorch's.
pub fn observed(low: f64, high: f64, [least, most]: Limits, is_symmetric: bool) -> [f64; 2] {
    let single = |number: f64| f64::from(number as f32);
    let levels = most - least;
    let is_centred = is_symmetric && low < 0.0 && high > 0.0;
    let [mut low, mut high] = [low.min(0.0), high.max(0.0)];
    if is_centred {
        let above = (levels / 2.0).trunc();
        let step = single(-low / (above + 1.0)).max(single(high / above));
        [low, high] = [single(-step * (above + 1.0)), single(step * above)];
    }
    let fitted = single((high - low) / levels);
    let scale = if single(1.0 / fitted).is_infinite() { single(0.1) } else { fitted };
    let [from_low, from_high] = [low / scale, high / scale];
    let zero = if is_centred {
        (least + most) / 2.0
    } else if least.abs() - from_low < most.abs() + from_high {
        least - from_low
    } else {
        most - from_high
    };
    [scale.max(LEAST_SCALE), zero.max(least).min(most).round_ties_even()]
}
