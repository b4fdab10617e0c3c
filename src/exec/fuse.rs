//! Finds the groups of nodes that one kernel computes.

mod quantized;

use rustc_hash::FxHashMap;

pub use self::quantized::Quantized;
use super::constants::Constants;
use super::formula;
use crate::graph::{Body, Dim, Graph, Node, Op, ValueId, wrap_axis};
use crate::kernels::{Activation, Guard};
use crate::ops::operands::{activation, is_planar};
use crate::tensor::DType;

/// Nodes, by their ascending positions in the body, of which only the last gives a value that
/// others use.
pub struct Group {
    pub nodes: Vec<usize>,
    pub fused: Fused,
}

pub enum Fused {
    Quantized(Quantized),
    Activation(Activation, ValueId),
    /// A Conv, Gemm or MatMul with constant weights, which is the group's first node.
    Product(Ending),
    /// A BatchNormalization with constant parameters, which is the group's first node.
    Affine(Activation),
    Attention {
        /// Queries, transposed keys, values and mask.
        operands: [Option<ValueId>; 4],
        scale: f32,
        guard: Guard,
    },
}

/// `activation(select(product) + bias + residual)`
#[derive(Default)]
pub struct Ending {
    pub bias: Option<ValueId>,
    /// A Gather or Slice of whole rows, which is applied to the input so that the other rows are
    /// never computed.
    pub selection: Option<usize>,
    pub residual: Option<ValueId>,
    pub activation: Activation,
}

pub struct Matcher<'a> {
    pub graph: &'a Graph,
    constants: &'a Constants<'a>,
    use_counts: &'a [u32],
    nodes: &'a [Node],
    producers: FxHashMap<ValueId, usize>,
    /// The last node that takes each value as an input.
    consumers: FxHashMap<ValueId, usize>,
    is_taken: Vec<bool>,
    /// By the position of their last node.
    groups: FxHashMap<usize, Group>,
    /// The last node of an activation of each value.
    activations: FxHashMap<ValueId, usize>,
}

/// The groups by the position of their last node, and for each node whether it is in one.
pub fn fuse(
    graph: &Graph,
    body: &Body,
    constants: &Constants,
    use_counts: &[u32],
) -> (FxHashMap<usize, Group>, Vec<bool>) {
    let nodes = &body.nodes;
    let (producers, consumers, groups, activations) = Default::default();
    let is_taken = vec![false; nodes.len()];
    let mut matcher = Matcher {
        graph,
        constants,
        use_counts,
        nodes,
        producers,
        consumers,
        is_taken,
        groups,
        activations,
    };
    let is_float = |value: &ValueId| graph[*value].dtype == DType::F32;
    let mut candidates = Vec::new();
    for (index, node) in nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| !node.outputs.iter().any(|&x| constants.contains(x)))
    {
        matcher.producers.extend(node.outputs.iter().map(|&output| (output, index)));
        matcher.consumers.extend(node.inputs.iter().flatten().map(|&input| (input, index)));
        if matches!(node.outputs[..], [output] if is_float(&output))
            && node.input(0).as_ref().is_some_and(is_float)
        {
            candidates.push(index);
        }
    }
    let is_cast = |index: &usize| nodes[*index].op == Op::Cast;
    // Before activations, which would take the Clip of a quantisation.
    (0..nodes.len()).filter(is_cast).for_each(|index| matcher.take(index, Matcher::quantized));
    // From the end, so that a formula is found before the activations inside it.
    for find in [Matcher::activation, Matcher::attention] {
        candidates.iter().rev().for_each(|&index| matcher.take(index, find));
    }
    for find in [Matcher::product, Matcher::affine] {
        candidates.iter().for_each(|&index| matcher.take(index, find));
    }
    (0..nodes.len()).for_each(|index| matcher.take(index, Matcher::quantized));
    (matcher.groups, matcher.is_taken)
}

impl<'a> Matcher<'a> {
    fn take(&mut self, index: usize, find: fn(&Self, usize) -> Option<Group>) {
        let Some(group) = (!self.is_taken[index]).then(|| find(self, index)).flatten() else {
            return;
        };
        let last = group.nodes[group.nodes.len() - 1];
        group.nodes.iter().for_each(|&node| self.is_taken[node] = true);
        if let Fused::Activation(_, x) = group.fused {
            self.activations.insert(x, last);
        }
        // This replaces the activation that the group ends with, if any.
        self.groups.insert(last, group);
    }

    pub fn producer(&self, value: ValueId) -> Option<(usize, &'a Node)> {
        self.producers
            .get(&value)
            .filter(|&&index| !self.is_taken[index])
            .map(|&index| (index, &self.nodes[index]))
    }

    fn last_consumer(&self, value: ValueId) -> Option<(usize, &'a Node)> {
        self.consumers
            .get(&value)
            .filter(|&&index| !self.is_taken[index])
            .map(|&index| (index, &self.nodes[index]))
    }

