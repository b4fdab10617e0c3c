//! Finds the parts of quantised operators, which reach the executor written out in simpler ones.

use super::{Ending, Fused, Group, Matcher};
use crate::graph::{Dim, Node, Op, ValueId};
use crate::ops::operands::is_planar;
use crate::tensor::DType;

pub enum Quantized {
    /// The least or the greatest of all values.
    Extreme,
    /// `Cast(Clip(Round(x / scale) + zero))`, with its operands in that order and its bounds.
    Quantize([Option<ValueId>; 3], [f32; 2]),
    /// `Cast(bytes) - zero` in int32.
    Centre([Option<ValueId>; 2]),
    /// A MatMul of centred bytes, which is the group's first node. With a scale, the result is
    /// float32.
    Product(Option<ValueId>, Ending),
    /// A Conv of centred bytes in float64, and its Cast to int32.
    Convolution,
    /// A Gather of rows from a table that is computed element by element, such as by widening.
    Lookup,
}

fn is_byte(dtype: DType) -> bool {
    matches!(dtype, DType::U8 | DType::I8)
}

/// Whether `value` can be the difference of two bytes.
fn is_step(value: f64) -> bool {
    value.abs() < 256.0 && value.fract() == 0.0
}

impl<'a> Matcher<'a> {
    pub(super) fn quantized(&self, index: usize) -> Option<Group> {
        let (graph, node, mut nodes) = (self.graph, &self.nodes[index], vec![index]);
        let (x, result) = (node.input(0)?, &graph[*node.outputs.first()?]);
        let found = match (node.op, graph[x].dtype) {
            _ if self.constants.contains(node.outputs[0]) => return None,
            (Op::ReduceMin | Op::ReduceMax, DType::F32) if result.rank() == 0 => Quantized::Extreme,
            (Op::Cast, DType::F32) if is_byte(result.dtype) => {
                self.quantize(x, result.dtype, &mut nodes)?
            }
            (Op::Sub, DType::I32) => {
                let bytes = self.inputs_of(Op::Cast, x, &mut nodes)?[0]
                    .filter(|&x| is_byte(graph[x].dtype))?;
                Quantized::Centre([
                    Some(bytes),
                    Some(node.input(1).filter(|&zero| graph[zero].rank() == 0)?),
                ])
            }
            (Op::MatMul, DType::I32) => self.integer_product(node, &mut nodes)?,
            (Op::Conv, DType::F64) if is_planar(result.rank()) && node.input(2).is_none() => {
                self.has_centred_operands(node, 0).then_some(())?;
                self.then(Op::Cast, &mut nodes, &|result| graph[result].dtype == DType::I32)?;
                Quantized::Convolution
            }
            (Op::Gather, _) if graph[x].rank() == 2 && node.attrs.int("axis") == 0 => {
                self.constants
                    .derivation(x)
                    .filter(|node| matches!(node.op, Op::Cast | Op::Mul))?;
                Quantized::Lookup
            }
            _ => return None,
        };
        self.is_closed(&mut nodes).then_some(Group { nodes, fused: Fused::Quantized(found) })
    }

    fn quantize(
        &self,
        clipped: ValueId,
        dtype: DType,
        nodes: &mut Vec<usize>,
    ) -> Option<Quantized> {
        let [steps, low, high] = self.inputs_of(Op::Clip, clipped, nodes)?;
        let (least, most) = dtype.integer_range();
        let bounds = [self.graph[low?].number()?, self.graph[high?].number()?];
        let (rounded, zero) = self.with_scalar(Op::Add, steps?, nodes);
        let (x, scale) =
            self.with_scalar(Op::Div, self.inputs_of(Op::Round, rounded, nodes)?[0]?, nodes);
        // A cast would truncate a fraction.
        let is_whole = |zero: ValueId| {
            self.graph[zero].number().is_some_and(|zero| zero.fract() == 0.0)
                || self.is_widened_byte(zero)
        };
        (bounds == [least as f64, most as f64] && zero.is_none_or(is_whole)).then_some(
            Quantized::Quantize([Some(x), scale, zero], bounds.map(|bound| bound as f32)),
        )
    }

    /// The operands of `value` if it is an `op` with a scalar, and otherwise `value` itself.
    fn with_scalar(
        &self,
        op: Op,
        value: ValueId,
        nodes: &mut Vec<usize>,
    ) -> (ValueId, Option<ValueId>) {
        if let Some((index, node)) =
            self.producer(value).filter(|_| self.use_counts[value.index()] == 1)
            && let [Some(x), Some(scalar)] = node.inputs[..]
            && node.op == op
            && self.graph[scalar].rank() == 0
        {
            nodes.push(index);
            return (x, Some(scalar));
        }
        (value, None)
    }

