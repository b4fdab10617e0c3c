//! Compiles a chain of element-wise functions to instructions on blocks, and runs them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Access, Function, Loop};
use crate::threads::PASS_COST;
use crate::{aligned, is_cancelled, parallel_rows, with_scratch};

/// The size of a block of the widest element. A few of them fit in the first-level cache.
const REGISTER_BYTES: usize = 4096;

/// An argument of an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Operand(usize),
    /// The result of an earlier operation.
    Result(usize),
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub function: Function,
    pub arguments: Vec<Term>,
}

/// Where a block lies.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// It lies in the operand itself, or in its repetition.
    Operand(usize),
    Register(usize),
    Output,
}

/// What a block holds, as a place and the size of an element.
type Held = (Place, usize);

enum Instruction {
    Gather { operand: usize, target: Held },
    Copy { source: Held, target: Held },
    Apply { function: Function, resolved: Option<Loop>, sources: [Option<Held>; 2], target: Held },
}

pub struct Program {
    accesses: Vec<Access>,
    instructions: Vec<Instruction>,
    /// The operand whose values the output may hold at the start.
    overwritten: Option<usize>,
    registers: usize,
    /// How many elements a block has.
    block: usize,
    result_size: usize,
}

/// Gives each value a place. Most functions update their first argument, so a chain of them stays
/// in one block, and the chain that ends in the result stays in the output itself.
struct Compiler<'a> {
    operations: &'a [Operation],
    program: Program,
    operands: Vec<Option<Held>>,
    results: Vec<Held>,
    free: Vec<usize>,
}

impl Compiler<'_> {
    fn is_last_use(&self, term: Term, index: usize) -> bool {
        !self.operations[index + 1..].iter().any(|later| later.arguments.contains(&term))
    }

    /// The argument that the operation at `index` may overwrite.
    fn consumed(&self, index: usize) -> Option<Term> {
        let Operation { function, arguments } = &self.operations[index];
        let is_free =
            !arguments[1..].contains(&arguments[0]) && self.is_last_use(arguments[0], index);
        (function.updates() && is_free).then_some(arguments[0])
    }

    fn register(&mut self, size: usize) -> Held {
        let number = self.free.pop().unwrap_or(self.program.registers);
        self.program.registers = self.program.registers.max(number + 1);
        (Place::Register(number), size)
    }

    fn held(&mut self, term: Term) -> Held {
        let operand = match term {
            Term::Result(index) => return self.results[index],
            Term::Operand(operand) => operand,
        };
        if let Some(held) = self.operands[operand] {
            return held;
        }
        let target = self.register(self.program.accesses[operand].element.size());
        self.program.instructions.push(Instruction::Gather { operand, target });
        *self.operands[operand].insert(target)
    }

    fn compile(&mut self, in_output: Option<usize>) {
        let mut chain = vec![self.operations.len() - 1];
        while let Some(Term::Result(earlier)) = self.consumed(chain[chain.len() - 1]) {
            chain.push(earlier);
        }
        let start = match self.consumed(chain[chain.len() - 1]) {
            Some(Term::Operand(operand)) => Some(operand),
            _ => None,
        };
        let output = (Place::Output, self.program.result_size);
        if let Some(operand) = in_output.filter(|_| in_output != start) {
            let target = self.register(output.1);
            self.program.instructions.push(Instruction::Copy { source: output, target });
            self.operands[operand] = Some(target);
        }
        if let Some(operand) = start {
            self.program.instructions.push(Instruction::Gather { operand, target: output });
            self.operands[operand] = Some(output);
        }
        let is_whole = |&operand: &usize| self.program.accesses[operand].is_contiguous();
        self.program.overwritten = in_output.or(start.filter(is_whole));
        for index in 0..self.operations.len() {
            self.add_operation(index, chain.contains(&index).then_some(output));
        }
    }

    fn add_operation(&mut self, index: usize, output: Option<Held>) {
        let Operation { function, ref arguments } = self.operations[index];
        let held: Vec<Held> = arguments.iter().map(|&term| self.held(term)).collect();
        let stays = self.consumed(index).is_some() && matches!(held[0].0, Place::Register(_));
        let target = match output {
            Some(output) => output,
            None if stays => held[0],
            None => self.register(function.result().size()),
        };
        if function.updates() && target != held[0] {
            self.program.instructions.push(Instruction::Copy { source: held[0], target });
        }
        let first = usize::from(function.updates());
        let sources = [first, first + 1].map(|position| held.get(position).copied());
        let resolved = function.resolve();
        self.program.instructions.push(Instruction::Apply { function, resolved, sources, target });
        self.results.push(target);
        for (&term, &(place, _)) in arguments.iter().zip(&held) {
            if let Place::Register(number) = place
                && place != target.0
                && self.is_last_use(term, index)
                && !self.free.contains(&number)
            {
                self.free.push(number);
            }
        }
    }
}

