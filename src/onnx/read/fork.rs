//! An If whose branches give different ranks, as PyTorch's old exporter writes for `squeeze` on an
//! axis of a dynamic size. A value has one rank here, so the nodes that follow are built in both
//! branches, until all that is still needed agrees again.

use rustc_hash::FxHashMap;

use super::nodes::{Scope, Values, origin_of};
use super::sort::for_each_name_read;
use crate::build::{Builder, Draft, Item, Val, set_origin};
use crate::error::{Code, Error, Result, error};
use crate::graph::Fact;
use crate::onnx::proto;
use crate::tensor::DType;

#[derive(Default)]
struct Side {
    draft: Draft,
    values: Values,
    /// The position of the first node that it has not built.
    next: usize,
    /// Why it does not suit the shapes that it gets.
    failure: Option<Error>,
}

impl Side {
    /// `build` gives the new `next`.
    fn extend(&mut self, outer: &Scope, build: &dyn Fn(&mut Scope) -> Result<usize>) -> Result<()> {
        let mut scope = outer.inner()?;
        scope.values = std::mem::take(&mut self.values);
        let built = self.draft.extend(|| build(&mut scope));
        self.values = scope.values;
        match built {
            Ok(next) => self.next = next,
            Err(error) if error.code() == Code::InvalidInput => self.failure = Some(error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn tensor(&self, name: &str) -> Result<Val> {
        let item = self.values.get(name).and_then(Option::as_ref);
        item.ok_or_else(|| error!(Damaged, "the value {name} is not defined"))?.tensor()
    }

    fn tensors(&self, names: &[&str]) -> Result<Vec<Val>> {
        names.iter().map(|name| self.tensor(name)).collect()
    }
}

fn is_constant(x: Val) -> bool {
    x.as_constant().is_some()
}

/// Later nodes may take a rank from a constant or from the length of a shape, which an If hides.
fn can_join(a: Val, b: Val) -> bool {
    let is_shape = a.dtype() == DType::I64 && a.rank() == 1;
    let hides = is_constant(a) || is_constant(b) || (is_shape && a.shape() != b.shape());
    a == b || (a.rank() == b.rank() && !hides)
}

/// The position of the last node that reads each name. The outputs are read after all nodes.
fn last_reads(graph: &proto::Graph, from: usize) -> FxHashMap<String, usize> {
    let mut reads = FxHashMap::default();
    for (position, node) in graph.node.iter().enumerate().skip(from) {
        for_each_name_read(node, &mut |name| _ = reads.insert(name.to_owned(), position));
    }
    reads.extend(graph.output.iter().map(|output| (output.name.clone(), graph.node.len())));
    reads
}

impl Scope<'_> {
    /// Adds the node at `position`, and any that must go with it. Gives the position after those.
    pub fn advance(&mut self, graph: &proto::Graph, position: usize) -> Result<usize> {
        let node = &graph.node[position];
        let Err(error) = self.add(node) else { return Ok(position + 1) };
        // A session does better to plan again when it knows the sizes.
        if error.code() != Code::Undecided || node.op_type != "If" || self.is_for_running() {
            return Err(error);
        }
        let condition = self.item(node.input.first().map_or("", String::as_str))?.tensor()?;
        if condition.uniform_value().is_some() {
            return Err(error);
        }
        let outer = set_origin(origin_of(node).into());
        let next = self.fork(graph, position, condition.cast(DType::Bool).reshape(&[]));
        set_origin(outer);
        Builder::check().and(next)
    }

    fn fork(&mut self, graph: &proto::Graph, start: usize, condition: Val) -> Result<usize> {
        let mut yes = self.open_side(graph, start, "then_branch")?;
        let mut no = self.open_side(graph, start, "else_branch")?;
        let last_reads = last_reads(graph, start);
        let needed = |side: &Side| {
            let is_needed = |name: &&String| {
                side.values.contains_key(*name) && last_reads.get(*name) >= Some(&side.next)
            };
            let made = graph.node[start..side.next].iter().flat_map(|node| &node.output);
            made.filter(is_needed).map(String::as_str).collect::<Vec<_>>()
        };
        let step = |side: &mut Side, outer: &Scope| {
            let next = side.next;
            side.extend(outer, &|scope| scope.advance(graph, next))
        };
        loop {
            match (yes.failure.take(), no.failure.take()) {
                (Some(error), Some(_)) => return Err(error),
                (Some(error), None) => return self.keep(&needed(&no), no, condition, error),
                (None, Some(error)) => return self.keep(&needed(&yes), yes, !condition, error),
                (None, None) => {}
            }
            if yes.next != no.next {
                step(if yes.next < no.next { &mut yes } else { &mut no }, self)?;
                continue;
            }
            let names = needed(&yes);
            let agrees = |name: &&str| match (yes.tensor(name), no.tensor(name)) {
                (Ok(a), Ok(b)) => can_join(a, b),
                _ => false,
            };
            let Some(node) = graph.node.get(yes.next).filter(|_| !names.iter().all(agrees)) else {
                return self.join(graph, &names, condition, yes, no);
            };
            let mut depends = false;
            for_each_name_read(node, &mut |name| depends |= yes.values.contains_key(name));
            if !depends && self.add(node).is_ok() {
                yes.next += 1;
                no.next += 1;
            } else {
                step(&mut yes, self)?;
            }
        }
    }

    fn open_side(&self, graph: &proto::Graph, position: usize, name: &str) -> Result<Side> {
        let node = &graph.node[position];
        let branch = node.attribute.iter().find(|own| own.name == name);
        let branch = branch.and_then(|own| own.graph.as_ref());
        let branch = branch.ok_or_else(|| error!(Damaged, "the subgraph {name} is missing"))?;
        let mut side = Side::default();
        side.extend(self, &|scope| {
            let results = scope.subgraph(branch, Vec::new())?;
            node.output.iter().zip(results).for_each(|(name, result)| scope.define(name, result));
            Ok(position + 1)
        })?;
        Ok(side)
    }

    /// Goes on with the one side that can run.
    fn keep(&mut self, names: &[&str], side: Side, fails: Val, error: Error) -> Result<usize> {
        let own = side.tensors(names)?;
        let results = Draft::unless_in_file(fails, &error, (side.draft, own.clone()));
        for ((name, own), result) in names.iter().zip(own).zip(results) {
            self.define(name, Item::Tensor(if is_constant(own) { own } else { result }));
        }
        Ok(side.next)
    }

    fn join(
        &mut self,
        graph: &proto::Graph,
        names: &[&str],
        condition: Val,
        yes: Side,
        no: Side,
    ) -> Result<usize> {
        let pairs = (yes.tensors(names)?, no.tensors(names)?);
        // Nothing computes with the model's outputs, so they may keep two ranks, as in the source.
        let is_last = yes.next == graph.node.len() && std::ptr::eq(graph, &self.model.graph);
        let stated = |position: usize, a: &Fact, b: &Fact| {
            let output = graph.output.iter().find(|output| output.name == names[position]);
            let shape = output.and_then(|output| output.tensor_type()?.shape.as_ref());
            let is_second = shape.is_some_and(|shape| shape.dim.len() == b.rank());
            is_last.then(|| if is_second { b.like() } else { a.like() })
        };
        let sides = ((yes.draft, pairs.0.clone()), (no.draft, pairs.1.clone()));
        let results = Draft::choose_among_ranks(condition, sides.0, sides.1, &stated);
        for (((name, a), b), result) in names.iter().zip(pairs.0).zip(pairs.1).zip(results) {
            self.define(name, Item::Tensor(if a == b { a } else { result }));
        }
        Ok(yes.next)
    }
}
