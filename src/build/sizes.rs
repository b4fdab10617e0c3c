//! Turns symbolic integers into values that a run computes, and back.

use super::builder::{Source, with_builder};
use super::{Operand, Val, emit, fail};
use crate::error::error;
use crate::graph::{Dim, Factor, Function, Op, attrs};
use crate::tensor::DType;

impl Operand for Dim {
    fn to_val(self, dtype: DType) -> Val {
        match self {
            Dim::Fixed(value) => value.to_val(dtype),
            _ => vector_of(self).squeeze(0).cast(dtype),
        }
    }
}

impl Val {
    /// An int64 vector.
    pub fn sizes(dims: &[Dim]) -> Val {
        let runs = dims.chunk_by(|a, b| a.fixed().is_some() && b.fixed().is_some());
        let part = |run: &[Dim]| match run[0] {
            Dim::Fixed(_) => {
                Val::ints(&run.iter().filter_map(|dim| dim.fixed()).collect::<Vec<_>>())
            }
            dim => vector_of(dim),
        };
        if dims.is_empty() {
            Val::ints(&[])
        } else {
            Val::concat(&runs.map(part).collect::<Vec<_>>(), 0)
        }
    }

    /// The only element of an integer tensor.
    pub fn item(self) -> Dim {
        self.item_within(None, None)
    }

    /// The only element of an integer tensor, which is known not to be negative.
    pub fn item_as_size(self) -> Dim {
        self.item_within(Some(0), None)
    }

    /// Makes this int64 scalar the value of `symbol`, unless something else is already.
    pub fn item_named(self, symbol: Dim) -> Dim {
        with_builder(|builder| {
            builder.name_source(symbol, Source { value: self.id(), axis: None })
        });
        symbol
    }

    pub fn item_within(self, min: Option<i64>, max: Option<i64>) -> Dim {
        let scalar = self.cast(DType::I64).reshape(&[]);
        let known = scalar.with_fact(|fact| fact.elements()?.pop());
        if let Some(dim) =
            known.filter(|dim| min.is_none_or(|min| dim.is_at_least(min.min(0)).is_some()))
        {
            return dim;
        }
        // The symbol goes on a value of the current body, so that it cannot be used outside it.
        let holder = scalar.unary(Op::Identity);
        with_builder(|builder| {
            let symbol = builder.graph.symbols.integer(min, max);
            if let Some(fact) = builder.own_fact(holder.id()) {
                if let Some(&[earlier]) =
                    fact.symbolic.as_deref().filter(|earlier| Some(earlier[0]) != known)
                {
                    return earlier;
                }
                fact.symbolic = Some([symbol].into());
            }
            builder.name_source(symbol, Source { value: holder.id(), axis: None });
            symbol
        })
    }
}

/// A vector of one element. Equal expressions share their nodes, as all equal nodes do.
fn vector_of(dim: Dim) -> Val {
    let term = |(factors, coefficient): &(Vec<Factor>, i64)| {
        factors
            .iter()
            .map(vector_of_factor)
            .fold(Val::ints(&[*coefficient]), |product, factor| factor * product)
    };
    let sum = dim.terms().iter().map(term).fold(Val::ints(&[0]), |sum, term| term + sum);
    with_builder(|builder| {
        builder.own_fact(sum.id()).map(|fact| fact.symbolic = Some([dim].into()))
    });
    sum
}

fn vector_of_factor(factor: &Factor) -> Val {
    match factor {
        Factor::Symbol(symbol) => match with_builder(|builder| builder.source(&symbol.name)) {
            Some(Source { value, axis: Some(axis) }) => {
                // The value's own size may since have been stated in other terms.
                let size = emit(
                    Op::Shape,
                    attrs!(start = axis as i64, end = axis as i64 + 1),
                    &[value.into()],
                );
                with_builder(|builder| {
                    builder
                        .own_fact(size.id())
                        .map(|fact| fact.symbolic = Some([Dim::symbol(symbol.clone())].into()))
                });
                size
            }
            Some(Source { value, axis: None }) => Val::from(value).reshape(&[1.into()]),
            None => fail(error!(
                Unsupported,
                "the size {} cannot be computed from the inputs", symbol.name
            )),
        },
        Factor::Call(function, left, right) => {
            let a = vector_of(*left);
            let b = vector_of(*right);
            match function {
                Function::FloorDiv
                    if [left, right].iter().all(|dim| dim.is_at_least(0) == Some(true)) =>
                {
                    a / b
                }
                Function::FloorDiv => a.floor_div(b),
                Function::Min => a.minimum(b),
                Function::Max => a.maximum(b),
                Function::Broadcast => a.equal(1).choose(b, a),
            }
        }
        Factor::Opaque => fail(error!(
            Limit,
            "a size is too complex a formula of the input sizes. Fix them with inputs"
        )),
    }
}
