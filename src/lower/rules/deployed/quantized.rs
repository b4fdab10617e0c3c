//! Quantisation itself, and the quantised operators that have no packed weights.

use super::{in_floats, tensor};
use crate::build::Grid;
use crate::lower::param::scalar;
use crate::lower::quantized::{QINT8, QUINT8, per_tensor};
use crate::lower::rules::prelude::*;

fn grid_of(x: &Value) -> Result<Grid> {
    match x.leaves().first().and_then(|first| first.as_tensor()?.grid()) {
        Some(grid) => Ok(grid),
        None => bail!(
            Unsupported,
            "{x:?} is not known to be quantised, as after a branch or a loop that depends on the \
             data"
        ),
    }
}

/// The result `y` of the operator `name`, with the given scale and zero point, and the dtype of its
/// input `x`.
pub fn requantize(name: &str, x: &Value, y: Val, scale: &Value, zero: &Value) -> Result<Tensor> {
    let grid = Grid {
        scale: scalar(scale)?.to_val(DType::F32),
        zero: scalar(zero)?.to_val(grid_of(x)?.zero.dtype()),
        axis: None,
    };
    Ok(Tensor::quantized(activated(name, y), grid))
}

pub fn activated(name: &str, y: Val) -> Val {
    if name.contains("_relu") && name != "leaky_relu" { emit(Op::Relu, attrs!(), &[y]) } else { y }
}

/// Adding or multiplying by a number moves or stretches the grid, so that it holds the results.
fn with_number(name: &str, x: &Value, number: &Value) -> Result<Tensor> {
    let grid = grid_of(x)?;
    let values = in_floats("alias", std::slice::from_ref(x))?;
    let (Some(scale), Some(zero), Some(number)) =
        (grid.scale.uniform_value(), grid.zero.uniform_value(), scalar(number)?.known())
    else {
        bail!(Unsupported, "the number and the tensor's scale must not depend on the data")
    };
    let (least, most) = if grid.zero.dtype() == DType::I8 { (-128.0, 127.0) } else { (0.0, 255.0) };
    let (y, scale, zero) = if name.starts_with("add") {
        let steps = (number / scale).round_ties_even();
        let moved = zero - steps;
        let span = moved.max(most) - moved.min(least);
        (values + steps * scale, scale * span / (most - least), moved.clamp(least, most))
    } else if number == 0.0 {
        (values * 0.0, 1.0, 0.0)
    } else {
        (
            values * number,
            scale * number.abs(),
            if number > 0.0 { zero } else { most + least - zero },
        )
    };
    Ok(Tensor::quantized(activated(name, y), per_tensor(scale, zero, grid.zero.dtype())))
}

rules!(
    #[lowers("aten::quantize_per_tensor.default", "aten::quantize_per_tensor.tensor_qparams")]
    fn quantize(x: Val, scale: Scalar, zero_point: Scalar, dtype: i64) -> Result<Tensor> {
        ensure!(
            matches!(dtype, QINT8 | QUINT8),
            Unsupported,
            "only qint8 and quint8 are supported"
        );
        let zero = zero_point.to_val(if dtype == QINT8 { DType::I8 } else { DType::U8 });
        Ok(Tensor::quantized(x, Grid { scale: scale.to_val(DType::F32), zero, axis: None }))
    }

    #[lowers("aten::dequantize.self", "aten::dequantize.tensor")]
    fn dequantize(x: Val) -> Val {
        x.cast(DType::F32)
    }

    #[lowers("aten::int_repr")]
    fn integers(x: Tensor) -> Result<Val> {
        Ok(grid_of(&Value::Tensor(x.clone()))?.quantize(x.parts().re))
    }

    #[lowers(
        "quantized::add",
        "quantized::add_relu",
        "quantized::mul",
        "quantized::mul_relu",
        "quantized::matmul",
        "quantized::add_scalar",
        "quantized::add_scalar_relu",
        "quantized::mul_scalar",
        "quantized::mul_scalar_relu"
    )]
    fn arithmetic(name: Called, x: Value, y: Value, scale: Value, zero: Value) -> Result<Tensor> {
        if matches!(scale, Value::None) {
            ensure!(
                grid_of(&x).is_err() || grid_of(&y).is_err(),
                Unsupported,
                "the scale of its result is missing"
            );
            return if grid_of(&x).is_ok() {
                with_number(name, &x, &y)
            } else {
                with_number(name, &y, &x)
            };
        }
        let operator = if name == "matmul" {
            name
        } else if name.starts_with("add") {
            "add.Tensor"
        } else {
            "mul.Tensor"
        };
        requantize(name, &x, in_floats(operator, &[x.clone(), y])?, &scale, &zero)
    }

    #[lowers("quantized::cat", "quantized::cat_relu")]
    fn cat(
        name: Called,
        tensors: Value,
        axis: Value,
        scale: Option<Value>,
        zero: Option<Value>,
    ) -> Result<Tensor> {
        let first = grid_of(&tensors)?;
        let joined = in_floats("cat", &[tensors.clone(), axis])?;
        requantize(
            name,
            &tensors,
            joined,
            &scale.unwrap_or(tensor(first.scale)),
            &zero.unwrap_or(tensor(first.zero)),
        )
    }

    #[lowers("quantized::relu6")]
    fn relu6(x: Tensor, in_place: bool) -> Result<Tensor> {
        let clamped =
            Tensor::quantized(x.parts().re.clip(0.0, 6.0), grid_of(&Value::Tensor(x.clone()))?);
        if in_place { x.write(clamped.parts()).map(|()| x) } else { Ok(clamped) }
    }

    #[lowers("quantized::elu")]
    fn elu(x: Value, scale: Value, zero: Value, factors: Rest) -> Result<Tensor> {
        // PyTorch's quantised kernel applies the last two factors in another way than its float
        // kernel.
        ensure!(
            factors.iter().skip(1).all(|factor| factor.means(&Value::int(1))),
            Unsupported,
            "only the factor alpha is supported"
        );
        requantize(
            "elu",
            &x,
            in_floats("elu", &[vec![x.clone()], factors].concat())?,
            &scale,
            &zero,
        )
    }

    /// These end with the scale and the zero point of their result.
    #[lowers(
        "quantized::hardswish",
        "quantized::sigmoid",
        "quantized::softmax",
        "quantized::leaky_relu",
        "quantized::layer_norm",
        "quantized::group_norm",
        "quantized::batch_norm",
        "quantized::batch_norm_relu",
        "quantized::batch_norm1d",
        "quantized::batch_norm1d_relu",
        "quantized::batch_norm2d",
        "quantized::batch_norm2d_relu",
        "quantized::batch_norm3d",
        "quantized::batch_norm3d_relu"
    )]
    fn rescaled(name: Called, arguments: Rest) -> Result<Tensor> {
        let Some((own @ [x, ..], [scale, zero])) = arguments.split_last_chunk() else {
            bail!(Damaged, "arguments are missing")
        };
        let no = Value::Scalar(Scalar::Bool(false));
        let y = match (name, own) {
            ("softmax", _) => in_floats("softmax.int", own),
            // PyTorch ignores the third argument, which asks for a change in place.
            ("leaky_relu", [_, _, _]) => in_floats(name, &own[..2]),
            (_, [statistics @ .., eps]) if name.starts_with("batch_norm") => in_floats(
                "batch_norm",
                &[statistics, &[no.clone(), Value::int(0), eps.clone(), no]].concat(),
            ),
            _ => in_floats(name, own),
        };
        requantize(name, x, y?, scale, zero)
    }
);
