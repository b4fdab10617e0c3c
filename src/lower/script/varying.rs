//! Lists whose length only a run can tell, and what is known of values that differ from path to
//! path.

use super::aliases::Identity;
use super::heap::{Container, Heap, Object};
use crate::build::{Operand, Sequence, Val};
use crate::error::{Result, bail, ensure};
use crate::graph::Dim;
use crate::lower::complex::Parts;
use crate::lower::param::parts_of;
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::torch::ScalarType;

/// What some tensors, or some numbers, have in common.
#[derive(Clone, PartialEq)]
pub struct Common {
    pub scalar_type: ScalarType,
    pub shape: Vec<Option<Dim>>,
    pub is_number: bool,
    /// An integer that is not negative.
    is_size: bool,
}

impl Common {
    pub fn of(value: &Value) -> Option<Common> {
        let (scalar_type, shape) = match value {
            // A quantised tensor is more than its elements.
            Value::Tensor(tensor) if tensor.grid().is_none() => {
                (tensor.scalar_type(), tensor.shape().into_iter().map(Some).collect())
            }
            Value::Scalar(number) => (ScalarType::real(number.dtype()), Vec::new()),
            _ => return None,
        };
        let is_size =
            matches!(value, Value::Scalar(Scalar::Int(dim)) if dim.is_at_least(0) == Some(true));
        Some(Common { scalar_type, shape, is_number: value.as_tensor().is_none(), is_size })
    }

    /// Makes it hold for `other` too, and says whether that changed it.
    pub fn cover(&mut self, other: &Common) -> Result<bool> {
        let kind = |of: &Common| (of.scalar_type, of.shape.len(), of.is_number);
        let ((own_type, own_rank, _), (other_type, other_rank, _)) = (kind(self), kind(other));
        ensure!(
            kind(self) == kind(other),
            Undecided,
            "the input decides whether a value is {own_type} of rank {own_rank} or {other_type} \
             of rank {other_rank}"
        );
        let before = self.clone();
        self.is_size &= other.is_size;
        self.shape
            .iter_mut()
            .zip(&other.shape)
            .for_each(|(own, other)| *own = own.filter(|_| own == other));
        Ok(*self != before)
    }

    pub fn value(&self, parts: Parts) -> Value {
        match self.is_number {
            true if self.is_size => Value::Scalar(Scalar::Int(parts.re.item_as_size())),
            true => Value::Scalar(Scalar::of(parts.re)),
            false => Value::Tensor(Tensor::new(parts.map(|part| with_sizes(part, &self.shape)))),
        }
    }

    /// A value for a path on which nothing reads it.
    pub fn filler(&self) -> Val {
        let size =
            |size: &Option<Dim>| size.filter(|size| !size.depends_on_data()).unwrap_or(0.into());
        Val::full(&self.shape.iter().map(size).collect::<Vec<_>>(), 0, self.scalar_type.dtype)
    }
}

fn with_sizes(x: Val, known: &[Option<Dim>]) -> Val {
    x.assume_shape(
        &x.shape()
            .into_iter()
            .zip(known)
            .map(|(own, known)| known.unwrap_or(own))
            .collect::<Vec<_>>(),
    )
}

#[derive(Clone)]
pub struct Varying {
    pub sequence: Sequence,
    pub common: Common,
}

impl Varying {
    /// What the items of a list have in common, once `new` is among them.
    pub fn admit(common: &mut Option<Common>, new: Option<&Common>) -> Result<bool> {
        let Some(new) = new.filter(|new| !new.scalar_type.complex) else {
            bail!(
                Undecided,
                "the input decides the length or order of a list of other things than real \
                 tensors or numbers"
            )
        };
        common.get_or_insert_with(|| new.clone()).cover(new)
    }

    pub fn into_container(self) -> Container {
        Container { varying: Some(self), ..Container::default() }
    }

    pub fn joined(&self, axis: i64, is_stacked: bool) -> Result<Val> {
        let joined =
            if is_stacked { self.sequence.stack(axis) } else { self.sequence.concat(axis) }?;
        let mut known = self.common.shape.clone();
        let axis = joined.axis(axis) as usize;
        if axis + usize::from(!is_stacked) <= known.len() {
            known.splice(axis..axis + usize::from(!is_stacked), [None]);
        }
        Ok(with_sizes(joined, &known))
    }

    /// The pieces of `x` along an axis, of `size` each or else without that axis.
    pub fn pieces(x: Val, axis: i64, size: Option<Dim>) -> Result<Varying> {
        let (axis, length) = (x.axis(axis), x.size(axis));
        let mut shape: Vec<Option<Dim>> = x.shape().into_iter().map(Some).collect();
        ensure!(!shape.is_empty(), InvalidInput, "a tensor of rank 0 has no pieces");
        shape.splice(axis as usize..=axis as usize, size.map(|_| None));
        let count = size.map_or(length, |size| length.ceil_div(size).at_least(1));
        let piece = |at: Dim| match size {
            Some(size) => x.slice(axis, at * size, (at + 1) * size, 1),
            None => x.select(axis, at),
        };
        let sequence = Sequence::generate(count, &|at| Ok(vec![piece(at)]))?.remove(0);
        let common = Common {
            scalar_type: ScalarType::real(x.dtype()),
            shape,
            is_number: false,
            is_size: false,
        };
        Ok(Varying { sequence, common })
    }
}

impl Heap {
    /// The tensors that go into or come out of such a list are copies, so they must not change.
    fn pin(&mut self, value: &Value) {
        value
            .as_tensor()
            .into_iter()
            .for_each(|tensor| self.aliases.freeze(Identity::tensor(tensor)));
    }

    fn admit_all(&mut self, common: &mut Option<Common>, items: &[Object]) -> Result<Vec<Val>> {
        let admit = |item: &Object| {
            let value =
                if matches!(item, Object::Ref(_)) { Value::None } else { self.value(item)? };
            Varying::admit(common, Common::of(&value).as_ref())?;
            self.pin(&value);
            Ok(parts_of(&value)?.re)
        };
        items.iter().map(admit).collect()
    }

    /// The list as the graph holds it, and `new` as items for it.
    pub fn varying(&mut self, list: &Container, new: &[Object]) -> Result<(Varying, Vec<Val>)> {
        let mut common = list.varying.as_ref().map(|list| list.common.clone());
        let own = self.admit_all(&mut common, &list.items)?;
        let new = self.admit_all(&mut common, new)?;
        let Some(common) = common else {
            bail!(InvalidInput, "an item is read from an empty list")
        };
        let known = || Sequence::Known(common.scalar_type.dtype, own);
        Ok((
            Varying {
                sequence: list.varying.as_ref().map_or_else(known, |list| list.sequence.clone()),
                common,
            },
            new,
        ))
    }

    pub fn varying_item(&mut self, list: &Container, position: Dim) -> Result<Object> {
        let (Varying { sequence, common }, _) = self.varying(list, &[])?;
        let item = match &sequence {
            Sequence::Known(_, all) if common.is_number => {
                let position = position.modulo(all.len() as i64);
                Val::stack(all, 0).gather(0, position.to_val(crate::tensor::DType::I64))
            }
            _ => sequence.at(position)?,
        };
        let value = common.value(item.into());
        self.pin(&value);
        Ok(Object::Leaf(value))
    }
}
