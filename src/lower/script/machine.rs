//! Runs instructions, one at a time and with a stack of its own.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::control::Extent;
use super::heap::{Container, Heap, Kind, NONE, Object};
use super::overloads::Overloads;
use super::saved::literal;
use crate::build::{Builder, set_origin};
use crate::error::{Error, Result, bail, ensure, error};
use crate::graph::{Dim, Origin, Site, site_of};
use crate::lower::cuts::Cuts;
use crate::lower::value::Value;
use crate::tensor::DType;
use crate::torch::script::Script;
use crate::torch::script::code::{
    Action, Assignment, Block, Function, Operation, RESULT, Repeat, Slot, Type,
};

pub const MAX_CALL_DEPTH: usize = 200;

#[derive(Clone, Default)]
pub struct Frame {
    pub slots: Vec<Object>,
    module: Rc<str>,
    file: Rc<str>,
    line: u32,
    caller: Site,
    /// Of the instruction that runs.
    site: Site,
}

#[derive(Clone)]
pub enum Task {
    /// A block, from a position on.
    Run(Block, usize),
    /// A loop that has had so many rounds.
    Repeat(Rc<Repeat>, i64),
    /// Ends a frame, and gives its result to a slot of the one before.
    Return(Slot),
}

pub struct Machine<'a> {
    pub script: &'a Script,
    pub heap: Heap,
    /// Parallel to the script's data.
    pub saved: Vec<Object>,
    /// The first is not a function's. It receives what the model returns.
    pub frames: Vec<Frame>,
    pub tasks: Vec<Task>,
    pub extent: Extent,
    pub splits: usize,
    pub cuts: Cuts,
    /// Whether the latest error is an exception of the model's own.
    pub has_raised: bool,
    /// The operator, perhaps with an overload, whose lack is the latest error.
    pub missing: Option<Origin>,
    pub overloads: FxHashMap<String, Rc<Overloads>>,
}

impl<'a> Machine<'a> {
    pub fn new(script: &'a Script) -> Self {
        Machine {
            script,
            heap: Heap::default(),
            saved: Vec::new(),
            frames: vec![Frame { slots: vec![Object::Unset], ..Frame::default() }],
            tasks: Vec::new(),
            extent: Extent { tasks: 0, frame: 0, results: [RESULT].into() },
            splits: 0,
            cuts: Cuts::default(),
            has_raised: false,
            missing: None,
            overloads: FxHashMap::default(),
        }
    }

    pub fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub fn set(&mut self, slot: Slot, object: Object) {
        self.frame_mut().slots[slot] = object;
    }

    pub fn origin(&self, operator: &str) -> Origin {
        Origin {
            module: self.frame().module.to_string(),
            operator: operator.to_owned(),
            sites: vec![self.frame().site],
        }
    }

    pub fn position(&self) -> String {
        format!("line {} of {}", self.frame().line, self.frame().file)
    }

    /// Says where the program stands.
    pub fn locate(&self, error: Error) -> Error {
        if self.frames.len() > 1 {
            error.at(format_args!("{}, {}", self.origin(""), self.position()))
        } else {
            error
        }
    }

    /// An exception of the model's own.
    pub fn raise(&mut self, message: &str) -> Error {
        self.has_raised = true;
        error!(InvalidInput, "the model raises an exception: {message}. Check the option inputs")
    }

    pub fn is_done(&self) -> bool {
        self.tasks.len() <= self.extent.tasks
    }

    /// How far the method's own body has run, as a part and a whole that it never reaches.
    pub fn progress(&self) -> (u64, u64) {
        match self.tasks.get(1) {
            Some(Task::Run(body, position)) => (*position as u64, body.len() as u64 + 1),
            _ => (1, 1),
        }
    }

    pub fn run(&mut self) -> Result<()> {
        while !self.is_done() {
            self.step()?;
        }
        Ok(())
    }

    pub fn step(&mut self) -> Result<()> {
        self.heap.spend(1)?;
        let result = match self.tasks.pop() {
            Some(Task::Run(block, position)) if position < block.len() => {
                self.tasks.push(Task::Run(block.clone(), position + 1));
                let frame = self.frame_mut();
                (frame.line, frame.site) =
                    (block[position].line, site_of(frame.caller, &block[position]));
                self.act(&block[position].action)
            }
            Some(Task::Repeat(repeat, done)) => self.repeat(&repeat, done),
            Some(Task::Return(target)) => {
                let result =
                    self.frames.pop().map_or(NONE, |mut frame| frame.slots.swap_remove(RESULT));
                self.set(target, result);
                Ok(())
            }
            _ => Ok(()),
        };
        Builder::check().and(result)
    }

