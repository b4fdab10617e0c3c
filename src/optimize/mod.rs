//! Rewrites that leave standard ONNX.

mod batch_norm;
mod dead;
mod layer_norm;
mod narrow;
mod shrink;

pub use self::dead::remove_dead_nodes;
pub use self::shrink::{Savings, WeightType, shrink};
use crate::error::Result;
use crate::graph::Graph;
use crate::host::Host;

/// What helps other runtimes, and not ours.
pub async fn for_writing(host: &Host, graph: Graph) -> Result<Graph> {
    let mut graph = narrow::narrow_floats(host, graph).await?;
    remove_dead_nodes(&mut graph);
    Ok(graph)
}

pub async fn optimize(host: &Host, mut graph: Graph) -> Result<Graph> {
    // Folding counts uses, which dead nodes would inflate.
    remove_dead_nodes(&mut graph);
    graph = batch_norm::fold(host, graph).await?;
    graph = layer_norm::recognise(host, graph).await?;
    remove_dead_nodes(&mut graph);
    Ok(graph)
}