    fn origin(&self, value: ValueId, op: Op) -> Option<&'a Node> {
        let node = self.producers.get(&value).map(|&index| &self.nodes[index]);
        node.or_else(|| self.constants.derivation(value)).filter(|node| node.op == op)
    }

    fn is_widened_byte(&self, value: ValueId) -> bool {
        self.origin(value, Op::Cast)
            .and_then(|cast| cast.input(0))
            .is_some_and(|x| is_byte(self.graph[x].dtype))
    }

    /// Whether `value` is bytes, less zero points of a shape that `fits`.
    fn is_centred(&self, value: ValueId, fits: &dyn Fn(&[Dim]) -> bool) -> bool {
        let Some(&[Some(x), Some(zero)]) = self.origin(value, Op::Sub).map(|node| &node.inputs[..])
        else {
            return self.is_widened_byte(value);
        };
        let fact = &self.graph[zero];
        let is_small = fact.tensor().is_some_and(|all| all.numbers().all(is_step));
        self.is_widened_byte(x) && fits(&fact.shape) && (is_small || self.is_widened_byte(zero))
    }

    /// Whether `node` takes centred bytes, and constant ones whose zero point changes along `axis`
    /// only.
    fn has_centred_operands(&self, node: &Node, axis: usize) -> bool {
        let [Some(x), Some(weights), ..] = node.inputs[..] else { return false };
        let fact = &self.graph[weights];
        let fits = |zero: &[Dim]| {
            zero.iter().rev().zip((0..fact.rank()).rev()).all(|(&size, at)| size == 1 || at == axis)
        };
        if !self.constants.contains(weights) || fact.len() == 0 || !self.is_centred(x, &|_| true) {
            return false;
        }
        // Small weights are computed already, so only their values can tell.
        let Some(tensor) = fact.tensor() else { return self.is_centred(weights, &fits) };
        let (outputs, run) =
            (tensor.dims()[axis], tensor.dims()[axis + 1..].iter().product::<usize>());
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); outputs];
        tensor.numbers().enumerate().all(|(at, value)| {
            let (low, high) = &mut ranges[at / run % outputs];
            (*low, *high) = (low.min(value), high.max(value));
            is_step(value) && *high - *low < 256.0
        })
    }

    /// The other operand of the `op` that alone uses the result of `nodes`, and keeps its shape. It
    /// joins them.
    fn then(
        &self,
        op: Op,
        nodes: &mut Vec<usize>,
        accepts: &dyn Fn(ValueId) -> bool,
    ) -> Option<ValueId> {
        let result = self.nodes[*nodes.last()?].outputs[0];
        let (index, node) = self.last_consumer(result).filter(|(_, node)| node.op == op)?;
        let other =
            node.input(usize::from(node.input(0) == Some(result))).unwrap_or(node.outputs[0]);
        let keeps_shape = self.graph[node.outputs[0]].shape == self.graph[result].shape;
        (self.use_counts[result.index()] == 1 && keeps_shape && accepts(other))
            .then(|| nodes.push(index))?;
        Some(other)
    }

    fn integer_product(&self, node: &Node, nodes: &mut Vec<usize>) -> Option<Quantized> {
        let (graph, weights) = (self.graph, node.input(1)?);
        if graph[weights].rank() != 2 || !self.has_centred_operands(node, 1) {
            return None;
        }
        let (width, mut scaled, mut ending) =
            (graph[weights].shape[1], nodes.clone(), Ending::default());
        let is_scale = |x: ValueId| {
            graph[x].len() == 1 || graph[x].len() == width && graph[x].shape.last() == Some(&width)
        };
        let cast = self.then(Op::Cast, &mut scaled, &|result| graph[result].dtype == DType::F32);
        let scale = cast.and_then(|_| self.then(Op::Mul, &mut scaled, &is_scale));
        if scale.is_some() {
            *nodes = scaled;
            ending.bias = self.then(Op::Add, nodes, &|x| self.is_bias(x, width, 0));
            ending.residual =
                self.then(Op::Add, nodes, &|x| graph[x].shape == graph[node.outputs[0]].shape);
            ending.activation = self.then_activation(nodes);
        }
        Some(Quantized::Product(scale, ending))
    }
}
