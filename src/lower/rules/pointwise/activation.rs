//! Activation functions.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::relu")]
    fn relu(x: Val) -> Val {
        x.relu()
    }

    #[lowers("aten::relu6")]
    fn relu6(x: Val) -> Val {
        x.clip(0, 6)
    }

    #[lowers("aten::hardtanh")]
    fn hardtanh(x: Val, min_val: Scalar, max_val: Scalar) -> Val {
        x.clip(min_val, max_val)
    }

    #[lowers("aten::sigmoid", "aten::special_expit")]
    #[with(Float)]
    fn sigmoid(x: Val) -> Val {
        x.sigmoid()
    }

    #[lowers("aten::silu")]
    #[with(Float)]
    fn silu(x: Val) -> Val {
        x * x.sigmoid()
    }

    #[lowers("aten::hardsigmoid")]
    fn hardsigmoid(x: Val) -> Val {
        emit(Op::HardSigmoid, attrs!(alpha = 1.0 / 6.0), &[x])
    }

    #[lowers("aten::hardswish")]
    fn hardswish(x: Val) -> Val {
        x.unary(Op::HardSwish)
    }

    #[lowers("aten::gelu")]
    #[with(Float)]
    pub fn gelu(x: Val, approximate: Text) -> Result<Val> {
        match &*approximate {
            "none" => Ok(x.unary(Op::Gelu)),
            "tanh" => Ok(emit(Op::Gelu, attrs!(approximate = "tanh"), &[x])),
            other => bail!(Unsupported, "the approximation {other:?} is not supported"),
        }
    }

    #[lowers("aten::softmax", "aten::_softmax", "aten::special_softmax")]
    #[with(Float, Vector)]
    fn softmax(x: Val, dim: Axis) -> Val {
        x.softmax(dim)
    }
);
