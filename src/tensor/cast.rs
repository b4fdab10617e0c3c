//! Conversion between dtypes.

use bytemuck::{cast_slice, cast_slice_mut};

use super::DType::{self, *};
use super::Tensor;
use super::minifloat::Minifloat;
use crate::error::Result;
use crate::kernels;

const CHUNK: usize = 512;

fn convert(from: DType, source: &[u8], to: DType, target: &mut [u8]) {
    convert_saturating(from, source, to, target, true);
}

fn convert_saturating(from: DType, source: &[u8], to: DType, target: &mut [u8], saturates: bool) {
    if from == to || !(from.is_minifloat() || to.is_for_storage()) {
        return kernels::cast(from.element(), source, to.element(), target);
    }
    let mut table = [0.0; 256];
    if let Some(format) = Minifloat::of(from) {
        table = std::array::from_fn(|code| format.decode(code as u8));
    }
    let mut wide = [0f64; CHUNK];
    for (source, target) in
        source.chunks(CHUNK * from.size()).zip(target.chunks_mut(CHUNK * to.size()))
    {
        let wide = &mut wide[..source.len() / from.size()];
        if from.is_minifloat() {
            wide.iter_mut()
                .zip(source)
                .for_each(|(value, &code)| *value = table[usize::from(code)]);
        } else {
            kernels::cast(from.element(), source, F64.element(), cast_slice_mut(wide));
        }
        if let Some(format) = Minifloat::of(to) {
            target
                .iter_mut()
                .zip(wide)
                .for_each(|(code, value)| *code = format.encode(*value, saturates));
            continue;
        }
        kernels::cast(F64.element(), cast_slice(wide), to.element(), target);
        if to.bits() < 8 {
            target.iter_mut().for_each(|byte| *byte = wrapped(*byte, to));
        }
    }
}

/// Keeps only the low bits that an integer type of less than a byte has.
fn wrapped(byte: u8, dtype: DType) -> u8 {
    let unused = 8 - dtype.bits();
    if dtype.is_unsigned() {
        byte << unused >> unused
    } else {
        ((byte << unused) as i8 >> unused) as u8
    }
}

impl Tensor {
    pub fn cast(&self, dtype: DType) -> Result<Tensor> {
        if dtype == self.dtype { Ok(self.clone()) } else { self.copied_as(dtype) }
    }

    /// As `cast`, with data of its own to write to.
    pub fn copied_as(&self, dtype: DType) -> Result<Tensor> {
        let mut result = Tensor::zeros(dtype, &self.dims)?;
        convert(self.dtype, self.bytes(), dtype, result.as_mut_slice());
        Ok(result)
    }

    /// As `cast`, but a value beyond the range of a float8 becomes infinite or NaN.
    pub fn cast_unsaturated(&self, dtype: DType) -> Result<Tensor> {
        let mut result = Tensor::zeros(dtype, &self.dims)?;
        convert_saturating(self.dtype, self.bytes(), dtype, result.as_mut_slice(), false);
        Ok(result)
    }

    /// The values, without a copy of them all.
    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        self.bytes().chunks(CHUNK * self.dtype.size()).flat_map(|bytes| {
            let mut values = vec![0.0; bytes.len() / self.dtype.size()];
            convert(self.dtype, bytes, F64, cast_slice_mut(&mut values));
            values
        })
    }

    /// For short tensors, as are the next two, since they cannot fail for lack of memory.
    pub fn to_i64s(&self) -> Vec<i64> {
        let mut values = vec![0; self.len()];
        convert(self.dtype, self.bytes(), I64, cast_slice_mut(&mut values));
        values
    }

    pub fn to_f32s(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.len()];
        convert(self.dtype, self.bytes(), F32, cast_slice_mut(&mut values));
        values
    }

    pub fn to_f64s(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.len()];
        convert(self.dtype, self.bytes(), F64, cast_slice_mut(&mut values));
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_truncate_wrap_and_round_as_pytorch_does() {
        let floats = Tensor::vector(&[-1.9f32, 0.4, 300.0, f32::NAN]);
        assert_eq!(floats.cast(U8).unwrap().to_i64s()[..3], [255, 0, 44]);
        assert_eq!(floats.cast(Bool).unwrap().to_i64s(), [1, 1, 1, 1]);
        assert_eq!(
            Tensor::vector(&[2049i64, 70000]).cast(F16).unwrap().to_f64s(),
            [2048.0, f64::INFINITY]
        );
        assert_eq!(Tensor::vector(&[i64::MAX - 1]).cast(U64).unwrap().to_i64s(), [i64::MAX - 1]);
    }
}
