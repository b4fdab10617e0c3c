//! Attention that is written out, and operands of it that the kernel can do without.

use super::causal::{Causal, causal_mask};
use crate::build::{Replacement, Val, emit_many, in_place_of};
use crate::graph::attributes::AttentionForm;
use crate::graph::pattern::{Match, Matcher, Pattern, call, either, scaled};
use crate::graph::{LargeOp, Node, NormalizeOp, Op, Operator, ValueId, attrs, wrap_axis};
use crate::tensor::DType;

const QUERIES: Pattern = Pattern::Variable(0);
/// The keys, transposed.
const KEYS: Pattern = Pattern::Variable(1);
const VALUES: Pattern = Pattern::Variable(2);
const MASK: Pattern = Pattern::Variable(3);
const VISIBLE: Pattern = Pattern::Variable(4);
const HIDDEN: Pattern = Pattern::Variable(5);
const WEIGHTS: Pattern = Pattern::Variable(6);
const IS_NAN: Pattern = Pattern::Variable(7);
const PRODUCTS: Pattern = Pattern::Variable(8);

fn formula() -> Pattern {
    let minus_infinity = || Pattern::from(f64::NEG_INFINITY);
    let products = || scaled(call(Op::MatMul, [scaled(QUERIES), scaled(KEYS)]).named(PRODUCTS));
    let masked = || either([products() + MASK, products()]);
    let scores = either([
        call(Op::Where, [VISIBLE, masked(), minus_infinity()]),
        call(Op::Where, [HIDDEN, minus_infinity(), masked()]),
        masked(),
    ]);
    let weights = call(Op::Softmax, [scores]).named(WEIGHTS);
    let without_nan =
        call(Op::Where, [call(Op::IsNaN, [weights.clone()]).named(IS_NAN), 0.0.into(), WEIGHTS]);
    call(Op::MatMul, [either([weights, without_nan]), VALUES])
}

pub fn attention(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let weights = matcher.producer(node.input(0).filter(|_| node.op == Op::MatMul)?)?;
    let may_match = matches!(weights.op, Op::Softmax | Op::Where);
    if !may_match || matcher.graph[node.outputs[0]].dtype != DType::F32 {
        return None;
    }
    matcher.matches(&formula(), node.outputs[0]).find_map(|found| replacement(matcher, &found))
}

fn replacement(matcher: &Matcher, found: &Match) -> Option<Replacement> {
    let graph = matcher.graph;
    let operands = [found.get(QUERIES)?, found.get(KEYS)?, found.get(VALUES)?];
    let [weights, products] = [found.get(WEIGHTS)?, found.get(PRODUCTS)?];
    let mask = found.get(MASK);
    let result = &graph[found.nodes[0].outputs[0]];
    let rank = result.rank();
    let Operator::Normalize(NormalizeOp::Softmax(softmax)) = &*matcher.producer(weights)?.operator
    else {
        return None;
    };
    let is_inner = |value: &ValueId| found.nodes.iter().any(|node| node.outputs.contains(value));
    let has_one_rank = operands.iter().chain([&weights]).all(|&own| graph[own].rank() == rank);
    // The heads of the keys may be fewer than those of the queries, so their numbers must be known.
    let has_known_heads =
        rank < 4 || operands.iter().all(|&own| graph[own].shape[1].fixed().is_some());
    let is_handled = (2..=4).contains(&rank)
        && has_one_rank
        && has_known_heads
        && wrap_axis(softmax.axis, rank).ok()? == rank - 1
        && !operands.iter().chain(&mask).any(is_inner)
        // An extreme factor overflows or not depending on where it is applied.
        && (1e-6..1e6).contains(&found.scale.abs());
    let lengths = is_handled.then(|| &graph[products].shape[rank - 2..])?;
    let is_causal = match (found.get(VISIBLE), found.get(HIDDEN)) {
        (Some(flags), _) => {
            (causal_mask(matcher, flags, lengths)? == Causal::Visible).then_some(true)?
        }
        (_, Some(flags)) => {
            (causal_mask(matcher, flags, lengths)? == Causal::Hidden).then_some(true)?
        }
        (None, None) => false,
    };
    if is_causal && graph[weights].shape[rank - 2..] != *lengths {
        return None;
    }
    let form = match found.get(IS_NAN) {
        Some(_) => AttentionForm::WrittenOutWithoutNan,
        None => AttentionForm::WrittenOut,
    };
    let attrs = attrs!(form = form, is_causal = is_causal, scale = found.scale);
    let shape = result.shape.clone();
    Some(in_place_of(matcher.producer(products)?, move |current| {
        // With three axes, the first is a batch of single heads.
        let with_heads = |x: Val| if x.rank() == 3 && rank == 3 { x.unsqueeze(1) } else { x };
        let [q, k, v] = operands.map(|own| with_heads(current(own)).with_rank(4));
        let q = q.expand(&q.shape_with(1, &[if rank == 4 { shape[1] } else { 1.into() }]));
        let inputs =
            [Some(q), Some(k.transposed()), Some(v), mask.map(|mask| with_heads(current(mask)))];
        let result = emit_many(Op::Attention, attrs, &inputs, 1)[0];
        result.squeeze_axes(&[0, 1][rank - 2..])
    }))
}

