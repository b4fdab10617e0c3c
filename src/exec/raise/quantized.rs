//! Static quantisation writes float operators between DequantizeLinear and QuantizeLinear. These
//! rules let them compute on the bytes.

use super::casts::moved;
use super::product::is_weight;
use crate::build::{Replacement, Val, emit_many};
use crate::exec::steps::is_plain_gemm;
use crate::exec::window::is_planar;
use crate::graph::infer::transpose_order;
use crate::graph::pattern::Matcher;
use crate::graph::{
    LargeOp, LayoutOp, Node, Op, Operator, ProductOp, ValueId, WindowOp, attrs, wrap_axis,
};
use crate::tensor::DType;

/// So many products of bytes less their zero points cannot overflow 32 bits.
const MAX_DEPTH: usize = 32 * 1024;

/// Bytes that stand for float32 values.
#[derive(Clone, Copy)]
struct Dequantized {
    levels: ValueId,
    scale: ValueId,
    zero_point: Option<ValueId>,
}

impl Dequantized {
    /// The scale and the zero point may vary along `channels`, and along no other axis.
    fn of(matcher: &Matcher, value: ValueId, channels: Option<usize>) -> Option<Dequantized> {
        let graph = matcher.graph;
        let node = matcher.producer(value)?;
        let Operator::Large(LargeOp::DequantizeLinear(spread)) = &*node.operator else {
            return None;
        };
        let [levels, scale] = [node.input(0)?, node.input(1)?];
        let zero_point = node.input(2);
        let axis = wrap_axis(spread.axis, graph[value].rank()).ok();
        let may_vary = channels.is_some() && axis == channels && spread.block_size <= 0;
        let is_plain = graph[levels].dtype.is_byte()
            && [value, scale].iter().all(|&own| graph[own].dtype == DType::F32)
            && zero_point.is_none_or(|own| graph[own].dtype == graph[levels].dtype)
            && [scale].iter().chain(&zero_point).all(|&own| may_vary || graph[own].len() == 1);
        is_plain.then_some(Dequantized { levels, scale, zero_point })
    }
}

/// A convolution or a linear layer of dequantised bytes becomes an integer product and its scale.
pub fn integer_product(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let graph = matcher.graph;
    let mut weights = node.input(1)?;
    let rank = graph[weights].rank();
    let mut outputs_first = match &*node.operator {
        Operator::Window(WindowOp::Conv(_)) if is_planar(rank) => true,
        Operator::Product(ProductOp::MatMul) if rank == 2 => false,
        Operator::Product(ProductOp::Gemm(gemm)) if is_plain_gemm(graph, node, gemm) => {
            gemm.trans_b
        }
        _ => return None,
    };
    let is_convolution = node.op == Op::Conv;
    if let Some(inner) = matcher.producer(weights).filter(|_| !is_convolution)
        && let Operator::Layout(LayoutOp::Transpose(transpose)) = &*inner.operator
    {
        outputs_first ^= transpose_order(transpose, 2).ok()? == [1, 0];
        weights = inner.input(0)?;
    }
    let channels = usize::from(!outputs_first);
    let dims = graph[weights].dims().filter(|dims| !dims.contains(&0))?;
    let depth = crate::exec::shapes::count(&dims) / dims[channels];
    let x = Dequantized::of(matcher, node.input(0)?, None)?;
    let filter = Dequantized::of(matcher, weights, Some(channels))?;
    let bias = node.input(2);
    let own_attrs = node.attrs.clone();
    (is_weight(matcher, weights) && depth <= MAX_DEPTH).then(|| -> Replacement {
        Box::new(move |current| {
            let scalar = |own: ValueId| current(own).reshape(&[]);
            let vector = |own: ValueId| current(own).ravel();
            let (op, attrs, levels) = match current(filter.levels) {
                levels if is_convolution => (Op::ConvInteger, own_attrs, levels),
                levels if outputs_first => (Op::MatMulInteger, attrs!(), levels.transposed()),
                levels => (Op::MatMulInteger, attrs!(), levels),
            };
            let zero_points = [x.zero_point.map(scalar), filter.zero_point.map(vector)];
            let inputs = [Some(current(x.levels)), Some(levels), zero_points[0], zero_points[1]];
            let sums = emit_many(op, attrs, &inputs, 1)[0];
            let by_channel =
                |own: Val| if is_convolution { own.align(1, sums.rank()) } else { own };
            let scaled = sums.cast(DType::F32) * by_channel(scalar(x.scale) * vector(filter.scale));
            bias.map_or(scaled, |bias| scaled + by_channel(vector(bias)))
        })
    })
}

/// Operators that only pick values give the same levels, if they are quantised as they were.
pub fn moves_of_bytes(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let graph = matcher.graph;
    let Operator::Large(LargeOp::QuantizeLinear(quantize)) = &*node.operator else { return None };
    let picks = |op: Op| op.is_reshape() || matches!(op, Op::Transpose | Op::Slice | Op::MaxPool);
    let (source, replay) = moved(matcher, node.input(0)?, picks)?;
    let before = Dequantized::of(matcher, source, None)?;
    let scale = graph[before.scale].number().filter(|scale| (1e-30..1e30).contains(scale))?;
    let level =
        |zero_point: Option<ValueId>| zero_point.map_or(Some(0.0), |own| graph[own].number());
    let is_same = graph[node.input(1)?].number() == Some(scale)
        && graph[node.input(1)?].dtype == DType::F32
        && quantize.precision == 0
        && level(before.zero_point)? == level(node.input(2))?
        && graph[before.levels].dtype == graph[node.outputs[0]].dtype;
    is_same.then(|| -> Replacement {
        Box::new(move |current| replay(current(before.levels), current))
    })
}
