//! Resize, one axis at a time. A table tells which elements each new one is made of.

use super::number::{Number, in_number_type};
use super::{Call, around};
use crate::buffer::with_room;
use crate::error::Result;
use crate::graph::Dim;
use crate::graph::attributes::CoordinateTransformation::{self, *};
use crate::graph::attributes::Interpolation::{Cubic, Linear, Nearest};
use crate::graph::attributes::{NearestMode, Resize};
use crate::graph::infer::{ResizedAxis, resized_axes};
use crate::host::require_not_cancelled;
use crate::sorting::sort_by_key;
use crate::tensor::{DType, Tensor};

pub fn compute(call: &Call, attributes: &Resize) -> Result<Tensor> {
    call.refuse_empty_image()?;
    let x = call.input(0)?;
    let given = [1, 2, 3].map(|position| call.optional(position));
    let mut lines = resized_lines(attributes, x.dims(), &call.dims(0)?, given)?;
    sort_by_key(&mut lines, |line| line.turn(x.rank()));
    let rounds = !x.dtype().is_float() && attributes.mode != Nearest;
    let mut x = if rounds { x.cast(DType::F64)? } else { x.clone() };
    for line in &lines {
        x = in_number_type!(x.dtype(), resize(&x, line, attributes))?;
    }
    if rounds {
        let (least, most) = call.outputs[0].dtype.integer_range();
        let round =
            |value: &mut f64| *value = value.round_ties_even().clamp(least as f64, most as f64);
        x.as_mut_slice().iter_mut().for_each(round);
    }
    Ok(x)
}

/// The axes that change from `own` to `dims`. `given` has the node's region, scales and sizes.
pub fn resized_lines(
    attributes: &Resize,
    own: &[usize],
    dims: &[usize],
    given: [Option<&Tensor>; 3],
) -> Result<Vec<ResizedLine>> {
    let crops = attributes.coordinate_transformation_mode == TfCropAndResize;
    let numbers = [given[0].filter(|_| crops), given[1]];
    let [region, scales] = numbers.map(|numbers| numbers.map(Tensor::to_f64s).unwrap_or_default());
    let sizes = given[2].map(Tensor::to_i64s).unwrap_or_default();
    let sizes: Vec<Dim> = sizes.into_iter().map(Dim::Fixed).collect();
    let axes = resized_axes(attributes, &Dim::list(own), &scales, &sizes)?;
    let mut lines = Vec::new();
    for (position, &ResizedAxis { axis, scale, .. }) in axes.iter().enumerate().rev() {
        let [from, to] = [own[axis], dims[axis]];
        let region =
            if crops { [region[position], region[axes.len() + position]] } else { [0.0, 1.0] };
        let line = ResizedLine { axis, from, to, scale, region };
        lines.extend((from != to || line.scale() != 1.0 || region != [0.0, 1.0]).then_some(line));
    }
    Ok(lines)
}

/// The weight of an element at a distance, in cubic convolution with the coefficient `a`.
pub fn cubic(distance: f64, a: f64) -> f64 {
    match distance.abs() {
        x if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        x if x < 2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * a,
        _ => 0.0,
    }
}

/// Asks in some rounds of a loop only, since a round may be as quick as the question.
fn check_cancelled(round: usize) -> Result<()> {
    if round.is_multiple_of(8) { require_not_cancelled() } else { Ok(()) }
}

/// How one axis is resized.
pub struct ResizedLine {
    pub axis: usize,
    from: usize,
    pub to: usize,
    /// `None` if it is the ratio of the sizes.
    scale: Option<f64>,
    region: [f64; 2],
}

/// For each new element, `width` indices and weights.
pub struct Table {
    pub width: usize,
    pub indices: Tensor,
    pub weights: Tensor,
    /// The new elements that lie outside the input.
    outside: Vec<usize>,
}

impl ResizedLine {
    /// Sorting by this gives the order of work. The last axis is the slowest to resize, so it goes
    /// when the tensor is smallest.
    pub fn turn(&self, rank: usize) -> i64 {
        (if self.to < self.from { self.axis } else { 2 * rank - self.axis }) as i64
    }

    fn scale(&self) -> f64 {
        self.scale.unwrap_or(self.to as f64 / self.from as f64)
    }

    /// Dividing by a rounded ratio would fall short of some whole numbers.
    fn unscaled(&self, place: f64) -> f64 {
        self.scale.map_or(place * self.from as f64 / self.to as f64, |scale| place / scale)
    }

