//! Operators that read and write by index. Indices may count from the end.

use super::{Operand, Val, emit};
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType;

impl Val {
    /// How often each row of a matrix holds each of these strings, which must all differ.
    pub fn count_strings(self, pool: Vec<String>) -> Val {
        let attrs = attrs!(
            max_gram_length = 1i64,
            max_skip_count = 0i64,
            min_gram_length = 1i64,
            mode = crate::graph::attributes::Counting::Frequency,
            ngram_counts = vec![0i64],
            ngram_indexes = (0..pool.len() as i64).collect::<Vec<_>>(),
            pool_strings = pool,
        );
        emit(Op::TfIdfVectorizer, attrs, &[self])
    }

    /// Puts the shape of `indices` in the place of `axis`.
    pub fn gather(self, axis: i64, indices: Val) -> Val {
        emit(Op::Gather, attrs!(axis = self.axis(axis)), &[self, indices])
    }

    /// One index of an axis, which the result lacks.
    pub fn select(self, axis: i64, index: impl Into<Dim>) -> Val {
        self.gather(axis, index.into().to_val(DType::I64))
    }

    /// The result has the shape of `indices`.
    pub fn gather_elements(self, axis: i64, indices: Val) -> Val {
        emit(Op::GatherElements, attrs!(axis = self.axis(axis)), &[self, indices])
    }

    /// The last axis of `indices` holds coordinates in the leading axes.
    pub fn gather_nd(self, indices: Val) -> Val {
        emit(Op::GatherND, attrs!(), &[self, indices])
    }

    /// `reduction` is `none`, `add`, `mul`, `max` or `min`.
    pub fn scatter_elements(
        self,
        axis: i64,
        indices: Val,
        updates: Val,
        reduction: &'static str,
    ) -> Val {
        // onnxruntime combines neither bools nor 16-bit floats.
        let dtype = match self.dtype() {
            own if reduction == "none" => own,
            DType::Bool => DType::I32,
            own => own.widened(),
        };
        let attrs = attrs!(axis = self.axis(axis), reduction = reduction);
        emit(Op::ScatterElements, attrs, &[self.cast(dtype), indices, updates.cast(dtype)])
            .cast(self.dtype())
    }

    pub fn scatter_nd(self, indices: Val, updates: Val, reduction: &'static str) -> Val {
        emit(Op::ScatterND, attrs!(reduction = reduction), &[self, indices, updates])
    }

    /// Replaces the indices `start`, `start + step` and so on of `axis` by `part`. They must all
    /// exist.
    pub fn with_slice(self, axis: i64, start: Dim, step: i64, part: Val) -> Val {
        let count = part.size(axis);
        if step == 1 {
            let after = self.narrow(axis, start + count, self.size(axis) - start - count);
            return Val::concat(&[self.narrow(axis, 0, start), part, after], axis)
                .assume_shape(&self.shape());
        }
        let indices = (part.positions(axis) * step + start).expand(&part.shape());
        self.scatter_elements(axis, indices, part, "none")
    }

    /// The coordinates of the elements that are not zero, one row per axis. The rank must be at
    /// least 1.
    pub fn non_zero(self) -> Val {
        self.cast(DType::Bool).unary(Op::NonZero)
    }
}
