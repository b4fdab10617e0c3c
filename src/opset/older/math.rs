//! Element-wise operators.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, SQRT_2};

use super::index::element_numbers;
use super::{Old, strings};
use crate::build::{Operand, Val, assumes_finite, emit, warn};
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType::{self, Bool, F64, I64};

pub fn unary(old: Old) -> Option<Val> {
    let x = old.input(0)?;
    let opset = old.opset;
    let attrs = &old.node.attrs;
    let dtype = x.dtype();
    let wide = || x.cast(x.dtype().widened());
    let result = match old.node.op {
        Op::Gelu if opset < 20 => gelu(x, attrs.text("approximate") == "tanh"),
        Op::Mish if opset < 18 => x * x.unary(Op::Softplus).tanh(),
        Op::HardSwish if opset < 14 => {
            wide() * emit(Op::HardSigmoid, attrs!(alpha = 1.0 / 6.0), &[wide()])
        }
        Op::Celu if opset < 12 => {
            let alpha = f64::from(attrs.float("alpha"));
            x.relu() + (x.minimum(0.0) / alpha).exp() * alpha - alpha
        }
        Op::Relu if dtype.is_integer() => x.maximum(0),
        Op::Neg if dtype.is_unsigned() => x.scalar(0) - x,
        Op::BitwiseNot if opset < 18 => x.scalar(-1) - x,
        Op::Clip => clip(old, x)?,
        Op::Round if opset < 11 => round(wide()),
        Op::IsInf if opset < 10 => {
            let side = |name, beyond: Val| beyond & attrs.flag(name);
            side("detect_positive", x.greater(dtype.max_value()))
                | side("detect_negative", x.less(-dtype.max_value()))
        }
        // onnxruntime has these in float32 alone, which would cost float64 its range and precision.
        Op::Tan if dtype == F64 => x.sin() / x.cos(),
        Op::Atan if dtype == F64 => refined_atan(x),
        Op::Asin if dtype == F64 => (x / ((1.0 - x) * (x + 1.0)).sqrt()).atan(),
        Op::Acos if dtype == F64 => ((1.0 - x) / (x + 1.0)).sqrt().atan() * 2.0,
        Op::Sinh | Op::Cosh | Op::Asinh | Op::Acosh | Op::Atanh if opset < 9 || dtype == F64 => {
            hyperbolic(old.node.op, wide())
        }
        _ if opset >= 9 => return None,
        Op::IsNaN => !(x.greater(0.0) | x.less(1.0)),
        Op::Sign => x.greater(0).cast(dtype) - x.less(0).cast(dtype),
        Op::Erf => erf(wide()),
        _ => return None,
    };
    Some(result.cast(old.output().dtype()))
}

/// Adds the tangent of what float32's angle misses.
fn refined_atan(x: Val) -> Val {
    let rough = x.cast(DType::F32).atan().cast(F64);
    let slope = x.clip(-1e100, 1e100);
    rough + (slope * rough.cos() - rough.sin()) / (rough.cos() + slope * rough.sin())
}

fn hyperbolic(op: Op, x: Val) -> Val {
    match op {
        Op::Cosh => (x - LN_2).exp() + (-x - LN_2).exp(),
        Op::Sinh => x.tanh() * x.cosh(),
        Op::Atanh => (x.log1p() - (-x).log1p()) * 0.5,
        Op::Acosh => (((x + 1.0) * 0.5).sqrt() + ((x - 1.0) * 0.5).sqrt()).log() * 2.0,
        _ => {
            let small = x.abs().minimum(1.0);
            let large = x.abs().maximum(1.0);
            let inverse = large.reciprocal();
            let root = (small.square() + large.reciprocal().square()).sqrt();
            // The root exceeds the inverse by this quotient, in which nothing cancels near 0.
            (large.log() + (small + (inverse - 1.0) + small.square() / (root + inverse)).log1p())
                * x.sign()
        }
    }
}

/// In the order of operations that onnxruntime fuses again.
fn gelu(x: Val, approximates: bool) -> Val {
    let curve = if approximates {
        ((x + x.pow(3.0) * 0.044715) * FRAC_2_PI.sqrt()).tanh()
    } else {
        (x / SQRT_2).erf()
    };
    // OpenCV crashes on a product of the second form, and the first overflows sooner.
    let is_plain = assumes_finite() && x.dtype() == DType::F32;
    if is_plain { x * (curve + 1.0) * 0.5 } else { x * 0.5 * (curve + 1.0) }
}

/// Formula 7.1.26 of Abramowitz and Stegun.
fn erf(x: Val) -> Val {
    warn("Erf is approximated, to within 5e-7");
    let t = (x.abs() * 0.327_591_1 + 1.0).reciprocal();
    let series = [-1.453_152_027, 1.421_413_741, -0.284_496_736, 0.254_829_592]
        .iter()
        .fold(t * 1.061_405_429, |sum, &term| (sum + term) * t);
    // Near 0 that loses its leading digits.
    let near = x * FRAC_2_SQRT_PI * (1.0 - x.square() * (1.0 / 3.0 - x.square() * 0.1));
    x.abs().less(0.125).choose(near, (1.0 - series * (-x.square()).exp()) * x.sign())
}

fn round(x: Val) -> Val {
    let below = x.floor();
    let rest = x - below;
    let is_odd = (below * 0.5).greater((below * 0.5).floor());
    below + (rest.greater(0.5) | (is_odd & !rest.less(0.5))).cast(x.dtype())
}

