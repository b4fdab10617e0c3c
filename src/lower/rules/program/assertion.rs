//! What a model asserts of its data. A session checks these as it runs.

use crate::build::require;
use crate::graph::Term;
use crate::lower::rules::prelude::*;

/// The formula in the message that an export gives to a `torch._check`.
pub fn asserted_expression(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("Runtime assertion failed for expression ")?;
    Some(rest.split_once(" on node ")?.0)
}

fn in_words(message: &str) -> String {
    let Some(expression) = asserted_expression(message) else {
        return format!("an assertion of the model fails: {message}");
    };
    let term = Term::parse(expression, &|name| Some(Term::Named(name.to_owned())));
    let words = term.map_or_else(|| expression.to_owned(), |term| term.words(&[]));
    format!("the model assumes that {words}, where a name with a u is a number that it computes")
}

rules!(
    #[lowers(
        "aten::_assert_async",
        "aten::_assert_scalar",
        "aten::_functional_assert_async",
        "aten::_functional_assert_scalar"
    )]
    fn assert(holds: Scalar, message: Option<Text>, _token: Rest) -> () {
        require(
            holds.to_val(DType::Bool),
            &in_words(message.as_deref().unwrap_or("it has no message")),
        );
    }

    #[lowers(
        "aten::sym_constrain_range",
        "aten::sym_constrain_range_for_size",
        "aten::_functional_sym_constrain_range",
        "aten::_functional_sym_constrain_range_for_size"
    )]
    fn constrain_range(
        size: Dim,
        min: Option<i64>,
        max: Option<i64>,
        called: Called,
        _token: Rest,
    ) -> () {
        require_within(size, min.or(called.ends_with("size").then_some(0)), max);
    }
);

/// Asserts the range of a number that the model computes.
pub fn require_within(number: Dim, min: Option<i64>, max: Option<i64>) {
    let assumes =
        |words: String| format!("the model assumes that a number that it computes is {words}");
    if let Some(min) = min.filter(|&min| number.is_at_least(min) != Some(true)) {
        require(number.to_val(DType::I64).greater_equal(min), &assumes(format!("at least {min}")));
    }
    if let Some(max) = max.filter(|&max| Dim::Fixed(max).is_at_least(number) != Some(true)) {
        require(number.to_val(DType::I64).less_equal(max), &assumes(format!("at most {max}")));
    }
}
