//! Dtypes, tensors, and weights that stay a byte range of the source until someone needs their
//! values.

mod cast;
mod checksum;
mod dtype;
mod growing;
mod inflate;
mod minifloat;
mod nibbles;
mod packed;
mod scattered;
mod shrink;
mod stored;
mod strided;
mod strings;
mod weight;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use bytemuck::Pod;

pub use self::dtype::DType;
pub use self::nibbles::Nibbles;
pub use self::packed::packed_size;
pub use self::shrink::{Channels, Rounding, Shrinking};
pub use self::stored::{Origin, Start, Stored};
pub use self::strided::{Walk, contiguous_strides};
pub use self::strings::Lease;
pub use self::weight::{Constant, SMALL_BYTES, Weight};
use crate::buffer::{Buffer, MAX_BYTES};
use crate::error::{Result, ensure};
use crate::kernels::{AppendOnly, Elements};

pub const MAX_RANK: usize = 64;

pub fn check_rank(rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, Limit, "a tensor has over {MAX_RANK} axes. Merge some in the model");
    Ok(())
}

/// A shape that a file states. The limit is wasm's, on every target.
pub fn stated_dims(sizes: &[i64]) -> Result<Vec<usize>> {
    check_rank(sizes.len())?;
    let size = |&size: &i64| {
        ensure!(size >= 0, Damaged, "the shape {sizes:?} is impossible");
        ensure!(
            size >> 32 == 0,
            Limit,
            "the shape {sizes:?} has a size of 2^32 or more. Use smaller sizes"
        );
        Ok(size as usize)
    };
    sizes.iter().map(size).collect()
}

/// A Rust type that stands for a dtype. Bools are stored as `u8`.
pub trait Element: Pod {
    const DTYPE: DType;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => { $(impl Element for $type { const DTYPE: DType = DType::$dtype; })* };
}
elements!(u8 => U8, i32 => I32, i64 => I64, f32 => F32, f64 => F64);

/// A dense row-major tensor. Clones share their data.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    dims: Vec<usize>,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Whole(Rc<Buffer>),
    /// These are so many bytes at the start of memory that a longer tensor may share.
    Start(Rc<AppendOnly>, usize),
}

impl From<Buffer> for Data {
    fn from(buffer: Buffer) -> Data {
        Data::Whole(Rc::new(buffer))
    }
}

/// The bytes that a tensor needs. Saturates, so that an absurd size fails to allocate and does not
/// wrap around.
pub fn byte_size(dtype: DType, dims: &[usize]) -> u64 {
    dims.iter().fold(dtype.size() as u64, |bytes, &size| bytes.saturating_mul(size as u64))
}

pub fn total_bytes(weights: &mut dyn Iterator<Item = &Constant>) -> u64 {
    weights.map(Constant::byte_size).fold(0, u64::saturating_add)
}

/// Code that walks an empty tensor still multiplies its other sizes.
fn check_extent(dims: &[usize]) -> Result<()> {
    let extent =
        dims.iter().fold(1, |extent: u64, &size| extent.saturating_mul(size.max(1) as u64));
    ensure!(
        extent <= MAX_BYTES,
        Limit,
        "a tensor of shape {dims:?} is too large. Use a smaller model or input"
    );
    Ok(())
}

impl Tensor {
    pub fn new(dtype: DType, dims: Vec<usize>, data: Buffer) -> Result<Self> {
        let needed = byte_size(dtype, &dims);
        let given = data.len();
        ensure!(
            needed == given as u64,
            InvalidInput,
            "{dtype}{dims:?} needs {needed} bytes of data, but has {given}"
        );
        check_extent(&dims)?;
        Ok(Tensor { dtype, dims, data: data.into() })
    }

    pub fn zeros(dtype: DType, dims: &[usize]) -> Result<Self> {
        Tensor::new(dtype, dims.to_vec(), Buffer::zeroed(byte_size(dtype, dims))?)
    }

    pub fn vector<T: Element>(values: &[T]) -> Self {
        let data = Buffer::copy_of(bytemuck::cast_slice(values)).into();
        Tensor { dtype: T::DTYPE, dims: vec![values.len()], data }
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Tensor { dims: Vec::new(), ..Tensor::vector(&[value]) }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes().len() / self.dtype.size()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.data {
            Data::Whole(buffer) => buffer,
            Data::Start(memory, len) => &memory.bytes()[..*len],
        }
    }

    pub fn elements(&self) -> Elements<'_> {
        Elements { element: self.dtype.element(), bytes: self.bytes() }
    }

    /// The data as `T`, which is the tensor's element type or any type of that size.
    pub fn as_slice<T: Pod>(&self) -> &[T] {
        let bytes = self.bytes();
        if bytes.is_empty() {
            &[]
        } else {
            bytemuck::cast_slice(&bytes[..bytes.len() / size_of::<T>() * size_of::<T>()])
        }
    }

    /// Copies the data first if a clone shares it. That cannot fail, so a large tensor should come
    /// from `copied_as`.
    pub fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        if self.is_shared() {
            self.data = Buffer::copy_of(self.bytes()).into();
        }
        match &mut self.data {
            Data::Whole(buffer) => Rc::get_mut(buffer).map_or(&mut [], Buffer::as_mut_slice),
            Data::Start(..) => &mut [],
        }
    }

    /// The same data under another shape.
    pub fn reshaped(&self, dims: &[usize]) -> Result<Self> {
        self.reinterpreted(self.dtype, dims)
    }

    /// The same bytes under another dtype and shape.
    pub fn reinterpreted(&self, dtype: DType, dims: &[usize]) -> Result<Self> {
        let fits = byte_size(dtype, dims) == self.bytes().len() as u64;
        ensure!(fits, InvalidInput, "{self:?} cannot be seen as {dtype}{dims:?}");
        check_extent(dims)?;
        Ok(Tensor { dtype, dims: dims.to_vec(), data: self.data.clone() })
    }

    /// As `reinterpreted`, without leaving a clone behind that would share the data.
    pub fn into_shape(self, dtype: DType, dims: &[usize]) -> Result<Self> {
        if (self.dtype, &self.dims[..]) == (dtype, dims) {
            Ok(self)
        } else {
            self.reinterpreted(dtype, dims)
        }
    }

    /// Whether a clone holds the same data, so that writing would copy it.
    pub fn is_shared(&self) -> bool {
        !matches!(&self.data, Data::Whole(buffer) if Rc::strong_count(buffer) == 1)
    }

    /// The memory, for reuse, unless a clone still holds it.
    pub fn into_unshared_buffer(self) -> Option<Buffer> {
        match self.data {
            Data::Whole(buffer) => Rc::into_inner(buffer),
            Data::Start(..) => None,
        }
    }
}

/// Bit for bit, so that a NaN equals itself.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let has_same_bytes =
            || std::ptr::eq(self.bytes(), other.bytes()) || self.bytes() == other.bytes();
        self.dtype == other.dtype && self.dims == other.dims && has_same_bytes()
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dtype, &self.dims, self.bytes()).hash(state);
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.dims)
    }
}
