//! What an exported graph assumes of its inputs' sizes. With other sizes, the model would have
//! taken another path, so the graph may give a wrong result.

mod function;
mod pruning;
mod text;

use self::function::Function;
pub use self::pruning::{Linear, Pruner};
use super::{Formula, Graph, ValueId};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// An expression in Python's arithmetic. Inputs go by their position in the graph.
#[derive(Clone, PartialEq)]
pub enum Term {
    Integer(i64),
    Float(f64),
    Axis {
        input: usize,
        axis: usize,
    },
    /// The only element of an input.
    Value {
        input: usize,
    },
    /// One of PyTorch's own symbols. A run cannot evaluate it.
    Named(String),
    Call(Function, Vec<Term>),
}

impl Term {
    /// `None` if the text has a function that we lack, or a symbol that `leaf` does not know.
    pub fn parse(text: &str, leaf: &dyn Fn(&str) -> Option<Term>) -> Option<Term> {
        Term::of(&Formula::parse(text)?, leaf)
    }

    fn of(formula: &Formula, leaf: &dyn Fn(&str) -> Option<Term>) -> Option<Term> {
        match formula {
            Formula::Integer(value) => Some(Term::Integer(*value)),
            Formula::Float(value) => Some(Term::Float(*value)),
            Formula::Symbol("True") => Some(Term::Integer(1)),
            Formula::Symbol("False") => Some(Term::Integer(0)),
            Formula::Symbol(name) => leaf(name),
            Formula::Call(name, arguments) => {
                let function = Function::named(name)?;
                let terms = arguments.iter().map(|argument| Term::of(argument, leaf));
                let terms: Vec<Term> = terms.collect::<Option<_>>()?;
                if let Function::Add | Function::Mul = function {
                    return terms.into_iter().reduce(|a, b| Term::call(function, vec![a, b]));
                }
                function.takes(terms.len()).then(|| Term::call(function, terms))
            }
        }
    }

    /// Puts the call in the form that people would write, which also lets equal conditions be
    /// found.
    fn call(function: Function, terms: Vec<Term>) -> Term {
        use Function::*;
        use Term::{Axis, Call, Integer};
        let with = |function, term: &Term, number| {
            Term::call(function, vec![term.clone(), Integer(number)])
        };
        match (function, terms.as_slice()) {
            (Sub, [Integer(0), Integer(number)]) => Integer(number.saturating_neg()),
            (Sub, [Integer(0), Term::Float(number)]) => Term::Float(-number),
            (Add, [Integer(number), term]) if !matches!(term, Integer(_)) => {
                with(Add, term, *number)
            }
            (Add, [term, Integer(number @ ..0)]) => with(Sub, term, number.saturating_neg()),
            (Greater, [term @ Axis { .. }, Integer(bound)]) => {
                with(AtLeast, term, bound.saturating_add(1))
            }
            (Less, [term @ Axis { .. }, Integer(bound)]) => {
                with(AtMost, term, bound.saturating_sub(1))
            }
            (AtLeast, [Call(Sub, parts), Integer(0)]) => Term::call(AtLeast, parts.clone()),
            _ => Call(function, terms),
        }
    }

    pub fn at_least(self, bound: i64) -> Term {
        Term::call(Function::AtLeast, vec![self, Term::Integer(bound)])
    }

    pub fn at_most(self, bound: i64) -> Term {
        Term::call(Function::AtMost, vec![self, Term::Integer(bound)])
    }

    pub fn equal_to(self, other: Term) -> Term {
        Term::call(Function::Equal, vec![self, other])
    }

    /// `self * scale + shift`
    pub fn scaled(self, scale: i64, shift: i64) -> Term {
        self.with(Function::Mul, scale, 1).with(Function::Add, shift, 0)
    }

    /// The reverse of `scaled`, and the condition that it leaves no remainder.
    pub fn unscaled(self, scale: i64, shift: i64) -> (Term, Option<Term>) {
        let multiple = self.with(Function::Add, shift.saturating_neg(), 0);
        let is_whole = multiple.clone().with(Function::Mod, scale, 1).equal_to(Term::Integer(0));
        (multiple.with(Function::FloorDiv, scale, 1), (scale != 1).then_some(is_whole))
    }

    fn with(self, function: Function, number: i64, neutral: i64) -> Term {
        if number == neutral {
            self
        } else {
            Term::call(function, vec![self, Term::Integer(number)])
        }
    }

