//! The option `precision`: one type for a model's arithmetic.
//!
//! The graph first moves to float32, where batch norms fold without rounding. For float16, its
//! layers then move on. As with PyTorch's autocast, what would overflow or lose its digits stays:
//! powers, sums, and all that is computed from sizes and masks alone, such as positions.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::retype::retype;
use super::shrink::fits_float16;
use crate::build::{Val, emit_many, rewrite};
use crate::error::Result;
use crate::graph::{Family, Graph, Node, Op, ValueId};
use crate::host::Host;
use crate::tensor::DType::{self, BF16, F16, F32, F64};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Float32,
    Float16,
}

pub async fn to_float32(host: &Host, graph: Graph, precision: Precision) -> Result<Graph> {
    // In any other model, float64 is how rules compute Python's numbers and large integers exactly.
    let takes_doubles = graph.body.inputs.iter().any(|&input| graph[input].dtype == F64);
    let from: &[DType] = if takes_doubles { &[F16, BF16, F64] } else { &[F16, BF16] };
    let wanted = if precision == Precision::Float16 { F16 } else { F32 };
    retype(host, graph, from, F32, &|dtype| if dtype == BF16 { wanted } else { dtype }).await
}

/// What is known of a float32 value of the graph.
#[derive(Clone, Copy, Default)]
struct Traits {
    /// It comes from the model's data, and float16 could hold it.
    is_half: bool,
    /// It comes from the model's data, by a way that needed float32.
    is_wide: bool,
    /// It may hold a number beyond float16's range, as a mask does.
    is_huge: bool,
}

pub async fn to_float16(host: &Host, graph: Graph) -> Result<Graph> {
    let uses = graph.use_counts();
    let mut unfit = FxHashSet::default();
    for (index, value) in graph.values.iter().enumerate().filter(|(index, _)| uses[*index] > 0) {
        if let Some(constant) = value.fact.constant.as_ref().filter(|own| own.dtype() == F32)
            && !fits_float16(host, constant).await?
        {
            unfit.insert(ValueId(index as u32));
        }
    }
    let data = Traits { is_half: true, ..Traits::default() };
    let traits = graph.body.inputs.iter().map(|&input| (input, data)).collect();
    let mut narrowing = Narrowing { unfit, traits, halves: FxHashMap::default() };
    let mut graph = rewrite(host, graph, &mut |node| narrowing.node(node)).await?;
    graph.remove_dead_nodes();
    Ok(graph)
}

struct Narrowing {
    /// The constants that float16 cannot hold.
    unfit: FxHashSet<ValueId>,
    traits: FxHashMap<ValueId, Traits>,
    /// A weight that several nodes use is stored once.
    halves: FxHashMap<ValueId, Val>,
}

impl Narrowing {
    fn traits_of(&self, x: Val) -> Traits {
        let known = self.traits.get(&x.id()).copied().unwrap_or_default();
        let is_half = x.input_of(Op::Cast).is_some_and(|source| source.dtype() == F16);
        let is_huge =
            self.unfit.contains(&x.id()) && x.uniform_value().is_none_or(|own| own.abs() > 1.0);
        Traits { is_half: known.is_half || is_half, is_huge: known.is_huge || is_huge, ..known }
    }

    fn node(&mut self, node: &Node) -> Result<Option<Vec<Val>>> {
        let is_data =
            |position: usize, x: Val| x.dtype() == F32 && (position == 0 || node.op != Op::Resize);
        let given =
            || node.inputs.iter().enumerate().map(|(position, x)| (position, x.map(Val::from)));
        let data: Vec<Val> =
            given().filter_map(|(position, x)| x.filter(|&x| is_data(position, x))).collect();
        let any = |has: fn(Traits) -> bool| data.iter().any(|&x| has(self.traits_of(x)));
        let is_from_data = any(|own| own.is_half || own.is_wide);
        let is_table = |x: &Val| {
            x.as_constant()
                .is_some_and(|own| own.dims().iter().filter(|&&size| size > 1).count() > 1)
        };
        let narrows = match class_of(node) {
            _ if data.iter().any(|x| self.unfit.contains(&x.id())) => false,
            Class::Layer => is_from_data || data.iter().any(is_table),
            Class::Either if node.op == Op::Gather && data.iter().any(is_table) => true,
            Class::Either => any(|own| own.is_half) && !any(|own| own.is_wide || own.is_huge),
            Class::Wide => false,
        };
        if !narrows {
            let fill = node.attrs.tensor("value").and_then(|value| value.numbers().next());
            let fills_huge = fill.is_some_and(|value| value.abs() > F16.max_value());
            let is_huge = fills_huge || (any(|own| own.is_huge) && class_of(node) != Class::Layer);
            let traits = Traits { is_half: false, is_wide: is_from_data, is_huge };
            self.traits.extend(node.outputs.iter().map(|&output| (output, traits)));
            return Ok(None);
        }
        let mut inputs = Vec::new();
        for (position, x) in given() {
            inputs.push(if let Some(x) = x.filter(|&x| is_data(position, x)) {
                Some(self.half(x)?)
            } else {
                x
            });
        }
        let results = emit_many(node.op, node.attrs.clone(), &inputs, node.outputs.len());
        let as_before = |(result, &old): (&Val, &ValueId)| result.cast(Val::from(old).dtype());
        Ok(Some(results.iter().zip(&node.outputs).map(as_before).collect()))
    }

    fn half(&mut self, x: Val) -> Result<Val> {
        if let Some(constant) = x.as_constant() {
            let half = constant.cast(F16)?;
            return Ok(*self
                .halves
                .entry(x.id())
                .or_insert_with(|| Val::named_constant(half, x.name())));
        }
        // A mask must stay finite, or a row that it hides wholly would become NaN.
        let most = F16.max_value();
        Ok(if self.traits_of(x).is_huge { x.clip(-most, most) } else { x }.cast(F16))
    }
}

#[derive(PartialEq)]
enum Class {
    /// Runtimes sum these in float32 by themselves.
    Layer,
    /// These follow their inputs.
    Either,
    Wide,
}

fn class_of(node: &Node) -> Class {
    use Op::*;
    match (node.op, node.op.family()) {
        (
            Pow | Exp | Log | Sqrt | Reciprocal | Softplus | Sinh | Cosh | Cast | Range | Shape,
            _,
        ) => Class::Wide,
        (ReduceSum | ReduceProd | CumSum | CumProd | GridSample | Mod, _) => Class::Wide,
        (Mul, _) if node.input(0) == node.input(1) => Class::Wide,
        (Attention | RMSNormalization | RotaryEmbedding | LRN, _) => Class::Layer,
        (_, Family::Product | Family::Window | Family::Normalize | Family::Recurrent) => {
            Class::Layer
        }
        (Swish | DepthToSpace | SpaceToDepth | Resize, _) => Class::Either,
        (_, Family::Unary | Family::Binary | Family::Layout | Family::Index | Family::Reduce) => {
            Class::Either
        }
        _ => Class::Wide,
    }
}
