//! The sum of two quantised tensors that is quantised again, in one pass over their bytes.

use super::quantized::{Output, Quantizing, bytes_at};
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, count, require_equal, values};
use crate::exec::step::Kernel;
use crate::graph::{Node, Op};
use crate::kernels;
use crate::tensor::DType;

/// Each term has its levels there, and then its zero point and its scale.
const TERMS: [usize; 2] = [0, 3];
const RESULT_SCALE: usize = 6;
const RESULT_ZERO_POINT: usize = 7;

struct QuantizedAdd {
    output: Output,
}

pub fn fuse<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    let Chooser { graph, matcher, .. } = chooser;
    let Quantizing { source, scale, zero_point, output, mut nodes } =
        Quantizing::of(matcher, node)?;
    let sum = matcher.made_by(Op::Add, source)?;
    nodes.push(sum);
    let mut operands = Vec::new();
    for position in 0..2 {
        let floats = sum.input(position).filter(|&floats| matcher.use_count(floats) == 1)?;
        let term = matcher.made_by(Op::DequantizeLinear, floats)?;
        let [levels, scale] = [term.input(0)?, term.input(1)?];
        let is_plain = graph[levels].dtype.is_byte()
            && graph[levels].shape == graph[source].shape
            && graph[scale].dtype == DType::F32
            && graph[scale].number().is_some_and(|scale| scale.abs() < 1e30)
            && term.input(2).is_none_or(|zero_point| graph[zero_point].len() == 1);
        nodes.push(Some(term).filter(|_| is_plain)?);
        operands.extend([Some(levels), term.input(2), Some(scale)]);
    }
    operands.extend([Some(scale), zero_point]);
    Some((Choice::new(QuantizedAdd { output }, &operands), nodes))
}

impl Kernel for QuantizedAdd {
    fn name(&self) -> Option<String> {
        Some("quantised sum".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.leading_order(), layouts.count())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        for term in TERMS {
            require_equal(count(shapes.dims(term)?), count(&shapes.result_dims(0)?))?;
        }
        let output = self.output;
        shapes.filling(move |operands, out: &mut [u8]| {
            let scale_at = |position: usize| values::<f32>(operands, position).map(|all| all[0]);
            let term =
                |at: usize| bytes_at(operands, at).and_then(|own| Ok((own, scale_at(at + 2)?)));
            let terms = [term(TERMS[0])?, term(TERMS[1])?];
            let scale = scale_at(RESULT_SCALE)?;
            let rounding = output.rounding(scale, &operands[RESULT_ZERO_POINT]);
            kernels::add_quantized(terms, scale, rounding, out);
            Ok(())
        })
    }
}
