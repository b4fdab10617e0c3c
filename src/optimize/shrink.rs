//! Stores weights in fewer bits. Nodes in front of the graph widen them again, so that all else
//! stays as it is.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use serde::{Deserialize, Serialize};

use super::constants::COMPUTED;
use crate::build::PER_CHANNEL_OPSET;
use crate::error::Result;
use crate::graph::{
    Attrs, Fact, Graph, Node, Op, Value, ValueId, attributes::Transpose, attrs,
    infer::transpose_order,
};
use crate::host::{Host, Stage};
use crate::kernels::NIBBLE_BLOCK;
use crate::tensor::{Channels, Constant, DType, Nibbles, Shrinking, Tensor, total_bytes};

/// A smaller weight saves less than its nodes take.
const MIN_ELEMENTS: u64 = 256;
/// Shorter channels, such as those of a depthwise filter, save little and suffer most.
const MIN_CHANNEL_ELEMENTS: u64 = 16;
const LARGEST_STEP: f32 = 127.0;
const WHOLE: Channels = Channels { count: 1, run: u64::MAX };

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum WeightType {
    Float16,
    Int8,
    Int4,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Savings {
    /// How many weights are stored in the smaller type.
    pub count: u32,
    /// By how much that made their data smaller.
    pub saved_bytes: u64,
    /// The weights that stay as they are, since their values do not fit the type.
    pub kept: Vec<String>,
}

/// `graph` must be retargeted to `opset`, and stays so.
pub async fn shrink(
    host: &Host,
    graph: &mut Graph,
    kind: WeightType,
    opset: i64,
) -> Result<Savings> {
    let chosen = candidates(graph, kind);
    let total = total_bytes(&mut chosen.iter().map(|(_, weight, _)| weight));
    let minor_tables = minor_tables(graph, total);
    let mut savings = Savings::default();
    let mut widening = Widening { graph, nodes: Vec::new() };
    let mut done = 0;
    for (value, weight, axis) in chosen {
        let channels = axis.map_or(WHOLE, |axis| Channels::along(weight.dims(), axis));
        let (peaks, is_finite) = peaks_of(host, &weight, channels).await?;
        done += weight.byte_size();
        host.progress(Stage::Reading, done, total).await;
        let stored_bytes = match axis {
            None if suits_float16(peaks[0]) => widening.add_half(value, &weight)?,
            Some(axis)
                if is_finite
                    && kind == WeightType::Int4
                    && !minor_tables.contains(&value)
                    && let Some(axis) = block_axis(weight.dims(), axis) =>
            {
                let nibbles = Nibbles::fit(host, &weight, axis).await?;
                widening.add_nibbles(value, &weight, axis, nibbles)?
            }
            Some(axis) if is_finite => widening.add_steps(value, &weight, axis, &peaks, opset)?,
            _ => {
                let name = &widening.graph.values[value.index()].name;
                savings.kept.push(name.as_deref().unwrap_or("a constant").to_owned());
                continue;
            }
        };
        savings.count += 1;
        savings.saved_bytes += weight.byte_size() - stored_bytes;
    }
    let Widening { graph, nodes } = widening;
    graph.body.nodes.splice(..0, nodes);
    Ok(savings)
}

/// The embedding tables that are under a hundredth of all weights, such as those of positions. Each
/// of their rows reaches most results, so they keep 8 bits.
fn minor_tables(graph: &Graph, total: u64) -> Vec<ValueId> {
    let is_minor = |table: &ValueId| {
        graph[*table].constant.as_ref().is_some_and(|own| own.byte_size() < total / 100)
    };
    let mut tables = Vec::new();
    graph.body.for_each_node(&mut |node| {
        tables.extend(node.input(0).filter(|_| node.op == Op::Gather).filter(is_minor));
    });
    tables
}

/// Blocks run along the axis of a layer's inputs, which is the longest beside its channels.
fn block_axis(dims: &[usize], channels: usize) -> Option<usize> {
    let others = (0..dims.len()).rev().filter(|&axis| axis != channels);
    others.max_by_key(|&axis| dims[axis]).filter(|&axis| dims[axis] >= NIBBLE_BLOCK)
}

/// For the integer types, each comes with the axis of its channels. Vectors are left alone: they are small, and
/// hold what must be exact, such as frequencies and sizes.
fn candidates(graph: &Graph, kind: WeightType) -> Vec<(ValueId, Constant, Option<usize>)> {
    let uses = graph.use_counts();
    let axes = channel_axes(graph);
    let candidate = |(index, value): (usize, &Value)| {
        let id = ValueId(index as u32);
        let is_weight = uses[index] > 0 && value.name.as_deref() != Some(COMPUTED);
        let weight = value.fact.constant.as_ref().filter(|_| is_weight)?;
        let dims = weight.dims();
        let dtype = weight.dtype();
        let elements = weight.byte_size() / dtype.size() as u64;
        let axis = match kind {
            _ if dims.len() < 2 || elements < MIN_ELEMENTS || dtype.widened() != DType::F32 => {
                return None;
            }
            WeightType::Float16 => (dtype == DType::F32).then_some(None)?,
            WeightType::Int8 | WeightType::Int4 => Some(
                *axes
                    .get(&id)
                    .filter(|&&axis| elements / dims[axis] as u64 >= MIN_CHANNEL_ELEMENTS)?,
            ),
        };
        Some((id, weight.clone(), axis))
    };
    graph.values.iter().enumerate().filter_map(candidate).collect()
}

/// For each value that a layer takes as its weight or table: the axis along which it has that
/// layer's outputs.
fn channel_axes(graph: &Graph) -> FxHashMap<ValueId, usize> {
    let mut nodes = Vec::new();
    let mut axes = FxHashMap::default();
    graph.body.for_each_node(&mut |node| nodes.push(node));
    for node in nodes.into_iter().rev() {
        let rank = |position| node.input(position).map_or(0, |input| graph[input].rank());
        let later = node.outputs.iter().find_map(|output| axes.get(output).copied());
        let found: &[(usize, Option<usize>)] = match node.op {
            Op::Conv => &[(1, Some(0))],
            Op::ConvTranspose => &[(1, Some(1))],
            Op::Gemm => &[
                (0, Some(node.attrs.flag("transA").into())),
                (1, Some((!node.attrs.flag("transB")).into())),
            ],
            Op::MatMul => &[(0, rank(0).checked_sub(2)), (1, rank(1).checked_sub(1))],
            Op::RNN | Op::GRU | Op::LSTM => &[(1, Some(1)), (2, Some(1))],
            Op::Gather if node.attrs.int("axis") == 0 => &[(0, Some(0))],
            Op::Cast | Op::Slice | Op::Split | Op::Concat => &[(0, later)],
            Op::Transpose => &[(
                0,
                later.and_then(|axis| {
                    transpose_order(&Transpose::read(&node.attrs).ok()?, rank(0))
                        .ok()?
                        .get(axis)
                        .copied()
                }),
            )],
            _ => &[],
        };
        for &(position, axis) in found {
            axes.extend(node.input(position).zip(axis.filter(|&axis| axis < rank(position))));
        }
    }
    axes
}

/// Below float16's least normal number, a weight would lose most of its digits.
fn suits_float16(peak: f32) -> bool {
    peak == 0.0 || (half::f16::MIN_POSITIVE.to_f32()..=half::f16::MAX.to_f32()).contains(&peak)
}

pub(super) async fn fits_float16(host: &Host, weight: &Constant) -> Result<bool> {
    Ok(suits_float16(peaks_of(host, weight, WHOLE).await?.0[0]))
}

/// The largest finite magnitude in each channel, and whether all values are finite.
async fn peaks_of(host: &Host, weight: &Constant, channels: Channels) -> Result<(Vec<f32>, bool)> {
    let (mut peaks, mut is_finite, mut first) = (vec![0f32; channels.count], true, 0);
    let take = async |piece: Tensor| {
        let mut values = piece.to_f32s();
        channels.for_each_run(&mut values, first, |run, channel| {
            for magnitude in run.iter().map(|value| value.abs()) {
                is_finite &= magnitude.is_finite();
                if magnitude > peaks[channel] && magnitude.is_finite() {
                    peaks[channel] = magnitude;
                }
            }
        });
        first += values.len() as u64;
    };
    weight.stream(host, take).await?;
    Ok((peaks, is_finite))
}

/// Turns constants into results of nodes.
struct Widening<'a> {
    graph: &'a mut Graph,
    nodes: Vec<Node>,
}

