//! The tensors inside nodes: attributes, and the initializers of subgraphs. They too may be in
//! other files.

use std::collections::BTreeSet;

use prost::bytes::Bytes;
use rustc_hash::FxHashMap;

use super::Model;
use crate::error::Result;
use crate::host::Host;
use crate::onnx::proto;

/// The files in which a model keeps tensors.
#[derive(Default)]
pub struct ExternalFiles {
    pub names: BTreeSet<String>,
    /// Where the last tensor in each ends.
    ends: FxHashMap<String, u64>,
}

impl ExternalFiles {
    /// Tells whether the tensor is in such a file.
    pub(super) fn note(&mut self, tensor: &proto::Tensor) -> bool {
        let Some(location) = tensor.external_entry("location") else { return false };
        self.names.insert(location.to_owned());
        let number = |key| tensor.external_entry(key)?.parse::<u64>().ok();
        let length = number("length").or_else(|| Some(tensor.constant().ok()?.packed_size()));
        let end = number("offset").unwrap_or(0).saturating_add(length.unwrap_or(0));
        let last = self.ends.get(location).map_or(end, |&other| other.max(end));
        self.ends.insert(location.to_owned(), last);
        true
    }

    /// It is a float, since a file may state more than a JavaScript integer holds.
    pub fn bytes(&self) -> f64 {
        self.ends.values().map(|&end| end as f64).sum()
    }
}

fn find_in_nodes<'a>(nodes: &'a mut [proto::Node], found: &mut Vec<&'a mut proto::Tensor>) {
    nodes.iter_mut().for_each(|node| find_in_attributes(&mut node.attribute, found));
}

fn find_in_attributes<'a>(
    attributes: &'a mut [proto::Attribute],
    found: &mut Vec<&'a mut proto::Tensor>,
) {
    for attribute in attributes {
        found.extend(&mut attribute.tensor);
        if let Some(graph) = &mut attribute.graph {
            found.extend(&mut graph.initializer);
            find_in_nodes(&mut graph.node, found);
        }
    }
}

impl Model {
    /// Notes the files that they name, and reads in those of up to `most_bytes`.
    pub(super) async fn load_nested(&mut self, host: &Host, most_bytes: u64) -> Result<()> {
        let mut tensors = Vec::new();
        find_in_nodes(&mut self.graph.node, &mut tensors);
        for function in &mut self.proto.functions {
            find_in_nodes(&mut function.node, &mut tensors);
            find_in_attributes(&mut function.attribute_defaults, &mut tensors);
        }
        for tensor in tensors {
            if !self.external_files.note(tensor) {
                continue;
            }
            // A faulty one is an error only where it is used.
            if let Some(constant) =
                tensor.constant().ok().filter(|constant| constant.byte_size() <= most_bytes)
            {
                tensor.raw_data = Some(Bytes::copy_from_slice(constant.load(host).await?.bytes()));
                tensor.data_location = 0;
            }
        }
        Ok(())
    }
}
