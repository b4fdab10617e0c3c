//! Attention.

use super::norm::layer_norm;
use crate::lower::rules::linalg::product::linear;
use crate::lower::rules::pointwise::activation::gelu;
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

/// Sums over each run of query heads that `repeat_heads` made.
fn merge_heads(grad: Val, heads: Dim) -> Val {
    if grad.size(-3) == heads { grad } else { grad.unflatten(-3, &[heads, grad.size(-3).floor_div(heads)]).sum(&[-3], false) }
}

fn scale_of(query: Val, scale: Option<Scalar>) -> Val {
    scale.map_or_else(|| query.scalar(query.size(-1).at_least(1)).sqrt().reciprocal(), |scale| query.scalar(scale))
}

struct Scores {
    values: Val,
    /// The queries that may see no key. They give zeros, and not NaN.
    is_blind: Option<Val>,
}

impl Scores {
    fn new(query: Val, key: Val, mask: Option<Val>, dropout_p: f64, is_causal: bool, scale: Option<Scalar>) -> Result<Scores> {
        ensure!(dropout_p == 0.0, Unsupported, "the model is in training mode. Call model.eval() and export again");
        let values = query.matmul(key.transposed()) * scale_of(query, scale);
        let causal = is_causal.then(|| values.positions(-1).less_equal(values.positions(-2)));
        let bias = [mask, causal].into_iter().flatten().map(|mask| additive_mask(mask, query.dtype())).reduce(|a, b| a + b);
        let Some(bias) = bias.filter(|bias| bias.uniform_value() != Some(0.0)) else {
            return Ok(Scores { values, is_blind: None });
        };
        // A causal query always sees the first key.
        let is_blind = mask.map(|_| bias.with_rank(1).amax(&[-1], true).equal(f64::NEG_INFINITY));
        Ok(Scores { values: values + bias, is_blind })
    }

    fn unless_blind(&self, rows: Val) -> Val {
        self.is_blind.map_or(rows, |is_blind| rows.fill_where(is_blind, 0.0))
    }

    fn weights(&self) -> Val {
        self.unless_blind(self.values.softmax(-1))
    }

    fn attend(&self, value: Val) -> Val {
        self.unless_blind(self.values.softmax(-1).matmul(value))
    }

    fn log_sum_exp(&self) -> Val {
        let peak = self.values.amax(&[-1], true);
        self.unless_blind((self.values - peak).exp().sum(&[-1], true).log() + peak).squeeze(-1)
    }
}

