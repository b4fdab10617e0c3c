//! Operators that take functions.

use std::cell::RefCell;

use crate::build::{Iteration, Loop, branch, fail};
use crate::lower::flat::{flatten, unflatten};
use crate::lower::rules::prelude::*;
use crate::lower::value::Subgraph;

/// Calls a function inside a branch or a loop, where a write to a tensor from outside would not be
/// undone.
fn call(function: &Subgraph, arguments: &[&[Value]]) -> Vec<Value> {
    let copy = |x: &Tensor| Value::Tensor(x.copied());
    let copies: Vec<Value> = arguments
        .concat()
        .iter()
        .map(|value| value.as_tensor().map_or(value.clone(), copy))
        .collect();
    let checked = || {
        let results = function(copies.clone())?;
        let writes = copies.iter().filter_map(Value::as_tensor).any(Tensor::was_written);
        ensure!(
            !writes,
            Unsupported,
            "its function changes an argument in place. Clone that argument first"
        );
        Ok(results)
    };
    checked().map_err(fail).unwrap_or_default()
}

/// The rows at `index` of each tensor.
fn rows(tensors: &[Parts], index: Dim) -> Vec<Value> {
    tensors
        .iter()
        .map(|x| Value::Tensor(Tensor::new(x.map(|part| part.select(0, index)))))
        .collect()
}

/// Gives the last carried values, then the stacked others. `round` gets its number and the carried
/// values.
fn fold(count: Dim, start: &[Value], round: &dyn Fn(Dim, &[Value]) -> Vec<Value>) -> Vec<Value> {
    let carried = flatten(start);
    let mut kinds = Vec::new();
    let width = carried.len();
    let results = Loop { trips: Some(count.to_val(DType::I64)), carried, ..Loop::default() }.build(
        |number, _, carried| {
            kinds = round(number.item_as_size(), &unflatten(start, carried));
            let mut carried = flatten(&kinds);
            let scanned = carried.split_off(width.min(carried.len()));
            Iteration { condition: None, carried, scanned }
        },
    );
    unflatten(&kinds, results)
}

fn length(tensors: &[Parts]) -> Dim {
    tensors.first().map_or(0.into(), |x| x.re.size(0))
}

rules!(
    #[lowers("higher_order::cond")]
    fn cond(predicate: Scalar, yes: Subgraph, no: Subgraph, operands: Vec<Value>) -> Vec<Value> {
        let kinds = RefCell::new(Vec::new());
        let side = |function| {
            kinds.replace(call(function, &[&operands]));
            flatten(&kinds.borrow())
        };
        let results = branch(predicate.to_val(DType::Bool), || side(&yes), || side(&no));
        unflatten(&kinds.take(), results)
    }

    #[lowers("higher_order::while_loop")]
    fn while_loop(
        test: Subgraph,
        body: Subgraph,
        start: Vec<Value>,
        extra: Vec<Value>,
    ) -> Vec<Value> {
        let goes_on = |carried: &[Value]| flatten(&call(&test, &[carried, &extra])).pop();
        let repeated =
            Loop { condition: goes_on(&start), carried: flatten(&start), ..Loop::default() };
        let results = repeated.build(|_, _, carried| {
            let next = call(&body, &[&unflatten(&start, carried), &extra]);
            Iteration { condition: goes_on(&next), carried: flatten(&next), scanned: Vec::new() }
        });
        unflatten(&start, results)
    }

    #[lowers("higher_order::scan")]
    fn scan(
        body: Subgraph,
        start: Vec<Value>,
        scanned: Vec<Parts>,
        rest: Rest,
    ) -> Result<Vec<Value>> {
        // PyTorch 2.6 has an axis and a direction here. Later versions move and flip outside the
        // operator.
        let (axis, reverses, extra) = match &rest[..] {
            [Value::List(extra)] => (0, false, extra),
            [
                Value::Scalar(Scalar::Int(Dim::Fixed(axis))),
                Value::Scalar(Scalar::Bool(reverses)),
                Value::List(extra),
            ] => (*axis, *reverses, extra),
            _ => bail!(Unsupported, "the arguments {rest:?} are not supported"),
        };
        let ordered = |x: Val| if reverses { x.flip(0) } else { x };
        let scanned: Vec<Parts> =
            scanned.iter().map(|x| x.map(|part| ordered(part.move_axis(axis, 0)))).collect();
        let mut results = fold(length(&scanned), &start, &|index, carried| {
            call(&body, &[carried, &rows(&scanned, index), extra])
        });
        for result in results.iter_mut().skip(start.len()) {
            *result = result
                .as_tensor()
                .map_or(Value::None, |x| Value::Tensor(Tensor::new(x.parts().map(ordered))));
        }
        Ok(results)
    }

    #[lowers("higher_order::associative_scan")]
    fn associative_scan(combine: Subgraph, scanned: Vec<Parts>, extra: Vec<Value>) -> Vec<Parts> {
        let totals = fold(length(&scanned) - 1, &rows(&scanned, 0.into()), &|index, total| {
            let next = call(&combine, &[total, &rows(&scanned, index + 1), &extra]);
            [next.clone(), next].concat()
        });
        let later = totals.iter().skip(scanned.len()).filter_map(Value::as_tensor);
        scanned
            .iter()
            .zip(later)
            .map(|(x, later)| {
                x.zip(later.parts(), |x, later| Val::concat(&[x.narrow(0, 0, 1), later], 0))
            })
            .collect()
    }

    #[lowers("higher_order::map_impl")]
    fn map(body: Subgraph, mapped: Vec<Parts>, extra: Vec<Value>) -> Vec<Value> {
        fold(length(&mapped), &[], &|index, _| call(&body, &[&rows(&mapped, index), &extra]))
    }

    #[lowers("higher_order::wrap_with_set_grad_enabled")]
    fn with_grad_mode(_enabled: Value, body: Subgraph, operands: Rest) -> Result<Vec<Value>> {
        body(operands)
    }

    /// The walker makes the casts.
    #[lowers("higher_order::wrap_with_autocast")]
    fn with_autocast(
        _device: Value,
        _dtype: Value,
        _enabled: Value,
        _caches: Value,
        body: Subgraph,
        operands: Rest,
    ) -> Result<Vec<Value>> {
        body(operands)
    }

    #[lowers("higher_order::invoke_subgraph")]
    fn invoke(body: Subgraph, _name: Value, operands: Rest) -> Result<Vec<Value>> {
        body(Value::List(operands).leaves().into_iter().cloned().collect())
    }
);