impl Widening<'_> {
    fn value(&mut self, fact: Fact, name: Option<String>) -> ValueId {
        self.graph.values.push(Value { fact, name: name.map(Into::into) });
        ValueId(self.graph.values.len() as u32 - 1)
    }

    /// A constant that is named after `weight`.
    fn stored(&mut self, weight: ValueId, constant: Constant, suffix: &str) -> ValueId {
        let name =
            self.graph.values[weight.index()].name.as_ref().map(|name| format!("{name}.{suffix}"));
        self.value(Fact::of_constant(constant), name)
    }

    fn node(&mut self, op: Op, attrs: Attrs, inputs: &[ValueId], output: ValueId) -> Result<()> {
        self.graph.values[output.index()].fact.constant = None;
        let (operator, attrs) = op.with(attrs)?;
        let inputs = inputs.iter().copied().map(Some).collect();
        self.nodes.push(Node { inputs, outputs: vec![output], ..Node::of(operator, attrs) });
        Ok(())
    }

    /// Gives a float32 value for `weight`, which `narrow` then casts to the weight's own type.
    fn wide(&mut self, weight: ValueId) -> ValueId {
        let fact = self.graph[weight].with_dtype(DType::F32);
        if self.graph[weight].dtype == DType::F32 { weight } else { self.value(fact, None) }
    }

    fn narrow(&mut self, floats: ValueId, weight: ValueId) -> Result<()> {
        let to = self.graph[weight].dtype;
        if floats == weight {
            Ok(())
        } else {
            self.node(Op::Cast, attrs!(to = to), &[floats], weight)
        }
    }

    fn add_nibbles(
        &mut self,
        value: ValueId,
        weight: &Constant,
        axis: usize,
        nibbles: Nibbles,
    ) -> Result<u64> {
        let [scales, zero_points] =
            [&nibbles.scales, &nibbles.zero_points].map(|own| Constant::Loaded(own.clone()));
        let levels = weight.shrunk(Shrinking::Nibbles(Rc::new(nibbles)))?;
        let parts = [(levels, "int4"), (scales, "scale"), (zero_points, "zero_point")];
        let bytes = parts.iter().map(|part| part.0.packed_size()).sum();
        let inputs = parts.map(|(constant, suffix)| self.stored(value, constant, suffix));
        let floats = self.wide(value);
        let attrs = attrs!(axis = axis as i64, block_size = NIBBLE_BLOCK as i64);
        self.node(Op::DequantizeLinear, attrs, &inputs, floats)?;
        self.narrow(floats, value).map(|()| bytes)
    }

    /// Gives the bytes that are stored, as do the others.
    fn add_half(&mut self, value: ValueId, weight: &Constant) -> Result<u64> {
        let half = self.stored(value, weight.shrunk(Shrinking::Half)?, "float16");
        self.node(Op::Cast, attrs!(to = DType::F32), &[half], value)
            .map(|()| weight.byte_size() / 2)
    }

    fn add_steps(
        &mut self,
        value: ValueId,
        weight: &Constant,
        axis: usize,
        peaks: &[f32],
        opset: i64,
    ) -> Result<u64> {
        let scales: Vec<f32> =
            peaks.iter().map(|peak| (peak / LARGEST_STEP).max(f32::MIN_POSITIVE)).collect();
        let factors = scales.iter().map(|scale| 1.0 / scale).collect();
        let steps =
            weight.shrunk(Shrinking::Steps(Channels::along(weight.dims(), axis), factors))?;
        let bytes = steps.byte_size() + size_of_val(&scales[..]) as u64;
        let steps = self.stored(value, steps, "int8");
        let wide = self.graph[value].with_dtype(DType::F32);
        let floats = self.wide(value);
        let mut scale_dims =
            vec![1; if opset < PER_CHANNEL_OPSET { wide.rank() - axis } else { 1 }];
        scale_dims[0] = scales.len();
        let scales = self.stored(
            value,
            Constant::Loaded(Tensor::vector(&scales).reshaped(&scale_dims)?),
            "scale",
        );
        if opset < PER_CHANNEL_OPSET {
            let whole = self.value(wide, None);
            self.node(Op::Cast, attrs!(to = DType::F32), &[steps], whole)?;
            self.node(Op::Mul, Attrs::default(), &[whole, scales], floats)?;
        } else {
            self.node(Op::DequantizeLinear, attrs!(axis = axis as i64), &[steps, scales], floats)?;
        }
        self.narrow(floats, value).map(|()| bytes)
    }
}
