//! Every difference between opsets. Rebuilds what the target lacks through the builder, and lifts old forms.

mod lift;
mod older;
mod schema;
mod spelling;
mod types;

pub use self::lift::{Foreign, is_supported, lift};
use self::spelling::Obstacle;
pub use self::spelling::{Spelled, spell};
use crate::build::{Val, rewrite};
use crate::error::{Result, bail, ensure};
use crate::graph::{Fact, Graph, Node};
use crate::host::Host;
use crate::optimize::remove_dead_nodes;

pub const DEFAULT_OPSET: i64 = 18;
/// A form may need another, but no chain is nearly this long.
const MAX_PASSES: usize = 24;

pub fn check_opset(opset: i64) -> Result<()> {
    ensure!(opset == DEFAULT_OPSET, InvalidInput, "opset {opset} cannot be written. Choose {DEFAULT_OPSET}");
    Ok(())
}

/// The lowest version of the file format that knows an opset.
pub fn ir_version(opset: i64) -> i64 {
    3 + [9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28].iter().filter(|&&first| first <= opset).count() as i64
}

/// Rewrites a graph until `spell` accepts each of its nodes.
pub async fn retarget(host: &Host, mut graph: Graph, opset: i64) -> Result<Graph> {
    for _ in 0..MAX_PASSES {
        let mut changed = false;
        graph = rewrite(host, graph, &mut |node| Ok(legal_form(node, opset)?.inspect(|_| changed = true))).await?;
        if !changed {
            return Ok(graph);
        }
        remove_dead_nodes(&mut graph);
    }
    bail!(Internal, "the rewrites for opset {opset} do not end")
}

fn legal_form(node: &Node, opset: i64) -> Result<Option<Vec<Val>>> {
    if let Some(results) = older::older_form(node, opset) {
        return Ok(Some(results));
    }
    let op = node.op;
    match spell(node, opset, &|value| Val::from(value).with_fact(Fact::clone)) {
        Ok(spelled) => types::with_carriers(node, &spelled)
            .or_else(|dtype| bail!(OpsetTooLow, "opset {opset} has no {op:?} of {dtype}")),
        Err(Obstacle::Operator) => bail!(OpsetTooLow, "opset {opset} has no {op:?}"),
        Err(Obstacle::Attribute(name)) => bail!(OpsetTooLow, "opset {opset} has no {op:?} with {name}"),
        Err(Obstacle::Operand) => bail!(OpsetTooLow, "opset {opset} has no {op:?} with these inputs and outputs"),
        Err(Obstacle::NotConstant(name)) => bail!(OpsetTooLow, "opset {opset} needs a constant as {name} of {op:?}"),
    }
}
