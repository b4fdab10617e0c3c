//! Linear quantisation: integers that count steps of a scale from a zero point.

use super::{Val, emit, fail};
use crate::graph::{Attrs, Op, attrs};
use crate::tensor::{DType, Tensor};

/// The opset from which QuantizeLinear and DequantizeLinear take a scale for each channel.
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

    /// The float32 values of bytes that hold the codes of a storage type. Each is looked up.
    pub fn decoded_as(self, dtype: DType) -> Val {
        let codes = Tensor::vector(&(0..=u8::MAX >> (8 - dtype.bits())).collect::<Vec<u8>>());
        let table = match dtype.is_integer() {
            true => codes.cast(dtype),
            false => codes.shifted(0, dtype),
        };
        let table = table.and_then(|table| table.cast(DType::F32)).map_or_else(fail, Val::constant);
        table.gather(0, self.cast(DType::I32))
    }

    /// The steps from the zero point.
    pub fn centred(self, zero: Option<Val>, dtype: DType) -> Val {
        let zero = zero.filter(|zero| zero.uniform_value() != Some(0.0));
        zero.map_or(self.cast(dtype), |zero| self.cast(dtype) - zero.cast(dtype))
    }
}

impl Grid {
    fn node(self, op: Op, x: Val) -> Val {
        let attrs = self.axis.map_or(Attrs::default(), |axis| attrs!(axis = axis));
        emit(op, attrs, &[x, self.scale, self.zero])
    }

    pub fn quantize(self, x: Val) -> Val {
        self.node(Op::QuantizeLinear, x)
    }

    pub fn dequantize(self, levels: Val) -> Val {
        self.node(Op::DequantizeLinear, levels)
    }

    /// The nearest values on the grid, as floats.
    pub fn snap(self, x: Val) -> Val {
        self.dequantize(self.quantize(x))
    }
}
