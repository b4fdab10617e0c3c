//! Rewrites that leave standard ONNX.

mod batch_norm;
mod constants;
mod layer_norm;
mod masks;
mod narrow;
mod opencv;
mod portable;
mod precision;
mod retype;
mod shrink;
#[cfg(test)]
mod tests;

pub use self::layer_norm::{is_along_rows, layer_norm};
pub use self::precision::{Precision, to_float16, to_float32};
pub use self::retype::retype;
pub use self::shrink::{Savings, WeightType, shrink};
use crate::build::replace;
use crate::error::Result;
use crate::graph::Graph;
use crate::host::Host;

/// What helps other runtimes, and not ours.
pub async fn for_writing(host: &Host, graph: Graph) -> Result<Graph> {
    let mut graph = narrow::narrow_floats(host, graph).await?;
    graph.remove_dead_nodes();
    // A linear layer's weight may be a part of a constant, and is then transposed in turn.
    graph = portable::respell(host, constants::fold(host, graph).await?).await?;
    graph = constants::fold(host, graph).await?;
    masks::store_as_floats(&mut graph)?;
    Ok(graph)
}

pub async fn optimize(host: &Host, mut graph: Graph) -> Result<Graph> {
    // Folding counts uses, which dead nodes would inflate.
    graph.remove_dead_nodes();
    graph = batch_norm::fold(host, graph).await?;
    graph = replace(host, graph, &layer_norm).await?;
    graph.remove_dead_nodes();
    Ok(graph)
}
