//! Type and shape inference. It is the only check of a node's inputs: with fixed sizes, whatever
//! passes is safe to compute.

mod attention;
mod binary;
mod detect;
mod fourier;
mod index;
mod large;
mod layout;
mod normalize;
mod product;
mod quantized;
mod random;
mod recurrent;
mod reduce;
mod resample;
mod unary;
mod unique;
mod window;

pub use self::layout::{SliceAxis, pad_widths, slice_axis, transpose_order};
pub use self::reduce::reduced_axes;
pub use self::resample::{ResizedAxis, resized_axes};
use super::attributes::{ScatterElements, ScatterND, ScatterReduction};
use super::{Dim, Fact, Family, FourierOp, IndexOp, Op, Operator, Symbols, UnaryOp, UniqueOp};
use crate::error::{Result, bail, ensure, error};
use crate::tensor::{DType, check_rank};

/// One node, as inference sees it.
pub struct Query<'a> {
    pub operator: &'a Operator,
    pub inputs: &'a [Option<&'a Fact>],
    pub output_count: usize,
    pub symbols: &'a mut Symbols,
}

/// One fact per output.
pub fn infer(mut query: Query) -> Result<Vec<Fact>> {
    let query = &mut query;
    query.refuse_storage_types()?;
    query.refuse_arithmetic_on_strings()?;
    let mut facts = match query.operator {
        Operator::Unary(op) => vec![unary::infer(query, op)?],
        Operator::Binary(op) => vec![binary::infer(query, op)?],
        Operator::Layout(op) => layout::infer(query, op)?,
        Operator::Index(op) => vec![index::infer(query, op)?],
        Operator::Reduce(op) => reduce::infer(query, op)?,
        Operator::Product(op) => vec![product::infer(query, op)?],
        Operator::Window(op) => window::infer(query, op)?,
        Operator::Normalize(op) => normalize::infer(query, op)?,
        Operator::Resample(op) => vec![resample::infer(query, op)?],
        Operator::Recurrent(op) => recurrent::infer(query, op)?,
        Operator::Detect(op) => vec![detect::infer(query, op)?],
        Operator::Fourier(FourierOp::DFT(dft)) => vec![fourier::infer(query, dft)?],
        Operator::Random(op) => vec![random::infer(query, op)?],
        Operator::Unique(UniqueOp::Unique(unique)) => unique::infer(query, unique)?,
        Operator::Large(op) => large::infer(query, op)?,
        Operator::Control(op) => bail!(Internal, "{op:?} is inferred from its subgraphs"),
    };
    ensure!(
        (1..=facts.len()).contains(&query.output_count),
        Unsupported,
        "{} outputs are not supported",
        query.output_count
    );
    facts.truncate(query.output_count);
    facts.iter().try_for_each(Fact::check_shape)?;
    Ok(facts)
}

impl<'a> Query<'a> {
    fn refuse_storage_types(&self) -> Result<()> {
        let takes_them = match self.operator.op() {
            Op::Cast | Op::Identity | Op::QuantizeLinear | Op::DequantizeLinear | Op::Gather => {
                true
            }
            op => op.family() == Family::Layout && op != Op::Range,
        };
        match self.inputs.iter().flatten().find(|input| input.dtype.is_for_storage()) {
            Some(input) if !takes_them => bail!(Unsupported, "it does not take {}", input.dtype),
            _ => Ok(()),
        }
    }

    fn refuse_arithmetic_on_strings(&self) -> Result<()> {
        let has_strings = self.inputs.iter().flatten().any(|input| input.dtype == DType::Str);
        let takes_them = match self.operator {
            Operator::Unary(UnaryOp::Cast(cast)) => {
                let is_alike = has_strings == (cast.to == DType::Str.onnx_code());
                ensure!(
                    is_alike,
                    Unsupported,
                    "a cast between strings and numbers is not supported. Do it outside the model"
                );
                true
            }
            Operator::Index(
                IndexOp::ScatterElements(ScatterElements { reduction, .. })
                | IndexOp::ScatterND(ScatterND { reduction }),
            ) => *reduction == ScatterReduction::None,
            operator => match operator.op() {
                Op::Identity | Op::Equal | Op::Where | Op::TfIdfVectorizer => true,
                Op::Range | Op::NonZero | Op::Pad | Op::Trilu => false,
                op => matches!(op.family(), Family::Layout | Family::Index),
            },
        };
        ensure!(takes_them || !has_strings, Unsupported, "it does not take strings");
        Ok(())
    }

