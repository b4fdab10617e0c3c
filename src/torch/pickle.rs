//! Reads a pickle into plain data. A call is recorded and never made.

use rustc_hash::FxHashMap;

use crate::error::{Result, bail, ensure, error};

/// A tensor takes about 30.
const MAX_OPCODES: usize = 8_000_000;
/// Readers copy what a call takes. Calls may share that, so the file's size does not bound it.
const MAX_CALLED_ITEMS: usize = 32_000_000;

/// An index into `Pickle::objects`. Pickled objects may be shared, and may contain themselves.
pub type Id = usize;

#[derive(Debug, PartialEq)]
pub enum Object {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Global {
        module: String,
        name: String,
    },
    /// A tuple or a list.
    Sequence(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Persistent(Id),
    /// What calling `callee` would give, with the state and the items that were then put into it.
    Call {
        callee: Id,
        arguments: Id,
        contents: Vec<Id>,
    },
}

pub struct Pickle {
    pub objects: Vec<Object>,
    pub root: Id,
}

#[derive(Default)]
struct Machine<'a> {
    input: &'a [u8],
    objects: Vec<Object>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: FxHashMap<u64, Id>,
}

impl Pickle {
    pub fn parse(mut input: &[u8]) -> Result<Pickle> {
        Pickle::take(&mut input)
    }

    /// Reads the first pickle, and leaves what follows it.
    pub fn take(input: &mut &[u8]) -> Result<Pickle> {
        let mut machine = Machine { input, ..Machine::default() };
        for _ in 0..MAX_OPCODES {
            let corrupt = || error!(Damaged, "a pickle is cut off or corrupt");
            let opcode = machine.number(1).ok_or_else(corrupt)? as u8;
            if opcode == b'.' {
                *input = machine.input;
                let pickle = Pickle {
                    root: machine.stack.pop().ok_or_else(corrupt)?,
                    objects: machine.objects,
                };
                return pickle.check_calls().map(|()| pickle);
            }
            if !machine.step(opcode).ok_or_else(corrupt)? {
                bail!(
                    Unsupported,
                    "a pickle uses the opcode {opcode:#04x}. Save it with PyTorch's default \
                     protocol"
                );
            }
        }
        bail!(Limit, "a pickle has over {MAX_OPCODES} instructions. Keep large lists in tensors")
    }

    fn check_calls(&self) -> Result<()> {
        let mut total = 0;
        for object in &self.objects {
            let Object::Call { callee, arguments, contents } = object else { continue };
            for &id in [callee, arguments]
                .into_iter()
                .chain(self.sequence(*arguments).unwrap_or_default())
                .chain(contents)
            {
                total += match &self.objects[id] {
                    Object::Text(text) => text.len(),
                    Object::Global { module, name } => module.len() + name.len(),
                    Object::Sequence(items) | Object::Dict(items) => items.len(),
                    _ => 0,
                };
                ensure!(
                    total <= MAX_CALLED_ITEMS,
                    Limit,
                    "a pickle builds over {MAX_CALLED_ITEMS} items. Keep large lists in tensors"
                );
            }
        }
        Ok(())
    }

    pub fn sequence(&self, id: Id) -> Option<&[Id]> {
        if let Object::Sequence(items) = &self.objects[id] { Some(items) } else { None }
    }

    pub fn int(&self, id: Id) -> Option<i64> {
        if let Object::Int(value) = self.objects[id] { Some(value) } else { None }
    }
}

