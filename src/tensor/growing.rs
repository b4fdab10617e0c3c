//! Tensors that grow in place, as a language model's cache does. The longer tensor shares its start
//! with the shorter, and both stay valid.

use std::rc::Rc;

use super::{Data, Tensor, byte_size};
use crate::buffer::{MAX_BYTES, no_memory};
use crate::error::{Result, ensure};
use crate::kernels::AppendOnly;

/// A tensor that must move gets a quarter more room than it needs, and at least this much.
const LEAST_SPARE_BYTES: u64 = 16 * 1024;

impl Tensor {
    /// The tensor of `dims` that has these bytes, followed by `parts`. Nothing moves if this is the
    /// longest tensor in its memory, and there is room.
    pub fn followed_by(&self, parts: &[&[u8]], dims: &[usize]) -> Result<Tensor> {
        let held = self.bytes().len();
        let added: usize = parts.iter().map(|part| part.len()).sum();
        let size = byte_size(self.dtype, dims);
        ensure!(size == held as u64 + added as u64, Internal, "the parts do not fill {dims:?}");
        let memory = match &self.data {
            Data::Start(memory, _) if memory.bytes().len() == held && memory.room() >= added => {
                memory.clone()
            }
            _ => {
                let generous = size + (size / 4).max(LEAST_SPARE_BYTES);
                let mut capacities = [generous, size].into_iter().filter(|&own| own <= MAX_BYTES);
                let memory = capacities.find_map(|own| AppendOnly::with_capacity(own as usize));
                let memory = memory.ok_or_else(|| no_memory(size))?;
                memory.append(self.bytes());
                Rc::new(memory)
            }
        };
        parts.iter().for_each(|part| memory.append(part));
        Ok(Tensor {
            dtype: self.dtype,
            dims: dims.to_vec(),
            data: Data::Start(memory, held + added),
        })
    }
}
