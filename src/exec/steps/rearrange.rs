//! A change of layout: the same tensor with its axes in another order in memory.

use crate::error::Result;
use crate::exec::order::reordered;
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::Kernel;
use crate::kernels::{self, Strided};

const INPUT: usize = 0;

pub struct Rearrange;

impl Kernel for Rearrange {
    fn name(&self) -> Option<String> {
        Some("change of layout".into())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = reordered(shapes.dims(INPUT)?, shapes.result_order());
        let strides = reordered(&shapes.strides(INPUT)?, shapes.result_order());
        if shapes.dtype(INPUT)?.size() != size_of::<f32>() {
            let strides: Vec<isize> = strides.iter().map(|&stride| stride as isize).collect();
            return Ok(Box::new(move |operands, _| {
                let x = tensor(operands, INPUT)?;
                Ok(vec![x.strided(&dims, &strides, 0)?.reshaped(x.dims())?])
            }));
        }
        shapes.filling(move |operands, out| {
            let view = Strided { data: values(operands, INPUT)?, strides: &strides };
            kernels::copy_strided(view, &dims, out);
            Ok(())
        })
    }
}
