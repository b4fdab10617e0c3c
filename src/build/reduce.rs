//! Operators that work along axes. An empty list of axes reduces nothing.

use super::{Operand, Val, emit, emit_many};
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType;

macro_rules! reductions {
    ($($method:ident => $op:ident),*) => {
        impl Val { $(pub fn $method(self, axes: &[i64], keep: bool) -> Val { self.reduce(Op::$op, axes, keep) })* }
    };
}

reductions!(sum => ReduceSum, mean => ReduceMean, prod => ReduceProd, amax => ReduceMax, amin => ReduceMin);

impl Val {
    pub fn reduce(self, op: Op, axes: &[i64], keep: bool) -> Val {
        // onnxruntime mistakes negative axes of an empty tensor.
        let axes: Vec<i64> = axes.iter().map(|&axis| self.axis(axis)).collect();
        if axes.is_empty() {
            self
        } else {
            emit(op, attrs!(keepdims = keep), &[self, Val::ints(&axes)])
        }
    }

    /// Whether any element is not zero.
    pub fn any(self, axes: &[i64], keep: bool) -> Val {
        self.cast(DType::Bool).cast(DType::I32).amax(axes, keep).greater(0)
    }

    pub fn all(self, axes: &[i64], keep: bool) -> Val {
        !(!self.cast(DType::Bool)).any(axes, keep)
    }

    /// How many elements a reduction over `axes` combines.
    pub fn count_over(self, axes: &[i64]) -> Dim {
        Dim::product(&axes.iter().map(|&axis| self.size(axis)).collect::<Vec<_>>())
    }

    pub fn argmax(self, axis: i64, keep: bool) -> Val {
        emit(Op::ArgMax, attrs!(axis = self.axis(axis), keepdims = keep), &[self])
    }

    pub fn argmin(self, axis: i64, keep: bool) -> Val {
        emit(Op::ArgMin, attrs!(axis = self.axis(axis), keepdims = keep), &[self])
    }

    pub fn cumsum(self, axis: i64) -> Val {
        emit(Op::CumSum, attrs!(), &[self, self.axis(axis).to_val(DType::I64)])
    }

    /// Sorted values and their indices. Of equal values the first comes first.
    pub fn topk(self, count: Dim, axis: i64, largest: bool) -> (Val, Val) {
        let attrs = attrs!(axis = self.axis(axis), largest = largest);
        let outputs = emit_many(Op::TopK, attrs, &[Some(self), Some(Val::sizes(&[count]))], 2);
        (outputs[0], outputs[1])
    }

    pub fn softmax(self, axis: i64) -> Val {
        emit(Op::Softmax, attrs!(axis = self.axis(axis)), &[self])
    }

    pub fn log_softmax(self, axis: i64) -> Val {
        emit(Op::LogSoftmax, attrs!(axis = self.axis(axis)), &[self])
    }
}
