//! LU factorisation with partial pivoting, and what follows from it: solutions, inverses and
//! determinants.

use super::matrix::{Matrix, first_failure, iterate};
use super::triangular::substitute;
use crate::lower::rules::arrange::strided::is_contiguous;
use crate::lower::rules::prelude::*;

#[derive(Clone, Copy)]
struct Factors {
    /// L below the diagonal, and U on and above it.
    packed: Matrix,
    /// The row that each row was swapped with, in turn, as a column.
    swaps: Val,
    /// The row of the original that each row comes from, as a column.
    order: Val,
}

fn swap_order(rows: Val, a: Dim, b: Val) -> Val {
    rows.equal(a).choose(b, rows.equal(b).choose(rows.scalar(a), rows))
}

fn row_numbers(batch: Vec<Dim>, count: Dim) -> Val {
    Val::iota(count).unsqueeze(1).expand(&[batch, vec![count, 1.into()]].concat())
}

impl Factors {
    /// PyTorch factors the transpose of a contiguous real matrix, and its gradients rely on that.
    fn for_determinant(a: Tensor) -> Factors {
        let is_turned = !a.scalar_type().complex && is_contiguous(a.clone(), None);
        Factors::of(Matrix(a.parts()).adjoint_if(is_turned))
    }

    fn of(a: Matrix) -> Factors {
        let start = [
            a,
            row_numbers(a.batch(), a.order()).into(),
            row_numbers(a.batch(), a.size(-2)).into(),
        ];
        let state = iterate(a.order(), &start, &|at, state| {
            let (&[a, swaps, order], (rows, columns)) =
                (&[state[0], state[1], state[2]], state[0].grid());
            // LAPACK ranks complex pivots by the sum of their parts.
            let Parts { re, im } = a.column(at).0.map(Val::abs);
            let best = im.map_or(re, |im| re + im).fill_where(rows.less(at), -1.0).argmax(-2, true);
            let swapped = swap_order(rows, at, best);
            let a = a.reorder_rows(swapped);
            let pivot = a.column(at).row(at);
            let is_below = rows.greater(at);
            let factors = a.column(at) / pivot.replace(pivot.magnitude().equal(0.0), a.number(1.0));
            let a = a
                .replace(is_below & columns.greater(at), a - factors * a.row(at))
                .replace(is_below & columns.equal(at), factors);
            vec![
                a,
                swaps.replace(swaps.grid().0.equal(at), best.into()),
                order.reorder_rows(swapped),
            ]
        });
        Factors { packed: state[0], swaps: state[1].0.re, order: state[2].0.re }
    }

    /// From LAPACK's form, whose pivots count from 1.
    fn given(packed: Matrix, pivots: Val) -> Factors {
        let swaps = (pivots.cast(DType::I64) - 1).unsqueeze(-1);
        let start = row_numbers(pivots.sizes_before(-1), packed.size(-2)).into();
        let order = iterate(pivots.size(-1), &[start], &|at, state| {
            vec![state[0].reorder_rows(swap_order(
                state[0].grid().0,
                at,
                Matrix::from(swaps).row(at).0.re,
            ))]
        });
        Factors { packed, swaps, order: order[0].0.re }
    }

    fn pivots(self) -> Val {
        (self.swaps.squeeze(-1) + 1).cast(DType::I32)
    }

    fn status(self) -> Val {
        first_failure(self.packed.diagonal().magnitude().equal(0.0))
    }

    fn permutation(self) -> Matrix {
        let ones = self.packed.grid().0.equal(self.order.transposed());
        Matrix(Parts::from(ones).cast(self.packed.0.scalar_type()))
    }

    fn unpacked(self) -> [Parts; 3] {
        let packed = self.packed;
        let rows = self.packed.size(-2);
        let order = self.packed.order();
        let lower = packed.corner(rows, order).triangle(false, -1) + packed.identity(rows, order);
        [self.permutation().0, lower.0, packed.corner(order, packed.size(-1)).triangle(true, 0).0]
    }

