//! Mixtures of experts. Each expert computes only the tokens that are routed to it.

use super::low_bit::{PackedRows, checked_bits, levels_in};
use crate::build::{Val, emit};
use crate::decompose::wide;
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType::{F32, U8};

pub const OPERATORS: Definitions =
    &[("com.microsoft::MoE", mixture), ("com.microsoft::QMoE", quantised_mixture)];

/// Each expert becomes nodes of its own.
const MAX_EXPERTS: i64 = 4096;

/// Applies the first or the second linear layer of one expert.
type Layer<'a> = &'a dyn Fn(usize, i64, Val) -> Result<Val>;

/// onnxruntime has it on GPUs only.
fn refuse_third_layer(weights: Option<Val>) -> Result<()> {
    ensure!(weights.is_none(), Unsupported, "a third layer in each expert is not supported");
    Ok(())
}

fn biased(node: &Foreign, position: usize, expert: i64, product: Val) -> Val {
    node.optional(position).map_or(product, |bias| product + wide(bias.row(expert)))
}

fn mixture(node: &Foreign) -> Result<Vec<Val>> {
    refuse_third_layer(node.optional(6))?;
    let layer = |number: usize, expert: i64, x: Val| {
        let position = 2 + 2 * number;
        // Older files state the two sizes the other way round, and hold the same bytes.
        let weights = wide(node.input(position).row(expert));
        let weights = weights.reshape(&[weights.numel().floor_div(x.size(1)), x.size(1)]);
        Ok(biased(node, position + 1, expert, x.matmul(weights.transposed())))
    };
    let chances = wide(node.ranked(1, 2..=2)?).softmax(1);
    mix(node, chances, chances, node.attrs.flag("normalize_routing_weights"), &layer)
}

fn quantised_mixture(node: &Foreign) -> Result<Vec<Val>> {
    refuse_third_layer(node.optional(8))?;
    node.choice("quant_type", &["int"])?;
    ensure!(
        node.int("weights_prepacked", 0) <= 0,
        Unsupported,
        "its weights are laid out for a GPU"
    );
    ensure!(
        node.inputs.iter().skip(15).all(Option::is_none),
        Unsupported,
        "it has scales for floats"
    );
    let layer = |number: usize, expert: i64, x: Val| {
        let position = 2 + 3 * number;

        let Some(scales) = node.optional(position + 1) else {
            bail!(Damaged, "input {} is missing", position + 1)
        };
        let name = format!("fc{}_expert_weight_bits", number + 1);
        let bits = checked_bits(node.int(&name, node.int("expert_weight_bits", 4)))?;
        let scales = scales.row(expert);
        let blocks = if scales.rank() > 1 { scales.size(1) } else { 1.into() };
        // Without blocks, the zero points of neighbouring rows share a byte.
        let by_row = |packed: Val| levels_in(packed, bits).narrow(0, 0, scales.size(0)).cast(F32);
        let zero_points = node.optional(11 + number).map(|all| all.row(expert));
        ensure!(
            zero_points.is_none_or(|own| own.dtype() == U8),
            InvalidInput,
            "zero points must be bytes"
        );
        let weights = PackedRows {
            bytes: node.input(position).row(expert),
            bits,
            rows: scales.size(0),
            blocks,
            block_size: x.size(1).floor_div(blocks),
            scales,
            zero_points: zero_points.map(|own| if own.rank() == 1 { by_row(own) } else { own }),
        };
        let product = x.matmul(weights.dequantized()?.transposed());
        Ok(biased(node, position + 2, expert, product))
    };
    let logits = wide(node.ranked(1, 2..=2)?);
    match node.optional(14) {
        Some(shares) => {
            mix(node, logits, wide(shares), node.attrs.flag("normalize_routing_weights"), &layer)
        }
        // Unlike MoE, this takes the softmax over the chosen experts whatever the attribute says.
        None => mix(node, logits, logits.softmax(1), true, &layer),
    }
}

/// Each token goes to the experts with its highest `scores`, and takes `shares` of their results.
fn mix(
    node: &Foreign,
    scores: Val,
    shares: Val,
    normalises: bool,
    layer: Layer,
) -> Result<Vec<Val>> {
    for name in ["use_sparse_mixer", "swiglu_limit_after_activation"] {
        ensure!(!node.attrs.flag(name), Unsupported, "the attribute {name} is not supported");
    }
    let given = node.ranked(0, 2..=3)?;
    let tokens = wide(given).flatten(0, -2);
    let Some(experts) =
        node.ranked(2, 3..=3)?.size(0).fixed().filter(|&count| count <= MAX_EXPERTS)
    else {
        bail!(Undecided, "the number of experts must be fixed, and {MAX_EXPERTS} or less")
    };
    let chosen = scores.topk(Dim::Fixed(node.int("k", 1)), 1, true).1;
    let mut weights = shares.gather_elements(1, chosen);
    if normalises {
        let total = weights.sum(&[1], true);
        weights = weights / total.fill_where(total.equal(0), 1);
    }
    let mut result = tokens.full_like(0);
    for expert in 0..experts {
        let places = chosen.equal(expert).non_zero().transposed();
        let rows = places.narrow(1, 0, 1);
        let x = tokens.gather_nd(rows);
        let hidden = activated(node, layer(0, expert, x)?)?;
        let own = layer(1, expert, hidden)? * weights.gather_nd(places).unsqueeze(1);
        // No token comes twice, so this needs none of the reductions that old opsets lack.
        result = result.scatter_nd(rows, result.gather_nd(rows) + own, "none");
    }
    Ok(vec![result.reshape(&given.shape()).cast(given.dtype())])
}

fn activated(node: &Foreign, x: Val) -> Result<Val> {
    Ok(match node.choice("activation_type", &["relu", "gelu", "silu", "identity", "swiglu"])? {
        "relu" => x.relu(),
        "gelu" => emit(Op::Gelu, attrs!(approximate = "tanh"), &[x]),
        "silu" => x * x.sigmoid(),
        "identity" => x,
        _ => swiglu(node, x)?,
    })
}

fn swiglu(node: &Foreign, x: Val) -> Result<Val> {
    ensure!(node.int("swiglu_fusion", 0) == 1, Unsupported, "only swiglu_fusion = 1 is supported");
    let [gate, linear] = [0, 1].map(|start| x.slice(1, start, i64::MAX, 2));
    let limit = node.float("swiglu_limit", f64::INFINITY);
    let gate = gate.minimum(limit);
    let opened = gate * (gate * node.float("activation_alpha", 1.0)).sigmoid();
    Ok(opened * (linear.clip(-limit, limit) + node.float("activation_beta", 0.0)))
}
