//! Products of vectors and matrices.

use super::matrix::Matrix;
use crate::lower::bytes::product_of_bytes;
use crate::lower::rules::prelude::*;

/// With a `beta` of 0 the addend is not read, so a NaN in it does not spread.
fn blend(addend: Parts, product: Matrix, beta: Scalar, alpha: Scalar) -> Parts {
    let product = product.map(&|x| x * alpha);
    if beta.is(0.0) { product.0 } else { (product + Matrix(addend).map(&|x| x * beta)).0 }
}

/// Bools multiply as `and`, and add as `or`.
fn through_integers<const N: usize>(
    operands: [Parts; N],
    compute: impl FnOnce([Parts; N]) -> Parts,
) -> Parts {
    if operands[0].re.dtype() != DType::Bool {
        return compute(operands);
    }
    compute(operands.map(|x| x.map(|x| x.cast(DType::I32)))).map(|x| x.cast(DType::Bool))
}

rules!(
    #[lowers(
        "aten::matmul",
        "aten::mm",
        "aten::bmm",
        "aten::mv",
        "aten::dot",
        "aten::linalg_matmul"
    )]
    #[with(Same)]
    fn any_matmul(a: Parts, b: Parts) -> Parts {
        Matrix(a).times(Matrix(b)).0
    }

    #[lowers("aten::_int_mm")]
    fn integer_matmul(a: AsIs, b: AsIs) -> Val {
        if a.numel() == 0 || b.numel() == 0 {
            return matmul(a.cast(DType::I32), b.cast(DType::I32));
        }
        product_of_bytes(a, b)
    }

    #[lowers("aten::linalg_multi_dot", "aten::chain_matmul")]
    #[with(Same)]
    fn multi_dot(tensors: Vec<Parts>) -> Option<Parts> {
        tensors.into_iter().reduce(any_matmul)
    }

    /// Gemm takes the weight as it is stored, so it is never transposed, and a tied one is stored
    /// once.
    #[lowers("aten::linear")]
    #[with(Same)]
    pub fn linear(x: Val, weight: Val, bias: Option<Val>) -> Val {
        if weight.rank() != 2
            || !x.dtype().is_float()
            || x.numel() == 0
            || weight.numel() == 0
            || bias.is_some_and(|bias| bias.rank() > 1)
        {
            let product = matmul(x, if weight.rank() == 2 { weight.transposed() } else { weight });
            return bias.map_or(product, |bias| product + bias);
        }
        let rows = x.reshape(&[Dim::product(&x.sizes_before(-1)), x.size(-1)]);
        let product =
            emit_many(Op::Gemm, attrs!(transB = true), &[Some(rows), Some(weight), bias], 1)[0];
        product.reshape(&x.shape_with(-1, &[weight.size(0)]))
    }

    #[lowers("aten::linear")]
    #[with(Same)]
    fn complex_linear(x: Complex, weight: Complex, bias: Option<Complex>) -> Complex {
        let product = x.bilinear(weight, |x, weight| linear(x, weight, None));
        bias.map_or(product, |bias| product + bias)
    }

    #[lowers("aten::_weight_int8pack_mm")]
    fn linear_of_bytes(x: Val, weight: AsIs, scales: Val) -> Val {
        linear(x, weight.cast(x.dtype()), None) * scales
    }

    #[lowers("aten::addmm", "aten::baddbmm", "aten::addmv")]
    #[with(Same)]
    fn addmm(addend: Parts, a: Parts, b: Parts, beta: Scalar, alpha: Scalar) -> Parts {
        let is_plain =
            a.im.is_none() && a.re.dtype().is_float() && a.re.numel() != 0 && b.re.numel() != 0;
        if is_plain && b.re.rank() == 2 && alpha.is(1.0) && beta.is(1.0) {
            let stored = b.re.input_of(Op::Transpose);
            return emit(
                Op::Gemm,
                attrs!(transB = stored.is_some()),
                &[a.re, stored.unwrap_or(b.re), addend.re],
            )
            .into();
        }
        blend(addend, Matrix(a).times(Matrix(b)), beta, alpha)
    }

    #[lowers("aten::_addmm_activation")]
    #[with(Same)]
    fn addmm_activation(
        addend: Val,
        a: Val,
        b: Val,
        beta: Scalar,
        alpha: Scalar,
        use_gelu: bool,
    ) -> Val {
        addmm(addend.into(), a.into(), b.into(), beta, alpha).re.unary(if use_gelu {
            Op::Gelu
        } else {
            Op::Relu
        })
    }

    #[lowers("aten::addbmm")]
    #[with(Common)]
    fn addbmm(addend: Parts, a: Parts, b: Parts, beta: Scalar, alpha: Scalar) -> Parts {
        blend(addend, Matrix(a).times(Matrix(b)).map(&|x| x.sum(&[0], false)), beta, alpha)
    }

    #[lowers("aten::outer", "aten::ger")]
    #[with(Same)]
    fn outer(a: Parts, b: Parts) -> Parts {
        through_integers([a, b], |[a, b]| (Matrix(a).map(&|x| x.unsqueeze(1)) * Matrix(b)).0)
    }

    #[lowers("aten::addr")]
    #[with(Common)]
    fn addr(addend: Parts, a: Parts, b: Parts, beta: Scalar, alpha: Scalar) -> Parts {
        through_integers([addend, a, b], |[addend, a, b]| {
            blend(addend, Matrix(outer(a, b)), beta, alpha)
        })
    }

    #[lowers("aten::vdot", "aten::linalg_vecdot")]
    #[with(Common)]
    fn vecdot(a: Parts, b: Parts, dim: Option<i64>) -> Parts {
        (Matrix(a.conj()) * Matrix(b)).0.map(|x| x.with_rank(1).sum(&[dim.unwrap_or(-1)], false))
    }

    #[lowers("aten::kron")]
    #[with(Same)]
    fn kron(a: Parts, b: Parts) -> Parts {
        let rank = a.re.rank().max(b.re.rank());
        let [a, b] = [a, b].map(|x| x.map(|x| x.with_rank(rank)));
        let shape: Vec<Dim> = (0..rank).map(|axis| a.re.size(axis) * b.re.size(axis)).collect();
        let spread = |x: Parts, gap: i64| {
            Matrix(x).map(&|x| {
                x.unsqueeze_axes(&(0..rank).map(|axis| 2 * axis + gap).collect::<Vec<_>>())
            })
        };
        through_integers([a, b], |[a, b]| {
            (spread(a, 1) * spread(b, 0)).0.map(|x| x.reshape(&shape))
        })
    }

    #[lowers("aten::linalg_cross", "aten::cross")]
    #[with(Common)]
    fn cross(a: Parts, b: Parts, dim: Option<Axis>) -> Result<Parts> {
        let first_of_three = a.re.shape().iter().position(|size| size.equals(3) != Some(false));
        let Some(axis) =
            dim.or(first_of_three.map(|axis| axis as i64).filter(|&axis| a.re.size(axis) == 3))
        else {
            bail!(Unsupported, "the axis depends on the sizes of the input. Pass dim");
        };
        let rolled = |x: Parts, by: i64| {
            Matrix(x).map(&|x| x.gather(axis, Val::ints(&[by, (by + 1) % 3, (by + 2) % 3])))
        };
        Ok((rolled(a, 1) * rolled(b, 2) - rolled(a, 2) * rolled(b, 1)).0)
    }
);

pub fn matmul(a: Val, b: Val) -> Val {
    any_matmul(a.into(), b.into()).re
}
