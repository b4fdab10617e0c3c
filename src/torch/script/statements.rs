//! Parses classes, functions and statements, in the subset of Python that PyTorch prints.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Datum;
use super::code::{
    Action, Assignment, Block, Code, Function, Instruction, Operation, Parameter, RESULT, Repeat,
    Slot,
};
use super::expressions::Term;
use super::tokens::{Line, Token, lines};
use crate::error::error;

/// Of blocks and brackets together.
const MAX_NESTING: usize = 100;

/// Splits off the first line, with the lines that are indented under it.
fn next_group<'a>(lines: &mut &'a [Line<'a>]) -> Option<(&'a Line<'a>, &'a [Line<'a>])> {
    let (head, rest) = lines.split_first()?;
    let inner;
    (inner, *lines) =
        rest.split_at(rest.iter().take_while(|line| line.indent > head.indent).count());
    Some((head, inner))
}

impl Code {
    /// Adds what a file defines, under a prefix such as `__torch__.torch.nn`.
    pub(super) fn add_file(&mut self, file: &str, prefix: &str, source: &str) {
        let file = Rc::from(file);
        let all = lines(source);
        let mut rest = &all[..];
        while let Some((head, mut inner)) = next_group(&mut rest) {
            let [Token::Name("class"), Token::Name(name), bases @ ..] = &head.tokens[..] else {
                self.add_member(&file, prefix, head, inner);
                continue;
            };
            let class = format!("{prefix}.{name}");
            let mut fields = Vec::new();
            while let Some((member, body)) = next_group(&mut inner) {
                if let [Token::Name(field), Token::Mark(b':'), ..] = member.tokens[..] {
                    fields.push(field.to_owned());
                }
                self.add_member(&file, &class, member, body);
            }
            if bases.contains(&Token::Name("NamedTuple")) {
                self.named_tuples.insert(class, fields);
            }
        }
    }

    fn add_member(&mut self, file: &Rc<str>, prefix: &str, head: &Line, body: &[Line]) {
        let mut parser = Parser { line: head.number, slot_count: RESULT + 1, ..Parser::default() };
        parser.assigned.push(BTreeSet::new());
        let equals = head.tokens.iter().position(|token| *token == Token::Mark(b'='));
        let (name, parameters) = match (&head.tokens[..], equals) {
            ([Token::Name("def"), Token::Name(name), rest @ ..], _) => {
                parser.tokens = rest;
                (
                    name,
                    parser
                        .parameters()
                        .and_then(|parameters| parser.statements(body).map(|()| parameters)),
                )
            }
            ([Token::Name(name), Token::Mark(b':' | b'='), ..], Some(equals))
                if !name.starts_with("__") =>
            {
                parser.tokens = &head.tokens[equals + 1..];
                (
                    name,
                    parser
                        .expression()
                        .map(|value| parser.copy(RESULT, value))
                        .map(|()| Vec::new()),
                )
            }
            _ => return,
        };
        let function = match parameters {
            Some(parameters) => {
                let body = parser.instructions.into();
                let slot_count = parser.slot_count;
                Ok(Rc::new(Function { file: file.clone(), parameters, body, slot_count }))
            }
            None => Err(parser.refusal(file)),
        };
        self.functions.insert(format!("{prefix}.{name}"), function);
    }
}

/// Parses one function. Its methods give `None` at the first token that they cannot read.
#[derive(Default)]
pub(super) struct Parser<'a> {
    /// What is left of the line.
    pub tokens: &'a [Token<'a>],
    pub variables: FxHashMap<&'a str, Term>,
    line: u32,
    depth: usize,
    slot_count: usize,
    instructions: Vec<Instruction>,
    /// The variables that each open block has set, outermost first.
    assigned: Vec<BTreeSet<Slot>>,
}

