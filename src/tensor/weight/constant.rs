//! A value that is known before the model runs, be it in memory or still in the source file.

use std::rc::Rc;

use super::{Unpacking, Weight};
use crate::error::{Result, ensure, error};
use crate::host::Host;
use crate::tensor::{
    Channels, DType, Shrinking, Tensor, byte_size, contiguous_strides, packed_size,
};

/// It is enough for the statistics of any batch norm.
pub const SMALL_BYTES: u64 = 1 << 16;
/// Scales, bounds, sizes and pads are values that operators must know, and none has more elements.
const SETTING_ELEMENTS: u64 = 10;

#[derive(Clone)]
pub enum Constant {
    Loaded(Tensor),
    Lazy(Rc<Weight>),
}

impl Constant {
    pub fn dtype(&self) -> DType {
        match self {
            Constant::Loaded(tensor) => tensor.dtype(),
            Constant::Lazy(weight) => weight.dtype(),
        }
    }

    pub fn dims(&self) -> &[usize] {
        match self {
            Constant::Loaded(tensor) => tensor.dims(),
            Constant::Lazy(weight) => weight.dims(),
        }
    }

    pub fn byte_size(&self) -> u64 {
        byte_size(self.dtype(), self.dims())
    }

    /// A small constant is read at once, so that it can fold.
    pub fn is_small(&self) -> bool {
        self.byte_size() <= SMALL_BYTES
    }

    /// Whether to read it at once. A job that skims leaves out what seldom decides a shape.
    pub fn is_worth_reading(&self, host: &Host) -> bool {
        let is_data = self.byte_size() > SETTING_ELEMENTS * self.dtype().size() as u64;
        self.is_small() && !(host.skims() && is_data)
    }

    pub fn loaded(&self) -> Option<&Tensor> {
        match self {
            Constant::Loaded(tensor) => Some(tensor),
            Constant::Lazy(_) => None,
        }
    }

    /// The bytes that the constant needs in a file.
    pub fn packed_size(&self) -> u64 {
        packed_size(self.dtype(), self.dims())
    }

    /// Reads a constant of bytes as the elements that they pack. `dtype` has at most eight bits.
    pub fn unpacked(&self, dtype: DType, dims: &[usize]) -> Result<Constant> {
        let fits = self.dtype().is_byte() && packed_size(dtype, dims) == self.byte_size();
        ensure!(
            fits,
            InvalidInput,
            "{}{:?} does not pack {dtype}{dims:?}",
            self.dtype(),
            self.dims()
        );
        match self {
            Constant::Loaded(tensor) => tensor.unpacked(dtype, dims).map(Constant::Loaded),
            Constant::Lazy(weight) => {
                let is_plain = weight
                    .unpacking
                    .as_ref()
                    .is_none_or(|own| own.packed.bits() == 8 && own.bias == 0);
                ensure!(
                    is_plain && weight.shrinking.is_none(),
                    Unsupported,
                    "a weight is packed twice"
                );
                let unpacking =
                    Some(Unpacking { packed: dtype, bias: 0, dtype, dims: dims.to_vec() });
                Ok(Constant::Lazy(Rc::new(Weight { unpacking, ..Weight::clone(weight) })))
            }
        }
    }

    /// The reverse of `unpacked`: the bytes that a file holds, in this shape.
    pub fn packed(&self, dims: &[usize]) -> Result<Constant> {
        let bytes = match self {
            Constant::Loaded(tensor) => {
                let bytes = tensor.packed()?;
                Constant::Loaded(bytes.reinterpreted(DType::U8, &[bytes.bytes().len()])?)
            }
            Constant::Lazy(weight) => {
                Constant::Lazy(Rc::new(Weight { unpacking: None, ..Weight::clone(weight) }))
            }
        };
        bytes.unpacked(DType::U8, dims)
    }

    /// As `Tensor::shifted`, for a constant that is of a storage type or has been unpacked.
    pub fn shifted(&self, bias: u8, dtype: DType) -> Result<Constant> {
        match self {
            Constant::Loaded(tensor) => tensor.shifted(bias, dtype).map(Constant::Loaded),
            Constant::Lazy(weight) => {
                let shift = |own: Unpacking| Unpacking { bias: own.bias + bias, dtype, ..own };
                let packed = weight.dtype;
                let as_stored = Unpacking { packed, bias: 0, dtype, dims: weight.dims.clone() };
                let as_stored = packed.is_minifloat().then_some(as_stored);
                let unpacking = weight.unpacking.clone().or(as_stored).map(shift);
                ensure!(unpacking.is_some(), Internal, "the weight has no storage type");
                Ok(Constant::Lazy(Rc::new(Weight { unpacking, ..Weight::clone(weight) })))
            }
        }
    }

