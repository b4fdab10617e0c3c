//! The three operators for ensembles of decision trees.

use rustc_hash::FxHashMap;

use super::forest::{Branch, Forest, Test, Trees, Vote};
use super::scores::{TRANSFORMS, both_classes, either_label, transform_of, transformed};
use super::{as_floats, require_length};
use crate::build::Val;
use crate::error::{Result, bail, ensure, error};
use crate::graph::attributes::Aggregate;
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[
    ("ai.onnx.ml::TreeEnsemble", ensemble),
    ("ai.onnx.ml::TreeEnsembleClassifier", classifier),
    ("ai.onnx.ml::TreeEnsembleRegressor", regressor),
];

/// These two are in the order of their numbers in TreeEnsemble.
const AGGREGATES: [&str; 4] = ["AVERAGE", "SUM", "MIN", "MAX"];
const TESTS: [(&str, Test); 7] = [
    ("BRANCH_LEQ", Test::LessOrEqual),
    ("BRANCH_LT", Test::Less),
    ("BRANCH_GTE", Test::GreaterOrEqual),
    ("BRANCH_GT", Test::Greater),
    ("BRANCH_EQ", Test::Equal),
    ("BRANCH_NEQ", Test::NotEqual),
    ("BRANCH_MEMBER", Test::Member),
];

/// A number from the attribute `name`, which must be below `count`.
fn index(name: &str, value: i64, count: usize) -> Result<usize> {
    ensure!(
        (0..count as i64).contains(&value),
        Damaged,
        "the attribute {name} has {value}, which is out of range"
    );
    Ok(value as usize)
}

fn ints<'a>(node: &'a Foreign, name: &str, length: usize) -> Result<&'a [i64]> {
    let values = node.attrs.ints(name);
    require_length(name, values.len(), length).map(|()| values)
}

/// A list of floats, or the tensor that may stand in its place.
fn floats(node: &Foreign, name: &str) -> Vec<f64> {
    node.any_list(name).map(|list| list.to_f64s()).unwrap_or_default()
}

/// Whether a missing value passes the test of each node.
fn missing_flags(node: &Foreign, count: usize) -> Result<Vec<i64>> {
    let name = "nodes_missing_value_tracks_true";
    Ok(if node.attrs.ints(name).is_empty() {
        vec![0; count]
    } else {
        ints(node, name, count)?.into()
    })
}

/// Reads the older operators, which know a node by the ids of its tree and of itself. The names of
/// the attributes of the votes start with `prefix`.
fn read_by_ids(node: &Foreign, prefix: &str, targets: usize) -> Result<(Forest, Vec<Vote>)> {
    let modes = node.attrs.texts("nodes_modes");
    let count = modes.len();
    let tree_ids = ints(node, "nodes_treeids", count)?;
    let node_ids = ints(node, "nodes_nodeids", count)?;
    let features = ints(node, "nodes_featureids", count)?;
    let if_false = ints(node, "nodes_falsenodeids", count)?;
    let if_true = ints(node, "nodes_truenodeids", count)?;
    let missing = missing_flags(node, count)?;
    let values = floats(node, "nodes_values");
    require_length("nodes_values", values.len(), count)?;

    let leaves = modes.iter().filter(|mode| *mode == "LEAF").count();
    let mut trees = Trees { leaves, branches: Vec::new(), roots: Vec::new() };
    let mut numbers: FxHashMap<(i64, i64), usize> = FxHashMap::default();
    let mut next = [leaves, 0];
    for at in 0..count {
        let tree = tree_ids[at];
        let id = node_ids[at];
        let number = &mut next[usize::from(modes[at] == "LEAF")];
        let is_new = numbers.insert((tree, id), *number).is_none();
        ensure!(is_new, Damaged, "tree {tree} has node {id} twice");
        if at == 0 || tree != tree_ids[at - 1] {
            trees.roots.push(*number);
        }
        *number += 1;
    }
    let number = |tree: i64, id: i64| {
        let found = numbers.get(&(tree, id)).copied();
        found.ok_or_else(|| error!(Damaged, "tree {tree} has no node {id}"))
    };
    for at in (0..count).filter(|&at| modes[at] != "LEAF") {
        let Some(&(_, test)) = TESTS[..Test::Member as usize].iter().find(|row| row.0 == modes[at])
        else {
            bail!(Unsupported, "the mode {:?} of a node is not supported", modes[at]);
        };
        trees.branches.push(Branch {
            feature: features[at],
            test,
            values: &values[at..=at],
            missing_is_true: missing[at] == 1,
            children: [number(tree_ids[at], if_false[at])?, number(tree_ids[at], if_true[at])?],
        });
    }

    let name = |part: &str| format!("{prefix}_{part}");
    let weights = floats(node, &name("weights"));
    let vote_trees = ints(node, &name("treeids"), weights.len())?;
    let vote_nodes = ints(node, &name("nodeids"), weights.len())?;
    let target_name = name("ids");
    let vote_targets = ints(node, &target_name, weights.len())?;
    let mut votes = Vec::new();
    for (at, &weight) in weights.iter().enumerate() {
        let leaf = number(vote_trees[at], vote_nodes[at])?;
        let target = index(&target_name, vote_targets[at], targets)?;
        // Old converters also wrote weights for branches.
        votes.extend((leaf < leaves).then_some(Vote { leaf, target, weight }));
    }
    Ok((Forest::new(as_floats(node.samples()?), &trees, &votes, targets)?, votes))
}

