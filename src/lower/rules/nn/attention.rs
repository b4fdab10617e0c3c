//! Attention.

use super::norm::layer_norm;
use crate::decompose::masked_scores;
use crate::lower::rules::linalg::product::linear;
use crate::lower::rules::pointwise::{activation::gelu, softmax::masked_softmax};
use crate::lower::rules::prelude::*;
use crate::lower::rules::random::dropout::dropped;
use crate::lower::rules::reduce::reduction::logsumexp;

/// Sums over each run of query heads that `repeat_each` made.
fn merge_heads(grad: Val, heads: Dim) -> Val {
    if grad.size(-3) == heads {
        grad
    } else {
        grad.unflatten(-3, &[heads, grad.size(-3).floor_div(heads)]).sum(&[-3], false)
    }
}

fn scale_of(query: Val, scale: Option<Scalar>) -> Val {
    scale.map_or_else(
        || query.scalar(query.size(-1).at_least(1)).sqrt().reciprocal(),
        |scale| query.scalar(scale),
    )
}

struct Scores {
    values: Val,
    /// The queries that may see no key. They give zeros, and not NaN.
    is_blind: Option<Val>,
}

impl Scores {
    fn new(
        query: Val,
        key: Val,
        mask: Option<Val>,
        is_causal: bool,
        scale: Option<Scalar>,
    ) -> Scores {
        let values = query.matmul(key.transposed()) * scale_of(query, scale);
        let causal = is_causal.then(|| values.positions(-1).less_equal(values.positions(-2)));
        let (values, is_blind) = masked_scores(values, mask, causal, true);
        Scores { values, is_blind }
    }

    fn unless_blind(&self, rows: Val) -> Val {
        self.is_blind.map_or(rows, |is_blind| rows.fill_where(is_blind, 0.0))
    }

    /// The result, and the weights that gave it.
    fn attend(&self, value: Val, dropout_p: f64) -> (Val, Val) {
        let mut weights = self.values.softmax(-1);
        if dropout_p > 0.0 {
            weights = dropped(weights, dropout_p);
        }
        (self.unless_blind(weights.matmul(value)), self.unless_blind(weights))
    }
}

