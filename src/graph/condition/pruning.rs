//! Picks the guards that are to be enforced.
//!
//! An export of Swin has hundreds. Most only say that some size is not 0 or 1, in forms such as
//! `batch * length != length`, or repeat what others say. What these share is that they hold
//! wherever the other guards do and no tensor has a size of 0 or 1. So we try each guard at many
//! such sizes, and keep it if it fails at one, or might fail between two.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Condition;
use super::Function::{self, *};
use super::Term::{self, Axis, Call, Integer};
use crate::sorting::{sort, sort_by_key};

/// A guard on one symbol is tried at every size up to this, and at some larger ones.
const EXHAUSTIVE: i64 = 2048;
/// A size that grows by a multiple of this keeps its remainders by most strides and windows.
const PERIOD: i64 = 256 * 3 * 5 * 7;
const JOINT_TRIALS: usize = 1024;
/// With fewer trials left, a guard on several symbols is kept untried.
const LEAST_TRIALS: usize = 32;
/// This bounds the time and the memory for a file with very many guards. The rest are kept.
const MAX_COLUMNS: usize = 8000;
const MAX_SYMBOLS: usize = 256;
/// float64 holds every integer below this.
const EXACT: f64 = (1u64 << 53) as f64;

/// A leaf of a term, as `scale * symbol + shift`. A fixed one has no symbol.
pub struct Linear {
    pub symbol: Option<usize>,
    pub scale: i64,
    pub shift: i64,
}

pub struct Pruner<'a> {
    pub leaf: &'a dyn Fn(&Term) -> Option<Linear>,
    /// The value of each symbol in the export's example.
    pub examples: &'a [i64],
    /// The sizes of all tensors in the graph.
    pub sizes: &'a [Term],
}

impl Pruner<'_> {
    pub fn prune(&self, mut guards: Vec<Condition>) -> Vec<Condition> {
        if self.examples.len() <= MAX_SYMBOLS {
            let stated: Vec<_> = guards.iter().filter(|guard| !guard.is_range).cloned().collect();
            guards.retain(|guard| !self.follows_from_twos(guard, &stated));
        }
        let weaker = guards
            .iter()
            .filter_map(|guard| Some(Condition { term: not_negative(&guard.term)?, ..*guard }));
        let mut guards = [weaker.collect(), guards].concat();
        // Of two guards that say the same, the shorter one stays.
        sort_by_key(&mut guards, |guard| (guard.is_range, length_of(&guard.term)));
        if self.examples.len() > MAX_SYMBOLS {
            return guards;
        }
        let guard_symbols: Vec<_> =
            guards.iter().map(|guard| self.symbols_in(&guard.term)).collect();
        let sizes: Vec<_> = self.sizes.iter().map(|size| (size, self.symbols_in(size))).collect();
        let mut is_kept = vec![false; guards.len()];
        let mut sift = |trials: &mut Trials, is_own: &dyn Fn(&[usize]) -> bool| {
            let own = guard_symbols.iter().enumerate().filter(|(_, symbols)| is_own(symbols));
            own.for_each(|(index, _)| is_kept[index] = trials.needs(&guards[index]));
        };
        let mut allowed = Vec::new();
        for (symbol, &example) in self.examples.iter().enumerate() {
            let values = candidates(example);
            let mut trials = Trials::new(self, vec![values.clone(); self.examples.len()]);
            sizes
                .iter()
                .filter(|size| size.1 == [symbol])
                .for_each(|size| trials.avoid_small(size.0, symbol));
            sift(&mut trials, &|symbols| symbols == [symbol]);
            let mut left: Vec<f64> = trials.live(&values).collect();
            left.extend(left.is_empty().then_some(example as f64));
            allowed.push(left);
        }
        let mut trials = Trials::new(self, combinations(&allowed));
        for (size, _) in sizes.iter().filter(|size| size.1.len() > 1) {
            let column = trials.column(size);
            trials.retain(&column, |size| !(0.0..2.0).contains(&size));
        }
        trials.least = LEAST_TRIALS;
        sift(&mut trials, &|symbols| symbols.len() != 1);
        guards
            .into_iter()
            .zip(is_kept)
            .filter_map(|(guard, is_kept)| is_kept.then_some(guard))
            .collect()
    }

    /// PyTorch narrows a range by what the guards say where all other sizes are 2. So a mask that
    /// covers a cache and the new tokens has the least size 4, though it works with 1.
    fn follows_from_twos(&self, range: &Condition, stated: &[Condition]) -> bool {
        let (true, Call(AtLeast, sides)) = (range.is_range, &range.term) else { return false };
        let [size, Integer(least)] = &sides[..] else { return false };
        let Some(Linear { symbol: Some(symbol), scale, shift }) = (self.leaf)(size) else {
            return false;
        };
        let root = (least.saturating_sub(shift) / scale) as f64;
        let mut columns = vec![Column::from([2.0; 2]); self.examples.len()];
        columns[symbol] = Column::from([root - 1.0, root]);
        let mut trials = Trials::new(self, columns);
        stated.iter().any(|guard| {
            self.symbols_in(&guard.term).len() > 1 && trials.column(&guard.term)[..] == [0.0, 1.0]
        })
    }

    fn symbols_in(&self, term: &Term) -> Vec<usize> {
        let mut leaves = Vec::new();
        term.add_leaves(&mut leaves);
        let mut symbols: Vec<usize> =
            leaves.into_iter().filter_map(|leaf| (self.leaf)(leaf)?.symbol).collect();
        sort(&mut symbols);
        symbols.dedup();
        symbols
    }
}

