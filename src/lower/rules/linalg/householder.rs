//! QR factorisation by Householder reflections, with LAPACK's signs.

use super::matrix::{Matrix, iterate};
use crate::lower::rules::prelude::*;

/// Applies `1 - tau v vᵀ`, where `v` is `column` below row `at`, 1 in it, and 0 above it.
fn reflect(x: Val, column: Val, tau: Val, at: Dim) -> Val {
    let rows = column.positions(-2);
    let v = rows.greater(at).choose(column, rows.equal(at).cast(x.dtype()));
    x - tau * v * v.transposed().matmul(x)
}

/// Applies the product of the reflections, or its transpose, to `x`.
fn reflect_all(x: Matrix, reflections: Val, taus: Val, transposed: bool) -> Val {
    let count = taus.size(-1);
    let state = iterate(count, &[x], &|number, state| {
        let at = if transposed { number } else { count - 1 - number };
        let [column, tau] =
            [reflections, taus.unsqueeze(-2)].map(|x| Matrix::from(x).column(at).0.re);
        vec![reflect(state[0].0.re, column, tau, at).into()]
    });
    state[0].0.re
}

/// Q with so many columns, and R with as many rows.
pub fn factorise(a: Val, columns: Dim) -> (Val, Val) {
    let (packed, taus) = geqrf(a);
    let q = reflect_all(Matrix::from(a).identity(a.size(-2), columns), packed, taus, false);
    (q, packed.narrow(-2, 0, columns).triangle(true, 0))
}

rules!(
    #[lowers("aten::geqrf")]
    #[with(Float)]
    fn geqrf(a: Val) -> (Val, Val) {
        let a = Matrix::from(a);
        let taus = Val::full(&[a.batch(), vec![1.into(), a.order()]].concat(), 0.0, a.0.re.dtype());
        let state = iterate(a.order(), &[a, taus.into()], &|at, state| {
            let (a, taus, (rows, columns)) = (state[0].0.re, state[1].0.re, state[0].grid());
            let column = state[0].column(at).0.re;
            let top = state[0].column(at).row(at).0.re;
            // Scaled, so that squares neither overflow nor vanish.
            let tail = column.fill_where(rows.less_equal(at), 0.0).abs();
            let largest = tail.amax(&[-2], true).maximum(top.abs());
            let is_done = tail.amax(&[-2], true).equal(0.0);
            let length = ((tail / largest).square().sum(&[-2], true) + (top / largest).square())
                .sqrt()
                * largest;
            let new_top = is_done.choose(top, top.less(0.0).choose(length, -length));
            let tau = ((new_top - top) / new_top).fill_where(is_done, 0.0);
            let v = (column / (top - new_top)).fill_where(is_done, 0.0);
            let finished = rows.greater(at).choose(v, column.fill_where(rows.equal(at), new_top));
            let a = a
                .fill_where(columns.greater(at), reflect(a, v, tau, at))
                .fill_where(columns.equal(at), finished);
            vec![a.into(), taus.fill_where(taus.positions(-1).equal(at), tau).into()]
        });
        (state[0].0.re, state[1].0.re.squeeze(-2))
    }

    #[lowers("aten::linalg_householder_product", "aten::orgqr")]
    #[with(Float)]
    fn householder_product(reflections: Val, taus: Val) -> Val {
        reflect_all(
            Matrix::from(reflections).identity(reflections.size(-2), reflections.size(-1)),
            reflections,
            taus,
            false,
        )
    }

    #[lowers("aten::ormqr")]
    #[with(Float)]
    fn ormqr(reflections: Val, taus: Val, x: Val, left: bool, transpose: bool) -> Val {
        Matrix::from(reflect_all(
            Matrix::from(x).adjoint_if(!left),
            reflections,
            taus,
            transpose == left,
        ))
        .adjoint_if(!left)
        .0
        .re
    }

    #[lowers("aten::linalg_qr")]
    #[with(Float)]
    fn qr(a: Val, mode: Text) -> Result<(Val, Val)> {
        let order = Matrix::from(a).order();
        Ok(match &*mode {
            "reduced" => factorise(a, order),
            "complete" => factorise(a, a.size(-2)),
            "r" => (Val::numbers(&[], a.dtype()), factorise(a, order).1),
            _ => bail!(Unsupported, "the mode {mode:?} is not supported"),
        })
    }
);
