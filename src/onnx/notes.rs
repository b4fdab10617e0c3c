//! What the author of an ONNX file tells its users. A conversion keeps it.

use super::proto;

#[derive(Clone, Default)]
pub struct Notes {
    /// Only the fields that describe the model are set.
    pub(super) model: proto::Model,
    graph_name: String,
    graph_doc: Vec<u8>,
    graph_metadata: Vec<proto::Property>,
    inputs: Vec<proto::ValueInfo>,
    outputs: Vec<proto::ValueInfo>,
}

fn axes(value: &proto::ValueInfo) -> &[proto::Dimension] {
    value.tensor_type().and_then(|kind| kind.shape.as_ref()).map_or(&[], |shape| &shape.dim)
}

impl Notes {
    pub(super) fn of(model: &proto::Model, graph: &proto::Graph) -> Notes {
        Notes {
            model: proto::Model {
                domain: model.domain.clone(),
                model_version: model.model_version,
                doc_string: model.doc_string.clone(),
                metadata: model.metadata.clone(),
                ..Default::default()
            },
            graph_name: graph.name.clone(),
            graph_doc: graph.doc_string.clone(),
            graph_metadata: graph.metadata.clone(),
            inputs: graph.input.clone(),
            outputs: graph.output.clone(),
        }
    }

    /// The entries of `metadata_props`.
    pub fn metadata(&self) -> Vec<(String, String)> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.model.metadata.iter().map(|entry| (text(&entry.key), text(&entry.value))).collect()
    }

    /// It replaces an entry that has this key.
    pub fn set(&mut self, key: &str, value: &[u8]) {
        self.model.metadata.retain(|entry| entry.key != key.as_bytes());
        self.model.metadata.push(proto::Property { key: key.into(), value: value.into() });
    }

    /// Makes the notes of the first inputs and outputs follow their new names.
    pub fn rename(&mut self, old_inputs: &[String], inputs: &[String], outputs: &[String]) {
        for input in &mut self.inputs {
            let new = old_inputs.iter().zip(inputs).find(|(old, _)| **old == input.name);
            new.inspect(|(_, new)| input.name.clone_from(new));
        }
        self.outputs.iter_mut().zip(outputs).for_each(|(output, new)| output.name.clone_from(new));
    }

    pub(super) fn add_to(&self, graph: &mut proto::Graph) {
        let kept = self.graph_metadata.iter().filter(|entry| entry.key != super::NAMESAKES_KEY);
        graph.metadata.extend(kept.cloned());
        if !self.graph_name.is_empty() {
            graph.name.clone_from(&self.graph_name);
        }
        graph.doc_string.clone_from(&self.graph_doc);
        let has_notes =
            |own: &&proto::ValueInfo| !own.doc_string.is_empty() || !own.metadata.is_empty();
        for source in self.inputs.iter().filter(has_notes) {
            if let Some(input) = graph.input.iter_mut().find(|input| input.name == source.name) {
                input.doc_string.clone_from(&source.doc_string);
                input.metadata.clone_from(&source.metadata);
            }
        }
        let input_axes: Vec<_> = graph.input.iter().flat_map(axes).map(|axis| &axis.name).collect();
        for output in &mut graph.output {
            let Some(source) = self.outputs.iter().find(|own| own.name == output.name) else {
                continue;
            };
            output.doc_string.clone_from(&source.doc_string);
            output.metadata.clone_from(&source.metadata);
            let kind = output.kind.as_mut().and_then(|kind| kind.tensor.as_mut());
            let shape = kind.and_then(|kind| kind.shape.as_mut());
            let Some(shape) = shape.filter(|shape| shape.dim.len() == axes(source).len()) else {
                continue;
            };
            // The author's name for a size says more than our formula or our number for it.
            for (own, stated) in shape.dim.iter_mut().zip(axes(source)) {
                if own.value.is_none() && stated.name.is_some() && !input_axes.contains(&&own.name)
                {
                    own.name.clone_from(&stated.name);
                }
            }
        }
    }
}
