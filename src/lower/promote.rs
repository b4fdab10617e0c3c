//! PyTorch's type promotion.

use super::value::Value;
use crate::tensor::DType::{self, *};
use crate::torch::ScalarType;

/// Bool, integer, float and complex, in that order.
fn category(scalar_type: ScalarType) -> u8 {
    let ScalarType { dtype, complex } = scalar_type;
    u8::from(dtype != Bool) + u8::from(dtype.is_float()) + u8::from(complex)
}

pub fn promote_dtypes(a: DType, b: DType) -> DType {
    let order =
        |dtype: DType| (category(ScalarType::real(dtype)), dtype.size(), !dtype.is_unsigned());
    match (a, b) {
        (F16, BF16) | (BF16, F16) => F32,
        (U8, I8) | (I8, U8) => I16,
        _ => std::cmp::max_by_key(a, b, |&dtype| order(dtype)),
    }
}

fn promote_types(a: ScalarType, b: ScalarType) -> ScalarType {
    ScalarType { dtype: promote_dtypes(a.dtype, b.dtype), complex: a.complex || b.complex }
}

/// Tensors with axes decide. Those of rank 0, and after them Python numbers, count only if they are
/// of a higher category.
pub fn result_type<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<ScalarType> {
    let mut tiers: [Option<ScalarType>; 3] = [None; 3];
    for value in values {
        let (tier, own) = match value {
            Value::Tensor(tensor) => (usize::from(tensor.form().rank() == 0), tensor.scalar_type()),
            Value::Scalar(scalar) => {
                (2, ScalarType::real(if scalar.dtype().is_float() { F32 } else { scalar.dtype() }))
            }
            Value::Complex(..) => (2, ScalarType { dtype: F32, complex: true }),
            _ => continue,
        };
        tiers[tier] = Some(tiers[tier].map_or(own, |so_far| promote_types(so_far, own)));
    }
    tiers.into_iter().flatten().rev().reduce(|weaker, stronger| {
        match category(weaker) > category(stronger) {
            false => stronger,
            // There is no complex bfloat16.
            true if stronger.dtype.is_float() => ScalarType {
                dtype: if stronger.dtype == BF16 { F32 } else { stronger.dtype },
                complex: true,
            },
            true => promote_types(stronger, weaker),
        }
    })
}
