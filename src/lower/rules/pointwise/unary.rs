//! Elementary functions of one tensor.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::neg", "aten::negative", "prims::neg")]
    #[with(Planar)]
    fn neg(x: Val) -> Val {
        -x
    }

    #[lowers("aten::sqrt", "prims::sqrt")]
    #[with(Float)]
    fn sqrt(x: Val) -> Val {
        x.sqrt()
    }

    #[lowers("aten::rsqrt", "prims::rsqrt")]
    #[with(Float)]
    fn rsqrt(x: Val) -> Val {
        x.sqrt().reciprocal()
    }

    #[lowers("aten::exp", "prims::exp")]
    #[with(Float)]
    fn exp(x: Val) -> Val {
        x.exp()
    }

    #[lowers("aten::tanh", "prims::tanh")]
    #[with(Float)]
    fn tanh(x: Val) -> Val {
        x.tanh()
    }
);
