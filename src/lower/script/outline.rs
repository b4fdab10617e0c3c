//! Lists the operators that a method may call without running it, so that no inputs are needed.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::builtins;
use super::machine::MAX_CALL_DEPTH;
use super::overloads::has_rule;
use crate::graph::{AttributeInfo, GraphInfo, NodeInfo, Origin, Outline, Site, list_text, site_of};
use crate::lower::schema;
use crate::torch::script::code::{Action, Assignment, Block, Function, Operation, RESULT};
use crate::torch::script::signature::literal_text;
use crate::torch::script::{Datum, Script};

const MAX_INSTRUCTIONS: usize = 1_000_000;
/// How many sources a list or a branch passes on.
const MAX_SOURCES: usize = 64;
const MAX_TEXT_BYTES: usize = 256;

/// What is known of a variable.
#[derive(Clone, Default)]
struct Known {
    /// Its position in the script's data.
    saved: Option<usize>,
    flag: Option<bool>,
    /// A literal, as text.
    text: Option<Rc<str>>,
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

fn literal(datum: &Datum) -> Known {
    let Some(text) = literal_text(datum) else { return Known::default() };
    let text: String = text.chars().take(MAX_TEXT_BYTES).collect();
    let flag = if let Datum::Bool(flag) = datum { Some(*flag) } else { None };
    Known { flag, text: Some(text.into()), ..Known::default() }
}

fn list(items: &[Known]) -> Known {
    let texts: Option<Vec<&str>> = items.iter().map(|item| item.text.as_deref()).collect();
    let text = texts.map(|texts| list_text(&mut texts.into_iter().map(str::to_owned)));
    Known {
        text: text.filter(|text| text.len() <= MAX_TEXT_BYTES).map(Rc::from),
        ..combined(items)
    }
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
    instructions: usize,
    depth: usize,
}

/// Loops count once, and branches on a saved flag such as `training` are followed.
pub fn outline(script: &Script, method: &Function) -> GraphInfo {
    let mut outline = Outline::default();
    let mut paths = FxHashMap::default();
    let mut arguments = Vec::new();
    for parameter in method.parameters.iter().skip(1) {
        let name = outline.define(&parameter.name, &parameter.name, None);
        arguments.push(Known { sources: vec![name.as_str().into()], ..Known::default() });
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
        instructions: 0,
        depth: 0,
    };
    arguments.insert(0, outliner.saved(script.root));
    let result = outliner.call(method, &arguments, Place { module: "", site: 0 });
    GraphInfo {
        outputs: result.sources.iter().map(|source| source.to_string()).collect(),
        ..outliner.outline.graph
    }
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
            match &instruction.action {
                _ if self.instructions > MAX_INSTRUCTIONS || self.depth > MAX_CALL_DEPTH => break,
                Action::Set(assignment) => {
                    let place = Place { site: site_of(place.site, instruction), ..place };
                    slots[assignment.target] = self.evaluate(assignment, slots, place);
                }
                Action::Loop(repeat) => {
                    repeat
                        .carried
                        .iter()
                        .for_each(|&slot| (slots[slot].flag, slots[slot].text) = (None, None));
                    self.block(&repeat.body, slots, place);
                    repeat
                        .carried
                        .iter()
                        .for_each(|&slot| (slots[slot].flag, slots[slot].text) = (None, None));
                }
                Action::If { condition, yes, no, results } => match slots[*condition].flag {
                    Some(flag) => self.block(if flag { yes } else { no }, slots, place),
                    None => {
                        self.block(yes, slots, place);
                        let first: Vec<Known> =
                            results.iter().map(|&slot| slots[slot].clone()).collect();
                        self.block(no, slots, place);
                        results.iter().zip(first).for_each(|(&slot, first)| {
                            slots[slot] = combined(&[first, slots[slot].clone()])
                        });
                    }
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
            Operation::Operator(name) if name == "aten::append" && !operands.is_empty() => {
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
            inputs: combined(operands).sources.iter().map(|source| source.to_string()).collect(),
            outputs: vec![output.clone()],
            attributes: operands.iter().enumerate().filter_map(attribute).collect(),
            supported: signature.has_rule,
            ..self.outline.node(&output, name, &origin)
        };
        self.outline.graph.nodes.push(node);
        Some(Known { sources: vec![output.into()], ..Known::default() })
    }
}
