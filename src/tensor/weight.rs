//! Constants whose values stay in the source file, with the changes to make to them when they are
//! read.

mod constant;
mod views;

use std::rc::Rc;

pub use self::constant::{Constant, SMALL_BYTES};
use super::scattered::{Part, View, span};
use super::stored::{PIECE_BYTES, Reader};
use super::{Channels, DType, Shrinking, Stored, Tensor, byte_size};
use crate::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::host::Host;
use crate::kernels::Checkpoint;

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
    /// That axis may have been moved since.
    row_axis: usize,
    /// The values are cast to this after the factors, and so are rounded only once.
    cast: Option<DType>,
    /// It comes after the cast.
    shrinking: Option<Shrinking>,
    /// The stored bytes may stand for other elements than bytes.
    unpacking: Option<Unpacking>,
    _checkpoint: Checkpoint,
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
            cast: None,
            row_axis: 0,
            shrinking: None,
            unpacking: None,
            _checkpoint: Checkpoint,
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
        let own = self
            .unpacking
            .as_ref()
            .map_or(self.cast.unwrap_or(self.dtype), |unpacking| unpacking.dtype);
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
            if dtype.bits() < packed.bits() {
                return piece.narrowed(*dtype);
            }
            let per_byte = u64::from(8 / packed.bits());
            let left = byte_size(*dtype, dims) - first * per_byte;
            let count = [left.min(piece.len() as u64 * per_byte) as usize];
            return piece.unpacked(*packed, &count)?.shifted(*bias, *dtype);
        }
        if let Some(factors) = &self.row_factors {
            piece = Channels::along(&self.dims, self.row_axis).scale(piece, first, factors)?;
        }
        let dtype = self.cast.unwrap_or(self.dtype);
        if piece.dtype() != dtype {
            piece = piece.cast(dtype)?;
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
