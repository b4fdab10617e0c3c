//! Drops the nodes that no output depends on.

use crate::graph::{Body, Graph};

pub fn remove_dead_nodes(graph: &mut Graph) {
    prune(&mut graph.body, &mut vec![false; graph.values.len()]);
}

fn prune(body: &mut Body, is_needed: &mut [bool]) {
    body.outputs.iter().for_each(|output| is_needed[output.index()] = true);
    for mut node in std::mem::take(&mut body.nodes).into_iter().rev() {
        if node.outputs.iter().any(|output| is_needed[output.index()]) {
            node.bodies.iter_mut().for_each(|body| prune(body, is_needed));
            node.inputs.iter().flatten().for_each(|input| is_needed[input.index()] = true);
            let kept = node
                .outputs
                .iter()
                .rposition(|output| is_needed[output.index()])
                .map_or(0, |last| last + 1);
            if node.op.has_optional_outputs() {
                node.outputs.truncate(kept);
            }
            body.nodes.push(node);
        }
    }
    body.nodes.reverse();
}
