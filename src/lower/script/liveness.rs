//! Which of a model's inputs and attributes its results depend on.

use super::state::{Role, Roles, State};
use crate::graph::{Body, Graph, Op, ValueId};

/// Adds the values that the needed ones are computed from.
pub fn mark_needed(body: &Body, is_needed: &mut [bool]) {
    for node in body.nodes.iter().rev() {
        let needed: Vec<usize> =
            (0..node.outputs.len()).filter(|&at| is_needed[node.outputs[at].index()]).collect();
        match node.op {
            _ if needed.is_empty() => {}
            Op::If => {
                node.inputs.iter().flatten().for_each(|input| is_needed[input.index()] = true);
                for side in &node.bodies {
                    needed.iter().for_each(|&at| is_needed[side.outputs[at].index()] = true);
                    mark_needed(side, is_needed);
                }
            }
            _ => node.for_each_use(&mut |used| is_needed[used.index()] = true),
        }
    }
}

/// A number such as a flag for "has warned" is no state if only its own next value depends on it.
/// Says whether any is.
pub fn ignore_idle_numbers(graph: &Graph, states: &[State], roles: &mut Roles) -> bool {
    let is_number = |state: &State| match &roles[state.position] {
        Some(Role::Fed(common)) => common.is_number,
        _ => false,
    };
    let (results, next) = graph.body.outputs.split_at(graph.body.outputs.len() - states.len());
    let mut idle: Vec<(&State, ValueId)> = states.iter().zip(next.iter().copied()).collect();
    let mut is_needed = vec![false; graph.values.len()];
    results.iter().for_each(|result| is_needed[result.index()] = true);
    for round in 0.. {
        let count = idle.len();
        idle.retain(|(state, next)| {
            let matters = !is_number(state) || is_needed[state.input.id().index()];
            is_needed[next.index()] |= matters;
            !matters
        });
        if idle.is_empty() || (round > 0 && idle.len() == count) {
            break;
        }
        mark_needed(&graph.body, &mut is_needed);
    }
    idle.iter().for_each(|(state, _)| roles[state.position] = Some(Role::Ignored));
    !idle.is_empty()
}
