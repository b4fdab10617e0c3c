//! Attention and rotary embedding.

use super::{Inputs, wide};
use crate::build::{Operand, Val, assumes_finite, emit};
use crate::error::Result;
use crate::graph::attributes::{Attention, AttentionForm, RotaryEmbedding};
use crate::graph::infer::stated_dtype;
use crate::graph::{Dim, Op, attrs};
use crate::tensor::DType;

/// Goes from batch, position and width to batch, position, head and depth.
pub fn in_heads(x: Val, heads: impl Into<Dim>) -> Val {
    let heads = heads.into();
    x.unflatten(2, &[heads, x.size(2).floor_div(heads)])
}

/// What a mask adds to the scores. A bool one gives 0 where it is true, and else minus infinity.
fn additive(mask: Val, dtype: DType) -> Val {
    if mask.dtype() == DType::Bool {
        mask.choose(0.0.to_val(dtype), f64::NEG_INFINITY)
    } else {
        mask.cast(dtype)
    }
}

/// The scores under a mask, and which queries may then see no key. The keys that are not `in_reach`
/// of a query are replaced, and not added to, so that a NaN among them has no effect.
pub fn masked_scores(
    scores: Val,
    mask: Option<Val>,
    in_reach: Option<Val>,
    always_reaches_a_key: bool,
) -> (Val, Option<Val>) {
    let reached = |x: Val| in_reach.map_or(x, |in_reach| in_reach.choose(x, f64::NEG_INFINITY));
    let bias = mask.map(|mask| additive(mask, scores.dtype()));
    let bias = bias.filter(|bias| bias.uniform_value() != Some(0.0));
    let may_blind = bias.or_else(|| (!always_reaches_a_key).then(|| scores.scalar(0)));
    // A mask of floats that blinds a query is not finite, but one of bools may do so anyway.
    let is_finite = assumes_finite() && mask.is_some_and(|mask| mask.dtype().is_float());
    let may_blind = may_blind.filter(|_| !(is_finite && always_reaches_a_key));
    let is_blind =
        may_blind.map(|bias| reached(bias).with_rank(1).amax(&[-1], true).equal(f64::NEG_INFINITY));
    (reached(bias.map_or(scores, |bias| scores + bias)), is_blind)
}

pub fn attention(attention: &Attention, inputs: Inputs) -> Result<Vec<Val>> {
    let dtype = inputs.required(0).dtype();
    let is_packed = inputs.required(0).rank() == 3;
    let by_head = |position: usize, heads: Option<i64>| match inputs.required(position) {
        x if is_packed => in_heads(x, heads.unwrap_or(1)).swap_axes(1, 2),
        x => x,
    };
    let query = wide(by_head(0, attention.q_num_heads));
    let [key, value] = [1, 2].map(|position| {
        let new = by_head(position, attention.kv_num_heads);
        inputs.optional(position + 3).map_or(new, |past| Val::concat(&[past, new], 2))
    });
    let for_each_head = |x: Val| match x.cast(query.dtype()) {
        x if query.size(1) == 1 => x,
        x => x.repeat_each(1, query.size(1)),
    };
    let scale = match attention.scale {
        Some(scale) => query.scalar(f64::from(scale)),
        None => query.scalar(query.size(3).at_least(1)).sqrt().reciprocal(),
    };
    let raw = query.matmul(for_each_head(key).transposed()) * scale;
    let cap = f64::from(attention.softcap);
    let capped = if cap > 0.0 { (raw / cap).tanh() * cap } else { raw };

    let is_standard = attention.form == AttentionForm::Standard;
    let mask = inputs.optional(3).map(|mask| if is_standard { padded(mask, raw) } else { mask });
    let always_reaches_a_key = attention.left_window_size < 0 && inputs.optional(6).is_none();
    let (scores, is_blind) =
        masked_scores(capped, mask, in_reach(attention, inputs, raw), always_reaches_a_key);
    let is_blind = is_blind.filter(|_| is_standard);
    let unless_blind = |rows: Val| is_blind.map_or(rows, |is_blind| rows.fill_where(is_blind, 0));

    let precision = stated_dtype(attention.softmax_precision.unwrap_or(0), scores.dtype())?;
    let mut weights = scores.cast(precision.widened()).softmax(-1).cast(scores.dtype());
    if attention.form == AttentionForm::WrittenOutWithoutNan {
        weights = weights.fill_where(weights.is_nan(), 0);
    }
    let result = unless_blind(weights.matmul(for_each_head(value)));
    let result = if is_packed { result.swap_axes(1, 2).flatten(2, 3) } else { result };
    let stage = match attention.qk_matmul_output_mode {
        0 => raw,
        1 => capped,
        2 => scores,
        _ => unless_blind(weights),
    };
    Ok(vec![result.cast(dtype), key, value, stage.cast(dtype)])
}

