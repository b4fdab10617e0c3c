//! The operators that scale, pick and join numeric features.

use super::as_floats;
use crate::build::Val;
use crate::error::{Result, ensure};
use crate::graph::Dim;
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType::{self, F32};

pub const OPERATORS: Definitions = &[
    ("ai.onnx.ml::ArrayFeatureExtractor", extractor),
    ("ai.onnx.ml::Binarizer", binarizer),
    ("ai.onnx.ml::FeatureVectorizer", vectorizer),
    ("ai.onnx.ml::Imputer", imputer),
    ("ai.onnx.ml::Normalizer", normalizer),
    ("ai.onnx.ml::Scaler", scaler),
];

fn extractor(node: &Foreign) -> Result<Vec<Val>> {
    Ok(vec![node.ranked(0, 1..=i64::MAX)?.with_rank(2).gather(-1, node.input(1).ravel())])
}

fn binarizer(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    Ok(vec![as_floats(x).greater(node.float("threshold", 0.0)).cast(x.dtype())])
}

/// Each input is cut or padded to its stated number of features.
fn vectorizer(node: &Foreign) -> Result<Vec<Val>> {
    let widths = node.attrs.ints("inputdimensions");
    super::require_length("inputdimensions", widths.len(), node.inputs.len())?;
    let mut parts = Vec::new();
    for (position, &width) in widths.iter().enumerate() {
        ensure!((0..1 << 31).contains(&width), Damaged, "an input cannot have {width} features");
        let x = node.ranked(position, 1..=i64::MAX)?.with_rank(2).flatten(1, -1).cast(F32);
        let padded = x.pad_axis(1, 0, (Dim::Fixed(width) - x.size(1)).at_least(0), 0.0);
        parts.push(padded.narrow(1, 0, width));
    }
    Ok(vec![Val::concat(&parts, 1)])
}

/// A list with a value for each feature, or one for all. With over two axes, onnxruntime repeats
/// the list along all elements.
fn per_feature(node: &Foreign, name: &str, x: Val) -> Result<Val> {
    let list = Val::constant(node.required_list(name)?).cast(x.dtype());
    let count = list.numel();
    let features = x.size(if x.rank() > 1 { 1 } else { 0 });
    if count == 1 {
        return Ok(list);
    }
    ensure!(
        features.equals(count) != Some(false),
        Damaged,
        "the attribute {name} has {count} values for {features} features"
    );
    let repeated = || list.tile(&[x.count_over(&x.axes_except(1))]).reshape(&x.shape());
    Ok(if x.rank() > 2 { repeated() } else { list })
}

fn imputer(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    let (is_missing, name) = match node.float("replaced_value_float", 0.0) {
        _ if x.dtype().is_integer() => {
            (x.equal(node.int("replaced_value_int64", 0)), "imputed_value_int64s")
        }
        missing if missing.is_nan() => (x.is_nan(), "imputed_value_floats"),
        missing => (x.equal(missing), "imputed_value_floats"),
    };
    Ok(vec![is_missing.choose(per_feature(node, name, x)?, x)])
}

/// MAX divides by the greatest value, and not by the greatest magnitude.
fn normalizer(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 1..=2)?.cast(DType::F32);
    let norm = match node.choice("norm", &["MAX", "L1", "L2"])? {
        "MAX" => x.amax(&[-1], true),
        "L1" => x.abs().sum(&[-1], true),
        _ => x.square().sum(&[-1], true).sqrt(),
    };
    Ok(vec![x / norm.fill_where(norm.equal(0.0), 1.0)])
}

fn scaler(node: &Foreign) -> Result<Vec<Val>> {
    let x = as_floats(node.input(0));
    Ok(vec![((x - per_feature(node, "offset", x)?) * per_feature(node, "scale", x)?).cast(F32)])
}