/// Reads TreeEnsemble, which knows leaves and branches by their positions in separate lists.
fn read_by_positions(node: &Foreign, targets: usize) -> Result<(Forest, Vec<Vote>)> {
    let weights = floats(node, "leaf_weights");
    let leaves = weights.len();
    let mut votes = Vec::new();
    for (leaf, &target) in ints(node, "leaf_targetids", leaves)?.iter().enumerate() {
        let target = index("leaf_targetids", target, targets)?;
        votes.push(Vote { leaf, target, weight: weights[leaf] });
    }
    let modes = node.required_list("nodes_modes")?.to_i64s();
    let count = modes.len();
    let features = ints(node, "nodes_featureids", count)?;
    let missing = missing_flags(node, count)?;
    let splits = floats(node, "nodes_splits");
    require_length("nodes_splits", splits.len(), count)?;
    let children = |ids: &str, flags: &str| -> Result<Vec<usize>> {
        let child = |(&id, &is_leaf): (&i64, &i64)| match is_leaf {
            0 => Ok(leaves + index(ids, id, count)?),
            _ => index(ids, id, leaves),
        };
        ints(node, ids, count)?.iter().zip(ints(node, flags, count)?).map(child).collect()
    };
    let if_false = children("nodes_falsenodeids", "nodes_falseleafs")?;
    let if_true = children("nodes_truenodeids", "nodes_trueleafs")?;
    let members = floats(node, "membership_values");
    let mut sets = members.split_inclusive(|value| value.is_nan());
    let mut trees = Trees { leaves, branches: Vec::new(), roots: Vec::new() };
    for at in 0..count {
        let test = TESTS[index("nodes_modes", modes[at], TESTS.len())?].1;
        let values = if test == Test::Member { sets.next() } else { splits.get(at..=at) };
        trees.branches.push(Branch {
            feature: features[at],
            test,
            values: values.ok_or_else(|| error!(Damaged, "membership_values has too few sets"))?,
            missing_is_true: missing[at] != 0,
            children: [if_false[at], if_true[at]],
        });
    }
    for &root in node.attrs.ints("tree_roots") {
        trees.roots.push(leaves + index("tree_roots", root, count)?);
    }
    Ok((Forest::new(as_floats(node.samples()?), &trees, &votes, targets)?, votes))
}

/// A target for which no leaf votes is 0, whatever its base value.
fn aggregated(forest: &Forest, votes: &[Vote], function: &str, base: &[f64]) -> Result<Val> {
    let scores = match function {
        "SUM" => forest.scores(votes, Aggregate::Sum)?,
        "AVERAGE" => forest.scores(votes, Aggregate::Sum)? / forest.tree_count() as f64,
        "MIN" => forest.scores(votes, Aggregate::Min)?,
        _ => forest.scores(votes, Aggregate::Max)?,
    };
    Ok(forest.has_votes(votes)?.choose(with_base(scores, base)?, 0.0))
}

