//! An LSTM with 8-bit weights, as dynamic quantisation writes it.
//!
//! The input is quantised once, and the hidden state of the whole batch anew at each step. No
//! standard LSTM does that, so this is a Loop around an integer product.

use super::activations::Activation;
use super::integer_products::dynamic_product;
use super::operands::{shaped, standard};
use crate::build::{Iteration, Loop, Operand, Val, fail};
use crate::decompose::wide;
use crate::error::{Result, ensure};
use crate::graph::{Dim, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[("com.microsoft::DynamicQuantizeLSTM", lstm)];

/// These are positions of inputs. The zero points of a weight follow its scales.
const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 2;
const BIASES: usize = 3;
const LENGTHS: usize = 4;
const FIRST_HIDDEN: usize = 5;
const FIRST_CELL: usize = 6;
const PEEPHOLES: usize = 7;
const INPUT_SCALES: usize = 8;
const STATE_SCALES: usize = 10;

/// One direction of the layer.
struct Layer<'a> {
    node: &'a Foreign<'a>,
    direction: i64,
    directions: Dim,
    size: Dim,
    /// These are for the gates, the candidate and the cell, in that order.
    activations: &'a [Activation],
    lengths: Option<Val>,
}

fn lstm(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.ranked(0, 3..=3)?;
    let are_reversed: &[bool] =
        match node.choice("direction", &["forward", "reverse", "bidirectional"])? {
            "forward" => &[false],
            "reverse" => &[true],
            _ => &[false, true],
        };
    let activations = activations(node, are_reversed.len())?;
    let lengths = shaped(node, LENGTHS, &[x.size(1)])?.map(|lengths| checked(lengths, x.size(0)));
    let mut results = [Vec::new(), Vec::new(), Vec::new()];
    for (direction, &is_reversed) in are_reversed.iter().enumerate() {
        let layer = Layer {
            node,
            direction: direction as i64,
            directions: Dim::Fixed(are_reversed.len() as i64),
            size: node.count("hidden_size")?.into(),
            activations: &activations[3 * direction..],
            lengths,
        };
        for (all, own) in results.iter_mut().zip(layer.run(wide(x), is_reversed)?) {
            all.push(own.cast(x.dtype()));
        }
    }
    Ok(results.iter().zip([1, 0, 0]).map(|(all, axis)| Val::stack(all, axis)).collect())
}

/// The lengths as int64. The run fails at one that is not from 0 to `steps`.
fn checked(lengths: Val, steps: Dim) -> Val {
    let lengths = lengths.cast(DType::I64);
    Val::iota(steps + 1).gather(0, lengths.fill_where(lengths.less(0), steps + 1))
}

fn activations(node: &Foreign, directions: usize) -> Result<Vec<Activation>> {
    let mut names: Vec<&str> = node.attrs.texts("activations").iter().map(String::as_str).collect();
    if names.is_empty() {
        names = ["Sigmoid", "Tanh", "Tanh"].repeat(directions);
    }
    ensure!(names.len() == 3 * directions, Damaged, "each direction needs three activations");
    let mut alphas = node.attrs.floats("activation_alpha").iter().copied();
    let mut betas = node.attrs.floats("activation_beta").iter().copied();
    let mut parameter = |name: &str| if name == "alpha" { alphas.next() } else { betas.next() };
    names.into_iter().map(|name| Activation::named(name, &mut parameter)).collect()
}

