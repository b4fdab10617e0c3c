//! Matrix products.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::matmul", "aten::mm", "aten::bmm", "aten::mv", "aten::dot", "aten::linalg_matmul")]
    #[with(Same)]
    pub fn matmul(a: Val, b: Val) -> Val {
        a.matmul(b)
    }

    /// Gemm takes the weight as it is stored, so it is never transposed, and a tied one is stored once.
    #[lowers("aten::linear")]
    #[with(Same)]
    pub fn linear(x: Val, weight: Val, bias: Option<Val>) -> Val {
        if weight.rank() != 2 || !x.dtype().is_float() || x.size(-1) == 0 || bias.is_some_and(|bias| bias.rank() > 1) {
            let product = x.matmul(if weight.rank() == 2 { weight.transposed() } else { weight });
            return bias.map_or(product, |bias| product + bias);
        }
        let rows = x.reshape(&[Dim::product(&x.sizes_before(-1)), x.size(-1)]);
        let product = emit_many(Op::Gemm, attrs!(transB = true), &[Some(rows), Some(weight), bias], 1)[0];
        product.reshape(&x.shape_with(-1, &[weight.size(0)]))
    }

    /// With a `beta` of 0 the addend is not read, so a NaN in it does not spread.
    #[lowers("aten::addmm", "aten::baddbmm", "aten::addmv")]
    #[with(Same)]
    pub fn addmm(addend: Val, a: Val, b: Val, beta: Scalar, alpha: Scalar) -> Val {
        if b.rank() == 2 && a.dtype().is_float() && a.size(-1) != 0 && alpha.is(1.0) && beta.is(1.0) {
            let stored = b.input_of(Op::Transpose);
            return emit(Op::Gemm, attrs!(transB = stored.is_some()), &[a, stored.unwrap_or(b), addend]);
        }
        let product = a.matmul(b) * alpha;
        if beta.is(0.0) { product } else { product + addend * beta }
    }
);