impl Program {
    /// The last operation gives the result, and every function must exist. `in_output` is an
    /// operand that has no memory of its own, since the output holds it, as it holds a product.
    pub fn new(accesses: Vec<Access>, operations: &[Operation], in_output: Option<usize>) -> Self {
        let in_place = |(operand, access): (usize, &Access)| {
            let is_direct = access.is_contiguous() || access.period().is_some();
            is_direct.then_some((Place::Operand(operand), access.element.size()))
        };
        let operands = accesses.iter().enumerate().map(in_place).collect();
        let mut results = operations.iter().map(|operation| operation.function.result());
        let elements = results.clone().chain(accesses.iter().map(|access| access.element));
        let program = Program {
            block: REGISTER_BYTES / elements.map(|element| element.size()).max().unwrap_or(1),
            result_size: results.next_back().expect("a program needs an operation").size(),
            accesses,
            instructions: Vec::new(),
            overwritten: None,
            registers: 0,
        };
        let mut compiler =
            Compiler { operations, program, operands, results: Vec::new(), free: Vec::new() };
        compiler.compile(in_output);
        compiler.program
    }

    /// The operand that the program can overwrite with its result.
    pub fn overwritten(&self) -> Option<usize> {
        self.overwritten
    }

    /// Takes the data of each operand, for a result of `len` elements. With `is_in_place`, the
    /// output holds the operand that is `overwritten`, whose own slice is ignored.
    pub fn bind<'a>(&'a self, data: Vec<&'a [u8]>, len: usize, is_in_place: bool) -> Bound<'a> {
        let repeat = |(access, data): (&Access, &&[u8])| {
            let Some(period) = access.period() else { return (Vec::new(), 0) };
            let bytes = len.min(self.block + period - 1) * access.element.size();
            let mut words = vec![0u64; bytes.div_ceil(8)];
            access.gather(data, 0, &mut cast_slice_mut(&mut words)[..bytes]);
            (words, period)
        };
        let repetitions = self.accesses.iter().zip(&data).map(repeat).collect();
        let in_output = self.overwritten.filter(|_| is_in_place);
        Bound { program: self, data, repetitions, in_output, has_failed: AtomicBool::new(false) }
    }
}

/// A program with the data of its operands.
pub struct Bound<'a> {
    program: &'a Program,
    data: Vec<&'a [u8]>,
    /// A block and a period of each operand that repeats, with that period. Other operands have 0.
    repetitions: Vec<(Vec<u64>, usize)>,
    in_output: Option<usize>,
    has_failed: AtomicBool,
}

impl Bound<'_> {
    /// Computes the whole result, on all threads.
    pub fn run(&self, out: &mut [u8]) {
        let Program { block, result_size, ref instructions, .. } = *self.program;
        let cost = (PASS_COST * instructions.len()).div_ceil(result_size);
        parallel_rows(out, block * result_size, cost, &|first, out| {
            self.run_part(first * block, out)
        });
    }

    /// Computes the elements from `first` on, as many as `out` has.
    pub fn run_part(&self, first: usize, out: &mut [u8]) {
        let Program { block, result_size, registers, .. } = *self.program;
        with_scratch(|scratch| {
            let floats = registers * REGISTER_BYTES / size_of::<f32>();
            let registers = cast_slice_mut(aligned(&mut scratch.registers, floats));
            let blocks = out.chunks_mut(block * result_size).take_while(|_| !is_cancelled());
            for (index, out) in blocks.enumerate() {
                self.run_block(first + index * block, out, registers);
            }
        });
    }

    /// Whether an integer was divided by zero.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    fn operand(&self, operand: usize, first: usize, size: usize) -> &[u8] {
        match &self.repetitions[operand] {
            (_, 0) => &self.data[operand][first * size..],
            (words, period) => &cast_slice(words)[first % period * size..],
        }
    }

    fn run_block(&self, first: usize, out: &mut [u8], registers: &mut [u8]) {
        let len = out.len() / self.program.result_size;
        for instruction in &self.program.instructions {
            let (Instruction::Gather { target, .. }
            | Instruction::Copy { target, .. }
            | Instruction::Apply { target, .. }) = *instruction;
            // The target is split off, so that all other blocks can be read beside it.
            let (below, written, above, output): (&[u8], &mut [u8], &[u8], &[u8]) = match target.0 {
                Place::Register(number) => {
                    let (below, rest) = registers.split_at_mut(number * REGISTER_BYTES);
                    let (own, above) = rest.split_at_mut(REGISTER_BYTES);
                    (below, &mut own[..len * target.1], above, out)
                }
                Place::Output | Place::Operand(_) => (registers, out, &[], &[]),
            };
            let read = |(place, size): Held| {
                let start = match place {
                    Place::Output => output,
                    Place::Operand(operand) => self.operand(operand, first, size),
                    Place::Register(number) => {
                        match (number * REGISTER_BYTES).checked_sub(below.len()) {
                            None => &below[number * REGISTER_BYTES..],
                            Some(beyond) => &above[beyond - REGISTER_BYTES..],
                        }
                    }
                };
                &start[..len * size]
            };
            match *instruction {
                Instruction::Gather { operand, .. } if self.in_output == Some(operand) => {}
                Instruction::Gather { operand, .. } if self.repetitions[operand].1 > 0 => {
                    written.copy_from_slice(read((Place::Operand(operand), target.1)));
                }
                Instruction::Gather { operand, .. } => {
                    self.program.accesses[operand].gather(self.data[operand], first, written);
                }
                Instruction::Copy { source, .. } => written.copy_from_slice(read(source)),
                Instruction::Apply { function, resolved, sources, .. } => {
                    let sources = sources.map(|source| source.map_or(&[][..], read));
                    if !function.run(resolved, written, sources) {
                        self.has_failed.store(true, Relaxed);
                    }
                }
            }
        }
    }
}
