//! Lists the operators that a method may call without running it, so that no inputs are needed.

mod control;
mod known;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::known::{Known, combined, list, literal};
use super::builtins;
use super::machine::MAX_CALL_DEPTH;
use super::overloads::has_rule;
use crate::graph::{AttributeInfo, GraphInfo, NodeInfo, Origin, Outline, Site, site_of};
use crate::lower::schema;
use crate::torch::script::code::{Action, Assignment, Block, Function, Operation, RESULT};
use crate::torch::script::{Datum, Script};

const MAX_INSTRUCTIONS: usize = 1_000_000;

/// The operators that put their other operands into the first.
const FILLING: [&str; 4] = ["aten::append", "aten::extend", "aten::insert", "aten::_set_item"];

/// How loops, and branches that no saved flag decides, are shown.
#[derive(Clone, Copy, PartialEq)]
pub enum ControlFlow {
    /// Their operators stand among the others.
    Flat,
    /// Each is a node with subgraphs.
    Nested,
}

struct Signature {
    has_rule: bool,
    /// Of the overloads.
    schemas: Vec<schema::Schema>,
}

impl Signature {
    /// The overload is not known, so an argument has a name only if all agree on it.
    fn argument_name(&self, position: usize) -> String {
        let arguments = self.schemas.iter().filter_map(|schema| schema.arguments.get(position));
        let mut names = arguments.filter(|own| !own.is_keyword_only).map(|own| own.name);
        let agreed = names.next().filter(|first| names.all(|name| name == *first));
        agreed.map_or_else(|| format!("argument {position}"), str::to_owned)
    }
}

/// Where code runs.
#[derive(Clone, Copy)]
struct Place<'a> {
    module: &'a str,
    site: Site,
}

struct Outliner<'a> {
    script: &'a Script,
    paths: FxHashMap<usize, Rc<str>>,
    /// `None` for one that Python evaluates.
    operators: FxHashMap<String, Option<Rc<Signature>>>,
    outline: Outline,
    control_flow: ControlFlow,
    instructions: usize,
    depth: usize,
}

/// Loops count once, and branches on a saved flag such as `training` are followed.
pub fn outline(script: &Script, method: &Function, control_flow: ControlFlow) -> GraphInfo {
    let mut outline = Outline::default();
    let mut paths = FxHashMap::default();
    let mut arguments = Vec::new();
    for parameter in method.parameters.iter().skip(1) {
        let name = outline.define(&parameter.name, &parameter.name, None);
        arguments.push(Known::of(&name));
        outline.graph.inputs.push(name);
    }
    for (id, mut path) in script.paths() {
        if let Datum::Tensor(saved) = &script.data[id] {
            path = outline.define(&path, &path, Some(saved.describe("")));
            outline.graph.weights.push(path.clone());
        }
        paths.insert(id, path.into());
    }
    let mut outliner = Outliner {
        script,
        paths,
        operators: FxHashMap::default(),
        outline,
        control_flow,
        instructions: 0,
        depth: 0,
    };
    arguments.insert(0, outliner.saved(script.root));
    let result = outliner.call(method, &arguments, Place { module: "", site: 0 });
    result.add_leaves(&mut outliner.outline.graph.outputs);
    outliner.outline.graph
}

