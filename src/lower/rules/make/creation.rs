//! Operators that make tensors from a shape, or from Python's numbers.

use crate::lower::param::parts_of;
use crate::lower::promote::result_type;
use crate::lower::rules::prelude::*;

const FLOAT32: ScalarType = ScalarType { dtype: DType::F32, complex: false };

/// `fill_value`, or else the number in the operator's name. `empty` may hold anything, and holds
/// zeros.
fn filled(name: &str, shape: &[Dim], fill_value: &Value, dtype: ScalarType) -> Result<Parts> {
    let number = if matches!(fill_value, Value::None) {
        &Value::int(name.contains("ones").into())
    } else {
        fill_value
    };
    Ok(parts_of(number)?.cast(dtype).map(|part| part.expand(shape)))
}

fn from_nested_lists(data: &Value, dtype: ScalarType) -> Result<Parts> {
    let Value::List(items) = data else { return Ok(parts_of(data)?.cast(dtype)) };
    let rows: Vec<Parts> =
        items.iter().map(|item| from_nested_lists(item, dtype)).collect::<Result<_>>()?;
    if rows.is_empty() {
        return filled("empty", &[0.into()], &Value::None, dtype);
    }
    let (re, im): (Vec<Val>, Option<Vec<Val>>) =
        (rows.iter().map(|row| row.re).collect(), rows.iter().map(|row| row.im).collect());
    Ok(Parts { re: Val::stack(&re, 0), im: im.map(|im| Val::stack(&im, 0)) })
}

// Strides are left to the callers, which know them from the file or work them out.
rules!(
    #[lowers(
        "aten::zeros",
        "aten::ones",
        "aten::empty",
        "aten::full",
        "aten::_efficientzerotensor",
        "prims::empty",
        "prims::full"
    )]
    fn full(
        size: Vec<Dim>,
        fill_value: Value,
        dtype: Option<ScalarType>,
        name: Called,
    ) -> Result<Parts> {
        filled(name, &size, &fill_value, dtype.or(result_type([&fill_value])).unwrap_or(FLOAT32))
    }

    #[lowers(
        "aten::empty_strided",
        "aten::empty_permuted",
        "prims::empty_strided",
        "prims::empty_permuted"
    )]
    fn empty_with_layout(
        size: Vec<Dim>,
        _order: Vec<Dim>,
        dtype: Option<ScalarType>,
    ) -> Result<Parts> {
        full(size, Value::None, dtype, "empty")
    }

    #[lowers(
        "aten::zeros_like",
        "aten::ones_like",
        "aten::empty_like",
        "aten::full_like",
        "aten::zero",
        "prims::full_like",
        "aten::new_zeros",
        "aten::new_ones",
        "aten::new_empty",
        "aten::new_full",
        "aten::new_empty_strided"
    )]
    fn full_like(
        x: Tensor,
        size: Option<Vec<Dim>>,
        _stride: Value,
        fill_value: Value,
        dtype: Option<ScalarType>,
        name: Called,
    ) -> Result<Parts> {
        filled(
            name,
            &size.unwrap_or_else(|| x.shape()),
            &fill_value,
            dtype.unwrap_or(x.scalar_type()),
        )
    }

    #[lowers("aten::scalar_tensor", "prims::scalar_tensor")]
    fn scalar_tensor(s: Parts, dtype: Option<ScalarType>) -> Parts {
        s.cast(dtype.unwrap_or(ScalarType { complex: s.im.is_some(), ..FLOAT32 }))
    }

    #[lowers("aten::tensor")]
    fn tensor(data: Value, t: Value, dtype: Option<ScalarType>) -> Result<Parts> {
        let data = if matches!(data, Value::None) { t } else { data };
        from_nested_lists(&data, dtype.or(result_type(data.leaves())).unwrap_or(FLOAT32))
    }

    #[lowers("aten::_shape_as_tensor")]
    fn shape_as_tensor(x: Tensor) -> Val {
        Val::sizes(&x.shape())
    }

    #[lowers("aten::eye")]
    fn eye(n: Dim, m: Option<Dim>, dtype: Option<ScalarType>) -> Parts {
        Parts::from(Val::iota(n).unsqueeze(1).equal(Val::iota(m.unwrap_or(n))))
            .cast(dtype.unwrap_or(FLOAT32))
    }

    #[lowers("aten::tril_indices", "aten::triu_indices")]
    fn triangle_indices(
        row: Dim,
        col: Dim,
        offset: Dim,
        dtype: Option<DType>,
        name: Called,
    ) -> Val {
        let diagonal = Val::iota(row).unsqueeze(1) + offset;
        let columns = Val::iota(col);
        let is_inside = if name == "tril_indices" {
            columns.less_equal(diagonal)
        } else {
            columns.greater_equal(diagonal)
        };
        is_inside.non_zero().cast(dtype.unwrap_or(DType::I64))
    }
);
