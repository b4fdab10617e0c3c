//! Linear models, and the ZipMap that follows a classifier.

use super::require_length;
use super::scores::{both_classes, either_label, transform_of, transformed};
use crate::build::Val;
use crate::error::{Result, ensure};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[
    ("ai.onnx.ml::LinearClassifier", classifier),
    ("ai.onnx.ml::LinearRegressor", regressor),
    ("ai.onnx.ml::ZipMap", zip_map),
];

/// The product of the samples with each of so many rows of coefficients.
pub fn products(node: &Foreign, rows: usize) -> Result<Val> {
    Ok(node.samples()?.cast(DType::F32).matmul(node.matrix("coefficients", rows)?.transposed()))
}

fn classifier(node: &Foreign) -> Result<Vec<Val>> {
    let intercepts = node.required_list("intercepts")?;
    let classes = intercepts.len();
    let scores = products(node, classes)? + Val::constant(intercepts);
    let labels = node.required_list("classlabels")?;
    require_length("classlabels", labels.len(), classes.max(2))?;
    let labels = Val::constant(labels);
    let transform = transform_of(node)?;
    Ok(if classes == 1 {
        vec![either_label(labels, scores.greater(0.0)), both_classes(scores, true, transform)?]
    } else {
        vec![labels.gather(0, scores.argmax(1, false)), transformed(scores, transform)]
    })
}

fn regressor(node: &Foreign) -> Result<Vec<Val>> {
    let targets = node.attrs.get("targets").map_or(Ok(1), |_| node.count("targets"))? as usize;
    let mut scores = products(node, targets)?;
    if node.list("intercepts").is_some() {
        scores = scores + node.vector("intercepts", targets)?;
    }
    Ok(vec![transformed(scores, transform_of(node)?)])
}

/// A tensor stands for the sequence of maps. It has a row for each map, and a column for each key.
fn zip_map(node: &Foreign) -> Result<Vec<Val>> {
    let scores = node.samples()?;
    let labels = node.required_list("classlabels")?.len() as i64;
    let columns = scores.size(1);
    ensure!(
        columns.equals(labels) != Some(false),
        Damaged,
        "it has {labels} labels for {columns} columns"
    );
    Ok(vec![scores])
}
