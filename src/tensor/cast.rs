//! Conversion between dtypes. Values pass through `i64` or `f64`, so the code grows with the types
//! and not their pairs.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};

use super::DType::{self, *};
use super::Tensor;
use crate::error::Result;

const CHUNK: usize = 512;

fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], convert: impl Fn(A) -> B) {
    for (to, &from) in cast_slice_mut(to).iter_mut().zip(cast_slice(from)) {
        *to = convert(from);
    }
}

fn read_integers(dtype: DType, from: &[u8], to: &mut [u8]) {
    match dtype {
        Bool | U8 => map(from, to, |x: u8| i64::from(x)),
        I8 => map(from, to, |x: i8| i64::from(x)),
        U16 => map(from, to, |x: u16| i64::from(x)),
        I16 => map(from, to, |x: i16| i64::from(x)),
        U32 => map(from, to, |x: u32| i64::from(x)),
        I32 => map(from, to, |x: i32| i64::from(x)),
        _ => map(from, to, |x: i64| x),
    }
}

/// Wraps around, as C and PyTorch do.
fn write_integers(dtype: DType, from: &[u8], to: &mut [u8]) {
    match dtype {
        Bool => map(from, to, |x: i64| u8::from(x != 0)),
        U8 | I8 => map(from, to, |x: i64| x as u8),
        U16 | I16 => map(from, to, |x: i64| x as u16),
        U32 | I32 => map(from, to, |x: i64| x as u32),
        _ => map(from, to, |x: i64| x),
    }
}

fn read_floats(dtype: DType, from: &[u8], to: &mut [u8]) {
    match dtype {
        F16 => map(from, to, f16::to_f64),
        BF16 => map(from, to, bf16::to_f64),
        F32 => map(from, to, |x: f32| f64::from(x)),
        _ => map(from, to, |x: f64| x),
    }
}

fn write_floats(dtype: DType, from: &[u8], to: &mut [u8]) {
    match dtype {
        F16 => map(from, to, |x: f64| f16::from_f32(x as f32)),
        BF16 => map(from, to, |x: f64| bf16::from_f32(x as f32)),
        F32 => map(from, to, |x: f64| x as f32),
        _ => map(from, to, |x: f64| x),
    }
}

/// Turns the bits of an `i64` into those of an `f64`, or back, where the cast changes the kind of
/// number.
fn change_kind(from: DType, to: DType, words: &mut [u64]) {
    let convert: fn(u64) -> u64 = match (from.is_float(), to.is_float()) {
        (true, false) if to == Bool => |bits| u64::from(f64::from_bits(bits) != 0.0),
        (true, false) if to == U64 => |bits| f64::from_bits(bits) as i128 as u64,
        (true, false) => |bits| f64::from_bits(bits) as i64 as u64,
        (false, true) if from == U64 => |bits| (bits as f64).to_bits(),
        (false, true) => |bits| (bits as i64 as f64).to_bits(),
        _ => return,
    };
    words.iter_mut().for_each(|word| *word = convert(*word));
}

fn convert(from: DType, source: &[u8], to: DType, target: &mut [u8]) {
    match (from, to) {
        _ if from == to => return target.copy_from_slice(source),
        (F16, F32) => return map(source, target, f16::to_f32),
        (BF16, F32) => return map(source, target, bf16::to_f32),
        (F32, F16) => return map(source, target, f16::from_f32),
        _ => {}
    }
    let read = if from.is_float() { read_floats } else { read_integers };
    let write = if to.is_float() { write_floats } else { write_integers };
    let mut words = [0u64; CHUNK];
    for (source, target) in
        source.chunks(CHUNK * from.size()).zip(target.chunks_mut(CHUNK * to.size()))
    {
        let words = &mut words[..source.len() / from.size()];
        read(from, source, cast_slice_mut(words));
        change_kind(from, to, words);
        write(to, cast_slice(words), target);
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
