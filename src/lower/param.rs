//! The types that a rule may take and give, and how values become them.

use std::rc::Rc;

use super::complex::{Complex, Parts};
use super::tensor::Tensor;
use super::value::{Scalar, Subgraph, Value};
use crate::build::{Operand, Val};
use crate::error::{Error, Result, bail, error};
use crate::graph::{Dim, wrap_axes, wrap_axis};
use crate::tensor::DType;
use crate::torch::ScalarType;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Takes part in type promotion, and must be real.
    Real,
    /// Takes part in type promotion, and makes this the rule for complex tensors.
    Complex,
    /// Takes part in type promotion, real or complex.
    Either,
    /// A tensor that keeps its dtype.
    Exact,
    /// Takes all remaining arguments.
    Rest,
    /// Takes no argument.
    Context,
    Other,
}

#[derive(Clone, Copy)]
pub struct Role {
    pub kind: Kind,
    /// An overload may lack it. Any other parameter falls back on its position where no argument
    /// has its name.
    pub is_optional: bool,
}

const fn required(kind: Kind) -> Role {
    Role { kind, is_optional: false }
}

const fn optional(kind: Kind) -> Role {
    Role { kind, is_optional: true }
}

/// A call's values, in the order of the rule's parameters.
pub struct Arguments {
    pub values: std::vec::IntoIter<Value>,
    pub params: std::slice::Iter<'static, (&'static str, Role)>,
    /// Of the first tensor.
    pub rank: usize,
    pub operator: &'static str,
    pub result_dtype: Option<DType>,
}

impl Arguments {
    pub fn next<P: Param>(&mut self) -> Result<P::Bound> {
        let value = self.values.next().unwrap_or_default();
        let name = self.params.next().map_or("", |param| param.0);
        P::bind(value, self).map_err(|error| error.at(format_args!("argument {name}")))
    }
}

pub trait Param {
    /// What the rule's body sees.
    type Bound;
    const ROLE: Role;
    fn bind(value: Value, arguments: &Arguments) -> Result<Self::Bound>;
}

fn unexpected(value: &Value, expected: &str) -> Error {
    error!(Unsupported, "{value:?} is not supported, only {expected}")
}

/// A tensor whose dtype is its own affair, such as an index or a mask. The body sees a `Val`.
pub struct AsIs;
/// An axis of the first tensor. The body sees an `i64` that is not negative.
pub struct Axis;
/// Axes of the first tensor, where none means all. The body sees a `Vec<i64>`, which is empty for
/// rank 0.
pub struct Axes;
/// All remaining arguments. A rule that has it binds by position alone. The body sees a
/// `Vec<Value>`.
pub struct Rest;
/// The name of the operator without its namespace and its in-place mark, such as `sin`. The body
/// sees a `&str`.
pub struct Called;
/// The dtype that promotion gives the results, before any widening. The body sees a `DType`.
pub struct Promoted;

macro_rules! params {
    ($($type:ty $(as $bound:ty)?, $role:expr, |$value:pat_param, $arguments:pat_param| $bind:expr;)*) => {$(
        impl Param for $type {
            type Bound = params!(@bound $type $(, $bound)?);
            const ROLE: Role = $role;

            fn bind($value: Value, $arguments: &Arguments) -> Result<Self::Bound> {
                $bind
            }
        }
    )*};
    (@bound $type:ty) => { $type };
    (@bound $type:ty, $bound:ty) => { $bound };
}

/// A number counts as a tensor of rank 0.
pub fn parts_of(value: &Value) -> Result<Parts> {
    match value {
        Value::Tensor(tensor) => Ok(tensor.parts()),
        Value::Scalar(scalar) => Ok(scalar.to_val(scalar.dtype()).into()),
        Value::Complex(re, im) => {
            Ok(Parts { re: re.to_val(DType::F64), im: Some(im.to_val(DType::F64)) })
        }
        Value::Graph(_) => bail!(
            Unsupported,
            "it takes a tensor subclass as a whole. Save program.run_decompositions() instead"
        ),
        other => Err(unexpected(other, "a tensor")),
    }
}

/// A model's result as an output of the graph. None and strings have none.
pub fn output_of(value: &Value) -> Result<Option<Val>> {
    Ok(match value {
        Value::None | Value::Text(_) => None,
        Value::Scalar(number) if number.dtype().is_float() => Some(number.to_val(DType::F32)),
        _ => Some(parts_of(value)?.interleaved()),
    })
}

fn real(value: &Value) -> Result<Val> {
    let parts = parts_of(value)?;
    if parts.im.is_some() { Err(unexpected(value, "real numbers")) } else { Ok(parts.re) }
}

pub fn scalar(value: &Value) -> Result<Scalar> {
    match value {
        Value::Scalar(scalar) => Ok(*scalar),
        Value::Tensor(tensor) if tensor.form().numel() == 1 => real(value).map(Scalar::of),
        other => Err(unexpected(other, "a real number")),
    }
}

fn dim(value: &Value) -> Result<Dim> {
    match scalar(value)? {
        Scalar::Int(dim) => Ok(dim),
        Scalar::Bool(flag) => Ok(Dim::Fixed(flag.into())),
        _ => Err(unexpected(value, "an integer")),
    }
}

fn int(value: &Value) -> Result<i64> {
    dim(value)?.fixed().ok_or_else(|| unexpected(value, "an integer that is fixed at export"))
}