    /// Where a new element lies in the input.
    fn source(&self, index: usize, transformation: CoordinateTransformation) -> f64 {
        let (index, from, to, [start, end]) =
            (index as f64, self.from as f64, self.to as f64, self.region);
        let centre = self.unscaled(index + 0.5);
        match transformation {
            AlignCorners | PytorchHalfPixel if self.to == 1 => 0.0,
            TfCropAndResize if self.to == 1 => (start + end) * (from - 1.0) / 2.0,
            AlignCorners | TfCropAndResize => {
                start * (from - 1.0) + index * (end - start) * (from - 1.0) / (to - 1.0)
            }
            Asymmetric => self.unscaled(index),
            TfHalfPixelForNn => centre,
            HalfPixelSymmetric => (from - self.unscaled(to)) / 2.0 + centre - 0.5,
            HalfPixel | PytorchHalfPixel => centre - 0.5,
        }
    }

    pub fn table(&self, attributes: &Resize) -> Result<Table> {
        let mode = attributes.mode;
        let transformation = attributes.coordinate_transformation_mode;
        let rounding = attributes.nearest_mode;
        let a = attributes.cubic_coeff_a.into();
        let squeeze = if attributes.antialias { self.scale().min(1.0) } else { 1.0 };
        let reach = (if mode == Cubic { 2.0 } else { 1.0 } / squeeze).ceil();
        let width = if mode == Nearest { 1 } else { (2.0 * reach) as usize };
        let last = self.from as f64 - 1.0;
        let excludes = attributes.exclude_outside && mode != Nearest;
        let mut indices = Tensor::zeros(DType::U32, &[self.to, width])?;
        let mut weights = Tensor::zeros(DType::F64, &[self.to, width])?;
        let crops = transformation == TfCropAndResize;
        let mut outside = with_room(if crops { self.to } else { 0 })?;
        let rows = indices
            .as_mut_slice::<u32>()
            .chunks_mut(width)
            .zip(weights.as_mut_slice::<f64>().chunks_mut(width));
        for (index, (indices, weights)) in rows.enumerate() {
            check_cancelled(index)?;
            let source = self.source(index, transformation);
            outside.extend((crops && !(0.0..=last).contains(&source)).then_some(index));
            let first = match (mode, rounding) {
                (Nearest, NearestMode::Floor) => source.floor(),
                (Nearest, NearestMode::Ceil) => source.ceil(),
                (Nearest, NearestMode::RoundPreferCeil) => (source + 0.5).floor(),
                (Nearest, NearestMode::RoundPreferFloor) => (source - 0.5).ceil(),
                (Linear | Cubic, _) => source.floor() + 1.0 - reach,
            };
            for (tap, (index, weight)) in indices.iter_mut().zip(&mut *weights).enumerate() {
                let at = first + tap as f64;
                *index = at.clamp(0.0, last) as u32;
                *weight = match mode {
                    _ if excludes && !(0.0..=last).contains(&at) => 0.0,
                    Nearest => 1.0,
                    Linear => (1.0 - ((at - source) * squeeze).abs()).max(0.0),
                    Cubic => cubic((at - source) * squeeze, a),
                };
            }
            let total: f64 = weights.iter().sum();
            weights.iter_mut().filter(|_| total != 0.0).for_each(|weight| *weight /= total);
        }
        Ok(Table { width, indices, weights, outside })
    }
}

fn resize<T: Number>(x: &Tensor, line: &ResizedLine, attributes: &Resize) -> Result<Tensor> {
    let (x, (_, _, inner)) = (x.cast(T::DTYPE)?, around(x.dims(), line.axis));
    let mut dims = x.dims().to_vec();
    dims[line.axis] = line.to;
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let Table { width, indices, weights, outside } = line.table(attributes)?;
    let weights = weights.cast(T::DTYPE)?;
    let filler = T::from_f64(attributes.extrapolation_value.into());
    let indices = indices.as_slice::<u32>();
    let weights = weights.as_slice::<T>();
    let blocks = result.as_mut_slice::<T>().chunks_mut(line.to * inner);
    for (number, (out, block)) in
        blocks.zip(x.as_slice::<T>().chunks(line.from * inner)).enumerate()
    {
        check_cancelled(number)?;
        let rows = indices.chunks_exact(width).zip(weights.chunks_exact(width));

        for (number, (out, (at, by))) in out.chunks_mut(inner).zip(rows).enumerate() {
            check_cancelled(number)?;
            for (&index, &weight) in at.iter().zip(by) {
                let row = &block[index as usize * inner..][..inner];
                if width == 1 { out.copy_from_slice(row) } else { T::add_scaled(out, row, weight) }
            }
        }
        outside.iter().for_each(|&index| out[index * inner..][..inner].fill(filler));
    }
    Ok(result)
}
