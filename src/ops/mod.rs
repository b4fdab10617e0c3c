//! What each graph operator computes, by family. This is the plain reference: constants are folded
//! with it, the fast steps of `exec` are tested against it, and it runs what they do not take.
//!
//! Every operator takes every dtype that makes sense for it. Inference has checked the shapes by
//! the time a function here runs, so only what depends on values, such as an index, is checked
//! again.

mod binary;
mod fourier;
mod grid;
mod index;
mod layout;
mod normalize;
mod number;

mod product;
mod random;
mod recurrent;
mod reduce;
mod resample;
mod roi_align;
mod room;
mod suppress;
mod transposed;
mod unary;
mod unique;
mod window;

pub use self::index::position;
pub use self::layout::{View, views};
pub use self::normalize::batch_norm_as_affine;
pub use self::random::{Generator, seed_random};
pub use self::recurrent::{RecurrentWeights, resets_before_product};
pub use self::resample::{ResizedLine, resized_lines};
pub use self::roi_align::Region;
pub use self::room::{pack, require_room};
use crate::error::{Result, bail, ensure, error};
use crate::graph::infer::{Query, infer};
use crate::graph::{
    DetectOp, Fact, Family, FourierOp, Op, Operator, ResampleOp, Symbols, UniqueOp, wrap_axis,
};
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

/// One node with its inputs' values.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub operator: &'a Operator,
    pub inputs: &'a [Option<&'a Tensor>],
    /// What `infer_outputs` gives for these inputs. Only sizes that depend on the data are
    /// symbolic.
    pub outputs: &'a [Fact],
}

pub fn infer_outputs(
    operator: &Operator,
    inputs: &[Option<&Tensor>],
    output_count: usize,
) -> Result<Vec<Fact>> {
    let facts: Vec<Option<Fact>> = inputs.iter().map(|input| input.map(Fact::of_tensor)).collect();
    let inputs: Vec<Option<&Fact>> = facts.iter().map(Option::as_ref).collect();
    infer(Query { operator, inputs: &inputs, output_count, symbols: &mut Symbols::default() })
}

pub fn evaluate(
    operator: &Operator,
    inputs: &[Option<&Tensor>],
    output_count: usize,
) -> Result<Vec<Tensor>> {
    compute(&Call { operator, inputs, outputs: &infer_outputs(operator, inputs, output_count)? })
}

/// As `evaluate`, for one output and no input that is left out.
pub fn apply(operator: impl Into<Operator>, inputs: &[&Tensor]) -> Result<Tensor> {
    let inputs: Vec<Option<&Tensor>> = inputs.iter().copied().map(Some).collect();
    Ok(evaluate(&operator.into(), &inputs, 1)?.remove(0))
}

/// One tensor per output.
pub fn compute(call: &Call) -> Result<Vec<Tensor>> {
    let results = by_family(call)?;
    require_not_cancelled().map(|()| results)
}

/// As `compute`, with the same bits on every machine, or else `None`. SIMD kernels round once in a
/// multiply-add where the machine can, and twice elsewhere. float64 goes through none of them.
pub fn compute_portably(call: &Call) -> Option<Vec<Tensor>> {
    let widened_inputs = match call.op().family() {
        Family::Recurrent | Family::Large => return None,
        Family::Product | Family::Window | Family::Normalize => usize::MAX,
        Family::Resample => 1,

        _ => return compute(call).ok(),
    };
    let mut wide: Vec<Option<Tensor>> = call.inputs.iter().map(|input| input.cloned()).collect();
    for input in
        wide.iter_mut().take(widened_inputs).flatten().filter(|input| input.dtype().is_float())
    {
        *input = input.cast(DType::F64).ok()?;
    }
    let inputs: Vec<Option<&Tensor>> = wide.iter().map(Option::as_ref).collect();
    let results = evaluate(call.operator, &inputs, call.outputs.len()).ok()?;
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
    let mut results = match call.operator {
        Operator::Unary(op) => vec![unary::compute(call, op)?],
        Operator::Binary(op) => vec![binary::compute(call, op)?],
        Operator::Layout(op) => layout::compute(call, op)?,
        Operator::Index(op) => vec![index::compute(call, op)?],
        Operator::Reduce(op) => reduce::compute(call, op)?,
        Operator::Product(op) => vec![product::compute(call, op)?],
        Operator::Window(op) => window::compute(call, op)?,
        Operator::Normalize(op) => normalize::compute(call, op)?,
        Operator::Resample(ResampleOp::Resize(resize)) => vec![resample::compute(call, resize)?],
        Operator::Resample(ResampleOp::GridSample(sample)) => vec![grid::compute(call, sample)?],
        Operator::Recurrent(op) => recurrent::compute(call, op)?,
        Operator::Detect(DetectOp::NonMaxSuppression(boxes)) => {
            vec![suppress::compute(call, boxes.center_point_box)?]
        }
        Operator::Detect(DetectOp::RoiAlign(roi)) => vec![roi_align::compute(call, roi)?],
        Operator::Fourier(FourierOp::DFT(dft)) => vec![fourier::compute(call, dft)?],
        Operator::Random(op) => vec![random::compute(call, op)?],
        Operator::Unique(UniqueOp::Unique(unique)) => unique::compute(call, unique)?,
        Operator::Large(_) | Operator::Control(_) => {
            bail!(Internal, "{:?} is computed through its parts", call.op())
        }
    };
    results.truncate(call.outputs.len());
    // Functions may answer in the type that they computed in.
    results.iter().zip(call.outputs).map(|(result, output)| result.cast(output.dtype)).collect()
}

impl<'a> Call<'a> {
    fn op(&self) -> Op {
        self.operator.op()
    }

    fn optional(&self, position: usize) -> Option<&'a Tensor> {
        self.inputs.get(position).copied().flatten()
    }

    fn input(&self, position: usize) -> Result<&'a Tensor> {
        self.optional(position).ok_or_else(|| error!(Internal, "input {position} is missing"))
    }

    fn optional_ints(&self, position: usize) -> Option<Vec<i64>> {
        self.optional(position).map(Tensor::to_i64s)
    }

    /// The position of an axis of the first input.
    fn axis(&self, axis: i64) -> Result<usize> {
        wrap_axis(axis, self.input(0)?.rank())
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
        bail!(Unsupported, "{:?} is not defined for {}", self.op(), self.input(0)?.dtype())
    }

    fn refuse_empty_image(&self) -> Result<()> {
        refuse_empty_image(self.input(0)?.dims(), &self.dims(0)?)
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

/// Resampling needs an input with elements. The arguments are the sizes of it and of the result.
pub fn refuse_empty_image(input: &[usize], result: &[usize]) -> Result<()> {
    ensure!(
        !input.contains(&0),
        InvalidInput,
        "an empty tensor cannot be resampled to the shape {result:?}"
    );
    Ok(())
}

/// The sizes before, of and after an axis, each multiplied out.
fn around(dims: &[usize], axis: usize) -> (usize, usize, usize) {
    (dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product())
}
