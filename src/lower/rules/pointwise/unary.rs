//! Elementary functions of one real tensor.

use std::f64::consts::{LOG2_E, LOG10_E, PI};

use crate::lower::rules::prelude::*;

/// The name of a function without the marks of its aliases: `asin` for `arcsin`, and `exp2` for
/// `special_exp2`.
pub fn plain_name(name: &str) -> String {
    name.trim_start_matches("special_").replace("arc", "a")
}

/// Powers of the base must give whole numbers, since callers round the result to count digits or
/// bits.
fn logarithm(x: Val, base: f64, log_of_e: f64) -> Val {
    let estimate = x.log() * log_of_e;
    let whole = estimate.round();
    x.scalar(base).pow(whole).equal(x).choose(whole, estimate)
}

rules!(
    #[lowers("aten::neg", "aten::negative", "prims::neg")]
    #[with(Planar)]
    fn neg(x: Val) -> Val {
        if x.dtype().is_unsigned() { x.scalar(0) - x } else { -x }
    }

    #[lowers("aten::abs", "aten::absolute", "prims::abs")]
    fn abs(x: Val) -> Val {
        if x.dtype().is_unsigned() { x } else { x.abs() }
    }

    #[lowers("aten::sign", "aten::sgn", "prims::sign")]
    pub fn sign(x: Val) -> Val {
        match x.dtype() {
            DType::Bool => x,
            dtype if dtype.is_float() => x.nan_to(0.0).sign(),
            _ => x.sign(),
        }
    }

    #[lowers("aten::square")]
    #[with(Common)]
    fn square(x: Val) -> Val {
        if x.dtype() == DType::Bool { x.cast(DType::I64) } else { x.square() }
    }

    /// The functions that ONNX has under the same name.
    #[lowers(
        "aten::sqrt",
        "aten::reciprocal",
        "aten::exp",
        "aten::log",
        "aten::erf",
        "aten::special_erf",
        "aten::sin",
        "aten::cos",
        "aten::tan",
        "aten::sinh",
        "aten::cosh",
        "aten::tanh",
        "aten::asin",
        "aten::acos",
        "aten::atan",
        "aten::asinh",
        "aten::acosh",
        "aten::atanh",
        "aten::arcsin",
        "aten::arccos",
        "aten::arctan",
        "aten::arcsinh",
        "aten::arccosh",
        "aten::arctanh",
        "prims::sqrt",
        "prims::reciprocal",
        "prims::exp",
        "prims::log",
        "prims::erf",
        "prims::sin",
        "prims::cos",
        "prims::tan",
        "prims::sinh",
        "prims::cosh",
        "prims::tanh",
        "prims::asin",
        "prims::acos",
        "prims::atan",
        "prims::asinh",
        "prims::acosh",
        "prims::atanh"
    )]
    #[with(Float)]
    fn elementary(x: Val, name: Called) -> Result<Val> {
        let mut name = plain_name(name);
        name[..1].make_ascii_uppercase();
        let Some(op) = Op::from_name(&name) else { bail!(Internal, "ONNX has no {name}") };
        Ok(x.unary(op))
    }

    /// onnxruntime fuses a root-mean-square norm with Div, and not with Reciprocal.
    #[lowers("aten::rsqrt", "prims::rsqrt")]
    #[with(Float)]
    fn rsqrt(x: Val) -> Val {
        1.0 / x.sqrt()
    }

    #[lowers("prims::cbrt")]
    #[with(Float)]
    fn cbrt(x: Val) -> Val {
        x.abs().pow(1.0 / 3.0) * x.sign()
    }

    #[lowers("aten::exp2", "aten::special_exp2", "prims::exp2")]
    #[with(Float)]
    fn exp2(x: Val) -> Val {
        x.exp2()
    }

    #[lowers("aten::expm1", "aten::special_expm1", "prims::expm1")]
    #[with(Float)]
    fn expm1(x: Val) -> Val {
        x.expm1()
    }

    #[lowers("aten::log1p", "aten::special_log1p", "prims::log1p")]
    #[with(Float)]
    fn log1p(x: Val) -> Val {
        x.log1p()
    }

    #[lowers("aten::log2", "prims::log2")]
    #[with(Float)]
    pub fn log2(x: Val) -> Val {
        logarithm(x, 2.0, LOG2_E)
    }

    #[lowers("aten::log10", "prims::log10")]
    #[with(Float)]
    pub fn log10(x: Val) -> Val {
        logarithm(x, 10.0, LOG10_E)
    }

    #[lowers("aten::logit", "aten::special_logit")]
    #[with(Float)]
    fn logit(x: Val, eps: Option<f64>) -> Val {
        let inside = |eps: f64| x.minimum(1.0 - x.scalar(eps)).fill_where(x.less(eps), eps);
        let x = eps.filter(|&eps| eps >= 0.0).map_or(x, inside);
        (x / (1.0 - x)).log()
    }

    #[lowers("aten::special_entr")]
    #[with(Float)]
    fn entr(x: Val) -> Val {
        (-x * x.log()).fill_where(x.equal(0.0), 0.0).fill_where(x.less(0.0), f64::NEG_INFINITY)
    }

    #[lowers("aten::sinc", "aten::special_sinc")]
    #[with(Float)]
    fn sinc(x: Val) -> Val {
        ((x * PI).sin() / (x * PI)).fill_where(x.equal(0.0), 1.0)
    }

    #[lowers("aten::deg2rad")]
    #[with(Float)]
    fn deg2rad(x: Val) -> Val {
        x * (PI / 180.0)
    }

    #[lowers("aten::rad2deg")]
    #[with(Float)]
    fn rad2deg(x: Val) -> Val {
        x * (180.0 / PI)
    }

    #[lowers("aten::angle")]
    #[with(Float)]
    fn angle(x: Val) -> Val {
        x.is_nan().choose(x, x.sign_bit().choose(x.scalar(PI), 0.0))
    }
);
