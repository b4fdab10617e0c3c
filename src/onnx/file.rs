//! Writes a model front to back. The initializers come last, so that their data can stream from the
//! source.

use std::collections::BTreeMap;

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, message};

use super::proto::{self, GRAPH_INITIALIZER, MODEL_GRAPH, TENSOR_RAW_DATA};
use super::write::Encoder;
use super::{Notes, conditions};
use crate::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::graph::{Fact, Graph};
use crate::host::{File, Host, Stage};
use crate::opset::ir_version;
use crate::tensor::{Constant, DType, Tensor, total_bytes};

/// What protobuf's readers accept.
const MAX_FILE_BYTES: u64 = i32::MAX as u64;
/// Smaller tensors stay in the model, where shape inference can see them.
const MIN_EXTERNAL_BYTES: u64 = 1 << 10;
/// Lets a runtime map the data into memory on any system.
const EXTERNAL_ALIGNMENT: u64 = 1 << 16;
const MIN_ALIGNED_BYTES: u64 = 1 << 20;
/// Each write is a trip to the caller's thread and back.
const WRITE_BYTES: usize = 4 << 20;

/// The second file, which holds the weights if they do not fit in the first or if the caller wants
/// that.
#[derive(Clone, Copy)]
pub struct ExternalData<'a> {
    name: &'a str,
    is_wanted: bool,
}

impl<'a> ExternalData<'a> {
    /// Runtimes refuse a path that leaves the model's folder.
    pub fn new(name: &'a str, is_wanted: bool) -> Result<Self> {
        let is_inside = name.split('/').all(|part| !matches!(part, "" | "." | ".."))
            && !name.contains(['\\', '\0']);
        ensure!(
            is_inside && name.as_bytes().get(1) != Some(&b':'),
            InvalidInput,
            "{name:?} cannot name the external data. Give a path inside the model's folder, such \
             as model.onnx.data"
        );
        Ok(ExternalData { name, is_wanted })
    }
}

pub struct Written {
    pub ir_version: i64,
    pub model_bytes: u64,
    pub external_data_bytes: u64,
    pub operator_counts: BTreeMap<&'static str, u32>,
}

/// Gathers bytes into writes of one size.
struct Output<'a> {
    host: &'a Host,
    file: File,
    pending: Buffer,
    len: u64,
}

impl Output<'_> {
    async fn append(&mut self, mut bytes: &[u8]) {
        self.len += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.pending.capacity() == 0 {
                self.pending = Buffer::with_capacity(WRITE_BYTES);
            }
            bytes = self.pending.fill_from(bytes);
            if self.pending.len() == WRITE_BYTES {
                self.flush().await;
            }
        }
    }

    async fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.host.write(self.file, std::mem::take(&mut self.pending)).await;
        }
    }
}

/// `content` as the start of a field whose last `streamed` bytes follow later.
fn open_field(tag: u32, content: &[u8], streamed: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::LengthDelimited, &mut bytes);
    encode_varint(content.len() as u64 + streamed, &mut bytes);
    bytes.extend_from_slice(content);
    bytes
}

struct Initializer<'a> {
    constant: &'a Constant,
    /// What the model holds in front of the data.
    header: Vec<u8>,
    external_offset: Option<u64>,
}

/// Strings have no raw form, so the header of such an initializer is all of it.
fn strings_of(constant: &Constant) -> Option<&Tensor> {
    constant.loaded().filter(|tensor| tensor.dtype() == DType::Str)
}

impl Initializer<'_> {
    fn bytes_in_model(&self) -> u64 {
        let is_in_header = strings_of(self.constant).is_some();
        self.header.len() as u64
            + if self.external_offset.is_some() || is_in_header {
                0
            } else {
                self.constant.packed_size()
            }
    }
}

fn lay_out<'a>(
    constants: &'a [(String, Constant)],
    external_name: Option<&str>,
) -> Vec<Initializer<'a>> {
    let mut external_end: u64 = 0;
    let place = |(name, constant): &'a (String, Constant)| {
        if let Some(strings) = strings_of(constant) {
            let tensor = proto::Tensor { name: name.clone(), ..proto::Tensor::whole(strings) };
            let header = open_field(GRAPH_INITIALIZER, &tensor.encode_to_vec(), 0);
            return Initializer { constant, header, external_offset: None };
        }
        let mut tensor = proto::Tensor::header(name, constant.dtype(), constant.dims());
        let size = constant.packed_size();
        let Some(location) = external_name.filter(|_| size >= MIN_EXTERNAL_BYTES) else {
            let start = [tensor.encode_to_vec(), open_field(TENSOR_RAW_DATA, &[], size)].concat();
            return Initializer {
                constant,
                header: open_field(GRAPH_INITIALIZER, &start, size),
                external_offset: None,
            };
        };
        let offset = external_end.next_multiple_of(if size >= MIN_ALIGNED_BYTES {
            EXTERNAL_ALIGNMENT
        } else {
            64
        });
        external_end = offset + size;
        let entries = [
            ("location", location.to_owned()),
            ("offset", offset.to_string()),
            ("length", size.to_string()),
        ];
        tensor.external_data =
            entries.map(|(key, value)| proto::Entry { key: key.to_owned(), value }).into();
        tensor.data_location = proto::EXTERNAL;
        Initializer {
            constant,
            header: open_field(GRAPH_INITIALIZER, &tensor.encode_to_vec(), 0),
            external_offset: Some(offset),
        }
    };
    constants.iter().map(place).collect()
}

