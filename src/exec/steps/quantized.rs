//! What the integer kernels share: the order of their operands, and the formulas around an integer
//! product that they take in.

use super::{integer_convolution, integer_linear};
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Operands, optional_values, tensor, values};
use crate::graph::pattern::{Matcher, Pattern, call, either};
use crate::graph::{LargeOp, Node, Op, Operator, ValueId};
use crate::kernels::{Bytes, Conversion, Epilogue, Rounding};
use crate::tensor::{DType, Tensor};

pub const LEFT: usize = 0;
pub const LEFT_ZERO_POINT: usize = 1;
/// These two are left out if the weights are packed beforehand.
pub const RIGHT: usize = 2;
pub const RIGHT_ZERO_POINT: usize = 3;
/// It has one value, or one for each column or channel. So have `BIAS` and `ADDEND`.
pub const SCALE: usize = 4;
/// A QLinear operator has this too, and its `SCALE` is that of the right operand.
pub const LEFT_SCALE: usize = 5;
pub const RESULT_SCALE: usize = 6;
pub const RESULT_ZERO_POINT: usize = 7;
/// It is added to the sums.
pub const BIAS: usize = 8;
/// It is added to the scaled sums of a result in bytes.
pub const ADDEND: usize = 9;

const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// An integer product with all that follows it in one step.
pub struct Product {
    pub operands: [Option<ValueId>; ADDEND + 1],
    pub output: Output,
}

/// What a step makes of its sums.
#[derive(Clone, Copy)]
pub struct Output {
    pub dtype: DType,
    /// The values of a result in bytes are brought into these bounds before they are quantised.
    pub bounds: [f32; 2],
}

impl Product {
    /// `node` is MatMulInteger, ConvInteger, or one of their QLinear forms.
    pub fn of(chooser: &Chooser, node: &Node) -> Option<Product> {
        let dtype = chooser.graph[node.outputs[0]].dtype;
        let positions: &[usize] = match node.op {
            Op::MatMulInteger | Op::ConvInteger => &[0, 2, 1, 3],
            _ if dtype.is_byte() => &[0, 2, 3, 5, 4, 1, 6, 7, 8],
            _ => return None,
        };
        let operands = std::array::from_fn(|at| node.input(*positions.get(at)?));
        Some(Product { operands, output: Output { dtype, bounds: UNBOUNDED } })
    }

    /// Whether the left operand and the result each have one scale and one zero point.
    pub fn is_per_tensor(&self, chooser: &Chooser) -> bool {
        let parameters = [LEFT_ZERO_POINT, LEFT_SCALE, RESULT_SCALE, RESULT_ZERO_POINT];
        parameters.iter().flat_map(|&at| self.operands[at]).all(|own| chooser.graph[own].len() == 1)
    }
}

/// A QuantizeLinear to bytes with one scale, and any Relu or Clip in front of it.
pub struct Quantizing<'a> {
    pub source: ValueId,
    pub scale: ValueId,
    pub zero_point: Option<ValueId>,
    pub output: Output,
    pub nodes: Vec<&'a Node>,
}

