//! The values that PyTorch's operators take and give.

use std::fmt;
use std::rc::Rc;

use super::tensor::Tensor;
use crate::build::{Operand, Val};
use crate::error::Result;
use crate::graph::{Dim, Fact};
use crate::tensor::DType;

/// A function that an operator such as `cond` takes. Calling it lowers its body into the current
/// one.
pub type Subgraph = Rc<dyn Fn(Vec<Value>) -> Result<Vec<Value>>>;

/// Dtypes, layouts and memory formats are integers, numbered as in c10.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    None,
    Scalar(Scalar),
    Complex(f64, f64),
    Text(Rc<str>),
    Tensor(Tensor),
    List(Vec<Value>),
    Graph(Subgraph),
}

/// A Python number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Int(Dim),
    Float(f64),
    /// A bool or float64 of rank 0 that only a run can tell.
    Computed(Val),
}

impl Scalar {
    /// A tensor of one element as a number.
    pub fn of(x: Val) -> Scalar {
        let x = x.reshape(&[]);
        match (x.dtype(), x.uniform_value()) {
            (DType::Bool, Some(known)) => Scalar::Bool(known != 0.0),
            (DType::Bool, None) => Scalar::Computed(x),
            (dtype, _) if dtype.is_integer() => Scalar::Int(x.item()),
            (_, Some(known)) => Scalar::Float(known),
            (_, None) => Scalar::Computed(x.cast(DType::F64)),
        }
    }

    /// The dtype that holds it exactly.
    pub fn dtype(self) -> DType {
        match self {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Int(_) => DType::I64,
            Scalar::Float(_) => DType::F64,
            Scalar::Computed(value) => value.dtype(),
        }
    }

    /// The number, if it is known now.
    pub fn known(self) -> Option<f64> {
        match self {
            Scalar::Bool(flag) => Some(flag.into()),
            Scalar::Int(dim) => dim.fixed().map(|value| value as f64),
            Scalar::Float(value) => Some(value),
            Scalar::Computed(_) => None,
        }
    }

    pub fn is(self, number: f64) -> bool {
        self.known() == Some(number)
    }
}

impl Operand for Scalar {
    fn to_val(self, dtype: DType) -> Val {
        match self {
            Scalar::Bool(flag) => flag.to_val(dtype),
            Scalar::Int(dim) => dim.to_val(dtype),
            Scalar::Float(value) => value.to_val(dtype),
            Scalar::Computed(value) => value.cast(dtype),
        }
    }
}

impl Value {
    pub fn int(value: i64) -> Value {
        Value::Scalar(Scalar::Int(value.into()))
    }

    /// The size at a position, or else a list of all.
    pub fn one_or_all(sizes: &[Dim], position: Option<i64>) -> Value {
        let mut all = sizes.iter().map(|&size| Value::Scalar(Scalar::Int(size)));
        match position {
            Some(position) => all.nth(position as usize).unwrap_or_default(),
            None => Value::List(all.collect()),
        }
    }

    /// The values in nested lists, in order.
    pub fn leaves(&self) -> Vec<&Value> {
        match self {
            Value::List(items) => items.iter().flat_map(Value::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    pub fn map_leaves(&self, change: &mut dyn FnMut(&Value) -> Result<Value>) -> Result<Value> {
        match self {
            Value::List(items) => items
                .iter()
                .map(|item| item.map_leaves(change))
                .collect::<Result<_>>()
                .map(Value::List),
            leaf => change(leaf),
        }
    }

    /// Of a tensor, as it would cross the boundary.
    pub fn fact(&self) -> Option<Fact> {
        let (mut shape, scalar_type) =
            self.as_tensor().map(|tensor| (tensor.shape(), tensor.scalar_type()))?;
        shape.extend(scalar_type.complex.then_some(Dim::Fixed(2)));
        Some(Fact::new(scalar_type.dtype, shape))
    }

    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Value::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// Whether two literals mean the same. A list of equal items stands for any number of them.
    pub fn means(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::None, Value::None) => true,
            (Value::Scalar(a), Value::Scalar(b)) => a.known().is_some() && a.known() == b.known(),
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::List(a), Value::List(b)) => {
                a.is_empty() == b.is_empty() && a.iter().all(|a| b.iter().all(|b| a.means(b)))
            }
            _ => false,
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::None => f.write_str("None"),
            Value::Scalar(Scalar::Bool(flag)) => f.write_str(if *flag { "True" } else { "False" }),
            Value::Scalar(Scalar::Int(dim)) => dim.fmt(f),
            Value::Scalar(Scalar::Float(value)) => value.fmt(f),
            Value::Scalar(Scalar::Computed(_)) => f.write_str("a number that depends on the input"),
            Value::Complex(re, im) => write!(f, "{re}{im:+}j"),
            Value::Text(text) => text.fmt(f),
            Value::Tensor(tensor) => write!(f, "{}{:?}", tensor.scalar_type(), tensor.shape()),
            Value::List(items) => items.fmt(f),
            Value::Graph(_) => f.write_str("a function"),
        }
    }
}
