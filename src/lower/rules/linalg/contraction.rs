//! Products that sum over named axes. Each pair of operands becomes one MatMul.

use super::matrix::Matrix;
use crate::lower::rules::prelude::*;
use crate::sorting::sort;

/// Letters stand for themselves. The axes of an ellipsis count down from -1, starting with its
/// last.
type Label = i64;

#[derive(Clone)]
struct Term {
    values: Matrix,
    labels: Vec<Label>,
}

fn pick(labels: &[Label], keeps: &dyn Fn(&Label) -> bool) -> Vec<Label> {
    labels.iter().copied().filter(keeps).collect()
}

impl Term {
    /// Takes the diagonal where a label repeats.
    fn new(values: Parts, labels: Vec<Label>) -> Term {
        let repeat = (0..labels.len())
            .find_map(|at| Some((labels[..at].iter().position(|&label| label == labels[at])?, at)));
        let Some((first, second)) = repeat else { return Term { values: Matrix(values), labels } };
        let pair =
            Matrix(values).map(&|x| x.move_axis(second as i64, -1).move_axis(first as i64, -2));
        let others = (0..labels.len()).filter(|&at| at != first && at != second);
        Term::new(pair.diagonal().0, others.chain([first]).map(|at| labels[at]).collect())
    }

    fn has(&self, label: &Label) -> bool {
        self.labels.contains(label)
    }

    fn axes(&self, labels: &[Label]) -> Vec<i64> {
        labels
            .iter()
            .filter_map(|label| self.labels.iter().position(|own| own == label))
            .map(|axis| axis as i64)
            .collect()
    }

    fn sizes(&self, labels: &[Label]) -> Vec<Dim> {
        self.axes(labels).into_iter().map(|axis| self.values.size(axis)).collect()
    }

    fn summed_over(&self, drops: &dyn Fn(&Label) -> bool) -> Term {
        let axes = self.axes(&pick(&self.labels, drops));
        let is_single = axes.iter().all(|&axis| self.values.size(axis) == 1);
        let values = self
            .values
            .map(&|x| if is_single { x.squeeze_axes(&axes) } else { x.sum(&axes, false) });
        Term { values, labels: pick(&self.labels, &|label| !drops(label)) }
    }

    /// In the order of `labels`, with a size of 1 for each that it lacks.
    fn arranged(&self, labels: &[Label]) -> Matrix {
        let lacking: Vec<i64> =
            (0..).zip(labels).filter(|(_, label)| !self.has(label)).map(|(axis, _)| axis).collect();
        self.values.map(&|x| x.permute(&self.axes(labels)).unsqueeze_axes(&lacking))
    }

    /// The product, summed over the labels that are not `needed`.
    fn times(&self, other: &Term, needed: &[Label]) -> Term {
        // A size of 1 broadcasts, so it is as if the label were not there.
        let is_own = |term: &Term, other: &Term, label: &Label| {
            !needed.contains(label)
                && (!other.has(label)
                    || [term, other].iter().any(|term| term.sizes(&[*label]) == [1]))
        };
        let a = self.summed_over(&|label| is_own(self, other, label));
        let b = other.summed_over(&|label| is_own(other, self, label));
        let batch = pick(&a.labels, &|label| b.has(label) && needed.contains(label));
        let inner = pick(&a.labels, &|label| !needed.contains(label));
        let rows = pick(&a.labels, &|label| !b.has(label));
        let columns = pick(&b.labels, &|label| !a.has(label));
        let labels = [&batch[..], &rows, &columns].concat();
        if inner.is_empty() {
            return Term { values: a.arranged(&labels) * b.arranged(&labels), labels };
        }
        let stack = |term: &Term, rows: &[Label], columns: &[Label]| {
            let shape = [
                term.sizes(&batch),
                vec![Dim::product(&term.sizes(rows)), Dim::product(&term.sizes(columns))],
            ]
            .concat();
            term.arranged(&[&batch, rows, columns].concat()).map(&|x| x.reshape(&shape))
        };
        let product = stack(&a, &rows, &inner).times(stack(&b, &inner, &columns));
        let shape = [product.batch(), a.sizes(&rows), b.sizes(&columns)].concat();
        Term { values: product.map(&|x| x.reshape(&shape)), labels }
    }
}