/// The keys or the values before each head was repeated for its group of queries.
fn before_repeating(matcher: &Matcher, repeated: ValueId) -> Option<ValueId> {
    const HEADS: Pattern = Pattern::Variable(0);
    const COPIES: Pattern = Pattern::Variable(1);
    const SINGLE: Pattern = Pattern::Variable(2);
    let [axes, counts, shape] = [3, 4, 5].map(Pattern::Variable);
    let single =
        either([call(Op::Unsqueeze, [HEADS, axes.clone()]), call(Op::Reshape, [HEADS, axes])]);
    let formula =
        call(Op::Reshape, [call(Op::Expand, [single.named(SINGLE), counts]).named(COPIES), shape]);
    matcher.shared_matches(&formula, repeated).into_iter().find_map(|found| {
        let shape = |value: ValueId| &matcher.graph[value].shape[..];
        let &[batch, heads, length, depth] = shape(found.get(HEADS)?) else { return None };
        let group = *shape(found.get(COPIES)?).get(2)?;
        let repeats = shape(found.get(SINGLE)?) == [batch, heads, 1.into(), length, depth]
            && shape(found.get(COPIES)?) == [batch, heads, group, length, depth]
            && shape(repeated) == [batch, heads * group, length, depth];
        found.get(HEADS).filter(|_| repeats && (heads * group).fixed().is_some())
    })
}

/// Lets the kernel group the heads and keep the causal order itself.
pub fn simplify_operands(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let Operator::Large(LargeOp::Attention(attention)) = &*node.operator else { return None };
    let graph = matcher.graph;
    let [q, k, v] = [node.input(0)?, node.input(1)?, node.input(2)?];
    if node.inputs.len() > 4 || graph[q].rank() != 4 {
        return None;
    }
    let grouped = before_repeating(matcher, k).zip(before_repeating(matcher, v));
    let grouped = grouped.filter(|&(k, v)| graph[k].shape[1] == graph[v].shape[1]);
    let lengths = [graph[q].shape[2], graph[k].shape[2]];
    let is_causal = |&mask: &ValueId| {
        matches!(causal_mask(matcher, mask, &lengths), Some(Causal::Visible | Causal::Additive))
    };
    let has_causal_mask = node.input(3).as_ref().is_some_and(is_causal);
    if grouped.is_none() && !has_causal_mask {
        return None;
    }
    let (k, v) = grouped.unwrap_or((k, v));
    let inputs = [Some(q), Some(k), Some(v), node.input(3).filter(|_| !has_causal_mask)];
    let attrs =
        node.attrs.clone().with("is_causal", (attention.is_causal || has_causal_mask).into());
    Some(Box::new(move |current| {
        emit_many(Op::Attention, attrs, &inputs.map(|input| input.map(current)), 1)[0]
    }))
}
