//! Element-wise operators. Operands must have one dtype, and broadcast.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use super::{Operand, Val, emit, emit_many, fail};
use crate::graph::attributes::Gemm;
use crate::graph::{Op, attrs, broadcast_shapes};
use crate::tensor::DType;

macro_rules! unary_methods {
    ($($method:ident => $op:ident),* $(,)?) => {
        impl Val { $(pub fn $method(self) -> Val { self.unary(Op::$op) })* }
    };
}

unary_methods!(
    abs => Abs, sign => Sign, ceil => Ceil, floor => Floor, round => Round, sqrt => Sqrt,
    reciprocal => Reciprocal, exp => Exp, log => Log, erf => Erf, sin => Sin, cos => Cos,
    tan => Tan, asin => Asin, acos => Acos, atan => Atan, sinh => Sinh, cosh => Cosh,
    tanh => Tanh, asinh => Asinh, acosh => Acosh, atanh => Atanh, sigmoid => Sigmoid,
    relu => Relu,
);

macro_rules! binary_methods {
    ($($method:ident => $op:ident),* $(,)?) => {
        impl Val {$(
            pub fn $method(self, other: impl Operand) -> Val {
                self.binary(Op::$op, self.scalar(other))
            }
        )*}
    };
}

binary_methods!(
    pow => Pow, maximum => Max, minimum => Min,
    equal => Equal, less => Less, less_equal => LessOrEqual, greater => Greater,
    greater_equal => GreaterOrEqual,
);

macro_rules! arithmetic {
    ($($trait:ident::$method:ident),*) => {$(
        impl<T: Operand> $trait<T> for Val {
            type Output = Val;

            fn $method(self, other: T) -> Val {
                self.binary(Op::$trait, self.scalar(other))
            }
        }

        impl $trait<Val> for f64 {
            type Output = Val;

            fn $method(self, other: Val) -> Val {
                other.scalar(self).binary(Op::$trait, other)
            }
        }
    )*};
}

arithmetic!(Add::add, Sub::sub, Mul::mul, Div::div);

macro_rules! logic {
    ($($trait:ident::$method:ident => $logical:ident or $bitwise:ident),*) => {$(
        impl<T: Operand> $trait<T> for Val {
            type Output = Val;

            fn $method(self, other: T) -> Val {
                let op = if self.dtype() == DType::Bool { Op::$logical } else { Op::$bitwise };
                self.binary(op, self.scalar(other))
            }
        }
    )*};
}

logic!(
    BitAnd::bitand => And or BitwiseAnd,
    BitOr::bitor => Or or BitwiseOr,
    BitXor::bitxor => Xor or BitwiseXor
);

impl Neg for Val {
    type Output = Val;

    fn neg(self) -> Val {
        self.unary(Op::Neg)
    }
}

impl Not for Val {
    type Output = Val;

    fn not(self) -> Val {
        let op = if self.dtype() == DType::Bool { Op::Not } else { Op::BitwiseNot };
        self.input_of(op).unwrap_or_else(|| self.unary(op))
    }
}

impl Val {
    pub fn unary(self, op: Op) -> Val {
        emit(op, attrs!(), &[self])
    }

    pub fn binary(self, op: Op, other: Val) -> Val {
        // Adding a float zero stays, since it turns -0 into 0.
        let (neutral, commutes) = match op {
            Op::Mul | Op::And => (Some(1.0), true),
            Op::Div | Op::Pow => (Some(1.0), false),
            Op::Add | Op::Or if !self.dtype().is_float() => (Some(0.0), true),
            Op::Sub if !self.dtype().is_float() => (Some(0.0), false),
            _ => (None, false),
        };
        let leaves_alone = |operand: Val, x: Val| {
            neutral.is_some()
                && operand.with_fact(|fact| fact.number()) == neutral
                && operand.rank() <= x.rank()
                && operand.dtype() == x.dtype()
        };
        if leaves_alone(other, self) {
            self
        } else if commutes && leaves_alone(self, other) {
            other
        } else {
            emit(op, attrs!(), &[self, other])
        }
    }

    pub fn square(self) -> Val {
        self * self
    }

    pub fn not_equal(self, other: impl Operand) -> Val {
        !self.equal(other)
    }

    pub fn is_nan(self) -> Val {
        if self.dtype().is_float() {
            self.unary(Op::IsNaN)
        } else {
            Val::full(&self.shape(), false, DType::Bool)
        }
    }

    pub fn is_inf(self) -> Val {
        if self.dtype().is_float() {
            self.unary(Op::IsInf)
        } else {
            Val::full(&self.shape(), false, DType::Bool)
        }
    }

    /// The remainder with the sign of the dividend.
    pub fn fmod(self, divisor: impl Operand) -> Val {
        emit(Op::Mod, attrs!(fmod = true), &[self, self.scalar(divisor)])
    }

    /// The remainder of integers, with the sign of the divisor.
    pub fn modulo(self, divisor: impl Operand) -> Val {
        self.binary(Op::Mod, self.scalar(divisor))
    }

    /// Divides integers and rounds down, where `/` rounds towards zero.
    pub fn floor_div(self, divisor: impl Operand) -> Val {
        let divisor = self.scalar(divisor);
        (self - self.modulo(divisor)) / divisor
    }

    /// Both bounds are scalars.
    pub fn clip(self, least: impl Operand, most: impl Operand) -> Val {
        emit_many(
            Op::Clip,
            attrs!(),
            &[Some(self), Some(self.scalar(least)), Some(self.scalar(most))],
            1,
        )[0]
    }

    /// `yes` where this is true, and `no` elsewhere.
    pub fn choose(self, yes: Val, no: impl Operand) -> Val {
        let no = yes.scalar(no);
        let Some(condition) = self.uniform_value().filter(|_| yes.dtype() == no.dtype()) else {
            return emit(Op::Where, attrs!(), &[self, yes, no]);
        };
        let shape = broadcast_shapes(&yes.shape(), &no.shape())
            .and_then(|shape| broadcast_shapes(&shape, &self.shape()));
        shape.map_or_else(fail, |shape| if condition != 0.0 { yes } else { no }.expand(&shape))
    }

    /// `value` where `mask` is true, and this elsewhere.
    pub fn fill_where(self, mask: Val, value: impl Operand) -> Val {
        mask.choose(self.scalar(value), self)
    }

    pub fn matmul(self, other: Val) -> Val {
        // onnxruntime gets a transposed matrix times a vector wrong.
        if other.rank() == 1 && self.rank() > 1 {
            return self.matmul(other.unsqueeze(1)).squeeze(-1);
        }
        emit(Op::MatMul, attrs!(), &[self, other])
    }
}

/// Gemm in simpler operators, for any rank and dtype.
pub fn written_out_gemm(gemm: &Gemm, a: Val, b: Val, addend: Option<Val>) -> Val {
    let oriented =
        |x: Val, is_transposed| if is_transposed && x.rank() > 1 { x.transposed() } else { x };
    let scaled = |x: Val, factor: f32| match f64::from(factor) {
        factor if x.dtype().is_float() || factor.fract() == 0.0 => x * factor,
        fraction => (x.cast(DType::F64) * fraction).cast(x.dtype()),
    };
    let product = scaled(oriented(a, gemm.trans_a).matmul(oriented(b, gemm.trans_b)), gemm.alpha);
    addend
        .filter(|_| gemm.beta != 0.0)
        .map_or(product, |addend| product + scaled(addend, gemm.beta))
}
