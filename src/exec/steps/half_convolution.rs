//! A convolution whose input and result are both 16-bit floats, with the Casts around it.

use super::convolution::{prepack, window_of};
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::channels_last;
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Shapes, optional_values, tensor};
use crate::exec::step::Kernel;
use crate::exec::window::is_planar;
use crate::graph::attributes::Sliding;
use crate::graph::pattern::{Pattern, call, either};
use crate::graph::{Node, Op, Operator, WindowOp};
use crate::kernels::Filter;
use crate::ops::require_room;
use crate::tensor::DType;

const INPUT: usize = 0;
const BIAS: usize = 1;

struct HalfConvolution {
    window: Sliding,
    weights: Vec<usize>,
    filter: Prepacked<Filter>,
}

pub fn fuse_casts<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    const X: Pattern = Pattern::Variable(0);
    const WEIGHTS: Pattern = Pattern::Variable(1);
    const ADDEND: Pattern = Pattern::Variable(2);
    let graph = chooser.graph;
    let result = &graph[node.outputs[0]];
    if node.op != Op::Cast || !result.dtype.is_half() || !is_planar(result.rank()) {
        return None;
    }
    let wide = || call(Op::Cast, [X]);
    let sums =
        either([call(Op::Conv, [wide(), WEIGHTS, ADDEND]), call(Op::Conv, [wide(), WEIGHTS])]);
    let found = chooser.matcher.matches(&call(Op::Cast, [sums]), node.outputs[0]).next()?;
    let Operator::Window(WindowOp::Conv(conv)) = &*found.nodes[1].operator else { return None };
    let [x, weights] = [found.get(X)?, found.get(WEIGHTS)?];
    let dims = graph[weights].dims().filter(|dims| !dims.contains(&0))?;
    if graph[x].dtype != result.dtype
        || graph[weights].dtype != DType::F32
        || !chooser.is_constant(weights)
    {
        return None;
    }
    let filter = prepack(chooser, weights, conv.group);
    let kernel = HalfConvolution { window: conv.window.clone(), weights: dims, filter };
    Some((Choice::new(kernel, &[Some(x), found.get(ADDEND)]), found.nodes))
}

impl Kernel for HalfConvolution {
    fn name(&self) -> Option<String> {
        Some("16-bit convolution".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(channels_last(layouts.result().rank()), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        let window = window_of(&self.window, dims, &self.weights)?;
        // The kernel holds a few lines of the input, a padded copy of them, and their results.
        let lines = window
            .y
            .span()
            .min(window.y.stride.saturating_mul(4) + self.weights[2] * window.y.dilation);
        require_room(&[lines, window.x.span(), dims[1].max(self.weights[0]), 3])?;
        let filter = self.filter.get()?;
        shapes.filling(move |operands, out| {
            let images = tensor(operands, INPUT)?.elements();
            filter.convolve_halves(images, window, optional_values(operands, BIAS), out);
            Ok(())
        })
    }
}
