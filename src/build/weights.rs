//! Constants that are made from a model's weights, without reading them.

use std::rc::Rc;

use super::Val;
use super::builder::with_builder;
use crate::graph::Op;
use crate::tensor::{Constant, DType};

/// The search for a value's sources gives up after this many.
const MAX_SOURCES: usize = 32;

impl Val {
    /// A constant that follows from the values in `key`. It is stored once, however often a model
    /// calls the layer that it belongs to.
    pub fn derived(key: &[Val], constant: Constant, name: Option<Rc<str>>) -> Val {
        let known = with_builder(|builder| builder.derived.get(key).copied());
        let value = known.unwrap_or_else(|| Val::named_constant(constant, name));
        with_builder(|builder| builder.derived.insert(key.to_vec(), value));
        value
    }

    /// One index of the first axis. That of a weight is a weight too, and is read alone.
    pub fn row(self, index: i64) -> Val {
        match self.as_constant().and_then(|constant| constant.row(index as usize)) {
            Some(row) => {
                let name = self.name().map(|name| format!("{name}.{index}").into());
                Val::derived(&[self, Val::ints(&[index])], row, name)
            }
            None => self.select(0, index),
        }
    }

    /// Whether it is a constant, or a few nodes compute it from constants alone.
    pub fn is_from_weights(self) -> bool {
        let mut pending = vec![self];
        for _ in 0..MAX_SOURCES {
            let Some(value) = pending.pop() else { return true };
            match value.producer() {
                _ if value.as_constant().is_some() => {}
                Some(node) if node.op.is_deterministic() => {
                    pending.extend(node.inputs.iter().flatten().map(|&input| Val::from(input)));
                }
                _ => return false,
            }
        }
        false
    }

    /// The weight that it comes from, and its values. It may be that weight times a factor for each
    /// row, as when a batch norm is folded into it.
    pub fn as_scaled_weight(self) -> Option<(Val, Constant)> {
        let Some([weight, factors]) = self.inputs_of(Op::Mul) else {
            return Some((self, self.as_constant()?));
        };
        let is_per_row = self.dtype() == DType::F32
            && self.rank() > 0
            && factors.rank() == weight.rank()
            && factors.numel() == factors.size(0);
        let factors = factors.as_tensor().filter(|_| is_per_row)?;
        Some((weight, weight.as_constant()?.with_scaled_rows(factors.as_slice())?))
    }
}
