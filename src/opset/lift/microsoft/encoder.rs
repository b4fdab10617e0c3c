//! The embeddings and the self-attention of an optimised BERT or GPT-2, in floats or in 8 bits.

use super::integer_products::scaled_product;
use super::operands::{grid_at, part, shaped};
use crate::build::{Operand, Val, emit, emit_many};
use crate::decompose::wide;
use crate::error::{Result, bail, ensure};
use crate::graph::{Attrs, Dim, Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[
    ("com.microsoft::Attention", attention),
    ("com.microsoft::QAttention", quantized_attention),
    ("com.microsoft::EmbedLayerNormalization", embed),
    ("com.microsoft::QEmbedLayerNormalization", quantized_embed),
];

fn attention(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 3..=3)?;
    let product = wide(x).matmul(wide(node.ranked(1, 2..=2)?));
    let projected = node.optional(2).map_or(product, |bias| product + wide(bias));
    let score_bias = node.optional(5).map(|_| node.ranked(5, 4..=4)).transpose()?;
    attend(node, projected, [node.optional(3), node.optional(4), score_bias], x.dtype())
}

fn quantized_attention(node: &Foreign) -> Result<Vec<Val>> {
    let factors = [node.ranked(0, 3..=3)?, node.ranked(1, 2..=2)?];
    let scale = wide(node.input(3)).reshape(&[]) * wide(node.input(4));
    let bias = node.input(2);
    let projected =
        scaled_product(factors, [node.optional(6), node.optional(7)], scale) + wide(bias);
    attend(node, projected, [node.optional(5), node.optional(8), None], bias.dtype())
}

/// `projected` has the queries, the keys and the values side by side. Gives the result, and the
/// present keys stacked on the present values.
fn attend(
    node: &Foreign,
    projected: Val,
    [mask, past, score_bias]: [Option<Val>; 3],
    dtype: DType,
) -> Result<Vec<Val>> {
    for option in ["do_rotary", "past_present_share_buffer"] {
        ensure!(!node.attrs.flag(option), Unsupported, "the attribute {option} is not supported");
    }
    let widths = match *node.attrs.ints("qkv_hidden_sizes") {
        [] => [projected.size(2).floor_div(3); 3],
        [queries, keys, values] => [queries, keys, values].map(Dim::Fixed),
        _ => bail!(Damaged, "qkv_hidden_sizes needs three sizes"),
    };
    let parts = projected.split(&widths, 2);
    ensure!(
        past.is_none_or(|past| past.rank() == 5 && past.size(0).equals(2) != Some(false)),
        InvalidInput,
        "the past must have five axes, of which the first has the keys and the values"
    );
    let keys = past.map_or(0.into(), |past| past.size(3)) + projected.size(1);
    let mut inputs: Vec<_> = parts.into_iter().map(Some).collect();
    inputs.push(added_to_scores(node, [mask, score_bias], projected, keys)?);
    inputs.extend([0, 1].map(|side| past.map(|past| wide(past.select(0, side)))));
    let heads = node.count("num_heads")?;
    let attrs = attention_attributes(node, node.int("unidirectional", 0) == 1)
        .with("q_num_heads", heads.into())
        .with("kv_num_heads", heads.into());
    let has_present = node.output_count > 1;
    let results = emit_many(Op::Attention, attrs, &inputs, if has_present { 3 } else { 1 });
    let present = has_present.then(|| Val::stack(&results[1..], 0).cast(dtype));
    Ok([results[0].cast(dtype)].into_iter().chain(present).collect())
}

pub fn attention_attributes(node: &Foreign, is_causal: bool) -> Attrs {
    let attrs = attrs!(form = "written_out", is_causal = is_causal);
    match node.float("scale", 0.0) {
        0.0 => attrs,
        scale => attrs.with("scale", scale.into()),
    }
}