/// `path` holds pairs of positions in the list of terms, to whose end each product goes. Without
/// one, it goes from the left.
fn contract(mut terms: Vec<Term>, result: &[Label], path: &[i64]) -> Result<Parts> {
    let mut pairs = path
        .chunks_exact(2)
        .map(|pair| (pair[0].min(pair[1]) as usize, pair[0].max(pair[1]) as usize));
    while terms.len() > 1 {
        let (first, second) = pairs.next().unwrap_or((0, 1));
        ensure!(
            first < second && second < terms.len(),
            InvalidInput,
            "the path {path:?} does not fit the operands"
        );
        let b = terms.remove(second);
        let a = terms.remove(first);
        let needed: Vec<Label> =
            terms.iter().flat_map(|term| &term.labels).chain(result).copied().collect();
        terms.insert(if path.is_empty() { 0 } else { terms.len() }, a.times(&b, &needed));
    }
    let Some(last) = terms.pop() else { bail!(InvalidInput, "there is no operand") };
    Ok(last.summed_over(&|label| !result.contains(label)).arranged(result).0)
}

fn labels_of(subscripts: &str, ellipsis_rank: i64) -> Vec<Label> {
    let letters = |text: &str| text.bytes().map(Label::from).collect::<Vec<_>>();
    match subscripts.split_once("...") {
        Some((before, after)) => {
            [letters(before), (-ellipsis_rank.max(0)..0).collect(), letters(after)].concat()
        }
        None => letters(subscripts),
    }
}

rules!(
    #[lowers("aten::einsum.default")]
    #[with(Same)]
    pub fn einsum(equation: Text, tensors: Vec<Parts>, path: Vec<i64>) -> Result<Parts> {
        let equation = equation.replace(' ', "");
        let (given, wanted) = equation
            .split_once("->")
            .map_or((&*equation, None), |(given, wanted)| (given, Some(wanted)));
        let subscripts = given.split(',').zip(&tensors);
        let lists: Vec<Vec<Label>> = subscripts
            .map(|(text, x)| labels_of(text, x.re.rank() + 3 - text.len() as i64))
            .collect();
        let fits = given.split(',').count() == tensors.len()
            && lists.iter().zip(&tensors).all(|(labels, x)| labels.len() as i64 == x.re.rank());
        ensure!(fits, InvalidInput, "the equation {equation:?} does not fit the operands");
        let mut all = lists.concat();
        sort(&mut all);
        let result = match wanted {
            Some(wanted) => labels_of(wanted, all.first().map_or(0, |&least| -least)),
            None => all
                .chunk_by(|a, b| a == b)
                .filter(|run| run.len() == 1 || run[0] < 0)
                .map(|run| run[0])
                .collect(),
        };
        contract(
            tensors.into_iter().zip(lists).map(|(x, labels)| Term::new(x, labels)).collect(),
            &result,
            &path,
        )
    }

    #[lowers("aten::tensordot")]
    #[with(Same)]
    fn tensordot(a: Parts, b: Parts, dims_self: Vec<Axis>, dims_other: Vec<i64>) -> Result<Parts> {
        let partner = |axis| {
            dims_other
                .iter()
                .zip(&dims_self)
                .find(|(other, _)| b.re.axis(**other) == axis)
                .map(|pair| *pair.1)
        };
        let labels: Vec<Label> =
            (0..b.re.rank()).map(|axis| partner(axis).unwrap_or(a.re.rank() + axis)).collect();
        let result =
            pick(&[a.re.all_axes(), labels.clone()].concat(), &|label| !dims_self.contains(label));
        contract(vec![Term::new(a, a.re.all_axes()), Term::new(b, labels)], &result, &[])
    }

    #[lowers("aten::inner")]
    #[with(Same)]
    fn inner(a: Parts, b: Parts) -> Result<Parts> {
        if a.re.rank().min(b.re.rank()) == 0 {
            Ok((Matrix(a) * Matrix(b)).0)
        } else {
            tensordot(a, b, vec![a.re.rank() - 1], vec![-1])
        }
    }

    #[lowers("aten::bilinear")]
    #[with(Same)]
    fn bilinear(a: Val, b: Val, weight: Val, bias: Option<Val>) -> Result<Val> {
        let product = einsum(
            "...i,oij,...j->...o".into(),
            vec![a.into(), weight.into(), b.into()],
            Vec::new(),
        )?
        .re;
        Ok(bias.map_or(product, |bias| product + bias))
    }

    #[lowers("aten::_trilinear")]
    #[with(Same)]
    fn trilinear(
        a: Val,
        b: Val,
        c: Val,
        expand1: Vec<i64>,
        expand2: Vec<i64>,
        expand3: Vec<i64>,
        sumdim: Vec<i64>,
        _unroll_dim: i64,
    ) -> Result<Parts> {
        let rank = (a.rank() + expand1.len() as i64).max(1);
        let without = |axes: &[i64]| {
            (0..rank)
                .filter(|&label| axes.iter().all(|axis| axis.rem_euclid(rank) != label))
                .collect::<Vec<_>>()
        };
        let terms = [(a, expand1), (b, expand2), (c, expand3)]
            .map(|(x, lacking)| Term::new(x.into(), without(&lacking)));
        contract(terms.into(), &without(&sumdim), &[])
    }
);