/// A size that need not be at least 2 must still not be negative.
fn not_negative(guard: &Term) -> Option<Term> {
    let Call(AtLeast | Greater, sides) = guard else { return None };
    matches!(sides[..], [Call(..), Integer(1 | 2)]).then(|| sides[0].clone().at_least(0))
}

fn length_of(term: &Term) -> usize {
    if let Call(_, terms) = term { 1 + terms.iter().map(length_of).sum::<usize>() } else { 1 }
}

type Column = Rc<[f64]>;

fn candidates(example: i64) -> Column {
    let large = (0..9)
        .flat_map(|power| [EXHAUSTIVE << (power + 1), example.saturating_add(PERIOD << power)]);
    (0..=EXHAUSTIVE).chain([example]).chain(large).map(|value| value as f64).collect()
}

/// Most picks are small, where sizes coincide most often. Some put a large size beside small ones.
fn combinations(allowed: &[Vec<f64>]) -> Vec<Column> {
    let mut generator = crate::kernels::MersenneTwister::new(0);
    let column = |values: &Vec<f64>| {
        let pick = |trial: usize| {
            let random = generator.next_u32() as usize;
            let reach = [2, 6, 24, 200, values.len()][trial % 5].min(values.len());
            let is_large = trial % 5 < 2 && random >> 28 == 0;
            values[if is_large { values.len() - 1 - random % reach } else { random % reach }]
        };
        (0..JOINT_TRIALS).map(pick).collect()
    };
    allowed.iter().map(column).collect()
}

/// Values of the symbols, in columns, and which of those rows are still possible.
struct Trials<'a> {
    pruner: &'a Pruner<'a>,
    symbols: Vec<Column>,
    is_live: Vec<bool>,
    least: usize,
    /// Guards share most of their parts. The key is a function and its operands, or a number.
    known: FxHashMap<(Option<Function>, Vec<u64>), Column>,
}

impl<'a> Trials<'a> {
    fn new(pruner: &'a Pruner<'a>, symbols: Vec<Column>) -> Self {
        let is_live = vec![true; symbols.first().map_or(1, |column| column.len())];
        Trials { pruner, symbols, is_live, least: 1, known: FxHashMap::default() }
    }

    fn live(&self, column: &[f64]) -> impl Iterator<Item = f64> {
        let rows = column.iter().zip(&self.is_live);
        rows.filter(|(value, is_live)| **is_live && !value.is_nan()).map(|row| *row.0)
    }

    fn retain(&mut self, column: &[f64], is_possible: impl Fn(f64) -> bool) {
        self.is_live
            .iter_mut()
            .zip(column)
            .for_each(|(is_live, &value)| *is_live &= is_possible(value));
    }

