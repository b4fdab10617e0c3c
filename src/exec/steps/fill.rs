//! ConstantOfShape, into a buffer of the pool.

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::shapes::{Action, Shapes, count};
use crate::exec::step::Kernel;
use crate::graph::{Node, attributes};
use crate::kernels::Transfer;
use crate::tensor::Tensor;

struct Fill(Tensor);

pub fn choose(node: &Node, constant: &attributes::ConstantOfShape) -> Option<Choice> {
    let value = constant.value.clone().unwrap_or_else(|| Tensor::scalar(0f32));
    (value.len() == 1).then(|| Choice::new(Fill(value), &node.inputs))
}

impl Kernel for Fill {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let value = self.0.clone();
        let copy =
            Transfer::dense(value.dtype().size(), &[count(&shapes.result_dims(0)?)], &[0], 0);
        shapes.filling(move |_, out| {
            copy.run(value.bytes(), out);
            Ok(())
        })
    }
}