/// Takes a node at a time, so that a long graph does not hold up other jobs.
async fn encoded(host: &Host, mut graph: proto::Graph) -> Vec<u8> {
    let mut bytes = Vec::new();
    for node in std::mem::take(&mut graph.node) {
        message::encode(proto::GRAPH_NODE, &node, &mut bytes);
        host.pause().await;
    }
    graph.encode_raw(&mut bytes);
    bytes
}

/// `graph` must be retargeted to `opset`.
pub async fn write(
    host: &Host,
    graph: &Graph,
    opset: i64,
    external: ExternalData<'_>,
    mut notes: Notes,
) -> Result<Written> {
    let mut encoder = Encoder::new(graph, opset);
    let mut main = encoder.main_graph()?;
    notes.add_to(&mut main);
    notes.model.metadata.retain(|entry| entry.key != conditions::KEY);
    // Before version 4, no input has a default, and every initializer is listed as an input.
    let ir_version = ir_version(opset)
        .max(if graph.inputs.iter().any(|input| input.default.is_some()) { 4 } else { 3 });
    if ir_version < 4 {
        let as_input = |(name, constant): &(String, Constant)| {
            proto::ValueInfo::of(name, &Fact::of_constant(constant.clone()), true)
        };
        main.input.extend(encoder.initializers.iter().map(as_input));
    }
    let model = proto::Model {
        ir_version,
        producer_name: super::PRODUCER.to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        opset_import: vec![proto::OperatorSet { domain: Some(String::new()), version: opset }],
        metadata: [notes.model.metadata, Vec::from_iter(conditions::entry_for(graph))].concat(),
        ..notes.model
    };
    let model = model.encode_to_vec();
    let main = encoded(host, main).await;
    let plan = |external_name| {
        let initializers = lay_out(&encoder.initializers, external_name);
        let streamed = initializers
            .iter()
            .map(Initializer::bytes_in_model)
            .fold(0, u64::saturating_add)
            .min(MAX_FILE_BYTES);
        let start = [model.as_slice(), &open_field(MODEL_GRAPH, &main, streamed)].concat();
        (start.len() as u64 + streamed <= MAX_FILE_BYTES).then_some((start, initializers))
    };
    let planned = plan(None).filter(|_| !external.is_wanted).or_else(|| plan(Some(external.name)));
    ensure!(
        planned.is_some(),
        Limit,
        "the graph alone is larger than 2 GB. Split the model into smaller ones"
    );
    let (start, initializers) = planned.unwrap_or_default();
    let [model_bytes, external_data_bytes] = stream(host, &start, &initializers).await?;
    Ok(Written {
        ir_version,
        model_bytes,
        external_data_bytes,
        operator_counts: encoder.operator_counts,
    })
}

fn packed(elements: &[u8], bits: u32) -> Vec<u8> {
    let mut bytes = vec![0; elements.len().div_ceil(8 / bits as usize)];
    crate::kernels::pack_bits(elements, bits, &mut bytes);
    bytes
}

async fn stream(host: &Host, start: &[u8], initializers: &[Initializer<'_>]) -> Result<[u64; 2]> {
    let [mut model, mut external] = [File::Model, File::ExternalData].map(|file| Output {
        host,
        file,
        pending: Buffer::default(),
        len: 0,
    });
    let total = total_bytes(&mut initializers.iter().map(|initializer| initializer.constant))
        .saturating_add(1);
    let mut done = 0;
    model.append(start).await;
    for Initializer { constant, header, external_offset } in initializers {
        model.append(header).await;
        if strings_of(constant).is_some() {
            continue;
        }
        if let Some(offset) = external_offset {
            external.append(&Buffer::zeroed(offset - external.len)?).await;
        }
        let output = if external_offset.is_some() { &mut external } else { &mut model };
        // Elements of less than a byte wait here until they fill one.
        let mut waiting = Vec::new();
        let bits = constant.dtype().bits();
        let take = async |piece: Tensor| {
            done += piece.bytes().len() as u64;
            if bits < 8 {
                waiting.extend_from_slice(piece.bytes());
                let whole = waiting.len() - waiting.len() % (8 / bits as usize);
                output.append(&packed(&waiting[..whole], bits)).await;
                waiting.drain(..whole);
            } else {
                output.append(piece.bytes()).await;
            }
            host.progress(Stage::Writing, done, total).await;
        };
        constant.stream(host, take).await?;
        if !waiting.is_empty() {
            output.append(&packed(&waiting, bits)).await;
        }
    }
    model.flush().await;
    external.flush().await;
    host.progress(Stage::Writing, total, total).await;
    Ok([model.len, external.len])
}