    /// Whether this is one of the guards that PyTorch adds for a slice of this size. A model's own
    /// `size > 0` is none of them.
    pub fn is_about_0_or_1(&self, size: &Term) -> bool {
        use Function::*;
        use Term::{Call, Integer};
        let Call(function, sides) = self else { return false };
        match (function, &sides[..]) {
            (Equal | Unequal | Greater, [own, Integer(1)])
            | (Less | AtLeast, [own, Integer(2)]) => own == size,
            (Unequal | Less, [Call(Mul, factors), Integer(0)]) => factors.last() == Some(size),
            _ => false,
        }
    }

    /// Truth is 1 or 0. Sizes are far below 2^53, so float64 is exact for them.
    pub fn evaluate(&self, leaf: &dyn Fn(&Term) -> Option<i64>) -> Option<f64> {
        match self {
            Term::Integer(value) => Some(*value as f64),
            Term::Float(value) => Some(*value),
            Term::Call(function, terms) => {
                let values = terms.iter().map(|term| term.evaluate(leaf));
                Some(function.apply(&values.collect::<Option<Vec<_>>>()?))
            }
            _ => leaf(self).map(|value| value as f64),
        }
    }

    /// Lists the axes and values that it speaks of, each once.
    fn add_leaves<'a>(&'a self, leaves: &mut Vec<&'a Term>) {
        match self {
            Term::Call(_, terms) => terms.iter().for_each(|term| term.add_leaves(leaves)),
            Term::Axis { .. } | Term::Value { .. } | Term::Named(_) if !leaves.contains(&self) => {
                leaves.push(self)
            }
            _ => {}
        }
    }
}

#[derive(Clone)]
pub struct Condition {
    pub term: Term,
    /// Whether it only repeats a range that the author of the export declared.
    pub is_range: bool,
}

impl Condition {
    /// Gives whether the known `leaf` values were enough to decide it.
    fn check(&self, names: &[&str], leaf: &dyn Fn(&Term) -> Option<i64>) -> Result<bool> {
        let truth = self.term.evaluate(leaf);
        let actual = || {
            let mut leaves = Vec::new();
            self.term.add_leaves(&mut leaves);
            let state = |own: &&Term| format!("{} is {}", own.words(names), leaf(own).unwrap_or(0));
            leaves.iter().map(state).collect::<Vec<_>>().join(" and ")
        };
        ensure!(
            truth != Some(0.0),
            InvalidInput,
            "the export assumes that {}, but {}. Give sizes that meet this, or export the model \
             again with an example of these sizes",
            self.term.words(names),
            actual()
        );
        Ok(truth.is_some())
    }

    /// `tensors` has one for each input of the graph.
    pub fn check_run(&self, names: &[&str], tensors: &[Tensor]) -> Result<()> {
        let leaf = |term: &Term| match *term {
            Term::Axis { input, axis } => Some(*tensors.get(input)?.dims().get(axis)? as i64),
            Term::Value { input } => {
                let tensor = tensors.get(input)?;
                (tensor.len() == 1 && tensor.dtype().is_integer()).then(|| tensor.to_i64s()[0])
            }
            _ => None,
        };
        self.check(names, &leaf).map(drop)
    }
}

impl Graph {
    pub fn input_names(&self) -> Vec<&str> {
        self.inputs.iter().map(|input| input.name.as_str()).collect()
    }

    pub fn conditions_in_words(&self) -> Vec<String> {
        let names = self.input_names();
        self.conditions.iter().map(|condition| condition.term.words(&names)).collect()
    }

    /// Checks the conditions on fixed sizes, and keeps the others.
    pub fn settle_conditions(&mut self) -> Result<()> {
        self.conditions = self.open_conditions(&self.conditions, &self.body.inputs)?;
        Ok(())
    }

    /// A graph that is still being built does not list its `inputs` yet.
    pub fn open_conditions(
        &self,
        conditions: &[Condition],
        inputs: &[ValueId],
    ) -> Result<Vec<Condition>> {
        let leaf = |term: &Term| match *term {
            Term::Axis { input, axis } => self[*inputs.get(input)?].shape.get(axis)?.fixed(),
            _ => None,
        };
        let names = self.input_names();
        let mut open = Vec::new();
        for condition in conditions {
            if !condition.check(&names, &leaf)? {
                open.push(condition.clone());
            }
        }
        Ok(open)
    }
}