impl<'a> Machine<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.input.split_off(..usize::try_from(count).ok()?)
    }

    /// Unsigned and little-endian.
    fn number(&mut self, bytes: u64) -> Option<u64> {
        Some(self.take(bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn length(&mut self, is_short: bool) -> Option<u64> {
        self.number(if is_short { 1 } else { 4 })
    }

    fn text(&mut self, length: u64) -> Option<String> {
        Some(String::from_utf8_lossy(self.take(length)?).into_owned())
    }

    fn line(&mut self) -> Option<String> {
        let text = self.text(self.input.iter().position(|&byte| byte == b'\n')? as u64)?;
        self.take(1).map(|_| text)
    }

    fn pop(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<Id>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    /// Whether the opcode is known. `None` if its operands are missing.
    fn step(&mut self, opcode: u8) -> Option<bool> {
        let object = match opcode {
            b'N' => Object::None,
            0x88 | 0x89 => Object::Bool(opcode == 0x88),
            b'K' => Object::Int(self.number(1)? as i64),
            b'M' => Object::Int(self.number(2)? as i64),
            b'J' => Object::Int((self.number(4)? as i32).into()),
            // Integers of over 64 bits describe no tensor.
            0x8a if *self.input.first()? > 8 => {
                self.number(1).and_then(|bytes| self.take(bytes)).map(|_| Object::None)?
            }
            b'B' | b'C' => self
                .length(opcode == b'C')
                .and_then(|bytes| self.take(bytes))
                .map(|bytes| Object::Bytes(bytes.to_vec()))?,
            0x8a => {
                let bytes = self.number(1)?;
                let unused = (64 - 8 * bytes) % 64;
                Object::Int((self.number(bytes)? << unused) as i64 >> unused)
            }
            b'G' => Object::Float(f64::from_bits(self.number(8)?.swap_bytes())),
            b'X' | b'T' | b'U' | 0x8c => Object::Text(
                self.length(matches!(opcode, b'U' | 0x8c)).and_then(|length| self.text(length))?,
            ),
            0x93 => {
                let name = self.stack.pop()?;
                let module = self.stack.pop()?;
                match (&self.objects[module], &self.objects[name]) {
                    // The texts may be shared, so long ones could be copied without end.
                    (Object::Text(module), Object::Text(name))
                        if module.len() + name.len() <= 256 =>
                    {
                        Object::Global { module: module.clone(), name: name.clone() }
                    }
                    _ => return None,
                }
            }
            b'c' => Object::Global { module: self.line()?, name: self.line()? },
            b')' | b']' | 0x8f => Object::Sequence(Vec::new()),
            b'}' => Object::Dict(Vec::new()),
            b't' | 0x91 => Object::Sequence(self.pop_to_mark()?),
            0x85..=0x87 => Object::Sequence(self.pop(usize::from(opcode - 0x84))?),
            b'Q' => Object::Persistent(self.stack.pop()?),
            b'R' | 0x81 => Object::Call {
                arguments: self.stack.pop()?,
                callee: self.stack.pop()?,
                contents: Vec::new(),
            },
            _ => return self.change(opcode),
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Some(true)
    }

    /// The opcodes that make no object.
    fn change(&mut self, opcode: u8) -> Option<bool> {
        match opcode {
            0x80 => self.number(1).map(drop)?,
            0x95 => self.number(8).map(drop)?,
            0x94 => drop(self.memo.insert(self.memo.len() as u64, *self.stack.last()?)),
            b'(' => self.marks.push(self.stack.len()),
            b'q' | b'r' => {
                let key = self.length(opcode == b'q')?;
                self.memo.insert(key, *self.stack.last()?);
            }
            b'h' | b'j' => {
                let key = self.length(opcode == b'h')?;
                self.stack.push(*self.memo.get(&key)?);
            }
            b'a' | b'b' | b's' | b'e' | b'u' | 0x90 => {
                let added = if matches!(opcode, b'e' | b'u' | 0x90) {
                    self.pop_to_mark()
                } else {
                    self.pop(1 + usize::from(opcode == b's'))
                }?;
                match &mut self.objects[*self.stack.last()?] {
                    Object::Sequence(items)
                    | Object::Dict(items)
                    | Object::Call { contents: items, .. } => items.extend(added),
                    _ => return None,
                }
            }
            _ => return Some(false),
        }
        Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `pickle.dumps((-2**40, 1.5, "é", [True]), 2)`
    const SAMPLE: &[u8] =
        b"\x80\x02(\x8a\x06\x00\x00\x00\x00\x00\xffG?\xf8\x00\x00\x00\x00\x00\x00X\x02\x00\x00\x00\xc3\xa9q\x00]q\x01\x88atq\x02.";

    #[test]
    fn reads_plain_data() {
        let pickle = Pickle::parse(SAMPLE).unwrap();
        let items: Vec<_> =
            pickle.sequence(pickle.root).unwrap().iter().map(|&id| &pickle.objects[id]).collect();
        let list = Object::Sequence(vec![4]);
        assert_eq!(
            items,
            [&Object::Int(-(1 << 40)), &Object::Float(1.5), &Object::Text("é".into()), &list]
        );
    }

    #[test]
    fn reads_protocol_4() {
        // `pickle.dumps([{2**70}, b"a", len], 4)`, without its frame.
        let bytes = b"\x80\x04]\x94(\x8f\x94(\x8a\x09\0\0\0\0\0\0\0\0@\x90C\x01a\x94\x8c\x08builtins\x94\x8c\x03len\x94\x93\x94e.";
        let pickle = Pickle::parse(bytes).unwrap();
        let last = pickle.sequence(pickle.root).unwrap()[2];
        assert_eq!(
            pickle.objects[last],
            Object::Global { module: "builtins".into(), name: "len".into() }
        );
    }

    #[test]
    fn every_cut_is_an_error() {
        assert!((0..SAMPLE.len()).all(|length| Pickle::parse(&SAMPLE[..length]).is_err()));
    }
}