    /// Sorts `nodes`, and tells whether only the last one gives a value that is used elsewhere.
    pub fn is_closed(&self, nodes: &mut Vec<usize>) -> bool {
        nodes.sort_unstable();
        nodes.dedup();
        let inputs = || nodes.iter().flat_map(|&index| self.nodes[index].inputs.iter().flatten());
        let mut inner = nodes.iter().rev().skip(1).flat_map(|&index| &self.nodes[index].outputs);
        inner.all(|value| {
            inputs().filter(|&input| input == value).count()
                == self.use_counts[value.index()] as usize
        })
    }

    /// The activation that one node is.
    pub fn unary(&self, node: &Node) -> Option<Activation> {
        let bound = |position| {
            node.input(position).map_or(Some(None), |x| Some(Some(self.graph[x].number()? as f32)))
        };
        if node.op == Op::Pow {
            let keeps_rank = self.graph[node.input(1)?].rank() <= self.graph[node.input(0)?].rank();
            return (keeps_rank && bound(1)? == Some(2.0)).then_some(Activation::Square);
        }
        activation(node.op, &node.attrs, [bound(1)?, bound(2)?])
    }

    fn activation(&self, index: usize) -> Option<Group> {
        let node = &self.nodes[index];
        let (activation, x, nodes) = match node.op {
            Op::Mul | Op::Div => formula::recognise(self, node.outputs[0])?,
            _ => (self.unary(node)?, node.input(0)?, vec![index]),
        };
        Some(Group { nodes, fused: Fused::Activation(activation, x) })
    }

    /// Extends `nodes` with the activation of their result, if nothing else uses that.
    fn then_activation(&self, nodes: &mut Vec<usize>) -> Activation {
        let result = self.nodes[nodes[nodes.len() - 1]].outputs[0];
        if let Some(Group { nodes: more, fused: Fused::Activation(activation, _) }) =
            self.activations.get(&result).and_then(|last| self.groups.get(last))
            && let mut all = [&nodes[..], more].concat()
            && self.is_closed(&mut all)
        {
            *nodes = all;
            return *activation;
        }
        Activation::Identity
    }

    fn affine(&self, index: usize) -> Option<Group> {
        let (node, mut nodes) = (&self.nodes[index], vec![index]);
        let is_affine = node.op == Op::BatchNormalization
            && node.inputs[1..].iter().flatten().all(|&x| self.constants.contains(x));
        is_affine
            .then(|| Fused::Affine(self.then_activation(&mut nodes)))
            .map(|fused| Group { nodes, fused })
    }

    /// Whether `value` is a constant that has `size` values along the `place`th axis from the end,
    /// and no others.
    fn is_bias(&self, value: ValueId, size: Dim, place: usize) -> bool {
        let fact = &self.graph[value];
        self.constants.contains(value)
            && fact.len() == size
            && fact.shape.iter().rev().nth(place) == Some(&size)
    }

    fn product(&self, index: usize) -> Option<Group> {
        let (graph, node) = (self.graph, &self.nodes[index]);
        let weights = &graph[node.input(1).filter(|&weights| self.constants.contains(weights))?];
        let (is_conv, shape) = (node.op == Op::Conv, &graph[node.outputs[0]].shape);
        let is_one = |name| node.attrs.float(name) == 1.0;
        let is_handled = match node.op {
            Op::Conv => is_planar(weights.rank()),
            Op::Gemm => {
                is_one("alpha")
                    && (is_one("beta") || node.input(2).is_none())
                    && !node.attrs.flag("transA")
            }
            Op::MatMul => weights.rank() == 2,
            _ => false,
        };
        if !is_handled || weights.len() == 0 {
            return None;
        }
        let place = if is_conv { shape.len() - 2 } else { 0 };
        let width = shape[shape.len() - 1 - place];
        let mut ending = Ending { bias: node.input(2), ..Ending::default() };
        if ending.bias.is_some_and(|bias| !self.is_bias(bias, width, 0)) {
            return None;
        }
        let (mut nodes, mut result) = (vec![index], node.outputs[0]);
        while let Some((next, node)) =
            self.last_consumer(result).filter(|_| self.use_counts[result.index()] == 1)
        {
            let (shape, is_first) = (&graph[result].shape, node.input(0) == Some(result));
            let has_columns =
                ending.residual.is_none() && shape.iter().rev().nth(place) == Some(&width);
            match (node.op, node.input(usize::from(is_first))) {
                (Op::Reshape | Op::Flatten | Op::Squeeze | Op::Unsqueeze, _)
                    if is_first && !is_conv => {}
                (Op::Add, Some(other)) if graph[node.outputs[0]].shape == *shape => {
                    if ending.bias.is_none() && has_columns && self.is_bias(other, width, place) {
                        ending.bias = Some(other);
                    } else if ending.residual.is_none() && graph[other].shape == *shape {
                        ending.residual = Some(other);
                    } else {
                        break;
                    }
                }
                _ if is_first
                    && !is_conv
                    && has_columns
                    && ending.selection.is_none()
                    && self.keeps_rows(node) =>
                {
                    ending.selection = Some(next);
                }
                _ => break,
            }
            nodes.push(next);
            result = node.outputs[0];
        }
        ending.activation = self.then_activation(&mut nodes);
        Some(Group { nodes, fused: Fused::Product(ending) })
    }

