//! GroupQueryAttention. Each entry of its batch has a length of its own, and its cache may be a
//! buffer that is longer than any.

use super::low_bit::levels_in;
use super::rotary::rotated;
use crate::build::{Operand, Val, emit, emit_many};
use crate::decompose::{in_heads, wide};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType::{Bool, F32, I8, I32, I64, U8};

pub const OPERATORS: Definitions = &[("com.microsoft::GroupQueryAttention", grouped_attention)];

const PAST_KEYS: usize = 3;
const LAST_POSITIONS: usize = 5;
const TOTAL_LENGTH: usize = 6;
const COSINES: usize = 7;
const POSITIONS: usize = 9;
const BIAS: usize = 10;
const SINKS: usize = 11;
const KEY_SCALE: usize = 12;
const QUERY_NORM: usize = 14;
const QUERY_LENGTHS: usize = 16;

/// The queries, keys and values, each with the axes batch, head, position and depth.
fn heads(node: &Foreign) -> Result<[Val; 3]> {
    let counts = [node.count("num_heads")?, node.count("kv_num_heads")?];
    let counts = [counts[0], counts[1], counts[1]];
    let first = node.ranked(0, 3..=3)?;
    let parts = match node.optional(1) {
        Some(_) => vec![first, node.ranked(1, 3..=3)?, node.ranked(2, 3..=3)?],
        None => {
            let depth = first.size(2).floor_div(counts.iter().sum::<i64>());
            first.split(&counts.map(|count| depth * count), 2)
        }
    };
    Ok([0, 1, 2].map(|part| in_heads(parts[part], counts[part]).swap_axes(1, 2)))
}

/// Where the new rows of each entry of the batch go.
#[derive(Clone, Copy)]
struct Places {
    /// This is the position in the text of the first new row, and the number of all real rows.
    starts: Val,
    lengths: Val,
    /// A cache that slides has dropped so many positions before this run, and after it.
    dropped: Option<[Val; 2]>,
    total: Dim,
    is_prompt: Val,
}

impl Places {
    fn of(node: &Foreign, count: Dim) -> Result<Places> {
        let total = node.input(TOTAL_LENGTH).item_as_size();
        let lengths = node.input(LAST_POSITIONS).cast(I64).ravel() + 1;
        // A first prompt starts at 0 in every entry, and a shorter one is padded after its end.
        let (is_prompt, starts) = match node.optional(QUERY_LENGTHS) {
            Some(real) => (false.to_val(Bool), lengths - real.cast(I64).ravel()),
            None => {
                let is_prompt = total.to_val(I64).equal(count);
                (is_prompt, (lengths - count).fill_where(is_prompt, 0))
            }
        };
        let mut dropped = None;
        if node.attrs.flag("sliding_window_cache") {
            // A full cache drops at once all that lies before the window.
            let capacity = node.ranked(PAST_KEYS, 4..=4)?.size(2);
            let stride = (capacity - node.count("local_window_size")? + 1).at_least(1);
            let before = |end: Val| ((end - capacity).maximum(0) + (stride - 1)) / stride * stride;
            dropped = Some([starts, lengths].map(before));
        }
        Ok(Places { starts, lengths, dropped, total, is_prompt })
    }

    /// A position in the text as a row of the cache.
    fn in_cache(self, position: Val) -> Val {
        self.dropped.map_or(position, |[before, _]| position - before)
    }

    /// Gives the cache that is handed on, and the one that this run reads.
    fn append(self, past: Val, new: Val) -> [Val; 2] {
        let held = past.size(2);

        let least = if self.dropped.is_some() { held + new.size(2) } else { self.total };
        let length = if self.dropped.is_some() { least } else { least.at_least(held) };
        let inputs = [past, new, self.in_cache(self.starts), least.to_val(I64)];
        let all =
            emit(Op::AppendToCache, attrs!(), &inputs).assume_shape(&new.shape_with(2, &[length]));
        let Some([before, after]) = self.dropped else { return [all; 2] };
        let rows = (Val::iota(held).align(2, 4) + (after - before).align(0, 4)).minimum(length - 1);
        [all.gather_elements(2, rows.expand(&new.shape_with(2, &[held]))), all]
    }
}

fn with_positions(node: &Foreign, x: Val, places: Places) -> Result<Val> {
    if !node.attrs.flag("do_rotary") {
        return Ok(x);
    }
    let tables = [node.ranked(COSINES, 2..=2)?, node.ranked(COSINES + 1, 2..=2)?];
    let Some(pairs) = tables[0].size(1).fixed() else {
        bail!(Undecided, "the width of the tables must be fixed")
    };
    let counted = places.starts.unsqueeze(1) + Val::iota(x.size(2));
    let positions = match node.optional(POSITIONS) {
        // A first prompt counts on from the first of them.
        Some(given) => places.is_prompt.choose(given.ravel().select(0, 0) + counted, given),
        // Padding may lie beyond the tables.
        None if node.optional(QUERY_LENGTHS).is_some() => counted.minimum(tables[0].size(0) - 1),
        None => counted,
    };
    Ok(rotated(x, tables, positions, 2 * pairs, node.attrs.flag("rotary_interleaved")))
}