impl Layer<'_> {
    /// This direction's part of an input of floats, which has `shape` for each direction.
    fn floats(&self, position: usize, shape: &[Dim]) -> Result<Option<Val>> {
        let all = shaped(self.node, position, &[&[self.directions], shape].concat())?;
        Ok(all.map(|all| wide(all.select(0, self.direction))))
    }

    /// This direction's levels, scales and zero points of a weight with `rows` rows.
    fn weights(&self, position: usize, scales: usize, rows: Dim) -> Result<[Val; 3]> {
        shaped(self.node, position, &[self.directions, rows, self.size * 4])?;
        Ok([position, scales, scales + 1].map(|at| self.node.input(at).select(0, self.direction)))
    }

    fn reversed(&self, sequence: Val) -> Result<Val> {
        match self.lengths {
            Some(_) => standard("ReverseSequence", attrs!(), &[Some(sequence), self.lengths]),
            None => Ok(sequence.flip(0)),
        }
    }

    /// Gives the hidden states of all steps, the last of them, and the last cell.
    fn run(&self, mut x: Val, is_reversed: bool) -> Result<[Val; 3]> {
        let product = |x, [levels, scale, zero]: [Val; 3]| {
            dynamic_product(x, levels, wide(scale), Some(zero))
        };
        if let Some(lengths) = self.lengths {
            // Steps that no sequence reaches have no part in the range of the input.
            x = x.positions(0).less(lengths.amax(&[0], false)).choose(x, 0);
        }
        if is_reversed {
            x = self.reversed(x)?;
        }
        let mut inputs = product(x, self.weights(INPUT_WEIGHTS, INPUT_SCALES, x.size(2))?);
        if let Some(biases) = self.floats(BIASES, &[self.size * 8])? {
            inputs = inputs + biases.unflatten(0, &[2.into(), self.size * 4]).sum(&[0], false);
        }
        let state_weights = self.weights(STATE_WEIGHTS, STATE_SCALES, self.size)?;
        let peepholes = self.floats(PEEPHOLES, &[self.size * 3])?;
        let peepholes = peepholes.map(|all| all.split(&[self.size; 3], 0));
        let state = [x.size(1), self.size];
        let first = |position| -> Result<Val> {
            Ok(self.floats(position, &state)?.unwrap_or_else(|| Val::full(&state, 0, DType::F32)))
        };
        let steps = Loop {
            trips: Some(x.size(0).to_val(DType::I64)),
            carried: vec![first(FIRST_HIDDEN)?, first(FIRST_CELL)?],
            ..Loop::default()
        };
        let lengths = self.lengths.map(|lengths| lengths.unsqueeze(1));
        let results = steps.build(|step, _, old| {
            let gates = product(old[0], state_weights) + inputs.gather(0, step);
            let new = self.step(gates, old[1], peepholes.as_deref());
            let [mut hidden, mut cell] = new.unwrap_or_else(|error| [fail(error); 2]);
            if let Some(is_running) = lengths.map(|lengths| step.less(lengths)) {
                hidden = is_running.choose(hidden, 0);
                cell = is_running.choose(cell, old[1]);
            }
            Iteration { carried: vec![hidden, cell], scanned: vec![hidden], condition: None }
        });
        let &[mut hidden, mut cell, sequence] = &results[..] else {
            return Ok([Val::PLACEHOLDER; 3]);
        };
        if let Some(lengths) = lengths {
            let is_last = sequence.positions(0).equal(lengths - 1);
            hidden = is_last.choose(sequence, 0).sum(&[0], false);
            cell = cell.fill_where(lengths.equal(0), 0);
        }
        Ok([if is_reversed { self.reversed(sequence)? } else { sequence }, hidden, cell])
    }

    /// The new hidden state and cell. The gates are those of input, output, forget and candidate.
    fn step(&self, gates: Val, cell: Val, peepholes: Option<&[Val]>) -> Result<[Val; 2]> {
        let gates = gates.split(&[self.size; 4], 1);
        let limit = self.node.attrs.get("clip").map(|_| self.node.float("clip", 0.0));
        let clipped = |x: Val| limit.map_or(x, |limit| x.clip(-limit, limit));
        let gate = |index: usize, cell: Val| {
            let sum = peepholes.map_or(gates[index], |all| gates[index] + all[index] * cell);
            self.activations[0].apply(clipped(sum))
        };
        let input = gate(0, cell)?;
        let forget =
            if self.node.attrs.flag("input_forget") { 1.0 - input } else { gate(2, cell)? };
        let cell = cell * forget + input * self.activations[1].apply(clipped(gates[3]))?;
        Ok([gate(1, cell)? * self.activations[2].apply(cell)?, cell])
    }
}
