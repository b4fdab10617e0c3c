use super::large::{count, equal_part};
use super::{Query, require_broadcast_to, same_shape, same_size};
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::{Attention, AttentionForm, RotaryEmbedding};
use crate::graph::{Dim, Fact, broadcast_shapes};
use crate::tensor::DType;

/// The batch, heads, length and depth of an input, which with three axes has its heads side by
/// side.
fn heads(query: &Query, position: usize, name: &str, stated: Option<i64>) -> Result<[Dim; 4]> {
    if query.input(0)?.rank() != 3 {
        return query.sizes(position);
    }
    let [batch, length, width] = query.sizes(position)?;
    let heads = count(name, stated)?;
    Ok([batch, heads.into(), length, equal_part(width, heads)?])
}

/// The shape of the keys or the values, after the past ones at `position`.
fn with_past(query: &Query, position: usize, new: [Dim; 4]) -> Result<[Dim; 4]> {
    if query.optional(position).is_none() {
        return Ok(new);
    }
    let past: [Dim; 4] = query.sizes(position)?;
    let [batch, heads, depth] = [0, 1, 3].map(|axis| same_size(past[axis], new[axis]));
    Ok([batch?, heads?, past[2] + new[2], depth?])
}

pub fn attention(query: &Query, attention: &Attention) -> Result<Vec<Fact>> {
    let x = query.floats(0)?;
    let [key_dtype, value_dtype] = [query.common_dtype([0, 1, 4])?, query.common_dtype([2, 5])?];
    query.floats(2)?;
    let has_both = query.optional(4).is_some() == query.optional(5).is_some();
    ensure!(has_both, InvalidInput, "it needs the past of both keys and values, or of neither");
    let modes = 0..4;
    ensure!(
        modes.contains(&attention.qk_matmul_output_mode),
        Unsupported,
        "its qk_matmul_output_mode is not supported"
    );
    super::stated_dtype(attention.softmax_precision.unwrap_or(0), x.dtype)?;
    let queries = heads(query, 0, "q_num_heads", attention.q_num_heads)?;
    let keys = with_past(query, 4, heads(query, 1, "kv_num_heads", attention.kv_num_heads)?)?;
    let values = with_past(query, 5, heads(query, 2, "kv_num_heads", attention.kv_num_heads)?)?;
    same_size(queries[3], keys[3])?;
    let mask = query.optional(3).map(|mask| &mask.shape[..]);
    let mut scores = vec![queries[0], queries[1], queries[2], keys[2]];
    if attention.form == AttentionForm::Standard {
        same_shape(&keys[..3], &values[..3])?;
        same_size(queries[0], keys[0])?;
        if let Some((&length, others)) = mask.and_then(<[Dim]>::split_last) {
            require_broadcast_to(others, &scores[..3])?;
            let fits = keys[2].is_at_least(length) != Some(false);
            ensure!(fits, InvalidInput, "a mask for {length} keys does not suit {}", keys[2]);
        }
    } else {
        for other in [&[keys[0], 1.into(), 1.into(), 1.into()], mask.unwrap_or_default()] {
            scores = broadcast_shapes(&scores, other)?;
        }
        ensure!(scores.len() == 4, InvalidInput, "the mask has too many axes");
        scores[0] = broadcast_shapes(&scores[..1], &values[..1])?[0];
        same_size(scores[3], values[2])?;
    }
    if scores[1] != 0 {
        equal_part(scores[1], keys[1]).and(equal_part(scores[1], values[1]))?;
    }
    if query.optional(6).is_some() {
        same_shape(&query.indices(6)?.shape, &scores[..1])?;
    }
    let result = match x.rank() {
        3 => vec![scores[0], scores[2], scores[1] * values[3]],
        _ => vec![scores[0], scores[1], scores[2], values[3]],
    };
    Ok(vec![
        x.with_shape(result),
        Fact::new(key_dtype, keys.to_vec()),
        Fact::new(value_dtype, values.to_vec()),
        x.with_shape(scores),
    ])
}

/// It takes the past and the new rows, where the new ones start in each entry of the batch, and the
/// least length of the result, which is never shorter than the past. ONNX has no such operator.
pub fn append_to_cache(query: &mut Query) -> Result<Fact> {
    let dtype = query.common_dtype(0..2)?;
    let [past, new]: [[Dim; 4]; 2] = [query.sizes(0)?, query.sizes(1)?];
    let [batch, heads] = [same_size(past[0], new[0])?, same_size(past[1], new[1])?];
    // transformers.js starts with an empty cache in which every free size is 0, the depth too.
    let depth = if past[2] == 0 { new[3] } else { same_size(new[3], past[3]).map(|_| new[3])? };
    same_shape(&query.input(2)?.shape, &[batch])?;
    ensure!(query.common_dtype(2..4)? == DType::I64, InvalidInput, "its positions must be int64");
    query.require_scalars([3])?;
    Ok(Fact::new(dtype, vec![batch, heads, query.new_sizes(3)?[0].at_least(past[2]), depth]))
}

pub fn rotary_embedding(query: &Query, rotary: &RotaryEmbedding) -> Result<Fact> {
    let dtype: DType = query.floats(0).and(query.common_dtype(0..3))?;
    let [batch, _, length, depth] = heads(query, 0, "num_heads", rotary.num_heads)?;
    let width =
        if rotary.rotary_embedding_dim == 0 { depth } else { rotary.rotary_embedding_dim.into() };
    let fits = rotary.rotary_embedding_dim >= 0 && depth.is_at_least(width) != Some(false);
    ensure!(fits, InvalidInput, "{width} values cannot be rotated in a head of {depth}");
    let pairs = equal_part(width, 2)?;
    let table = same_shape(&query.input(1)?.shape, &query.input(2)?.shape)?;
    let (places, angles) = match (query.optional(3), &table[..]) {
        (Some(_), &[_, angles]) => (query.indices(3).and(query.sizes(3))?, angles),
        (None, &[batch, length, angles]) => ([batch, length], angles),
        _ => bail!(InvalidInput, "the tables need two axes with positions, and three without"),
    };
    require_broadcast_to(&places, &[batch, length])?;
    let is_wide_enough = angles.is_at_least(pairs) != Some(false);
    ensure!(is_wide_enough, InvalidInput, "the tables have {angles} angles for {pairs} pairs");
    Ok(query.input(0)?.with_dtype(dtype))
}
