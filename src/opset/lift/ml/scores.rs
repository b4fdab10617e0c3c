//! What classifiers and regressors do with their raw scores.

use std::f64::consts::{PI, SQRT_2};

use crate::build::Val;
use crate::error::{Result, ensure};
use crate::opset::lift::Foreign;
use crate::tensor::DType;

/// They are in the order in which onnxruntime numbers them for TreeEnsemble. The standard has
/// SOFTMAX before LOGISTIC.
pub const TRANSFORMS: [&str; 5] = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"];
/// SOFTMAX_ZERO takes a score for zero up to this size.
const NEARLY_ZERO: f64 = 1e-7;
/// This is the constant of Winitzki's approximation of the inverse error function.
const WINITZKI: f64 = 0.147;

pub fn transform_of(node: &Foreign) -> Result<&'static str> {
    node.choice("post_transform", &TRANSFORMS)
}

/// `scores` has a row for each sample. Of the transforms, only PROBIT applies to a single column.
pub fn transformed(scores: Val, transform: &str) -> Val {
    match transform {
        "PROBIT" => probit(scores.cast(DType::F32)).cast(scores.dtype()),
        _ if scores.size(1) == 1 => scores,
        "LOGISTIC" => scores.sigmoid(),
        "SOFTMAX" => scores.softmax(1),
        "SOFTMAX_ZERO" => {
            let largest = scores.amax(&[1], true);
            let counts = scores.abs().greater(NEARLY_ZERO);
            let powers = (scores - largest).exp();
            counts.choose(powers, scores * (-largest).exp())
                / (powers * counts.cast(scores.dtype())).sum(&[1], true)
        }
        _ => scores,
    }
}

fn probit(probability: Val) -> Val {
    let x = probability * 2.0 - 1.0;
    let logarithm = ((1.0 - x) * (x + 1.0)).log();
    let middle = logarithm * 0.5 + 2.0 / (PI * WINITZKI);
    let square = (middle.square() - logarithm * (1.0 / WINITZKI)).sqrt() - middle;
    square.sqrt().negate_where(x.less(0.0)) * SQRT_2
}

/// The scores of two classes, from the one column that is the second's.
pub fn both_classes(score: Val, is_probability: bool, transform: &str) -> Result<Val> {
    ensure!(
        transform != "PROBIT",
        Unsupported,
        "PROBIT is not defined for two classes that share one score"
    );
    let is_logistic = transform == "LOGISTIC";
    let first = if is_probability && !is_logistic { 1.0 - score } else { -score };
    let pair = Val::concat(&[first, score], 1);
    Ok(if is_logistic { pair.sigmoid() } else { pair })
}

/// The second label where the one column of `is_second` is true, and else the first.
pub fn either_label(labels: Val, is_second: Val) -> Val {
    labels.gather(0, is_second.squeeze(1).cast(DType::I64))
}
