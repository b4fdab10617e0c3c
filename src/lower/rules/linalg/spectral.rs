//! Singular values and symmetric eigenvalues by Jacobi's rotations, and what follows from them.

use super::householder::factorise;
use super::matrix::Matrix;
use crate::build::{Iteration, Loop};
use crate::lower::rules::prelude::*;

/// Convergence is quadratic, and takes about ten sweeps.
const MAX_SWEEPS: i64 = 40;

fn product(a: Val, b: Val) -> Val {
    Matrix::from(a).times(b.into()).0.re
}

/// One round of rotations, of each column with its partner. Also tells whether any pair was far
/// from orthogonal.
fn rotate(stacked: Val, height: Dim, round: Val) -> (Val, Val) {
    let columns = stacked.positions(-1);
    let width = stacked.size(-1);
    let epsilon = stacked.dtype().epsilon();
    // In `width` rounds, each pair meets once.
    let partners = (round + width - columns).modulo(width);
    let others = stacked.gather(-1, partners);
    let [own, other] = [stacked, others].map(|x| x.narrow(-2, 0, height));
    let lengths = own.square().sum(&[-2], true);
    let overlap = (own * other).sum(&[-2], true);
    let other_lengths = lengths.gather(-1, partners);
    let exceeds = |limit: f64| {
        let is_noise = lengths.minimum(other_lengths).less(epsilon.powi(4));
        overlap.abs().greater(lengths.sqrt() * other_lengths.sqrt() * limit)
            & columns.not_equal(partners)
            & !is_noise
    };
    let ratio = (other_lengths - lengths) / (overlap * 2.0);
    let is_positive = ratio.greater(0.0) | (ratio.equal(0.0) & columns.less(partners));
    let size = (ratio.abs() + (ratio.square() + 1.0).sqrt()).reciprocal();
    let tangent = is_positive.choose(size, -size).fill_where(!exceeds(epsilon), 0.0);
    let rotated = (stacked - tangent * others) / (tangent.square() + 1.0).sqrt();
    (rotated, exceeds(epsilon * 64.0).any(&stacked.all_axes(), false))
}

/// An orthogonal `v` that makes the columns of `a v` orthogonal, and that product.
fn orthogonalise(a: Val) -> (Val, Val) {
    let height = a.size(-2);
    let width = a.size(-1);
    let identity = Matrix::from(a).identity(width, width).0.re;
    if a.numel() == 0 || width == 1 {
        return (identity, a);
    }
    let largest = a.abs().amax(&[-2, -1], true);
    let scale = largest.fill_where(largest.equal(0.0), 1.0);
    let carried = vec![Val::concat(&[a / scale, identity], -2), 0.to_val(DType::I64)];
    let sweeps =
        Loop { trips: Some((width * MAX_SWEEPS).to_val(DType::I64)), carried, ..Loop::default() };
    let state = sweeps.build(|round, _, state| {
        let (stacked, is_far) = rotate(state[0], height, round);
        let quiet_rounds = (state[1] + 1).fill_where(is_far, 0);
        Iteration {
            condition: Some(quiet_rounds.less(width)),
            carried: vec![stacked, quiet_rounds],
            scanned: Vec::new(),
        }
    });
    (state[0].narrow(-2, height, width), state[0].narrow(-2, 0, height) * scale)
}

/// Sorts `values`, and the columns of each matrix with them.
fn sorted<const N: usize>(values: Val, matrices: [Val; N], descends: bool) -> (Val, [Val; N]) {
    if values.numel() == 0 {
        return (values, matrices);
    }
    let (values, order) = values.topk(values.size(-1), -1, descends);
    (values, matrices.map(|x| x.gather_elements(-1, order.unsqueeze(-2).expand(&x.shape()))))
}

/// U, S and V. It works whatever the shape, but a wide matrix is quicker transposed.
fn decompose(a: Val, is_full: bool) -> (Val, Val, Val) {
    let height = a.size(-2);
    let width = a.size(-1);
    let order = Matrix::from(a).order();
    if height.is_at_least(width) == Some(false) {
        let (v, s, u) = decompose(a.transposed(), is_full);
        return (u, s, v);
    }
    let (v, columns) = orthogonalise(a);
    let largest = columns.abs().amax(&[-2], true).maximum(f64::from(f32::MIN_POSITIVE));
    let (s, [v, columns]) = sorted(
        ((columns / largest).square().sum(&[-2], true).sqrt() * largest).squeeze(-2),
        [v, columns],
        true,
    );
    // Dividing by the lengths would fail where one is 0.
    let (q, r) = factorise(columns, if is_full { height } else { order });
    let signs = a.scalar(1.0).fill_where(Matrix::from(r).diagonal().0.re.less(0.0), -1.0);
    let u = q * signs.pad_axis(-1, 0, q.size(-1) - signs.size(-1), 1.0).unsqueeze(-2);
    (u, s.narrow(-1, 0, order), if is_full { v } else { v.narrow(-1, 0, order) })
}

fn symmetric(a: Val, from_upper: bool) -> Val {
    let lower = if from_upper { a.transposed() } else { a };
    lower.triangle(false, 0) + lower.triangle(false, -1).transposed()
}

/// Which singular values count. The default `rtol` holds only without a positive `atol`.
fn significant(a: Val, s: Val, atol: Option<Val>, rtol: Option<Val>) -> Val {
    let atol = atol.map_or(a.scalar(0.0), |atol| atol.cast(a.dtype()));
    let default = a.scalar(a.size(-2).at_least(a.size(-1))) * a.dtype().epsilon();
    let rtol = rtol
        .map_or_else(|| default.fill_where(atol.greater(0.0), 0.0), |rtol| rtol.cast(a.dtype()));
    s.greater(atol.unsqueeze(-1).maximum(rtol.unsqueeze(-1) * s.slice(-1, 0, 1, 1)))
}

