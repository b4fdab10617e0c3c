//! DynamicQuantizeLinear, in one pass for the range and one for the bytes.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::kernels;
use crate::tensor::{DType, Tensor};

const INPUT: usize = 0;

struct DynamicQuantize;

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    (x.dtype == DType::F32).then(|| Choice::new(DynamicQuantize, &node.inputs))
}

impl Kernel for DynamicQuantize {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.order(INPUT), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.result_dims(0)?;
        Ok(Box::new(move |operands, buffers| {
            let x = values(operands, INPUT)?;
            let [low, high] = kernels::range(x);
            let scale = if high == low { 1.0 } else { (high - low) / 255.0 };
            let zero_point = (-low / scale).round_ties_even() as u8;
            let mut levels = buffers.take(DType::U8, &dims)?;
            kernels::quantize(x, scale, zero_point.into(), levels.as_mut_slice());
            Ok(vec![levels, Tensor::scalar(scale), Tensor::scalar(zero_point)])
        }))
    }
}
