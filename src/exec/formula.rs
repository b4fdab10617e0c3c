//! Recognises activations that are written out in simpler operators, whatever the order of their
//! factors.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use self::Formula::{Apply, Number, Product, Sum, X};
use super::fuse::Matcher;
use crate::graph::{Op, ValueId};
use crate::kernels::Activation::{self, Erf, Gelu, GeluTanh, HardSwish, Sigmoid, Silu, Tanh};

enum Formula {
    X,
    Number(f64),
    Sum(&'static Formula, &'static Formula),
    /// A coefficient and factors, from any nest of Mul, Div by a constant and Pow.
    Product(f64, &'static [Formula]),
    Apply(Activation, &'static Formula),
}

const HARD_SIGMOID: Activation = Activation::HardSigmoid { slope: 1.0 / 6.0, offset: 0.5 };
const RELU6_OF_SHIFTED: Formula =
    Apply(Activation::Clip { low: 0.0, high: 6.0 }, &Sum(&X, &Number(3.0)));
const TANH_ARGUMENT: Formula =
    Product(FRAC_2_SQRT_PI * FRAC_1_SQRT_2, &[Sum(&X, &Product(0.044715, &[X, X, X]))]);

const FORMULAS: [(Activation, Formula); 6] = [
    (Gelu, Product(0.5, &[X, Sum(&Number(1.0), &Apply(Erf, &Product(FRAC_1_SQRT_2, &[X])))])),
    (GeluTanh, Product(0.5, &[X, Sum(&Number(1.0), &Apply(Tanh, &TANH_ARGUMENT))])),
    (Silu, Product(1.0, &[X, Apply(Sigmoid, &X)])),
    (HardSwish, Product(1.0, &[X, Apply(HARD_SIGMOID, &X)])),
    (HardSwish, Product(1.0 / 6.0, &[X, RELU6_OF_SHIFTED])),
    (HARD_SIGMOID, Product(1.0 / 6.0, &[RELU6_OF_SHIFTED])),
];

/// No formula has its nearest `X` further from its result than this.
const MAX_DEPTH: usize = 4;

/// Models spell these constants to six digits or more.
fn is_close(value: f64, wanted: f64) -> bool {
    (value - wanted).abs() <= 2e-6 * wanted.abs()
}

/// The activation that gives `result`, its argument, and its nodes.
pub fn recognise(matcher: &Matcher, result: ValueId) -> Option<(Activation, ValueId, Vec<usize>)> {
    let mut candidates = vec![result];
    for _ in 0..MAX_DEPTH {
        let producers = candidates.iter().filter_map(|&value| matcher.producer(value));
        let arithmetic =
            producers.filter(|(_, node)| matches!(node.op, Op::Mul | Op::Div | Op::Add | Op::Clip));
        candidates =
            arithmetic.flat_map(|(_, node)| node.inputs.iter().flatten().copied()).collect();
        for &x in
            candidates.iter().filter(|&&x| matcher.graph[x].shape == matcher.graph[result].shape)
        {
            for (activation, formula) in &FORMULAS {
                let mut attempt = Attempt { matcher, x, nodes: Vec::new() };
                if attempt.matches(formula, result) && matcher.is_closed(&mut attempt.nodes) {
                    return Some((*activation, x, attempt.nodes));
                }
            }
        }
    }
    None
}

struct Attempt<'a> {
    matcher: &'a Matcher<'a>,
    x: ValueId,
    nodes: Vec<usize>,
}

impl Attempt<'_> {
    fn matches(&mut self, formula: &Formula, value: ValueId) -> bool {
        let (matcher, before) = (self.matcher, self.nodes.len());
        let found = match (formula, matcher.producer(value)) {
            (X, _) => value == self.x,
            (Number(wanted), _) => {
                matcher.graph[value].number().is_some_and(|number| is_close(number, *wanted))
            }
            (Sum(left, right), Some((index, node))) if node.op == Op::Add => {
                self.nodes.push(index);
                self.matches_all(
                    &[left, right],
                    &mut node.inputs.iter().flatten().copied().collect::<Vec<_>>(),
                )
            }
            (Apply(activation, argument), Some((index, node)))
                if matcher.unary(node) == Some(*activation) =>
            {
                self.nodes.push(index);
                node.input(0).is_some_and(|input| self.matches(argument, input))
            }
            (Product(wanted, formulas), Some(_)) => {
                let mut factors = Vec::new();
                is_close(self.factorise(value, MAX_DEPTH, &mut factors), *wanted)
                    && self.matches_all(&formulas.iter().collect::<Vec<_>>(), &mut factors)
            }
            _ => false,
        };
        if !found {
            self.nodes.truncate(before);
        }
        found
    }

    /// Pairs formulas with values in any order. No value fits two different formulas, so the first
    /// fit is right.
    fn matches_all(&mut self, formulas: &[&Formula], values: &mut Vec<ValueId>) -> bool {
        let mut pair = |formula: &&Formula| {
            let position = values.iter().position(|&value| self.matches(formula, value));
            position.map(|position| values.swap_remove(position)).is_some()
        };
        formulas.iter().all(&mut pair) && values.is_empty()
    }

    /// Collects the factors of `value` that are not numbers, and returns the product of those that
    /// are.
    fn factorise(&mut self, value: ValueId, depth: usize, factors: &mut Vec<ValueId>) -> f64 {
        let graph = self.matcher.graph;
        if let Some(number) = graph[value].number() {
            return number;
        }
        if let Some((index, node)) =
            self.matcher.producer(value).filter(|_| value != self.x && depth > 0)
            && let [Some(left), Some(right)] = node.inputs[..]
        {
            let (parts, divisor) = match (node.op, graph[right].number()) {
                (Op::Mul, _) => (vec![left, right], 1.0),
                (Op::Div, Some(divisor)) => (vec![left], divisor),
                (Op::Pow, Some(power @ (2.0 | 3.0))) => (vec![left; power as usize], 1.0),
                _ => (Vec::new(), 1.0),
            };
            if !parts.is_empty() {
                self.nodes.push(index);
                return parts
                    .into_iter()
                    .map(|part| self.factorise(part, depth - 1, factors))
                    .product::<f64>()
                    / divisor;
            }
        }
        factors.push(value);
        1.0
    }
}
