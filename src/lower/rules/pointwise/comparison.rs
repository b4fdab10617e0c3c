//! Comparisons, logic and selection.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::eq", "prims::eq")]
    #[with(Same)]
    fn eq(x: Val, y: Val) -> Val {
        x.equal(y)
    }

    #[lowers("aten::ne", "aten::not_equal", "prims::ne")]
    #[with(Same)]
    fn ne(x: Val, y: Val) -> Val {
        x.not_equal(y)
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

    #[lowers("aten::bitwise_and", "aten::__and__", "prims::bitwise_and")]
    #[with(Same)]
    fn bitwise_and(x: Val, y: Val) -> Val {
        x & y
    }

    #[lowers("aten::bitwise_or", "aten::__or__", "prims::bitwise_or")]
    #[with(Same)]
    fn bitwise_or(x: Val, y: Val) -> Val {
        x | y
    }

    #[lowers("aten::bitwise_not", "prims::bitwise_not")]
    fn bitwise_not(x: Val) -> Val {
        !x
    }

    #[lowers("aten::where.self", "aten::where.ScalarSelf", "aten::where.ScalarOther", "aten::where.Scalar", "prims::where")]
    #[with(Same, Planar)]
    fn select(condition: AsIs, yes: Val, no: Val) -> Val {
        condition.cast(DType::Bool).choose(yes, no)
    }

    #[lowers("aten::masked_fill")]
    #[with(First, Planar)]
    fn masked_fill(x: Val, mask: AsIs, value: Val) -> Val {
        x.fill_where(mask.cast(DType::Bool), value)
    }
);