impl Outliner<'_> {
    fn saved(&self, id: usize) -> Known {
        let datum = &self.script.data[id];
        let sources = self
            .paths
            .get(&id)
            .filter(|_| matches!(datum, Datum::Tensor(_)))
            .cloned()
            .into_iter()
            .collect();
        Known { saved: Some(id), sources, ..literal(datum) }
    }

    fn call(&mut self, function: &Function, arguments: &[Known], place: Place) -> Known {
        let mut slots = vec![Known::default(); function.slot_count];
        self.instructions += function.slot_count / 16;
        function
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(parameter, known)| slots[parameter.slot] = known.clone());
        self.block(&function.body, &mut slots, place);
        slots.swap_remove(RESULT)
    }

    fn block(&mut self, block: &Block, slots: &mut [Known], place: Place) {
        self.depth += 1;
        for instruction in block.iter() {
            self.instructions += 1;
            let site = site_of(place.site, instruction);
            match &instruction.action {
                _ if self.instructions > MAX_INSTRUCTIONS || self.depth > MAX_CALL_DEPTH => break,
                Action::Set(assignment) => {
                    let place = Place { site, ..place };
                    slots[assignment.target] = self.evaluate(assignment, slots, place);
                }
                Action::Loop(repeat) => self.repeat(repeat, slots, place, site),
                Action::If { condition, yes, no, results } => match slots[*condition].flag {
                    Some(flag) => self.block(if flag { yes } else { no }, slots, place),
                    None => self.branch(*condition, [yes, no], results, slots, place, site),
                },
            }
        }
        self.depth -= 1;
    }

    fn evaluate(&mut self, assignment: &Assignment, slots: &mut [Known], place: Place) -> Known {
        let operands: Vec<Known> =
            assignment.operands.iter().map(|&slot| slots[slot].clone()).collect();
        let script = self.script;
        let owner = operands.first().and_then(|first| first.saved);
        let positional = &operands[..operands.len() - assignment.keywords.len()];
        let known = match &assignment.operation {
            Operation::Copy => operands.first().cloned(),
            Operation::Literal(datum) => Some(literal(datum)),
            Operation::List | Operation::Tuple => Some(list(&operands)),
            Operation::Dict => {
                let values: Vec<Known> = operands.iter().skip(1).step_by(2).cloned().collect();
                Some(Known { text: None, ..list(&values) })
            }
            Operation::Unpack { position, .. } => {
                operands.first().and_then(|all| all.item(*position))
            }
            Operation::Constant(number) => script.constants.get(*number).map(|&id| self.saved(id)),
            Operation::Attribute(name) => {
                let entries = owner.map(|owner| script.entries(owner)).unwrap_or_default();
                self.instructions += entries.len() / 64;
                entries.iter().find(|entry| entry.0 == name).map(|entry| self.saved(entry.1))
            }
            Operation::Function(name) => script
                .code
                .function(name)
                .ok()
                .map(|function| self.call(&function, positional, place)),
            Operation::Method(name) => owner.and_then(|owner| {
                let Datum::Instance { class, .. } = &script.data[owner] else { return None };
                let function = script.code.function(&format!("{class}.{name}")).ok()?;
                let path = self.paths.get(&owner)?.clone();
                Some(self.call(&function, positional, Place { module: &path, ..place }))
            }),
            Operation::Operator(name)
                if FILLING.contains(&name.as_str()) && !operands.is_empty() =>
            {
                slots[assignment.operands[0]] = combined(&operands);
                None
            }
            Operation::Operator(name) => {
                self.operator(name, &operands, &assignment.keywords, place)
            }
            _ => None,
        };
        known.unwrap_or_else(|| combined(&operands))
    }

    /// `None` for one that Python evaluates.
    fn operator(
        &mut self,
        name: &str,
        operands: &[Known],
        keywords: &[String],
        place: Place,
    ) -> Option<Known> {
        let look_up = || {
            let signature = || Signature {
                has_rule: has_rule(name),
                schemas: schema::overloads(name).collect(),
            };
            builtins::names().all(|own| own != name).then(signature).map(Rc::new)
        };
        let signature = self.operators.entry(name.to_owned()).or_insert_with(look_up).clone()?;
        let output = self.outline.define("", name.rsplit("::").next()?, None);
        let attribute = |(position, operand): (usize, &Known)| {
            let value = operand.text.as_deref()?.to_owned();
            let keyword = (position + keywords.len())
                .checked_sub(operands.len())
                .map(|at| keywords[at].clone());
            Some(AttributeInfo {
                name: keyword.unwrap_or_else(|| signature.argument_name(position)),
                value,
            })
        };
        let origin = Origin {
            module: place.module.to_owned(),
            operator: name.to_owned(),
            sites: vec![place.site],
        };
        let node = NodeInfo {
            inputs: combined(operands).names(),
            outputs: vec![output.clone()],
            attributes: operands.iter().enumerate().filter_map(attribute).collect(),
            supported: signature.has_rule,
            ..self.outline.node(&output, name, &origin)
        };
        self.outline.graph.nodes.push(node);
        Some(Known::of(&output))
    }
}
