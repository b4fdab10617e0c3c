//! Quantised tensors. One holds its values as floats, and its storage notes the grid that they lie
//! on. So a float rule followed by a rounding to the grid serves the operators listed here. Every
//! other operator refuses such a tensor.

use super::registry::{Form, Operator};
use super::tensor::Tensor;
use super::value::Value;
use crate::build::{Grid, Operand, Val};
use crate::error::{Result, bail};
use crate::tensor::DType;

/// c10's numbers for the quantised dtypes.
pub const QINT8: i64 = 12;
pub const QUINT8: i64 = 13;

/// Their results are on the grid of their first tensor.
const KEEP_THE_GRID: &str = "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d alias \
     avg_pool1d avg_pool2d avg_pool3d cat channel_shuffle chunk clamp clone concat \
     constant_pad_nd contiguous detach dropout expand expand_as flatten hardtanh leaky_relu \
     max_pool1d max_pool2d max_pool3d mean narrow pad permute pixel_shuffle pixel_unshuffle \
     reflection_pad1d reflection_pad2d relu relu6 repeat reshape select slice split \
     split_with_sizes squeeze stack t transpose unbind unflatten unsqueeze upsample_bilinear2d \
     upsample_nearest2d upsample_nearest3d view view_as";

/// They read the grid themselves, or only the shape.
const TAKE_AS_IT_IS: &str = "dequantize dim int_repr len numel size sym_numel sym_size";

impl Tensor {
    /// c10's number for its dtype, which may be a quantised one.
    pub fn dtype_code(&self) -> i64 {
        self.grid().map_or(self.scalar_type().c10(), |grid| {
            if grid.zero.dtype() == DType::I8 { QINT8 } else { QUINT8 }
        })
    }

    /// The values of `grid` that are nearest to `x`.
    pub fn quantized(x: Val, grid: Grid) -> Tensor {
        Tensor::new(grid.snap(x)).on_grid(grid)
    }
}

pub fn per_tensor(scale: f64, zero: f64, dtype: DType) -> Grid {
    Grid { scale: scale.to_val(DType::F32), zero: zero.to_val(dtype), axis: None }
}

impl Operator {
    /// `grid` is that of the first quantised argument.
    pub(super) fn call_quantized(
        &self,
        grid: Grid,
        arguments: Vec<(&str, Value)>,
    ) -> Result<Value> {
        let is_among =
            |names: &str| !self.is_for_each && names.split(' ').any(|name| name == self.name);
        if self.key.starts_with("quantized::") || is_among(TAKE_AS_IT_IS) {
            return self.call_once(arguments);
        }
        let dtype = grid.zero.dtype();
        let least = if grid.zero.dtype() == DType::I8 { -128.0 } else { 0.0 };
        let grid = match self.name {
            _ if is_among(KEEP_THE_GRID) => grid,
            "sigmoid" | "hardsigmoid" if self.form == Form::Plain && !self.is_for_each => {
                per_tensor(1.0 / 256.0, least, dtype)
            }
            "tanh" if self.form == Form::Plain && !self.is_for_each => {
                per_tensor(1.0 / 128.0, least + 128.0, dtype)
            }
            _ => bail!(
                Unsupported,
                "it does not take a quantised tensor here. Dequantise before it, and save the \
                 model again"
            ),
        };
        self.call_once(arguments)?.map_leaves(&mut |leaf| match leaf.as_tensor() {
            Some(new) if new.grid().is_none() => {
                Ok(Value::Tensor(Tensor::quantized(new.parts().re, grid)))
            }
            Some(target) if self.form == Form::InPlace => {
                target.write(grid.snap(target.parts().re)).map(|()| leaf.clone())
            }
            _ => Ok(leaf.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::Builder;
    use crate::decompose::interpret;
    use crate::error::Code;
    use crate::lower::registry::resolve;

    #[test]
    fn an_operator_keeps_the_grid_or_refuses() {
        let call = |name: &str| {
            let mut builder = Builder::default();
            let (dtype, floats) = builder.enter(|| {
                let x = Tensor::quantized(1.3.to_val(DType::F32), per_tensor(0.5, 0.0, DType::U8));
                let result = resolve(name, "").unwrap().call(vec![("", Value::Tensor(x))])?;
                Ok(result.as_tensor().map(|y| (y.dtype_code(), y.parts().re)).unwrap())
            })?;
            let graph = builder.finish(vec![("y".into(), floats)]);
            interpret(&graph, Vec::new()).map(|outputs| (dtype, outputs[0].to_f64s()))
        };
        assert_eq!(call("aten::relu").unwrap(), (QUINT8, vec![1.5]));
        assert_eq!(call("aten::sin").unwrap_err().code(), Code::Unsupported);
    }
}
