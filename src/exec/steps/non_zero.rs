//! NonZero. It counts first, since the size of its result depends on the data.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, required};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::kernels;
use crate::tensor::DType;

const INPUT: usize = 0;

struct NonZero;

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    (chooser.graph[node.input(INPUT)?].rank() > 0).then(|| Choice::new(NonZero, &node.inputs))
}

impl Kernel for NonZero {
    fn prepare(&self, _: &Shapes) -> Result<Action> {
        Ok(Box::new(|operands, buffers| {
            let flags = buffers.cast(required(operands[INPUT].take())?, DType::Bool)?;
            let count = kernels::count_set(flags.bytes());
            let mut result = buffers.take(DType::I64, &[flags.rank(), count])?;
            if count > 0 {
                kernels::find_set(flags.bytes(), flags.dims(), result.as_mut_slice());
            }
            buffers.recycle(flags);
            Ok(vec![result])
        }))
    }
}
