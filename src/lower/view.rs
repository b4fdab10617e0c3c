//! The steps that lead from a storage to a view of it, and how a write through the view gets back.

use super::complex::Parts;
use crate::build::Val;
use crate::error::{Result, bail};
use crate::graph::Dim;
use crate::tensor::DType;

pub enum Step {
    Reshape(Vec<Dim>),
    Permute(Vec<i64>),
    /// `start` and `end` lie within the axis.
    Slice {
        axis: i64,
        start: Dim,
        end: Dim,
        step: i64,
    },
    Select {
        axis: i64,
        index: Dim,
    },
    Expand(Vec<Dim>),
    Gather {
        axis: i64,
        indices: Val,
    },
    Real,
    Imag,
    Conj,
    AsReal,
    AsComplex,
    Neg,
    /// The same bytes as another real dtype.
    Reinterpret(DType),
}

/// The permutation that undoes `order`.
pub fn inverse_order(order: &[i64]) -> Vec<i64> {
    let places =
        (0..order.len() as i64).filter_map(|axis| order.iter().position(|&own| own == axis));
    places.map(|place| place as i64).collect()
}

impl Step {
    pub fn apply(&self, x: Parts) -> Parts {
        match self {
            Step::Reshape(shape) => x.map(|x| reshape(x, shape)),
            Step::Permute(order) => x.map(|x| x.permute(order)),
            Step::Slice { axis, start, end, step: 1 } => {
                x.map(|x| x.narrow(*axis, *start, *end - *start))
            }
            Step::Slice { axis, start, end, step } => {
                x.map(|x| x.slice(*axis, *start, *end, *step))
            }
            Step::Select { axis, index } => x.map(|x| x.select(*axis, *index)),
            Step::Expand(shape) => x.map(|x| x.expand(shape)),
            Step::Gather { axis, indices } => x.map(|x| x.gather(*axis, *indices)),
            Step::Real => x.re.into(),
            Step::Imag => x.im.unwrap_or_else(|| x.re.full_like(0.0)).into(),
            Step::Conj => x.conj(),
            Step::Neg => x.map(|x| -x),
            Step::Reinterpret(dtype) => x.map(|x| x.reinterpret(*dtype)),
            Step::AsReal => x.interleaved().into(),
            Step::AsComplex => Parts::from_interleaved(x.re, true),
        }
    }

    /// Whether one element may show up twice in the view.
    fn may_repeat(&self) -> bool {
        matches!(self, Step::Expand(_) | Step::Gather { .. })
    }

    fn only_moves(&self) -> bool {
        self.may_repeat()
            || matches!(
                self,
                Step::Reshape(_) | Step::Permute(_) | Step::Slice { .. } | Step::Select { .. }
            )
    }

    /// What `parent` becomes when its view becomes `new`.
    fn write_back(&self, parent: Parts, new: Parts) -> Parts {
        match self {
            Step::Permute(order) => new.map(|new| new.permute(&inverse_order(order))),
            Step::Slice { axis, start, step, .. } => {
                parent.zip(new, |parent, new| parent.with_slice(*axis, *start, *step, new))
            }
            Step::Select { axis, index } => parent
                .zip(new, |parent, new| parent.with_slice(*axis, *index, 1, new.unsqueeze(*axis))),
            Step::Real => Parts { re: new.re, im: parent.im },
            Step::Imag => Parts { re: parent.re, im: Some(new.re) },
            Step::Conj | Step::Neg => self.apply(new),
            Step::Reinterpret(_) => Step::Reinterpret(parent.re.dtype()).apply(new),
            Step::AsReal => Step::AsComplex.apply(new),
            Step::AsComplex => Step::AsReal.apply(new),
            Step::Reshape(_) | Step::Expand(_) | Step::Gather { .. } => {
                new.map(|new| reshape(new, &parent.re.shape()))
            }
        }
    }
}

/// Uses Squeeze or Unsqueeze where they do the job, since they need no run-time sizes.
fn reshape(x: Val, shape: &[Dim]) -> Val {
    let inserted = |short: &[Dim], long: &[Dim]| {
        let mut rest = short.iter().peekable();
        let extra: Vec<i64> = (0..long.len())
            .filter(|&axis| rest.next_if_eq(&&long[axis]).is_none())
            .map(|axis| axis as i64)
            .collect();
        (rest.peek().is_none() && extra.iter().all(|&axis| long[axis as usize] == 1))
            .then_some(extra)
    };
    let own = x.shape();
    match (inserted(&own, shape), inserted(shape, &own)) {
        _ if shape.iter().filter(|size| size.fixed().is_none()).count() < 2 => x.reshape(shape),
        (Some(axes), _) => x.unsqueeze_axes(&axes),
        (_, Some(axes)) => x.squeeze_axes(&axes),
        _ => x.reshape(shape),
    }
}

/// What `base` becomes when the view that `steps` lead to becomes `new`.
pub fn write_back(base: Parts, steps: &[&Step], mut new: Parts) -> Result<Parts> {
    let (direct, repeating) =
        steps.split_at(steps.iter().position(|step| step.may_repeat()).unwrap_or(steps.len()));
    let mut parents = vec![base];
    for step in direct {
        parents.push(step.apply(parents[parents.len() - 1]));
    }
    if let (Some(last), false) = (parents.pop(), repeating.is_empty()) {
        new = scatter_back(last, repeating, new)?;
    }
    Ok(direct
        .iter()
        .zip(parents)
        .rev()
        .fold(new, |new, (step, parent)| step.write_back(parent, new)))
}

/// Takes the same view of the elements' numbers, to learn where each element of the view lives.
fn scatter_back(parent: Parts, steps: &[&Step], new: Parts) -> Result<Parts> {
    if !steps.iter().all(|step| step.only_moves()) {
        bail!(
            Unsupported,
            "writing to a view that repeats elements and also changes their type is not supported"
        );
    }
    let numbers = Val::iota(parent.re.numel()).reshape(&parent.re.shape());
    let places = steps.iter().fold(Parts::from(numbers), |view, step| step.apply(view)).re.ravel();
    Ok(parent.zip(new, |parent, new| {
        parent.ravel().scatter_elements(0, places, new.ravel(), "none").reshape(&parent.shape())
    }))
}
