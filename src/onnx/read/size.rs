//! Counts what a model becomes once its functions are inlined, since a few lines can stand for
//! billions of nodes.

use super::Model;
use crate::error::{Result, ensure};
use crate::onnx::proto;

/// Subgraphs and function calls together. It also stops a function that calls itself.
const MAX_NESTING: usize = 64;
const MAX_NODES: u64 = 1_000_000;

pub fn deeper(depth: usize) -> Result<usize> {
    ensure!(
        depth < MAX_NESTING,
        Limit,
        "subgraphs and functions are nested over {MAX_NESTING} deep. Inline some"
    );
    Ok(depth + 1)
}

impl Model {
    pub(super) fn check_size(&self) -> Result<()> {
        self.count(&self.graph.node, 0, &mut vec![None; self.proto.functions.len()]).map(drop)
    }

    fn count(
        &self,
        nodes: &[proto::Node],
        depth: usize,
        of_functions: &mut [Option<u64>],
    ) -> Result<u64> {
        let mut total = 0;
        for node in nodes {
            total += 1;
            if let Some(position) = self.function_position(node) {
                if of_functions[position].is_none() {
                    let body = &self.proto.functions[position].node;
                    of_functions[position] =
                        Some(self.count(body, deeper(depth)?, of_functions)?);
                }
                total += of_functions[position].unwrap_or(0);
            }
            // A loop's body is built at least twice: once to learn which sizes it changes.
            let builds = if node.op_type == "If" { 1 } else { 2 };
            for graph in node.attribute.iter().flat_map(|attribute| &attribute.graph) {
                total += builds * self.count(&graph.node, deeper(depth)?, of_functions)?;
            }
            ensure!(
                total <= MAX_NODES,
                Limit,
                "the graph unfolds to over {MAX_NODES} nodes. Split the model into smaller ones"
            );
        }
        Ok(total)
    }
}
