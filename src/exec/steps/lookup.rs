//! The gathers and the scatters, on row-major operands of any dtype. A scatter writes in place if
//! it can, so a Loop that writes one row a round copies nothing else.

use super::reference::fallback;
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Operands, Shapes, count, tensor, values};
use crate::exec::step::Kernel;
use crate::graph::attributes::{ScatterElements, ScatterND, ScatterReduction};
use crate::graph::{IndexOp, Node, wrap_axis};
use crate::kernels::{BadIndex, Combine, Indices, Lookup};
use crate::ops::position;
use crate::tensor::{DType, contiguous_strides};

const DATA: usize = 0;
const INDICES: usize = 1;
const UPDATES: usize = 2;

struct Index(IndexOp);

pub fn choose(chooser: &Chooser, node: &Node, op: &IndexOp) -> Option<Choice> {
    let dtype = chooser.graph[node.input(DATA)?].dtype;
    let is_handled = matches!(chooser.graph[node.input(INDICES)?].dtype, DType::I32 | DType::I64)
        && (combination(op).is_none() || Lookup::can_combine(dtype.element()));
    is_handled.then(|| Choice::new(Index(op.clone()), &node.inputs))
}

fn combination(op: &IndexOp) -> Option<Combine> {
    let (IndexOp::ScatterElements(ScatterElements { reduction, .. })
    | IndexOp::ScatterND(ScatterND { reduction })) = op
    else {
        return None;
    };
    match reduction {
        ScatterReduction::None => None,
        ScatterReduction::Add => Some(Combine::Add),
        ScatterReduction::Mul => Some(Combine::Mul),
        ScatterReduction::Max => Some(Combine::Max),
        ScatterReduction::Min => Some(Combine::Min),
    }
}

/// Each index picks a slice along one axis of elements of `size` bytes.
pub fn along_axis(dims: &[usize], axis: usize, indices: usize, size: usize) -> Lookup {
    let unit = count(&dims[axis + 1..]) * size;
    Lookup {
        repeats: (count(&dims[..axis]), dims[axis] * unit),
        tuples: vec![(indices, 0)],
        addressed: vec![(dims[axis], unit)],
        unit,
    }
}

/// Each index picks one element, and its own position gives the other coordinates.
pub fn by_element(dims: &[usize], axis: usize, indices: &[usize], size: usize) -> Lookup {
    let mut strides = byte_strides(dims, size);
    let addressed = vec![(dims[axis], std::mem::take(&mut strides[axis]))];
    let tuples = indices.iter().copied().zip(strides).collect();
    Lookup { repeats: (1, 0), tuples, addressed, unit: size }
}

/// The last axis of the indices has the coordinates of a slice.
fn by_tuple(dims: &[usize], batch_axes: usize, indices: &[usize], size: usize) -> Lookup {
    let end = batch_axes + indices[indices.len() - 1];
    let axes: Vec<_> = dims.iter().copied().zip(byte_strides(dims, size)).collect();
    let per_batch = count(&indices[batch_axes..indices.len() - 1]);
    Lookup {
        repeats: (1, 0),
        tuples: [&axes[..batch_axes], &[(per_batch, 0)]].concat(),
        addressed: axes[batch_axes..end].to_vec(),
        unit: count(&dims[end..]) * size,
    }
}

fn byte_strides(dims: &[usize], size: usize) -> Vec<usize> {
    contiguous_strides(dims).into_iter().map(|stride| stride as usize * size).collect()
}

pub fn require_inside(outcome: Result<(), BadIndex>) -> Result<()> {
    outcome.or_else(|BadIndex { index, size }| position(index, size).map(drop))
}

fn indices(operands: &Operands) -> Result<Indices<'_>> {
    let indices = tensor(operands, INDICES)?;
    Ok(match indices.dtype() {
        DType::I32 => Indices::I32(indices.as_slice()),
        _ => Indices::I64(indices.as_slice()),
    })
}

impl Kernel for Index {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(DATA)?;
        let picks = shapes.dims(INDICES)?;
        let dtype = shapes.dtype(DATA)?;
        let size = dtype.size();
        let axis = |axis: i64| wrap_axis(axis, dims.len());
        let lookup = match &self.0 {
            _ if count(dims) == 0 || count(picks) == 0 => None,
            IndexOp::Gather(gather) => {
                Some(along_axis(dims, axis(gather.axis)?, count(picks), size))
            }
            IndexOp::GatherElements(gather) => {
                Some(by_element(dims, axis(gather.axis)?, picks, size))
            }
            IndexOp::ScatterElements(own) => Some(by_element(dims, axis(own.axis)?, picks, size)),
            IndexOp::GatherND(gather) => {
                Some(by_tuple(dims, gather.batch_dims as usize, picks, size))
            }
            IndexOp::ScatterND(_) => Some(by_tuple(dims, 0, picks, size)),
            IndexOp::NonZero => None,
        };
        let Some(lookup) = lookup else { return fallback(shapes, &shapes.node().operator) };
        if !shapes.has(UPDATES) {
            return shapes.filling(move |operands, out| {
                require_inside(lookup.gather(values(operands, DATA)?, indices(operands)?, out))
            });
        }
        let reduction = combination(&self.0).map(|combine| (combine, dtype.element()));
        shapes.updating(move |operands, data| {
            let updates = values(operands, UPDATES)?;
            require_inside(lookup.scatter(data, indices(operands)?, updates, reduction))
        })
    }
}
