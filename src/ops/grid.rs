//! GridSample, over any number of spatial axes.

use super::Call;
use super::number::Number;
use super::resample::cubic;
use crate::error::Result;
use crate::graph::attributes::GridPadding::{Border, Reflection, Zeros};
use crate::graph::attributes::GridSample;
use crate::graph::attributes::Interpolation::{Cubic, Linear, Nearest};
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

pub fn compute(call: &Call, sampler: &GridSample) -> Result<Tensor> {
    call.refuse_empty_image()?;
    if call.input(0)?.dtype().widened() == DType::F32 {
        sample_as::<f32>(call, sampler)
    } else {
        sample_as::<f64>(call, sampler)
    }
}

impl GridSample {
    /// Brings a position into the input, unless the padding is zeros.
    fn padded(&self, at: f64, size: f64) -> f64 {
        let (low, span) = if self.align_corners { (0.0, size - 1.0) } else { (-0.5, size) };
        let reflected = match self.padding_mode {
            Zeros => return at,
            Reflection if span > 0.0 => {
                low + span - (libm::fmod((at - low).abs(), 2.0 * span) - span).abs()
            }
            Reflection | Border => at,
        };
        reflected.clamp(0.0, size - 1.0)
    }

    /// The indices along one axis that a coordinate from -1 to 1 reads, with their weights.
    fn taps(&self, coordinate: f64, size: usize) -> impl Iterator<Item = (usize, f64)> {
        let size = size as f64;
        let at = ((coordinate + 1.0) * (size - f64::from(self.align_corners))
            - f64::from(!self.align_corners))
            / 2.0;
        let at = if self.mode == Cubic { at } else { self.padded(at, size) };
        let (first, count) = match self.mode {
            Nearest => (at.round_ties_even(), 1),
            Linear => (at.floor(), 2),
            Cubic => (at.floor() - 1.0, 4),
        };
        (0..count).map(move |tap| first + f64::from(tap)).filter_map(move |tap| {
            let (index, weight) = match count {
                1 => (tap, 1.0),
                2 => (tap, 1.0 - (tap - at).abs()),
                _ => (self.padded(tap, size), cubic(tap - at, -0.75)),
            };
            (0.0..size).contains(&index).then_some((index as usize, weight))
        })
    }
}

fn sample_as<T: Number>(call: &Call, sampler: &GridSample) -> Result<Tensor> {
    let x = call.input(0)?.cast(T::DTYPE)?;
    let grid = call.input(1)?.cast(DType::F64)?;
    let dims = call.dims(0)?;
    let sizes = &x.dims()[2..];
    let area: usize = sizes.iter().product();
    let points: usize = dims[2..].iter().product();
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let slots = result.as_mut_slice::<T>();
    let mut taps = Vec::new();
    // These are the taps along the axes before the current one.
    let mut outer = Vec::new();
    for (index, point) in grid.as_slice::<f64>().chunks(sizes.len()).enumerate() {
        require_not_cancelled()?;
        taps.clear();
        taps.push((0, 1.0));
        for (&coordinate, &size) in point.iter().rev().zip(sizes) {
            std::mem::swap(&mut taps, &mut outer);
            taps.clear();
            for (index, weight) in sampler.taps(coordinate, size) {
                taps.extend(
                    outer.iter().map(|&(at, by): &(usize, f64)| (at * size + index, by * weight)),
                );
            }
        }
        for plane in index / points * dims[1]..(index / points + 1) * dims[1] {
            let input = &x.as_slice::<T>()[plane * area..];
            let sum: f64 = taps.iter().map(|&(at, weight)| input[at].as_f64() * weight).sum();
            slots[plane * points + index % points] = T::from_f64(sum);
        }
    }
    Ok(result)
}