fn ensemble(node: &Foreign) -> Result<Vec<Val>> {
    let option = |name, default, options: &[&'static str]| {
        index(name, node.int(name, default), options.len()).map(|at| options[at])
    };
    let (forest, votes) = read_by_positions(node, node.count("n_targets")? as usize)?;
    let scores = aggregated(&forest, &votes, option("aggregate_function", 1, &AGGREGATES)?, &[])?;
    let transform = option("post_transform", 0, &TRANSFORMS)?;
    Ok(vec![transformed(scores, transform).cast(node.input(0).dtype())])
}

fn regressor(node: &Foreign) -> Result<Vec<Val>> {
    let targets = node.count("n_targets")? as usize;
    let (forest, votes) = read_by_ids(node, "target", targets)?;
    let function = node.choice("aggregate_function", &["SUM", "AVERAGE", "MIN", "MAX"])?;
    let scores = aggregated(&forest, &votes, function, &floats(node, "base_values"))?;
    Ok(vec![transformed(scores.cast(DType::F32), transform_of(node)?)])
}

fn with_base(scores: Val, base: &[f64]) -> Result<Val> {
    if base.is_empty() {
        return Ok(scores);
    }
    require_length("base_values", base.len(), scores.size(1).fixed().unwrap_or(0) as usize)?;
    Ok(scores + Val::numbers(base, scores.dtype()))
}

fn classifier(node: &Foreign) -> Result<Vec<Val>> {
    let labels = node.required_list("classlabels")?;
    let classes = labels.len();
    let labels = Val::constant(labels);
    let (forest, votes) = read_by_ids(node, "class", classes)?;
    let scores = forest.scores(&votes, Aggregate::Sum)?;
    let has_votes = forest.has_votes(&votes)?;
    let base = floats(node, "base_values");
    let transform = transform_of(node)?;
    if classes == 2 {
        let binary = Binary { labels, scores, has_votes, base: &base, transform };
        return binary.results(&votes);
    }
    let scores = with_base(scores, &base)?;
    let label = if classes == 1 {
        either_label(numbered(labels.tile(&[2.into()])), scores.greater(0.0))
    } else {
        // A class that has neither a vote nor a base value cannot win.
        let candidates =
            if base.is_empty() { has_votes.choose(scores, f64::NEG_INFINITY) } else { scores };
        labels.gather(0, candidates.argmax(1, false))
    };
    Ok(vec![label, transformed(scores.cast(DType::F32), transform)])
}

/// In some cases onnxruntime gives 0 and 1 in place of two labels that are integers.
fn numbered(labels: Val) -> Val {
    if labels.dtype() == DType::Str { labels } else { Val::ints(&[0, 1]) }
}

/// A classifier of two classes. Most have votes for the first only, which then speak for the
/// second.
struct Binary<'a> {
    labels: Val,
    scores: Val,
    has_votes: Val,
    base: &'a [f64],
    transform: &'a str,
}

impl Binary<'_> {
    fn results(&self, votes: &[Vote]) -> Result<Vec<Val>> {
        let has_second = self.has_votes.narrow(1, 1, 1);
        let mut first = self.scores.narrow(1, 0, 1);
        let mut second = self.scores.narrow(1, 1, 1);
        match *self.base {
            [] => {}
            [base] => first = first + base,
            [first_base, second_base] => {
                second = has_second.choose(first, second) + second_base;
                first = has_second.choose(-second, first + first_base);
            }
            _ => require_length("base_values", self.base.len(), 2)?,
        }
        let has_one_class = votes.iter().all(|vote| vote.target == votes[0].target);
        let is_probability = has_one_class && votes.iter().all(|vote| vote.weight >= 0.0);
        let pair = self.has_votes.choose(Val::concat(&[first, second], 1), 0.0);
        let first = pair.narrow(1, 0, 1);
        let deciding = has_second.choose(second, first);
        let labels = if has_one_class { self.labels } else { numbered(self.labels) };
        let label = either_label(labels, deciding.greater(if is_probability { 0.5 } else { 0.0 }));
        let mut scores = transformed(pair.cast(DType::F32), self.transform);
        if self.base.len() < 2 && has_second.uniform_value() != Some(1.0) {
            let of_first = match self.base {
                // onnxruntime writes the raw first score alone in this case.
                [_] if !has_one_class => pair.cast(DType::F32),
                _ => both_classes(first.cast(DType::F32), is_probability, self.transform)?,
            };
            scores = has_second.choose(scores, of_first);
        }
        Ok(vec![label, scores])
    }
}
