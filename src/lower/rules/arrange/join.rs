//! Operators that join tensors.

use crate::lower::rules::prelude::*;

rules!(
    /// An empty vector joins tensors of any rank.
    #[lowers("aten::cat", "aten::concat", "aten::concatenate", "prims::cat")]
    #[with(Same, Planar)]
    pub fn cat(tensors: Vec<Val>, dim: i64) -> Val {
        let parts: Vec<Val> = tensors.iter().copied().filter(|part| part.shape() != [0]).collect();
        if parts.is_empty() { Val::concat(&tensors, 0) } else { Val::concat(&parts, dim) }
    }

    #[lowers("aten::stack")]
    #[with(Same, Planar)]
    fn stack(tensors: Vec<Val>, dim: i64) -> Val {
        Val::stack(&tensors, dim)
    }
);
