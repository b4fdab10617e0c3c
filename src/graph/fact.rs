//! What is known about a value before the model runs.

use std::fmt;
use std::rc::Rc;

use super::Dim;
use crate::error::{Result, ensure};
use crate::kernels::Checkpoint;
use crate::tensor::{Constant, DType, Tensor, check_rank};

/// The longest integer vector whose elements are followed symbolically: enough for the pads of any
/// tensor.
pub const MAX_SYMBOLIC_ELEMENTS: usize = 2 * crate::tensor::MAX_RANK;
/// Keeps sums of sizes, and counts of bytes, far inside an `i64`.
pub const MAX_ELEMENTS: i64 = 1 << 48;

#[derive(Clone)]
pub struct Fact {
    pub dtype: DType,
    pub shape: Vec<Dim>,
    pub constant: Option<Constant>,
    /// The contents of a short int64 scalar or vector that is computed from sizes.
    pub symbolic: Option<Rc<[Dim]>>,
    pub checkpoint: Checkpoint,
}

impl Fact {
    pub fn new(dtype: DType, shape: Vec<Dim>) -> Self {
        Fact { dtype, shape, constant: None, symbolic: None, checkpoint: Checkpoint }
    }

    pub fn fixed(dtype: DType, dims: &[usize]) -> Self {
        Fact::new(dtype, Dim::list(dims))
    }

    pub fn of_constant(constant: Constant) -> Self {
        Fact { constant: Some(constant.clone()), ..Fact::fixed(constant.dtype(), constant.dims()) }
    }

    pub fn of_tensor(tensor: &Tensor) -> Self {
        Fact::of_constant(Constant::Loaded(tensor.clone()))
    }

    /// Another value of this dtype.
    pub fn with_shape(&self, shape: Vec<Dim>) -> Self {
        Fact::new(self.dtype, shape)
    }

    /// Another value of this shape.
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Fact::new(dtype, self.shape.clone())
    }

    /// Another value of this dtype and shape.
    pub fn like(&self) -> Self {
        self.with_dtype(self.dtype)
    }

    pub fn with_elements(mut self, elements: Option<Vec<Dim>>) -> Self {
        let fits = |elements: &Vec<Dim>| {
            elements.len() <= MAX_SYMBOLIC_ELEMENTS && self.len() == elements.len() as i64
        };
        let is_followed = self.dtype == DType::I64 && self.rank() <= 1;
        self.symbolic = elements.filter(|elements| is_followed && fits(elements)).map(Rc::from);
        self
    }

    /// Every value of a graph passes this.
    pub fn check_shape(&self) -> Result<()> {
        check_rank(self.rank())?;
        let mut extent = 1_i64;
        for size in self.shape.iter().filter_map(|size| size.fixed()) {
            ensure!(size >= 0, InvalidInput, "the result would have the shape {:?}", self.shape);
            extent = extent.saturating_mul(size.max(1));
        }
        ensure!(
            extent <= MAX_ELEMENTS,
            Limit,
            "{self:?} has over 2^48 elements. Use smaller sizes"
        );
        Ok(())
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> Dim {
        Dim::product(&self.shape)
    }

    /// The shape, if no size is symbolic. A size that `usize` cannot hold saturates.
    pub fn dims(&self) -> Option<Vec<usize>> {
        self.shape
            .iter()
            .map(|dim| Some(usize::try_from(dim.fixed()?).unwrap_or(usize::MAX)))
            .collect()
    }

    /// The value, if it is constant and in memory.
    pub fn tensor(&self) -> Option<&Tensor> {
        self.constant.as_ref()?.loaded()
    }

    /// The contents of a short integer tensor, where they are known.
    pub fn elements(&self) -> Option<Vec<Dim>> {
        match self.tensor() {
            Some(tensor)
                if tensor.dtype().is_integer() && tensor.len() <= MAX_SYMBOLIC_ELEMENTS =>
            {
                Some(tensor.to_i64s().into_iter().map(Dim::Fixed).collect())
            }
            _ => self.symbolic.as_deref().map(<[Dim]>::to_vec),
        }
    }

    /// The value of a constant that has one element.
    pub fn number(&self) -> Option<f64> {
        self.tensor().filter(|tensor| tensor.len() == 1).map(|tensor| tensor.to_f64s()[0])
    }
}

impl fmt::Debug for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shape: Vec<Dim> = self.shape.iter().map(|size| size.as_declared()).collect();
        write!(f, "{}{shape:?}", self.dtype)
    }
}
