//! The tensors inside nodes: attributes, and the initializers of subgraphs. They too may be in
//! other files.

use prost::bytes::Bytes;

use super::Model;
use crate::error::Result;
use crate::host::Host;
use crate::onnx::proto;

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
            let Some(location) = tensor.external_entry("location") else { continue };
            self.external_files.insert(location.to_owned());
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
