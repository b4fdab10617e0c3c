//! The layers of language models.

use super::{Defined, Foreign, wide};
use crate::build::{Iteration, Loop, Operand, Val, emit_many};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    Ok(Some(match node.name {
        "Attention" => attention(node)?,
        "RotaryEmbedding" => vec![rotary(node)?],
        "LinearAttention" => linear_attention(node)?,
        "CausalConvWithState" => causal_convolution(node)?,
        _ => return Ok(None),
    }))
}

/// From batch, position and width to batch, position, head and depth.
fn in_heads(x: Val, heads: impl Into<Dim>) -> Val {
    let heads = heads.into();
    x.unflatten(2, &[heads, x.size(2).floor_div(heads)])
}

fn attention(node: &Foreign) -> Result<Vec<Val>> {
    let (dtype, is_packed) = (node.input(0).dtype(), node.ranked(0, 3..=4)?.rank() == 3);
    let operand = |position: usize, heads: &str| -> Result<Val> {
        let x = node.ranked(position, if is_packed { 3..=3 } else { 4..=4 })?;
        let x = if is_packed { in_heads(x, node.count(heads)?).swap_axes(1, 2) } else { x };
        Ok(node
            .optional(position + 3)
            .filter(|_| position > 0)
            .map_or(x, |past| Val::concat(&[past, x], 2)))
    };
    let (query, key, value) = (
        wide(operand(0, "q_num_heads")?),
        operand(1, "kv_num_heads")?,
        operand(2, "kv_num_heads")?,
    );
    let [keys, values] = [key, value].map(|x| x.cast(query.dtype()).repeat_each(1, query.size(1)));
    let scale = node.attrs.get("scale").map_or_else(
        || query.scalar(query.size(3)).sqrt().reciprocal(),
        |_| query.scalar(node.float("scale", 1.0)),
    );
    let (raw, cap) = (query.matmul(keys.transposed()) * scale, node.float("softcap", 0.0));
    let capped = if cap > 0.0 { (raw / cap).tanh() * cap } else { raw };
    let bias = bias(node, raw);
    let scores = bias.map_or(capped, |bias| capped + bias);
    let is_blind = bias.map(|bias| bias.amax(&[-1], true).equal(f64::NEG_INFINITY));
    let unless_blind = |rows: Val| is_blind.map_or(rows, |is_blind| rows.fill_where(is_blind, 0));
    let weights = scores
        .cast(node.dtype("softmax_precision", scores.dtype())?.widened())
        .softmax(-1)
        .cast(scores.dtype());
    let result = unless_blind(weights.matmul(values));
    let stages = [raw, capped, scores, unless_blind(weights)];
    let Some(stage) = stages.get(node.int("qk_matmul_output_mode", 0) as usize) else {
        bail!(Unsupported, "its qk_matmul_output_mode is not supported")
    };
    Ok(vec![
        if is_packed { result.swap_axes(1, 2).flatten(2, 3) } else { result }.cast(dtype),
        key,
        value,
        stage.cast(dtype),
    ])
}

/// What the mask, the causal order, the window and the padding add to the scores.
fn bias(node: &Foreign, scores: Val) -> Option<Val> {
    let additive = |allowed: Val| allowed.choose(scores.scalar(0), f64::NEG_INFINITY);
    let mask = node.optional(3).map(|mask| {
        let mask =
            if mask.dtype() == DType::Bool { additive(mask) } else { mask.cast(scores.dtype()) };
        mask.with_rank(1).pad_axis(
            -1,
            0,
            scores.size(3) - mask.with_rank(1).size(-1),
            f64::NEG_INFINITY,
        )
    });
    let lengths = node.optional(6).map(|lengths| lengths.align(0, 4));
    let offset = lengths.map_or_else(
        || node.optional(4).map_or(0.into(), |past| past.size(2)).to_val(DType::I64),
        |lengths| lengths - scores.size(2),
    );
    let ahead = scores.positions(3) - (scores.positions(2) + offset);
    let reach = |name| Some(node.int(name, -1)).filter(|&reach| reach >= 0);
    let limits = [
        node.attrs.flag("is_causal").then(|| ahead.less_equal(0)),
        reach("left_window_size").map(|reach| ahead.greater_equal(-reach)),
        reach("right_window_size").map(|reach| ahead.less_equal(reach)),
        lengths.map(|lengths| scores.positions(3).less(lengths)),
    ];
    let allowed = limits.into_iter().flatten().reduce(|a, b| a & b);
    mask.into_iter().chain(allowed.map(additive)).reduce(|a, b| a + b)
}

fn rotary(node: &Foreign) -> Result<Val> {
    let own = node.ranked(0, 3..=4)?;
    let (x, head_axis) =
        if own.rank() == 3 { (in_heads(own, node.count("num_heads")?), 2) } else { (own, 1) };
    let width = Some(node.int("rotary_embedding_dim", 0))
        .filter(|&width| width != 0)
        .map_or(x.size(3), Dim::Fixed);
    let (half, pair_axis) =
        (width.floor_div(2), if node.attrs.flag("interleaved") { 4 } else { 3 });
    let table = |position| {
        node.optional(3).map_or(node.input(position), |ids| node.input(position).gather(0, ids))
    };
    let [cos, sin] = [1, 2].map(|position| table(position).narrow(2, 0, half).unsqueeze(head_axis));
    let pairs = x
        .narrow(3, 0, width)
        .unflatten(3, &if pair_axis == 4 { [half, 2.into()] } else { [2.into(), half] });
    let (a, b) = (pairs.select(pair_axis, 0), pairs.select(pair_axis, 1));
    let turned = Val::stack(&[cos * a - sin * b, sin * a + cos * b], pair_axis).flatten(3, 4);
    Ok(Val::concat(&[turned, x.narrow(3, width, x.size(3) - width)], 3).reshape(&own.shape()))
}

fn linear_attention(node: &Foreign) -> Result<Vec<Val>> {
    let rule = node.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let has_gates = node.optional(4).is_some() == rule.contains("gated")
        && node.optional(5).is_some() == rule.contains("delta");
    ensure!(has_gates, InvalidInput, "its decay and beta do not suit the rule {rule}");
    let (query_heads, key_heads) = (node.count("q_num_heads")?, node.count("kv_num_heads")?);
    let heads = Dim::Fixed(if node.int("v_num_heads", 0) == 0 {
        key_heads
    } else {
        node.count("v_num_heads")?
    });
    let operand = |position, heads: Dim| {
        node.ranked(position, 3..=3).map(|x| in_heads(x.cast(DType::F32), heads))
    };
    let query = operand(0, query_heads.into())?.repeat_each(2, heads.at_least(query_heads));
    let (key, value) = (operand(1, key_heads.into())?.repeat_each(2, heads), operand(2, heads)?);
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
        let (key, value) = (now(key).unsqueeze(2), now(value).unsqueeze(2));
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
    let (x, weight, dilation) =
        (node.ranked(0, 3..=3)?, node.ranked(1, 3..=3)?, node.int("dilation", 1));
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
