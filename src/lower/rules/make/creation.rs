//! Operators that make tensors.

use crate::lower::rules::prelude::*;
use crate::lower::param::parts_of;
use crate::lower::promote::result_type;

/// `fill_value`, or else the number in the operator's name. `empty` may hold anything, and holds zeros.
fn filled(name: &str, shape: &[Dim], fill_value: &Value, dtype: ScalarType) -> Result<Parts> {
    let number = if matches!(fill_value, Value::None) { &Value::int(name.contains("ones").into()) } else { fill_value };
    Ok(parts_of(number)?.cast(dtype).map(|part| part.expand(shape)))
}

rules!(
    #[lowers("aten::zeros", "aten::ones", "aten::empty", "aten::full")]
    fn full(size: Vec<Dim>, fill_value: Value, dtype: Option<ScalarType>, name: Called) -> Result<Parts> {
        filled(name, &size, &fill_value, dtype.or(result_type([&fill_value])).unwrap_or(ScalarType::real(DType::F32)))
    }

    #[lowers("aten::zeros_like", "aten::ones_like", "aten::empty_like", "aten::full_like", "aten::zero", "aten::new_zeros", "aten::new_ones", "aten::new_empty", "aten::new_full")]
    fn full_like(x: Tensor, size: Option<Vec<Dim>>, fill_value: Value, dtype: Option<ScalarType>, name: Called) -> Result<Parts> {
        filled(name, &size.unwrap_or_else(|| x.shape()), &fill_value, dtype.unwrap_or(x.scalar_type()))
    }

    #[lowers("aten::scalar_tensor")]
    fn scalar_tensor(s: Parts, dtype: Option<ScalarType>) -> Parts {
        s.cast(dtype.unwrap_or(ScalarType { dtype: DType::F32, complex: s.im.is_some() }))
    }

    #[lowers("aten::arange")]
    fn arange(start: Option<Scalar>, end: Scalar, step: Option<Scalar>, dtype: Option<DType>) -> Val {
        let (start, step) = (start.unwrap_or(Scalar::Int(0.into())), step.unwrap_or(Scalar::Int(1.into())));
        if let (Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) = (start, end, step) {
            return (Val::iota((end - start).ceil_div(step).at_least(0)) * step + start).cast(dtype.unwrap_or(DType::I64));
        }
        // PyTorch counts and steps in float64, whatever the result's type.
        let [start, end, step] = [start, end, step].map(|number| number.to_val(DType::F64));
        let count = ((end - start) / step).ceil().maximum(0.0).item_as_size();
        let dtype = dtype.unwrap_or(DType::F32);
        let computed = if dtype.is_float() { DType::F64 } else { DType::I64 };
        (Val::iota(count).cast(computed) * step.cast(computed) + start.cast(computed)).cast(dtype)
    }
);
