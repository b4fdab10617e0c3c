//! Rebuilds a graph with some of its nodes replaced.

use rustc_hash::FxHashMap;

use super::builder::{Source, with_builder};
use super::{Builder, Val, set_origin};
use crate::error::{Result, ensure};
use crate::graph::{Body, Fact, Graph, Node, ValueId};
use crate::host::Host;

/// Gives the values that replace a node's outputs, or `None` to keep the node.
pub type Rule<'a> = dyn FnMut(&Node) -> Result<Option<Vec<Val>>> + 'a;

struct Rewriter<'a, 'r> {
    rule: &'a mut Rule<'r>,
    replacements: FxHashMap<ValueId, ValueId>,
}

/// Shows `rule` each node in order, in subgraphs too, with its inputs already replaced. Kept values
/// keep their ids.
pub async fn rewrite(host: &Host, mut graph: Graph, rule: &mut Rule<'_>) -> Result<Graph> {
    let body = std::mem::take(&mut graph.body);
    let names = std::mem::take(&mut graph.output_names);
    let mut builder = Builder::over(graph);
    let mut rewriter = Rewriter { rule, replacements: FxHashMap::default() };
    body.inputs.iter().for_each(|&input| builder.declare_input(input, None));
    for node in body.nodes {
        let origin = node.origin.clone();
        builder.enter(|| rewriter.node(node)).map_err(|error| error.at(origin))?;
        host.pause().await;
    }
    Ok(builder.finish(
        names
            .into_iter()
            .zip(body.outputs.iter().map(|&output| rewriter.current(output).into()))
            .collect(),
    ))
}

impl Rewriter<'_, '_> {
    fn current(&self, value: ValueId) -> ValueId {
        self.replacements.get(&value).copied().unwrap_or(value)
    }

    fn body(&mut self, body: Body) -> Result<Body> {
        with_builder(|builder| {
            builder.open_scope();
            body.inputs.iter().for_each(|&input| builder.declare_input(input, None));
        });
        body.nodes.into_iter().try_for_each(|node| self.node(node))?;
        let outputs = body.outputs.iter().map(|&output| self.current(output)).collect();
        Ok(Body { failure: body.failure, ..with_builder(|builder| builder.close_scope(outputs)) })
    }

    fn node(&mut self, mut node: Node) -> Result<()> {
        node.inputs.iter_mut().flatten().for_each(|input| *input = self.current(*input));
        node.bodies = std::mem::take(&mut node.bodies)
            .into_iter()
            .map(|body| self.body(body))
            .collect::<Result<_>>()?;
        set_origin(node.origin.clone());
        let first_new = with_builder(|builder| builder.graph.values.len());
        let Some(results) = (self.rule)(&node)? else {
            with_builder(|builder| {
                node.outputs.iter().for_each(|&output| builder.note_sources(output));
                builder.push(node);
            });
            return Ok(());
        };
        Builder::check()?;
        ensure!(
            results.len() >= node.outputs.len(),
            Internal,
            "a rewrite of {:?} lost an output",
            node.op
        );
        for (&old, new) in node.outputs.iter().zip(results) {
            let before = Val::from(old).with_fact(Fact::clone);
            let after = new.with_fact(Fact::like);
            let agrees = before.dtype == after.dtype && before.rank() == after.rank();
            ensure!(agrees, Internal, "a rewrite of {:?} changed {before:?} to {after:?}", node.op);
            self.replacements.insert(old, new.id());
            with_builder(|builder| builder.inherit(new.id(), before, first_new));
        }
        Ok(())
    }
}

impl Builder {
    /// Later nodes speak of the replaced value's sizes, so its replacement must state them or be
    /// their source.
    fn inherit(&mut self, value: ValueId, replaced: Fact, first_new: usize) {
        for (axis, &size) in replaced.shape.iter().enumerate() {
            self.name_source(size, Source { value, axis: Some(axis) });
        }
        if let Some(&[element]) = replaced.symbolic.as_deref() {
            self.name_source(element, Source { value, axis: None });
        }
        if let Some(fact) = self.own_fact(value).filter(|_| value.index() >= first_new) {
            *fact = replaced;
        }
    }
}
