//! The element-wise functions, and the loop that computes each for each dtype.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Element::{self, *};
use super::{Loop, byte_levels, cast, fill_bytes, round_to_bytes, with_type};
use crate::{Activation, inverse, transcendental};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Abs,
    Negate,
    Sign,
    Relu,
    Floor,
    Ceil,
    Round,
    Sqrt,
    Reciprocal,
    Not,
    /// It takes float64. Float32 has an activation for it.
    Exp,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Integers round towards zero.
    Div,
    Pow,
    /// NaN wins, here and in `Min`.
    Max,
    Min,
    PRelu,
    /// The result has the sign of the dividend.
    Remainder,
    /// The result has the sign of the divisor.
    Modulo,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
}

/// The element is that of the arguments, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// It takes float32.
    Activation(Activation),
    Unary(Unary, Element),
    Binary(Binary, Element),
    Compare(Comparison, Element),
    IsNan(Element),
    /// It takes float32.
    IsInf {
        negative: bool,
        positive: bool,
    },
    /// It takes the value for false, the condition, and the value for true.
    Select(Element),
    Cast {
        from: Element,
        to: Element,
    },
    /// It rounds float32 steps to bytes of this element, and may take a zero point.
    Quantize(Element),
    /// It takes bytes and their zero point, and gives the difference as float32.
    SubtractZeroPoint(Element),
}

#[inline(always)]
fn update<T: Pod>(values: &mut [u8], function: impl Fn(T) -> T) -> bool {
    cast_slice_mut(values).iter_mut().for_each(|value| *value = function(*value));
    true
}

#[inline(always)]
fn update_with<T: Pod>(values: &mut [u8], other: &[u8], function: impl Fn(T, T) -> T) -> bool {
    for (value, &other) in cast_slice_mut(values).iter_mut().zip(cast_slice(other)) {
        *value = function(*value, other);
    }
    true
}

#[inline(always)]
fn zip<A: Pod, B: Pod, R: Pod>(out: &mut [u8], a: &[u8], b: &[u8], f: impl Fn(A, B) -> R) -> bool {
    for ((out, &a), &b) in cast_slice_mut(out).iter_mut().zip(cast_slice(a)).zip(cast_slice(b)) {
        *out = f(a, b);
    }
    true
}

/// The loop that replaces each value `x` of the type `T`, which may also read a second value `y`.
macro_rules! each {
    ($element:expr, $($group:ident)|+, |$x:ident| $result:expr) => {
        with_type!($element, T in $($group)|+ => {
            (|values, _| update(values, |$x: T| $result)) as Loop
        })
    };
    ($element:expr, $($group:ident)|+, |$x:ident, $y:ident| $result:expr) => {
        with_type!($element, T in $($group)|+ => {
            (|values, [other, _]| update_with(values, other, |$x: T, $y: T| $result)) as Loop
        })
    };
}

/// As `each`, for a division of integers, which fails if a divisor is zero.
macro_rules! dividing {
    ($element:expr, $($group:ident)|+, |$x:ident, $y:ident| $result:expr) => {
        with_type!($element, T in $($group)|+ => {
            (|values, [divisors, _]| {
                !cast_slice::<u8, T>(divisors).contains(&0)
                    && update_with(values, divisors, |$x: T, $y: T| $result)
            }) as Loop
        })
    };
}

/// As `zip`, for a result in bytes.
#[inline(always)]
fn zip_to_bytes<A: Pod, B: Pod>(
    out: &mut [u8],
    a: &[u8],
    b: &[u8],
    f: impl Fn(A, B) -> u8,
) -> bool {
    if size_of::<A>() != size_of::<i32>() {
        return zip(out, a, b, f);
    }
    fill_bytes(out, cast_slice(a), cast_slice(b), f);
    true
}

