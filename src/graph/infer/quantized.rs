use super::product::matmul_shape;
use super::window::convolution_shape;
use super::{Query, require_broadcast_to, same_shape, same_size, stated_dtype};
use crate::error::{Result, ensure};
use crate::graph::attributes::{Conv, Quantization, Quantize};
use crate::graph::{Dim, Fact, wrap_axis};
use crate::tensor::DType;

fn integers<'a>(query: &Query<'a>, position: usize) -> Result<&'a Fact> {
    let fact = query.input(position)?;
    ensure!(fact.dtype.is_integer(), InvalidInput, "input {position} must hold integers");
    Ok(fact)
}

/// Checks that the scale and the zero point spread over the first input.
fn check_spread(query: &Query, quantization: &Quantization) -> Result<()> {
    let x = query.input(0)?;
    let parameters = [Some(query.input(1)?), query.optional(2)];
    for parameter in parameters.into_iter().flatten().filter(|own| own.len() != 1) {
        let axis = wrap_axis(quantization.axis, x.rank())?;
        if quantization.block_size <= 0 {
            ensure!(parameter.rank() == 1, InvalidInput, "a scale or zero point has too many axes");
            require_broadcast_to(&parameter.shape, &[x.shape[axis]])?;
        } else {
            let mut blocks = x.shape.clone();
            blocks[axis] = blocks[axis].ceil_div(quantization.block_size);
            same_shape(&parameter.shape, &blocks)?;
        }
    }
    Ok(())
}

pub fn quantize(query: &Query, quantize: &Quantize) -> Result<Fact> {
    check_spread(query, &quantize.quantization)?;
    stated_dtype(quantize.precision, DType::F32)?;
    let dtype = match query.optional(2) {
        Some(zero_point) => zero_point.dtype,
        None => stated_dtype(quantize.quantization.output_dtype, DType::U8)?,
    };
    ensure!(
        dtype.is_integer() || dtype.is_minifloat(),
        Unsupported,
        "quantising to {dtype} is not supported"
    );
    Ok(query.input(0)?.with_dtype(dtype))
}

pub fn dequantize(query: &Query, quantization: &Quantization) -> Result<Fact> {
    check_spread(query, quantization)?;
    let dtype = stated_dtype(quantization.output_dtype, query.input(1)?.dtype)?;
    Ok(query.input(0)?.with_dtype(dtype))
}

pub fn dynamic_quantize(query: &Query) -> Result<Vec<Fact>> {
    let x = query.floats(0)?;
    Ok(vec![x.with_dtype(DType::U8), x.with_shape(Vec::new()), Fact::new(DType::U8, Vec::new())])
}

/// The shape of a product. Each operand is the position of a matrix, and then of its parameters,
/// which may vary by row for the left one and by column for the right one.
fn product_shape(query: &Query, left: &[usize], right: &[usize]) -> Result<Vec<Dim>> {
    let [a, b] = [integers(query, left[0])?, integers(query, right[0])?];
    let shape = matmul_shape(query.input_of_rank(left[0], 1)?, query.input_of_rank(right[0], 1)?)?;
    for parameter in left[1..].iter().filter_map(|&position| query.optional(position)) {
        match parameter.shape[..] {
            [rows] if rows != 1 => require_broadcast_to(&[rows, 1.into()], &a.shape)?,
            _ => require_broadcast_to(&parameter.shape, &a.shape)?,
        }
    }
    for parameter in right[1..].iter().filter_map(|&position| query.optional(position)) {
        require_broadcast_to(&parameter.shape, &b.shape)?;
    }
    Ok(shape)
}

pub fn matmul_integer(query: &Query) -> Result<Fact> {
    query.common_dtype([0, 2]).and(query.common_dtype([1, 3]))?;
    Ok(Fact::new(DType::I32, product_shape(query, &[0, 2], &[1, 3])?))
}

/// The dtype of the result of a QLinear operator, whose scales and zero points are all required.
fn requantized_dtype(query: &Query) -> Result<DType> {
    query.input(2).and(query.input(5))?;
    query.common_dtype([0, 2]).and(query.common_dtype([3, 5]))?;
    query.floats(1).and(query.floats(4)).and(query.floats(6))?;
    Ok(integers(query, 7)?.dtype)
}

pub fn qlinear_matmul(query: &Query) -> Result<Fact> {
    let dtype = requantized_dtype(query)?;
    let shape = product_shape(query, &[0, 1, 2], &[3, 4, 5])?;
    require_broadcast_to(&query.input(6)?.shape, &shape)?;
    require_broadcast_to(&query.input(7)?.shape, &shape)?;
    Ok(Fact::new(dtype, shape))
}

/// The shape of a convolution. `weights` is their position, and then those of their parameters,
/// which may vary by filter.
fn convolved_shape(query: &Query, conv: &Conv, weights: &[usize]) -> Result<Vec<Dim>> {
    integers(query, 0).and(integers(query, weights[0]))?;
    let x = query.input_of_rank(0, 3)?;
    let shape = convolution_shape(conv, x, query.input_of_rank(weights[0], 3)?)?;
    for parameter in weights[1..].iter().filter_map(|&position| query.optional(position)) {
        require_broadcast_to(&[parameter.len()], &shape[1..2])?;
    }
    Ok(shape)
}

pub fn conv_integer(query: &Query, conv: &Conv) -> Result<Fact> {
    query.common_dtype([0, 2]).and(query.common_dtype([1, 3]))?;
    query.require_scalars([2])?;
    Ok(Fact::new(DType::I32, convolved_shape(query, conv, &[1, 3])?))
}

pub fn qlinear_conv(query: &Query, conv: &Conv) -> Result<Fact> {
    let dtype = requantized_dtype(query)?;
    query.require_scalars([1, 2, 6, 7])?;
    let shape = convolved_shape(query, conv, &[3, 4, 5])?;
    if let Some(bias) = query.optional(8) {
        ensure!(bias.dtype == DType::I32, InvalidInput, "the bias must be of type int32");
        same_size(bias.len(), shape[1])?;
    }
    Ok(Fact::new(dtype, shape))
}
