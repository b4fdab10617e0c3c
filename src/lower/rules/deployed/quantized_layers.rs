//! Quantised linear layers and convolutions. Their weights stay integers, behind a
//! DequantizeLinear.

use super::qparams::LEAST_SCALE;
use super::quantized::{activated, requantize};
use super::{in_floats, tensor, unknown_packing};
use crate::build::Grid;
use crate::lower::param::{parts_of, scalar};
use crate::lower::rules::prelude::*;

const LARGEST_HALF: f64 = 65504.0;

fn dequantized(weight: &Value) -> Result<Val> {
    let Value::List(fields) = weight else { return unknown_packing() };
    let [Value::Tensor(levels), scale, zero, axis @ ..] = &fields[..] else {
        return unknown_packing();
    };
    let levels = levels.parts().re;
    let scale = parts_of(scale)?.re.cast(DType::F32);
    let zero = parts_of(zero)?.re;
    ensure!(
        zero.dtype().is_integer(),
        Unsupported,
        "zero points that are floats are not supported"
    );
    let axis =
        axis.first().map(scalar).transpose()?.and_then(Scalar::known).map(|axis| axis as i64);
    Ok(Grid { scale, zero: zero.cast(levels.dtype()), axis }.dequantize(levels))
}

fn linear_of(x: Value, packed: &[Value]) -> Result<Val> {
    let [weight, bias] = packed else { return unknown_packing() };
    in_floats("linear", &[x, tensor(dequantized(weight)?), bias.clone()])
}

/// The grid that PyTorch's x86 kernels choose for the values that they are given.
fn fitted_grid(x: Val, reduces_range: bool) -> Grid {
    let low = x.amin(&x.all_axes(), false).minimum(0);
    let high = x.amax(&x.all_axes(), false).maximum(0);
    let scale =
        (high - low).fill_where(high.equal(low), 1) / if reduces_range { 127.0 } else { 255.0 };
    Grid {
        scale: scale.maximum(LEAST_SCALE),
        zero: (-low / scale).to_levels(None, DType::U8),
        axis: None,
    }
}

/// A convolution's settings, weight and bias. The settings are the number of axes, then strides,
/// padding, dilations and output padding for each axis, then the groups, and whether it is
/// transposed.
fn unpack_convolution(packed: &[Value]) -> Option<(Vec<Value>, &Value, &Value)> {
    match packed {
        [Value::Text(version), Value::List(tensors), Value::List(optional)]
            if &**version == "2" =>
        {
            let [Value::Tensor(settings), weight] = &tensors[..] else { return None };
            let settings = settings.parts().re;
            let count = settings.numel().fixed().filter(|&count| count <= 15)?;
            let settings = (0..count).map(|at| Value::Scalar(Scalar::of(settings.select(0, at))));
            Some((settings.collect(), weight, optional.first()?))
        }
        [version, Value::List(settings), Value::List(tensors)] if version.means(&Value::int(3)) => {
            Some((settings.clone(), tensors.get(1)?, tensors.get(2)?))
        }
        _ => None,
    }
}

rules!(
    #[lowers("quantized::linear_prepack", "quantized::linear_prepack_fp16")]
    fn pack_linear(weight: Value, bias: Value) -> (Value, Value) {
        (weight, bias)
    }

    #[lowers("quantized::linear", "quantized::linear_relu")]
    fn linear(
        name: Called,
        x: Value,
        packed: Vec<Value>,
        scale: Value,
        zero: Value,
    ) -> Result<Tensor> {
        requantize(name, &x, linear_of(x.clone(), &packed)?, &scale, &zero)
    }

    #[lowers("quantized::linear_dynamic", "quantized::linear_relu_dynamic")]
    fn dynamic_linear(name: Called, x: Val, packed: Vec<Value>, reduce_range: bool) -> Result<Val> {
        Ok(activated(name, linear_of(tensor(fitted_grid(x, reduce_range).snap(x)), &packed)?))
    }

    #[lowers("quantized::linear_dynamic_fp16", "quantized::linear_relu_dynamic_fp16")]
    fn half_linear(name: Called, x: Value, packed: Vec<Value>) -> Result<Val> {
        let [Value::Tensor(weight), bias] = &packed[..] else { return unknown_packing() };
        let rounded =
            weight.parts().re.clip(-LARGEST_HALF, LARGEST_HALF).cast(DType::F16).cast(DType::F32);
        Ok(activated(name, in_floats("linear", &[x, tensor(rounded), bias.clone()])?))
    }

    /// Gives version 3 of the packed form.
    #[lowers(
        "quantized::conv_prepack",
        "quantized::conv1d_prepack",
        "quantized::conv2d_prepack",
        "quantized::conv3d_prepack",
        "quantized::conv_transpose1d_prepack",
        "quantized::conv_transpose2d_prepack",
        "quantized::conv_transpose3d_prepack"
    )]
    fn pack_convolution(weight: Value, bias: Value, settings: Rest) -> Result<Vec<Value>> {
        let (stride, padding, dilation, extra, groups) = match &settings[..] {
            [stride, padding, dilation, groups] => (stride, padding, dilation, None, groups),
            [stride, padding, extra, dilation, groups] => {
                (stride, padding, dilation, Some(extra), groups)
            }
            _ => return unknown_packing(),
        };
        let axes = Value::int(stride.leaves().len() as i64);
        let all = [
            &axes,
            stride,
            padding,
            dilation,
            extra.unwrap_or(padding),
            groups,
            &Value::int(extra.is_some().into()),
        ];
        let settings = all.into_iter().flat_map(Value::leaves).cloned().collect();
        Ok(vec![Value::int(3), Value::List(settings), Value::List(vec![Value::None, weight, bias])])
    }

    #[lowers(
        "quantized::conv1d",
        "quantized::conv2d",
        "quantized::conv3d",
        "quantized::conv1d_relu",
        "quantized::conv2d_relu",
        "quantized::conv3d_relu",
        "quantized::conv_transpose1d",
        "quantized::conv_transpose2d",
        "quantized::conv_transpose3d"
    )]
    fn convolution(
        name: Called,
        x: Value,
        packed: Vec<Value>,
        scale: Value,
        zero: Value,
    ) -> Result<Tensor> {
        let Some((settings, weight, bias)) = unpack_convolution(&packed) else {
            return unknown_packing();
        };
        let [_, per_axis @ .., groups, transposed] = &settings[..] else {
            return unknown_packing();
        };
        let axes = per_axis.len() / 4;
        let mut weight = dequantized(weight)?;
        // A convolution along one axis is packed as one along two, of which the first has size 1.
        let skipped = usize::from(name.contains("1d") && axes == 2);
        if skipped == 1 && weight.rank() == 4 {
            weight = weight.squeeze(2);
        }
        let setting = |index: usize| {
            Value::List(per_axis[index * axes + skipped..(index + 1) * axes].to_vec())
        };
        let arguments = [
            x.clone(),
            tensor(weight),
            bias.clone(),
            setting(0),
            setting(1),
            setting(2),
            transposed.clone(),
            setting(3),
            groups.clone(),
        ];
        requantize(name, &x, in_floats("convolution", &arguments)?, &scale, &zero)
    }
);
