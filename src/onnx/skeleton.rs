//! Decodes a model and leaves the bytes of its large initializers in the file.

use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::proto::{self, GRAPH_INITIALIZER, MODEL_GRAPH, TENSOR_RAW_DATA};
use crate::buffer::Buffer;
use crate::error::{Error, Result, ensure, error};
use crate::host::{Host, Stage};
use crate::tensor::SMALL_BYTES;

const WINDOW_BYTES: u64 = 1 << 14;
/// A key and a length, at their longest.
const HEADER_BYTES: u64 = 20;
/// Of one message. A graph has one for each node, weight and stated type.
const MAX_FIELDS: usize = 2_000_000;

struct Field {
    tag: u32,
    start: u64,
    /// Where its content starts, if it is a message or bytes.
    content: Option<u64>,
    end: u64,
}

struct Cursor<'a> {
    host: &'a Host,
    size: u64,
    window: Buffer,
    window_start: u64,
}

fn corrupt(cause: impl std::fmt::Display) -> Error {
    error!(Damaged, "the ONNX file is cut off or corrupt ({cause})").or_too_deep()
}

impl Cursor<'_> {
    async fn bytes(&mut self, start: u64, end: u64) -> Result<&[u8]> {
        if start < self.window_start || end > self.window_start + self.window.len() as u64 {
            let length = (end - start).max(WINDOW_BYTES).min(self.size - start);
            (self.window, self.window_start) = (self.host.read(start, length).await?, start);
            self.host.progress(Stage::Reading, start + length, self.size).await;
        }
        Ok(&self.window[(start - self.window_start) as usize..(end - self.window_start) as usize])
    }

    /// The field at `start` of a message that ends at `limit`.
    async fn field(&mut self, start: u64, limit: u64) -> Result<Field> {
        let header_end = limit.min(start + HEADER_BYTES);
        let mut rest = self.bytes(start, header_end).await?;
        let (tag, wire_type) = decode_key(&mut rest).map_err(corrupt)?;
        let length = match wire_type {
            WireType::Varint => decode_varint(&mut rest).map(|_| 0).map_err(corrupt)?,
            WireType::LengthDelimited => decode_varint(&mut rest).map_err(corrupt)?,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::StartGroup | WireType::EndGroup => {
                return Err(corrupt("it holds a protobuf group"));
            }
        };
        let content = header_end - rest.len() as u64;
        let end = content
            .checked_add(length)
            .filter(|&end| end <= limit)
            .ok_or_else(|| corrupt("a field ends too late"))?;
        Ok(Field {
            tag,
            start,
            content: (wire_type == WireType::LengthDelimited).then_some(content),
            end,
        })
    }

    /// Decodes the message between two offsets, but for the fields with `tag`. Gives the ranges of
    /// their contents.
    async fn decode_without<M: Message + Default>(
        &mut self,
        (mut start, end): (u64, u64),
        tag: u32,
    ) -> Result<(M, Vec<(u64, u64)>)> {
        let mut message = M::default();
        let mut skipped = Vec::new();
        let mut count = 0;
        while start < end {
            count += 1;
            ensure!(
                count <= MAX_FIELDS,
                Limit,
                "the graph has over {MAX_FIELDS} parts. Split the model into smaller ones"
            );
            let field = self.field(start, end).await?;
            match field.content.filter(|_| field.tag == tag) {
                Some(content) => skipped.push((content, field.end)),
                None => {
                    message.merge(self.bytes(field.start, field.end).await?).map_err(corrupt)?
                }
            }
            start = field.end;
        }
        Ok((message, skipped))
    }
}

pub async fn read(host: &Host) -> Result<proto::Model> {
    let size = host.model_size();
    let mut cursor = Cursor { host, size, window: Buffer::default(), window_start: 0 };
    ensure!(
        !cursor.bytes(0, size.min(8)).await?.ends_with(b"ORTM"),
        Unsupported,
        "the file is in onnxruntime's own .ort format, which only onnxruntime reads. Use the .onnx \
         file that it was made from"
    );
    // ONNX has no signature, but every writer starts with the IR version.
    let starts_well = matches!(cursor.bytes(0, size.min(3)).await?, [8, 1..=64, _]);
    ensure!(
        starts_well,
        NotAModel,
        "the file is neither a PyTorch model nor an ONNX model. Check that it is the right file"
    );
    let (mut model, graphs): (proto::Model, _) =
        cursor.decode_without((0, size), MODEL_GRAPH).await?;
    let &[range] = graphs.as_slice() else { return Err(corrupt("it does not hold one graph")) };
    let (mut graph, initializers): (proto::Graph, _) =
        cursor.decode_without(range, GRAPH_INITIALIZER).await?;
    for range in initializers {
        let (mut tensor, data): (proto::Tensor, _) =
            cursor.decode_without(range, TENSOR_RAW_DATA).await?;
        match data.last() {
            Some(&(start, end)) if end - start > SMALL_BYTES => {
                tensor.left_in_file = vec![start, end - start]
            }
            Some(&(start, end)) => {
                tensor.raw_data = Some(Bytes::copy_from_slice(cursor.bytes(start, end).await?))
            }
            None => {}
        }
        graph.initializer.push(tensor);
    }
    model.graph = Some(graph);
    Ok(model)
}
