//! Loops and branches, as nodes with subgraphs.

use super::known::{Known, combined, list};
use super::{ControlFlow, Outliner, Place};
use crate::graph::{NodeInfo, Origin, Site, SubgraphInfo};
use crate::torch::script::code::{Block, Repeat, Slot};

fn known_at(chosen: &[Slot], slots: &[Known]) -> Vec<Known> {
    chosen.iter().map(|&slot| slots[slot].clone()).collect()
}

/// The values that a branch gives: from either side, and as the node's own.
#[derive(Default)]
struct Results {
    sides: [Vec<String>; 2],
    outputs: Vec<String>,
}

impl Outliner<'_> {
    fn new_value(&mut self, name: &str, all: &mut Vec<String>) -> Known {
        let value = self.outline.define("", name, None);
        let known = Known::of(&value);
        all.push(value);
        known
    }

    fn control_node(
        &mut self,
        operator: &str,
        inputs: &[Known],
        module: &str,
        site: Site,
    ) -> NodeInfo {
        let origin =
            Origin { module: module.to_owned(), operator: operator.to_owned(), sites: vec![site] };
        let node = self.outline.node("", operator, &origin);
        NodeInfo { inputs: combined(inputs).names(), supported: true, ..node }
    }

    pub(super) fn repeat(
        &mut self,
        repeat: &Repeat,
        slots: &mut [Known],
        place: Place,
        site: Site,
    ) {
        self.instructions += repeat.carried.len();
        if self.control_flow == ControlFlow::Flat {
            let forget = |slots: &mut [Known]| {
                for &slot in repeat.carried.iter() {
                    slots[slot] =
                        Known { saved: slots[slot].saved, ..combined(&slots[slot..=slot]) };
                }
            };
            forget(slots);
            self.block(&repeat.body, slots, place);
            return forget(slots);
        }
        let mut given = known_at(&repeat.carried, slots);
        given.insert(0, slots[repeat.limit].clone());
        let mut node = self.control_node("prim::Loop", &given, place.module, site);
        let mut body = SubgraphInfo::new("body", Vec::new(), Vec::new());
        if let Some(counter) = repeat.counter {
            slots[counter] = self.new_value("iteration", &mut body.inputs);
        }
        for &slot in repeat.carried.iter() {
            slots[slot] =
                Known { saved: slots[slot].saved, ..self.new_value("carried", &mut body.inputs) };
        }
        let first = self.outline.graph.nodes.len();
        self.block(&repeat.body, slots, place);
        for &slot in repeat.carried.iter() {
            body.outputs.append(&mut slots[slot].names());
            slots[slot] =
                Known { saved: slots[slot].saved, ..self.new_value("loop", &mut node.outputs) };
        }
        self.outline.nest(&mut node, first..self.outline.graph.nodes.len(), body);
        self.outline.graph.nodes.push(node);
    }

    /// One that computes nothing and chooses between no values, such as a check, gets no node.
    pub(super) fn branch(
        &mut self,
        condition: Slot,
        [yes, no]: [&Block; 2],
        changed: &[Slot],
        slots: &mut [Known],
        place: Place,
        site: Site,
    ) {
        self.instructions += changed.len();
        let condition = slots[condition].clone();
        let before = known_at(changed, slots);
        let start = self.outline.graph.nodes.len();
        self.block(yes, slots, place);
        let after_yes = known_at(changed, slots);
        changed.iter().zip(before).for_each(|(&slot, known)| slots[slot] = known);
        let middle = self.outline.graph.nodes.len();
        self.block(no, slots, place);
        let end = self.outline.graph.nodes.len();
        let mut results = Results::default();
        for (&slot, first) in changed.iter().zip(after_yes) {
            slots[slot] = self.either([first, slots[slot].clone()], &mut results);
        }
        if self.control_flow == ControlFlow::Flat || (start == end && results.outputs.is_empty()) {
            return;
        }
        let mut node = self.control_node("prim::If", &[condition], place.module, site);
        let [of_yes, of_no] = results.sides;
        self.outline.nest(&mut node, start..middle, SubgraphInfo::new("then", Vec::new(), of_yes));
        self.outline.nest(&mut node, middle..end, SubgraphInfo::new("else", Vec::new(), of_no));
        node.outputs = results.outputs;
        self.outline.graph.nodes.push(node);
    }

    /// A tuple stays one, so that the model's outputs can be told apart.
    fn either(&mut self, sides: [Known; 2], results: &mut Results) -> Known {
        let lengths = sides.each_ref().map(|side| side.items.as_ref().map(|items| items.len()));
        let length = lengths[0].max(lengths[1]);
        // A side that raises or returns early leaves the variable without a value.
        let fits = |side: usize| lengths[side] == length || sides[side].sources.is_empty();
        if let Some(length) = length.filter(|_| fits(0) && fits(1)) {
            self.instructions += length;
            let mut items = Vec::new();
            for position in 0..length {
                let pair = sides.each_ref().map(|side| side.item(position).unwrap_or_default());
                items.push(self.either(pair, results));
            }
            return Known { text: None, ..list(&items) };
        }
        if self.control_flow == ControlFlow::Flat || sides[0].sources == sides[1].sources {
            return combined(&sides);
        }
        results.sides[0].append(&mut sides[0].names());
        results.sides[1].append(&mut sides[1].names());
        self.new_value("if", &mut results.outputs)
    }
}
