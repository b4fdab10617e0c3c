//! Lists the operators that a method may call without running it, so that no inputs are needed.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::builtins;
use super::machine::MAX_CALL_DEPTH;
use super::overloads::has_rule;
use crate::graph::Origin;
use crate::torch::script::code::{Action, Assignment, Block, Function, Operation, RESULT};
use crate::torch::script::{Datum, Script};

const MAX_INSTRUCTIONS: usize = 1_000_000;
/// How many sources a list or a branch passes on.
const MAX_SOURCES: usize = 64;

pub struct Call {
    pub origin: Origin,
    pub is_supported: bool,
    pub inputs: Vec<String>,
    pub output: String,
}

/// What is known of a variable.
#[derive(Clone, Default)]
struct Known {
    /// Its position in the script's data.
    saved: Option<usize>,
    flag: Option<bool>,
    /// The inputs, weights and calls that it comes from.
    sources: Vec<Rc<str>>,
}

fn combined(all: &[Known]) -> Known {
    let mut sources = Vec::new();
    for source in all.iter().flat_map(|known| &known.sources) {
        if sources.len() < MAX_SOURCES && !sources.contains(source) {
            sources.push(source.clone());
        }
    }
    Known { sources, ..Known::default() }
}

struct Outliner<'a> {
    script: &'a Script,
    paths: FxHashMap<usize, Rc<str>>,
    /// For each operator, whether it is built in and whether it has a rule.
    operators: FxHashMap<String, (bool, bool)>,
    calls: Vec<Call>,
    instructions: usize,
    depth: usize,
}

/// Loops count once, and branches on a saved flag such as `training` are followed.
pub fn outline(script: &Script, method: &Function) -> Vec<Call> {
    let paths = script.paths().into_iter().map(|(id, path)| (id, path.into())).collect();
    let mut outliner =
        Outliner { script, paths, operators: FxHashMap::default(), calls: Vec::new(), instructions: 0, depth: 0 };
    let named = method
        .parameters
        .iter()
        .skip(1)
        .map(|own| Known { sources: vec![own.name.as_str().into()], ..Known::default() });
    let arguments: Vec<Known> = [outliner.saved(script.root)].into_iter().chain(named).collect();
    outliner.call(method, &arguments, "");
    outliner.calls
}

impl Outliner<'_> {
    fn saved(&self, id: usize) -> Known {
        let datum = &self.script.data[id];
        let sources = self.paths.get(&id).filter(|_| matches!(datum, Datum::Tensor(_))).cloned().into_iter().collect();
        Known { saved: Some(id), flag: if let Datum::Bool(flag) = datum { Some(*flag) } else { None }, sources }
    }

    fn call(&mut self, function: &Function, arguments: &[Known], module: &str) -> Known {
        let mut slots = vec![Known::default(); function.slot_count];
        self.instructions += function.slot_count / 16;
        function.parameters.iter().zip(arguments).for_each(|(parameter, known)| slots[parameter.slot] = known.clone());
        self.block(&function.body, &mut slots, module);
        slots.swap_remove(RESULT)
    }

    fn block(&mut self, block: &Block, slots: &mut [Known], module: &str) {
        self.depth += 1;
        for instruction in block.iter() {
            self.instructions += 1;
            match &instruction.action {
                _ if self.instructions > MAX_INSTRUCTIONS || self.depth > MAX_CALL_DEPTH => break,
                Action::Set(assignment) => slots[assignment.target] = self.evaluate(assignment, slots, module),
                Action::Loop(repeat) => {
                    repeat.carried.iter().for_each(|&slot| slots[slot].flag = None);
                    self.block(&repeat.body, slots, module);
                    repeat.carried.iter().for_each(|&slot| slots[slot].flag = None);
                }
                Action::If { condition, yes, no, results } => match slots[*condition].flag {
                    Some(flag) => self.block(if flag { yes } else { no }, slots, module),
                    None => {
                        self.block(yes, slots, module);
                        let first: Vec<Known> = results.iter().map(|&slot| slots[slot].clone()).collect();
                        self.block(no, slots, module);
                        results
                            .iter()
                            .zip(first)
                            .for_each(|(&slot, first)| slots[slot] = combined(&[first, slots[slot].clone()]));
                    }
                },
            }
        }
        self.depth -= 1;
    }

    fn evaluate(&mut self, assignment: &Assignment, slots: &mut [Known], module: &str) -> Known {
        let operands: Vec<Known> = assignment.operands.iter().map(|&slot| slots[slot].clone()).collect();
        let (script, owner) = (self.script, operands.first().and_then(|first| first.saved));
        let positional = &operands[..operands.len() - assignment.keywords.len()];
        let known = match &assignment.operation {
            Operation::Copy => operands.first().cloned(),
            Operation::Literal(Datum::Bool(flag)) => Some(Known { flag: Some(*flag), ..Known::default() }),
            Operation::Constant(number) => script.constants.get(*number).map(|&id| self.saved(id)),
            Operation::Attribute(name) => {
                let entries = owner.map(|owner| script.entries(owner)).unwrap_or_default();
                self.instructions += entries.len() / 64;
                entries.iter().find(|entry| entry.0 == name).map(|entry| self.saved(entry.1))
            }
            Operation::Function(name) => {
                script.code.function(name).ok().map(|function| self.call(&function, positional, module))
            }
            Operation::Method(name) => owner.and_then(|owner| {
                let Datum::Instance { class, .. } = &script.data[owner] else { return None };
                let (function, path) =
                    (script.code.function(&format!("{class}.{name}")).ok()?, self.paths.get(&owner)?.clone());
                Some(self.call(&function, positional, &path))
            }),
            Operation::Operator(name) if name == "aten::append" && !operands.is_empty() => {
                slots[assignment.operands[0]] = combined(&operands);
                None
            }
            Operation::Operator(name) => self.operator(name, &operands, module),
            _ => None,
        };
        known.unwrap_or_else(|| combined(&operands))
    }

    /// `None` for one that Python evaluates.
    fn operator(&mut self, name: &str, operands: &[Known], module: &str) -> Option<Known> {
        let look_up = || (builtins::names().any(|own| own == name), has_rule(name));
        let (is_builtin, is_supported) = *self.operators.entry(name.to_owned()).or_insert_with(look_up);
        if is_builtin {
            return None;
        }
        let output = format!("{}_{}", name.rsplit("::").next()?, self.calls.len());
        let known = Known { sources: vec![output.as_str().into()], ..Known::default() };
        let inputs = combined(operands).sources.iter().map(|source| source.to_string()).collect();
        self.calls.push(Call {
            origin: Origin { module: module.to_owned(), operator: name.to_owned() },
            is_supported,
            inputs,
            output,
        });
        Some(known)
    }
}
