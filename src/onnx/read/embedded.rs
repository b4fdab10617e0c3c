//! Lists the tensors that are not among the main graph's initializers: those of Constant nodes, of
//! other attributes, and of subgraphs. Some exporters keep every weight there.

use super::{Model, element_name};
use crate::error::Result;
use crate::onnx::proto::{self, kind};
use crate::tensor::{Constant, Tensor};
use crate::torch::Listed;

/// The numbers that an attribute holds, or its tensor.
pub fn constant_in(attribute: &proto::Attribute) -> Option<Result<Constant>> {
    Some(Ok(Constant::Loaded(match attribute.kind {
        _ if !attribute.reference.is_empty() => return None,
        kind::FLOAT => Tensor::scalar(attribute.float()),
        kind::INT => Tensor::scalar(attribute.int()),
        kind::FLOATS => Tensor::vector(&attribute.floats),
        kind::INTS => Tensor::vector(&attribute.ints),
        _ => return attribute.tensor.as_ref().map(proto::Tensor::constant),
    })))
}

fn listed(name: &str, tensor: &proto::Tensor) -> Listed {
    match tensor.constant() {
        Ok(constant) => Listed::of(name, constant),
        Err(_) => Listed::other(name, element_name(tensor.data_type), &tensor.dims),
    }
}

fn add_attribute(name: &str, attribute: &proto::Attribute, found: &mut Vec<Listed>) {
    found.extend(match (&attribute.tensor, attribute.kind) {
        _ if !attribute.reference.is_empty() => None,
        (Some(tensor), _) => Some(listed(name, tensor)),
        (_, kind::SPARSE_TENSOR) => Some(Listed::other(name, "sparse".to_owned(), &[0])),
        _ => constant_in(attribute).and_then(Result::ok).map(|own| Listed::of(name, own)),
    });
}

/// Single numbers and lists of integers are settings.
fn holds_data(attribute: &proto::Attribute) -> bool {
    matches!(attribute.kind, kind::TENSOR | kind::SPARSE_TENSOR | kind::FLOATS)
}

fn add_nodes(nodes: &[proto::Node], found: &mut Vec<Listed>) {
    for node in nodes {
        let output = node.output.first().unwrap_or(&node.name);
        for attribute in &node.attribute {
            if node.op_type == "Constant" {
                add_attribute(output, attribute, found);
            } else if holds_data(attribute) {
                add_attribute(&joined(output, &attribute.name), attribute, found);
            }
            let Some(graph) = &attribute.graph else { continue };
            found.extend(graph.initializer.iter().map(|tensor| listed(&tensor.name, tensor)));
            for sparse in &graph.sparse_initializer {
                let name = sparse.values.as_ref().map_or("", |values| &values.name);
                found.push(Listed::other(name, "sparse".to_owned(), &sparse.dims));
            }
            add_nodes(&graph.node, found);
        }
    }
}

/// Many names may share an owner, so a long one is cut lest it be copied without end.
fn joined(owner: &str, name: &str) -> String {
    format!("{}.{name}", &owner[..owner.floor_char_boundary(256)])
}

impl Model {
    /// A Constant's tensor is named as its output, and another attribute's as `output.attribute`.
    pub fn embedded_tensors(&self) -> Vec<Listed> {
        let mut found = Vec::new();
        add_nodes(&self.graph.node, &mut found);
        for function in &self.proto.functions {
            let first = found.len();
            add_nodes(&function.node, &mut found);
            for attribute in function.attribute_defaults.iter().filter(|own| holds_data(own)) {
                add_attribute(&attribute.name, attribute, &mut found);
            }
            for Listed { info, .. } in &mut found[first..] {
                info.name = joined(&function.name, &info.name);
            }
        }
        found
    }
}
