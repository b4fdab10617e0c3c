//! A graph of steps as text, one step a line, for tests and the manual.

use std::fmt::Write;

use super::order::row_major;
use super::step::{Block, Place, Work};
use crate::graph::{Graph, Labels};

/// Shows what the passes have filled in so far. An operand that its step may overwrite has a `!`.
pub fn text_of(graph: &Graph, block: &Block) -> String {
    let mut text = String::new();
    write_block(&mut Labels::new(graph), block, "", &mut text);
    text
}

fn list<'a>(labels: &mut Labels, places: impl Iterator<Item = &'a Place>) -> String {
    let label = |place: &Place| {
        let is_copy = place.slot != place.value.index();
        let name = if is_copy { labels.numbered(place.slot) } else { labels.of(place.value) };
        name + if place.is_last_use { "!" } else { "" }
    };
    places.map(label).collect::<Vec<_>>().join(", ")
}

fn write_block(labels: &mut Labels, block: &Block, indent: &str, text: &mut String) {
    for step in &block.steps {
        let operands = list(labels, step.operands.iter().flatten());
        let results = list(labels, step.results.iter());
        _ = write!(text, "{indent}{results} = {}({operands})", step.name());
        if step.nodes.len() > 1 {
            _ = write!(
                text,
                " from {:?}",
                step.nodes.iter().map(|node| node.op).collect::<Vec<_>>()
            );
        }
        for order in step.results.iter().take(1).map(|result| &result.order) {
            if *order != row_major(order.len()) {
                _ = write!(text, " in order {order:?}");
            }
        }
        text.push('\n');
        if let Work::Control(control) = &step.work {
            for inner in &control.blocks {
                write_block(labels, inner, &format!("{indent}  "), text);
            }
        }
    }
    _ = writeln!(text, "{indent}return {}", list(labels, block.outputs.iter()));
}
