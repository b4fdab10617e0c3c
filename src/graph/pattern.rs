//! Patterns that read like their formulas, such as `X * sigmoid(X)`, and the search for them.
//!
//! Sums match in either order. So do products, however a model nests its Mul, its Div by a number
//! and its Pow by 2 or 3.

use std::ops::{Add, Div, Mul, Sub};

use super::{Graph, Node, Op, ValueId};

/// No product in a pattern is spelt with more levels of nodes than this.
const MAX_PRODUCT_DEPTH: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// Any value, and the same one wherever the variable stands.
    Variable(u8),
    /// A constant with this one element.
    Number(f64),
    Call(Op, Vec<Pattern>),
    /// A coefficient and factors. A coefficient of `None` is any, and ends up in `Match::scale`.
    Product(Option<f64>, Vec<Pattern>),
    /// Each of these is tried, in order.
    Either(Vec<Pattern>),
    /// A value that matches both. With a variable first, this names a part of a formula.
    Both(Box<[Pattern; 2]>),
}

pub fn call<const N: usize>(op: Op, inputs: [Pattern; N]) -> Pattern {
    Pattern::Call(op, inputs.into())
}

pub fn either<const N: usize>(choices: [Pattern; N]) -> Pattern {
    Pattern::Either(choices.into())
}

/// `x` times any numbers, or `x` alone.
pub fn scaled(x: Pattern) -> Pattern {
    Pattern::Product(None, vec![x])
}

impl Pattern {
    /// Lets `variable` stand for the value that this matches.
    pub fn named(self, variable: Pattern) -> Pattern {
        Pattern::Both(Box::new([variable, self]))
    }

    fn into_factors(self) -> (f64, Vec<Pattern>) {
        match self {
            Pattern::Number(number) => (number, Vec::new()),
            Pattern::Product(Some(coefficient), factors) => (coefficient, factors),
            other => (1.0, vec![other]),
        }
    }
}

impl From<f64> for Pattern {
    fn from(number: f64) -> Pattern {
        Pattern::Number(number)
    }
}

impl<T: Into<Pattern>> Add<T> for Pattern {
    type Output = Pattern;

    fn add(self, other: T) -> Pattern {
        call(Op::Add, [self, other.into()])
    }
}

impl<T: Into<Pattern>> Sub<T> for Pattern {
    type Output = Pattern;

    fn sub(self, other: T) -> Pattern {
        call(Op::Sub, [self, other.into()])
    }
}

impl<T: Into<Pattern>> Mul<T> for Pattern {
    type Output = Pattern;

    fn mul(self, other: T) -> Pattern {
        let (coefficient, mut factors) = self.into_factors();
        let (other_coefficient, others) = other.into().into_factors();
        factors.extend(others);
        Pattern::Product(Some(coefficient * other_coefficient), factors)
    }
}

impl<T: Into<Pattern>> Div<T> for Pattern {
    type Output = Pattern;

    fn div(self, other: T) -> Pattern {
        match other.into() {
            Pattern::Number(divisor) => self.mul(divisor.recip()),
            divisor => call(Op::Div, [self, divisor]),
        }
    }
}

/// One way in which a pattern matches.
#[derive(Clone)]
pub struct Match<'a> {
    values: Vec<(u8, ValueId)>,
    /// The nodes that the pattern covers. The first gives its result.
    pub nodes: Vec<&'a Node>,
    /// The product of the numbers that `scaled` has taken in.
    pub scale: f64,
}

impl<'a> Match<'a> {
    /// The value of a variable, unless it stands only in a choice that was not taken.
    pub fn get(&self, variable: Pattern) -> Option<ValueId> {
        let is_wanted = |bound: &&(u8, ValueId)| variable == Pattern::Variable(bound.0);
        self.values.iter().find(is_wanted).map(|bound| bound.1)
    }

    fn with(&self, nodes: &[&'a Node]) -> Match<'a> {
        let mut next = self.clone();
        for &node in nodes {
            if !next.nodes.iter().any(|&known| std::ptr::eq(known, node)) {
                next.nodes.push(node);
            }
        }
        next
    }
}

/// One way to read a value as a product.
#[derive(Clone)]
struct Factors<'a> {
    coefficient: f64,
    values: Vec<ValueId>,
    nodes: Vec<&'a Node>,
}

/// Models spell their constants to six digits or more.
fn is_close(value: f64, wanted: f64) -> bool {
    value == wanted || (wanted.is_finite() && (value - wanted).abs() <= 2e-6 * wanted.abs())
}

/// A graph with what it takes to walk it backwards.
pub struct Matcher<'a> {
    pub graph: &'a Graph,
    producers: Vec<Option<&'a Node>>,
    use_counts: Vec<u32>,
}

