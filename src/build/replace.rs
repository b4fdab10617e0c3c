//! Rewrites a graph by rules that look at it as it was, which lets them use patterns.

use rustc_hash::FxHashMap;

use super::{Val, rewrite, set_origin};
use crate::error::Result;
use crate::graph::pattern::Matcher;
use crate::graph::{Graph, Node, ValueId};
use crate::host::Host;

/// Builds the new result of a node. Its argument gives what each old value has become.
pub type Replacement = Box<dyn FnOnce(&dyn Fn(ValueId) -> Val) -> Val>;

/// Replaces the result of each node for which `rule` has a replacement. It sees the nodes that have
/// one output. What the old results were computed from goes, unless something else needs it.
pub async fn replace(
    host: &Host,
    graph: Graph,
    rule: &dyn Fn(&Matcher, &Node) -> Option<Replacement>,
) -> Result<Graph> {
    let mut found = FxHashMap::default();
    let matcher = Matcher::new(&graph);
    graph.body.for_each_node(&mut |node| {
        if let [output] = node.outputs[..] {
            found.extend(rule(&matcher, node).map(|replacement| (output, replacement)));
        }
    });
    if found.is_empty() {
        return Ok(graph);
    }
    let mut replaced: FxHashMap<ValueId, Val> = FxHashMap::default();
    let mut graph = rewrite(host, graph, &mut |node| {
        let Some(replacement) = node.outputs.first().and_then(|old| found.remove(old)) else {
            return Ok(None);
        };
        let new = replacement(&|old| replaced.get(&old).copied().unwrap_or(old.into()));
        replaced.insert(node.outputs[0], new);
        Ok(Some(vec![new]))
    })
    .await?;
    graph.remove_dead_nodes();
    Ok(graph)
}

/// A replacement whose nodes count as coming from `source`, and not from the node that it replaces.
pub fn in_place_of(
    source: &Node,
    build: impl FnOnce(&dyn Fn(ValueId) -> Val) -> Val + 'static,
) -> Replacement {
    let origin = source.origin.clone();
    Box::new(move |current| {
        set_origin(origin);
        build(current)
    })
}
