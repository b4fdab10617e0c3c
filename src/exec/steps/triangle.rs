//! Trilu, in place if it can be.

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::shapes::{Action, Shapes};
use crate::exec::step::Kernel;
use crate::graph::{Node, attributes};
use crate::kernels;
use crate::tensor::Tensor;

const INPUT: usize = 0;
const DIAGONAL: usize = 1;

struct Triangle {
    upper: bool,
}

pub fn choose(node: &Node, trilu: &attributes::Trilu) -> Option<Choice> {
    Some(Choice::new(Triangle { upper: trilu.upper }, &node.inputs))
}

impl Kernel for Triangle {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.result_dims(0)?;
        let dtype = shapes.dtype(INPUT)?;
        let sizes = [dims[dims.len() - 2], dims[dims.len() - 1], dtype.size()];
        let upper = self.upper;
        Ok(Box::new(move |operands, buffers| {
            let diagonal = operands.get(DIAGONAL).and_then(Option::as_ref);
            let diagonal = diagonal.map_or(0, |diagonal| diagonal.to_i64s()[0]);
            let unshared = operands[INPUT].take_if(|x| !x.is_shared());
            let mut result = unshared.map_or_else(|| buffers.take(dtype, &dims), Ok)?;
            let source = operands[INPUT].as_ref().map(Tensor::bytes);
            kernels::keep_triangle(source, sizes, upper, diagonal, result.as_mut_slice());
            Ok(vec![result])
        }))
    }
}
