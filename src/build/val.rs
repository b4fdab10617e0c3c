//! The handle to a value: how one is made, and what is known about it.

use std::rc::Rc;

use super::builder::{Signature, fail, with_builder};
use crate::error::Result;
use crate::graph::{Attrs, Dim, Fact, Input, Op, ValueId, attrs, wrap_axis};
use crate::tensor::{Constant, DType, Tensor};

/// A value in the current builder. Its methods take axes that may count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Val(ValueId);

/// Adds a node with any number of outputs. Inputs that are left out are `None`.
pub fn emit_many(op: Op, attrs: Attrs, inputs: &[Option<Val>], output_count: usize) -> Vec<Val> {
    let inputs = inputs.iter().map(|input| input.map(Val::id)).collect();
    let outputs = with_builder(|builder| {
        (!builder.has_failed()).then(|| builder.add_node(op, attrs, inputs, output_count))
    });
    match outputs {
        Some(Ok(outputs)) => outputs.into_iter().map(Val).collect(),
        Some(Err(error)) => vec![fail(error); output_count.min(1 << 16)],
        None => vec![Val::PLACEHOLDER; output_count.min(1 << 16)],
    }
}

/// Adds a node with one output.
pub fn emit(op: Op, attrs: Attrs, inputs: &[Val]) -> Val {
    emit_many(op, attrs, &inputs.iter().copied().map(Some).collect::<Vec<_>>(), 1)[0]
}

/// A value, or a number that takes the dtype of the value it is used with.
pub trait Operand {
    fn to_val(self, dtype: DType) -> Val;
}

impl Operand for Val {
    fn to_val(self, _: DType) -> Val {
        self
    }
}

impl Operand for f64 {
    fn to_val(self, dtype: DType) -> Val {
        Val::made(Tensor::scalar(self).cast(dtype))
    }
}

impl Operand for i64 {
    fn to_val(self, dtype: DType) -> Val {
        Val::made(Tensor::scalar(self).cast(dtype))
    }
}

impl Operand for bool {
    fn to_val(self, dtype: DType) -> Val {
        i64::from(self).to_val(dtype)
    }
}

impl From<ValueId> for Val {
    fn from(id: ValueId) -> Val {
        Val(id)
    }
}

impl Val {
    /// What every method gives after an error. It claims to be a float32 scalar.
    pub const PLACEHOLDER: Val = Val(ValueId(u32::MAX));

    pub fn input(input: Input, dtype: DType, shape: Vec<Dim>) -> Val {
        with_builder(|builder| {
            let value = builder.add_value(Fact::new(dtype, shape), None);
            builder.declare_input(value, Some(input));
            Val(value)
        })
    }

    pub fn input_with_default(name: String, default: Constant) -> Val {
        let Fact { dtype, shape, .. } = Fact::fixed(default.dtype(), default.dims());
        Val::input(Input { name, default: Some(default) }, dtype, shape)
    }

    pub fn named_constant(constant: Constant, name: Option<Rc<str>>) -> Val {
        Val(with_builder(|builder| builder.add_constant(constant, name)))
    }

    pub fn constant(tensor: Tensor) -> Val {
        Val::named_constant(Constant::Loaded(tensor), None)
    }

    fn made(tensor: Result<Tensor>) -> Val {
        tensor.map_or_else(fail, Val::constant)
    }

    /// An int64 vector.
    pub fn ints(values: &[i64]) -> Val {
        Val::constant(Tensor::vector(values))
    }

    /// A vector of any dtype.
    pub fn numbers(values: &[f64], dtype: DType) -> Val {
        Val::made(Tensor::vector(values).cast(dtype))
    }

    pub fn id(self) -> ValueId {
        self.0
    }

    pub fn with_fact<T>(self, read: impl FnOnce(&Fact) -> T) -> T {
        with_builder(|builder| match builder.graph.values.get(self.0.index()) {
            Some(value) => read(&value.fact),
            None => read(&Fact::new(DType::F32, Vec::new())),
        })
    }

    pub fn name(self) -> Option<Rc<str>> {
        with_builder(|builder| builder.graph.values.get(self.0.index())?.name.clone())
    }

    pub fn dtype(self) -> DType {
        self.with_fact(|fact| fact.dtype)
    }

    pub fn shape(self) -> Vec<Dim> {
        self.with_fact(|fact| fact.shape.clone())
    }

    pub fn rank(self) -> i64 {
        self.with_fact(Fact::rank) as i64
    }

