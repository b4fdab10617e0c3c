//! Turns the trees of a file into the tables of the graph's Forest, whose nodes have one test only:
//! whether a column is at least a threshold.
//!
//! Every test of a file cuts the number line into pieces that lead to its two children in turn.
//! `x <= 3` has one cut, just above 3, and `x == 3` has two. Each cut becomes a node. NaN is never
//! at least a threshold, so where it must go with the greater values, the column is negated.

use rustc_hash::FxHashMap;

use crate::build::{Val, emit};
use crate::error::{Result, ensure};
use crate::graph::attributes::Aggregate;
use crate::graph::{Op, attrs};
use crate::host::require_not_cancelled;
use crate::sorting::{sort, sort_by};
use crate::tensor::{DType, Tensor};

/// They are in the order of their numbers in TreeEnsemble.
#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    LessOrEqual,
    Less,
    GreaterOrEqual,
    Greater,
    Equal,
    NotEqual,
    Member,
}

pub struct Branch<'a> {
    pub feature: i64,
    pub test: Test,
    /// Only a test of membership has other than one.
    pub values: &'a [f64],
    pub missing_is_true: bool,
    /// The second is for a test that holds.
    pub children: [usize; 2],
}

/// What one leaf adds to one target.
#[derive(Clone, Copy)]
pub struct Vote {
    pub leaf: usize,
    pub target: usize,
    pub weight: f64,
}

/// Nodes are numbered with the leaves first. All numbers are in range, but there may be cycles.
pub struct Trees<'a> {
    pub leaves: usize,
    pub branches: Vec<Branch<'a>>,
    pub roots: Vec<usize>,
}

/// What is known of a node and all below it.
#[derive(Clone, Copy)]
struct Subtree {
    place: i32,
    depth: i64,
    /// The least and the greatest target that its leaves vote for.
    targets: [usize; 2],
}

const NO_TARGETS: [usize; 2] = [usize::MAX, 0];

/// The tables. After the leaves of the file comes one without votes, which fills up groups.
pub struct Forest {
    samples: Val,
    target_count: usize,
    leaves: usize,
    roots: Vec<Subtree>,
    columns: Vec<i32>,
    thresholds: Vec<f64>,
    children: Vec<i32>,
    /// The feature and the sign of each column.
    features: Vec<i64>,
    signs: Vec<f64>,
    column_of: FxHashMap<(i64, i64), usize>,
    is_float64: bool,
}

impl Forest {
    /// `samples` is a matrix of float32 or float64.
    pub fn new(samples: Val, trees: &Trees, votes: &[Vote], target_count: usize) -> Result<Forest> {
        let leaves = trees.leaves + 1;
        let mut forest = Forest {
            samples,
            target_count,
            leaves,
            roots: Vec::new(),
            columns: vec![0; leaves],
            thresholds: vec![0.0; leaves],
            children: (0..2 * leaves as i32).map(|slot| slot / 2).collect(),
            features: Vec::new(),
            signs: Vec::new(),
            column_of: FxHashMap::default(),
            is_float64: samples.dtype() == DType::F64,
        };
        let mut done = vec![None; trees.leaves + trees.branches.len()];
        for (slot, place) in done[..trees.leaves].iter_mut().zip(0..) {
            *slot = Some(Subtree { place, depth: 0, targets: NO_TARGETS });
        }
        for vote in votes {
            if let Some(leaf) = &mut done[vote.leaf] {
                leaf.targets = span(leaf.targets, [vote.target; 2]);
            }
        }
        for &root in &trees.roots {
            require_not_cancelled()?;
            forest.add_tree(trees, root, &mut done)?;
        }
        ensure!(!forest.roots.is_empty(), Damaged, "it has no trees");
        Ok(forest)
    }