    /// A remainder is 0 or 1 again and again, and a model that tests one means to branch.
    fn avoid_small(&mut self, size: &Term, symbol: usize) {
        let column = self.column(size);
        let is_small = |size: f64| (0.0..2.0).contains(&size);
        let mut rows = column.iter().zip(self.symbols[symbol].iter());
        if !rows.any(|(&size, &value)| is_small(size) && value > (EXHAUSTIVE / 2) as f64) {
            self.retain(&column, |size| !is_small(size));
        }
    }

    /// NaN stands for a value that cannot be computed exactly.
    fn column(&mut self, term: &Term) -> Column {
        let rows = 0..self.is_live.len();
        if let (Call(function, terms), ..MAX_COLUMNS) = (term, self.known.len()) {
            let operands: Vec<Column> = terms.iter().map(|term| self.column(term)).collect();
            let key = operands.iter().map(|column| column.as_ptr().addr() as u64).collect();
            let mut values = Vec::new();
            let row = |row: usize| {
                values.clear();
                values.extend(operands.iter().map(|column| column[row]));
                let result = function.apply(&values);
                if result.abs() < EXACT && values.iter().all(|value| !value.is_nan()) {
                    result
                } else {
                    f64::NAN
                }
            };
            return self
                .known
                .entry((Some(*function), key))
                .or_insert_with(|| rows.map(row).collect())
                .clone();
        }
        let (symbol, scale, shift) = match (term, (self.pruner.leaf)(term)) {
            _ if self.known.len() >= MAX_COLUMNS => (None, 0.0, f64::NAN),
            (_, Some(Linear { symbol, scale, shift })) => (symbol, scale as f64, shift as f64),
            _ => (None, 0.0, term.evaluate(&|_| None).unwrap_or(f64::NAN)),
        };
        let key =
            vec![symbol.map_or(u64::MAX, |symbol| symbol as u64), scale.to_bits(), shift.to_bits()];
        let row =
            |row: usize| symbol.map_or(0.0, |symbol| self.symbols[symbol][row]) * scale + shift;
        self.known.entry((None, key)).or_insert_with(|| rows.map(row).collect()).clone()
    }

    /// If the guard is needed, only the trials that meet it stay.
    fn needs(&mut self, guard: &Condition) -> bool {
        // PyTorch writes `length - 16 >= 2` of its own accord, so `length >= 18` is the model's.
        let is_a_bound = matches!(&guard.term, Call(AtLeast, sides) if matches!(sides[..], [Axis { .. }, Integer(3..)]));
        let is_needed = (is_a_bound && !guard.is_range) || !self.always_holds(&guard.term);
        if is_needed {
            let truths = self.column(&guard.term);
            self.retain(&truths, |truth| truth != 0.0);
        }
        is_needed
    }

    fn always_holds(&mut self, term: &Term) -> bool {
        let truths = self.column(term);
        if self.live(&truths).count() < self.least || self.live(&truths).any(|truth| truth == 0.0) {
            return false;
        }
        // Two values are equal at few sizes, which the trials may all have missed.
        match term {
            Call(Unequal, sides) => match &sides[..] {
                [remainder @ Call(Mod, parts), _] => {
                    let column = self.column(remainder);
                    let first = self.live(&column).next();
                    let is_constant = self.live(&column).all(|value| Some(value) == first);
                    let is_whole =
                        self.is_below(&parts[0], &parts[1]) && self.is_below(&sides[1], &parts[0]);
                    is_whole || (is_constant && self.live(&column).count() >= LEAST_TRIALS)
                }
                [a, b] => self.is_below(a, b) || self.is_below(b, a),
                _ => false,
            },
            Call(And, terms) => terms.iter().all(|term| self.always_holds(term)),
            Call(Or, terms) => terms.iter().any(|term| self.always_holds(term)),
            Call(Not | IfElse, _) => false,
            _ => true,
        }
    }

    fn is_below(&mut self, a: &Term, b: &Term) -> bool {
        let truths = self.column(&Call(Less, vec![a.clone(), b.clone()]));
        self.live(&truths).all(|truth| truth != 0.0)
    }
}
