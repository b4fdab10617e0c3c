//! Arithmetic and elementary functions of complex tensors.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E, PI};

use super::unary::plain_name;
use crate::lower::rules::prelude::*;

fn real(re: Val) -> Complex {
    Complex { re, im: re.scalar(0.0) }
}

/// Keeps the sign of an imaginary zero, which picks the side of a branch cut.
fn plus(z: Complex, number: f64) -> Complex {
    Complex { re: z.re + number, im: z.im }
}

fn negated(z: Complex) -> Complex {
    z.map(|part| -part)
}

/// Between two swaps, an odd circular function is its hyperbolic twin.
fn swapped(z: Complex) -> Complex {
    Complex { re: z.im, im: z.re }
}

fn known_real(z: Complex) -> Option<f64> {
    z.re.uniform_value().filter(|_| z.re.rank() == 0 && z.im.uniform_value() == Some(0.0))
}

fn scaled(z: Complex, factor: Option<Complex>) -> Complex {
    factor.map_or(z, |factor| {
        known_real(factor).map_or_else(|| z * factor, |known| z.map(|part| part * known))
    })
}

fn choose(condition: Val, yes: Complex, no: Complex) -> Complex {
    Complex { re: condition.choose(yes.re, no.re), im: condition.choose(yes.im, no.im) }
}

fn is_zero(z: Complex) -> Val {
    z.re.equal(0.0) & z.im.equal(0.0)
}

fn reciprocal(z: Complex) -> Complex {
    real(z.re.scalar(1.0)) / z
}

/// A real number stays real, even where its exponential is infinite.
fn exp(z: Complex) -> Complex {
    let Complex { re, im } = Complex::from_polar(z.re.exp(), z.im);
    Complex { re, im: im.fill_where(z.im.equal(0.0), 0.0) }
}

fn expm1(z: Complex) -> Complex {
    Complex { re: z.re.expm1() * z.im.cos() - (z.im * 0.5).sin().square() * 2.0, im: exp(z).im }
}

fn log(z: Complex) -> Complex {
    Complex { re: z.abs().log(), im: z.angle() }
}

fn log1p(z: Complex) -> Complex {
    let far = log(plus(z, 1.0));
    let near = (z.re * (z.re + 2.0) + z.im.square()).log1p() * 0.5;
    Complex { re: z.abs().less(0.5).choose(near, far.re), im: far.im }
}

fn sqrt(z: Complex) -> Complex {
    let larger = (z.abs() * 0.5 + z.re.abs() * 0.5).sqrt();
    let smaller =
        z.im.is_inf().choose(larger, z.im.abs() * 0.5 / larger).fill_where(larger.equal(0.0), 0.0);
    let is_left = z.re.less(0.0);
    Complex {
        re: is_left.choose(smaller, larger),
        im: is_left.choose(larger, smaller).copy_sign(z.im),
    }
}

fn sinh(z: Complex) -> Complex {
    Complex { re: z.re.sinh() * z.im.cos(), im: z.re.cosh() * z.im.sin() }
}

fn cosh(z: Complex) -> Complex {
    Complex { re: z.re.cosh() * z.im.cos(), im: z.re.sinh() * z.im.sin() }
}

fn tanh(z: Complex) -> Complex {
    let re = z.re.tanh();
    let damped = z.im.cos() / z.re.cosh().square();
    Complex { re, im: z.im.sin() * damped }.map(|part| part / (re.square() + z.im.cos() * damped))
}

fn sigmoid(z: Complex) -> Complex {
    plus(tanh(z.map(|part| part * 0.5)), 1.0).map(|part| part * 0.5)
}

/// The arcsine and the arccosine, by Kahan's formulas, which are right on both sides of the cuts.
fn arcs(z: Complex) -> (Complex, Complex) {
    let below = sqrt(plus(negated(z), 1.0));
    let above = sqrt(plus(z, 1.0));
    let im = (below.conj() * above).im.asinh();
    (
        Complex { re: z.re.atan2((below * above).re), im },
        Complex { re: below.re.atan2(above.re) * 2.0, im: -im },
    )
}