fn unary(function: Unary, element: Element) -> Option<Loop> {
    macro_rules! on_floats {
        ($function:expr) => {
            (element == F32).then_some(
                (|values, _| {
                    $function(cast_slice_mut(values));
                    true
                }) as Loop,
            )
        };
    }
    match function {
        Unary::Abs => each!(element, floats, |x| x.abs())
            .or(each!(element, signed, |x| x.wrapping_abs()))
            .or(each!(element, unsigned, |x| x)),
        Unary::Negate => {
            each!(element, floats, |x| -x).or(each!(element, integer_bits, |x| x.wrapping_neg()))
        }
        Unary::Sign => each!(element, floats, |x| if x == 0.0 { 0.0 } else { x.signum() })
            .or(each!(element, signed, |x| x.signum()))
            .or(each!(element, unsigned, |x| x.min(1))),
        Unary::Relu => {
            each!(element, floats | signed, |x| if x < T::default() { T::default() } else { x })
        }
        Unary::Floor => each!(element, floats, |x| x.floor()),
        Unary::Ceil => each!(element, floats, |x| x.ceil()),
        Unary::Round => each!(element, floats, |x| x.round_ties_even()),
        Unary::Sqrt => each!(element, floats, |x| x.sqrt()),
        Unary::Reciprocal => each!(element, floats, |x| x.recip()),
        Unary::Not if element == Bool => Some(|flags, _| update(flags, |x: u8| u8::from(x == 0))),
        Unary::Not => each!(element, integer_bits, |x| !x),
        Unary::Exp if element == F64 => Some(|values, _| update(values, transcendental::wide_exp)),
        Unary::Exp => None,
        Unary::Tan => on_floats!(transcendental::tan),
        Unary::Sinh => on_floats!(transcendental::sinh),
        Unary::Cosh => on_floats!(transcendental::cosh),
        Unary::Asin => on_floats!(inverse::asin),
        Unary::Acos => on_floats!(inverse::acos),
        Unary::Atan => on_floats!(inverse::atan),
        Unary::Asinh => on_floats!(inverse::asinh),
        Unary::Acosh => on_floats!(inverse::acosh),
        Unary::Atanh => on_floats!(inverse::atanh),
    }
}

/// Moves a remainder that has the sign of its dividend to that of `divisor`.
#[inline(always)]
fn with_sign_of<T: Copy + Default + PartialOrd + std::ops::Add<Output = T>>(
    divisor: T,
    rest: T,
) -> T {
    let zero = T::default();
    if rest != zero && (rest < zero) != (divisor < zero) { rest + divisor } else { rest }
}

#[allow(clippy::eq_op, reason = "only NaN differs from itself, and integers share these loops")]
fn binary(function: Binary, element: Element) -> Option<Loop> {
    match function {
        Binary::Add => {
            each!(element, floats, |x, y| x + y)
                .or(each!(element, integer_bits, |x, y| x.wrapping_add(y)))
        }
        Binary::Sub => {
            each!(element, floats, |x, y| x - y)
                .or(each!(element, integer_bits, |x, y| x.wrapping_sub(y)))
        }
        Binary::Mul => {
            each!(element, floats, |x, y| x * y)
                .or(each!(element, integer_bits, |x, y| x.wrapping_mul(y)))
        }
        Binary::Div => each!(element, floats, |x, y| x / y).or(dividing!(
            element,
            signed | unsigned,
            |x, y| x.wrapping_div(y)
        )),
        Binary::Pow if element == F32 => Some(|bases, [exponents, _]| {
            transcendental::power(cast_slice_mut(bases), cast_slice(exponents));
            true
        }),
        Binary::Pow => None,
        Binary::Max => each!(element, floats, |x, y| if (x > y) | (x != x) { x } else { y })
            .or(each!(element, signed | unsigned, |x, y| x.max(y))),
        Binary::Min => each!(element, floats, |x, y| if (x < y) | (x != x) { x } else { y })
            .or(each!(element, signed | unsigned, |x, y| x.min(y))),
        Binary::PRelu => each!(element, floats, |x, slope| if x < 0.0 { x * slope } else { x }),
        Binary::Remainder => each!(element, floats, |x, y| x % y).or(dividing!(
            element,
            signed | unsigned,
            |x, y| x.wrapping_rem(y)
        )),
        Binary::Modulo => each!(element, floats, |x, y| with_sign_of(y, x % y))
            .or(dividing!(element, signed, |x, y| with_sign_of(y, x.wrapping_rem(y))))
            .or(binary(Binary::Remainder, element)),
        Binary::And => each!(element, integer_bits, |x, y| x & y),
        Binary::Or => each!(element, integer_bits, |x, y| x | y),
        Binary::Xor => each!(element, integer_bits, |x, y| x ^ y),
        Binary::ShiftLeft => each!(element, integer_bits, |x, count| {
            if count < T::BITS as T { x << count } else { 0 }
        }),
        Binary::ShiftRight => {
            each!(element, unsigned, |x, count| if count < T::BITS as T { x >> count } else { 0 })
        }
    }
}

fn compare(comparison: Comparison, element: Element) -> Option<Loop> {
    macro_rules! test {
        ($($group:ident)|+, $operator:tt) => {
            with_type!(element, T in $($group)|+ => {
                (|flags, [a, b]| {
                    zip_to_bytes(flags, a, b, |a: T, b: T| u8::from(a $operator b))
                }) as Loop
            })
        };
    }
    match comparison {
        Comparison::Equal => test!(floats | integer_bits, ==),
        Comparison::Less => test!(floats | signed | unsigned, <),
        Comparison::LessOrEqual => test!(floats | signed | unsigned, <=),
    }
}