rules!(
    #[lowers("aten::scaled_dot_product_attention")]
    #[with(Common)]
    pub fn attention(
        query: Val,
        key: Val,
        value: Val,
        attn_mask: Option<AsIs>,
        dropout_p: f64,
        is_causal: bool,
        scale: Option<Scalar>,
        enable_gqa: bool,
    ) -> Val {
        let definition = || {
            attention_with_weights(
                query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa,
            )
            .0
        };
        // ONNX's operator broadcasts neither the batch nor the last axis of the mask, and takes the
        // root of the scale.
        let are_alike =
            [query, key, value].iter().all(|x| x.rank() == 4 && x.size(0) == query.size(0))
                && key.size(1) == value.size(1)
                && (enable_gqa || key.size(1) == query.size(1))
                && attn_mask.is_none_or(|mask| mask.rank() <= 4);
        let attrs = match scale.map(Scalar::known) {
            _ if !are_alike || key.size(2) == 0 || dropout_p != 0.0 => return definition(),
            None => attrs!(is_causal = is_causal),
            Some(Some(scale)) if scale > 0.0 => attrs!(is_causal = is_causal, scale = scale),
            Some(_) => return definition(),
        };
        let mask = attn_mask.map(|mask| {
            let mask = if mask.dtype() == DType::Bool { mask } else { mask.cast(query.dtype()) }
                .with_rank(1);
            mask.expand(&mask.shape_with(-1, &[key.size(2)]))
        });
        emit_many(Op::Attention, attrs, &[Some(query), Some(key), Some(value), mask], 1)[0]
    }

    #[lowers("aten::_scaled_dot_product_attention_math")]
    #[with(Common)]
    fn attention_with_weights(
        query: Val,
        key: Val,
        value: Val,
        attn_mask: Option<AsIs>,
        dropout_p: f64,
        is_causal: bool,
        scale: Option<Scalar>,
        enable_gqa: bool,
    ) -> (Val, Val) {
        let [key, value] =
            [key, value].map(|x| if enable_gqa { x.repeat_each(-3, query.size(-3)) } else { x });
        Scores::new(query, key, attn_mask, is_causal, scale).attend(value, dropout_p)
    }

    #[lowers("aten::_scaled_dot_product_flash_attention_for_cpu")]
    fn flash_attention(
        query: Val,
        key: Val,
        value: Val,
        dropout_p: f64,
        is_causal: bool,
        attn_mask: Option<AsIs>,
        scale: Option<Scalar>,
    ) -> (Val, Val) {
        let [wide, key, value] = [query, key, value]
            .map(|x| x.cast(x.dtype().widened()).repeat_each(-3, query.size(-3)));
        let scores = Scores::new(wide, key, attn_mask, is_causal, scale);
        let totals = scores.unless_blind(logsumexp(scores.values, vec![-1], true)).squeeze(-1);
        (scores.attend(value, dropout_p).0.cast(query.dtype()), totals)
    }

    /// A model that was decomposed on a GPU has this or the next. Their last results only serve the
    /// gradient of dropout.
    #[lowers("aten::_scaled_dot_product_efficient_attention")]
    fn efficient_attention(
        query: Val,
        key: Val,
        value: Val,
        attn_bias: Option<AsIs>,
        compute_log_sumexp: bool,
        dropout_p: f64,
        is_causal: bool,
        scale: Option<Scalar>,
    ) -> Vec<Val> {
        let (result, totals) =
            flash_attention(query, key, value, dropout_p, is_causal, attn_bias, scale);
        let length = if compute_log_sumexp { totals.size(-1).ceil_div(32) * 32 } else { 0.into() };
        let totals =
            totals.pad_axis(-1, 0, 31, f64::INFINITY).narrow(-1, 0, length).cast(DType::F32);
        vec![result, totals, 0.to_val(DType::I64), 0.to_val(DType::I64)]
    }

    #[lowers("aten::_scaled_dot_product_flash_attention.default")]
    fn flash_attention_for_gpu(
        query: Val,
        key: Val,
        value: Val,
        dropout_p: f64,
        is_causal: bool,
        scale: Option<Scalar>,
    ) -> Result<Vec<Value>> {
        let lengths = [query.size(-2), key.size(-2)];
        ensure!(
            !is_causal || lengths[0] == lengths[1],
            Unsupported,
            "a causal mask needs as many keys as queries. Export the model on a CPU"
        );
        let (result, totals) =
            flash_attention(query, key, value, dropout_p, is_causal, None, scale);
        let tensor = |x: Val| Value::Tensor(Tensor::new(x));
        let unused = [
            Val::numbers(&[0.0; 2], DType::U64),
            0.to_val(DType::U64),
            Val::numbers(&[], query.dtype()),
        ];
        let first = [tensor(result), tensor(totals.cast(DType::F32)), Value::None, Value::None];
        Ok(first
            .into_iter()
            .chain(lengths.map(|length| Value::Scalar(Scalar::Int(length))))
            .chain(unused.map(tensor))
            .collect())
    }

    /// The results after the first only serve the gradient.
    #[lowers("aten::_scaled_dot_product_cudnn_attention")]
    fn cudnn_attention(
        query: Val,
        key: Val,
        value: Val,
        attn_bias: Option<AsIs>,
        _compute_log_sumexp: Value,
        dropout_p: f64,
        is_causal: bool,
        scale: Option<Scalar>,
    ) -> Vec<Option<Val>> {
        let mut results = vec![None; 9];
        results[0] =
            Some(flash_attention(query, key, value, dropout_p, is_causal, attn_bias, scale).0);
        results
    }

    #[lowers("aten::_scaled_dot_product_flash_attention_for_cpu_backward")]
    #[with(Common)]
    fn flash_attention_backward(
        grad: Val,
        query: Val,
        key: Val,
        value: Val,
        _out: Value,
        _logsumexp: Value,
        dropout_p: f64,
        is_causal: bool,
        attn_mask: Option<AsIs>,
        scale: Option<Scalar>,
    ) -> Result<Vec<Val>> {
        ensure!(dropout_p == 0.0, Unsupported, "the gradient of dropout is not supported");
        // The terms nearly cancel where one key takes all the weight.
        let (dtype, [grad, query, key, value]) =
            (grad.dtype(), [grad, query, key, value].map(|x| x.cast(DType::F64)));
        let [keys, values] = [key, value].map(|x| x.repeat_each(-3, query.size(-3)));
        let weights = Scores::new(query, keys, attn_mask, is_causal, scale).attend(values, 0.0).1;
        let of_weights = grad.matmul(values.transposed());
        let of_scores = weights
            * (of_weights - (of_weights * weights).sum(&[-1], true))
            * scale_of(query, scale);
        let of_key = merge_heads(of_scores.transposed().matmul(query), key.size(-3));
        let of_value = merge_heads(weights.transposed().matmul(grad), value.size(-3));
        Ok([of_scores.matmul(keys), of_key, of_value].map(|gradient| gradient.cast(dtype)).into())
    }

    /// The mask is true where a key is hidden.
    #[lowers("aten::_native_multi_head_attention")]
    #[with(Same)]
    fn multi_head_attention(
        query: Val,
        key: Val,
        value: Val,
        embed_dim: Dim,
        num_head: Dim,
        qkv_weight: Val,
        qkv_bias: Val,
        proj_weight: Val,
        proj_bias: Val,
        mask: Option<AsIs>,
        need_weights: bool,
        average_attn_weights: bool,
        mask_type: Option<i64>,
    ) -> (Val, Option<Val>) {
        let [queries, keys, values] = [(query, 0), (key, 1), (value, 2)].map(|(x, part)| {
            let [weight, bias] =
                [qkv_weight, qkv_bias].map(|all| all.narrow(0, embed_dim * part, embed_dim));
            linear(x, weight, Some(bias))
                .unflatten(2, &[num_head, embed_dim.floor_div(num_head)])
                .swap_axes(1, 2)
        });
        let scores = Scores::new(queries, keys, None, false, None).values;
        let weights = mask.map_or_else(
            || scores.softmax(-1),
            |mask| masked_softmax(scores, mask.cast(DType::Bool), None, mask_type),
        );
        let attended = weights.matmul(values).swap_axes(1, 2).flatten(2, 3);
        let shown = need_weights
            .then(|| if average_attn_weights { weights.mean(&[1], false) } else { weights });
        (linear(attended, proj_weight, Some(proj_bias)), shown)
    }

    #[lowers("aten::_transformer_encoder_layer_fwd")]
    #[with(Same)]
    fn encoder_layer(
        src: Val,
        embed_dim: Dim,
        num_heads: Dim,
        qkv_weight: Val,
        qkv_bias: Val,
        proj_weight: Val,
        proj_bias: Val,
        use_gelu: bool,
        norm_first: bool,
        eps: f64,
        norm_weight_1: Val,
        norm_bias_1: Val,
        norm_weight_2: Val,
        norm_bias_2: Val,
        ffn_weight_1: Val,
        ffn_bias_1: Val,
        ffn_weight_2: Val,
        ffn_bias_2: Val,
        mask: Option<AsIs>,
        mask_type: Option<i64>,
    ) -> Result<Val> {
        let block = |x: Val, weight, bias, inner: &dyn Fn(Val) -> Result<Val>| -> Result<Val> {
            let norm = |x| layer_norm(x, vec![embed_dim], Some(weight), Some(bias), eps);
            Ok(if norm_first { x + inner(norm(x))? } else { norm(x + inner(x)?) })
        };
        let attended = block(src, norm_weight_1, norm_bias_1, &|x| {
            Ok(multi_head_attention(
                x,
                x,
                x,
                embed_dim,
                num_heads,
                qkv_weight,
                qkv_bias,
                proj_weight,
                proj_bias,
                mask,
                false,
                false,
                mask_type,
            )
            .0)
        })?;
        block(attended, norm_weight_2, norm_bias_2, &|x| {
            let hidden = linear(x, ffn_weight_1, Some(ffn_bias_1));
            Ok(linear(
                if use_gelu { gelu(hidden, "none".into())? } else { hidden.relu() },
                ffn_weight_2,
                Some(ffn_bias_2),
            ))
        })
    }
);
