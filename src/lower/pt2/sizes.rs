//! Relates the symbols of an exported program to ours, and checks our shapes against the recorded
//! ones.

use std::collections::HashMap;

use rustc_hash::FxHashMap;

use super::inputs::UserInput;
use crate::build::{Operand, warn_of_model};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Formula, Size, Symbol};
use crate::lower::layout::Layout;
use crate::lower::rules::require_within;
use crate::lower::tensor::Tensor;
use crate::sorting::sort_by_key;
use crate::tensor::DType;
use crate::torch::ScalarType;
use crate::torch::pt2::schema::{Range, SymInt, TensorMeta};

pub struct Sizes {
    ranges: HashMap<String, Range>,
    /// By the name of PyTorch's symbol.
    values: FxHashMap<String, Dim>,
    /// Formulas that have been evaluated, by their text.
    resolved: FxHashMap<String, Dim>,
    /// An input's size such as `2*s0` is our symbol where `s0` is no input's size. This undoes the
    /// detour through `s0`.
    exact: FxHashMap<Dim, Dim>,
    /// The symbols that depend on the data, in the order in which they got their values.
    bound: Vec<String>,
    /// Whether the caller fixed a dynamic size, after which the exported sizes no longer apply.
    has_fixed_sizes: bool,
}

fn formula(size: &SymInt) -> Option<Formula<'_>> {
    if let SymInt::AsExpr { expr_str, .. } = size { Formula::parse(expr_str) } else { None }
}

impl Sizes {
    pub fn new(ranges: &HashMap<String, Range>) -> Self {
        Sizes {
            ranges: ranges.clone(),
            values: FxHashMap::default(),
            resolved: FxHashMap::default(),
            exact: FxHashMap::default(),
            bound: Vec::new(),
            has_fixed_sizes: false,
        }
    }

    pub fn resolve(&mut self, size: &SymInt) -> Option<Dim> {
        let text = match size {
            SymInt::AsInt(value) => return Some(Dim::Fixed(*value)),
            SymInt::AsExpr { expr_str, .. } => expr_str,
        };
        if !self.resolved.contains_key(text) {
            let dim = formula(size)?.evaluate(&mut |name| self.values.get(name).copied())?;
            self.resolved.insert(text.clone(), self.exact.get(&dim).copied().unwrap_or(dim));
        }
        self.resolved.get(text).copied()
    }

    pub fn bindings(&self) -> usize {
        self.bound.len()
    }

    pub fn forget_since(&mut self, bindings: usize) {
        for name in self.bound.split_off(bindings) {
            self.values.remove(&name);
            self.resolved.clear();
        }
    }

    /// Gives a value to each symbol in the inputs' sizes.
    pub fn declare(&mut self, inputs: &[UserInput]) -> Result<()> {
        let mut sizes: Vec<_> = inputs
            .iter()
            .flat_map(|input| {
                input.sizes().into_iter().enumerate().map(move |(axis, size)| (input, axis, size))
            })
            .collect();
        // What the caller says comes first, and a plain symbol before a formula in it.
        sort_by_key(&mut sizes, |(_, _, (size, wanted))| {
            (
                !matches!(wanted, Some(Size::Fixed(0..))),
                !matches!(formula(size), Some(Formula::Symbol(_))),
                wanted.as_ref().is_none_or(Size::is_free),
            )
        });
        for (input, axis, (size, wanted)) in sizes {
            self.declare_size(size, wanted)
                .map_err(|error| error.at(format_args!("axis {axis} of input {}", input.name)))?;
        }
        Ok(())
    }

    fn declare_size(&mut self, size: &SymInt, wanted: Option<Size>) -> Result<()> {
        let is_free = wanted.as_ref().is_some_and(Size::is_free);
        let wanted = wanted.filter(|_| !is_free);
        if let (None, Some(formula)) = (self.resolve(size), formula(size)) {
            self.solve(&formula, size.hint(), wanted.as_ref())?;
        }
        match (self.resolve(size), wanted) {
            (Some(Dim::Fixed(own)), _) if is_free => {
                bail!(
                    InvalidInput,
                    "this size is fixed to {own}, so it cannot be free. Export again with dynamic_shapes"
                )
            }
            (Some(own), Some(Size::Fixed(wanted))) if own != wanted => {
                bail!(
                    InvalidInput,
                    "the export makes this size {own}, so it cannot be {wanted}. Export again \
                     with that size, or with a dynamic one"
                )
            }
            (Some(Dim::Fixed(own)), Some(Size::Named(name))) => {
                bail!(
                    InvalidInput,
                    "this size is fixed to {own}, so it cannot be the dynamic size {name}. Export \
                     again with dynamic_shapes"
                )
            }
            (Some(own), Some(Size::Named(name)))
                if own.as_symbol().is_some_and(|symbol| symbol.name != name) =>
            {
                bail!(
                    InvalidInput,
                    "the export ties this size to {own}, so it cannot be named {name}. Give both \
                     one name"
                )
            }
            _ => Ok(()),
        }
    }

