//! Sizes, and Python's arithmetic on numbers. Integers stay formulas of sizes wherever they can.

use crate::graph::wrap_axis;
use crate::lower::param::scalar;
use crate::lower::rules::pointwise::{division, unary};
use crate::lower::rules::prelude::*;

fn integer(number: Scalar) -> Option<Dim> {
    match number {
        Scalar::Int(dim) => Some(dim),
        _ if number.dtype() == DType::Bool => Some(number.to_val(DType::I64).item()),
        _ => None,
    }
}

fn float(number: Scalar) -> Val {
    number.to_val(DType::F64)
}

fn truth(number: Scalar) -> Val {
    number.to_val(DType::Bool)
}

fn arithmetic(
    a: Scalar,
    b: Scalar,
    integers: fn(Dim, Dim) -> Dim,
    floats: fn(Val, Val) -> Val,
) -> Scalar {
    match integer(a).zip(integer(b)) {
        Some((a, b)) => Scalar::Int(integers(a, b)),
        None => Scalar::of(floats(float(a), float(b))),
    }
}

/// Both as bools, integers or floats, whichever holds them.
fn alike(a: Scalar, b: Scalar) -> [Val; 2] {
    let dtype = crate::lower::promote::promote_dtypes(a.dtype(), b.dtype());
    [a.to_val(dtype), b.to_val(dtype)]
}

fn at_least(a: Scalar, b: Scalar) -> Scalar {
    let Some((a, b)) = integer(a).zip(integer(b)) else {
        return Scalar::of(float(a).greater_equal(float(b)));
    };
    a.is_at_least(b).map_or_else(|| Scalar::of(a.to_val(DType::I64).greater_equal(b)), Scalar::Bool)
}

fn rounded(number: Scalar, round: fn(Val) -> Val) -> Dim {
    integer(number).unwrap_or_else(|| round(float(number)).cast(DType::I64).item())
}

fn power_of_two(exponent: Dim) -> Dim {
    2.to_val(DType::I64).pow(exponent).item()
}

