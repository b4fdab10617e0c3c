//! Parses expressions and types. PyTorch prints every operator as a call, so there is no
//! precedence.

use super::Datum;
use super::code::{Operation, Slot, Type};
use super::statements::Parser;
use super::tokens::Token;

/// An expression whose meaning depends on whether a call or an assignment follows.
#[derive(Clone)]
pub(super) enum Term {
    Slot(Slot),
    /// A dotted name that starts with no variable.
    Global(String),
    Member(Slot, String),
}

const NAMESPACES: &[&str] = &["__torch__", "torch", "ops", "CONSTANTS"];
/// Python's functions that stand for an operator of the same name.
const FUNCTIONS: &[&str] = &["int", "float", "bool", "str", "len", "print"];

impl Parser<'_> {
    pub fn annotation(&mut self) -> Option<Type> {
        let mut name = self.name().unwrap_or_default().to_owned();
        let mut arguments = Vec::new();
        while self.eat_mark(b'.') {
            name = name + "." + self.name()?;
        }
        let close = if name.is_empty() { self.expect(b'(').map(|()| b')')? } else { b']' };
        if name.is_empty() || self.eat_mark(b'[') {
            self.each_until(close, &mut |parser| {
                parser.nested(Self::annotation).map(|inner| arguments.push(inner))
            })?;
        }
        Some(Type { name, arguments })
    }

    pub fn expression(&mut self) -> Option<Slot> {
        self.term().and_then(|term| self.slot_of(term))
    }

    pub fn slot_of(&mut self, term: Term) -> Option<Slot> {
        Some(match term {
            Term::Slot(slot) => slot,
            Term::Member(owner, name) => self.emit(Operation::Attribute(name), &[owner]),
            Term::Global(path) => match path.strip_prefix("CONSTANTS.c") {
                Some(number) => self.emit(Operation::Constant(number.parse().ok()?), &[]),
                // A member of an enumeration.
                None => self.emit(Operation::Function(path), &[]),
            },
        })
    }

    pub fn term(&mut self) -> Option<Term> {
        let mut term = self.nested(Self::atom)?;
        loop {
            term = if self.eat_mark(b'.') {
                match (term, self.name()?) {
                    (Term::Global(path), name) => Term::Global(path + "." + name),
                    (owner, name) => Term::Member(self.slot_of(owner)?, name.to_owned()),
                }
            } else if self.eat_mark(b'(') {
                Term::Slot(self.nested(|parser| parser.arguments_of(term))?)
            } else if self.eat_mark(b'[') {
                let operands = [self.slot_of(term)?, self.nested(Self::expression)?];
                self.expect(b']')?;
                Term::Slot(self.emit(Operation::Operator("aten::__getitem__".into()), &operands))
            } else {
                return Some(term);
            };
        }
    }

    fn atom(&mut self) -> Option<Term> {
        let (first, rest) = self.tokens.split_first()?;
        if let Token::Name(name) = first {
            // A variable may have the name of one of Python's functions.
            let is_called = rest.first() == Some(&Token::Mark(b'('));
            let known = self
                .variables
                .get(name)
                .filter(|term| !is_called || matches!(term, Term::Global(_)))
                .cloned();
            let is_global = NAMESPACES.contains(name) || FUNCTIONS.contains(name);
            if let Some(term) =
                known.or_else(|| is_global.then(|| Term::Global((*name).to_owned())))
            {
                self.tokens = rest;
                return Some(term);
            } else if is_called {
                return self.special_form(name);
            }
        }
        let (operation, close) = match first {
            Token::Mark(b'(') => (Operation::Tuple, b')'),
            Token::Mark(b'[') => (Operation::List, b']'),
            Token::Mark(b'{') => (Operation::Dict, b'}'),
            _ => {
                return self
                    .literal()
                    .map(|literal| Term::Slot(self.emit(Operation::Literal(literal), &[])));
            }
        };
        self.tokens = rest;
        let mut items = Vec::new();
        let mut has_comma = false;
        self.each_until(close, &mut |parser| {
            items.push(parser.expression()?);
            if close == b'}' {
                parser.expect(b':')?;
                items.push(parser.expression()?);
            }
            has_comma |= parser.tokens.first() == Some(&Token::Mark(b','));
            Some(())
        })?;
        let is_bracketed = close == b')' && items.len() == 1 && !has_comma;
        Some(Term::Slot(if is_bracketed { items[0] } else { self.emit(operation, &items) }))
    }

    fn literal(&mut self) -> Option<Datum> {
        let datum = match self.tokens.first()? {
            Token::Name("None") => Datum::None,
            Token::Name("True") => Datum::Bool(true),
            Token::Name("False") => Datum::Bool(false),
            Token::Text(text) => Datum::Text(text.as_str().into()),
            _ => {
                return match (self.number()?, self.tokens.first()) {
                    (Datum::Float(re), Some(Token::Mark(b'+' | b'-'))) => match self.number()? {
                        Datum::Complex(_, im) => Some(Datum::Complex(re, im)),
                        _ => None,
                    },
                    (number, _) => Some(number),
                };
            }
        };
        self.tokens = &self.tokens[1..];
        Some(datum)
    }

    fn number(&mut self) -> Option<Datum> {
        self.eat_mark(b'+');
        let sign = if self.eat_mark(b'-') { "-" } else { "" };
        let [
            Token::Number(digits) | Token::Name(digits @ ("inf" | "nan" | "infj" | "nanj")),
            rest @ ..,
        ] = self.tokens
        else {
            return None;
        };
        let text = format!("{sign}{digits}");
        // serde_json is there already, but wants digits on both sides of the point.
        let float = |text: &str| match text.trim_start_matches('-') {
            "inf" => Some(if sign.is_empty() { f64::INFINITY } else { f64::NEG_INFINITY }),
            "nan" => Some(f64::NAN),
            _ => serde_json::from_str(text.replace(".e", "e").trim_end_matches('.')).ok(),
        };
        let number = match text.strip_suffix('j') {
            Some(imaginary) => Datum::Complex(0.0, float(imaginary)?),
            None => text.parse().ok().map(Datum::Int).or_else(|| float(&text).map(Datum::Float))?,
        };
        self.tokens = rest;
        Some(number)
    }

    /// The functions that take a type, a function or the name of an attribute.
    fn special_form(&mut self, name: &str) -> Option<Term> {
        let call = self.tokens;
        self.tokens = call.get(2..)?;
        let slot = match name {
            "annotate" | "unchecked_cast" => {
                self.annotation().and_then(|_| self.next_argument())?
            }
            "uninitialized" => {
                self.annotation().map(|_| self.emit(Operation::Uninitialized, &[]))?
            }
            "isinstance" => {
                let value = self.expression()?;
                self.expect(b',')?;
                self.annotation()
                    .map(|wanted| self.emit(Operation::IsInstance(wanted), &[value]))?
            }
            "getattr" | "setattr" => {
                let owner = self.expression()?;
                let [Token::Mark(b','), Token::Text(attribute), rest @ ..] = self.tokens else {
                    return None;
                };
                self.tokens = rest;
                if name == "getattr" {
                    return self.expect(b')').map(|()| Term::Member(owner, attribute.clone()));
                }
                self.next_argument().map(|value| {
                    self.emit(Operation::SetAttribute(attribute.clone()), &[owner, value])
                })?
            }
            "fork" => {
                let callee = self.term()?;
                self.eat_mark(b',');
                return self.arguments_of(callee).map(Term::Slot);
            }
            _ => {
                self.tokens = call;
                return None;
            }
        };
        self.expect(b')').map(|()| Term::Slot(slot))
    }

    fn next_argument(&mut self) -> Option<Slot> {
        self.expect(b',').and_then(|()| self.expression())
    }

    /// A call, from after its opening bracket.
    fn arguments_of(&mut self, callee: Term) -> Option<Slot> {
        let mut operands = Vec::new();
        let mut keywords = Vec::new();
        let operation = match callee {
            Term::Slot(_) => return None,
            Term::Member(owner, name) => {
                operands.push(owner);
                Operation::Method(name)
            }
            Term::Global(path) => match path.split('.').collect::<Vec<_>>()[..] {
                [.., "__new__"] => {
                    let class = self.annotation()?.name;
                    return self.expect(b')').map(|()| self.emit(Operation::New(class), &[]));
                }
                ["torch", name] | [name] => Operation::Operator(format!("aten::{name}")),
                ["ops", namespace, name] => Operation::Operator(format!("{namespace}::{name}")),
                _ => Operation::Function(path),
            },
        };
        self.each_until(b')', &mut |parser| {
            match parser.tokens {
                [Token::Name(keyword), Token::Mark(b'='), rest @ ..] => {
                    keywords.push((*keyword).to_owned());
                    parser.tokens = rest;
                }
                _ if !keywords.is_empty() => return None,
                _ => {}
            }
            parser.expression().map(|operand| operands.push(operand))
        })?;
        Some(self.call(operation, operands, keywords))
    }
}
