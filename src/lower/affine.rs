//! Integers that stand for `(level - zero_point) * scale`, as QuantizeLinear and DequantizeLinear.
//!
//! PyTorch multiplies by the inverse of the scale, where QuantizeLinear divides. That matters only
//! halfway between two levels, but a symmetric scale puts the extreme value right there. So values
//! that the scale may have been fitted to are rounded as PyTorch does it.

use std::rc::Rc;

use crate::build::{Grid, Operand, Val, emit_many};
use crate::decompose::wide;
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType::{self, F32, F64, I4, I8, I16, I32, I64, U4, U8, U16};
use crate::tensor::{Channels, Rounding, Shrinking, Tensor};

/// The types that QuantizeLinear gives.
pub const LEVEL_TYPES: [DType; 4] = [U8, I8, U16, I16];

const MAX_ZEROS: i64 = 1 << 20;

/// The least and the greatest level.
pub type Limits = [f64; 2];

pub fn limits_of(dtype: DType) -> Limits {
    let (least, most) = dtype.integer_range();
    [least as f64, most as f64]
}

pub fn holds(dtype: DType, [least, most]: Limits) -> bool {
    let own = limits_of(dtype);
    own[0] <= least && most <= own[1]
}

/// Which elements share a scale and a zero point.
#[derive(Clone, Copy, PartialEq)]
enum Granularity {
    Tensor,
    Axis(i64),
    /// Runs of `size` elements along one axis.
    Groups {
        axis: i64,
        size: i64,
    },
    /// Blocks of any other shape, which ONNX's operators do not take.
    Blocks,
}

#[derive(Clone, Copy)]
pub struct Affine {
    scale: Val,
    zero: Val,
    granularity: Granularity,
    /// Whether the zero point is added before the rounding, and not after it.
    pub shifts_first: bool,
}

/// Undoes a cast that loses nothing, which PyTorch makes of the parameters that it chooses.
fn unwidened(x: Val) -> Val {
    let is_exact = |source: &Val| match x.dtype() {
        F64 => source.dtype() == F32,
        I32 | I64 => LEVEL_TYPES.contains(&source.dtype()),
        _ => false,
    };
    x.input_of(Op::Cast).filter(is_exact).unwrap_or(x)
}

/// Runtimes know a quantised weight only by constant parameters, so this avoids an Expand.
fn zeros(shape: &[Dim], dtype: DType) -> Val {
    let expanded = Val::full(shape, 0, dtype);
    let dims = expanded
        .with_fact(|fact| fact.dims().filter(|_| fact.len().is_at_least(MAX_ZEROS) == Some(false)));
    dims.and_then(|dims| Tensor::zeros(dtype, &dims).ok()).map_or(expanded, Val::constant)
}

/// How many blocks each axis of `x` has.
pub fn block_counts(x: Val, block: &[Dim]) -> Vec<Dim> {
    let count = |(size, &block): (Dim, &Dim)| match size == block {
        true => 1.into(),
        false => size.floor_div(block),
    };
    x.shape().into_iter().zip(block).map(count).collect()
}

impl Affine {
    fn new(scale: Val, zero: Option<Val>, shape: &[Dim], granularity: Granularity) -> Affine {
        Affine {
            scale: unwidened(scale).reshape(shape),
            zero: zero.map_or_else(|| zeros(shape, I8), |own| unwidened(own).reshape(shape)),
            granularity,
            shifts_first: false,
        }
    }

    pub fn per_tensor(scale: Val, zero: Option<Val>) -> Affine {
        Affine::new(scale, zero, &[], Granularity::Tensor)
    }

    pub fn per_axis(scale: Val, zero: Option<Val>, axis: i64) -> Affine {
        match scale.numel() {
            count if count == 1 => Affine::per_tensor(scale, zero),
            count => Affine::new(scale, zero, &[count], Granularity::Axis(axis)),
        }
    }