impl<'a> Parser<'a> {
    fn refusal(&self, file: &str) -> crate::error::Error {
        let construct = match self.tokens.first() {
            _ if self.depth > MAX_NESTING => {
                return error!(
                    Limit,
                    "line {} of {file} is nested over {MAX_NESTING} deep. Flatten it", self.line
                );
            }
            Some(Token::Name(text) | Token::Number(text)) => format!("`{text}`"),
            Some(Token::Mark(mark)) => format!("`{}`", char::from(*mark)),
            Some(Token::Text(_)) => "a string".to_owned(),
            None => "this form of statement".to_owned(),
        };
        error!(
            Unsupported,
            "{construct} is not supported at line {} of {file}. Trace or export the model",
            self.line
        )
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth > MAX_NESTING { None } else { parse(self) }?;
        self.depth -= 1;
        Some(parsed)
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let is_next = self.tokens.first() == Some(&token);
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    pub fn eat_mark(&mut self, mark: u8) -> bool {
        self.eat(Token::Mark(mark))
    }

    pub fn expect(&mut self, mark: u8) -> Option<()> {
        self.eat_mark(mark).then_some(())
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let [Token::Name(name), rest @ ..] = self.tokens else { return None };
        self.tokens = rest;
        Some(name)
    }

    /// Items with commas between them, and perhaps after the last, up to `close`.
    pub fn each_until(
        &mut self,
        close: u8,
        item: &mut dyn FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        while !self.eat_mark(close) {
            item(self)?;
            if !self.eat_mark(b',') {
                return self.expect(close);
            }
        }
        Some(())
    }

    fn new_slot(&mut self) -> Slot {
        self.slot_count += 1;
        self.slot_count - 1
    }

    fn push(&mut self, action: Action) {
        self.instructions.push(Instruction { line: self.line, action });
    }

    pub fn call(
        &mut self,
        operation: Operation,
        operands: Vec<Slot>,
        keywords: Vec<String>,
    ) -> Slot {
        let target = self.new_slot();
        self.push(Action::Set(Assignment { target, operation, operands, keywords }));
        target
    }

    pub fn emit(&mut self, operation: Operation, operands: &[Slot]) -> Slot {
        self.call(operation, operands.to_vec(), Vec::new())
    }

    fn copy(&mut self, target: Slot, source: Slot) {
        let operands = vec![source];
        let keywords = Vec::new();
        self.push(Action::Set(Assignment {
            target,
            operation: Operation::Copy,
            operands,
            keywords,
        }));
    }

    /// The slot of a variable that is about to be set.
    fn define(&mut self, name: &'a str) -> Slot {
        let slot = if let Some(&Term::Slot(slot)) = self.variables.get(name) {
            slot
        } else {
            self.new_slot()
        };
        self.variables.insert(name, Term::Slot(slot));
        self.note_assigned(&[slot]);
        slot
    }

    fn note_assigned(&mut self, slots: &[Slot]) {
        if let Some(assigned) = self.assigned.last_mut() {
            assigned.extend(slots);
        }
    }

    fn is_defined(&self, slot: Slot) -> bool {
        self.assigned.iter().any(|assigned| assigned.contains(&slot))
    }

    fn parameters(&mut self) -> Option<Vec<Parameter>> {
        let mut parameters = Vec::new();
        self.expect(b'(')?;
        self.each_until(b')', &mut |parser| {
            if parser.eat_mark(b'*') {
                return Some(());
            }
            let name = parser.name()?;
            parser.expect(b':')?;
            let slot = parser.define(name);
            let annotation = parser.annotation()?;
            let mut default = None;
            if parser.eat_mark(b'=') {
                let value = parser.expression()?;
                parser.copy(slot, value);
                default = Some(std::mem::take(&mut parser.instructions).into());
            }
            parameters.push(Parameter { name: name.to_owned(), slot, annotation, default });
            Some(())
        })?;
        Some(parameters)
    }

    /// Also gives the variables that it sets.
    fn block(&mut self, lines: &'a [Line<'a>]) -> Option<(Block, BTreeSet<Slot>)> {
        let outer = std::mem::take(&mut self.instructions);
        let line = self.line;
        self.assigned.push(BTreeSet::new());
        self.nested(|parser| parser.statements(lines))?;
        self.line = line;
        Some((std::mem::replace(&mut self.instructions, outer).into(), self.assigned.pop()?))
    }

    fn end_of_header(&mut self) -> Option<()> {
        self.expect(b':').filter(|()| self.tokens.is_empty())
    }