fn empty(dtype: DType) -> Val {
    Val::numbers(&[], dtype)
}

rules!(
    #[lowers("aten::linalg_svd", "prims::svd")]
    #[with(Float)]
    fn svd(a: Val, full_matrices: bool) -> (Val, Val, Val) {
        let (u, s, v) = decompose(a, full_matrices);
        (u, s, v.transposed())
    }

    #[lowers("aten::_linalg_svd")]
    #[with(Float)]
    fn svd_on_request(a: Val, full_matrices: bool, compute_uv: bool) -> (Val, Val, Val) {
        if compute_uv {
            svd(a, full_matrices)
        } else {
            (empty(a.dtype()), singular_values(a), empty(a.dtype()))
        }
    }

    #[lowers("aten::svd")]
    #[with(Float)]
    fn older_svd(a: Val, some: bool, compute_uv: bool) -> (Val, Val, Val) {
        let (u, s, v) = decompose(a, !some || !compute_uv);
        if compute_uv { (u, s, v) } else { (u.full_like(0.0), s, v.full_like(0.0)) }
    }

    #[lowers("aten::linalg_svdvals")]
    #[with(Float)]
    pub fn singular_values(a: Val) -> Val {
        decompose(a, false).1
    }

    #[lowers("aten::linalg_eigh")]
    #[with(Float)]
    pub fn eigh(a: Val, triangle: Text) -> (Val, Val) {
        let (a, size) = (symmetric(a, triangle.eq_ignore_ascii_case("U")), a.size(-1));
        // Shifted until it is positive definite, its singular vectors are its eigenvectors.
        let shift = a.abs().sum(&[-1], true).amax(&[-2], true) * 1.125;
        let vectors = orthogonalise(a + Matrix::from(a).identity(size, size).0.re * shift).0;
        let (values, [vectors]) =
            sorted((vectors * product(a, vectors)).sum(&[-2], false), [vectors], false);
        (values, vectors)
    }

    #[lowers("aten::_linalg_eigh")]
    #[with(Float)]
    fn eigh_on_request(a: Val, triangle: Text, compute_v: bool) -> (Val, Val) {
        let (values, vectors) = eigh(a, triangle);
        (values, if compute_v { vectors } else { empty(a.dtype()) })
    }

    #[lowers("aten::linalg_eigvalsh")]
    #[with(Float)]
    fn eigvalsh(a: Val, triangle: Text) -> Val {
        eigh(a, triangle).0
    }

    #[lowers("aten::linalg_matrix_sqrth")]
    #[with(Float)]
    fn square_root(a: Val) -> Val {
        let (values, vectors) = eigh(a, "L".into());
        product(vectors * values.relu().sqrt().unsqueeze(-2), vectors.transposed())
    }

    #[lowers("aten::linalg_polar")]
    #[with(Float)]
    fn polar(a: Val) -> (Val, Val) {
        let (u, s, v) = decompose(a, false);
        (product(u, v.transposed()), product(v * s.unsqueeze(-2), v.transposed()))
    }

    #[lowers("aten::linalg_pinv", "aten::pinverse")]
    #[with(Float)]
    fn pseudo_inverse(
        a: Val,
        atol: Option<AsIs>,
        rtol: Option<AsIs>,
        rcond: Option<AsIs>,
        hermitian: bool,
    ) -> Val {
        let (u, s, v) = decompose(if hermitian { symmetric(a, false) } else { a }, false);
        let inverses = significant(a, s, atol, rtol.or(rcond)).choose(s.reciprocal(), 0.0);
        product(v * inverses.unsqueeze(-2), u.transposed())
    }

    #[lowers("aten::linalg_matrix_rank")]
    #[with(Float)]
    fn rank(
        a: Val,
        atol: Option<AsIs>,
        rtol: Option<AsIs>,
        tol: Option<AsIs>,
        hermitian: bool,
    ) -> Val {
        let s = singular_values(if hermitian { symmetric(a, false) } else { a });
        significant(a, s, atol.or(tol), rtol.or(tol.map(|_| a.scalar(0.0))))
            .cast(DType::I64)
            .sum(&[-1], false)
    }

    #[lowers("aten::linalg_lstsq")]
    #[with(Float)]
    fn least_squares(
        a: Val,
        b: Val,
        rcond: Option<AsIs>,
        driver: Option<Text>,
    ) -> Result<(Val, Val, Val, Val)> {
        let driver = driver.as_deref().unwrap_or("gelsy").to_ascii_lowercase();
        let is_vector = b.rank() == 1 || b.shape() == a.sizes_before(-1);
        let b = if is_vector { b.unsqueeze(-1) } else { b };
        let rcond = if driver == "gels" { Some(a.scalar(0.0)) } else { rcond };
        let nothing = empty(a.dtype());
        let x = product(pseudo_inverse(a, None, rcond, None, false), b);
        let ranks = rank(a, None, rcond, None, false);
        let errors = (product(a, x) - b).square().sum(&[-2], false);
        let residuals = match (driver.as_str(), a.size(-1).is_at_least(a.size(-2))) {
            ("gelsy", _) | (_, Some(true)) => nothing,
            ("gels", Some(false)) => errors,
            _ => bail!(
                Unsupported,
                "the rank of the residuals depends on the data. Use the driver gels or gelsy"
            ),
        };
        let s =
            if matches!(driver.as_str(), "gelsd" | "gelss") { singular_values(a) } else { nothing };
        Ok((
            if is_vector { x.squeeze(-1) } else { x },
            residuals,
            if driver == "gels" { empty(DType::I64) } else { ranks },
            s,
        ))
    }
);