    /// The number of elements.
    pub fn numel(self) -> Dim {
        self.with_fact(Fact::len)
    }

    /// An axis as a position from the front. One that does not exist is an error.
    pub fn axis(self, axis: i64) -> i64 {
        wrap_axis(axis, self.rank() as usize)
            .map_or_else(|error| fail(error).rank(), |axis| axis as i64)
    }

    pub fn size(self, axis: i64) -> Dim {
        let axis = self.axis(axis) as usize;
        self.with_fact(|fact| fact.shape.get(axis).copied().unwrap_or(Dim::Fixed(1)))
    }

    /// The sizes in front of `axis`, which may also be the rank.
    pub fn sizes_before(self, axis: i64) -> Vec<Dim> {
        let end = if axis == self.rank() { axis } else { self.axis(axis) };
        self.shape().into_iter().take(end as usize).collect()
    }

    /// The sizes from `axis` on, which may also be the rank.
    pub fn sizes_from(self, axis: i64) -> Vec<Dim> {
        self.shape().split_off(self.sizes_before(axis).len())
    }

    /// The shape, with any number of sizes in the place of one axis.
    pub fn shape_with(self, axis: i64, sizes: &[Dim]) -> Vec<Dim> {
        let axis = self.axis(axis) as usize;
        let shape = self.shape();
        shape.iter().take(axis).chain(sizes).chain(shape.iter().skip(axis + 1)).copied().collect()
    }

    pub fn all_axes(self) -> Vec<i64> {
        (0..self.rank()).collect()
    }

    pub fn axes_except(self, kept: i64) -> Vec<i64> {
        (0..self.rank()).filter(|&axis| axis != kept).collect()
    }

    pub fn as_constant(self) -> Option<Constant> {
        self.with_fact(|fact| fact.constant.clone())
    }

    /// The value, if it is constant and in memory.
    pub fn as_tensor(self) -> Option<Tensor> {
        self.with_fact(|fact| fact.tensor().cloned())
    }

    /// The number that every element is known to be.
    pub fn uniform_value(self) -> Option<f64> {
        // A file may chain any number of these.
        let source =
            std::iter::successors(Some(self), |x| x.input_of(Op::Expand)).take(16).last()?;
        let tensor = source.as_tensor()?;
        let mut elements = tensor.bytes().chunks(tensor.dtype().size());
        let first = elements.next()?;
        elements.all(|element| element == first).then(|| tensor.numbers().next())?
    }

    pub fn producer(self) -> Option<Rc<Signature>> {
        with_builder(|builder| builder.producer(self.0))
    }

    /// The first input of the node that gives this value, if that node is an `op`.
    pub fn input_of(self, op: Op) -> Option<Val> {
        self.producer().filter(|node| node.op == op)?.inputs.first()?.map(Val)
    }

    /// As `input_of`, for a node that has exactly two inputs.
    pub fn inputs_of(self, op: Op) -> Option<[Val; 2]> {
        let node = self.producer().filter(|node| node.op == op)?;
        if let [Some(a), Some(b)] = node.inputs[..] { Some([Val(a), Val(b)]) } else { None }
    }

    /// States a shape that inference could not find. It is ignored where the value comes from
    /// outside the current body.
    pub fn assume_shape(self, shape: &[Dim]) -> Val {
        with_builder(|builder| {
            let usable: Vec<bool> = shape.iter().map(|&dim| builder.can_compute(dim)).collect();
            if let Some(fact) = builder.own_fact(self.0).filter(|fact| fact.rank() == shape.len()) {
                for ((own, &stated), usable) in fact.shape.iter_mut().zip(shape).zip(usable) {
                    *own = if usable && own.fixed().is_none() { stated } else { *own };
                }
            }
        });
        self
    }

    /// A number as a scalar of this dtype.
    pub fn scalar(self, value: impl Operand) -> Val {
        value.to_val(self.dtype())
    }

    pub fn cast(self, dtype: DType) -> Val {
        // Widening a float loses nothing, so casting back undoes it.
        let is_wider =
            dtype.is_float() && self.dtype().is_float() && self.dtype().size() > dtype.size();
        let narrow = self.input_of(Op::Cast).filter(|source| is_wider && source.dtype() == dtype);
        if dtype == self.dtype() {
            self
        } else {
            narrow.unwrap_or_else(|| emit(Op::Cast, attrs!(to = dtype), &[self]))
        }
    }
}
