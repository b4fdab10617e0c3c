//! GridSample, built from gathers. It serves where an opset or a runtime lacks a form of it, and
//! for its gradients.

use super::{Operand, Val};
use crate::graph::Dim;
use crate::tensor::DType;

const CUBIC_COEFFICIENT: f64 = -0.75;

/// The weight of an element at a distance that is not negative, in cubic convolution with the
/// coefficient `a`.
pub fn cubic_weight(distance: Val, a: f64) -> Val {
    let near = (distance * (a + 2.0) - (a + 3.0)) * distance.square() + 1.0;
    let far = (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a;
    distance.less_equal(1).choose(near, far.fill_where(distance.greater_equal(2), 0))
}

fn cubic_slope(distance: Val, a: f64) -> Val {
    let near = (distance * (3.0 * (a + 2.0)) - 2.0 * (a + 3.0)) * distance;
    distance.less_equal(1).choose(near, ((distance * 3.0 - 10.0) * distance + 8.0) * a)
}

/// The attributes of GridSample.
#[derive(Clone, Copy)]
pub struct Sampler<'a> {
    pub mode: &'a str,
    pub padding: &'a str,
    pub aligns_corners: bool,
}

/// What each point of a grid reads. The axes are the batch, the points and the taps.
pub struct Reads {
    /// Into a flattened plane.
    pub indices: Val,
    pub is_inside: Val,
    pub weights: Val,
    /// The derivatives of the weights by each coordinate, in the grid's order.
    pub slopes: Vec<Val>,
}

impl Sampler<'_> {
    /// Brings positions into the input, unless the padding is zeros. Also gives the derivative of
    /// that.
    fn padded(self, mut at: Val, size: Dim, dtype: DType) -> (Val, Val) {
        let mut slope = at.scalar(1);
        if self.padding == "zeros" {
            return (at, slope);
        }
        if self.padding == "reflection" {
            let (low, span) =
                if self.aligns_corners { (0.0, (size - 1).at_least(1)) } else { (-0.5, size) };
            let shifted = Val::rounded_to(at - low, dtype);
            let span = at.scalar(span);
            let folded = shifted.abs().fmod(span * 2.0);
            slope = (shifted.less(0) ^ folded.greater_equal(span)).choose(-slope, 1);
            at = Val::rounded_to(folded.minimum(span * 2.0 - folded) + low, dtype);
        }
        (at.clip(0, size - 1), slope * (at.greater(0) & at.less(size - 1)).cast(at.dtype()))
    }

    fn reads_along(self, coordinates: Val, size: Dim) -> Reads {
        let dtype = coordinates.dtype();
        let coordinates = coordinates.cast(coordinates.dtype().widened());
        let half_span = coordinates.scalar(size - i64::from(self.aligns_corners)) / 2.0;
        let at = Val::rounded_to(Val::rounded_to(coordinates + 1.0, dtype) * half_span, dtype);
        let at = if self.aligns_corners { at } else { Val::rounded_to(at - 0.5, dtype) };
        let (at, slope) =
            if self.mode == "cubic" { (at, at.scalar(1)) } else { self.padded(at, size, dtype) };
        let numbers = |values: &[f64]| Val::numbers(values, at.dtype());
        let (positions, weights, slopes) = match self.mode {
            "nearest" => (at.round(), at.full_like(1), at.full_like(0)),
            "linear" => {
                let positions = at.floor() + numbers(&[0.0, 1.0]);
                (
                    positions,
                    1.0 - (positions - at).abs(),
                    numbers(&[-1.0, 1.0]).expand(&positions.shape()),
                )
            }
            _ => {
                let positions = at.floor() + numbers(&[-1.0, 0.0, 1.0, 2.0]);
                let distance = (positions - at).abs();
                let slopes =
                    cubic_slope(distance, CUBIC_COEFFICIENT) * numbers(&[1.0, 1.0, -1.0, -1.0]);
                (
                    self.padded(positions, size, dtype).0,
                    cubic_weight(distance, CUBIC_COEFFICIENT),
                    slopes,
                )
            }
        };
        let is_inside = positions.greater_equal(0) & positions.less(size);
        let indices = is_inside.choose(positions, 0).cast(DType::I64);
        Reads {
            indices,
            is_inside,
            weights: Val::rounded_to(weights, dtype),
            slopes: vec![slopes * (slope * half_span)],
        }
    }

    pub fn reads(self, x: Val, grid: Val) -> Reads {
        let points = grid.flatten(1, -2);
        let along = |back: i64| self.reads_along(points.narrow(2, back, 1), x.size(-1 - back));
        (1..x.rank() - 2).fold(along(0), |inner, back| {
            let outer = along(back);
            let stride = Dim::product(&x.sizes_from(-back)).to_val(DType::I64);
            let pairs = |a: Val, b: Val, join: fn(Val, Val) -> Val| {
                join(a.unsqueeze(3), b.unsqueeze(2)).flatten(2, 3)
            };
            let products = |a, b| pairs(a, b, |a, b| a * b);
            let earlier = inner.slopes.iter().map(|&slope| products(outer.weights, slope));
            Reads {
                indices: pairs(outer.indices * stride, inner.indices, |a, b| a + b),
                is_inside: pairs(outer.is_inside, inner.is_inside, |a, b| a & b),
                weights: Val::rounded_to(products(outer.weights, inner.weights), grid.dtype()),
                slopes: earlier.chain([products(outer.slopes[0], inner.weights)]).collect(),
            }
        })
    }

    pub fn sample(self, x: Val, grid: Val) -> Val {
        let reads = self.reads(x, grid);
        let terms = reads.values(x.cast(reads.weights.dtype())) * reads.weights.unsqueeze(1);
        let taps = terms
            .size(3)
            .fixed()
            .filter(|&taps| terms.dtype() != grid.dtype() && taps <= 64)
            .unwrap_or(0);
        let term = |tap| Val::rounded_to(terms.select(3, tap), grid.dtype());
        let in_turn =
            (0..taps).map(term).reduce(|sum, term| Val::rounded_to(sum + term, grid.dtype()));
        in_turn
            .unwrap_or_else(|| terms.sum(&[3], false))
            .cast(x.dtype())
            .unflatten(2, grid.sizes_before(-1).get(1..).unwrap_or_default())
    }
}

impl Reads {
    /// The indices for each channel, with the points and the taps as one axis.
    pub fn indices_for(&self, x: Val) -> Val {
        let flat = self.indices.flatten(1, 2);
        flat.unsqueeze(1).expand(&[x.size(0), x.size(1), flat.size(1)])
    }

    /// What the taps read, with the channels behind the batch.
    pub fn values(&self, x: Val) -> Val {
        let values = x.flatten(2, -1).gather_elements(2, self.indices_for(x));
        self.is_inside.unsqueeze(1).choose(values.unflatten(2, &self.indices.sizes_from(1)), 0)
    }
}