    fn statements(&mut self, mut lines: &'a [Line<'a>]) -> Option<()> {
        while let Some((head, inner)) = next_group(&mut lines) {
            (self.tokens, self.line) = (&head.tokens, head.number);
            // PyTorch has turned early returns into flags.
            let is_last = lines.is_empty() && self.depth == 0;
            if self.eat(Token::Name("if")) {
                let has_else =
                    lines.first().is_some_and(|line| line.tokens[0] == Token::Name("else"));
                self.branch(inner, if has_else { next_group(&mut lines)?.1 } else { &[] })?;
            } else if self.eat(Token::Name("for")) {
                self.for_loop(inner)?;
            } else if self.eat(Token::Name("while")) {
                let name = self.name()?;
                let &Term::Slot(condition) = self.variables.get(name)? else { return None };
                self.repeat(condition, None, inner)?;
            } else if self.eat(Token::Name("with")) {
                self.with(inner)?;
            } else if is_last && self.eat(Token::Name("return")) {
                let value = self.values().map(|values| self.one_value(&values))?;
                self.copy(RESULT, value);
            } else if !self.eat(Token::Name("pass")) {
                self.assignment().filter(|()| self.tokens.is_empty() && inner.is_empty())?;
            }
        }
        Some(())
    }

    fn branch(&mut self, yes: &'a [Line<'a>], no: &'a [Line<'a>]) -> Option<()> {
        let condition = self.expression()?;
        self.end_of_header()?;
        let ((yes, in_yes), (no, in_no)) = (self.block(yes)?, self.block(no)?);
        let outlives =
            |slot: &Slot| self.is_defined(*slot) || (in_yes.contains(slot) && in_no.contains(slot));
        let results: Rc<[Slot]> = in_yes.union(&in_no).copied().filter(outlives).collect();
        self.note_assigned(&results);
        self.push(Action::If { condition, yes, no, results });
        Some(())
    }

    fn for_loop(&mut self, body: &'a [Line<'a>]) -> Option<()> {
        let name = self.name()?;
        (self.eat(Token::Name("in")) && self.eat(Token::Name("range")) && self.eat_mark(b'('))
            .then_some(())?;
        let trips = self.expression()?;
        self.expect(b')')?;
        // The body may set the variable that gave the number of rounds.
        let limit = self.emit(Operation::Copy, &[trips]);
        let counter = self.define(name);
        self.repeat(limit, Some(counter), body)
    }

    fn repeat(&mut self, limit: Slot, counter: Option<Slot>, body: &'a [Line<'a>]) -> Option<()> {
        self.end_of_header()?;
        let (body, assigned) = self.block(body)?;
        let carried: Rc<[Slot]> =
            assigned.into_iter().filter(|&slot| self.is_defined(slot)).collect();
        self.note_assigned(&carried);
        self.push(Action::Loop(Rc::new(Repeat { limit, counter, body, carried })));
        Some(())
    }

    fn with(&mut self, body: &'a [Line<'a>]) -> Option<()> {
        let manager = self.expression()?;
        let entered = self.emit(Operation::Method("__enter__".into()), &[manager]);
        if self.eat(Token::Name("as")) {
            let target = self.name().map(|name| self.define(name))?;
            self.copy(target, entered);
        }
        self.end_of_header()?;
        self.nested(|parser| parser.statements(body))?;
        let none = self.emit(Operation::Literal(Datum::None), &[]);
        self.emit(Operation::Method("__exit__".into()), &[manager, none, none, none]);
        Some(())
    }

    /// Expressions with commas between them, up to the end of the line.
    fn values(&mut self) -> Option<Vec<Slot>> {
        let mut values = vec![self.expression()?];
        while self.eat_mark(b',') && !self.tokens.is_empty() {
            values.push(self.expression()?);
        }
        self.tokens.is_empty().then_some(values)
    }

    fn one_value(&mut self, values: &[Slot]) -> Slot {
        if let [only] = values { *only } else { self.emit(Operation::Tuple, values) }
    }

    fn assignment(&mut self) -> Option<()> {
        match self.tokens {
            [Token::Name(_), Token::Mark(b','), ..] => self.unpacking(),
            [Token::Name(name), Token::Mark(b'=' | b':'), ..] => {
                self.name()?;
                if self.eat_mark(b':') {
                    self.annotation()?;
                }
                self.expect(b'=')?;
                match self.term()? {
                    // A function gets a short name before it is called.
                    Term::Global(path)
                        if !self.variables.contains_key(name) && path.contains("__torch__") =>
                    {
                        self.variables.insert(name, Term::Global(path));
                    }
                    term => {
                        let value = self.slot_of(term)?;
                        let target = self.define(name);
                        self.copy(target, value);
                    }
                }
                Some(())
            }
            _ => match self.term()? {
                Term::Member(owner, name) if self.eat_mark(b'=') => {
                    let value = self.expression()?;
                    self.emit(Operation::SetAttribute(name), &[owner, value]);
                    Some(())
                }
                term => self.slot_of(term).map(drop),
            },
        }
    }

    fn unpacking(&mut self) -> Option<()> {
        let mut names = Vec::new();
        self.each_until(b'=', &mut |parser| parser.name().map(|name| names.push(name)))?;
        let all = self.values().map(|values| self.one_value(&values))?;
        let count = names.len();
        for (position, name) in names.into_iter().enumerate() {
            let item = self.emit(Operation::Unpack { position, count }, &[all]);
            let target = self.define(name);
            self.copy(target, item);
        }
        Some(())
    }
}