impl<'a> Quantizing<'a> {
    pub fn of(matcher: &Matcher<'a>, node: &Node) -> Option<Quantizing<'a>> {
        let graph = matcher.graph;
        let Operator::Large(LargeOp::QuantizeLinear(quantize)) = &*node.operator else {
            return None;
        };
        let [mut source, scale] = [node.input(0)?, node.input(1)?];
        let dtype = graph[node.outputs[0]].dtype;
        let is_plain = quantize.precision == 0
            && dtype.is_byte()
            && [source, scale].iter().all(|&own| graph[own].dtype == DType::F32)
            && graph[scale].number().is_some_and(|scale| (1e-30..1e30).contains(&scale))
            && node.input(2).is_none_or(|zero_point| graph[zero_point].len() == 1);
        let mut nodes = vec![matcher.producer(node.outputs[0]).filter(|_| is_plain)?];
        let mut bounds = UNBOUNDED;
        let earlier = matcher.producer(source).filter(|_| matcher.use_count(source) == 1)?;
        if matches!(earlier.op, Op::Relu | Op::Clip) {
            bounds[0] = if earlier.op == Op::Relu { 0.0 } else { bounds[0] };
            for (bound, position) in bounds.iter_mut().zip(1..) {
                if let Some(given) = earlier.input(position) {
                    *bound = graph[given].number().filter(|number| !number.is_nan())? as f32;
                }
            }
            nodes.push(earlier);
            source = earlier.input(0).filter(|&source| matcher.use_count(source) == 1)?;
        }
        let zero_point = node.input(2);
        Some(Quantizing { source, scale, zero_point, output: Output { dtype, bounds }, nodes })
    }
}

/// Takes in the scale that follows a MatMulInteger or a ConvInteger. If the result is quantised
/// again, it takes in that too, with the bias and the activation on the way.
pub fn fuse_product<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    const SUMS: Pattern = Pattern::Variable(0);
    const FACTOR: Pattern = Pattern::Variable(1);
    const TERM: Pattern = Pattern::Variable(2);
    let Chooser { graph, matcher, .. } = chooser;
    let scaled = || call(Op::Mul, [call(Op::Cast, [SUMS]), FACTOR]);
    let quantizing = Quantizing::of(matcher, node);
    let (pattern, floats) = match &quantizing {
        Some(quantizing) => (either([scaled() + TERM, scaled()]), quantizing.source),
        None if node.op == Op::Mul => (scaled(), node.outputs[0]),
        None => return None,
    };
    matcher.matches(&pattern, floats).find_map(|found| {
        let sums = found.get(SUMS).filter(|&sums| matcher.use_count(sums) == 1)?;
        let multiplication = matcher.producer(sums)?;
        let axes_from_channels = match multiplication.op {
            Op::MatMulInteger => 1,
            Op::ConvInteger => graph[sums].rank() - 1,
            _ => return None,
        };
        let is_by_channel = |value: ValueId| {
            let mut sizes = graph[value].shape.iter().rev().zip(1..);
            sizes.all(|(&size, place)| size == 1 || place == axes_from_channels)
        };
        let fits = graph[floats].dtype == DType::F32
            && graph[sums].shape == graph[floats].shape
            && [FACTOR, TERM].into_iter().filter_map(|own| found.get(own)).all(is_by_channel);
        let mut product = Product::of(chooser, multiplication).filter(|_| fits)?;
        product.operands[SCALE] = found.get(FACTOR);
        product.operands[ADDEND] = found.get(TERM);
        product.output.dtype = DType::F32;
        let mut nodes = Vec::new();
        if let Some(quantizing) = &quantizing {
            product.operands[RESULT_SCALE] = Some(quantizing.scale);
            product.operands[RESULT_ZERO_POINT] = quantizing.zero_point;
            product.output = quantizing.output;
            nodes.extend(&quantizing.nodes);
        }
        let choice = match &*multiplication.operator {
            Operator::Large(LargeOp::ConvInteger(conv)) => {
                integer_convolution::choose(chooser, product, conv)
            }
            _ => integer_linear::choose(chooser, product),
        };
        Some((choice?, [nodes, found.nodes, vec![multiplication]].concat()))
    })
}

/// A zero point that is left out is 0.
pub fn zero_point_of(operand: &Option<Tensor>) -> i32 {
    operand.as_ref().map_or(0, |zero_point| zero_point.to_i64s()[0] as i32)
}

/// The operand at `position`, with the zero point that follows it.
pub fn bytes_at(operands: &Operands, position: usize) -> Result<Bytes<'_>> {
    let levels = tensor(operands, position)?;
    let zero_point = zero_point_of(&operands[position + 1]);
    Ok(Bytes { data: levels.bytes(), is_signed: levels.dtype() == DType::I8, zero_point })
}

impl Output {
    pub fn rounding(self, scale: f32, zero_point: &Option<Tensor>) -> Rounding {
        let bounds = self.bounds.map(|bound| bound / scale.abs());
        Rounding::new(zero_point_of(zero_point), self.dtype == DType::I8, bounds)
    }

    /// Calls `multiply` with what becomes of the sums for these operands.
    pub fn converting(
        self,
        operands: &Operands,
        epilogue: Epilogue,
        multiply: impl FnOnce(Conversion),
    ) -> Result<()> {
        let floats =
            |at: usize, missing| operands[at].as_ref().map_or(vec![missing], Tensor::to_f32s);
        match self.dtype {
            DType::I32 => multiply(Conversion::Exact),
            DType::F32 => {
                multiply(Conversion::Scaled { scales: values(operands, SCALE)?, epilogue })
            }
            _ => {
                let [before, after] = [LEFT_SCALE, RESULT_SCALE].map(|at| floats(at, 1.0)[0]);
                let [mut scales, mut addends] = [floats(SCALE, 1.0), floats(ADDEND, 0.0)];
                scales.iter_mut().for_each(|scale| *scale = before * *scale / after);
                addends.iter_mut().for_each(|addend| *addend /= after);
                multiply(Conversion::Requantized {
                    bias: optional_values(operands, BIAS).unwrap_or(&[0]),
                    scales: &scales,
                    addends: &addends,
                    rounding: self.rounding(after, &operands[RESULT_ZERO_POINT]),
                });
            }
        }
        Ok(())
    }
}