fn acosh(z: Complex) -> Complex {
    let arc = arcs(z).1;
    Complex { re: arc.im.abs(), im: arc.re.copy_sign(z.im) }
}

fn atanh(z: Complex) -> Complex {
    (log1p(z) - log1p(negated(z))).map(|part| part * 0.5)
}

rules!(
    #[lowers("aten::complex")]
    #[with(Same)]
    fn complex(re: Val, im: Val) -> Complex {
        Complex { re, im }
    }

    #[lowers("aten::polar")]
    #[with(Common)]
    fn polar(abs: Val, angle: Val) -> Complex {
        Complex::from_polar(abs, angle)
    }

    #[lowers("aten::conj_physical", "aten::_conj_physical", "prims::conj_physical")]
    fn conj_physical(x: Parts) -> Parts {
        x.conj()
    }

    #[lowers("aten::isreal")]
    fn isreal(x: Parts) -> Val {
        x.im.map_or_else(|| Val::full(&x.re.shape(), true, DType::Bool), |im| im.equal(0.0))
    }

    #[lowers("aten::abs", "aten::absolute", "prims::abs")]
    #[with(Common)]
    fn abs(z: Complex) -> Val {
        z.abs()
    }

    #[lowers("aten::angle")]
    #[with(Common)]
    fn angle(z: Complex) -> Val {
        z.angle()
    }

    #[lowers("aten::sgn")]
    #[with(Common)]
    pub fn sgn(z: Complex) -> Complex {
        z.map(|part| (part / z.abs()).fill_where(is_zero(z), 0.0))
    }

    #[lowers("aten::add", "prims::add")]
    #[with(Common)]
    fn add(x: Complex, y: Complex, alpha: Option<Complex>) -> Complex {
        x + scaled(y, alpha)
    }

    #[lowers("aten::sub", "aten::subtract", "prims::sub")]
    #[with(Common)]
    fn sub(x: Complex, y: Complex, alpha: Option<Complex>) -> Complex {
        x - scaled(y, alpha)
    }

    #[lowers("aten::rsub")]
    #[with(Common)]
    fn rsub(x: Complex, y: Complex, alpha: Option<Complex>) -> Complex {
        sub(y, x, alpha)
    }

    #[lowers("aten::mul", "aten::multiply", "prims::mul")]
    #[with(Common)]
    fn mul(x: Complex, y: Complex) -> Complex {
        x * y
    }

    #[lowers("aten::div", "aten::divide", "aten::true_divide", "prims::div")]
    #[with(Common)]
    fn div(x: Complex, y: Complex) -> Complex {
        x / y
    }

    #[lowers("aten::addcmul")]
    #[with(Common)]
    fn addcmul(x: Complex, tensor1: Complex, tensor2: Complex, value: Option<Complex>) -> Complex {
        add(x, tensor1 * tensor2, value)
    }

    #[lowers("aten::addcdiv")]
    #[with(Common)]
    fn addcdiv(x: Complex, tensor1: Complex, tensor2: Complex, value: Option<Complex>) -> Complex {
        add(x, tensor1 / tensor2, value)
    }

    #[lowers("aten::lerp")]
    #[with(Common)]
    fn lerp(start: Complex, end: Complex, weight: Complex) -> Complex {
        add(start, end - start, Some(weight))
    }

    #[lowers("aten::pow", "prims::pow")]
    #[with(Common)]
    pub fn pow(z: Complex, exponent: Complex) -> Complex {
        match known_real(exponent) {
            Some(1.0) => z,
            Some(2.0) => z * z,
            Some(3.0) => z * z * z,
            Some(0.5) => sqrt(z),
            Some(-1.0) => reciprocal(z),
            _ => {
                let power = choose(
                    is_zero(z) & exponent.re.greater(0.0),
                    real(z.re.scalar(0.0)),
                    exp(log(z) * exponent),
                );
                choose(is_zero(exponent), real(z.re.scalar(1.0)), power)
            }
        }
    }

    #[lowers("aten::logaddexp")]
    #[with(Common)]
    pub fn logaddexp(x: Complex, y: Complex) -> Complex {
        let is_less = x.re.less(y.re);
        let larger = choose(is_less, y, x);
        let smaller = choose(is_less, x, y);
        choose(smaller.re.equal(f64::NEG_INFINITY), larger, larger + log1p(exp(smaller - larger)))
    }

    #[lowers("aten::ldexp")]
    #[with(Common)]
    fn ldexp(z: Complex, exponent: Complex) -> Complex {
        z * exp(exponent.map(|part| part * LN_2))
    }

    #[lowers("aten::sigmoid_backward")]
    #[with(Common)]
    fn sigmoid_backward(grad: Complex, output: Complex) -> Complex {
        grad * (plus(negated(output), 1.0) * output).conj()
    }

    #[lowers("aten::tanh_backward")]
    #[with(Common)]
    fn tanh_backward(grad: Complex, output: Complex) -> Complex {
        grad * plus(negated(output * output), 1.0).conj()
    }

    #[lowers("aten::sinc", "aten::special_sinc")]
    #[with(Common)]
    fn sinc(z: Complex) -> Complex {
        let angle = z.map(|part| part * PI);
        choose(is_zero(z), real(z.re.scalar(1.0)), swapped(sinh(swapped(angle))) / angle)
    }

    #[lowers("aten::float_power")]
    fn float_power(z: Complex, exponent: Complex) -> Complex {
        pow(z.map(|part| part.cast(DType::F64)), exponent.map(|part| part.cast(DType::F64)))
    }

    #[lowers(
        "aten::square",
        "aten::sqrt",
        "aten::rsqrt",
        "aten::reciprocal",
        "aten::sigmoid",
        "aten::special_expit",
        "aten::silu",
        "aten::exp",
        "aten::exp2",
        "aten::expm1",
        "aten::log",
        "aten::log2",
        "aten::log10",
        "aten::log1p",
        "aten::special_exp2",
        "aten::special_expm1",
        "aten::special_log1p",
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
        "prims::rsqrt",
        "prims::reciprocal",
        "prims::exp",
        "prims::exp2",
        "prims::expm1",
        "prims::log",
        "prims::log2",
        "prims::log10",
        "prims::log1p",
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
    #[with(Common)]
    fn elementary(z: Complex, name: Called) -> Result<Complex> {
        Ok(match plain_name(name).as_str() {
            "square" => z * z,
            "sqrt" => sqrt(z),
            "rsqrt" => reciprocal(sqrt(z)),
            "reciprocal" => reciprocal(z),
            "sigmoid" | "expit" => sigmoid(z),
            "silu" => z * sigmoid(z),
            "exp" => exp(z),
            "exp2" => exp(z.map(|part| part * LN_2)),
            "expm1" => expm1(z),
            "log" => log(z),
            "log2" => log(z).map(|part| part * LOG2_E),
            "log10" => log(z).map(|part| part * LOG10_E),
            "log1p" => log1p(z),
            "sin" => swapped(sinh(swapped(z))),
            "cos" => cosh(swapped(z)).conj(),
            "tan" => swapped(tanh(swapped(z))),
            "sinh" => sinh(z),
            "cosh" => cosh(z),
            "tanh" => tanh(z),
            "asin" => arcs(z).0,
            "acos" => arcs(z).1,
            "atan" => swapped(atanh(swapped(z))),
            "asinh" => swapped(arcs(swapped(z)).0),
            "acosh" => acosh(z),
            "atanh" => atanh(z),
            other => bail!(Internal, "{other} has no complex form"),
        })
    }
);