/// A mask that hides the keys which it has no column for.
fn padded(mask: Val, scores: Val) -> Val {
    let mask = mask.with_rank(1);
    if mask.size(-1) == scores.size(3) {
        return mask;
    }
    let missing = scores.size(3) - mask.size(-1);
    additive(mask, scores.dtype()).pad_axis(-1, 0, missing, f64::NEG_INFINITY)
}

/// Which keys the causal order, the window and the lengths let each query see.
fn in_reach(attention: &Attention, inputs: Inputs, scores: Val) -> Option<Val> {
    let lengths = inputs.optional(6).map(|lengths| lengths.cast(DType::I64).align(0, 4));
    let past = inputs.optional(4).map_or(0.into(), |past| past.size(2));
    let offset = lengths.map_or(past.to_val(DType::I64), |lengths| lengths - scores.size(2));
    let key = || scores.positions(3);
    let query = || scores.positions(2) + offset;
    let [left, right] = [attention.left_window_size, attention.right_window_size];
    let limits = [
        attention.is_causal.then(|| key().less_equal(query())),
        (left >= 0).then(|| (key() - query()).greater_equal(-left)),
        (right >= 0).then(|| (key() - query()).less_equal(right)),
        lengths.map(|lengths| key().less(lengths)),
    ];
    limits.into_iter().flatten().reduce(|a, b| a & b)
}

/// Keeps the past rows before each start, and puts the new ones there. Any later rows are zero.
pub fn append_to_cache(inputs: Inputs) -> Val {
    let [past, new] = [0, 1].map(|position| inputs.required(position));
    // An empty cache may come without a depth.
    let shape = past.shape_with(3, &[new.size(3)]);
    let with_depth = || emit(Op::Reshape, attrs!(allowzero = true), &[past, Val::sizes(&shape)]);
    let past = if past.shape() == shape { past } else { with_depth().assume_shape(&shape) };
    let starts = inputs.required(2).align(0, 4);
    let length = inputs.required(3).item_as_size().at_least(past.size(2));
    let padded =
        past.pad_axis(2, 0, length - past.size(2), 0).assume_shape(&past.shape_with(2, &[length]));
    let kept = padded.positions(2).less(starts).choose(padded, 0);
    kept.scatter_elements(2, (starts + new.positions(2)).expand(&new.shape()), new, "none")
}

pub fn rotary_embedding(rotary: &RotaryEmbedding, inputs: Inputs) -> Val {
    let own = inputs.required(0);
    let (x, head_axis) =
        if own.rank() == 3 { (in_heads(own, rotary.num_heads.unwrap_or(1)), 2) } else { (own, 1) };
    let width = match rotary.rotary_embedding_dim {
        0 => x.size(3),
        width => width.into(),
    };
    let half = width.floor_div(2);
    let [cos, sin] = [1, 2].map(|position| {
        let table = inputs.required(position);
        let rows = inputs.optional(3).map_or(table, |positions| table.gather(0, positions));
        rows.narrow(2, 0, half).unsqueeze(head_axis)
    });
    let (pair_axis, sizes) =
        if rotary.interleaved { (4, [half, 2.into()]) } else { (3, [2.into(), half]) };
    let pairs = x.narrow(3, 0, width).unflatten(3, &sizes);
    let [a, b] = [0, 1].map(|index| pairs.select(pair_axis, index));
    let rotated = Val::stack(&[cos * a - sin * b, sin * a + cos * b], pair_axis).flatten(3, 4);
    Val::concat(&[rotated, x.narrow(3, width, x.size(3) - width)], 3).reshape(&own.shape())
}
