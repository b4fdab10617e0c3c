//! Finds the guards that only say that some size is not 0 or 1.
//!
//! PyTorch adds these wherever it asks whether a tensor is empty, contiguous or broadcast. They come
//! in many forms, such as `batch * length != length`. What they share is that they follow from
//! every tensor of the graph having sizes of at least 2, so that is what we try to prove.

use rustc_hash::FxHashMap;

use super::Function::*;
use super::Term::{self, Call, Integer};
use crate::graph::{Dim, Factor, Function as DimFunction, Symbol};

/// The name of a symbol that stands for a float rounded to an integer starts with this.
const ROUNDED: &str = "rounded ";

pub struct Leniency<'a> {
    /// It gives the size that an axis or a value stands for.
    leaf: &'a dyn Fn(&Term) -> Option<Dim>,
    /// Each size of a tensor that is `scale * factor + shift`, by its factor.
    sizes: FxHashMap<Factor, Vec<(i64, i64)>>,
    /// The sizes that have several variable terms.
    sums: Vec<Dim>,
    /// Whether some tensor has a size that is a rounded float, as after `interpolate`.
    has_rounded_sizes: bool,
}

/// What a proof may assume of the sizes of tensors.
#[derive(Clone, Copy, PartialEq)]
enum Premise {
    Nothing,
    NoneNegative,
    AllFromTwo,
}

fn unknown(name: String, min: Option<i64>) -> Dim {
    Dim::symbol(Symbol { name, min, max: None, hint: None })
}

impl<'a> Leniency<'a> {
    /// `sizes` are those of all tensors in the graph.
    pub fn new(
        leaf: &'a dyn Fn(&Term) -> Option<Dim>,
        sizes: &[Dim],
        has_rounded_sizes: bool,
    ) -> Self {
        let mut own =
            Leniency { leaf, sizes: FxHashMap::default(), sums: Vec::new(), has_rounded_sizes };
        for &size in sizes {
            let terms = size.terms();
            let shift = terms.iter().find(|term| term.0.is_empty()).map_or(0, |term| term.1);
            match &*(size - shift).terms() {
                [(factors, scale @ 1..)] if factors.len() == 1 => {
                    own.sizes.entry(factors[0].clone()).or_default().push((*scale, shift))
                }
                // A remainder is such a difference too, and models do branch on those.
                [_, _, ..] if terms.iter().all(|term| term.0.iter().all(is_symbol)) => {
                    own.sums.push(size)
                }
                _ => {}
            }
        }
        own
    }

    /// What is left to check of a guard.
    pub fn enforced(&self, guard: Term) -> Option<Term> {
        let holds = |premise| self.proves(&guard, premise);
        // A bound such as `length >= 18` is a branch of the model, even if `length - 16` is a size.
        let is_a_bound = match &guard {
            Call(AtLeast | Greater, sides) => matches!(sides[1], Integer(3..)),
            _ => false,
        };
        if holds(Premise::Nothing) {
            return None;
        }
        if is_a_bound || holds(Premise::NoneNegative) || !holds(Premise::AllFromTwo) {
            return Some(guard);
        }
        // Such a size must still not be negative.
        let Call(AtLeast | Greater, sides) = guard else { return None };
        let [size, Integer(0..=2)] = &sides[..] else { return None };
        Some(size.clone().at_least(0)).filter(|weaker| !self.proves(weaker, Premise::Nothing))
    }

    fn proves(&self, term: &Term, premise: Premise) -> bool {
        let Call(function, terms) = term else { return false };
        let exceeds = |a: &Term, b: &Term, gap: i64| {
            let difference = self.size(a).zip(self.size(b)).map(|(a, b)| a - b - gap);
            difference.is_some_and(|difference| self.is_not_negative(difference, premise))
        };
        match (function, terms.as_slice()) {
            (And, _) => terms.iter().all(|term| self.proves(term, premise)),
            (Or, _) => terms.iter().any(|term| self.proves(term, premise)),
            (Equal, [a, b]) => exceeds(a, b, 0) && exceeds(b, a, 0),
            (Unequal, [a, b]) => exceeds(a, b, 1) || exceeds(b, a, 1),
            (Greater, [a, b]) | (Less, [b, a]) => exceeds(a, b, 1),
            (AtLeast, [a, b]) | (AtMost, [b, a]) => exceeds(a, b, 0),
            _ => false,
        }
    }

    fn is_not_negative(&self, value: Dim, premise: Premise) -> bool {
        let is_plain =
            |value| self.counted_from_bounds(value, premise).is_at_least(0) == Some(true);
        let follows_from = |&size: &Dim| is_plain(value - size + 2);
        is_plain(value) || (premise == Premise::AllFromTwo && self.sums.iter().any(follows_from))
    }