fn clip(old: Old, x: Val) -> Option<Val> {
    let bounds = [1, 2].map(|position| old.input(position));
    // onnxruntime refuses attributes that cross.
    let [least, most] = bounds.map(|bound| bound?.uniform_value());
    let fits_attributes = old.is_constant(1)
        && old.is_constant(2)
        && least.zip(most).is_none_or(|(least, most)| least <= most);
    if old.opset < 12 && x.dtype().widened() != DType::F32 || old.opset < 11 && !fits_attributes {
        let [least, most] = bounds.map(|bound| bound.map(|bound| bound.reshape(&[])));
        let raised = least.map_or(x, |least| x.maximum(least));
        return Some(most.map_or(raised, |most| raised.minimum(most)));
    }
    // As attributes, the bounds default to the largest finite numbers.
    let bound = |position: usize, open: f64| bounds[position].unwrap_or_else(|| x.scalar(open));
    (old.opset < 11 && bounds.contains(&None))
        .then(|| x.clip(bound(0, f64::NEG_INFINITY), bound(1, f64::INFINITY)))
}

pub fn binary(old: Old) -> Option<Val> {
    let op = old.node.op;
    let opset = old.opset;
    let a = old.input(0)?;
    let Some(b) = old.input(1) else { return Some(a) };
    let is_float = a.dtype().is_float();
    Some(match op {
        Op::Where if opset < 9 => select(a, b, old.input(2)?),
        Op::Max | Op::Min if opset < 12 && !is_float => {
            let wins = |a: Val, b: Val| if op == Op::Max { a.greater(b) } else { a.less(b) };
            old.inputs().into_iter().flatten().reduce(|a, b| wins(a, b).choose(a, b))?
        }
        Op::Equal if (9..19).contains(&opset) && a.dtype() == DType::Str => {
            strings::equal(a, b).or_else(|| strings::equal(b, a))?
        }
        Op::Equal if opset < 11 && is_float => {
            !(a.less(b) | a.greater(b) | a.is_nan() | b.is_nan())
        }
        Op::LessOrEqual if opset < 12 => at_most(a, b),
        Op::GreaterOrEqual if opset < 12 => at_most(b, a),
        Op::Pow if opset < 12 && a.dtype() != b.dtype() => {
            let dtype = if is_float { a.dtype() } else { F64 };
            a.cast(dtype).pow(b.cast(dtype)).cast(a.dtype())
        }
        Op::PRelu if !is_float => a.less(0).choose(a * b, a),
        Op::Mod if opset < 10 => remainder(a, b, old.node.attrs.flag("fmod")),
        Op::BitShift if opset < 11 || a.dtype() == DType::U16 => {
            let powers: Vec<i64> = (0..63).map(|exponent| 1 << exponent).collect();
            let factor = Val::ints(&powers).gather(0, b.cast(I64));
            a.cast(I64)
                .binary(
                    if old.node.attrs.text("direction") == "LEFT" { Op::Mul } else { Op::Div },
                    factor,
                )
                .cast(a.dtype())
        }
        Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor if opset < 18 => {
            let wide = a.cast(I64) + b.cast(I64);
            let both = common_bits(a, b);
            match op {
                Op::BitwiseAnd => both,
                Op::BitwiseOr => wide - both,
                _ => wide - both - both,
            }
            .cast(a.dtype())
        }
        _ => return None,
    })
}

fn at_most(a: Val, b: Val) -> Val {
    if a.dtype().is_float() { a.less(b) | a.equal(b) } else { !a.greater(b) }
}

fn remainder(a: Val, b: Val, has_sign_of_dividend: bool) -> Val {
    let rest = if a.dtype().is_float() {
        warn(
            "a remainder is computed from the rounded quotient, so it is not exact for very large \
             quotients",
        );
        let size = a.cast(F64).abs();
        let divisor = b.cast(F64).abs();
        size.less(divisor).choose(
            a,
            ((size - (size / divisor).floor() * divisor) * a.cast(F64).sign()).cast(a.dtype()),
        )
    } else {
        a - a / b * b
    };
    let crosses = (rest.less(0) & b.greater(0)) | (rest.greater(0) & b.less(0));
    if has_sign_of_dividend { rest } else { rest.fill_where(crosses, rest + b) }
}

/// Bitwise `and` as int64, from the binary digits along a new axis.
fn common_bits(a: Val, b: Val) -> Val {
    let places: Vec<i64> =
        (0..(8 * a.dtype().size()).min(63)).map(|exponent| 1 << exponent).collect();
    let a = a.cast(I64);
    let b = b.cast(I64);
    let count = Dim::Fixed(places.len() as i64);
    let sign = |x: Val| x.less(0).cast(I64) * i64::MIN;
    let digits = |x: Val| {
        let shifted = (x - sign(x)).unsqueeze(-1) / Val::ints(&places);
        shifted - shifted / 2 * 2
    };
    // Added in pairs, since sums along an axis may go through floats.
    let mut terms =
        (digits(a) * digits(b) * Val::ints(&places)).pad_axis(-1, 0, Dim::Fixed(64) - count, 0);
    for half in [32, 16, 8, 4, 2, 1] {
        terms = terms.narrow(-1, 0, half) + terms.narrow(-1, half, half);
    }
    terms.squeeze(-1) + sign(a) * b.less(0).cast(I64)
}

/// Floats are gathered, since arithmetic would let a NaN or an infinity through from the side that
/// is not chosen.
fn select(condition: Val, yes: Val, no: Val) -> Val {
    match yes.dtype() {
        Bool => (condition & yes) | (!condition & no),
        dtype if dtype.is_integer() => no + (yes - no) * condition.cast(dtype),
        _ => {
            let from_no = element_numbers(no);
            let from_yes = element_numbers(yes) + no.numel().to_val(I64);
            Val::concat(&[no.ravel(), yes.ravel()], 0)
                .gather(0, condition.choose(from_yes, from_no))
        }
    }
}
