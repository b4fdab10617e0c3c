//! Rewrites a graph into the operators that the kernels are best at. Most rules raise a formula
//! that a file has written out into one large operator.

mod activation;
mod attention;
mod casts;
mod causal;
mod norm;
mod planar;
mod product;
mod quantized;
mod rows;

pub use self::product::linear_in_parts;
use crate::build::{Replacement, replace};
use crate::error::Result;
use crate::graph::pattern::Matcher;
use crate::graph::{Graph, Node};
use crate::host::Host;

type Rule = fn(&Matcher, &Node) -> Option<Replacement>;

/// Each round sees what the rounds before it have made. In a round, the first rule to match wins.
const ROUNDS: [&[Rule]; 3] = [
    &[rows::undo_reshapes, product::dequantized_weight, norm::batch_norm],
    &[
        activation::activation,
        crate::optimize::layer_norm,
        norm::rms_norm,
        attention::attention,
        rows::select_before_product,
        rows::gather_before_widening,
        quantized::integer_product,
        quantized::moves_of_bytes,
    ],
    &[attention::simplify_operands, product::general_gemm],
];

pub async fn raise(host: &Host, mut graph: Graph) -> Result<Graph> {
    graph.remove_unused_outputs();
    for rules in ROUNDS {
        let first_match =
            |matcher: &Matcher, node: &Node| rules.iter().find_map(|rule| rule(matcher, node));
        graph = replace(host, graph, &first_match).await?;
    }
    let graph = planar::with_planar_convolutions(host, graph).await?;
    replace(host, graph, &casts::narrow_before_moves).await
}
