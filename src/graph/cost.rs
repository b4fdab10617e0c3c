//! How much arithmetic a node is.

use super::{Attrs, Dim, Fact, Op};

/// Those of a product, a convolution or a recurrent layer. Other operators count as none.
pub fn multiply_adds(op: Op, attrs: &Attrs, inputs: &[Option<&Fact>], result: &Fact) -> Dim {
    let shape = |position: usize| inputs.get(position).copied().flatten().map_or(&[][..], |fact| &fact.shape);
    let without_first = |position| Dim::product(shape(position).get(1..).unwrap_or_default());
    match op {
        Op::Gemm if attrs.flag("transA") => result.len() * shape(0).first().copied().unwrap_or(0.into()),
        Op::MatMul | Op::Gemm => result.len() * shape(0).last().copied().unwrap_or(0.into()),
        Op::Conv => result.len() * without_first(1),
        Op::ConvTranspose => Dim::product(shape(0)) * without_first(1),
        Op::RNN | Op::GRU | Op::LSTM => {
            Dim::product(shape(0).get(..2).unwrap_or_default()) * (Dim::product(shape(1)) + Dim::product(shape(2)))
        }
        _ => 0.into(),
    }
}
