//! Powers and exponentials of matrices.

use super::lu::inverse;
use super::matrix::{Matrix, iterate};
use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::linalg_matrix_power", "aten::matrix_power")]
    #[with(Same)]
    fn matrix_power(a: Parts, n: i64) -> Parts {
        let base = Matrix(if n < 0 { inverse(a) } else { a });
        let count = n.unsigned_abs();
        let size = a.re.size(-1);
        let Some(bits) = count.checked_ilog2() else { return base.identity(size, size).0 };
        let step = |power: Matrix, bit: u32| {
            if count >> bit & 1 == 1 { power.times(power).times(base) } else { power.times(power) }
        };
        (0..bits).rev().fold(base, step).0
    }

    /// Halves each matrix until its norm is at most 1, sums the series, and squares the result as
    /// often.
    #[lowers("aten::linalg_matrix_exp", "aten::matrix_exp")]
    fn matrix_exp(a: Parts) -> Result<Parts> {
        ensure!(
            !a.re.dtype().is_half(),
            Unsupported,
            "PyTorch gives NaN for 16-bit floats. Cast the matrix to float32"
        );
        if a.re.numel() == 0 {
            return Ok(a);
        }
        let (a, size) = (Matrix(a), a.re.size(-1));
        let norm = a.magnitude().sum(&[-2], true).amax(&[-1], true);
        let halvings = (norm.fill_where(norm.is_nan(), 1.0).clip(1.0, 1e38).log()
            / std::f64::consts::LN_2)
            .ceil();
        let small = a * norm.scalar(0.5).pow(halvings).into();
        let identity = a.identity(size, size);
        let terms = if norm.dtype() == DType::F64 { 18 } else { 11 };
        let series = (1..=terms).rev().fold(identity, |rest, term| {
            identity + small.times(rest) * a.number(1.0 / f64::from(term))
        });
        let most = halvings.amax(&halvings.all_axes(), false).cast(DType::I64).item_as_size();
        Ok(iterate(most, &[series], &|done, state| {
            vec![state[0].replace(halvings.greater(done), state[0].times(state[0]))]
        })[0]
            .0)
    }

    #[lowers("aten::matrix_exp_backward")]
    #[with(Float)]
    fn matrix_exp_backward(a: Parts, grad: Parts) -> Result<Parts> {
        let (a, size) = (Matrix(a).adjoint().0, a.re.size(-1));
        let block = a.zip(grad, |a, grad| {
            Val::concat(&[Val::concat(&[a, grad], -1), a.pad_axis(-1, size, 0, 0.0)], -2)
        });
        Ok(matrix_exp(block)?.map(|x| x.narrow(-2, 0, size).narrow(-1, size, size)))
    }
);
