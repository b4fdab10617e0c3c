//! What can be proved about symbolic integers: bounds, order, division, minimum and maximum.

use super::dim::{Dim, Factor, Function, Term};

type Interval = (f64, f64);

const ANY: Interval = (f64::NEG_INFINITY, f64::INFINITY);

fn multiply((a, b): Interval, (c, d): Interval) -> Interval {
    let corners =
        [a * c, a * d, b * c, b * d].map(|corner| if corner.is_nan() { 0.0 } else { corner });
    (corners.into_iter().fold(ANY.1, f64::min), corners.into_iter().fold(ANY.0, f64::max))
}

impl Factor {
    fn bounds(&self) -> Interval {
        match self {
            // Sizes of 0 and 1 may be run whatever the exported range says.
            Factor::Symbol(symbol) => (
                symbol.min.map_or(ANY.0, |min| min.min(0) as f64),
                symbol.max.map_or(ANY.1, |max| max.max(1) as f64),
            ),
            Factor::Call(function, a, b) => {
                let a = a.bounds();
                let b = b.bounds();
                match function {
                    Function::FloorDiv if b.0 == b.1 && b.0 > 0.0 => {
                        ((a.0 / b.0).floor(), (a.1 / b.0).floor())
                    }
                    Function::FloorDiv if b.0 >= 0.0 => (a.0.min(0.0), a.1.max(0.0)),
                    Function::FloorDiv => ANY,
                    Function::Min => (a.0.min(b.0), a.1.min(b.1)),
                    Function::Max => (a.0.max(b.0), a.1.max(b.1)),
                    Function::Broadcast => (a.0.min(b.0), a.1.max(b.1)),
                }
            }
            Factor::Opaque => ANY,
        }
    }
}

impl Function {
    pub fn apply(self, a: Dim, b: Dim) -> Dim {
        match self {
            Function::FloorDiv => a.floor_div(b),
            Function::Min => a.at_most(b),
            Function::Max => a.at_least(b),
            Function::Broadcast => a.broadcast(b).unwrap_or(a),
        }
    }
}

