//! Tensors on their way in and out, with one copy each way.

use js_sys::Uint8Array;
use serde::{Deserialize, Serialize};
use tsify::Tsify;
use wasm_bindgen::JsValue;

use super::inboxes::Inboxes;
use super::to_js;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::tensor::{DType, Lease, Tensor, packed_size};

#[derive(Serialize, Tsify)]
pub struct RawTensor {
    #[serde(rename = "type")]
    dtype: DType,
    dims: Vec<usize>,
    #[serde(with = "serde_wasm_bindgen::preserve")]
    #[tsify(type = "Uint8Array<ArrayBuffer>")]
    bytes: Uint8Array,
}

#[derive(Deserialize, Tsify)]
pub struct Sizes(pub Vec<(String, i64)>);

#[derive(Deserialize, Tsify)]
pub struct Feed {
    #[serde(rename = "type")]
    dtype: DType,
    dims: Vec<usize>,
    #[serde(with = "serde_wasm_bindgen::preserve")]
    #[tsify(type = "Uint8Array<ArrayBuffer>")]
    bytes: Uint8Array,
    /// The index of the inbox that holds the data already. `bytes` is then empty.
    #[tsify(optional)]
    inbox: Option<usize>,
}

impl Feed {
    /// The inbox that the caller has filled, or else one that suits, with the data copied into it.
    fn inbox(&self, inboxes: &mut Inboxes) -> Result<Option<Buffer>> {
        if let Some(index) = self.inbox {
            let len = usize::try_from(packed_size(self.dtype, &self.dims)).unwrap_or(usize::MAX);
            return inboxes.take_filled(index, len).map(Some);
        }
        Ok(inboxes.take(self.bytes.length() as usize).map(|inbox| self.copied_into(inbox)))
    }

    fn copied_into(&self, mut buffer: Buffer) -> Buffer {
        self.bytes.copy_to(&mut buffer);
        buffer
    }

    fn into_tensor(self, inbox: Option<Buffer>, strings: &mut Lease) -> Result<Tensor> {
        let mut data = match inbox {
            Some(inbox) => inbox,
            None => self.copied_into(Buffer::zeroed(self.bytes.length().into())?),
        };
        if self.dtype == DType::Str {
            return strings.unpack(&data, &self.dims);
        }
        if self.dtype == DType::Bool {
            normalize_flags(&mut data);
        }
        if self.dtype.bits() < 8 {
            return Tensor::new(DType::U8, vec![data.len()], data)?
                .unpacked(self.dtype, &self.dims);
        }
        Tensor::new(self.dtype, self.dims, data)
    }
}

/// Any byte but 0 is true to the caller, and kernels count on a 1. Nearly all feeds are so already,
/// which is checked a word at a time.
fn normalize_flags(flags: &mut Buffer) {
    let words = flags.as_slice::<u128>();
    let high_bits = words.iter().fold(0, |all, word| all | word) & u128::from_ne_bytes([0xfe; 16]);
    let checked = if high_bits == 0 { size_of_val(words) } else { 0 };
    flags[checked..].iter_mut().for_each(|flag| *flag = u8::from(*flag != 0));
}

#[derive(Deserialize, Tsify)]
pub struct Feeds(Vec<(String, Feed)>);

impl Feeds {
    pub fn into_tensors(
        self,
        inboxes: &mut Inboxes,
        strings: &mut Lease,
    ) -> Result<Vec<(String, Tensor)>> {
        // Filled inboxes are claimed first, so that no other feed can overwrite them.
        let (mut feeds, unplaced): (Vec<_>, Vec<_>) =
            self.0.into_iter().partition(|(_, feed)| feed.inbox.is_some());
        feeds.extend(unplaced);
        let taken: Result<Vec<_>> = feeds.iter().map(|(_, feed)| feed.inbox(inboxes)).collect();
        // This makes room for the feeds that need a fresh buffer.
        inboxes.clear();
        let mut tensors = Vec::new();
        for ((name, feed), inbox) in feeds.into_iter().zip(taken?) {
            let tensor = feed.into_tensor(inbox, strings)?;
            inboxes.note_feed(&tensor);
            tensors.push((name, tensor));
        }
        Ok(tensors)
    }
}

pub fn tensors_to_js(tensors: &[Tensor]) -> Result<JsValue> {
    let copy_out = |tensor: &Tensor| {
        let bytes = tensor.packed()?.bytes().into();
        Ok(RawTensor { dtype: tensor.dtype(), dims: tensor.dims().to_vec(), bytes })
    };
    to_js(&tensors.iter().map(copy_out).collect::<Result<Vec<_>>>()?)
}