rules!(
    #[lowers("aten::sym_size", "aten::size")]
    fn size(x: Tensor, dim: Option<Axis>) -> Value {
        Value::one_or_all(&x.shape(), dim)
    }

    #[lowers("aten::sym_numel", "aten::numel")]
    fn numel(x: Tensor) -> Dim {
        x.form().numel()
    }

    #[lowers("aten::item", "aten::_local_scalar_dense", "prims::item")]
    fn item(x: Scalar) -> Scalar {
        x
    }

    #[lowers("aten::is_nonzero")]
    fn is_nonzero(x: Scalar) -> Scalar {
        Scalar::of(truth(x))
    }

    #[lowers("prims::maximum_value", "prims::minimum_value")]
    fn extreme_value(dtype: DType, called: Called) -> Scalar {
        let is_greatest = called == "maximum_value";
        match (dtype, dtype.integer_range()) {
            (DType::Bool, _) => Scalar::Bool(is_greatest),
            _ if dtype.is_float() => {
                Scalar::Float(dtype.max_value() * if is_greatest { 1.0 } else { -1.0 })
            }
            (_, (least, greatest)) => {
                Scalar::Int(if is_greatest { greatest } else { least }.into())
            }
        }
    }

    #[lowers("operator::add", "torch::sym_sum")]
    fn sum(terms: Rest) -> Result<Scalar> {
        let terms = Value::List(terms);
        terms
            .leaves()
            .into_iter()
            .map(scalar)
            .reduce(|a, b| Ok(arithmetic(a?, b?, |a, b| a + b, |a, b| a + b)))
            .unwrap_or(Ok(Scalar::Int(0.into())))
    }

    #[lowers("operator::sub")]
    fn sub(a: Scalar, b: Scalar) -> Scalar {
        arithmetic(a, b, |a, b| a - b, |a, b| a - b)
    }

    #[lowers("operator::mul")]
    fn mul(a: Scalar, b: Scalar) -> Scalar {
        arithmetic(a, b, |a, b| a * b, |a, b| a * b)
    }

    #[lowers("operator::truediv")]
    fn true_divide(a: Scalar, b: Scalar) -> Scalar {
        Scalar::of(float(a) / float(b))
    }

    #[lowers("operator::floordiv", "aten::floordiv")]
    fn floor_divide(a: Scalar, b: Scalar) -> Result<Scalar> {
        ensure!(!b.is(0.0), InvalidInput, "a number is divided by zero");
        Ok(arithmetic(a, b, Dim::floor_div, division::floor_divide))
    }

    #[lowers("operator::mod")]
    fn modulo(a: Scalar, b: Scalar) -> Result<Scalar> {
        ensure!(!b.is(0.0), InvalidInput, "a number is divided by zero");
        Ok(arithmetic(a, b, |a, b| a - a.floor_div(b) * b, division::remainder))
    }

    #[lowers("math::pow")]
    fn float_pow(a: Scalar, b: Scalar) -> Scalar {
        Scalar::of(float(a).pow(float(b)))
    }

    #[lowers("operator::pow")]
    fn pow(a: Scalar, b: Scalar) -> Scalar {
        match integer(a).zip(integer(b)) {
            Some((base, Dim::Fixed(count @ 0..=8))) => {
                Scalar::Int(Dim::product(&vec![base; count as usize]))
            }
            Some((base, exponent)) if exponent.is_at_least(0) != Some(false) => {
                Scalar::of(base.to_val(DType::I64).pow(exponent))
            }
            _ => float_pow(a, b),
        }
    }

    #[lowers("operator::neg")]
    fn neg(a: Scalar) -> Scalar {
        mul(a, Scalar::Int((-1).into()))
    }

    #[lowers("operator::pos")]
    fn pos(a: Scalar) -> Scalar {
        mul(a, Scalar::Int(1.into()))
    }

    #[lowers("operator::abs", "builtins::abs")]
    fn abs(a: Scalar) -> Scalar {
        max(a, neg(a))
    }

    #[lowers("torch::sym_max", "builtins::max")]
    fn max(a: Scalar, b: Scalar) -> Scalar {
        arithmetic(a, b, Dim::at_least, Val::maximum)
    }

    #[lowers("torch::sym_min", "builtins::min")]
    fn min(a: Scalar, b: Scalar) -> Scalar {
        arithmetic(a, b, Dim::at_most, Val::minimum)
    }

    #[lowers("operator::lshift")]
    fn shift_left(a: Dim, b: Dim) -> Dim {
        a * power_of_two(b)
    }

    #[lowers("operator::rshift")]
    fn shift_right(a: Dim, b: Dim) -> Dim {
        a.floor_div(power_of_two(b.at_most(62)))
    }

    #[lowers("operator::and_", "operator::or_", "operator::xor")]
    fn bitwise(a: Scalar, b: Scalar, called: Called) -> Scalar {
        let [a, b] = alike(a, b);
        Scalar::of(match called {
            "and_" => a & b,
            "or_" => a | b,
            _ => a ^ b,
        })
    }

    #[lowers("operator::invert")]
    fn invert(a: Dim) -> Dim {
        -a - 1
    }

    #[lowers("operator::not_", "torch::sym_not")]
    fn not(a: Scalar) -> Scalar {
        Scalar::of(!truth(a))
    }

    #[lowers(
        "operator::eq",
        "operator::ne",
        "operator::ge",
        "operator::gt",
        "operator::le",
        "operator::lt"
    )]
    fn compare(a: Scalar, b: Scalar, called: Called) -> Scalar {
        let both = |a, b| match (a, b) {
            (Scalar::Bool(false), _) | (_, Scalar::Bool(false)) => Scalar::Bool(false),
            _ => bitwise(a, b, "and_"),
        };
        // In these terms a NaN compares as it should.
        let ge = at_least(a, b);
        let le = at_least(b, a);
        match called {
            "eq" => both(ge, le),
            "ne" => not(both(ge, le)),
            "gt" => both(ge, not(le)),
            "lt" => both(le, not(ge)),
            "ge" => ge,
            _ => le,
        }
    }

    #[lowers("torch::sym_ite")]
    fn if_then_else(condition: Scalar, yes: Scalar, no: Scalar) -> Scalar {
        let chosen = || {
            let [yes, no] = alike(yes, no);
            Scalar::of(truth(condition).choose(yes, no))
        };
        condition.known().map_or_else(chosen, |known| if known != 0.0 { yes } else { no })
    }

    #[lowers("torch::sym_float", "builtins::float")]
    fn to_float(a: Scalar) -> Scalar {
        Scalar::of(float(a))
    }

    #[lowers("torch::sym_int", "builtins::int", "math::trunc")]
    fn trunc(a: Scalar) -> Dim {
        rounded(a, |a| a)
    }

    #[lowers("math::floor")]
    fn floor(a: Scalar) -> Dim {
        rounded(a, Val::floor)
    }

    #[lowers("math::ceil")]
    fn ceil(a: Scalar) -> Dim {
        rounded(a, Val::ceil)
    }

    #[lowers("builtins::round")]
    fn round(a: Scalar, digits: Option<i64>) -> Scalar {
        let Some(digits) = digits else { return Scalar::Int(rounded(a, Val::round)) };
        let scale = libm::pow(10.0, digits as f64);
        let result = Scalar::of((float(a) * scale).round() / scale);
        if integer(a).is_some() { Scalar::Int(rounded(result, Val::round)) } else { result }
    }

    #[lowers(
        "math::sqrt",
        "math::exp",
        "math::log",
        "math::log2",
        "math::log10",
        "math::erf",
        "math::sin",
        "math::cos",
        "math::tan",
        "math::asin",
        "math::acos",
        "math::atan",
        "math::sinh",
        "math::cosh",
        "math::tanh",
        "math::asinh",
        "math::acosh",
        "math::atanh",
        "torch::sym_sqrt",
        "torch::_sym_sqrt",
        "torch::_sym_log2",
        "torch::_sym_sin",
        "torch::_sym_cos",
        "torch::_sym_tan",
        "torch::_sym_asin",
        "torch::_sym_acos",
        "torch::_sym_atan",
        "torch::_sym_sinh",
        "torch::_sym_cosh",
        "torch::_sym_tanh"
    )]
    fn function(a: Scalar, called: Called) -> Result<Scalar> {
        let (x, name) = (float(a), called.rsplit('_').next().unwrap_or_default());
        Ok(Scalar::of(
            match (name, Op::from_name(&(name[..1].to_ascii_uppercase() + &name[1..]))) {
                ("log2", _) => unary::log2(x),
                ("log10", _) => unary::log10(x),
                (_, Some(op)) => x.unary(op),
                _ => bail!(Internal, "{called} has no operator"),
            },
        ))
    }

    #[lowers("operator::getitem")]
    fn get_item(sequence: Value, index: Dim) -> Result<Value> {
        match (sequence, index.fixed()) {
            (Value::List(items), Some(index)) => Ok(items[wrap_axis(index, items.len())?].clone()),
            (Value::Tensor(x), _) => {
                Ok(Value::Tensor(crate::lower::rules::arrange::view::select(x, 0, index)))
            }
            (other, _) => bail!(Unsupported, "{other:?} cannot be indexed by {index}"),
        }
    }

    #[lowers("operator::setitem")]
    fn set_item(sequence: Value, index: Dim, value: Parts) -> Result<()> {
        match get_item(sequence.clone(), index)? {
            Value::Tensor(row) if sequence.as_tensor().is_some() => row.write(value),
            _ => bail!(Unsupported, "an item of {sequence:?} cannot be set"),
        }
    }
);
