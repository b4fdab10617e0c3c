//! The layers of language models.

use super::{Defined, Foreign, wide};
use crate::build::{Iteration, Loop, Operand, Val, emit_many};
use crate::decompose::in_heads;
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    Ok(Some(match node.name {
        "LinearAttention" => linear_attention(node)?,
        "CausalConvWithState" => causal_convolution(node)?,
        _ => return Ok(None),
    }))
}

fn linear_attention(node: &Foreign) -> Result<Vec<Val>> {
    let rule = node.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let has_gates = node.optional(4).is_some() == rule.contains("gated")
        && node.optional(5).is_some() == rule.contains("delta");
    ensure!(has_gates, InvalidInput, "its decay and beta do not suit the rule {rule}");
    let query_heads = node.count("q_num_heads")?;
    let key_heads = node.count("kv_num_heads")?;
    let heads = Dim::Fixed(if node.int("v_num_heads", 0) == 0 {
        key_heads
    } else {
        node.count("v_num_heads")?
    });
    let operand = |position, heads: Dim| {
        node.ranked(position, 3..=3).map(|x| in_heads(x.cast(DType::F32), heads))
    };
    let query = operand(0, query_heads.into())?.repeat_each(2, heads.at_least(query_heads));
    let key = operand(1, key_heads.into())?.repeat_each(2, heads);
    let value = operand(2, heads)?;
    let decay = node.optional(4).map(|decay| in_heads(decay.cast(DType::F32), heads).exp());
    let blank =
        || Val::full(&[key.size(0), heads, key.size(3), value.size(3)], 0, node.input(0).dtype());
    let start = node.optional(3).unwrap_or_else(blank);
    let steps = Loop {
        trips: Some(key.size(1).to_val(DType::I64)),
        carried: vec![start.cast(DType::F32)],
        ..Loop::default()
    };
    let results = steps.build(|step, _, state| {
        let now = |x: Val| x.gather(1, step);
        let state = decay.map_or(state[0], |decay| state[0] * now(decay).unsqueeze(3));
        let key = now(key).unsqueeze(2);
        let value = now(value).unsqueeze(2);
        let change = node.optional(5).map_or(value, |beta| {
            now(beta).cast(DType::F32).unsqueeze_axes(&[2, 3]) * (value - key.matmul(state))
        });
        let state = state + key.transposed() * change;
        let output = now(query)
            .unflatten(1, &[heads, query.size(2).floor_div(heads)])
            .matmul(state)
            .flatten(1, 3);
        Iteration {
            carried: vec![state],
            scanned: [output, state].into_iter().take(1 + node.output_count / 3).collect(),
            condition: None,
        }
    });
    let scale = match node.float("scale", 0.0) {
        0.0 => query.scalar(query.size(3)).sqrt().reciprocal(),
        scale => query.scalar(scale),
    };
    let Some((state, [output, states @ ..])) = results.split_first() else { return Ok(results) };
    let ends =
        [(output.swap_axes(0, 1) * scale).cast(node.input(0).dtype()), state.cast(start.dtype())];
    Ok(ends
        .into_iter()
        .chain(states.iter().map(|states| states.swap_axes(0, 1).cast(start.dtype())))
        .collect())
}

fn causal_convolution(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 3..=3)?;
    let weight = node.ranked(1, 3..=3)?;
    let dilation = node.int("dilation", 1);
    let Some(channels) = weight.size(0).fixed() else {
        bail!(Undecided, "the number of channels must be fixed")
    };
    let history = (weight.size(2) - 1) * dilation;
    let all = node
        .optional(3)
        .map_or_else(|| x.pad_axis(2, history, 0, 0), |past| Val::concat(&[past, x], 2));
    if x.size(2) == 0 {
        return Ok(vec![x, all]);
    }
    let inputs = [Some(all), Some(weight), node.optional(2)].map(|input| input.map(wide));
    let sums =
        emit_many(Op::Conv, attrs!(group = channels, dilations = vec![dilation]), &inputs, 1)[0];
    let result = if node.choice("activation", &["none", "silu", "swish"])? == "none" {
        sums
    } else {
        sums * sums.sigmoid()
    };
    Ok(vec![result.cast(x.dtype()), all.narrow(2, x.size(2), history)])
}
