//! Puts the nodes of a file in an order in which they can run. Some tools append a node after those
//! that use it, and onnxruntime takes such files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernels::checkpoint;
use crate::onnx::proto;

/// Sorts the nodes of their subgraphs too. Nodes that are in order stay as they are.
pub fn sort_nodes(nodes: &mut Vec<proto::Node>) {
    let attributes = nodes.iter_mut().flat_map(|node| &mut node.attribute);
    attributes.flat_map(|own| &mut own.graph).for_each(|graph| sort_nodes(&mut graph.node));
    let Some(order) = running_order(nodes) else { return };
    let mut unsorted: Vec<_> = std::mem::take(nodes).into_iter().map(Some).collect();
    nodes.extend(order.into_iter().filter_map(|position| unsorted[position].take()));
    // These form a cycle, which reading then reports.
    nodes.extend(unsorted.into_iter().flatten());
}

/// Gives `None` if no node comes before one that it needs.
fn running_order(nodes: &[proto::Node]) -> Option<Vec<usize>> {
    let mut producers = FxHashMap::default();
    for (position, node) in nodes.iter().enumerate().rev() {
        checkpoint();
        let named = node.output.iter().filter(|name| !name.is_empty());
        producers.extend(named.map(|name| (name.as_str(), position)));
    }
    let mut edges = Vec::new();
    for (position, node) in nodes.iter().enumerate() {
        for_each_name_read(node, &mut |name| {
            let producer = producers.get(name);
            edges.extend(producer.map(|&producer| (producer, position)));
        });
    }
    edges.iter().find(|(producer, user)| producer >= user)?;
    let mut users = vec![Vec::new(); nodes.len()];
    let mut waits = vec![0; nodes.len()];
    for (producer, user) in edges {
        users[producer].push(user);
        waits[user] += 1;
    }
    // The earliest node that is ready goes next, which keeps the file's order where it can.
    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|&at| waits[at] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(position)) = ready.pop() {
        order.push(position);
        for &user in &users[position] {
            waits[user] -= 1;
            ready.extend((waits[user] == 0).then_some(Reverse(user)));
        }
    }
    Some(order)
}

/// Visits what a node reads, and what its subgraphs read from outside themselves.
pub(super) fn for_each_name_read(node: &proto::Node, visit: &mut dyn FnMut(&str)) {
    checkpoint();
    node.input.iter().for_each(|name| visit(name));
    for graph in node.attribute.iter().flat_map(|attribute| &attribute.graph) {
        let inputs = graph.input.iter().map(|input| &input.name);
        let weights = graph.initializer.iter().map(|tensor| &tensor.name);
        let results = graph.node.iter().flat_map(|inner| &inner.output);
        let own: FxHashSet<&str> =
            inputs.chain(weights).chain(results).map(String::as_str).collect();
        let mut visit_outer = |name: &str| {
            if !own.contains(name) {
                visit(name);
            }
        };
        graph.node.iter().for_each(|inner| for_each_name_read(inner, &mut visit_outer));
        graph.output.iter().for_each(|output| visit_outer(&output.name));
    }
}