/// The cache of the keys (side 0) or the values (side 1), as it is handed on and as floats.
fn cache(node: &Foreign, side: usize, new: Val, places: Places) -> Result<[Val; 2]> {
    let name = ["k_quant_type", "v_quant_type"][side];
    let kind = node.choice(name, &["NONE", "PER_TENSOR", "PER_CHANNEL"])?;
    let appended = |new: Val| {
        places.append(node.optional(PAST_KEYS + side).unwrap_or_else(|| new.narrow(2, 0, 0)), new)
    };
    if kind == "NONE" {
        return Ok(appended(new));
    }
    let Some(scale) = node.optional(KEY_SCALE + side) else {
        bail!(Damaged, "input {} is missing", KEY_SCALE + side)
    };
    let sizes =
        if kind == "PER_TENSOR" { vec![] } else { vec![new.size(1), 1.into(), new.size(3)] };
    let scale = scale.reshape(&sizes).cast(F32);
    let steps = wide(new) / scale;
    let (present, levels) = match node.int("kv_cache_bit_width", 0) {
        8 => {
            let [present, read] = appended(steps.to_levels(None, I8));
            (present, read.cast(F32))
        }
        4 => {
            let pairs = (steps.round().clip(-8, 7) + 8).cast(I32);
            let [low, high] = [0, 1].map(|start| pairs.slice(3, start, i64::MAX, 2));
            let [present, read] = appended((low + high * 16).cast(U8));
            (present, levels_in(read, 4).cast(F32) - 8)
        }
        bits => bail!(Unsupported, "a cache of {bits} bits is not supported"),
    };
    Ok([present, (levels * scale).cast(new.dtype())])
}

fn grouped_attention(node: &Foreign) -> Result<Vec<Val>> {
    let normalises = node.optional(QUERY_NORM).or(node.optional(QUERY_NORM + 1)).is_some();
    ensure!(!normalises, Unsupported, "norms of its queries and keys are not supported");
    let [query, key, value] = heads(node)?;
    let places = Places::of(node, query.size(2))?;
    let query = with_positions(node, query, places)?;
    let [present_keys, keys] = cache(node, 0, with_positions(node, key, places)?, places)?;
    let [present_values, values] = cache(node, 1, value, places)?;

    let columns = Val::iota(keys.size(2));
    let is_real = columns.less(places.in_cache(places.lengths).align(0, 4));
    let mask = match (node.optional(BIAS), places.dropped) {
        (None, _) => is_real,
        (Some(bias), None) => {
            let missing = keys.size(2) - bias.size(-1);
            let padded = if missing == 0 { bias } else { bias.pad_axis(-1, 0, missing, 0) };
            is_real.choose(padded, f64::NEG_INFINITY)
        }
        (Some(bias), Some([before, _])) => {
            let own = (columns + before.align(0, 4)).minimum(bias.size(-1) - 1);
            let shape = [keys.size(0), bias.size(1), bias.size(2), keys.size(2)];
            let rows = bias.expand(&bias.shape_with(0, &shape[..1]));
            is_real.choose(rows.gather_elements(3, own.expand(&shape)), f64::NEG_INFINITY)
        }
    };
    let sinks = match node.optional(SINKS) {
        Some(sinks) => Some(wide(sinks).align(1, 4)),
        None => (node.int("smooth_softmax", 0) == 1).then(|| 0.0.to_val(F32)),
    };
    let window = node.int("local_window_size", -1);
    let mut attrs = attrs!(
        is_causal = node.int("causal", 1) != 0,
        left_window_size = if window > 0 { window - 1 } else { -1 },
        softcap = node.float("softcap", 0.0)
    );
    if node.float("scale", 0.0) != 0.0 {
        attrs = attrs.with("scale", node.float("scale", 0.0).into());
    }
    let ends = places.in_cache(places.starts) + query.size(2);
    let inputs = [Some(query), Some(keys), Some(values), Some(mask), None, None, Some(ends)];
    let stage = |mode: i64| {
        emit_many(
            Op::Attention,
            attrs.clone().with("qk_matmul_output_mode", mode.into()),
            &inputs,
            4,
        )[3]
    };
    let weights = || match sinks {
        // A sink is one more key, whose value is zero.
        Some(sinks) => {
            let scores = wide(stage(2));
            let sinks = sinks.expand(&scores.shape_with(3, &[1.into()]));
            Val::concat(&[scores, sinks], 3).softmax(3).narrow(3, 0, scores.size(3))
        }
        None => wide(stage(3)),
    };
    let result = match sinks {
        Some(_) => weights().matmul(wide(values).repeat_each(1, query.size(1))).cast(query.dtype()),
        None => emit_many(Op::Attention, attrs.clone(), &inputs, 1)[0],
    };
    let mut results = vec![result.swap_axes(1, 2).flatten(2, 3), present_keys, present_values];
    let scores = match node.int("qk_output", 0) {
        _ if node.output_count < 4 || places.dropped.is_some() => None,
        // onnxruntime shows a hidden key as zero. Runtimes give it minus infinity or the least
        // float.
        1 => Some(stage(2).fill_where(stage(2).less_equal(-query.dtype().max_value()), 0)),
        2 => Some(weights().cast(query.dtype())),
        _ => None,
    };
    results.extend(scores.map(|scores| scores.narrow(3, 0, places.total)));
    Ok(results)
}
