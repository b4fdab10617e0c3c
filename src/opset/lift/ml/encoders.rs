//! The operators that look up categories, which are numbers or strings.

use super::require_length;
use crate::build::{Operand, Val};
use crate::error::{Result, ensure};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::sorting::sort;
use crate::tensor::DType::{self, I64, Str};
use crate::tensor::Tensor;

pub const OPERATORS: Definitions = &[
    ("ai.onnx.ml::CategoryMapper", category_mapper),
    ("ai.onnx.ml::LabelEncoder", label_encoder),
    ("ai.onnx.ml::OneHotEncoder", one_hot_encoder),
];

/// More numbers than this are searched by halving.
const MAX_COMPARED_KEYS: usize = 16;

/// Which of two equal keys counts.
#[derive(Clone, Copy, PartialEq)]
enum Wins {
    First,
    Last,
}

/// Integers that are equal where the keys are. Those of numbers are in the order of the numbers.
fn ranks(keys: &Tensor) -> Vec<i64> {
    if !keys.dtype().is_float() {
        return keys.to_i64s();
    }
    let rank = |key: f64| match key.abs().to_bits() as i64 {
        _ if key.is_nan() => i64::MAX,
        magnitude if key < 0.0 => -magnitude,
        magnitude => magnitude,
    };
    keys.numbers().map(rank).collect()
}

/// The position of each element among `keys`, or else the number of keys. NaN finds NaN.
fn positions(x: Val, keys: Tensor, wins: Wins) -> Result<Val> {
    let dtype = keys.dtype();
    ensure!(
        x.dtype() == dtype,
        InvalidInput,
        "its keys are {dtype}, but its input is {}",
        x.dtype()
    );
    let absent = keys.len() as i64;
    let ranks = ranks(&keys);
    let mut order: Vec<(i64, i64)> = ranks.into_iter().zip(0..).collect();
    sort(&mut order);
    if wins == Wins::Last {
        order.reverse();
    }
    order.dedup_by_key(|key| key.0);
    if wins == Wins::Last {
        order.reverse();
    }
    let of_nan = order.pop_if(|key| dtype.is_float() && key.0 == i64::MAX).map(|key| key.1);
    let mut order: Vec<i64> = order.into_iter().map(|key| key.1).collect();
    // The order of strings differs from one load to the next, and a converted file must not.
    if dtype == Str {
        sort(&mut order);
    }
    let count = order.len();
    let order = Val::ints(&order);
    let sorted = Val::constant(keys).gather(0, order);
    let found = if count == 0 {
        Val::full(&x.shape(), absent, I64)
    } else {
        let nearest = if dtype == Str || count <= MAX_COMPARED_KEYS {
            x.unsqueeze(-1).equal(sorted).cast(DType::U8).argmax(-1, false)
        } else {
            bisect(x, sorted, count as i64)
        };
        let is_found = match dtype {
            // Before opset 19, strings can be compared only with constants.
            Str => {
                x.unsqueeze(-1).equal(sorted).cast(DType::U8).amax(&[-1], false).cast(DType::Bool)
            }
            _ => sorted.gather(0, nearest).equal(x),
        };
        is_found.choose(order.gather(0, nearest), absent)
    };
    Ok(of_nan.map_or(found, |position| found.fill_where(x.is_nan(), position)))
}

/// The position of the first of `count` sorted keys that is not less than `x`, or of the last.
fn bisect(x: Val, sorted: Val, mut count: i64) -> Val {
    let mut start = 0.to_val(I64);
    while count > 1 {
        let half = count / 2;
        start = start + sorted.gather(0, start + (half - 1)).less(x).cast(I64) * half;
        count -= half;
    }
    start
}

/// The value of each element's key, or else the node's default for the type of the values.
fn looked_up(node: &Foreign, keys: Tensor, values: Tensor, wins: Wins) -> Result<Vec<Val>> {
    require_length("of the values", values.len(), keys.len())?;
    let dtype = values.dtype();
    let (name, usual) = match dtype {
        Str => ("default_string", Tensor::of_strings(&["_Unused".into()])),
        _ if dtype.is_float() => ("default_float", Tensor::vector(&[-0f32])),
        _ => ("default_int64", Tensor::vector(&[-1i64])),
    };
    let default = node.list("default_tensor").or_else(|| node.list(name)).unwrap_or(usual);
    require_length("default_tensor", default.len(), 1)?;
    let table = Val::concat(&[Val::constant(values), Val::constant(default).cast(dtype)], 0);
    Ok(vec![table.gather(0, positions(node.input(0), keys, wins)?)])
}

/// From strings to numbers or back, as the input's type asks.
fn either_way(node: &Foreign, strings: Tensor, numbers: Tensor) -> Result<Vec<Val>> {
    match node.input(0).dtype() {
        Str => looked_up(node, strings, numbers, Wins::Last),
        _ => looked_up(node, numbers, strings, Wins::Last),
    }
}

fn category_mapper(node: &Foreign) -> Result<Vec<Val>> {
    either_way(node, node.required_list("cats_strings")?, node.required_list("cats_int64s")?)
}

fn label_encoder(node: &Foreign) -> Result<Vec<Val>> {
    if node.opset >= 2 {
        return looked_up(
            node,
            node.required_list("keys")?,
            node.required_list("values")?,
            Wins::First,
        );
    }
    let classes = node.required_list("classes_strings")?;
    let numbers: Vec<i64> = (0..classes.len() as i64).collect();
    either_way(node, classes, Tensor::vector(&numbers))
}

fn one_hot_encoder(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    let categories = node.required_list("cats")?;
    let columns = Val::ints(&(0..categories.len() as i64).collect::<Vec<_>>());
    let x = if x.dtype() == Str { x } else { x.cast(I64) };
    let mut found = positions(x, categories, Wins::Last)?;
    if node.int("zeros", 1) == 0 {
        // An unknown category must fail the run, and this index is then out of range.
        found = columns.gather(0, found);
    }
    Ok(vec![found.unsqueeze(-1).equal(columns).cast(DType::F32)])
}
