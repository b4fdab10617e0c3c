//! TorchScript source as instructions on numbered variables. Nested expressions are spelt out, so
//! that the interpreter can stop between any two calls.

use std::fmt;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Datum;
use crate::error::{Result, error};

/// A variable of a function, or the result of a part of an expression.
pub type Slot = usize;
pub type Block = Rc<[Instruction]>;

#[derive(Default)]
pub struct Code {
    /// By qualified name. Methods, and the constants of classes, are functions too. One that cannot
    /// be read is an error only once it is called.
    pub functions: FxHashMap<String, Result<Rc<Function>>>,
    /// The fields of each NamedTuple.
    pub named_tuples: FxHashMap<String, Vec<String>>,
}

impl Code {
    pub fn function(&self, name: &str) -> Result<Rc<Function>> {
        self.functions
            .get(name)
            .cloned()
            .ok_or_else(|| error!(Unsupported, "the file has no code for {name}"))?
    }
}

pub struct Function {
    /// The entry of the archive that holds it.
    pub file: Rc<str>,
    pub parameters: Vec<Parameter>,
    pub body: Block,
    pub slot_count: usize,
}

/// Where a function leaves what it returns.
pub const RESULT: Slot = 0;

pub struct Parameter {
    pub name: String,
    pub slot: Slot,
    pub annotation: Type,
    /// Sets the slot where a call leaves the argument out.
    pub default: Option<Block>,
}

/// Such as `List[int]`. A bare tuple of types has an empty name.
pub struct Type {
    pub name: String,
    pub arguments: Vec<Type>,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        for (position, argument) in self.arguments.iter().enumerate() {
            write!(f, "{}{argument}", if position == 0 { "[" } else { ", " })?;
        }
        f.write_str(if self.arguments.is_empty() { "" } else { "]" })
    }
}

pub struct Instruction {
    pub line: u32,
    pub action: Action,
}

pub enum Action {
    Set(Assignment),
    /// `results` are the variables that a side sets and that outlive it.
    If {
        condition: Slot,
        yes: Block,
        no: Block,
        results: Rc<[Slot]>,
    },
    Loop(Rc<Repeat>),
}

pub struct Assignment {
    pub target: Slot,
    pub operation: Operation,
    pub operands: Vec<Slot>,
    /// The names of the last operands.
    pub keywords: Vec<String>,
}

pub struct Repeat {
    /// The number of rounds of a `for`, or the condition of a `while`.
    pub limit: Slot,
    /// Only a `for` has one.
    pub counter: Option<Slot>,
    pub body: Block,
    /// The variables from before the loop that its body sets.
    pub carried: Rc<[Slot]>,
}

pub enum Operation {
    Literal(Datum),
    Copy,
    /// A value that no path reads.
    Uninitialized,
    /// An item of `constants.pkl`.
    Constant(usize),
    Attribute(String),
    SetAttribute(String),
    List,
    Tuple,
    /// Keys and values in turn.
    Dict,
    Unpack {
        position: usize,
        count: usize,
    },
    IsInstance(Type),
    New(String),
    /// Such as `aten::add`.
    Operator(String),
    Function(String),
    /// Of the first operand.
    Method(String),
}
