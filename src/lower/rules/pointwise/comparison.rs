//! Comparisons, and operators that choose between values.

use crate::lower::rules::prelude::*;

fn all_of(x: Val) -> Scalar {
    Scalar::of(x.all(&x.all_axes(), false))
}

rules!(
    #[lowers("aten::eq", "prims::eq")]
    #[with(Same)]
    pub fn eq(x: Parts, y: Parts) -> Val {
        let same = x.zip(y, Val::equal);
        same.im.map_or(same.re, |im| same.re & im)
    }

    #[lowers("aten::ne", "aten::not_equal", "prims::ne")]
    #[with(Same)]
    fn ne(x: Parts, y: Parts) -> Val {
        !eq(x, y)
    }

    #[lowers("aten::lt", "aten::less", "prims::lt")]
    #[with(Same)]
    fn lt(x: Val, y: Val) -> Val {
        x.less(y)
    }

    #[lowers("aten::le", "aten::less_equal", "prims::le")]
    #[with(Same)]
    fn le(x: Val, y: Val) -> Val {
        x.less_equal(y)
    }

    #[lowers("aten::gt", "aten::greater", "prims::gt")]
    #[with(Same)]
    fn gt(x: Val, y: Val) -> Val {
        x.greater(y)
    }

    #[lowers("aten::ge", "aten::greater_equal", "prims::ge")]
    #[with(Same)]
    fn ge(x: Val, y: Val) -> Val {
        x.greater_equal(y)
    }

    #[lowers("aten::isclose")]
    #[with(Common)]
    fn isclose(x: Parts, y: Parts, rtol: f64, atol: f64, equal_nan: bool) -> Val {
        let as_float = |x: Val| if x.dtype().is_float() { x } else { x.cast(DType::F32) };
        let error = x.zip(y, |x, y| as_float(x) - as_float(y)).magnitude();
        let is_close = eq(x, y)
            | (error.is_finite() & error.less_equal(y.map(as_float).magnitude() * rtol + atol));
        if equal_nan { is_close | (ne(x, x) & ne(y, y)) } else { is_close }
    }

    #[lowers("aten::allclose")]
    #[with(Common)]
    fn allclose(x: Parts, y: Parts, rtol: f64, atol: f64, equal_nan: bool) -> Scalar {
        all_of(isclose(x, y, rtol, atol, equal_nan))
    }

    #[lowers("aten::equal")]
    #[with(Same)]
    fn equal(x: Parts, y: Parts) -> Scalar {
        if x.re.rank() != y.re.rank() {
            return Scalar::Bool(false);
        }
        let same_shape =
            Val::sizes(&x.re.shape()).equal(Val::sizes(&y.re.shape())).all(&[0], false);
        let shared = x.re.numel().at_most(y.re.numel());
        let cut = |part: Val| part.ravel().narrow(0, 0, shared);
        all_of(
            eq(x.map(cut), y.map(cut)).all(&[0], false)
                & if x.re.rank() == 0 { true.to_val(DType::Bool) } else { same_shape },
        )
    }

    #[lowers(
        "aten::where.self",
        "aten::where.ScalarSelf",
        "aten::where.ScalarOther",
        "aten::where.Scalar",
        "prims::where"
    )]
    #[with(Same, Planar)]
    fn select(condition: AsIs, yes: Val, no: Val) -> Val {
        condition.cast(DType::Bool).choose(yes, no)
    }

    #[lowers("aten::masked_fill")]
    #[with(First, Planar)]
    fn masked_fill(x: Val, mask: AsIs, value: Val) -> Val {
        x.fill_where(mask.cast(DType::Bool), value)
    }

    #[lowers("aten::maximum", "aten::max.other", "prims::maximum")]
    #[with(Same)]
    pub fn maximum(x: Val, y: Val) -> Val {
        if x.dtype() == DType::Bool { x | y } else { x.maximum(y) }
    }

    #[lowers("aten::minimum", "aten::min.other", "prims::minimum")]
    #[with(Same)]
    pub fn minimum(x: Val, y: Val) -> Val {
        if x.dtype() == DType::Bool { x & y } else { x.minimum(y) }
    }

    #[lowers("aten::fmax", "prims::fmax")]
    #[with(Same)]
    fn fmax(x: Val, y: Val) -> Val {
        maximum(x.nan_to(y), y.nan_to(x))
    }

    #[lowers("aten::fmin", "prims::fmin")]
    #[with(Same)]
    fn fmin(x: Val, y: Val) -> Val {
        minimum(x.nan_to(y), y.nan_to(x))
    }

    /// Clip ignores a bound that is NaN, and takes the largest finite number for one that is
    /// missing.
    #[lowers("aten::clamp", "aten::clip", "aten::clamp_min", "aten::clamp_max")]
    #[with(Same, Saturating)]
    pub fn clamp(x: Val, min: Option<Val>, max: Option<Val>) -> Val {
        let is_number = |bound: &Val| {
            bound.rank() == 0 && bound.uniform_value().is_some_and(|known| !known.is_nan())
        };
        let or_infinite = |bound: Option<Val>, infinity: f64| {
            bound.or_else(|| x.dtype().is_float().then(|| x.scalar(infinity))).filter(is_number)
        };
        if let (Some(min), Some(max)) =
            (or_infinite(min, f64::NEG_INFINITY), or_infinite(max, f64::INFINITY))
        {
            return x.clip(min, max);
        }
        let raised = min.map_or(x, |min| maximum(x, min));
        max.map_or(raised, |max| minimum(raised, max))
    }

    #[lowers("aten::heaviside")]
    #[with(Same)]
    fn heaviside(x: Val, values: Val) -> Val {
        x.equal(0).choose(values, x.greater(0).cast(x.dtype()))
    }
);
