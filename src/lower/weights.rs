//! Saved tensors as values. Small ones are read, so that they can fold. The others stay in the
//! file.

use std::rc::Rc;

use super::complex::Parts;
use super::layout::Layout;
use super::tensor::Tensor;
use crate::build::Val;
use crate::error::Result;
use crate::graph::Dim;
use crate::host::Host;
use crate::tensor::{Constant, Weight};
use crate::torch::SavedTensor;

const ALL_SMALL_BYTES: u64 = 1 << 26;

#[derive(Default)]
pub struct SmallWeights {
    bytes_read: u64,
}

impl SmallWeights {
    pub async fn constant(&mut self, host: &Host, name: &str, weight: Weight) -> Result<Constant> {
        let constant = Constant::Lazy(Rc::new(weight));
        // Every batch norm has this counter, which only training reads.
        let is_skipped = host.skims() && name.ends_with("num_batches_tracked");
        let fits = constant.byte_size() <= ALL_SMALL_BYTES - self.bytes_read;
        if is_skipped || !fits || !constant.is_worth_reading(host) {
            return Ok(constant);
        }
        self.bytes_read += constant.byte_size();
        constant.load(host).await.map(Constant::Loaded)
    }
}

/// `value` with the type and layout that the file records.
pub fn saved_tensor(saved: &SavedTensor, value: Val) -> Tensor {
    let layout = Layout {
        strides: saved.strides.iter().copied().map(Dim::Fixed).collect(),
        offset: saved.offset.into(),
    };
    Tensor::new(Parts::from_interleaved(value, saved.scalar_type.complex)).with_layout(layout)
}
