//! Symbolic integers: sizes, and what a model computes from them.
//!
//! An expression is a polynomial in normal form, so equal sums and products compare equal. Each
//! distinct one is allocated once and never freed. That makes `Dim` a `Copy` type, and loading a
//! model again allocates nothing.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};

use rustc_hash::FxHashSet;

use crate::error::{Result, ensure};
use crate::sorting::sort;

/// Expressions with more operations than this become [`Dim::is_opaque`], which bounds the time
/// spent on each.
const MAX_COMPLEXITY: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    Fixed(i64),
    Symbolic(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    /// Unique within a graph.
    pub name: String,
    pub min: Option<i64>,
    pub max: Option<i64>,
    /// Its value when the model was exported.
    pub hint: Option<i64>,
}

impl Symbol {
    /// Sizes of 0 and 1 always pass, since PyTorch leaves them out of ranges by default.
    pub fn check(&self, size: i64) -> Result<()> {
        let min = self.min.unwrap_or(0);
        let max = self.max.unwrap_or(i64::MAX);
        let allowed = || {
            if max == i64::MAX { format!("at least {min}") } else { format!("from {min} to {max}") }
        };
        let fits = (min..=max).contains(&size) || (0..=1).contains(&size);
        ensure!(
            fits,
            InvalidInput,
            "the size is {size}, but was exported to be {}. Export again with a wider range",
            allowed()
        );
        Ok(())
    }
}

/// The operations that a polynomial cannot absorb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Function {
    FloorDiv,
    Min,
    Max,
    /// Whichever of the two is not 1.
    Broadcast,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    Symbol(Symbol),
    Call(Function, Dim, Dim),
    Opaque,
}

/// A coefficient times sorted factors.
pub type Term = (Vec<Factor>, i64);

#[derive(Clone, Copy, Eq)]
pub struct Expr(&'static [Term]);

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// By content and not by address, so that the same model always gives the same file.
impl Ord for Expr {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.0.cmp(other.0) }
    }
}

impl PartialOrd for Expr {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

thread_local! {
    static EXPRESSIONS: RefCell<FxHashSet<&'static [Term]>> = RefCell::default();
}

/// What is left of `budget` after counting the operations in `terms`.
fn spend(terms: &[Term], budget: usize) -> Option<usize> {
    terms.iter().flat_map(|term| &term.0).try_fold(budget, |budget, factor| match factor {
        Factor::Symbol(_) => budget.checked_sub(1),
        Factor::Call(_, a, b) => spend(&b.terms(), spend(&a.terms(), budget.checked_sub(1)?)?),
        Factor::Opaque => None,
    })
}

impl Dim {
    pub fn symbol(symbol: Symbol) -> Dim {
        Dim::of(Factor::Symbol(symbol))
    }

    pub(super) fn of(factor: Factor) -> Dim {
        Dim::from_terms([(vec![factor], 1)])
    }

    pub(super) fn from_terms(terms: impl IntoIterator<Item = Term>) -> Dim {
        let mut sums: BTreeMap<Vec<Factor>, i64> = BTreeMap::new();
        for (factors, coefficient) in terms {
            let sum = sums.entry(factors).or_default();
            *sum = sum.saturating_add(coefficient);
        }
        Dim::intern(sums.into_iter().filter(|term| term.1 != 0).collect())
    }

    fn intern(mut terms: Vec<Term>) -> Dim {
        match terms.as_slice() {
            [] => return Dim::Fixed(0),
            [(factors, value)] if factors.is_empty() => return Dim::Fixed(*value),
            _ if spend(&terms, MAX_COMPLEXITY).is_none() => terms = vec![(vec![Factor::Opaque], 1)],
            _ => {}
        }
        EXPRESSIONS.with_borrow_mut(|known| {
            let shared = known.get(terms.as_slice()).copied().unwrap_or_else(|| terms.leak());
            known.insert(shared);
            Dim::Symbolic(Expr(shared))
        })
    }

    pub fn terms(self) -> std::borrow::Cow<'static, [Term]> {
        match self {
            Dim::Fixed(0) => Vec::new().into(),
            Dim::Fixed(value) => vec![(Vec::new(), value)].into(),
            Dim::Symbolic(expr) => expr.0.into(),
        }
    }

    pub fn fixed(self) -> Option<i64> {
        match self {
            Dim::Fixed(value) => Some(value),
            Dim::Symbolic(_) => None,
        }
    }

