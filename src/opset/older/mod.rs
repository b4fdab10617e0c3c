//! Builds what an opset lacks from what it has. A form may use operators that need a form in turn.

mod fourier;
mod index;
mod layout;
mod math;
mod network;
mod reduce;
mod resample;
mod scatter;
mod storage;
mod strings;

pub use self::resample::is_upsample;
pub use self::storage::as_bytes;
use crate::build::{Val, emit_many};
use crate::graph::{Attr, Attrs, Dim, Fact, Family, Node, Op};

/// A node, and the opset that it is to be written at.
#[derive(Clone, Copy)]
pub struct Old<'a> {
    pub node: &'a Node,
    pub opset: i64,
    /// The nodes of later passes come from these forms, which leave no index negative.
    pub is_first_pass: bool,
}

/// The values that replace a node's outputs, if the opset needs another form of it.
pub fn older_form(old: Old) -> Option<Vec<Val>> {
    let one = |result: Option<Val>| result.map(|result| vec![result]);
    old.with_axes_from_front().or_else(|| match old.node.op.family() {
        Family::Unary if old.node.op == Op::Cast && old.input(0)?.dtype().is_for_storage() => {
            one(storage::cast(old.input(0)?, old.output().dtype(), old.opset))
        }
        Family::Unary => one(math::unary(old)),
        Family::Binary => one(layout::causal_triangle(old).or_else(|| math::binary(old))),
        Family::Layout => layout::form(old),
        Family::Index => one(index::form(old)),
        Family::Reduce => reduce::form(old),
        Family::Fourier => one(fourier::form(old)),
        Family::Resample | Family::Detect => one(resample::form(old)),
        _ => network::form(old),
    })
}

impl Old<'_> {
    fn input(self, position: usize) -> Option<Val> {
        self.node.input(position).map(Val::from)
    }

    fn inputs(self) -> Vec<Option<Val>> {
        self.node.inputs.iter().map(|input| input.map(Val::from)).collect()
    }

    fn output(self) -> Val {
        self.node.outputs[0].into()
    }

    fn ints(self, position: usize) -> Option<Vec<i64>> {
        Some(self.input(position)?.as_tensor()?.to_i64s())
    }

    /// The elements of a short integer input, whether they are known now or only in a run.
    fn dims(self, position: usize) -> Option<Vec<Dim>> {
        let vector = self.input(position)?;
        let count = vector.numel().fixed()?;
        let each = || (0..count).map(|index| vector.ravel().select(0, index).item()).collect();
        Some(vector.with_fact(Fact::elements).unwrap_or_else(each))
    }

    fn is_constant(self, position: usize) -> bool {
        self.input(position).is_none_or(|input| input.as_tensor().is_some())
    }

    fn emit(self, attrs: Attrs, inputs: &[Option<Val>]) -> Vec<Val> {
        emit_many(self.node.op, attrs, inputs, self.node.outputs.len())
    }

    /// The same node with another value of one attribute.
    fn with_attribute(self, name: &'static str, value: impl Into<Attr>) -> Vec<Val> {
        self.emit(self.node.attrs.clone().with(name, value.into()), &self.inputs())
    }

    /// The same node with another value of one input.
    fn with_input(self, position: usize, value: Val) -> Vec<Val> {
        let mut inputs = self.inputs();
        inputs.resize(inputs.len().max(position + 1), None);
        inputs[position] = Some(value);
        self.emit(self.node.attrs.clone(), &inputs)
    }

    /// Before opset 11, no axis counts from the end.
    fn with_axes_from_front(self) -> Option<Vec<Val>> {
        let x = self.input(0).filter(|_| self.opset < 11)?;
        let (position, rank) = match (self.node.op, self.node.attrs.optional_int("axis")) {
            (Op::TopK, Some(-1)) | (Op::LayerNormalization, _) => return None,
            (_, Some(axis @ ..0)) => return Some(self.with_attribute("axis", axis + x.rank())),
            (Op::Unsqueeze, _) => (1, self.output().rank()),
            (Op::Slice, _) => (3, x.rank()),
            (op, _) if op == Op::Squeeze || op.name().starts_with("Reduce") => (1, x.rank()),
            _ => return None,
        };
        let axes = self.ints(position).filter(|axes| axes.iter().any(|&axis| axis < 0))?;
        Some(self.with_input(
            position,
            Val::ints(&axes.iter().map(|axis| axis.rem_euclid(rank)).collect::<Vec<_>>()),
        ))
    }
}