    /// Binds the one open symbol in a size of the form `scale * symbol + shift`, which is all that
    /// an export allows.
    fn solve(&mut self, formula: &Formula, hint: Option<i64>, wanted: Option<&Size>) -> Result<()> {
        let mut open = String::new();
        let mut at = |value: i64| {
            let mut value_of = |name: &str| {
                name.clone_into(&mut open);
                Some(Dim::Fixed(value))
            };
            formula.evaluate(&mut value_of)?.fixed()
        };
        let (Some(shift), Some(next)) = (at(0), at(1)) else { return Ok(()) };
        let scale = next.saturating_sub(shift).max(1);
        let range = self.ranges.get(&open).copied().unwrap_or_default();
        let forward = |root: i64| root.saturating_mul(scale).saturating_add(shift);
        let min = Some(range.min_val.map_or(0, forward).max(0));
        let max = range.max_val.map(forward);
        let size = match wanted {
            Some(&Size::Fixed(size)) => {
                Symbol { name: open.clone(), min, max, hint }.check(size)?;
                self.has_fixed_sizes = true;
                Dim::Fixed(size)
            }
            Some(Size::Named(name)) => {
                let is_taken = self
                    .values
                    .values()
                    .any(|dim| !dim.all_symbols(&|symbol| symbol.name != *name));
                // Two sizes under one name are one size.
                let earlier = self
                    .values
                    .values()
                    .find(|dim| dim.as_symbol().is_some_and(|symbol| symbol.name == *name));
                ensure!(
                    !name.is_empty() && (!is_taken || earlier.is_some()),
                    InvalidInput,
                    "the name {name:?} cannot be used. Choose another"
                );
                self.has_fixed_sizes |= is_taken;
                if is_taken {
                    warn_of_model(Size::joining_warning(name));
                }
                earlier
                    .copied()
                    .unwrap_or_else(|| Dim::symbol(Symbol { name: name.clone(), min, max, hint }))
            }
            None if (scale, shift) == (1, 0) => {
                Dim::symbol(Symbol { name: open.clone(), min, max, hint })
            }
            None => Dim::symbol(Symbol { name: format!("{open}_derived"), min, max, hint }),
        };
        let root = (size - shift).floor_div(scale);
        self.values.insert(open, root);
        if let (Dim::Symbolic(_), Some(rounded)) = (size, formula.evaluate(&mut |_| Some(root))) {
            self.exact.insert(rounded, size);
        }
        Ok(())
    }

    /// Checks one of our sizes against the record, and gives the better way to state it.
    pub fn reconcile(&mut self, own: Dim, recorded: &SymInt) -> Option<Dim> {
        let Some(stated) = self.resolve(recorded) else {
            // A size that depends on the data appears here for the first time.
            if let Some(Formula::Symbol(name)) = formula(recorded) {
                let range = self.ranges.get(name).copied().unwrap_or_default();
                let says_more =
                    range.min_val.is_some_and(|min| min >= 0) && own.is_at_least(0).is_none();
                let own = if says_more {
                    // The new symbol takes this range for granted, so later assertions of it fold.
                    require_within(own, Some(0), range.max_val);
                    own.to_val(DType::I64).item_within(range.min_val, range.max_val)
                } else {
                    own
                };
                self.values.insert(name.to_owned(), own);
                self.bound.push(name.to_owned());
                return Some(own);
            }
            let agrees = self.has_fixed_sizes
                || own.hint().zip(recorded.hint()).is_none_or(|(own, recorded)| own == recorded);
            return agrees.then_some(own);
        };
        let agrees = own.hint().zip(stated.hint()).is_none_or(|(own, stated)| own == stated);
        agrees.then_some(if own.fixed().is_some() { own } else { stated })
    }

    /// A faulty rule must be an error, and never a wrong model.
    pub fn check(&mut self, tensor: &Tensor, recorded: &TensorMeta) -> Result<()> {
        let own = tensor.shape();
        let scalar_type = ScalarType::from_pt2(recorded.dtype)?;
        let shape: Option<Vec<Dim>> =
            own.iter().zip(&recorded.sizes).map(|(&own, size)| self.reconcile(own, size)).collect();
        match shape
            .filter(|_| own.len() == recorded.sizes.len() && scalar_type == tensor.scalar_type())
        {
            Some(shape) => tensor.assume_shape(&shape),
            None => {
                let sizes: Vec<String> = recorded
                    .sizes
                    .iter()
                    .map(|size| self.resolve(size).map_or("?".into(), |dim| dim.to_string()))
                    .collect();
                let ours = tensor.scalar_type();
                let theirs = sizes.join(", ");
                bail!(
                    Unsupported,
                    "this use of it is not supported: it would give {ours}{own:?}, where PyTorch \
                     gives {scalar_type}[{theirs}]"
                );
            }
        }
        self.with_recorded_layout(tensor.clone(), recorded);
        Ok(())
    }

    pub fn with_recorded_layout(&mut self, tensor: Tensor, recorded: &TensorMeta) -> Tensor {
        let strides: Option<Vec<Dim>> =
            recorded.strides.iter().map(|stride| self.resolve(stride)).collect();
        match strides.zip(self.resolve(&recorded.storage_offset)) {
            Some((strides, offset)) => tensor.with_layout(Layout { strides, offset }),
            None => tensor,
        }
    }
}
