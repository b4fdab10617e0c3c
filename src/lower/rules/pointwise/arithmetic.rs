//! Element-wise arithmetic of two or more tensors.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::add", "prims::add")]
    #[with(Common, Planar)]
    fn add(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        x + alpha.map_or(y, |alpha| y * alpha)
    }

    #[lowers("aten::sub", "aten::subtract", "prims::sub")]
    #[with(Common, Planar)]
    fn sub(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        x - alpha.map_or(y, |alpha| y * alpha)
    }

    #[lowers("aten::rsub")]
    #[with(Common, Planar)]
    fn rsub(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        sub(y, x, alpha)
    }

    #[lowers("aten::mul", "aten::multiply", "prims::mul")]
    #[with(Common)]
    fn mul(x: Val, y: Val) -> Val {
        x * y
    }

    #[lowers("aten::mul", "aten::multiply", "prims::mul")]
    #[with(Common)]
    fn complex_mul(x: Complex, y: Complex) -> Complex {
        x * y
    }

    #[lowers("aten::div.Tensor", "aten::div.Scalar", "aten::divide.Tensor", "aten::divide.Scalar", "aten::true_divide")]
    #[with(Float)]
    fn div(x: Val, y: Val) -> Val {
        x / y
    }

    #[lowers("aten::pow", "prims::pow")]
    #[with(Common)]
    fn pow(x: Val, exponent: Val) -> Val {
        match exponent.uniform_value().filter(|_| exponent.rank() == 0) {
            Some(2.0) => x.square(),
            Some(0.5) => x.sqrt(),
            Some(-0.5) => x.sqrt().reciprocal(),
            _ => x.pow(exponent),
        }
    }
);
