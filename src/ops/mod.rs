//! What each graph operator computes, by family. Execution and constant folding share it.
//!
//! Every operator takes every dtype that makes sense for it. Inference has checked the shapes by
//! the time a function here runs, so only what depends on values, such as an index, is checked
//! again.

mod accelerated;
mod binary;
mod detect;
mod fourier;
mod grid;
mod index;
mod layout;
mod normalize;
mod number;
pub mod operands;
mod product;
mod random;
mod recurrent;
mod reduce;
mod resample;
mod transposed;
mod unary;
mod unique;
mod window;

pub use self::layout::{View, views};
pub use self::normalize::batch_norm_as_affine;
pub use self::random::{Generator, seed_random};
use crate::error::{Result, bail, ensure, error};
use crate::graph::infer::{Query, infer};
use crate::graph::{Attrs, Fact, Family, Op, Symbols, wrap_axis};
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

/// One node with its inputs' values.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub op: Op,
    pub attrs: &'a Attrs,
    pub inputs: &'a [Option<&'a Tensor>],
    /// What `infer_outputs` gives for these inputs. Only sizes that depend on the data are
    /// symbolic.
    pub outputs: &'a [Fact],
}

pub fn infer_outputs(
    op: Op,
    attrs: &Attrs,
    inputs: &[Option<&Tensor>],
    output_count: usize,
) -> Result<Vec<Fact>> {
    let facts: Vec<Option<Fact>> = inputs.iter().map(|input| input.map(Fact::of_tensor)).collect();
    let inputs: Vec<Option<&Fact>> = facts.iter().map(Option::as_ref).collect();
    infer(Query { op, attrs, inputs: &inputs, output_count, symbols: &mut Symbols::default() })
}

pub fn evaluate(
    op: Op,
    attrs: &Attrs,
    inputs: &[Option<&Tensor>],
    output_count: usize,
) -> Result<Vec<Tensor>> {
    compute(&Call { op, attrs, inputs, outputs: &infer_outputs(op, attrs, inputs, output_count)? })
}

/// One tensor per output.
pub fn compute(call: &Call) -> Result<Vec<Tensor>> {
    let results = by_family(call)?;
    require_not_cancelled().map(|()| results)
}

/// As `compute`, with the same bits on every machine, or else `None`. SIMD kernels round once in a
/// multiply-add where the machine can, and twice elsewhere. float64 goes through none of them.
pub fn compute_portably(call: &Call) -> Option<Vec<Tensor>> {
    let widened_inputs = match call.op.family() {
        Family::Recurrent => return None,
        Family::Product | Family::Window | Family::Normalize => usize::MAX,
        Family::Resample => 1,
        _ if operands::activation(call.op, call.attrs, [None; 2]).is_some() => usize::MAX,
        _ => return compute(call).ok(),
    };
    let mut wide: Vec<Option<Tensor>> = call.inputs.iter().map(|input| input.cloned()).collect();
    for input in
        wide.iter_mut().take(widened_inputs).flatten().filter(|input| input.dtype().is_float())
    {
        *input = input.cast(DType::F64).ok()?;
    }
    let inputs: Vec<Option<&Tensor>> = wide.iter().map(Option::as_ref).collect();
    let results = evaluate(call.op, call.attrs, &inputs, call.outputs.len()).ok()?;
    results
        .iter()
        .zip(call.outputs)
        .map(|(result, output)| result.cast(output.dtype).ok())
        .collect()
}

fn by_family(call: &Call) -> Result<Vec<Tensor>> {
    if call.outputs.iter().all(|output| output.len() == 0 && output.dims().is_some()) {
        return (0..call.outputs.len()).map(|position| call.zeros(position)).collect();
    }
    if let Some(result) = accelerated::compute(call)? {
        return Ok(vec![result]);
    }
    let mut results = match call.op.family() {
        Family::Unary => vec![unary::compute(call)?],
        Family::Binary => vec![binary::compute(call)?],
        Family::Layout => layout::compute(call)?,
        Family::Index => index::compute(call)?,
        Family::Reduce => reduce::compute(call)?,
        Family::Product => vec![product::compute(call)?],
        Family::Window if call.op == Op::ConvTranspose => vec![transposed::compute(call)?],
        Family::Window => window::compute(call)?,
        Family::Normalize => normalize::compute(call)?,
        Family::Resample => vec![resample::compute(call)?],
        Family::Recurrent => recurrent::compute(call)?,
        Family::Detect => vec![detect::compute(call)?],
        Family::Fourier => vec![fourier::compute(call)?],
        Family::Random => vec![random::compute(call)?],
        Family::Unique => unique::compute(call)?,
        Family::Control | Family::Composite => {
            bail!(Internal, "only the executor runs {:?}", call.op)
        }
    };
    results.truncate(call.outputs.len());
    // Functions may answer in the type that they computed in.
    results.iter().zip(call.outputs).map(|(result, output)| result.cast(output.dtype)).collect()
}

impl<'a> Call<'a> {
    fn optional(&self, position: usize) -> Option<&'a Tensor> {
        self.inputs.get(position).copied().flatten()
    }

    fn input(&self, position: usize) -> Result<&'a Tensor> {
        self.optional(position).ok_or_else(|| error!(Internal, "input {position} is missing"))
    }

    fn optional_ints(&self, position: usize) -> Option<Vec<i64>> {
        self.optional(position).map(Tensor::to_i64s)
    }

    /// The `axis` attribute, as an axis of the first input.
    fn axis(&self) -> Result<usize> {
        wrap_axis(self.attrs.int("axis"), self.input(0)?.rank())
    }

    /// The shape of an output.
    fn dims(&self, position: usize) -> Result<Vec<usize>> {
        let dims = self.outputs.get(position).and_then(Fact::dims);
        dims.ok_or_else(|| {
            error!(InvalidInput, "the inputs that give its sizes must be scalars or short vectors")
        })
    }

    fn zeros(&self, position: usize) -> Result<Tensor> {
        Tensor::zeros(self.outputs[position].dtype, &self.dims(position)?)
    }

    fn unknown<T>(&self) -> Result<T> {
        bail!(Unsupported, "{:?} is not defined for {}", self.op, self.input(0)?.dtype())
    }

    /// Integers are computed as `i64`, which orders and divides the upper half of uint64 wrongly.
    fn refuse_huge_unsigned(&self) -> Result<()> {
        let is_huge = |x: &&Tensor| {
            x.dtype() == DType::U64 && x.as_slice::<i64>().iter().any(|&value| value < 0)
        };
        ensure!(
            !self.inputs.iter().flatten().any(is_huge),
            Unsupported,
            "uint64 values from 2^63 on are not supported"
        );
        Ok(())
    }
}

/// The sizes before, of and after an axis, each multiplied out.
fn around(dims: &[usize], axis: usize) -> (usize, usize, usize) {
    (dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product())
}
