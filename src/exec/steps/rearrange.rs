//! A change of layout: the same tensor with its axes in another order in memory.

use crate::error::Result;
use crate::exec::order::reordered;
use crate::exec::shapes::{Action, Shapes, values};
use crate::exec::step::Kernel;
use crate::kernels::Transfer;

const INPUT: usize = 0;

pub struct Rearrange;

impl Kernel for Rearrange {
    fn name(&self) -> Option<String> {
        Some("change of layout".into())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let order = shapes.result_order();
        let dims = reordered(shapes.dims(INPUT)?, order);
        let strides = reordered(&shapes.signed_strides(INPUT)?, order);
        let transfer = Transfer::dense(shapes.dtype(INPUT)?.size(), &dims, &strides, 0);
        shapes.filling(move |operands, out| {
            transfer.run(values(operands, INPUT)?, out);
            Ok(())
        })
    }
}