    fn act(&mut self, action: &Action) -> Result<()> {
        match action {
            Action::Set(assignment) => self.assign(assignment),
            Action::If { condition, yes, no, results } => {
                set_origin(Rc::new(self.origin("prim::If")));
                self.branch(*condition, yes, no, results)
            }
            Action::Loop(repeat) => {
                set_origin(Rc::new(self.origin("prim::Loop")));
                self.repeat(repeat, 0)
            }
        }
    }

    /// Starts a function, whose result goes to `target`.
    pub fn call(
        &mut self,
        function: &Function,
        arguments: &[Object],
        keywords: &[String],
        target: Slot,
    ) -> Result<()> {
        ensure!(
            self.frames.len() <= MAX_CALL_DEPTH,
            Limit,
            "calls are nested deeper than {MAX_CALL_DEPTH}. Flatten the model"
        );
        self.heap.spend(function.slot_count / 16)?;
        let (positional, named) = arguments.split_at(arguments.len() - keywords.len());
        let mut slots = vec![Object::Unset; function.slot_count];
        slots[RESULT] = NONE;
        self.tasks.extend([Task::Return(target), Task::Run(function.body.clone(), 0)]);
        let mut used = 0;
        for (position, parameter) in function.parameters.iter().enumerate() {
            let by_name =
                || named.get(keywords.iter().position(|keyword| *keyword == parameter.name)?);
            match (positional.get(position).or_else(by_name), &parameter.default) {
                (Some(argument), _) => (slots[parameter.slot], used) = (argument.clone(), used + 1),
                (None, Some(default)) => self.tasks.push(Task::Run(default.clone(), 0)),
                (None, None) => bail!(Damaged, "a call lacks the argument {}", parameter.name),
            }
        }
        ensure!(used == arguments.len(), Damaged, "a call has too many arguments");
        let owner =
            arguments.first().and_then(|owner| self.heap.containers[owner.id().ok()?].path.clone());
        let module = owner.unwrap_or_else(|| self.frame().module.clone());
        self.frames.push(Frame {
            slots,
            module,
            file: function.file.clone(),
            line: 0,
            caller: self.frame().site,
            site: 0,
        });
        Ok(())
    }

    fn assign(
        &mut self,
        Assignment { target, operation, operands, keywords }: &Assignment,
    ) -> Result<()> {
        let operands: Vec<Object> =
            operands.iter().map(|&slot| self.frame().slots[slot].clone()).collect();
        let code = &self.script.code;
        let text = |text: &str| Value::Text(text.into());
        let result = match operation {
            Operation::Literal(datum) => literal(datum),
            Operation::Copy => operands[0].clone(),
            Operation::Uninitialized => Object::Unset,
            Operation::Constant(number) => match self.script.constants.get(*number) {
                Some(&id) => self.saved[id].clone(),
                None => bail!(Damaged, "the file lacks the constant c{number}"),
            },
            // A member of an enumeration stands for its value.
            Operation::Attribute(name)
                if name == "value" && matches!(operands[0], Object::Leaf(_)) =>
            {
                operands[0].clone()
            }
            Operation::Attribute(name) => {
                let owner = self
                    .heap
                    .get(&operands[0])
                    .map_err(|error| error.at(format_args!("attribute {name}")))?;
                match (owner.get(&text(name)), &owner.kind) {
                    (Some(attribute), _) => attribute.clone(),
                    (_, Kind::Instance(class)) => {
                        return self.call(
                            &*code.function(&format!("{class}.{name}"))?,
                            &[],
                            &[],
                            *target,
                        );
                    }
                    _ => bail!(Unsupported, "the attribute {name} is not known"),
                }
            }
            Operation::SetAttribute(name) => {
                let owner = self.heap.change(&operands[0])?;
                ensure!(
                    matches!(owner.kind, Kind::Instance(_)),
                    Damaged,
                    "the attribute {name} is set on a container"
                );
                owner.set(text(name), operands[1].clone());
                NONE
            }
            Operation::List => self.heap.list(operands),
            Operation::Tuple => self.heap.add(Container::of(Kind::Tuple, operands)),
            Operation::Dict => self.dict(&operands)?,
            Operation::Unpack { position, count } => {
                let all = self.heap.get(&operands[0])?;
                if all.varying.is_none() && all.items.len() != *count {
                    return Err(self
                        .raise(&format!("{} values are unpacked into {count}", all.items.len())));
                }
                self.item(&all, Dim::Fixed(*position as i64))?
            }
            Operation::IsInstance(wanted) => self.is_instance(&operands[0], wanted)?.into(),
            Operation::New(class) => {
                self.heap.add(Container::of(Kind::Instance(class.as_str().into()), Vec::new()))
            }
            Operation::Operator(name) => self.operator(name, &operands, keywords)?,
            Operation::Function(name) => match code.named_tuples.get(name) {
                Some(fields) if keywords.is_empty() && fields.len() == operands.len() => {
                    let keys = fields.iter().map(|field| text(field)).collect();
                    self.heap.add(Container { keys, ..Container::of(Kind::Tuple, operands) })
                }
                _ => return self.call(&*code.function(name)?, &operands, keywords, *target),
            },
            Operation::Method(name) => match self.class_of(&operands[0], name)? {
                Some(class) => {
                    return self.call(
                        &*code.function(&format!("{class}.{name}"))?,
                        &operands,
                        keywords,
                        *target,
                    );
                }
                None => self.operator(&format!("aten::{name}"), &operands, keywords)?,
            },
        };
        self.set(*target, result);
        Ok(())
    }

