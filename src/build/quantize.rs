//! Linear quantisation: integers that count steps of a scale from a zero point.

use super::{Operand, Val, single_node};
use crate::graph::{Attrs, Op, attrs};
use crate::tensor::DType;

/// From which QuantizeLinear and DequantizeLinear take a scale for each channel.
pub const PER_CHANNEL_OPSET: i64 = 13;

/// The values that a quantised tensor can hold.
#[derive(Clone, Copy)]
pub struct Grid {
    pub scale: Val,
    /// It has the dtype of the integers.
    pub zero: Val,
    /// The axis along which scale and zero point vary. Without it they have rank 0.
    pub axis: Option<i64>,
}

impl Val {
    /// Rounds a number of steps to the nearest integer of `dtype`.
    pub fn to_levels(self, zero: Option<Val>, dtype: DType) -> Val {
        let (least, most) = dtype.integer_range();
        zero.map_or(self.round(), |zero| self.round() + zero.cast(self.dtype()))
            .clip(least, most)
            .cast(dtype)
    }

    /// The steps from the zero point.
    pub fn centred(self, zero: Option<Val>, dtype: DType) -> Val {
        let zero = zero.filter(|zero| zero.uniform_value() != Some(0.0));
        zero.map_or(self.cast(dtype), |zero| self.cast(dtype) - zero.cast(dtype))
    }
}

impl Grid {
    fn node(self, op: Op, x: Val, definition: &dyn Fn(Val, Val) -> Val) -> Val {
        let attrs = self.axis.map_or(Attrs::default(), |axis| attrs!(axis = axis));
        let spread =
            |parameter: Val| self.axis.map_or(parameter, |axis| parameter.align(axis, x.rank()));
        let (scale, zero) = (spread(self.scale), spread(self.zero));
        single_node(op, attrs, &[Some(x), Some(self.scale), Some(self.zero)], || {
            definition(scale, zero)
        })
    }

    pub fn quantize(self, x: Val) -> Val {
        self.node(Op::QuantizeLinear, x, &|scale, zero| {
            (x / scale).to_levels(Some(zero), zero.dtype())
        })
    }

    pub fn dequantize(self, levels: Val) -> Val {
        self.node(Op::DequantizeLinear, levels, &|scale, zero| {
            // Before `PER_CHANNEL_OPSET` this is written out. A DequantizeLinear by 1 then keeps
            // onnxruntime from folding the weights into floats, which it would quantise anew, with
            // one scale.
            let unit = || Grid {
                scale: 1.0.to_val(DType::F32),
                zero: 0.0.to_val(levels.dtype()),
                axis: None,
            };
            let floats = if self.axis.is_some() { unit().dequantize(levels) } else { levels };
            floats.centred(Some(zero), DType::F32) * scale
        })
    }

    /// The nearest values on the grid, as floats.
    pub fn snap(self, x: Val) -> Val {
        self.dequantize(self.quantize(x))
    }
}
