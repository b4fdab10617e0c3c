//! MultiHeadAttention, whose queries, keys and values are projected already.

use super::encoder::{added_to_scores, attention_attributes};
use crate::build::{Val, emit_many};
use crate::decompose::{in_heads, wide};
use crate::error::{Result, ensure};
use crate::graph::{Dim, Op};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;

pub const OPERATORS: Definitions = &[("com.microsoft::MultiHeadAttention", multi_head_attention)];

const BIAS: usize = 3;
const MASK: usize = 4;
const SCORE_BIAS: usize = 5;
const PAST_KEYS: usize = 6;
const PAST_LENGTH: usize = 8;

fn multi_head_attention(node: &Foreign) -> Result<Vec<Val>> {
    let shares_buffers = node.inputs.iter().skip(PAST_LENGTH).any(Option::is_some);
    ensure!(!shares_buffers, Unsupported, "a cache that beams share is not supported");
    ensure!(node.optional(2).is_some(), Unsupported, "packed keys and values are not supported");
    let heads = node.count("num_heads")?;
    let width = node.ranked(0, 3..=3)?.size(2);
    let mut parts = Vec::new();
    for position in 0..3 {
        let x = wide(node.ranked(position, 3..=4)?);
        // Keys and values with four axes are the cache of a cross-attention, and have their bias.
        if x.rank() == 4 {
            parts.push(x);
            continue;
        }
        let bias = node.optional(BIAS).map(|all| all.narrow(0, width * position as i64, x.size(2)));
        parts.push(in_heads(bias.map_or(x, |bias| x + wide(bias)), heads).swap_axes(1, 2));
    }
    let past = [PAST_KEYS, PAST_KEYS + 1].map(|position| node.optional(position).map(wide));
    let queries = parts[0].size(2);
    let earlier = past[0].map_or(0.into(), |past| past.size(2));
    let keys = earlier + parts[1].size(2);
    let given = [node.optional(MASK), node.optional(SCORE_BIAS)];
    let mut added = added_to_scores(node, given, parts[0], keys)?;
    let is_causal = node.int("unidirectional", 0) == 1;
    let is_square = parts[1].size(2) == queries;
    if is_causal && !is_square {
        let own = added.unwrap_or_else(|| Val::full(&[], 0, parts[0].dtype()));
        let lowest = Val::full(&[], f64::from(f32::MIN), own.dtype());
        added = Some(later_keys(queries, earlier, keys).choose(lowest, own));
    }
    let mut attrs = attention_attributes(node, is_causal && is_square);
    if node.output_count > 3 {
        attrs = attrs.with("qk_matmul_output_mode", 2i64.into());
    }
    let inputs: Vec<_> = parts.into_iter().map(Some).chain([added, past[0], past[1]]).collect();
    let mut results = emit_many(Op::Attention, attrs, &inputs, node.output_count.min(4));
    results[0] = results[0].swap_axes(1, 2).flatten(2, 3);
    Ok(results.iter().map(|result| result.cast(node.input(0).dtype())).collect())
}

/// In onnxruntime the last query sees every key, even if there are more new keys than queries.
fn later_keys(queries: Dim, earlier: Dim, keys: Dim) -> Val {
    let query = Val::iota(queries).unsqueeze(1);
    Val::iota(keys).greater(query + earlier) & query.less(queries - 1)
}