fn select<T: Pod>(values: &mut [u8], [conditions, others]: [&[u8]; 2]) -> bool {
    let choices = conditions.iter().zip(cast_slice::<u8, T>(others));
    for (value, (&condition, &other)) in cast_slice_mut(values).iter_mut().zip(choices) {
        // Both values are read first, so that the loop has no branch.
        let own = *value;
        *value = std::hint::select_unpredictable(condition != 0, other, own);
    }
    true
}

/// `T` is `u8` or `i8`.
fn quantize<T: Pod + Into<f32>>(out: &mut [u8], [steps, zeros]: [&[u8]; 2], low: f32) -> bool {
    let range = [low, low + 255.0];
    // Most blocks have one zero point throughout, which then needs no conversion for each value.
    let first = zeros.first().copied().unwrap_or(0);
    if zeros.iter().fold(0, |differences, zero| differences | (zero ^ first)) == 0 {
        round_to_bytes(cast_slice(steps), bytemuck::cast::<u8, T>(first).into(), range, out);
        true
    } else {
        zip_to_bytes(out, steps, zeros, |x: f32, zero: T| byte_levels(x, zero.into(), range))
    }
}

fn subtract_zero_point<T: Pod + Into<i32>>(out: &mut [u8], [levels, zeros]: [&[u8]; 2]) -> bool {
    zip(out, levels, zeros, |level: T, zero: T| (level.into() - zero.into()) as f32)
}

impl Function {
    /// Whether the result replaces the first argument, whose size it has.
    pub fn updates(self) -> bool {
        matches!(self, Self::Activation(_) | Self::Unary(..) | Self::Binary(..) | Self::Select(_))
    }

    pub fn result(self) -> Element {
        match self {
            Self::Activation(_) | Self::SubtractZeroPoint(_) => F32,
            Self::Compare(..) | Self::IsNan(_) | Self::IsInf { .. } => Bool,
            Self::Cast { to, .. } => to,
            Self::Unary(_, element) | Self::Binary(_, element) => element,
            Self::Select(element) | Self::Quantize(element) => element,
        }
    }

    pub fn exists(self) -> bool {
        let is_direct =
            matches!(self, Self::Activation(_) | Self::Cast { .. } | Self::IsInf { .. });
        is_direct || self.resolve().is_some()
    }

    /// The loop of a function that needs no parameter.
    pub(super) fn resolve(self) -> Option<Loop> {
        match self {
            Self::Activation(_) | Self::Cast { .. } | Self::IsInf { .. } => None,
            Self::Unary(function, element) => unary(function, element),
            Self::Binary(function, element) => binary(function, element),
            Self::Compare(comparison, element) => compare(comparison, element),
            // Without its sign, a NaN has larger bits than infinity.
            Self::IsNan(F16) => Some(|out, [x, _]| {
                zip(out, x, x, |bits: u16, _: u16| u8::from(bits & 0x7fff > 0x7c00))
            }),
            Self::IsNan(element) => with_type!(element, T in floats => {
                (|out, [x, _]| zip_to_bytes(out, x, x, |x: T, _: T| u8::from(x.is_nan()))) as Loop
            }),
            Self::Select(element) => with_type!(element, T in bits => select::<T> as Loop),
            Self::Quantize(U8) => Some(|out, sources| quantize::<u8>(out, sources, 0.0)),
            Self::Quantize(I8) => Some(|out, sources| quantize::<i8>(out, sources, -128.0)),
            Self::SubtractZeroPoint(U8) => Some(subtract_zero_point::<u8>),
            Self::SubtractZeroPoint(I8) => Some(subtract_zero_point::<i8>),
            Self::Quantize(_) | Self::SubtractZeroPoint(_) => None,
        }
    }

    /// `resolved` is what `resolve` gave. The sources lack an argument that is updated.
    pub(super) fn run(
        self,
        resolved: Option<Loop>,
        target: &mut [u8],
        sources: [&[u8]; 2],
    ) -> bool {
        match self {
            Self::Activation(activation) => activation.apply(cast_slice_mut(target)),
            Self::Cast { from, to } => cast(from, sources[0], to, target),
            Self::IsInf { negative, positive } => {
                let wanted = |is_wanted, infinity| if is_wanted { infinity } else { f32::NAN };
                let low = wanted(negative, f32::NEG_INFINITY);
                let high = wanted(positive, f32::INFINITY);
                zip_to_bytes(target, sources[0], sources[0], |x: f32, _: f32| {
                    u8::from((x == low) | (x == high))
                });
            }
            _ => return resolved.expect("the function does not exist")(target, sources),
        }
        true
    }
}