impl<'a> Matcher<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut producers = vec![None; graph.values.len()];
        graph.body.for_each_node(&mut |node| {
            node.outputs.iter().for_each(|output| producers[output.index()] = Some(node));
        });
        Matcher { graph, producers, use_counts: graph.use_counts() }
    }

    pub fn producer(&self, value: ValueId) -> Option<&'a Node> {
        self.producers[value.index()]
    }

    /// The node that gives `value`, if it is an `op`.
    pub fn made_by(&self, op: Op, value: ValueId) -> Option<&'a Node> {
        self.producer(value).filter(|node| node.op == op)
    }

    pub fn use_count(&self, value: ValueId) -> usize {
        self.use_counts[value.index()] as usize
    }

    /// The ways in which `value` matches, such that nothing else needs a value inside the pattern.
    pub fn matches(&self, pattern: &Pattern, value: ValueId) -> impl Iterator<Item = Match<'a>> {
        self.shared_matches(pattern, value).into_iter().filter(|found| self.is_closed(&found.nodes))
    }

    /// As `matches`, for a pattern whose inner values may have other uses.
    pub fn shared_matches(&self, pattern: &Pattern, value: ValueId) -> Vec<Match<'a>> {
        self.solve(pattern, value, &Match { values: Vec::new(), nodes: Vec::new(), scale: 1.0 })
    }

    /// Whether only the first of `nodes` gives a value that is used elsewhere.
    fn is_closed(&self, nodes: &[&Node]) -> bool {
        let inputs = || nodes.iter().flat_map(|node| node.inputs.iter().flatten());
        let mut inner = nodes.iter().skip(1).flat_map(|node| &node.outputs);
        inner.all(|&value| {
            inputs().filter(|&&input| input == value).count() == self.use_count(value)
        })
    }

    fn solve(&self, pattern: &Pattern, value: ValueId, known: &Match<'a>) -> Vec<Match<'a>> {
        let only_if = |holds: bool| if holds { vec![known.clone()] } else { Vec::new() };
        match pattern {
            &Pattern::Variable(number) => match known.get(Pattern::Variable(number)) {
                Some(bound) => only_if(bound == value),
                None => {
                    let values = [&known.values[..], &[(number, value)]].concat();
                    vec![Match { values, ..known.clone() }]
                }
            },
            &Pattern::Number(wanted) => {
                only_if(self.graph[value].number().is_some_and(|number| is_close(number, wanted)))
            }
            Pattern::Either(choices) => {
                choices.iter().flat_map(|choice| self.solve(choice, value, known)).collect()
            }
            Pattern::Both(both) => self.solve_each(&both[..], &[value; 2], false, known),
            Pattern::Call(op, patterns) => {
                let Some(node) = self.made_by(*op, value) else { return Vec::new() };
                let inputs: Vec<ValueId> = node.inputs.iter().map_while(|&input| input).collect();
                if inputs.len() != patterns.len() || inputs.len() != node.inputs.len() {
                    return Vec::new();
                }
                self.solve_each(
                    patterns,
                    &inputs,
                    matches!(op, Op::Add | Op::Mul),
                    &known.with(&[node]),
                )
            }
            Pattern::Product(wanted, patterns) => {
                let mut all = Vec::new();
                for factors in self.factorise(value, MAX_PRODUCT_DEPTH, patterns.len()) {
                    let fits = wanted.is_none_or(|wanted| is_close(factors.coefficient, wanted));
                    if fits && factors.values.len() == patterns.len() {
                        let mut next = known.with(&factors.nodes);
                        next.scale *= if wanted.is_none() { factors.coefficient } else { 1.0 };
                        all.extend(self.solve_each(patterns, &factors.values, true, &next));
                    }
                }
                all
            }
        }
    }

    /// Pairs patterns with as many values, in any order if they `commute`.
    fn solve_each(
        &self,
        patterns: &[Pattern],
        values: &[ValueId],
        commute: bool,
        known: &Match<'a>,
    ) -> Vec<Match<'a>> {
        let Some((first, others)) = patterns.split_first() else { return vec![known.clone()] };
        let mut all = Vec::new();
        for position in 0..if commute { values.len() } else { 1 } {
            if values[..position].contains(&values[position]) {
                continue;
            }
            for found in self.solve(first, values[position], known) {
                let rest = [&values[..position], &values[position + 1..]].concat();
                all.extend(self.solve_each(others, &rest, commute, &found));
            }
        }
        all
    }

    /// The ways to read `value` as a number times at most `most` factors, the deepest first.
    fn factorise(&self, value: ValueId, depth: usize, most: usize) -> Vec<Factors<'a>> {
        let alone = |coefficient, values| Factors { coefficient, values, nodes: Vec::new() };
        if let Some(number) = self.graph[value].number() {
            return vec![alone(number, Vec::new())];
        }
        let mut all = Vec::new();
        if let Some(node) = self.producer(value).filter(|_| depth > 0)
            && let [Some(left), Some(right)] = node.inputs[..]
            && let Some((coefficient, parts)) = match (node.op, self.graph[right].number()) {
                (Op::Mul, _) => Some((1.0, vec![left, right])),
                (Op::Div, Some(divisor)) => Some((divisor.recip(), vec![left])),
                (Op::Pow, Some(power @ (2.0 | 3.0))) => Some((1.0, vec![left; power as usize])),
                _ => None,
            }
        {
            all.push(Factors { nodes: vec![node], ..alone(coefficient, Vec::new()) });
            for part in parts {
                let ways = self.factorise(part, depth - 1, most);
                let joined = all.iter().flat_map(|own| ways.iter().map(|way| own.times(way)));
                all = joined.filter(|factors| factors.values.len() <= most).collect();
            }
        }
        all.push(alone(1.0, vec![value]));
        all
    }
}

impl Factors<'_> {
    fn times(&self, other: &Self) -> Self {
        Factors {
            coefficient: self.coefficient * other.coefficient,
            values: [&self.values[..], &other.values].concat(),
            nodes: [&self.nodes[..], &other.nodes].concat(),
        }
    }
}
