//! Conversion between dtypes.

use bytemuck::cast_slice_mut;

use super::DType::{self, *};
use super::Tensor;
use crate::error::Result;

const CHUNK: usize = 512;

fn convert(from: DType, source: &[u8], to: DType, target: &mut [u8]) {
    crate::kernels::cast(from.element(), source, to.element(), target);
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
