//! Attention.

use crate::lower::rules::prelude::*;

/// Repeats each key or value head for the run of adjacent query heads that it serves.
fn repeat_heads(x: Val, heads: Dim) -> Val {
    if x.size(-3) == heads {
        return x;
    }
    let split = x.shape_with(-3, &[x.size(-3), heads.floor_div(x.size(-3))]);
    x.unsqueeze(-3).expand(&split).reshape(&x.shape_with(-3, &[heads]))
}

/// What to add to the scores: 0 where a bool mask is true, and minus infinity elsewhere.
pub fn additive_mask(mask: Val, dtype: DType) -> Val {
    if mask.dtype() == DType::Bool { mask.choose(0.0.to_val(dtype), f64::NEG_INFINITY) } else { mask.cast(dtype) }
}

rules!(
    #[lowers("aten::scaled_dot_product_attention")]
    #[with(Common)]
    pub fn attention(query: Val, key: Val, value: Val, attn_mask: Option<AsIs>, dropout_p: f64, is_causal: bool, scale: Option<Scalar>, enable_gqa: bool) -> Result<Val> {
        ensure!(dropout_p == 0.0, Unsupported, "the model is in training mode. Call model.eval() and export again");
        let [key, value] = [key, value].map(|x| if enable_gqa { repeat_heads(x, query.size(-3)) } else { x });
        let scale = scale.map_or_else(|| query.scalar(query.size(-1)).sqrt().reciprocal(), |scale| query.scalar(scale));
        let scores = query.matmul(key.transposed()) * scale;
        let causal = is_causal.then(|| scores.positions(-1).less_equal(scores.positions(-2)));
        let bias = [attn_mask, causal].into_iter().flatten().map(|mask| additive_mask(mask, query.dtype())).reduce(|a, b| a + b);
        let Some(bias) = bias.filter(|bias| bias.uniform_value() != Some(0.0)) else {
            return Ok(scores.softmax(-1).matmul(value));
        };
        let attended = (scores + bias).softmax(-1).matmul(value);
        // A query that may see no key gives zeros and not NaN. A causal one always sees the first.
        let is_blind = bias.with_rank(1).amax(&[-1], true).equal(f64::NEG_INFINITY);
        Ok(if attn_mask.is_some() { attended.fill_where(is_blind, 0.0) } else { attended })
    }
);
