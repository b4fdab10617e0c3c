//! Support vector machines as libsvm defines them, and the distances of CDist.

use super::linear::products;
use super::require_length;
use super::scores::{both_classes, either_label, transform_of, transformed};
use crate::build::{Iteration, Loop, Operand, Val};
use crate::error::{Result, bail, ensure};
use crate::graph::Dim;
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType::{Bool, F32, F64, I64};

pub const OPERATORS: Definitions = &[
    ("ai.onnx.ml::SVMClassifier", classifier),
    ("ai.onnx.ml::SVMRegressor", regressor),
    ("com.microsoft::CDist", distances),
];

/// There are tables with an entry for each pair of classes.
const MAX_CLASSES: usize = 1 << 12;
/// These three are libsvm's, for estimating probabilities.
const LEAST_PROBABILITY: f64 = 1e-7;
const MAX_ROUNDS: i64 = 100;
const TOLERANCE: f64 = 0.005;

/// Between each row of `a` and each of `b`. The terms cancel for close rows, so they are float64.
fn squared_distances(a: Val, b: Val) -> Val {
    let [wide_a, wide_b] = [a, b].map(|rows| rows.cast(F64));
    let lengths = wide_a.square().sum(&[1], true) + wide_b.square().sum(&[1], false);
    (lengths - (wide_a * 2.0).matmul(wide_b.transposed())).cast(a.dtype()).abs()
}

fn distances(node: &Foreign) -> Result<Vec<Val>> {
    let squares = squared_distances(node.ranked(0, 2..=2)?, node.ranked(1, 2..=2)?);
    let metric = node.choice("metric", &["sqeuclidean", "euclidean"])?;
    Ok(vec![if metric == "euclidean" { squares.sqrt() } else { squares }])
}

/// The kernel of each sample with each of so many support vectors.
fn kernels(node: &Foreign, count: usize) -> Result<Val> {
    let x = node.samples()?.cast(F32);
    let vectors = node.matrix("support_vectors", count)?;
    let [gamma, offset, degree] = match *node.attrs.floats("kernel_params") {
        [] => [0.0; 3],
        [gamma, offset, degree] => [gamma, offset, degree].map(f64::from),
        _ => bail!(Damaged, "the attribute kernel_params needs 3 values"),
    };
    let products = || x.matmul(vectors.transposed());
    Ok(match node.choice("kernel_type", &["LINEAR", "POLY", "RBF", "SIGMOID"])? {
        "LINEAR" => products(),
        "POLY" => (products() * gamma + offset).pow(degree),
        "RBF" => (squared_distances(x, vectors) * -gamma).exp(),
        _ => (products() * gamma + offset).tanh(),
    })
}

fn first_rho(node: &Foreign) -> Result<Val> {
    Ok(Val::constant(node.required_list("rho")?).select(0, 0))
}

/// onnxruntime applies no `post_transform` here.
fn regressor(node: &Foreign) -> Result<Vec<Val>> {
    let sums = match node.int("n_supports", 0) {
        0 => products(node, 1)?,
        count => {
            let count = usize::try_from(count).unwrap_or(0);
            kernels(node, count)?.matmul(node.vector("coefficients", count)?.unsqueeze(1))
        }
    };
    let scores = sums + first_rho(node)?;
    let is_one_class = node.attrs.flag("one_class");
    Ok(vec![if is_one_class { scores.greater(0.0).cast(F32) * 2.0 - 1.0 } else { scores }])
}