    /// Solves `a x = b`, or that for the adjoint of `a`.
    fn solve(self, b: Matrix, adjoint: bool) -> Matrix {
        let packed = self.packed.adjoint_if(adjoint);
        let b = b.batched_like(self.packed);
        let b = if adjoint { b } else { b.reorder_rows(self.order) };
        let x = substitute(packed, substitute(packed, b, false, !adjoint), true, adjoint);
        if adjoint { self.permutation().times(x) } else { x }
    }

    /// The product of `terms` along their last axis, with the sign of the permutation.
    fn signed_product(self, terms: Matrix) -> Matrix {
        let is_swapped = self.swaps.not_equal(self.swaps.positions(-2)).squeeze(-1);
        let terms = terms * terms.number(1.0).replace(is_swapped, terms.number(-1.0));
        if terms.0.im.is_none() {
            return terms.map(&|x| x.prod(&[-1], false));
        }
        let one = Parts::from(Val::full(&self.packed.batch(), 1.0, DType::F32))
            .cast(terms.0.scalar_type());
        iterate(terms.size(-1), &[Matrix(one)], &|at, state| {
            vec![state[0] * terms.map(&|x| x.select(-1, at))]
        })[0]
    }
}

rules!(
    #[lowers("aten::linalg_lu_factor")]
    #[with(Float)]
    fn lu_factor(a: Parts) -> (Parts, Val) {
        let factors = Factors::of(Matrix(a));
        (factors.packed.0, factors.pivots())
    }

    #[lowers("aten::linalg_lu_factor_ex", "aten::_lu_with_info")]
    #[with(Float)]
    fn lu_factor_with_status(a: Parts, _check_errors: bool) -> (Parts, Val, Val) {
        let factors = Factors::of(Matrix(a));
        (factors.packed.0, factors.pivots(), factors.status())
    }

    #[lowers("aten::linalg_lu")]
    #[with(Float)]
    fn lu(a: Parts) -> Vec<Parts> {
        Factors::of(Matrix(a)).unpacked().into()
    }

    #[lowers("aten::lu_unpack")]
    fn lu_unpack(
        packed: Parts,
        pivots: AsIs,
        unpack_data: bool,
        unpack_pivots: bool,
    ) -> Vec<Parts> {
        let wanted = Factors::given(Matrix(packed), pivots).unpacked().into_iter().zip([
            unpack_pivots,
            unpack_data,
            unpack_data,
        ]);
        wanted
            .map(
                |(x, is_wanted)| {
                    if is_wanted { x } else { x.map(|x| Val::numbers(&[], x.dtype())) }
                },
            )
            .collect()
    }

    #[lowers("aten::linalg_lu_solve")]
    #[with(Float)]
    fn lu_solve(packed: Parts, pivots: AsIs, b: Parts, left: bool, adjoint: bool) -> Parts {
        Factors::given(Matrix(packed), pivots)
            .solve(Matrix(b).adjoint_if(!left), adjoint == left)
            .adjoint_if(!left)
            .0
    }

    #[lowers("aten::lu_solve")]
    #[with(Float)]
    fn older_lu_solve(b: Parts, packed: Parts, pivots: AsIs) -> Parts {
        lu_solve(packed, pivots, b, true, false)
    }

    #[lowers("aten::_linalg_solve_ex")]
    #[with(Float)]
    fn solve_with_factors(
        a: Parts,
        b: Parts,
        left: bool,
        _check_errors: bool,
    ) -> (Parts, Parts, Val, Val) {
        let factors = Factors::of(Matrix(a));
        let is_vector = b.re.rank() == 1 || b.re.shape() == a.re.sizes_before(-1);
        let b = Matrix(if is_vector { b.map(|x| x.unsqueeze(-1)) } else { b });
        let x = factors.solve(b.adjoint_if(!left), !left).adjoint_if(!left).0;
        (
            if is_vector { x.map(|x| x.squeeze(-1)) } else { x },
            factors.packed.0,
            factors.pivots(),
            factors.status(),
        )
    }

    #[lowers("aten::linalg_solve_ex")]
    #[with(Float)]
    fn solve_with_status(a: Parts, b: Parts, left: bool, _check_errors: bool) -> (Parts, Val) {
        let (x, _, _, status) = solve_with_factors(a, b, left, false);
        (x, status)
    }

    #[lowers("aten::linalg_solve")]
    #[with(Float)]
    fn solve(a: Parts, b: Parts, left: bool) -> Parts {
        solve_with_factors(a, b, left, false).0
    }

    #[lowers("aten::linalg_inv_ex")]
    #[with(Float)]
    fn inverse_with_status(a: Parts, _check_errors: bool) -> (Parts, Val) {
        let factors = Factors::of(Matrix(a));
        let size = a.re.size(-1);
        (factors.solve(Matrix(a).identity(size, size), false).0, factors.status())
    }

    #[lowers("aten::linalg_inv", "aten::inverse")]
    #[with(Float)]
    pub fn inverse(a: Parts) -> Parts {
        inverse_with_status(a, false).0
    }

    #[lowers("aten::linalg_tensorinv")]
    #[with(Float)]
    fn tensor_inverse(x: Parts, ind: i64) -> Parts {
        let before = x.re.sizes_before(ind);
        let after = x.re.sizes_from(ind);
        let square = x.map(|x| x.reshape(&[Dim::product(&before), Dim::product(&after)]));
        inverse(square).map(|x| x.reshape(&[&after[..], &before].concat()))
    }

    #[lowers("aten::linalg_tensorsolve")]
    #[with(Float)]
    fn tensor_solve(a: Parts, b: Parts, dims: Vec<Axis>) -> Parts {
        let order: Vec<i64> =
            a.re.all_axes()
                .into_iter()
                .filter(|axis| !dims.contains(axis))
                .chain(dims.clone())
                .collect();
        let a = a.map(|x| x.permute(&order));
        let count = b.re.numel();
        solve(a.map(|x| x.reshape(&[count, count])), b.map(Val::ravel), true)
            .map(|x| x.reshape(&a.re.sizes_from(b.re.rank())))
    }

    #[lowers("aten::_linalg_det")]
    fn det_with_factors(a: Tensor) -> (Parts, Parts, Val) {
        let factors = Factors::for_determinant(a);
        (factors.signed_product(factors.packed.diagonal()).0, factors.packed.0, factors.pivots())
    }

    #[lowers("aten::linalg_det", "aten::det")]
    #[with(Float)]
    fn det(a: Parts) -> Parts {
        let factors = Factors::of(Matrix(a));
        factors.signed_product(factors.packed.diagonal()).0
    }

    #[lowers("aten::_linalg_slogdet")]
    fn slogdet_with_factors(a: Tensor) -> (Parts, Val, Parts, Val) {
        let factors = Factors::for_determinant(a);
        let diagonal = factors.packed.diagonal();
        let sizes = factors.packed.diagonal().magnitude();
        let sign =
            factors.signed_product(diagonal / sizes.fill_where(sizes.equal(0.0), 1.0).into());
        (sign.0, sizes.log().sum(&[-1], false), factors.packed.0, factors.pivots())
    }

    #[lowers("aten::linalg_slogdet", "aten::slogdet")]
    #[with(Float)]
    fn slogdet(a: Parts) -> (Parts, Val) {
        let (sign, logarithm, ..) = slogdet_with_factors(Tensor::new(a));
        (sign, logarithm)
    }

    #[lowers("aten::logdet")]
    #[with(Float)]
    fn logdet(a: Val) -> Val {
        let (sign, logarithm) = slogdet(a.into());
        logarithm.fill_where(sign.re.less(0.0), f64::NAN)
    }
);