    /// Whether `node` picks from its input without touching the last axis.
    fn keeps_rows(&self, node: &Node) -> bool {
        let axes = match node.op {
            Op::Gather => Some(vec![node.attrs.int("axis")]),
            Op::Slice => node.input(3).and_then(|axes| Some(self.graph[axes].tensor()?.to_i64s())),
            _ => None,
        };
        let rank = node.input(0).map_or(0, |x| self.graph[x].rank());
        axes.is_some_and(|axes| {
            axes.into_iter().all(|axis| wrap_axis(axis, rank).is_ok_and(|axis| axis + 1 < rank))
        })
    }

    /// Looks through multiplications and divisions by numbers, which it adds to `nodes` and to
    /// `scale`.
    fn unscaled(&self, mut value: ValueId, scale: &mut f64, nodes: &mut Vec<usize>) -> ValueId {
        while let Some((index, node)) =
            self.producer(value).filter(|_| self.use_counts[value.index()] == 1)
        {
            let [Some(left), Some(right)] = node.inputs[..] else { break };
            let (inner, factor) =
                match (node.op, self.graph[left].number(), self.graph[right].number()) {
                    (Op::Mul, _, Some(factor)) => (left, factor),
                    (Op::Mul, Some(factor), _) => (right, factor),
                    (Op::Div, _, Some(divisor)) => (left, divisor.recip()),
                    _ => break,
                };
            // An extreme factor overflows or not depending on where it is applied.
            if self.graph[inner].rank() != self.graph[value].rank()
                || !(1e-6..1e6).contains(&(*scale * factor).abs())
            {
                break;
            }
            nodes.push(index);
            (value, *scale) = (inner, *scale * factor);
        }
        value
    }

    /// The two inputs of the node that gives `value`, if it is an `op`. The node joins `nodes`.
    fn inputs_of(
        &self,
        op: Op,
        value: ValueId,
        nodes: &mut Vec<usize>,
    ) -> Option<[Option<ValueId>; 3]> {
        let (index, node) = self.producer(value).filter(|(_, node)| node.op == op)?;
        nodes.push(index);
        Some([0, 1, 2].map(|position| node.input(position)))
    }

    /// `MatMul(guard(Softmax(scale * MatMul(q, k) + mask)), v)`, from its last node.
    fn attention(&self, index: usize) -> Option<Group> {
        let (graph, mut nodes) = (self.graph, Vec::new());
        let [weights, v, _] =
            self.inputs_of(Op::MatMul, self.nodes[index].outputs[0], &mut nodes)?;
        let (mut weights, mut guard) = (weights?, Guard::None);
        if let Some([condition, zero, inner]) = self.inputs_of(Op::Where, weights, &mut nodes) {
            let is_guard = graph[zero?].number()? == 0.0
                && self.inputs_of(Op::IsNaN, condition?, &mut nodes)?[0] == inner;
            (weights, guard) = (inner.filter(|_| is_guard)?, Guard::NanRows);
        }
        let rank = graph[weights].rank();
        let axis = self.producer(weights)?.1.attrs.int("axis");
        let scores = self.inputs_of(Op::Softmax, weights, &mut nodes)?[0]?;
        let readings = match self.inputs_of(Op::Add, scores, &mut nodes) {
            Some([left, right, _]) => vec![(left?, right), (right?, left)],
            None => vec![(scores, None)],
        };
        readings.into_iter().find_map(|(scores, mask)| {
            let (mut nodes, mut scale) = (nodes.clone(), 1.0);
            let [q, k, _] = self.inputs_of(
                Op::MatMul,
                self.unscaled(scores, &mut scale, &mut nodes),
                &mut nodes,
            )?;
            let [q, k] = [q?, k?].map(|factor| self.unscaled(factor, &mut scale, &mut nodes));
            let ranks_agree =
                [q, k, v?, self.nodes[index].outputs[0]].iter().all(|&x| graph[x].rank() == rank);
            let is_handled =
                ranks_agree && (2..=4).contains(&rank) && wrap_axis(axis, rank).ok()? == rank - 1;
            let operands = [Some(q), Some(k), v, mask];
            let is_inner = |x: &ValueId| {
                self.producers.get(x).is_some_and(|producer| nodes.contains(producer))
            };
            (is_handled && !operands.iter().flatten().any(is_inner) && self.is_closed(&mut nodes))
                .then_some(Group {
                    nodes,
                    fused: Fused::Attention { operands, scale: scale as f32, guard },
                })
        })
    }
}
