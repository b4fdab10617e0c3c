//! Tensors on their way in and out, with one copy each way.

use std::ops::Range;

use js_sys::{Array, Uint8Array};
use serde::{Deserialize, Serialize};
use tsify::Tsify;
use wasm_bindgen::{JsCast, JsValue};

use super::held::{held, hold};
use super::inboxes::Inboxes;
use super::to_js;
use crate::buffer::{Buffer, STRIDE_BYTES};
use crate::error::Result;
use crate::exec::Held;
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

/// These stand in the place of an inbox's index. `pkg/src/engine/feed-words.ts` has the layout.
const AFTER_THE_NAME: u32 = u32::MAX;
const APART: u32 = u32::MAX - 1;
const IN_THE_ENGINE: u32 = u32::MAX - 2;

enum Data<'a> {
    Inline(&'a [u8]),
    Apart(Uint8Array),
    /// The caller has written it into the inbox of this index.
    Inbox(usize),
}

struct Feed<'a> {
    dtype: DType,
    dims: Vec<usize>,
    length: usize,
    data: Data<'a>,
}

impl Feed<'_> {
    /// The inbox that the caller has filled, or else one that suits, with the data copied into it.
    fn inbox(&self, inboxes: &mut Inboxes) -> Result<Option<Buffer>> {
        if let Data::Inbox(index) = self.data {
            let len = usize::try_from(packed_size(self.dtype, &self.dims)).unwrap_or(usize::MAX);
            return inboxes.take_filled(index, len).map(Some);
        }
        Ok(inboxes.take(self.length).map(|inbox| self.copied_into(inbox)))
    }

    fn copied_into(&self, mut buffer: Buffer) -> Buffer {
        match &self.data {
            Data::Inline(bytes) => buffer.copy_from_slice(bytes),
            Data::Apart(bytes) if buffer.len() <= STRIDE_BYTES => bytes.copy_to(&mut buffer),
            Data::Apart(bytes) => in_strides(bytes, |own, range| own.copy_to(&mut buffer[range])),
            Data::Inbox(_) => {}
        }
        buffer
    }

    fn into_tensor(self, inbox: Option<Buffer>, strings: &mut Lease) -> Result<Tensor> {
        let mut data = match inbox {
            Some(inbox) => inbox,
            None => self.copied_into(Buffer::zeroed(self.length as u64)?),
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

pub struct Feeds<'a> {
    given: Vec<(String, Feed<'a>)>,
    /// These are the numbers of tensors that are in the engine already.
    held: Vec<(String, u32)>,
}

impl<'a> Feeds<'a> {
    /// Gives `None` for words that the package did not write.
    pub fn read(mut words: &'a [u32], apart: &Array) -> Option<Feeds<'a>> {
        let mut feeds = Feeds { given: Vec::new(), held: Vec::new() };
        let mut apart = apart.iter();
        while let Some((&[dtype, rank, units, length, place], rest)) = words.split_first_chunk() {
            words = rest;
            let length = length as usize;
            let dims =
                words.split_off(..rank as usize)?.iter().map(|&size| size as usize).collect();
            let name: Vec<u16> =
                words.split_off(..units as usize)?.iter().map(|&unit| unit as u16).collect();
            let name = String::from_utf16_lossy(&name);
            let data = match place {
                IN_THE_ENGINE => {
                    feeds.held.push((name, length as u32));
                    continue;
                }
                AFTER_THE_NAME => Data::Inline(
                    &bytemuck::cast_slice(words.split_off(..length.div_ceil(4))?)[..length],
                ),
                APART => Data::Apart(apart.next()?.unchecked_into()),
                index => Data::Inbox(index as usize),
            };
            let dtype = DType::all().nth(dtype as usize)?;
            feeds.given.push((name, Feed { dtype, dims, length, data }));
        }
        Some(feeds)
    }

    pub fn into_tensors(
        self,
        inboxes: &mut Inboxes,
        strings: &mut Lease,
    ) -> Result<Vec<(String, Held)>> {
        // Filled inboxes are claimed first, so that no other feed can overwrite them.
        let (mut feeds, unplaced): (Vec<_>, Vec<_>) =
            self.given.into_iter().partition(|(_, feed)| matches!(feed.data, Data::Inbox(_)));
        feeds.extend(unplaced);
        let taken: Result<Vec<_>> = feeds.iter().map(|(_, feed)| feed.inbox(inboxes)).collect();
        // This makes room for the feeds that need a fresh buffer.
        inboxes.clear();
        let mut tensors = Vec::new();
        for ((name, feed), inbox) in feeds.into_iter().zip(taken?) {
            let tensor = feed.into_tensor(inbox, strings)?;
            inboxes.note_feed(&tensor);
            tensors.push((name, tensor.into()));
        }
        for (name, id) in self.held {
            tensors.push((name, held(id)?));
        }
        Ok(tensors)
    }
}

/// Hands `copy` each part of a large array, with its place.
fn in_strides(array: &Uint8Array, mut copy: impl FnMut(Uint8Array, Range<usize>)) {
    let len = array.length() as usize;
    for start in (0..len).step_by(STRIDE_BYTES) {
        let end = len.min(start + STRIDE_BYTES);
        copy(array.subarray(start as u32, end as u32), start..end);
        crate::kernels::checkpoint();
    }
}

fn copy_out(tensor: &Tensor) -> Result<RawTensor> {
    let packed = tensor.packed()?;
    let data = packed.bytes();
    let bytes = if data.len() <= STRIDE_BYTES {
        data.into()
    } else {
        let bytes = Uint8Array::new_with_length(data.len() as u32);
        in_strides(&bytes, |own, range| own.copy_from(&data[range]));
        bytes
    };
    Ok(RawTensor { dtype: tensor.dtype(), dims: tensor.dims().to_vec(), bytes })
}

pub fn tensors_to_js(tensors: &[Tensor]) -> Result<JsValue> {
    to_js(&tensors.iter().map(copy_out).collect::<Result<Vec<_>>>()?)
}

/// An output that has an id other than 0 stays in the engine, and comes without its bytes.
pub fn outputs_to_js(outputs: Vec<Held>, ids: &[u32], inboxes: &mut Inboxes) -> Result<JsValue> {
    let mut all = Vec::new();
    let mut copied = Vec::new();
    let mut no_bytes = None;
    for (position, output) in outputs.into_iter().enumerate() {
        if let Some(&id @ 1..) = ids.get(position) {
            let bytes = no_bytes.get_or_insert_with(|| Uint8Array::new_with_length(0)).clone();
            let like = output.like();
            all.push(RawTensor { dtype: like.dtype(), dims: like.dims().to_vec(), bytes });
            hold(id, output);
        } else {
            let tensor = output.laid_out(0)?;
            all.push(copy_out(&tensor)?);
            copied.push(tensor);
        }
    }
    inboxes.end_run(copied);
    to_js(&all)
}
