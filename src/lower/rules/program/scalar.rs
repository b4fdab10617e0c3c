//! Sizes, Python's arithmetic on them, and assertions.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::sym_size.int", "aten::size.int")]
    fn size(x: Tensor, dim: Axis) -> Dim {
        x.form().size(dim)
    }

    #[lowers("aten::sym_numel", "aten::numel")]
    fn numel(x: Tensor) -> Dim {
        x.form().numel()
    }

    #[lowers("operator::add")]
    fn add(a: Dim, b: Dim) -> Dim {
        a + b
    }

    #[lowers("operator::sub")]
    fn sub(a: Dim, b: Dim) -> Dim {
        a - b
    }

    #[lowers("operator::mul")]
    fn mul(a: Dim, b: Dim) -> Dim {
        a * b
    }

    #[lowers("operator::floordiv")]
    fn floordiv(a: Dim, b: Dim) -> Dim {
        a.floor_div(b)
    }

    #[lowers("aten::_assert_tensor_metadata", "aten::_assert_scalar", "aten::sym_constrain_range_for_size")]
    fn assertion(_arguments: Rest) -> () {}
);
