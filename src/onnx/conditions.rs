//! Keeps an export's conditions in a file's metadata, as a JSON list of Python expressions.

use super::proto::Property;
use crate::graph::{Condition, Graph, Term};

pub const KEY: &[u8] = b"lowtorch.conditions";

pub fn entry_for(graph: &Graph) -> Option<Property> {
    let names = graph.input_names();
    let texts: Vec<String> = graph.conditions.iter().map(|own| own.term.python(&names)).collect();
    let value = serde_json::to_vec(&texts).ok().filter(|_| !texts.is_empty())?;
    Some(Property { key: KEY.into(), value })
}

/// Another tool may have renamed or removed an input since, which is no reason to refuse the file.
pub fn add_from(metadata: &[Property], graph: &mut Graph) {
    let Some(entry) = metadata.iter().find(|entry| entry.key == KEY) else { return };
    let texts: Vec<String> = serde_json::from_slice(&entry.value)
        .unwrap_or_else(|_| vec![String::from_utf8_lossy(&entry.value).into_owned()]);
    for text in texts {
        match Term::from_python(&text, &graph.input_names()) {
            Some(term) => graph.conditions.push(Condition { term, is_range: false }),
            None => graph.warnings.push(format!(
                "a condition in the file's metadata does not fit its inputs, and was dropped: {text}"
            )),
        }
    }
}