    /// `block` has a size for each axis of `x`.
    pub fn per_block(x: Val, scale: Val, zero: Option<Val>, block: &[Dim]) -> Affine {
        let counts = block_counts(x, block);
        let varying: Vec<usize> = (0..counts.len()).filter(|&axis| counts[axis] != 1).collect();
        let shared: Vec<usize> = (0..counts.len()).filter(|&axis| block[axis] != 1).collect();
        let granularity = match (&varying[..], &shared[..]) {
            ([], _) => return Affine::per_tensor(scale, zero),
            (&[axis], _) if block[axis] == 1 => return Affine::per_axis(scale, zero, axis as i64),
            (_, &[axis]) if counts[axis] != 1 => {
                block[axis].fixed().map_or(Granularity::Blocks, |size| Granularity::Groups {
                    axis: axis as i64,
                    size,
                })
            }
            _ => Granularity::Blocks,
        };
        Affine::new(scale, zero, &counts, granularity)
    }

    pub fn scale_type(self) -> DType {
        self.scale.dtype()
    }

    fn axis(self) -> Option<i64> {
        if let Granularity::Axis(axis) = self.granularity { Some(axis) } else { None }
    }

    /// Shapes a parameter so that it broadcasts against `x`.
    fn spread(self, parameter: Val, x: Val) -> Val {
        let repeat = |own: Val, axis| match own.size(axis) == 1 {
            true => own,
            false => own.repeat_each(axis, x.size(axis)),
        };
        match self.axis() {
            Some(axis) => parameter.align(axis, x.rank()),
            None => (0..parameter.rank()).fold(parameter, repeat),
        }
    }

    /// The zero points as `dtype`, if that is known to hold them.
    fn zero_as(self, dtype: DType) -> Option<Val> {
        if self.zero.uniform_value() == Some(0.0) {
            return Some(zeros(&self.zero.shape(), dtype));
        }
        let fits = |zero: f64| zero.fract() == 0.0 && holds(dtype, [zero, zero]);
        let all_fit = self.zero.dtype() == dtype || self.zero.as_tensor()?.numbers().all(fits);
        all_fit.then(|| self.zero.cast(dtype))
    }

    /// PyTorch computes the steps in `precision`.
    pub fn quantize(self, x: Val, precision: DType, limits: Limits, dtype: DType) -> Val {
        let is_plain = LEVEL_TYPES.contains(&dtype)
            && matches!(self.granularity, Granularity::Tensor | Granularity::Axis(_))
            && x.dtype().is_float()
            && !self.shifts_first
            && !precision.is_half()
            && self.scale.as_tensor().is_some_and(|all| all.numbers().all(|scale| scale > 0.0));
        let plain = match x.is_from_weights() {
            _ if !is_plain => None,
            true => self.quantize_weight(x, precision, limits, dtype),
            false => self.quantize_activation(x.cast(F32), limits, dtype),
        };
        plain.unwrap_or_else(|| self.quantize_exactly(x, precision, limits, dtype))
    }

    fn quantize_activation(self, x: Val, limits: Limits, dtype: DType) -> Option<Val> {
        let scale = self.scale.cast(F32);
        let grid = Grid { scale, zero: self.zero_as(dtype)?, axis: self.axis() };
        let [low, high] = limits.map(|limit| self.spread((limit - grid.zero.cast(F32)) * scale, x));
        Some(grid.quantize(match self.granularity {
            _ if limits == limits_of(dtype) => x,
            Granularity::Tensor => x.clip(low, high),
            _ => x.maximum(low).minimum(high),
        }))
    }

    /// The levels of a float weight, which are computed as it is read.
    fn quantize_weight(
        self,
        x: Val,
        precision: DType,
        limits: Limits,
        dtype: DType,
    ) -> Option<Val> {
        let (source, weight) = x.as_scaled_weight()?;
        let inverses = self.scale.reciprocal().cast(precision).as_tensor()?.to_f64s();
        let channels = match self.axis() {
            _ if weight.byte_size() == 0 => return None,
            Some(axis) if x.size(axis) != self.scale.numel() => return None,
            Some(axis) => Channels::along(weight.dims(), axis as usize),
            None => Channels { count: 1, run: u64::MAX },
        };
        let zeros = self.zero.as_tensor()?.to_f64s();
        let is_double = precision == F64;
        let rounding = Rounding { channels, inverses, zeros, limits, is_double, dtype };
        let axis = self.axis().unwrap_or(-1) as f64;
        let options = [limits[0], limits[1], axis, is_double.into(), dtype.onnx_code() as f64];
        let key = [x, self.scale, self.zero, Val::numbers(&options, F64)];
        let levels = weight.shrunk(Shrinking::Levels(Rc::new(rounding))).ok()?;
        Some(Val::derived(&key, levels, source.name()))
    }