rules!(
    #[lowers("aten::scaled_dot_product_attention")]
    #[with(Common)]
    pub fn attention(query: Val, key: Val, value: Val, attn_mask: Option<AsIs>, dropout_p: f64, is_causal: bool, scale: Option<Scalar>, enable_gqa: bool) -> Result<Val> {
        Ok(attention_with_weights(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)?.0)
    }

    #[lowers("aten::_scaled_dot_product_attention_math")]
    #[with(Common)]
    fn attention_with_weights(query: Val, key: Val, value: Val, attn_mask: Option<AsIs>, dropout_p: f64, is_causal: bool, scale: Option<Scalar>, enable_gqa: bool) -> Result<(Val, Val)> {
        let [key, value] = [key, value].map(|x| if enable_gqa { repeat_heads(x, query.size(-3)) } else { x });
        let scores = Scores::new(query, key, attn_mask, dropout_p, is_causal, scale)?;
        Ok((scores.attend(value), scores.weights()))
    }

    #[lowers("aten::_scaled_dot_product_flash_attention_for_cpu")]
    fn flash_attention(query: Val, key: Val, value: Val, dropout_p: f64, is_causal: bool, attn_mask: Option<AsIs>, scale: Option<Scalar>) -> Result<(Val, Val)> {
        let [wide, key, value] = [query, key, value].map(|x| repeat_heads(x.cast(x.dtype().widened()), query.size(-3)));
        let scores = Scores::new(wide, key, attn_mask, dropout_p, is_causal, scale)?;
        Ok((scores.attend(value).cast(query.dtype()), scores.log_sum_exp()))
    }

    #[lowers("aten::_scaled_dot_product_flash_attention_for_cpu_backward")]
    #[with(Common)]
    fn flash_attention_backward(grad: Val, query: Val, key: Val, value: Val, out: Val, _logsumexp: Value, dropout_p: f64, is_causal: bool,
        attn_mask: Option<AsIs>, scale: Option<Scalar>) -> Result<Vec<Val>> {
        let [keys, values] = [key, value].map(|x| repeat_heads(x, query.size(-3)));
        let weights = Scores::new(query, keys, attn_mask, dropout_p, is_causal, scale)?.weights();
        let of_scores = weights * (grad.matmul(values.transposed()) - (grad * out).sum(&[-1], true)) * scale_of(query, scale);
        let of_key = merge_heads(of_scores.transposed().matmul(query), key.size(-3));
        Ok(vec![of_scores.matmul(keys), of_key, merge_heads(weights.transposed().matmul(grad), value.size(-3))])
    }

    /// The mask is true where a key is hidden. Its type 1 has a row for each batch item.
    #[lowers("aten::_native_multi_head_attention")]
    #[with(Same)]
    fn multi_head_attention(query: Val, key: Val, value: Val, embed_dim: Dim, num_head: Dim, qkv_weight: Val, qkv_bias: Val, proj_weight: Val,
        proj_bias: Val, mask: Option<AsIs>, need_weights: bool, average_attn_weights: bool, mask_type: Option<i64>) -> Result<(Val, Option<Val>)> {
        let [queries, keys, values] = [(query, 0), (key, 1), (value, 2)].map(|(x, part)| {
            let [weight, bias] = [qkv_weight, qkv_bias].map(|all| all.narrow(0, embed_dim * part, embed_dim));
            linear(x, weight, Some(bias)).unflatten(2, &[num_head, embed_dim.floor_div(num_head)]).swap_axes(1, 2)
        });
        let mask = mask.map(|mask| if mask.rank() == 2 && mask_type != Some(0) { mask.unsqueeze_axes(&[1, 2]) } else { mask });
        let weights = Scores::new(queries, keys, mask.map(|mask| !mask.cast(DType::Bool)), 0.0, false, None)?.values.softmax(-1);
        let attended = weights.matmul(values).swap_axes(1, 2).flatten(2, 3);
        let shown = need_weights.then(|| if average_attn_weights { weights.mean(&[1], false) } else { weights });
        Ok((linear(attended, proj_weight, Some(proj_bias)), shown))
    }

    #[lowers("aten::_transformer_encoder_layer_fwd")]
    #[with(Same)]
    fn encoder_layer(src: Val, embed_dim: Dim, num_heads: Dim, qkv_weight: Val, qkv_bias: Val, proj_weight: Val, proj_bias: Val, use_gelu: bool,
        norm_first: bool, eps: f64, norm_weight_1: Val, norm_bias_1: Val, norm_weight_2: Val, norm_bias_2: Val, ffn_weight_1: Val, ffn_bias_1: Val,
        ffn_weight_2: Val, ffn_bias_2: Val, mask: Option<AsIs>, mask_type: Option<i64>) -> Result<Val> {
        let block = |x: Val, weight, bias, inner: &dyn Fn(Val) -> Result<Val>| -> Result<Val> {
            let norm = |x| layer_norm(x, vec![embed_dim], Some(weight), Some(bias), eps);
            Ok(if norm_first { x + inner(norm(x))? } else { norm(x + inner(x)?) })
        };
        let attended = block(src, norm_weight_1, norm_bias_1, &|x| {
            Ok(multi_head_attention(x, x, x, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias, mask, false, false, mask_type)?.0)
        })?;
        block(attended, norm_weight_2, norm_bias_2, &|x| {
            let hidden = linear(x, ffn_weight_1, Some(ffn_bias_1));
            Ok(linear(if use_gelu { gelu(hidden, "none".into())? } else { hidden.relu() }, ffn_weight_2, Some(ffn_bias_2)))
        })
    }
);
