//! What the definitions share: checks of inputs, and the way back to the standard operators.

use crate::build::{Grid, Operand, Val};
use crate::decompose::wide;
use crate::error::{Result, ensure};
use crate::graph::{Attrs, Dim};
use crate::opset::lift::{Foreign, lift};
use crate::tensor::DType;

/// onnxruntime's operators mean what their namesakes mean at this opset.
const STANDARD_OPSET: i64 = 18;

/// The result of a standard operator, which need not be one that the graph has.
pub fn standard(name: &str, attrs: Attrs, inputs: &[Option<Val>]) -> Result<Val> {
    let node =
        Foreign { name, opset: STANDARD_OPSET, attrs, inputs: inputs.to_vec(), output_count: 1 };
    Ok(lift(node)?[0])
}

/// The attributes of a convolution, a transposed convolution or a pooling.
pub fn window_attributes(node: &Foreign) -> Attrs {
    let mut attrs = node.attrs.clone();
    for name in ["activation", "activation_params", "channels_last"] {
        attrs.remove(name);
    }
    attrs
}

/// An input that must have this shape, if it is given.
pub fn shaped(node: &Foreign, position: usize, shape: &[Dim]) -> Result<Option<Val>> {
    let Some(x) = node.optional(position) else { return Ok(None) };
    let own = x.shape();
    let may_fit = own.iter().zip(shape).all(|(own, &wanted)| own.equals(wanted) != Some(false));
    ensure!(
        own.len() == shape.len() && may_fit,
        InvalidInput,
        "input {position} must have the shape {shape:?}, but has {own:?}"
    );
    Ok(Some(x.reshape(shape)))
}

/// As `Val::narrow`, for bounds from a file: it is an error if an element does not exist.
pub fn part(x: Val, axis: i64, start: Dim, count: Dim) -> Val {
    x.split(&[start, count, x.size(axis) - start - count], axis)[1]
}

/// The single scale and the single zero point at two positions, for integers of `dtype`.
pub fn grid_at(node: &Foreign, [scale, zero]: [usize; 2], dtype: DType) -> Result<Grid> {
    let zero = node.optional(zero).unwrap_or_else(|| 0.to_val(dtype));
    ensure!(
        node.optional(scale).is_some_and(|scale| scale.dtype().is_float()),
        InvalidInput,
        "input {scale} must be a scale of floats"
    );
    ensure!(
        dtype.is_byte() && zero.dtype() == dtype,
        InvalidInput,
        "a tensor and its zero point must both be int8 or both be uint8"
    );
    Ok(Grid { scale: wide(node.input(scale)).reshape(&[]), zero: zero.reshape(&[]), axis: None })
}
