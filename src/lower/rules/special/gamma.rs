//! The gamma function's logarithm and its derivatives, and Hurwitz's zeta function.
//!
//! Each takes some steps of its recurrence, to where an asymptotic series holds. They cancel, so
//! all is in float64.

use std::f64::consts::{PI, TAU};

use crate::lower::rules::prelude::*;
use crate::tensor::DType::F64;

const STEPS: u8 = 9;
/// The Bernoulli numbers of index 2, 4, 6 and so on.
const BERNOULLI: [f64; 7] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// Joins `term(x)`, `term(x + 1)` and so on, and gives also the argument that would come next.
fn stepped(x: Val, term: &dyn Fn(Val) -> Val, join: fn(Val, Val) -> Val) -> (Val, Val) {
    (
        (1..STEPS).fold(term(x), |joined, step| join(joined, term(x + f64::from(step)))),
        x + f64::from(STEPS),
    )
}

/// A series in `1 / x²` of the Bernoulli numbers, each divided by a function of its index.
fn bernoulli_series(x: Val, divisor: fn(f64) -> f64) -> Val {
    let coefficients: Vec<f64> =
        (1..).zip(BERNOULLI).map(|(half, number)| number / divisor(f64::from(2 * half))).collect();
    x.square().reciprocal().polynomial(&coefficients)
}

/// `πx` without its whole half turns, so that its sine is exactly 0 at the poles.
fn reduced_angle(x: Val) -> Val {
    (x - x.round()) * PI
}

fn is_whole(x: Val) -> Val {
    x.floor().equal(x)
}

/// By the Euler-Maclaurin formula.
fn zeta_of_positive(s: Val, q: Val) -> Val {
    let (head, far) = stepped(q, &|q| q.pow(-s), |a, b| a + b);
    let corrections = (1..8).zip(BERNOULLI).rev().fold(s.scalar(0.0), |later, (half, number)| {
        let index = f64::from(2 * half);
        (later * (s + (index - 1.0)) * (s + index) / far.square() + number)
            / (index * (index - 1.0))
    });
    // Where the power vanishes, the corrections may overflow.
    head + (far.pow(-s) * (far / (s - 1.0) + 0.5 + corrections * s / far)).nan_to(0.0)
}

/// PyTorch rounds `πx` to the dtype, so its poles are merely large.
fn trigamma(x: Val) -> Val {
    let wide = x.cast(F64);
    let is_reflected = x.less(0.5);
    let direct = zeta_of_positive(wide.scalar(2.0), is_reflected.choose(1.0 - wide, wide));
    is_reflected.choose((PI / (x * PI).cast(F64).sin()).square() - direct, direct).cast(x.dtype())
}

rules!(
    #[lowers("aten::lgamma", "aten::special_gammaln", "prims::lgamma")]
    #[with(Float)]
    pub fn lgamma(x: Val) -> Val {
        let wide = x.cast(F64);
        let size = x.cast(F64).abs();
        let (product, shifted) = stepped(size, &|factor| factor, |a, b| a * b);
        let is_near = size.less(f64::from(STEPS));
        let far = is_near.choose(shifted, size);
        let stirling = (far - 0.5) * far.log() - far
            + libm::log(TAU) / 2.0
            + bernoulli_series(far, |index| index * (index - 1.0)) / far;
        let direct = (stirling - is_near.choose(product, 1.0).log())
            .fill_where(size.equal(1.0) | size.equal(2.0), 0.0);
        let reflected = libm::log(PI) - reduced_angle(wide).sin().abs().log() - size.log() - direct;
        wide.less(0.0)
            .choose(reflected, direct)
            .cast(x.dtype())
            .fill_where(x.is_inf(), f64::INFINITY)
    }

    #[lowers("aten::mvlgamma", "aten::special_multigammaln")]
    #[with(Float)]
    fn mvlgamma(x: Val, p: i64) -> Result<Val> {
        ensure!(p >= 1, InvalidInput, "p must be at least 1, not {p}");
        let terms = lgamma(x.unsqueeze(-1) - Val::iota(p.into()).cast(x.dtype()) * 0.5);
        Ok(terms.sum(&[-1], false) + p as f64 * (p - 1) as f64 * libm::log(PI) / 4.0)
    }

    #[lowers("aten::digamma", "aten::special_digamma", "aten::special_psi", "prims::digamma")]
    #[with(Float)]
    fn digamma(x: Val) -> Val {
        let wide = x.cast(F64);
        let (head, far) = stepped(wide.abs(), &Val::reciprocal, |a, b| a + b);
        let direct =
            far.log() - 0.5 / far - bernoulli_series(far, |index| index) / far.square() - head;
        let angle = reduced_angle(wide);
        let reflected = (direct - wide.reciprocal() - angle.cos() * PI / angle.sin())
            .fill_where(is_whole(x), f64::NAN);
        x.equal(0.0).choose(-x.reciprocal(), x.less(0.0).choose(reflected, direct).cast(x.dtype()))
    }

    /// The order comes first, except in the in-place form.
    #[lowers("aten::polygamma", "aten::special_polygamma")]
    #[with(Float)]
    fn polygamma(n: i64, _self: Val) -> Result<Val> {
        let x = _self;
        let order = n as f64;
        Ok(match n {
            ..0 => bail!(InvalidInput, "the order of polygamma must not be negative"),
            0 => digamma(x),
            1 => trigamma(x),
            _ => {
                let factorial = lgamma((order + 1.0).to_val(F64)).exp();
                (zeta(factorial.scalar(order + 1.0), x.cast(F64))
                    * if n % 2 == 0 { -factorial } else { factorial })
                .cast(x.dtype())
            }
        })
    }

    /// The terms with a negative base are a difference of two sums with positive ones.
    #[lowers("aten::special_zeta", "prims::zeta")]
    #[with(Float)]
    fn zeta(x: Val, other: Val) -> Val {
        let s = x.cast(F64);
        let q = Val::broadcast(&[other.cast(F64), x.cast(F64)])[0];
        let is_negative = q.less_equal(0.0);
        let fraction = q - q.floor();
        let sums = zeta_of_positive(
            s,
            Val::stack(&[is_negative.choose(fraction, q), 1.0 - fraction, 1.0 - q], 0),
        );
        let [ahead, behind, beyond] = [0, 1, 2].map(|index: i64| sums.select(0, index));
        let crossing = is_whole(s * 0.5).choose(ahead + behind - beyond, ahead - behind + beyond);
        let crossing =
            is_whole(s).choose(crossing, f64::NAN).fill_where(is_whole(q), f64::INFINITY);
        let is_undefined = s.less(1.0) | q.equal(f64::INFINITY) | (s.is_inf() & q.greater(1.0));
        is_negative
            .choose(crossing, ahead)
            .fill_where(is_undefined, f64::NAN)
            .fill_where(s.equal(1.0), f64::INFINITY)
            .cast(x.dtype())
    }
);