fn classifier(node: &Foreign) -> Result<Vec<Val>> {
    let labels = node.required_list("classlabels")?;
    let classes = labels.len();
    let labels = Val::constant(labels);
    let transform = transform_of(node)?;
    let counts = node.attrs.ints("vectors_per_class");
    if counts.iter().all(|&count| count == 0) {
        return without_vectors(node, labels, classes, transform);
    }
    require_length("vectors_per_class", counts.len(), classes)?;
    ensure!((2..=MAX_CLASSES).contains(&classes), Unsupported, "it cannot have {classes} classes");
    let decisions = decisions(node, counts)?;
    let first_wins = decisions.greater(0.0).cast(F32);
    let label =
        labels.gather(0, by_opponent(first_wins, classes).sum(&[2], false).argmax(1, false));
    let scores = if node.list("prob_a").is_some() {
        let pairs = classes * (classes - 1) / 2;
        let logits = decisions * node.vector("prob_a", pairs)? + node.vector("prob_b", pairs)?;
        let chances = (-logits).sigmoid().clip(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
        transformed(coupled(by_opponent(chances, classes), classes as i64), transform)
    } else if classes == 2 {
        both_classes(decisions, transform != "NONE", transform)?
    } else {
        transformed(decisions, transform)
    };
    Ok(vec![label, scores])
}

/// Each class has a row of coefficients, as in liblinear.
fn without_vectors(
    node: &Foreign,
    labels: Val,
    classes: usize,
    transform: &str,
) -> Result<Vec<Val>> {
    let scores = products(node, classes)? + first_rho(node)?;
    let best = scores.argmax(1, true);
    let label = if classes == 2 && node.list("prob_a").is_none() {
        // onnxruntime also takes the second class when the first one scores high.
        let highest = scores.amax(&[1], true);
        let are_positive = node.attrs.floats("coefficients").iter().all(|&weight| weight >= 0.0);
        let is_high = if are_positive { highest.greater_equal(0.5) } else { highest.greater(0.0) };
        either_label(labels, is_high | best.equal(1))
    } else {
        labels.gather(0, best.squeeze(1))
    };
    Ok(vec![label, transformed(scores, transform)])
}

/// The pairs of classes, in the order of their decisions.
fn pairs(classes: i64) -> impl Iterator<Item = (i64, i64)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// A column for each pair of classes, which is positive where the first one wins.
fn decisions(node: &Foreign, counts: &[i64]) -> Result<Val> {
    let is_count = |count| (0..1 << 31).contains(count);
    ensure!(counts.iter().all(is_count), Damaged, "the attribute vectors_per_class is impossible");
    let total = usize::try_from(counts.iter().sum::<i64>()).unwrap_or(0);
    let kernels = kernels(node, total)?;
    let opponents = counts.len() - 1;
    require_length(
        "coefficients",
        node.attrs.floats("coefficients").len(),
        opponents.saturating_mul(total),
    )?;
    let coefficients = node.matrix("coefficients", opponents)?.transposed();
    let mut start = 0;
    let mut sums = Vec::new();
    for &count in counts {
        sums.push(match count {
            0 => Val::full(&[kernels.size(0), coefficients.size(1)], 0, F32),
            _ => kernels.narrow(1, start, count).matmul(coefficients.narrow(0, start, count)),
        });
        start += count;
    }
    // The vectors of each class give a sum against each other class.
    let sums = Val::concat(&sums, 1);
    let opponents = opponents as i64;
    let (firsts, seconds): (Vec<i64>, Vec<i64>) = pairs(opponents + 1)
        .map(|(first, second)| (first * opponents + second - 1, second * opponents + first))
        .unzip();
    let rho = node.vector("rho", firsts.len())?;
    Ok(sums.gather(1, Val::ints(&firsts)) + sums.gather(1, Val::ints(&seconds)) + rho)
}

/// Turns the chance that the first of each pair wins into a matrix for each sample. It has the
/// chance that the class of a row beats that of a column, and zeros on its diagonal.
fn by_opponent(chances: Val, classes: usize) -> Val {
    let size = classes as i64;
    let count = size * (size - 1) / 2;
    let mut places = vec![2 * count; classes * classes];
    for (pair, (first, second)) in (0..).zip(pairs(size)) {
        places[(first * size + second) as usize] = pair;
        places[(second * size + first) as usize] = count + pair;
    }
    let all = Val::concat(&[chances, 1.0 - chances], 1).pad_axis(1, 0, 1, 0.0);
    all.gather(1, Val::ints(&places).reshape(&[Dim::Fixed(size); 2]))
}

/// The probabilities of the classes, by the second method of Wu, Lin and Weng (2004). It minimises
/// a quadratic form one class at a time. Each sample stops at libsvm's coarse tolerance, since
/// going on would give other values.
fn coupled(wins: Val, classes: i64) -> Val {
    let losses = wins.transposed();
    let diagonal = losses.square().sum(&[2], false);
    let identity = wins.positions(1).equal(wins.positions(2)).cast(F32);
    let form = diagonal.unsqueeze(2) * identity - wins * losses;
    let gradient = |estimate: Val| (form * estimate.unsqueeze(1)).sum(&[2], false);
    let excess = |estimate: Val| {
        let gradient = gradient(estimate);
        gradient - (gradient * estimate).sum(&[1], true)
    };
    let start = diagonal.full_like(1.0 / classes as f64);
    let rounds = Loop {
        trips: Some(MAX_ROUNDS.to_val(I64)),
        condition: Some(true.to_val(Bool)),
        carried: vec![start],
        ..Loop::default()
    };
    rounds.build(|_, _, carried| {
        let before = carried[0];
        let error = excess(before).abs().amax(&[1], true);
        let goes_on = error.greater_equal(TOLERANCE / classes as f64);
        let mut estimate = before;
        let mut gradient = gradient(before);
        for class in 0..classes {
            let value = (gradient * estimate).sum(&[1], true);
            let step = (value - gradient.narrow(1, class, 1)) / diagonal.narrow(1, class, 1);
            estimate = (estimate + step * identity.select(0, class)) / (step + 1.0);
            gradient = (gradient + step * form.select(1, class)) / (step + 1.0);
        }
        Iteration {
            condition: Some(goes_on.ravel().any(&[0], false)),
            // A sample with NaN keeps it.
            carried: vec![error.less(TOLERANCE / classes as f64).choose(before, estimate)],
            ..Iteration::default()
        }
    })[0]
}