fn float(value: &Value) -> Result<f64> {
    scalar(value)?.known().ok_or_else(|| unexpected(value, "a number that is fixed at export"))
}

params! {
    Val, required(Kind::Real), |value, _| real(&value);
    AsIs as Val, required(Kind::Exact), |value, _| real(&value);
    Complex, required(Kind::Complex), |value, _| parts_of(&value).map(Complex::from);
    Parts, required(Kind::Either), |value, _| parts_of(&value);
    Tensor, required(Kind::Exact), |value, _| match value.as_tensor() {
        Some(tensor) => Ok(tensor.clone()),
        None => parts_of(&value).map(Tensor::new),
    };
    Scalar, required(Kind::Other), |value, _| scalar(&value);
    Dim, required(Kind::Other), |value, _| dim(&value);
    i64, required(Kind::Other), |value, _| int(&value);
    f64, required(Kind::Other), |value, _| float(&value);
    bool, optional(Kind::Other), |value, _| match value {
        Value::None => Ok(false),
        _ => Ok(float(&value)? != 0.0),
    };
    ScalarType, required(Kind::Other), |value, _| ScalarType::from_c10(int(&value)?);
    DType, required(Kind::Other), |value, _| match ScalarType::from_c10(int(&value)?)? {
        ScalarType { dtype, complex: false } => Ok(dtype),
        complex => bail!(Unsupported, "{complex} is not supported, only real types"),
    };
    Text, required(Kind::Other), |value, _| match value {
        Value::Text(text) => Ok(text),
        _ => Err(unexpected(&value, "a string")),
    };
    Subgraph, required(Kind::Other), |value, _| match value {
        Value::Graph(graph) => Ok(graph),
        _ => Err(unexpected(&value, "a function")),
    };
    Value, optional(Kind::Other), |value, _| Ok(value);
    Axis as i64, required(Kind::Other), |value, arguments| {
        Ok(wrap_axis(int(&value)?, arguments.rank.max(1))? as i64)
    };
    Axes as Vec<i64>, optional(Kind::Other), |value, arguments| {
        let axes = wrap_axes(&Vec::<i64>::bind(value, arguments)?, arguments.rank.max(1))?;
        if axes.is_empty() || arguments.rank == 0 {
            return Ok((0..arguments.rank as i64).collect());
        }
        Ok(axes.into_iter().map(|axis| axis as i64).collect())
    };
    Rest as Vec<Value>, optional(Kind::Rest), |value, arguments| {
        Vec::<Value>::bind(value, arguments)
    };
    Called as &'static str, optional(Kind::Context), |_, arguments| Ok(arguments.operator);
    Promoted as DType, optional(Kind::Context), |_, arguments| {
        arguments.result_dtype.ok_or_else(|| error!(Internal, "nothing is promoted"))
    };
}

pub type Text = Rc<str>;

impl<P: Param> Param for Option<P> {
    type Bound = Option<P::Bound>;
    const ROLE: Role = optional(P::ROLE.kind);

    fn bind(value: Value, arguments: &Arguments) -> Result<Self::Bound> {
        if matches!(value, Value::None) { Ok(None) } else { P::bind(value, arguments).map(Some) }
    }
}

/// One value counts as a list of one, and `None` as an empty list.
impl<P: Param> Param for Vec<P> {
    type Bound = Vec<P::Bound>;
    const ROLE: Role = required(P::ROLE.kind);

    fn bind(value: Value, arguments: &Arguments) -> Result<Self::Bound> {
        let items = match value {
            Value::None => Vec::new(),
            Value::List(items) => items,
            single => vec![single],
        };
        items.into_iter().map(|item| P::bind(item, arguments)).collect()
    }
}

/// What a rule may give. Tuples and vectors both become lists.
pub trait Outcome {
    fn into_value(self) -> Result<Value>;
}

macro_rules! outcomes {
    ($($type:ty, |$result:pat_param| $value:expr;)*) => {$(
        impl Outcome for $type {
            fn into_value(self) -> Result<Value> {
                let $result = self;
                Ok($value)
            }
        }
    )*};
}

outcomes! {
    Value, |value| value;
    (), |()| Value::None;
    Tensor, |tensor| Value::Tensor(tensor);
    Val, |real| Value::Tensor(Tensor::new(real));
    Parts, |parts| Value::Tensor(Tensor::new(parts));
    Complex, |complex| Value::Tensor(Tensor::new(complex));
    Scalar, |scalar| Value::Scalar(scalar);
    Dim, |dim| Value::Scalar(Scalar::Int(dim));
    bool, |flag| Value::Scalar(Scalar::Bool(flag));
}

impl<T: Outcome> Outcome for Result<T> {
    fn into_value(self) -> Result<Value> {
        self?.into_value()
    }
}

impl<T: Outcome> Outcome for Option<T> {
    fn into_value(self) -> Result<Value> {
        self.map_or(Ok(Value::None), T::into_value)
    }
}

impl<T: Outcome> Outcome for Vec<T> {
    fn into_value(self) -> Result<Value> {
        self.into_iter().map(T::into_value).collect::<Result<_>>().map(Value::List)
    }
}

macro_rules! tuple_outcomes {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Outcome),*> Outcome for ($($type,)*) {
            fn into_value(self) -> Result<Value> {
                Ok(Value::List(vec![$(self.$index.into_value()?),*]))
            }
        }
    )*};
}

tuple_outcomes!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
