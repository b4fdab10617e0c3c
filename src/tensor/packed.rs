//! Elements of less than a byte. A file packs them, lowest bits first, and a tensor gives each a
//! byte of its own.

use super::{DType, Tensor, byte_size};
use crate::error::{Result, ensure};
use crate::kernels;

/// The bytes that a tensor needs in a file.
pub fn packed_size(dtype: DType, dims: &[usize]) -> u64 {
    byte_size(dtype, dims).div_ceil((8 / dtype.bits()).max(1).into())
}

impl Tensor {
    /// The tensor that these bytes hold in a file.
    pub fn unpacked(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        if dtype.bits() >= 8 {
            return self.reinterpreted(dtype, dims);
        }
        let needed = packed_size(dtype, dims);
        let given = self.bytes().len();
        ensure!(
            needed == given as u64,
            InvalidInput,
            "{dtype}{dims:?} needs {needed} bytes of data, but has {given}"
        );
        let mut result = Tensor::zeros(dtype, dims)?;
        let is_signed = dtype.as_byte() == DType::I8;
        kernels::unpack_bits(self.bytes(), dtype.bits(), is_signed, result.as_mut_slice());
        Ok(result)
    }

    /// The bytes of the elements in memory, less `bias`, as those of another type of one byte.
    pub fn shifted(&self, bias: u8, dtype: DType) -> Result<Tensor> {
        let mut result = if bias == 0 { self.clone() } else { self.copied_as(self.dtype)? };
        if bias != 0 {
            kernels::subtract_from_bytes(result.as_mut_slice(), bias);
        }
        result.reinterpreted(dtype, &self.dims)
    }

    /// The same bytes as an integer type of fewer bits, which must hold them.
    pub fn narrowed(&self, dtype: DType) -> Result<Tensor> {
        let (least, most) = dtype.integer_range();
        let fits = |byte: &u8| i64::from(byte.wrapping_sub(least as u8)) <= most - least;
        ensure!(
            self.bytes().iter().all(fits),
            Unsupported,
            "a quantised weight lies outside the range that the model states for it"
        );
        self.reinterpreted(dtype, &self.dims)
    }

    /// A tensor whose bytes are those that a file holds for this one. Strings get the form in which
    /// they cross to JavaScript.
    pub fn packed(&self) -> Result<Tensor> {
        if self.dtype == DType::Str {
            return self.packed_strings();
        }
        if self.dtype.bits() >= 8 {
            return Ok(self.clone());
        }
        let mut bytes = Tensor::zeros(DType::U8, &[packed_size(self.dtype, &self.dims) as usize])?;
        kernels::pack_bits(self.bytes(), self.dtype.bits(), bytes.as_mut_slice());
        Ok(bytes)
    }
}
