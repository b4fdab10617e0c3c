//! The operators of `torch.onnx.ops`.

use crate::build::warn;
use crate::decompose::{in_heads, masked_scores, wide};
use crate::graph::infer::stated_dtype;
use crate::graph::{Attr, Attrs, Family};
use crate::lower::rules::nn::attention::attention as dot_product_attention;
use crate::lower::rules::prelude::*;
use crate::opset::{Foreign, OPSETS, is_supported, lift};

/// The part of a list of attribute values that `bounds` gives.
fn part<T: Clone>(all: &[T], bounds: &[i64]) -> Option<Vec<T>> {
    let &[start, end] = bounds else { return None };
    Some(all.get(usize::try_from(start).ok()?..usize::try_from(end).ok()?)?.to_vec())
}

rules!(
    #[lowers("onnx::RotaryEmbedding")]
    #[with(First)]
    fn rotary_embedding(
        x: Val,
        cos_cache: Val,
        sin_cache: Val,
        position_ids: Option<AsIs>,
        interleaved: bool,
        num_heads: i64,
        rotary_embedding_dim: i64,
    ) -> Val {
        let attrs = attrs!(interleaved = interleaved, rotary_embedding_dim = rotary_embedding_dim);
        let attrs = if x.rank() == 3 { attrs.with("num_heads", num_heads.into()) } else { attrs };
        let inputs = [Some(x), Some(cos_cache), Some(sin_cache), position_ids];
        emit_many(Op::RotaryEmbedding, attrs, &inputs, 1)[0]
    }

    /// This gives what PyTorch computes, which in a few cases is not what ONNX defines.
    #[lowers("onnx::Attention")]
    fn attention(
        query: AsIs,
        key: AsIs,
        value: AsIs,
        attn_mask: Option<AsIs>,
        past_key: Option<AsIs>,
        past_value: Option<AsIs>,
        is_causal: bool,
        kv_num_heads: Dim,
        q_num_heads: Dim,
        qk_matmul_output_mode: i64,
        scale: Option<Scalar>,
        softcap: f64,
        softmax_precision: Option<i64>,
    ) -> Result<Vec<Val>> {
        if (is_causal && past_key.is_some())
            || (softcap > 0.0 && (is_causal || attn_mask.is_some()))
        {
            warn(
                "the result is PyTorch's. Unlike ONNX's Attention, its causal mask ignores the \
                 past, and its softcap comes after the mask",
            );
        }
        let is_packed = query.rank() == 3;
        let by_head =
            |x: Val, heads| if is_packed { in_heads(x, heads).swap_axes(1, 2) } else { x };
        let [keys, values] = [(past_key, key), (past_value, value)].map(|(past, new)| {
            let new = by_head(new, kv_num_heads);
            past.map_or(new, |past| Val::concat(&[past, new], 2))
        });
        let queries = wide(by_head(query, q_num_heads));
        let for_each_head = |x: Val| wide(x).repeat_each(1, queries.size(1));
        let usual_scale = || queries.scalar(queries.size(3)).sqrt().reciprocal();
        let raw = queries.matmul(for_each_head(keys).transposed())
            * scale.map_or_else(usual_scale, |scale| queries.scalar(scale));
        let causal = is_causal.then(|| raw.positions(3).less_equal(raw.positions(2)));
        let masked = masked_scores(raw, attn_mask, causal, true).0;
        let capped = if softcap > 0.0 { (masked / softcap).tanh() * softcap } else { masked };
        let precision = stated_dtype(softmax_precision.unwrap_or(0), raw.dtype())?;
        let weights = capped.cast(precision).softmax(3).cast(raw.dtype());
        let result = if softcap > 0.0 || precision != raw.dtype() {
            weights.matmul(for_each_head(values))
        } else {
            let [keys, values] = [keys, values].map(wide);
            dot_product_attention(queries, keys, values, attn_mask, 0.0, is_causal, scale, true)
        };
        let result = if is_packed { result.swap_axes(1, 2).flatten(2, 3) } else { result };
        let stage = match qk_matmul_output_mode {
            1 => masked,
            2 => capped,
            3 => weights,
            _ => raw,
        };
        Ok(vec![result.cast(query.dtype()), keys, values, stage.cast(query.dtype())])
    }

    /// The node is read as one of an ONNX file would be. The walker checks the stated results.
    #[lowers("onnx_symbolic::_symbolic", "onnx_symbolic::_symbolic_multi_out")]
    fn symbolic(
        inputs: Vec<Option<AsIs>>,
        op_type: Text,
        onnx_dtypes: Vec<i64>,
        _shape: Value,
        _shapes: Value,
        attr_keys: Vec<Text>,
        attr_types: Vec<Text>,
        attr_pos: Vec<Vec<i64>>,
        attr_ints: Vec<i64>,
        attr_floats: Vec<f64>,
        attr_strs: Vec<Text>,
        _metadata_props_keys: Value,
        _metadata_props_values: Value,
        domain: Text,
        version: Option<i64>,
    ) -> Result<Vec<Val>> {
        let name = match &*domain {
            "" | "ai.onnx" => op_type.to_string(),
            _ => format!("{domain}::{op_type}"),
        };
        let has_bodies = Op::from_name(&name).is_some_and(|op| op.family() == Family::Control);
        ensure!(
            is_supported(&name) && !has_bodies,
            Unsupported,
            "the ONNX operator {name} is not supported. Compute it with PyTorch's operators"
        );
        let floats: Vec<f32> = attr_floats.iter().map(|&number| number as f32).collect();
        let texts: Vec<String> = attr_strs.iter().map(|text| text.to_string()).collect();
        let decode = |kind: &str, bounds: &[i64]| {
            Some(match kind {
                "i" => Attr::Int(part(&attr_ints, bounds)?.pop()?),
                "f" => Attr::Float(part(&floats, bounds)?.pop()?),
                "s" => Attr::Text(part(&texts, bounds)?.pop()?.into()),
                "is" => Attr::Ints(part(&attr_ints, bounds)?),
                "fs" => Attr::Floats(part(&floats, bounds)?),
                "ss" => Attr::Texts(part(&texts, bounds)?),
                _ => return None,
            })
        };
        let mut attrs = Attrs::default();
        for ((key, kind), bounds) in attr_keys.iter().zip(&attr_types).zip(&attr_pos) {
            let Some(value) = decode(kind, bounds) else {
                bail!(Damaged, "the attribute {key} has no value")
            };
            attrs.set(key.to_string().into(), value);
        }
        let opset = version.unwrap_or(*OPSETS.end());
        crate::onnx::check_attributes(&name, opset, &attrs)?;
        let output_count = onnx_dtypes.len().max(1);
        let results = lift(Foreign { name: &name, opset, attrs, inputs, output_count })?;
        Ok(results.into_iter().take(output_count).collect())
    }
);