    /// Adds each node after its children. Branches may share a child, which is added once.
    fn add_tree(&mut self, trees: &Trees, root: usize, done: &mut [Option<Subtree>]) -> Result<()> {
        let mut path = vec![root];
        while let Some(&node) = path.last().filter(|_| done[root].is_none()) {
            ensure!(path.len() <= trees.branches.len(), Damaged, "a tree has a cycle");
            let branch = &trees.branches[node - trees.leaves];
            match branch.children.map(|child| done[child]) {
                [None, _] => path.push(branch.children[0]),
                [_, None] => path.push(branch.children[1]),
                [Some(no), Some(yes)] => {
                    done[node] = Some(self.add_branch(branch, [no, yes])?);
                    path.pop();
                }
            }
        }
        self.roots.extend(done[root]);
        Ok(())
    }

    /// The least value of the samples' type that is greater than `value`. It is NaN if none is.
    fn above(&self, value: f64) -> f64 {
        match value {
            f64::INFINITY => f64::NAN,
            _ if self.is_float64 => value.next_up(),
            _ => (value as f32).next_up().into(),
        }
    }

    fn add_branch(&mut self, branch: &Branch, [no, yes]: [Subtree; 2]) -> Result<Subtree> {
        let Branch { feature, test, .. } = *branch;
        let features = self.samples.size(1).fixed().unwrap_or(i64::MAX);
        ensure!(
            (0..features).contains(&feature),
            Damaged,
            "a tree reads feature {feature}, which its input lacks"
        );
        let mut values: Vec<f64> = branch.values.iter().copied().filter(|x| !x.is_nan()).collect();
        if !self.is_float64 {
            values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
        sort_by(&mut values, f64::total_cmp);
        values.dedup();
        let mut cuts = Vec::new();
        for &value in &values {
            if !matches!(test, Test::LessOrEqual | Test::Greater) {
                cuts.push(value);
            }
            if !matches!(test, Test::Less | Test::GreaterOrEqual) {
                cuts.push(self.above(value));
            }
        }
        let holds_below = match test {
            Test::LessOrEqual | Test::Less => !values.is_empty(),
            _ => test == Test::NotEqual,
        };
        // No number reaches a cut at NaN, so such a cut can lead NaN alone to the other child.
        if cuts.is_empty() {
            cuts.push(f64::NAN);
        }
        let pieces = if holds_below { [yes, no] } else { [no, yes] };
        let holds_for_nan = branch.missing_is_true || test == Test::NotEqual;
        Ok(self.add_cuts(feature, &cuts, pieces, holds_for_nan != holds_below))
    }

    /// A balanced tree over sorted cuts. The lowest piece of the line leads to the first of
    /// `pieces`. NaN takes that too, unless it is to take the second.
    fn add_cuts(
        &mut self,
        feature: i64,
        cuts: &[f64],
        pieces: [Subtree; 2],
        nan_takes_second: bool,
    ) -> Subtree {
        if cuts.is_empty() {
            return pieces[0];
        }
        let middle = (cuts.len() - 1) / 2;
        let cut = cuts[middle];
        let upper_pieces = if middle.is_multiple_of(2) { [pieces[1], pieces[0]] } else { pieces };
        let lower = self.add_cuts(feature, &cuts[..middle], pieces, nan_takes_second);
        let upper = self.add_cuts(feature, &cuts[middle + 1..], upper_pieces, false);
        let (sign, threshold, children) = if nan_takes_second && middle == 0 {
            let mirrored = if cut.is_nan() { f64::NEG_INFINITY } else { self.above(-cut) };
            (-1, mirrored, [upper.place, lower.place])
        } else {
            (1, cut, [lower.place, upper.place])
        };
        let column = *self.column_of.entry((feature, sign)).or_insert(self.features.len());
        if column == self.features.len() {
            self.features.push(feature);
            self.signs.push(sign as f64);
        }
        self.columns.push(column as i32);
        self.thresholds.push(threshold);
        self.children.extend(children);
        Subtree {
            place: self.columns.len() as i32 - 1,
            depth: lower.depth.max(upper.depth) + 1,
            targets: span(lower.targets, upper.targets),
        }
    }

    pub fn tree_count(&self) -> usize {
        self.roots.len()
    }

    /// A boosted tree votes for one target only. Such trees are grouped by it, so that a leaf has
    /// one weight, and not one for each target.
    fn groups(&self) -> Vec<Vec<i32>> {
        let are_single = self.roots.iter().all(|root| root.targets[0] >= root.targets[1]);
        let mut groups = vec![Vec::new(); if are_single { self.target_count } else { 1 }];
        for root in &self.roots {
            groups[if are_single { root.targets[1] } else { 0 }].push(root.place);
        }
        groups
    }

    /// A row for each sample and a column for each target. A target without votes has the neutral
    /// value of `aggregate`.
    pub fn scores(&self, votes: &[Vote], aggregate: Aggregate) -> Result<Val> {
        let dtype = self.samples.dtype();
        let groups = self.groups();
        let length = groups.iter().map(Vec::len).max().unwrap_or(1);
        let mut roots = Tensor::zeros(DType::I32, &[groups.len(), length])?;
        for (row, group) in roots.as_mut_slice::<i32>().chunks_mut(length).zip(&groups) {
            row.fill(self.leaves as i32 - 1);
            row[..group.len()].copy_from_slice(group);
        }
        let width = self.target_count / groups.len();
        let mut weights = Tensor::zeros(DType::F64, &[self.leaves, width])?;
        let slots = weights.as_mut_slice::<f64>();
        slots.fill(neutral(aggregate));
        for vote in votes {
            let slot = &mut slots[vote.leaf * width + vote.target % width];
            *slot = match aggregate {
                Aggregate::Sum => *slot + vote.weight,
                Aggregate::Min => slot.min(vote.weight),
                Aggregate::Max => slot.max(vote.weight),
            };
        }
        let picked = self.samples.gather(1, Val::ints(&self.features));
        let inputs = [
            picked * Val::numbers(&self.signs, dtype),
            Val::constant(roots),
            Val::constant(weights.cast(dtype)?),
            Val::constant(Tensor::vector(&self.columns)),
            Val::numbers(&self.thresholds, dtype),
            Val::constant(Tensor::vector(&self.children)),
        ];
        let depth = self.roots.iter().map(|root| root.depth).max().unwrap_or(0);
        Ok(emit(Op::Forest, attrs!(aggregate = aggregate, depth = depth), &inputs).flatten(1, 2))
    }

    /// Whether any leaf that a sample reaches votes for a target. It is a constant row if that is
    /// the same for all samples, as it is in nearly every file.
    pub fn has_votes(&self, votes: &[Vote]) -> Result<Val> {
        let mut voters = vec![0; self.target_count];
        let mut distinct: Vec<(i64, i64)> =
            votes.iter().map(|vote| (vote.leaf as i64, vote.target as i64)).collect();
        sort(&mut distinct);
        distinct.dedup();
        let mut counts = vec![0; self.leaves - 1];
        for (leaf, target) in distinct {
            voters[target as usize] = 1;
            counts[leaf as usize] += 1;
        }
        let wanted = if self.groups().len() > 1 { 1 } else { voters.iter().sum() };
        if counts.iter().all(|&count| count == wanted) {
            return Ok(Val::ints(&voters).cast(DType::Bool).unsqueeze(0));
        }
        let ones: Vec<Vote> = votes.iter().map(|&vote| Vote { weight: 1.0, ..vote }).collect();
        Ok(self.scores(&ones, Aggregate::Sum)?.greater(0.0))
    }
}

fn span(a: [usize; 2], b: [usize; 2]) -> [usize; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

fn neutral(aggregate: Aggregate) -> f64 {
    match aggregate {
        Aggregate::Sum => 0.0,
        Aggregate::Min => f64::INFINITY,
        Aggregate::Max => f64::NEG_INFINITY,
    }
}
