//! Every difference between opsets. Rebuilds what the target lacks through the builder, and lifts
//! old forms.

mod exclude;
mod lift;
mod native;
mod older;
mod schema;
mod spelling;
mod substitutes;
mod types;

use std::ops::RangeInclusive;

pub use self::exclude::Excluded;
pub use self::lift::{Foreign, is_supported, lift, require_attribute};
pub use self::native::expand_missing_operators;
use self::older::{Old, older_form};
pub use self::schema::{any_schema, extension_names};
use self::spelling::Obstacle;
pub use self::spelling::{Spelled, spell};
use crate::build::{Val, rewrite, warn};
use crate::error::{Result, bail, ensure};
use crate::graph::{Body, Fact, Family, Graph, MissingOperators, Op};
use crate::host::Host;
use crate::tensor::DType;

pub const DEFAULT_OPSET: i64 = 18;
pub const OPSETS: RangeInclusive<i64> = 8..=29;
/// A form may need another, but no chain is nearly this long.
const MAX_PASSES: usize = 32;

pub fn check_opset(opset: i64) -> Result<()> {
    let (first, last) = OPSETS.into_inner();
    ensure!(
        OPSETS.contains(&opset),
        InvalidInput,
        "opset {opset} cannot be written. Choose one from {first} to {last}"
    );
    Ok(())
}

/// The lowest version of the file format that knows an opset.
pub fn ir_version(opset: i64) -> i64 {
    3 + [9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28].iter().filter(|&&first| first <= opset).count()
        as i64
}

/// Rewrites a graph until `spell` accepts each of its nodes, or else tells which ones it does not.
pub async fn retarget(
    host: &Host,
    mut graph: Graph,
    opset: i64,
) -> Result<Result<Graph, MissingOperators>> {
    for pass in 0..MAX_PASSES {
        let mut changed = false;
        let mut blocked = MissingOperators::default();
        graph = rewrite(host, graph, &mut |node| {
            Ok(legal_form(Old { node, opset, is_first_pass: pass == 0 })
                .inspect(|form| changed |= form.is_some())
                .unwrap_or_else(|lack| {
                    let source = &node.origin.operator;
                    blocked.add(
                        &if source.is_empty() || *source == lack {
                            lack
                        } else {
                            format!("{source} (needs {lack})")
                        },
                        &node.origin.module,
                    );
                    None
                }))
        })
        .await?;
        // Also after the last pass, since a form may add nodes and then find that it is not needed.
        graph.remove_dead_nodes();
        if !changed {
            let ends = graph.body.inputs.iter().chain(&graph.body.outputs);
            if opset < 13 && ends.into_iter().any(|&value| graph[value].dtype == DType::BF16) {
                blocked.add("an input or output of bfloat16", "");
            }
            return Ok(if blocked.is_empty() { Ok(graph) } else { Err(blocked) });
        }
    }
    bail!(Internal, "the rewrites for opset {opset} do not end")
}

/// The error says what the opset lacks.
fn legal_form(old: Old) -> Result<Option<Vec<Val>>, String> {
    if old.node.op.family() == Family::Large {
        return Ok(native::form(old.node, old.opset));
    }
    if let Some(results) = older_form(old) {
        return Ok(Some(results));
    }
    let op = old.node.op;
    if let (Op::If, [yes, no], ..11) = (op, &old.node.bodies[..], old.opset) {
        let shapes = |body: &Body| {
            body.outputs.iter().map(|&output| Val::from(output).shape()).collect::<Vec<_>>()
        };
        if shapes(yes) != shapes(no) {
            return Err("If with results of two shapes".into());
        }
    }
    if op.family() == Family::Random && old.opset >= 22 && old.is_first_pass {
        warn(
            "onnxruntime 1.32 loads no random operator from opset 22 on. Choose opset 21 or lower \
             to run it there",
        );
    }
    match spell(old.node, old.opset, &|value| Val::from(value).with_fact(Fact::clone)) {
        Ok(spelled) => {
            types::with_carriers(old.node, &spelled).map_err(|dtype| format!("{op:?} of {dtype}"))
        }
        Err(Obstacle::Operator) => Err(format!("{op:?}")),
        Err(Obstacle::Attribute(name)) => Err(format!("{op:?} with {name}")),
        Err(Obstacle::Operand) => Err(format!("{op:?} with these inputs and outputs")),
        Err(Obstacle::NotConstant(name)) => Err(format!("{op:?} with a varying {name}")),
    }
}