    /// The class of an instance whose method is about to be called.
    fn class_of(&self, owner: &Object, method: &str) -> Result<Option<Rc<str>>> {
        let Object::Ref(id) = owner else { return Ok(None) };
        let owner = &self.heap.containers[*id];
        let Kind::Instance(class) = &owner.kind else { return Ok(None) };
        // PyTorch's own runtime adds the casts, so the code lacks them.
        let is_off = owner
            .get(&Value::Text("_enabled".into()))
            .is_some_and(|enabled| enabled.is(&false.into()));
        let casts = method == "__enter__" && class.ends_with(".autocast") && !is_off;
        ensure!(
            !casts,
            Unsupported,
            "`with autocast` is not supported. Remove it, or trace the model"
        );
        Ok(Some(class.clone()))
    }

    fn is_instance(&self, object: &Object, wanted: &Type) -> Result<bool> {
        let name = wanted.name.as_str();
        if matches!(name, "" | "Union" | "Optional") {
            let is_none = name == "Optional" && object.is(&NONE);
            return wanted
                .arguments
                .iter()
                .try_fold(is_none, |any, option| Ok(any || self.is_instance(object, option)?));
        }
        if let Object::Leaf(value) = object {
            return Ok(match value {
                Value::Tensor(_) => name == "Tensor",
                Value::Text(_) => name == "str",
                Value::Complex(..) => name == "complex",
                Value::Scalar(number) => matches!(
                    (number.dtype(), name),
                    (DType::Bool, "bool")
                        | (DType::I64, "int" | "number")
                        | (DType::F64, "float" | "number")
                ),
                _ => name == "NoneType",
            } || name == "Any");
        }
        let container = self.heap.get(object)?;
        let is_kind = match &container.kind {
            Kind::List => matches!(name, "list" | "List"),
            Kind::Dict => matches!(name, "dict" | "Dict"),
            Kind::Tuple if name == "Tuple" || !wanted.arguments.is_empty() => {
                matches!(name, "tuple" | "Tuple") && wanted.arguments.len() == container.items.len()
            }
            Kind::Tuple => {
                name == "tuple"
                    || (self.script.code.named_tuples.contains_key(name)
                        && !container.keys.is_empty())
            }
            Kind::Instance(class) => **class == *name,
        };
        if !is_kind || wanted.arguments.is_empty() {
            return Ok(is_kind || name == "Any");
        }
        let items = container.known_items()?;
        ensure!(
            !items.is_empty(),
            Unsupported,
            "`isinstance` of an empty container is not supported. Trace the model"
        );
        items.iter().enumerate().try_fold(true, |all, (position, item)| {
            let position =
                if container.kind == Kind::Tuple { position } else { wanted.arguments.len() - 1 };
            Ok(all && self.is_instance(item, &wanted.arguments[position])?)
        })
    }
}
