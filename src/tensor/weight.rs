//! Constants whose values stay in the source file, with the changes to make to them when they are
//! read.

mod views;

use std::rc::Rc;

use super::scattered::{Part, View, span};
use super::stored::{PIECE_BYTES, Reader};
use super::{
    Channels, DType, Shrinking, Stored, Tensor, byte_size, contiguous_strides, packed_size,
};
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};
use crate::host::Host;

/// A view of stored bytes.
#[derive(Clone)]
pub struct Weight {
    stored: Rc<Stored>,
    /// As it is stored.
    dtype: DType,
    dims: Vec<usize>,
    /// In elements, as is `offset`.
    strides: Vec<u64>,
    offset: u64,
    /// One factor for each index of the first axis.
    row_factors: Option<Rc<[f32]>>,
    /// Where that axis has been moved to since.
    row_axis: usize,
    /// Comes after the factors.
    shrinking: Option<Shrinking>,
    /// The stored bytes may stand for other elements than bytes.
    unpacking: Option<Unpacking>,
}

#[derive(Clone)]
struct Unpacking {
    /// The file packs elements of this type.
    packed: DType,
    /// This is taken away from each.
    bias: u8,
    /// They are handed on as this type, which has a byte for each too.
    dtype: DType,
    dims: Vec<usize>,
}

/// What tells whether two weights are one view of one storage, as tied weights are.
#[derive(PartialEq, Eq, Hash)]
pub struct Identity(*const Stored, DType, Vec<usize>, Vec<u64>, u64, Option<*const f32>);

impl Weight {
    pub fn new(
        stored: Rc<Stored>,
        dtype: DType,
        dims: Vec<usize>,
        strides: Vec<u64>,
        offset: u64,
    ) -> Result<Self> {
        super::check_rank(dims.len())?;
        let weight = Weight {
            stored,
            dtype,
            dims,
            strides,
            offset,
            row_factors: None,
            row_axis: 0,
            shrinking: None,
            unpacking: None,
        };
        let end = offset.saturating_add(weight.span()).saturating_mul(dtype.size() as u64);
        let fits = weight.dims.len() == weight.strides.len()
            && (weight.span() == 0 || end <= weight.stored.len);
        let (Stored { label, len, .. }, dims) = (&*weight.stored, &weight.dims);
        ensure!(
            fits,
            Damaged,
            "{label} has {len} bytes, too few for a tensor of type {dtype}{dims:?}"
        );
        Ok(weight)
    }

    pub fn contiguous(stored: Rc<Stored>, dtype: DType, dims: Vec<usize>) -> Result<Self> {
        let strides = dense_strides(&dims);
        Weight::new(stored, dtype, dims, strides, 0)
    }

    pub fn dtype(&self) -> DType {
        let own = self.unpacking.as_ref().map_or(self.dtype, |unpacking| unpacking.dtype);
        self.shrinking.as_ref().map_or(own, Shrinking::dtype)
    }

    pub fn dims(&self) -> &[usize] {
        self.unpacking.as_ref().map_or(&self.dims, |unpacking| &unpacking.dims)
    }

    pub fn byte_size(&self) -> u64 {
        byte_size(self.dtype(), self.dims())
    }

    pub fn is_external(&self) -> bool {
        matches!(self.stored.origin, super::Origin::External(_))
    }

    pub fn identity(&self) -> Identity {
        let factors = self.row_factors.as_ref().map(|factors| factors.as_ptr());
        Identity(
            Rc::as_ptr(&self.stored),
            self.dtype(),
            self.dims().to_vec(),
            self.strides.clone(),
            self.offset,
            factors,
        )
    }

    pub fn may_overlap(&self, other: &Weight) -> bool {
        let bytes = |view: &Weight| {
            [view.offset, view.offset + view.span()]
                .map(|at| at.saturating_mul(view.dtype.size() as u64))
        };
        let ([start, end], [other_start, other_end]) = (bytes(self), bytes(other));
        Rc::ptr_eq(&self.stored, &other.stored) && start.max(other_start) < end.min(other_end)
    }

    fn span(&self) -> u64 {
        span(&self.dims, &self.strides)
    }

    fn is_contiguous(&self) -> bool {
        let expected = dense_strides(&self.dims);
        self.dims
            .iter()
            .zip(&self.strides)
            .zip(expected)
            .all(|((&size, &stride), dense)| size == 1 || stride == dense)
    }

    /// Reads the values in row-major order and hands them to `take` as flat pieces.
    async fn stream(&self, host: &Host, mut take: impl AsyncFnMut(Tensor)) -> Result<()> {
        let size = self.dtype.size() as u64;
        let mut done = 0;
        if self.span() == 0 {
            return Ok(());
        }
        if !self.is_contiguous() {
            let view = View { stored: &self.stored, dtype: self.dtype, strides: &self.strides };
            let mut pending = vec![Part { dims: self.dims.clone(), from: self.offset, to: 0 }];
            while let Some(band) = view.next_band(host, &mut pending).await? {
                for bytes in band.bytes().chunks(PIECE_BYTES as usize) {
                    let piece = Tensor::new(
                        self.dtype,
                        vec![bytes.len() / size as usize],
                        Buffer::copy_of(bytes),
                    )?;
                    take(self.changed(piece, done)?).await;
                    done += bytes.len() as u64 / size;
                }
            }
            return Ok(());
        }
        let mut reader = Reader::new(&self.stored);
        reader.seek(host, self.offset * size).await?;
        while done < self.span() {
            let count = (PIECE_BYTES / size).min(self.span() - done);
            let piece = Tensor::new(
                self.dtype,
                vec![count as usize],
                reader.next(host, count * size).await?,
            )?;
            take(self.changed(piece, done)?).await;
            done += count;
        }
        reader.finish(host).await
    }

    /// `piece` starts at element `first`.
    fn changed(&self, mut piece: Tensor, first: u64) -> Result<Tensor> {
        if let Some(Unpacking { packed, bias, dtype, dims }) = &self.unpacking {
            let per_byte = u64::from(8 / packed.bits());
            let left = byte_size(*dtype, dims) - first * per_byte;
            let count = [left.min(piece.len() as u64 * per_byte) as usize];
            return piece.unpacked(*packed, &count)?.shifted(*bias, *dtype);
        }
        if let Some(factors) = &self.row_factors {
            piece = Channels::along(&self.dims, self.row_axis)
                .scale(piece, first, factors)?
                .cast(self.dtype)?;
        }
        match &self.shrinking {
            Some(shrinking) => shrinking.apply(piece, first),
            None => Ok(piece),
        }
    }
}

fn dense_strides(dims: &[usize]) -> Vec<u64> {
    (1..=dims.len()).map(|inner| byte_size(DType::U8, &dims[inner..])).collect()
}

/// A value that is known before the model runs.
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
                let unpacking = weight.unpacking.clone().map(shift);
                ensure!(unpacking.is_some(), Internal, "the weight has no storage type");
                Ok(Constant::Lazy(Rc::new(Weight { unpacking, ..Weight::clone(weight) })))
            }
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
