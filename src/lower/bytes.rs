//! Weights of one byte that a model widens and scales by itself, as torchao's do. They become a
//! DequantizeLinear, so that they stay small.

use super::affine::{Affine, as_floats, limits_of};
use super::registry::{Form, Operator};
use super::value::Value;
use crate::build::{Val, emit};
use crate::error::{Result, ensure};
use crate::graph::{Op, attrs};
use crate::tensor::DType;

/// These only move the elements of their first tensor, or widen them.
const TAKE_FLOAT8: &str = "_assert_tensor_metadata _to_copy _unsafe_view alias clone contiguous \
     dequantize_per_channel dequantize_per_tensor detach permute reshape sym_size t to transpose \
     view";

impl Operator {
    pub(super) fn check_float8(&self, arguments: &[(&str, Value)]) -> Result<()> {
        let is_float8 =
            |leaf: &Value| leaf.as_tensor().is_some_and(|x| x.scalar_type().dtype.is_minifloat());
        let mut leaves = arguments.iter().flat_map(|(_, value)| value.leaves());
        let takes_it = || {
            let is_listed = TAKE_FLOAT8.split(' ').any(|name| name == self.name);
            self.form == Form::Plain && (is_listed || self.key.starts_with("higher_order::"))
        };
        ensure!(
            (leaves.next().is_none_or(|first| !is_float8(first)) || takes_it())
                && (!leaves.any(is_float8) || self.key.starts_with("higher_order::")),
            Unsupported,
            "it does not take float8 here. Cast the tensor to float32 first"
        );
        Ok(())
    }
}

/// A matrix of quantised weights, or its transpose, as floats.
pub fn widened_weight(x: Val, dtype: DType) -> Option<Val> {
    let is_narrow = x.dtype() == DType::I8 || x.dtype().is_minifloat();
    if !is_narrow || x.rank() < 2 || dtype.widened() != DType::F32 || !x.is_from_weights() {
        return None;
    }
    let floats = match x.input_of(Op::Transpose).filter(|_| x.rank() == 2) {
        Some(stored) => as_floats(stored).transposed(),
        None => as_floats(x),
    };
    Some(floats.cast(dtype))
}

/// `x * scale` with the scale in the DequantizeLinear, where `x` is a widened weight or a product
/// with one, and each column has its scale.
pub fn with_scaled_columns(x: Val, scale: Val) -> Option<Val> {
    let (left, matrix) = x.inputs_of(Op::MatMul).map_or((None, x), |[a, b]| (Some(a), b));
    let stored = matrix.input_of(Op::Transpose);
    let [levels, unit] = stored.unwrap_or(matrix).inputs_of(Op::DequantizeLinear)?;
    let is_per_column = matrix.rank() == 2
        && (1..=x.rank()).contains(&scale.rank())
        && scale.size(-1) == scale.numel()
        && (scale.numel() == 1 || scale.numel() == matrix.size(1));
    let is_finite = scale.as_tensor().is_none_or(|all| all.numbers().all(f64::is_finite));
    let is_unscaled = unit.rank() == 0 && unit.uniform_value() == Some(1.0);
    if !(is_unscaled && is_per_column && is_finite && scale.is_from_weights()) {
        return None;
    }
    let axis = i64::from(stored.is_none());
    let weight =
        Affine::per_axis(scale, None, axis).dequantize(levels, limits_of(DType::I8), x.dtype());
    Some(match left {
        Some(left) if stored.is_some() && left.rank() == 2 => {
            emit(Op::Gemm, attrs!(transB = true), &[left, weight])
        }
        _ => {
            let matrix = if stored.is_some() { weight.transposed() } else { weight };
            left.map_or(matrix, |left| left.matmul(matrix))
        }
    })
}

/// The exact product of two matrices of bytes. Both are made unsigned, since onnxruntime's sums of
/// signed ones saturate on processors without VNNI.
pub fn product_of_bytes(a: Val, b: Val) -> Val {
    let unsigned = |x: Val| match x.dtype() {
        DType::I8 => {
            [(x.cast(DType::I32) + 128).cast(DType::U8), Val::numbers(&[128.0], DType::U8)]
        }
        _ => [x, Val::numbers(&[0.0], DType::U8)],
    };
    let [[a, a_zero], [b, b_zero]] = [a, b].map(unsigned);
    emit(Op::MatMulInteger, attrs!(), &[a, b, a_zero.squeeze(0), b_zero.squeeze(0)])
}