    /// As `Tensor::narrowed`, for a constant of bytes that the file holds as they are.
    pub fn narrowed(&self, dtype: DType) -> Option<Constant> {
        match self {
            _ if self.dtype() != dtype.as_byte() => None,
            Constant::Loaded(tensor) => tensor.narrowed(dtype).ok().map(Constant::Loaded),
            // Other weights come in pieces that may end within a byte.
            Constant::Lazy(weight) if weight.is_contiguous() => {
                self.unpacked(self.dtype(), self.dims()).ok()?.shifted(0, dtype).ok()
            }
            Constant::Lazy(_) => None,
        }
    }

    /// One index of the first axis, unless that would have to be computed.
    pub fn row(&self, index: usize) -> Option<Constant> {
        let (_, dims) = self.dims().split_first().filter(|(count, _)| index < **count)?;
        match self {
            Constant::Loaded(tensor) => {
                let strides = contiguous_strides(tensor.dims());
                tensor
                    .strided(dims, &strides[1..], index * strides[0] as usize)
                    .ok()
                    .map(Constant::Loaded)
            }
            Constant::Lazy(weight) => {
                let is_plain = weight.row_factors.is_none()
                    && weight.shrinking.is_none()
                    && weight.unpacking.is_none();
                let offset = weight.offset + index as u64 * weight.strides[0];
                let strides = weight.strides[1..].to_vec();
                let row = Weight { dims: dims.to_vec(), strides, offset, ..Weight::clone(weight) };
                is_plain.then(|| Constant::Lazy(Rc::new(row)))
            }
        }
    }

    /// Multiplies each index of the first axis by its factor. `None` if that cannot be put off
    /// until reading.
    pub fn with_scaled_rows(&self, factors: &[f32]) -> Option<Constant> {
        if self.dims().first() != Some(&factors.len())
            || self.byte_size() == 0
            || self.dtype().widened() != DType::F32
        {
            return None;
        }
        match self {
            Constant::Loaded(tensor) => {
                let scaled = Channels::along(tensor.dims(), 0).scale(tensor.clone(), 0, factors);
                scaled.and_then(|scaled| scaled.cast(tensor.dtype())).ok().map(Constant::Loaded)
            }
            Constant::Lazy(weight)
                if weight.row_factors.is_none() && weight.shrinking.is_none() =>
            {
                Some(Constant::Lazy(Rc::new(Weight {
                    row_factors: Some(factors.into()),
                    row_axis: 0,
                    ..Weight::clone(weight)
                })))
            }
            Constant::Lazy(_) => None,
        }
    }

    /// A stored weight is cast as it is read. int64 saturates, since its ends stand for "no bound".
    pub fn cast(&self, dtype: DType) -> Result<Constant> {
        Ok(match self {
            _ if self.dtype() == dtype => self.clone(),
            Constant::Loaded(tensor) if tensor.dtype() == DType::I64 => {
                let (least, most) = dtype.integer_range();
                let values: Vec<i64> =
                    tensor.to_i64s().iter().map(|&own| own.clamp(least, most)).collect();
                Constant::Loaded(Tensor::vector(&values).reshaped(tensor.dims())?.cast(dtype)?)
            }
            Constant::Loaded(tensor) => Constant::Loaded(tensor.cast(dtype)?),
            Constant::Lazy(weight) => {
                let is_plain = weight.unpacking.is_none() && weight.shrinking.is_none();
                ensure!(
                    is_plain,
                    InvalidInput,
                    "weights of {} cannot also be {dtype}. Choose one",
                    self.dtype()
                );
                Constant::Lazy(Rc::new(Weight { cast: Some(dtype), ..Weight::clone(weight) }))
            }
        })
    }

    /// The constant must be a float one that is not shrunk already.
    pub fn shrunk(&self, shrinking: Shrinking) -> Result<Constant> {
        Ok(match self {
            Constant::Loaded(tensor) => Constant::Loaded(shrinking.apply(tensor.clone(), 0)?),
            Constant::Lazy(weight) => Constant::Lazy(Rc::new(Weight {
                shrinking: Some(shrinking),
                ..Weight::clone(weight)
            })),
        })
    }

    /// Hands the values to `take` in row-major order, in pieces of any shape.
    pub async fn stream(&self, host: &Host, mut take: impl AsyncFnMut(Tensor)) -> Result<()> {
        match self {
            Constant::Loaded(tensor) => take(tensor.clone()).await,
            Constant::Lazy(weight) => weight.stream(host, take).await?,
        }
        Ok(())
    }

    pub async fn load(&self, host: &Host) -> Result<Tensor> {
        if let Constant::Loaded(tensor) = self {
            return Ok(tensor.clone());
        }
        let mut whole = Tensor::zeros(self.dtype(), self.dims())?;
        let mut filled = 0;
        let bytes = whole.as_mut_slice::<u8>();
        self.stream(host, async |piece| {
            bytes[filled..][..piece.bytes().len()].copy_from_slice(piece.bytes());
            filled += piece.bytes().len();
        })
        .await?;
        (filled == bytes.len())
            .then_some(whole)
            .ok_or_else(|| error!(Internal, "a weight was read in part"))
    }
}