    pub(super) fn as_factor(self) -> Option<&'static Factor> {
        match self {
            Dim::Symbolic(Expr([(factors, 1)])) if factors.len() == 1 => factors.first(),
            _ => None,
        }
    }

    pub fn as_symbol(self) -> Option<&'static Symbol> {
        match self.as_factor()? {
            Factor::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// Too complex to keep. The builder gives such a size a symbol of its own.
    pub fn is_opaque(self) -> bool {
        matches!(self.as_factor(), Some(Factor::Opaque))
    }

    /// Replaces every symbol. `None` if `value_of` lacks one.
    pub fn substitute(self, value_of: &dyn Fn(&Symbol) -> Option<Dim>) -> Option<Dim> {
        let Dim::Symbolic(Expr(terms)) = self else { return Some(self) };
        terms.iter().try_fold(Dim::Fixed(0), |sum, (factors, coefficient)| {
            let product =
                factors.iter().try_fold(Dim::Fixed(*coefficient), |product, factor| match factor {
                    Factor::Symbol(symbol) => Some(product * value_of(symbol)?),
                    Factor::Call(function, a, b) => Some(
                        product * function.apply(a.substitute(value_of)?, b.substitute(value_of)?),
                    ),
                    Factor::Opaque => None,
                });
            Some(sum + product?)
        })
    }

    /// Whether `holds` is true of every symbol in the expression.
    pub fn all_symbols(self, holds: &dyn Fn(&Symbol) -> bool) -> bool {
        let Dim::Symbolic(Expr(terms)) = self else { return true };
        terms.iter().flat_map(|term| &term.0).all(|factor| match factor {
            Factor::Symbol(symbol) => holds(symbol),
            Factor::Call(_, a, b) => a.all_symbols(holds) && b.all_symbols(holds),
            Factor::Opaque => false,
        })
    }

    /// Whether it is more than a formula of the inputs' sizes.
    pub fn depends_on_data(self) -> bool {
        !self.all_symbols(&|symbol| !symbol.name.starts_with(super::UNKNOWN))
    }

    /// The value at the sizes that the model was exported with.
    pub fn hint(self) -> Option<i64> {
        self.substitute(&|symbol| symbol.hint.map(Dim::Fixed))?.fixed()
    }

    pub fn list(sizes: &[usize]) -> Vec<Dim> {
        sizes.iter().map(|&size| Dim::Fixed(size as i64)).collect()
    }

    pub fn product(dims: &[Dim]) -> Dim {
        dims.iter().fold(Dim::Fixed(1), |product, &dim| product * dim)
    }

    fn plus(self, other: Dim) -> Dim {
        match (self, other) {
            (Dim::Fixed(a), Dim::Fixed(b)) => Dim::Fixed(a.saturating_add(b)),
            (Dim::Fixed(0), dim) | (dim, Dim::Fixed(0)) => dim,
            _ if self.is_opaque() => self,
            _ => Dim::from_terms([self.terms(), other.terms()].concat()),
        }
    }

    fn times(self, other: Dim) -> Dim {
        match (self, other) {
            (Dim::Fixed(a), Dim::Fixed(b)) => Dim::Fixed(a.saturating_mul(b)),
            (Dim::Fixed(1), dim) | (dim, Dim::Fixed(1)) => dim,
            _ => {
                let mut products = Vec::new();
                for (left, a) in self.terms().iter() {
                    for (right, b) in other.terms().iter() {
                        let mut factors = [left.as_slice(), right].concat();
                        sort(&mut factors);
                        products.push((factors, a.saturating_mul(*b)));
                    }
                }
                Dim::from_terms(products)
            }
        }
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Dim {
        Dim::Fixed(value)
    }
}

impl PartialEq<i64> for Dim {
    fn eq(&self, value: &i64) -> bool {
        *self == Dim::Fixed(*value)
    }
}

impl<T: Into<Dim>> Add<T> for Dim {
    type Output = Dim;

    fn add(self, other: T) -> Dim {
        self.plus(other.into())
    }
}

impl<T: Into<Dim>> Sub<T> for Dim {
    type Output = Dim;

    fn sub(self, other: T) -> Dim {
        self.plus(other.into().neg())
    }
}

impl<T: Into<Dim>> Mul<T> for Dim {
    type Output = Dim;

    fn mul(self, other: T) -> Dim {
        self.times(other.into())
    }
}

impl Neg for Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        self.times(Dim::Fixed(-1))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let terms = match self {
            Dim::Fixed(value) => return write!(f, "{value}"),
            Dim::Symbolic(expr) => expr.0,
        };
        let (constant, variable) = terms.split_at(usize::from(terms[0].0.is_empty()));
        for (position, (factors, coefficient)) in variable.iter().chain(constant).enumerate() {
            f.write_str(
                [["", "-"], [" + ", " - "]][position.min(1)][usize::from(*coefficient < 0)],
            )?;
            let mut separator = "";
            if factors.is_empty() || coefficient.unsigned_abs() != 1 {
                write!(f, "{}", coefficient.unsigned_abs())?;
                separator = "*";
            }
            for factor in factors {
                f.write_str(std::mem::replace(&mut separator, "*"))?;
                match factor {
                    Factor::Symbol(symbol) => f.write_str(symbol.declared_name()),
                    Factor::Call(Function::FloorDiv, a, b) => write!(f, "floordiv({a}, {b})"),
                    Factor::Call(Function::Min, a, b) => write!(f, "min({a}, {b})"),
                    Factor::Call(Function::Max, a, b) => write!(f, "max({a}, {b})"),
                    Factor::Call(Function::Broadcast, a, b) => write!(f, "broadcast({a}, {b})"),
                    Factor::Opaque => f.write_str("?"),
                }?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
