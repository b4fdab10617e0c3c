//! Drops the nodes that no output depends on.

use super::{Body, Graph, Op};
use crate::kernels::checkpoint;

impl Graph {
    /// Drops the last outputs of an Attention where nothing uses them. A file must keep them, since
    /// onnxruntime gives none without the others.
    pub fn remove_unused_outputs(&mut self) {
        let uses = self.use_counts();
        trim(&mut self.body, &uses);
    }

    pub fn remove_dead_nodes(&mut self) {
        prune(&mut self.body, &mut vec![false; self.values.len()]);
    }
}

fn trim(body: &mut Body, uses: &[u32]) {
    for node in &mut body.nodes {
        node.bodies.iter_mut().for_each(|body| trim(body, uses));
        if node.op == Op::Attention {
            let last = node.outputs.iter().rposition(|output| uses[output.index()] > 0);
            node.outputs.truncate(last.unwrap_or(0) + 1);
        }
    }
}

fn prune(body: &mut Body, is_needed: &mut [bool]) {
    body.outputs.iter().for_each(|output| is_needed[output.index()] = true);
    for mut node in std::mem::take(&mut body.nodes).into_iter().rev() {
        checkpoint();
        if node.outputs.iter().any(|output| is_needed[output.index()]) || node.asserts() {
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