/// The sum of a bias and of what a mask adds to the scores, with the batch and the dtype of `x`.
pub fn added_to_scores(
    node: &Foreign,
    [mask, bias]: [Option<Val>; 2],
    x: Val,
    keys: Dim,
) -> Result<Option<Val>> {
    let hidden = match mask {
        Some(mask) => hidden_keys(mask, x.size(0), keys)?,
        None => None,
    };
    let filter = node.float("mask_filter_value", -10000.0).to_val(x.dtype());
    let terms = [hidden.map(|hidden| hidden.choose(filter, 0)), bias.map(wide)];
    Ok(terms.into_iter().flatten().reduce(|a, b| a + b))
}

/// Which keys a mask hides, in a shape that broadcasts against the scores.
fn hidden_keys(mask: Val, batch: Dim, keys: Dim) -> Result<Option<Val>> {
    Ok(Some(match mask.rank() {
        // It has where each sequence ends. If it is twice as long, their starts follow.
        1 => {
            let key = Val::iota(keys);
            let bounds = mask.cast(DType::I64);
            let is_late = key.greater_equal(part(bounds, 0, 0.into(), batch).align(0, 4));
            if mask.size(0) == batch {
                return Ok(Some(is_late));
            }
            let has_starts = mask.size(0).to_val(DType::I64).equal(batch * 2);
            let starts = part(bounds, 0, mask.size(0) - batch, batch).align(0, 4);
            is_late | (key.less(starts) & has_starts)
        }
        // onnxruntime takes a single column for a placeholder.
        2 if mask.size(1) == 1 => return Ok(None),
        2 => mask.less(1).unsqueeze_axes(&[1, 2]),
        3 => mask.less(1).unsqueeze(1),
        rank => bail!(Unsupported, "a mask of {rank} axes is not supported"),
    }))
}

/// These are positions of inputs.
const WORDS: usize = 2;
const POSITIONS: usize = 3;
const SEGMENTS: usize = 4;
const GAMMA: usize = 5;
const BETA: usize = 6;
const MASK: usize = 7;

fn embed(node: &Foreign) -> Result<Vec<Val>> {
    let dtype = node.input(WORDS).dtype();
    embed_with(node, node.optional(8), dtype, &|_, values| Ok(wide(values)))
}

fn quantized_embed(node: &Foreign) -> Result<Vec<Val>> {
    // The five scales follow the mask, and the five zero points follow those.
    embed_with(node, None, node.input(8).dtype(), &|position, levels| {
        Ok(grid_at(node, [position + 6, position + 11], levels.dtype())?.dequantize(levels))
    })
}

/// `to_floats` gets the position of an input and values from it, so that only the rows in use are
/// converted.
fn embed_with(
    node: &Foreign,
    positions: Option<Val>,
    dtype: DType,
    to_floats: &dyn Fn(usize, Val) -> Result<Val>,
) -> Result<Vec<Val>> {
    let ids = node.ranked(0, 2..=2)?;
    let rows = |table, ids| to_floats(table, node.ranked(table, 2..=2)?.gather(0, ids));
    let positions = positions.unwrap_or_else(|| Val::iota(ids.size(1)));
    let mut sum = rows(WORDS, ids)? + rows(POSITIONS, positions)?;
    if let Some(segments) = shaped(node, 1, &ids.shape())? {
        sum = sum + rows(SEGMENTS, segments)?;
    }
    let inputs = [sum, to_floats(GAMMA, node.input(GAMMA))?, to_floats(BETA, node.input(BETA))?];
    let norm =
        emit(Op::LayerNormalization, attrs!(epsilon = node.float("epsilon", 1e-12)), &inputs);
    let lengths = match shaped(node, MASK, &ids.shape())? {
        Some(mask) => mask.equal(1).cast(DType::I32).sum(&[1], false),
        None => Val::full(&[ids.size(0)], 0, DType::I32),
    };
    Ok(vec![norm.cast(dtype), lengths, sum.cast(dtype)])
}