    /// An integer term in the algebra of sizes.
    fn size(&self, term: &Term) -> Option<Dim> {
        let (function, terms) = match term {
            Integer(value) => return Some(Dim::Fixed(*value)),
            Call(Floor | Ceil | Trunc | Round, _) => {
                return Some(unknown(format!("{ROUNDED}{}", term.python(&[])), None));
            }
            Call(function, terms) => (function, terms),
            _ => return (self.leaf)(term),
        };
        let sizes: Vec<Dim> = terms.iter().map(|term| self.size(term)).collect::<Option<_>>()?;
        match (function, sizes.as_slice()) {
            (Add, &[a, b]) => Some(a + b),
            (Sub, &[a, b]) => Some(a - b),
            (Mul, &[a, b]) => Some(a * b),
            (FloorDiv, &[a, b]) => Some(a.floor_div(b)),
            (Mod, &[a, b]) => Some(a.modulo(b)),
            (Pow, &[base, Dim::Fixed(count @ 0..=16)]) => {
                Some(Dim::product(&vec![base; count as usize]))
            }
            (Min, _) => sizes.into_iter().reduce(Dim::at_most),
            (Max, _) => sizes.into_iter().reduce(Dim::at_least),
            _ => None,
        }
    }

    /// Writes each factor as its least value plus an unknown from 0 up. The sign of the result then
    /// shows in its coefficients.
    fn counted_from_bounds(&self, value: Dim, premise: Premise) -> Dim {
        let product = |(factors, coefficient): &(Vec<Factor>, i64)| {
            let factors = factors.iter().map(|factor| self.factor(factor, premise));
            factors.fold(Dim::Fixed(*coefficient), |product, factor| product * factor)
        };
        value.terms().iter().map(product).fold(Dim::Fixed(0), |sum, term| sum + term)
    }

    fn factor(&self, factor: &Factor, premise: Premise) -> Dim {
        let counted = |value| self.counted_from_bounds(value, premise);
        let own = Dim::of(factor.clone());
        let implied = match *factor {
            Factor::Symbol(ref symbol) => symbol.min.map(|min| min.min(0)),
            Factor::Call(DimFunction::FloorDiv, dividend, Dim::Fixed(divisor @ 1..)) => {
                least_value(counted(dividend)).map(|least| least.div_euclid(divisor))
            }
            Factor::Call(DimFunction::FloorDiv, dividend, divisor) => {
                let [dividend, divisor] = [dividend, divisor].map(counted);
                let is_not_negative = dividend.is_at_least(0) == Some(true);
                if is_not_negative && dividend.is_at_least(divisor) == Some(false) {
                    return Dim::Fixed(0);
                }
                (is_not_negative && divisor.is_at_least(0) == Some(true)).then_some(0)
            }
            Factor::Call(function, a, b) => {
                let result = function.apply(counted(a), counted(b));
                match least_value(result) {
                    None if self.assumed(factor, premise).is_some() => None,
                    _ => return result,
                }
            }
            Factor::Opaque => return own,
        };
        match implied.max(self.assumed(factor, premise)) {
            Some(least) => unknown(format!("above the least {own}"), Some(0)) + least,
            None => own,
        }
    }

    /// The least value of a factor under the premise.
    fn assumed(&self, factor: &Factor, premise: Premise) -> Option<i64> {
        let is_rounded =
            matches!(factor, Factor::Symbol(symbol) if symbol.name.starts_with(ROUNDED));
        let forms = match is_rounded && self.has_rounded_sizes {
            true => &[(1, 0)],
            false => self.sizes.get(factor)?.as_slice(),
        };
        let least_factor = |&(scale, shift): &(i64, i64)| {
            let least_size = match premise {
                Premise::Nothing => return None,
                Premise::NoneNegative => 0,
                Premise::AllFromTwo => 2,
            };
            Some(shift.saturating_sub(least_size).div_euclid(scale).saturating_neg())
        };
        forms.iter().filter_map(least_factor).max()
    }
}

fn is_symbol(factor: &Factor) -> bool {
    matches!(factor, Factor::Symbol(_))
}

/// The constant term, if the others are products of unknowns from 0 up.
fn least_value(value: Dim) -> Option<i64> {
    let terms = value.terms();
    let constant = terms.iter().find(|term| term.0.is_empty()).map_or(0, |term| term.1);
    let is_plain = terms.iter().all(|term| term.0.iter().all(is_symbol));
    (is_plain && value.is_at_least(constant) == Some(true)).then_some(constant)
}
