//! Orthogonal polynomials, by their recurrences of three terms.

use crate::build::repeat_while_any;
use crate::lower::rules::prelude::*;

/// A degree that is known at conversion is written out up to here, and is a Loop beyond.
const MAX_UNROLLED_DEGREE: f64 = 16.0;

/// Gives the polynomial of degree `k + 1` from `k`, that of degree `k` and the one before.
type Step<'a> = &'a dyn Fn(Val, Val, Val) -> Val;

/// `linear` is the polynomial of degree 1. As in PyTorch, `n` is truncated, and one that is
/// negative or no int64 gives 0.
fn recur(linear: Val, n: Val, step: Step) -> Val {
    let one = linear.scalar(1.0);
    let dtype = linear.dtype();
    if let Some(degree) =
        n.uniform_value().filter(|degree| (1.0..=MAX_UNROLLED_DEGREE).contains(degree))
    {
        let advance = |(own, before), k: i64| (step(k.to_val(dtype), own, before), own);
        return Val::broadcast(&[(1..degree as i64).fold((linear, one), advance).0, n])[0];
    }
    let degree = n.abs().less(i64::MAX as f64).choose(n, -1.0).cast(DType::I64);
    let goes_on = |state: &[Val]| state[0].greater(state[1]) & !state[2].is_nan();
    let state = repeat_while_any(&[degree, degree.scalar(1), linear, one], &goes_on, &|state| {
        let next = step(state[1].cast(dtype), state[2], state[3]);
        vec![state[0], state[1] + 1, goes_on(state).choose(next, state[2]), state[2]]
    });
    degree.less(1).choose(degree.equal(0).cast(dtype), state[2])
}

rules!(
    #[lowers(
        "aten::special_chebyshev_polynomial_t",
        "aten::special_chebyshev_polynomial_u",
        "aten::special_chebyshev_polynomial_v",
        "aten::special_chebyshev_polynomial_w",
        "aten::special_shifted_chebyshev_polynomial_t",
        "aten::special_shifted_chebyshev_polynomial_u",
        "aten::special_shifted_chebyshev_polynomial_v",
        "aten::special_shifted_chebyshev_polynomial_w"
    )]
    #[with(Float)]
    fn chebyshev(x: Val, n: Val, name: Called) -> Val {
        let x = if name.contains("shifted") { x + x - 1.0 } else { x };
        let doubled = x + x;
        let linear = match name.chars().last() {
            Some('t') => x,
            Some('u') => doubled,
            Some('v') => doubled - 1.0,
            _ => doubled + 1.0,
        };
        recur(linear, n, &|_, own, before| doubled * own - before)
    }

    /// PyTorch gives NaN beyond a degree that depends on the dtype.
    #[lowers("aten::special_hermite_polynomial_h", "aten::special_hermite_polynomial_he")]
    #[with(Float)]
    fn hermite(x: Val, n: Val, name: Called) -> Val {
        let scale = if name.ends_with('h') { 2.0 } else { 1.0 };
        let is_beyond = n.greater_equal(if x.dtype() == DType::F64 { 513.0 } else { 129.0 });
        let linear = (x * scale).fill_where(is_beyond, f64::NAN);
        recur(linear, n, &|k, own, before| linear * own - k * scale * before)
    }

    #[lowers("aten::special_laguerre_polynomial_l")]
    #[with(Float)]
    fn laguerre(x: Val, n: Val) -> Val {
        let linear = 1.0 - x;
        recur(linear, n, &|k, own, before| ((k + k + linear) * own - k * before) / (k + 1.0))
    }

    #[lowers("aten::special_legendre_polynomial_p")]
    #[with(Float)]
    fn legendre(x: Val, n: Val) -> Val {
        recur(x, n, &|k, own, before| ((k + k + 1.0) * x * own - k * before) / (k + 1.0))
    }
);
