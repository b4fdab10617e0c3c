//! Triangular systems, and Cholesky's factorisation.

use super::matrix::{Matrix, first_failure, iterate};
use crate::lower::rules::prelude::*;

/// Solves `a x = b`, reading one triangle of `a`.
pub fn substitute(a: Matrix, b: Matrix, upper: bool, has_unit_diagonal: bool) -> Matrix {
    iterate(a.size(-1), &[b.batched_like(a)], &|number, state| {
        let b = state[0];
        let at = if upper { a.size(-1) - 1 - number } else { number };
        let rows = b.grid().0;
        let column = a.column(at);
        let solved = if has_unit_diagonal { b.row(at) } else { b.row(at) / column.row(at) };
        let is_open = if upper { rows.less(at) } else { rows.greater(at) };
        vec![b.replace(is_open, b - column * solved).replace(rows.equal(at), solved)]
    })[0]
}

/// The lower factor, from the lower triangle.
fn lower_factor(a: Matrix) -> Matrix {
    let factor = iterate(a.size(-1), &[a], &|at, state| {
        let a = state[0];
        let columns = state[0].grid().1;
        let column = a.column(at) / a.column(at).row(at).0.re.sqrt().into();
        vec![
            a.replace(columns.greater(at), a - column * column.adjoint())
                .replace(columns.equal(at), column),
        ]
    });
    factor[0].triangle(false, 0)
}

rules!(
    #[lowers("aten::linalg_solve_triangular")]
    #[with(Float)]
    fn solve_triangular(a: Parts, b: Parts, upper: bool, left: bool, unitriangular: bool) -> Parts {
        let [a, b] = [a, b].map(|x| Matrix(x).adjoint_if(!left));
        substitute(a, b, upper == left, unitriangular).adjoint_if(!left).0
    }

    #[lowers("aten::triangular_solve")]
    #[with(Float)]
    fn triangular_solve(
        b: Parts,
        a: Parts,
        upper: bool,
        transpose: bool,
        unitriangular: bool,
    ) -> (Parts, Parts) {
        let a = Matrix(a);
        let b = Matrix(b);
        (
            substitute(
                if transpose { a.transposed() } else { a },
                b,
                upper != transpose,
                unitriangular,
            )
            .0,
            a.batched_like(b).0,
        )
    }

    #[lowers("aten::linalg_cholesky")]
    #[with(Float)]
    fn cholesky(a: Parts, upper: bool) -> Parts {
        lower_factor(Matrix(a).adjoint_if(upper)).adjoint_if(upper).0
    }

    #[lowers("aten::linalg_cholesky_ex")]
    #[with(Float)]
    fn cholesky_with_status(a: Parts, upper: bool, _check_errors: bool) -> (Parts, Val) {
        let factor = cholesky(a, upper);
        (factor, first_failure(!Matrix(factor).diagonal().0.re.greater(0.0)))
    }

    #[lowers("aten::cholesky_solve")]
    #[with(Float)]
    fn cholesky_solve(b: Parts, factor: Parts, upper: bool) -> Parts {
        let lower = Matrix(factor).adjoint_if(upper);
        substitute(lower.adjoint(), substitute(lower, Matrix(b), false, false), true, false).0
    }

    #[lowers("aten::cholesky_inverse")]
    #[with(Float)]
    fn cholesky_inverse(factor: Parts, upper: bool) -> Parts {
        let size = factor.re.size(-1);
        cholesky_solve(Matrix(factor).identity(size, size).0, factor, upper)
    }
);