    fn optional(&self, position: usize) -> Option<&'a Fact> {
        self.inputs.get(position).copied().flatten()
    }

    fn input(&self, position: usize) -> Result<&'a Fact> {
        self.optional(position).ok_or_else(|| error!(InvalidInput, "input {position} is missing"))
    }

    fn input_of_rank(&self, position: usize, least: usize) -> Result<&'a Fact> {
        let fact = self.input(position)?;
        ensure!(fact.rank() >= least, InvalidInput, "input {position} needs at least {least} axes");
        Ok(fact)
    }

    fn indices(&self, position: usize) -> Result<&'a Fact> {
        let fact = self.input(position)?;
        ensure!(
            matches!(fact.dtype, DType::I32 | DType::I64),
            InvalidInput,
            "input {position} must hold integers"
        );
        Ok(fact)
    }

    fn floats(&self, position: usize) -> Result<&'a Fact> {
        let fact = self.input(position)?;
        ensure!(fact.dtype.is_float(), InvalidInput, "input {position} must hold floats");
        Ok(fact)
    }

    /// The shape of an input that must have exactly `N` axes.
    fn sizes<const N: usize>(&self, position: usize) -> Result<[Dim; N]> {
        let shape = &self.input(position)?.shape[..];
        let wrong = |_| error!(InvalidInput, "input {position} cannot have {} axes", shape.len());
        shape.try_into().map_err(wrong)
    }

    /// As `elements`, for an input that holds sizes.
    fn new_sizes(&mut self, position: usize) -> Result<Vec<Dim>> {
        let elements = self.elements(position)?;
        Ok(match self.input(position)?.elements() {
            Some(_) => elements,
            None => elements.iter().map(|_| self.symbols.size()).collect(),
        })
    }

    /// The contents of an integer input. Those that only a run can tell come as new symbols.
    fn elements(&mut self, position: usize) -> Result<Vec<Dim>> {
        let fact = self.indices(position)?;
        match (fact.elements(), fact.len().fixed()) {
            (Some(elements), _) => Ok(elements),
            (None, Some(count)) => {
                // Pads come in pairs.
                check_rank((count as u64).div_ceil(2).min(u32::MAX.into()) as usize)?;
                Ok((0..count).map(|_| self.symbols.integer(None, None)).collect())
            }
            (None, None) => {
                bail!(Undecided, "the length of input {position} must not depend on the data")
            }
        }
    }

    /// The contents of an optional input that decides the rank or the axes of the result.
    fn constant_ints(&self, position: usize) -> Result<Option<Vec<i64>>> {
        if self.optional(position).is_none() {
            return Ok(None);
        }
        if self.indices(position)?.len() == 0 {
            return Ok(Some(Vec::new()));
        }
        let tensor = self.indices(position)?.tensor();
        let tensor =
            tensor.ok_or_else(|| error!(Undecided, "input {position} must be a constant"))?;
        check_rank(tensor.len()).map(|()| Some(tensor.to_i64s()))
    }

    /// The dtype that the inputs at these positions share. Those that are left out do not count.
    fn common_dtype(&self, positions: impl IntoIterator<Item = usize>) -> Result<DType> {
        let mut dtypes =
            positions.into_iter().filter_map(|position| Some(self.optional(position)?.dtype));
        let first = dtypes.next().ok_or_else(|| error!(InvalidInput, "the inputs are missing"))?;
        ensure!(dtypes.all(|dtype| dtype == first), InvalidInput, "the inputs must have one type");
        Ok(first)
    }

    fn require_scalars(&self, positions: impl IntoIterator<Item = usize>) -> Result<()> {
        for position in positions {
            let is_scalar =
                self.optional(position).is_none_or(|fact| fact.len().equals(1) != Some(false));
            ensure!(is_scalar, InvalidInput, "input {position} must have one element");
        }
        Ok(())
    }
}

/// The dtype that an attribute names by its number in ONNX, where 0 stands for `default`.
pub fn stated_dtype(code: i64, default: DType) -> Result<DType> {
    let dtype = if code == 0 { Some(default) } else { DType::from_onnx_code(code) };
    dtype.ok_or_else(|| error!(Unsupported, "the element type {code} is not supported"))
}

/// Two sizes that must be equal, as the one that says more.
fn same_size(a: Dim, b: Dim) -> Result<Dim> {
    match (a, b) {
        (Dim::Fixed(_), Dim::Fixed(_)) if a != b => {
            bail!(InvalidInput, "the sizes {a} and {b} must be equal")
        }
        (_, Dim::Fixed(_)) => Ok(b),
        _ => Ok(a),
    }
}

fn same_shape(a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
    ensure!(a.len() == b.len(), InvalidInput, "the shapes {a:?} and {b:?} must be equal");
    a.iter().zip(b).map(|(&a, &b)| same_size(a, b)).collect()
}

/// Checks that `from` broadcasts to `to` and does not enlarge it.
fn require_broadcast_to(from: &[Dim], to: &[Dim]) -> Result<()> {
    let fits = |(&from, &to): (&Dim, &Dim)| {
        from.equals(1) != Some(false) || from.equals(to) != Some(false)
    };
    let all_fit = from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(fits);
    ensure!(all_fit, InvalidInput, "the shape {from:?} does not broadcast to {to:?}");
    Ok(())
}

fn replaced(shape: &[Dim], axis: usize, sizes: &[Dim]) -> Vec<Dim> {
    [&shape[..axis], sizes, &shape[axis + 1..]].concat()
}