    fn quantize_exactly(self, x: Val, precision: DType, limits: Limits, dtype: DType) -> Val {
        let rounded = |x: Val| if precision.is_half() { x.rounded_to(precision) } else { x };
        let inverse = wide(self.scale).reciprocal().cast(self.scale.dtype());
        let [x, inverse, zero] = [x, inverse, self.zero].map(|own| own.cast(precision.widened()));
        let mut levels = rounded(x * self.spread(inverse, x));
        if self.zero.uniform_value() != Some(0.0) {
            let steps = if self.shifts_first { levels } else { levels.round() };
            levels = rounded(steps + self.spread(zero, x));
        }
        let is_unrounded = self.shifts_first || self.zero.uniform_value() == Some(0.0);
        // PyTorch's cast cuts off the fraction that a float zero point adds after the rounding.
        if !LEVEL_TYPES.contains(&dtype) || (!is_unrounded && self.zero.dtype().is_float()) {
            let levels = if is_unrounded { levels.round() } else { levels };
            return levels.clip(limits[0], limits[1]).cast(dtype);
        }
        if limits != limits_of(dtype) {
            levels = levels.clip(limits[0], limits[1]);
        }
        let levels = if precision == F64 { levels.round().cast(F32) } else { levels };
        Grid { scale: 1.0.to_val(F32), zero: 0.to_val(dtype), axis: None }.quantize(levels)
    }

    /// Weights whose `limits` allow it are kept in four bits.
    pub fn dequantize(self, levels: Val, limits: Limits, dtype: DType) -> Val {
        let is_centred = self.zero.uniform_value() == Some(0.0);
        let attrs = match self.granularity {
            Granularity::Tensor => attrs!(),
            Granularity::Axis(axis) => attrs!(axis = axis),
            Granularity::Groups { axis, size } => attrs!(axis = axis, block_size = size),
            Granularity::Blocks => {
                let zero = (!is_centred).then(|| self.spread(self.zero.cast(F32), levels));
                let steps = as_floats(levels).centred(zero, F32);
                return (steps * self.spread(self.scale.cast(F32), levels)).cast(dtype);
            }
        };
        // With `session.x64quantprecision`, onnxruntime fails on int8 that has no zero points.
        let takes_zero = LEVEL_TYPES.contains(&levels.dtype());
        let is_needed = takes_zero || !is_centred;
        let own_zero = || self.zero_as(levels.dtype()).filter(|_| takes_zero);
        let zero = is_needed.then(|| own_zero().unwrap_or_else(|| self.zero.cast(F32)));
        let (levels, zero) = in_four_bits(levels, zero, limits).unwrap_or((levels, zero));
        let keeps_scale = dtype.is_half() && self.scale.dtype() == dtype;
        let scale = if keeps_scale { self.scale } else { self.scale.cast(F32) };
        emit_many(Op::DequantizeLinear, attrs, &[Some(levels), Some(scale), zero], 1)[0].cast(dtype)
    }
}

/// The levels themselves as float32. Unlike a Cast, this is not folded into a larger constant.
pub fn as_floats(levels: Val) -> Val {
    emit_many(Op::DequantizeLinear, attrs!(), &[Some(levels), Some(1.0.to_val(F32))], 1)[0]
}

fn in_four_bits(levels: Val, zero: Option<Val>, limits: Limits) -> Option<(Val, Option<Val>)> {
    let dtype = if levels.dtype() == I8 { I4 } else { U4 };
    let narrowed = |x: Val| {
        let constant = x.as_constant().filter(|_| holds(dtype, limits))?.narrowed(dtype)?;
        Some(Val::derived(&[x], constant, x.name()))
    };
    Some((narrowed(levels)?, zero.map_or(Some(None), |zero| narrowed(zero).map(Some))?))
}