/// The term that long division works on next: the greatest in an order that multiplication keeps.
fn leading_term(dim: Dim) -> Option<Term> {
    dim.terms().iter().max_by_key(|(factors, _)| (factors.len(), factors)).cloned()
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

/// How far `Dim::broadcast` looks into sizes that are broadcasts themselves.
const MAX_BROADCAST_DEPTH: usize = 4;

impl Dim {
    fn bounds(self) -> Interval {
        self.terms().iter().fold((0.0, 0.0), |sum, (factors, coefficient)| {
            let term = factors
                .iter()
                .map(Factor::bounds)
                .fold((*coefficient as f64, *coefficient as f64), multiply);
            (sum.0 + term.0, sum.1 + term.1)
        })
    }

    /// Whether `self >= other`, if that is the same for all sizes.
    pub fn is_at_least(self, other: impl Into<Dim>) -> Option<bool> {
        match (self, other.into()) {
            (Dim::Fixed(a), Dim::Fixed(b)) => Some(a >= b),
            (a, b) if a.is_opaque() || b.is_opaque() => None,
            (a, b) => {
                let (least, greatest) = (a - b).bounds();
                (least >= 0.0 || greatest < 0.0).then_some(least >= 0.0)
            }
        }
    }

    /// Whether `self == other`, if that is the same for all sizes.
    pub fn equals(self, other: impl Into<Dim>) -> Option<bool> {
        let other = other.into();
        if self == other && !self.is_opaque() {
            return Some(true);
        }
        (self.is_at_least(other) == Some(false) || other.is_at_least(self) == Some(false))
            .then_some(false)
    }

    /// The greater of the two.
    pub fn at_least(self, other: impl Into<Dim>) -> Dim {
        self.extreme(other.into(), Function::Max)
    }

    /// The lesser of the two.
    pub fn at_most(self, other: impl Into<Dim>) -> Dim {
        self.extreme(other.into(), Function::Min)
    }

    fn extreme(self, other: Dim, function: Function) -> Dim {
        for (greater, lesser) in [(self, other), (other, self)] {
            if greater.is_at_least(lesser) == Some(true) {
                return if function == Function::Max { greater } else { lesser };
            }
            if let Some(&Factor::Call(own, a, b)) = greater.as_factor()
                && own == function
                && [a, b].contains(&lesser)
            {
                return greater;
            }
        }
        Dim::of(Factor::Call(function, self.min(other), self.max(other)))
    }

    /// The size that two broadcast to. `None` if they cannot.
    pub fn broadcast(self, other: Dim) -> Option<Dim> {
        match (self, other) {
            (a, b) if a == b => Some(a),
            (Dim::Fixed(1), dim) | (dim, Dim::Fixed(1)) => Some(dim),
            (Dim::Fixed(_), Dim::Fixed(_)) => None,
            (Dim::Fixed(size), _) | (_, Dim::Fixed(size)) => Some(Dim::Fixed(size)),
            (a, b) if a.has_absorbed(b, MAX_BROADCAST_DEPTH) => Some(a),
            (a, b) if b.has_absorbed(a, MAX_BROADCAST_DEPTH) => Some(b),
            (a, b) => Some(Dim::of(Factor::Call(Function::Broadcast, a.min(b), a.max(b)))),
        }
    }

    /// Whether this size comes from broadcasting `other`, so that doing it again changes nothing.
    fn has_absorbed(self, other: Dim, depth: usize) -> bool {
        let parts = |size: Dim| match size.as_factor() {
            Some(&Factor::Call(Function::Broadcast, a, b)) if depth > 0 => Some([a, b]),
            _ => None,
        };
        let is_in_part = |own: [Dim; 2]| own.iter().any(|part| part.has_absorbed(other, depth - 1));
        let has_parts = |all: [Dim; 2]| all.iter().all(|&part| self.has_absorbed(part, depth - 1));
        self == other || parts(self).is_some_and(is_in_part) || parts(other).is_some_and(has_parts)
    }

    /// The quotient, if the polynomials divide without remainder.
    pub fn exact_div(self, divisor: Dim) -> Option<Dim> {
        let (divisor_factors, divisor_coefficient) = leading_term(divisor)?;
        let mut rest = self;
        let mut quotient = Dim::Fixed(0);
        // Each round cancels one term, and no expression has this many.
        for _ in 0..1000 {
            let Some((mut factors, coefficient)) = leading_term(rest) else {
                return Some(quotient);
            };
            for factor in &divisor_factors {
                factors.remove(
                    factors.iter().position(|own| own == factor && *own != Factor::Opaque)?,
                );
            }
            (coefficient.checked_rem(divisor_coefficient)? == 0).then_some(())?;
            let step = Dim::from_terms([(factors, coefficient / divisor_coefficient)]);
            (rest, quotient) = (rest - step * divisor, quotient + step);
        }
        None
    }

    /// Rounds down, as Python does. Division by zero stays unevaluated, and fails when it is run.
    pub fn floor_div(self, divisor: impl Into<Dim>) -> Dim {
        match (self, divisor.into()) {
            (Dim::Fixed(a), Dim::Fixed(b)) if b > 0 => Dim::Fixed(a.div_euclid(b)),
            (a, Dim::Fixed(b)) if b > 0 => a.floor_div_by_constant(b),
            (a, Dim::Fixed(b)) if b < 0 => (-a).floor_div(b.saturating_neg()),
            (a, b) => {
                a.exact_div(b).unwrap_or_else(|| Dim::of(Factor::Call(Function::FloorDiv, a, b)))
            }
        }
    }

    fn floor_div_by_constant(self, divisor: i64) -> Dim {
        let mut whole = Vec::new();
        let mut rest = Vec::new();
        for (factors, coefficient) in self.terms().iter().cloned() {
            let divides = factors.is_empty() || coefficient % divisor == 0;
            let quotient = if divides { coefficient.div_euclid(divisor) } else { 0 };
            rest.push((
                factors.clone(),
                if divides { coefficient.rem_euclid(divisor) } else { coefficient },
            ));
            whole.push((factors, quotient));
        }
        let common = rest
            .iter()
            .filter(|term| !term.0.is_empty())
            .fold(divisor, |common, term| gcd(common, term.1));
        let constant = rest.iter().find(|term| term.0.is_empty()).map_or(0, |term| term.1 / common);
        let rest = Dim::from_terms(
            rest.into_iter().map(|(factors, coefficient)| (factors, coefficient / common)),
        );
        let divisor = divisor / common;
        let part = match (rest - constant).as_factor() {
            _ if rest.is_at_least(0) == Some(true) && rest.is_at_least(divisor) == Some(false) => {
                Dim::Fixed(0)
            }
            Some(&Factor::Call(Function::FloorDiv, inner, Dim::Fixed(first))) if first > 0 => {
                (inner + first.saturating_mul(constant)).floor_div(first.saturating_mul(divisor))
            }
            _ => Dim::of(Factor::Call(Function::FloorDiv, rest, Dim::Fixed(divisor))),
        };
        Dim::from_terms(whole) + part
    }

    pub fn ceil_div(self, divisor: impl Into<Dim>) -> Dim {
        match divisor.into() {
            Dim::Fixed(divisor) if divisor > 0 => (self + (divisor - 1)).floor_div(divisor),
            divisor => -(-self).floor_div(divisor),
        }
    }

    /// Takes the sign of the divisor, as in Python.
    pub fn modulo(self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        self - self.floor_div(divisor) * divisor
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::graph::Symbol;

    fn size(name: &str, max: Option<i64>) -> Dim {
        Dim::symbol(Symbol { name: name.into(), min: Some(2), max, hint: None })
    }

    #[test]
    fn equal_expressions_have_one_form() {
        let a = size("a", None);
        let b = size("b", Some(31));
        assert_eq!((a + 1) * (b - 2), a * b + b - a * 2 - 2);
        assert_eq!(((a + 1) * b * 6).floor_div((a + 1) * 2), b * 3);
        assert_eq!((a.floor_div(2) + 1).floor_div(2), (a + 2).floor_div(4));
        assert_eq!(b.at_most(32), b);
        assert_eq!((a * 2 - b - 3).to_string(), "2*a - b - 3");
    }

    #[test]
    fn sizes_may_be_zero_whatever_their_range() {
        assert_eq!(size("a", None).is_at_least(1), None);
    }

    #[test]
    fn runaway_expressions_become_opaque() {
        let grown = (0..40).fold(size("a", None), |dim, step| (dim * dim + step).floor_div(7));
        assert!(grown.is_opaque());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 2000,
            ..Default::default()
        })]
        #[test]
        fn simplifying_keeps_the_value(
            a in 0..40i64,
            b in 0..=9i64,
            steps in prop::collection::vec((0..7, 0..16usize, 0..16usize, -7..8i64), 1..7),
        ) {
            let mut known = vec![(size("a", None), a), (size("b", Some(9)), b)];
            for (operation, left, right, constant) in steps {
                let x = known[left % known.len()];
                let y = *known.get(right).unwrap_or(&(Dim::Fixed(constant), constant));
                let quotient = (x.1 as f64 / y.1 as f64).floor() as i64;
                known.push(match operation {
                    0 => (x.0 + y.0, x.1 + y.1),
                    1 if (x.1 * y.1).abs() < 100_000 => (x.0 * y.0, x.1 * y.1),
                    2 if y.1 != 0 => (x.0.floor_div(y.0), quotient),
                    3 if y.1 != 0 => (x.0.modulo(y.0), x.1 - quotient * y.1),
                    4 => (x.0.at_most(y.0), x.1.min(y.1)),
                    5 => (x.0.at_least(y.0), x.1.max(y.1)),
                    _ => (x.0 - y.0, x.1 - y.1),
                });
            }
            for (dim, value) in known.into_iter().filter(|(dim, _)| !dim.is_opaque()) {
                let size = |name: &str| Dim::Fixed(if name == "a" { a } else { b });
                let evaluated = dim.substitute(&|symbol| Some(size(&symbol.name)));
                prop_assert_eq!(evaluated, Some(Dim::Fixed(value)), "{}", dim);
            }
        }
    }
}
