//! Tensors on their way in and out, with one copy each way.

use js_sys::Uint8Array;
use serde::{Deserialize, Serialize};
use tsify::Tsify;
use wasm_bindgen::JsValue;

use super::to_js;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::tensor::{DType, Tensor};

#[derive(Serialize, Deserialize, Tsify)]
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
pub struct Feeds(Vec<(String, RawTensor)>);

impl Feeds {
    pub fn into_tensors(self) -> Result<Vec<(String, Tensor)>> {
        let copy_in = |(name, raw): (String, RawTensor)| {
            let mut data = Buffer::zeroed(raw.bytes.length().into())?;
            raw.bytes.copy_to(&mut data);
            Ok((name, Tensor::new(raw.dtype, raw.dims, data)?))
        };
        self.0.into_iter().map(copy_in).collect()
    }
}

pub fn tensors_to_js(tensors: Vec<Tensor>) -> Result<JsValue> {
    let copy_out = |tensor: &Tensor| RawTensor {
        dtype: tensor.dtype(),
        dims: tensor.dims().to_vec(),
        bytes: tensor.bytes().into(),
    };
    to_js(&tensors.iter().map(copy_out).collect::<Vec<_>>())
}
