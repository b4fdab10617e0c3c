//! RNN, GRU and LSTM. One product gives the inputs' share of the gates for all steps, and each step
//! adds the state's.

use super::number::Number;
use super::room::pack;
use super::{Call, apply};
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::{Alpha, Direction, Recurrence};
use crate::graph::{RecurrentOp, UnaryOp};
use crate::host::require_not_cancelled;
use crate::kernels::{Activation, Epilogue, Matrix, Packed, gemm};
use crate::tensor::{DType, Tensor};

/// An activation, with the bound on its input.
struct Function {
    curve: Curve,
    clip: Option<f32>,
}

enum Curve {
    Kernel(Activation),
    /// The function takes a value, alpha and beta, and those two follow it.
    Scalar(fn(f32, f32, f32) -> f32, f32, f32),
    Operator(UnaryOp),
}

impl Function {
    fn apply(&self, values: &mut [f32]) -> Result<()> {
        if let Some(clip) = self.clip {
            Activation::Clip { low: -clip, high: clip }.apply(values);
        }
        self.apply_unclipped(values)
    }

    fn apply_unclipped(&self, values: &mut [f32]) -> Result<()> {
        match &self.curve {
            Curve::Kernel(kernel) => kernel.apply(values),
            Curve::Scalar(curve, alpha, beta) => {
                values.iter_mut().for_each(|x| *x = curve(*x, *alpha, *beta))
            }
            Curve::Operator(op) => {
                values.copy_from_slice(apply(op.clone(), &[&Tensor::vector(values)])?.as_slice())
            }
        }
        Ok(())
    }
}

/// The activations of all directions, in order.
fn functions(
    recurrence: &Recurrence,
    defaults: &[&str],
    directions: usize,
) -> Result<Vec<Function>> {
    let mut names: Vec<&str> = recurrence.activations.iter().map(String::as_str).collect();
    if names.is_empty() {
        names = defaults.repeat(directions);
    }
    ensure!(
        names.len() >= defaults.len() * directions,
        InvalidInput,
        "the activations {names:?} are too few"
    );
    let clip = recurrence.clip;
    let mut alphas = recurrence.activation_alpha.iter();
    let mut betas = recurrence.activation_beta.iter();
    let mut alpha = |default| alphas.next().copied().unwrap_or(default);
    let mut beta = |default| betas.next().copied().unwrap_or(default);
    let function = |name: &str| {
        let curve = match name.to_ascii_lowercase().as_str() {
            "sigmoid" => Curve::Kernel(Activation::Sigmoid),
            "tanh" => Curve::Kernel(Activation::Tanh),
            "relu" => Curve::Kernel(Activation::RELU),
            "leakyrelu" => Curve::Kernel(Activation::LeakyRelu { slope: alpha(0.01) }),
            "hardsigmoid" => {
                Curve::Kernel(Activation::HardSigmoid { slope: alpha(0.2), offset: beta(0.5) })
            }
            "affine" => Curve::Scalar(|x, a, b| a * x + b, alpha(1.0), beta(0.0)),
            "thresholdedrelu" => {
                Curve::Scalar(|x, a, _| if x > a { x } else { 0.0 }, alpha(1.0), 0.0)
            }
            "scaledtanh" => Curve::Scalar(
                |x, a, b| a * libm::tanh((b * x).into()) as f32,
                alpha(1.0),
                beta(1.0),
            ),
            "softsign" => Curve::Scalar(|x, _, _| x / (1.0 + x.abs()), 0.0, 0.0),
            "elu" => Curve::Operator(UnaryOp::Elu(Alpha { alpha: alpha(1.0) })),
            "softplus" => Curve::Operator(UnaryOp::Softplus),
            _ => bail!(Unsupported, "the activation {name:?} is not supported"),
        };
        Ok(Function { curve, clip })
    };
    names.into_iter().map(function).collect()
}

/// Whether a GRU resets its state before the product that gives its candidate.
pub fn resets_before_product(op: &RecurrentOp) -> bool {
    matches!(op, RecurrentOp::GRU(gru) if !gru.linear_before_reset)
}

/// The packed weights of all directions.
pub struct RecurrentWeights {
    directions: Vec<DirectionWeights>,
    hidden_size: usize,
    /// This counts the elements of all gates of one sequence.
    gates_size: usize,
}

struct DirectionWeights {
    input: Packed,
    state: Packed,
    /// These are the rows of the state's weights that must wait for a GRU's reset gate.
    after_reset: Packed,
}

/// Packs the transpose of a matrix with rows of `depth` elements.
fn pack_rows(weights: &[f32], depth: usize) -> Result<Packed> {
    let mut packed = Packed::default();
    if !weights.is_empty() {
        pack(Matrix::row_major(weights, weights.len() / depth, depth).transposed(), &mut packed)?;
    }
    Ok(packed)
}

/// Fills the start of each row of `out`, whose rows have `stride` elements.
fn linear(rows: &[f32], weights: &Packed, bias: &[f32], out: &mut [f32], stride: usize) {
    let depth = weights.rows();
    if depth == 0 {
        return out.chunks_mut(stride).for_each(|row| row[..bias.len()].copy_from_slice(bias));
    }
    let epilogue = Epilogue { bias: Some(bias), ..Epilogue::default() };
    gemm(Matrix::row_major(rows, rows.len() / depth, depth), weights, epilogue, out, stride);
}

/// What one direction needs to take a step for one sequence.
struct Cell<'a> {
    op: &'a RecurrentOp,
    functions: &'a [Function],
    peepholes: Option<&'a [f32]>,
    after_reset: &'a Packed,
    after_reset_bias: &'a [f32],
}

impl Cell<'_> {
    /// `gates` has the state's share of the gates, and `input` has the input's share.
    fn step(
        &self,
        gates: &mut [f32],
        input: &[f32],
        hidden: &mut [f32],
        cell: &mut [f32],
    ) -> Result<()> {
        match self.op {
            RecurrentOp::RNN(_) => {
                f32::add_scaled(gates, input, 1.0);
                hidden.copy_from_slice(gates);
                self.functions[0].apply(hidden)
            }
            RecurrentOp::GRU(_) => self.gru_step(gates, input, hidden),
            RecurrentOp::LSTM(lstm) => {
                f32::add_scaled(gates, input, 1.0);
                self.lstm_step(gates, lstm.input_forget, hidden, cell)
            }
        }
    }

    fn gru_step(&self, gates: &mut [f32], input: &[f32], hidden: &mut [f32]) -> Result<()> {
        let size = hidden.len();
        let (gates, candidate) = gates.split_at_mut(2 * size);
        f32::add_scaled(gates, input, 1.0);
        self.functions[0].apply(gates)?;
        let (update, reset) = gates.split_at_mut(size);
        if resets_before_product(self.op) {
            multiply(reset, hidden);
            linear(reset, self.after_reset, self.after_reset_bias, candidate, size);
        } else {
            multiply(candidate, reset);
        }
        f32::add_scaled(candidate, &input[2 * size..], 1.0);
        self.functions[1].apply(candidate)?;
        for ((hidden, &new), &kept) in hidden.iter_mut().zip(&*candidate).zip(&*update) {
            *hidden = (1.0 - kept) * new + kept * *hidden;
        }
        Ok(())
    }

    fn lstm_step(
        &self,
        gates: &mut [f32],
        couples_input_and_forget: bool,
        hidden: &mut [f32],
        cell: &mut [f32],
    ) -> Result<()> {
        let size = hidden.len();
        let (input, rest) = gates.split_at_mut(size);
        let (output, rest) = rest.split_at_mut(size);
        let (forget, candidate) = rest.split_at_mut(size);
        let activate = |gate: &mut [f32], position: usize, cell: &[f32]| {
            let peepholes = self.peepholes.map_or(&[][..], |all| &all[position * size..]);
            for ((gate, weight), cell) in gate.iter_mut().zip(peepholes).zip(cell) {
                *gate += weight * cell;
            }
            self.functions[0].apply(gate)
        };
        activate(input, 0, cell)?;
        activate(forget, 2, cell)?;
        if couples_input_and_forget {
            forget.iter_mut().zip(&*input).for_each(|(forget, input)| *forget = 1.0 - input);
        }
        self.functions[1].apply(candidate)?;
        for (index, cell) in cell.iter_mut().enumerate() {
            *cell = *cell * forget[index] + candidate[index] * input[index];
        }
        activate(output, 1, cell)?;
        hidden.copy_from_slice(cell);
        self.functions[2].apply_unclipped(hidden)?;
        multiply(hidden, output);
        Ok(())
    }
}

fn multiply(values: &mut [f32], by: &[f32]) {
    values.iter_mut().zip(by).for_each(|(value, by)| *value *= by);
}

/// The part of a tensor that belongs to one direction, which is its first axis.
fn of_direction(tensor: &Tensor, direction: usize) -> &[f32] {
    let length = tensor.len() / tensor.dims()[0];
    &tensor.as_slice()[direction * length..][..length]
}

pub fn compute(call: &Call, op: &RecurrentOp) -> Result<Vec<Tensor>> {
    let input = call.input(1)?.cast(DType::F32)?;
    let state = call.input(2)?.cast(DType::F32)?;
    RecurrentWeights::new(&input, &state, resets_before_product(op))?.run(call, op)
}

impl RecurrentWeights {
    /// Takes ONNX's `W` and `R` as float32, and the answer of `resets_before_product`.
    pub fn new(input: &Tensor, state: &Tensor, resets_first: bool) -> Result<Self> {
        let [gates_size, hidden_size] = [state.dims()[1], state.dims()[2]];
        let rows_before_reset = if resets_first { 2 * hidden_size } else { gates_size };
        let mut directions = Vec::new();
        for direction in 0..state.dims()[0] {
            let (before_reset, after_reset) =
                of_direction(state, direction).split_at(rows_before_reset * hidden_size);
            directions.push(DirectionWeights {
                input: pack_rows(of_direction(input, direction), input.dims()[2])?,
                state: pack_rows(before_reset, hidden_size)?,
                after_reset: pack_rows(after_reset, hidden_size)?,
            });
        }
        Ok(RecurrentWeights { directions, hidden_size, gates_size })
    }

    /// Gives float32 results. It does not read the weights among the inputs of `call`.
    pub fn run(&self, call: &Call, op: &RecurrentOp) -> Result<Vec<Tensor>> {
        let &RecurrentWeights { hidden_size: size, gates_size, .. } = self;
        let directions = self.directions.len();
        let batch_first = op.recurrence().batch_first;
        let swap_batch = |x: Tensor| if batch_first { x.permuted(&[1, 0, 2]) } else { Ok(x) };
        let floats = |position| call.optional(position).map(|x| x.cast(DType::F32)).transpose();
        let zeros = |dims: &[usize]| Tensor::zeros(DType::F32, dims);

        let x = swap_batch(call.input(0)?.cast(DType::F32)?)?;
        let [steps, batch] = [x.dims()[0], x.dims()[1]];
        let biases = floats(3)?.map_or_else(|| zeros(&[directions, 2 * gates_size]), Ok)?;
        let peepholes = floats(7)?;
        let initial_state = |position| match call.optional(position) {
            Some(given) => swap_batch(given.copied_as(DType::F32)?),
            None => zeros(&[directions, batch, size]),
        };
        let mut hidden_states = initial_state(5)?;
        let mut cell_states = initial_state(6)?;
        let lengths = call.optional(4).map(|lengths| lengths.cast(DType::I64)).transpose()?;
        let lengths = lengths.as_ref().map_or(&[][..], Tensor::as_slice::<i64>);
        let fit = lengths.iter().all(|length| (0..=steps as i64).contains(length));
        ensure!(fit, InvalidInput, "the sequence lengths must be from 0 to {steps}");
        let defaults: &[&str] = match op {
            RecurrentOp::LSTM(_) => &["Sigmoid", "Tanh", "Tanh"],
            RecurrentOp::GRU(_) => &["Sigmoid", "Tanh"],
            RecurrentOp::RNN(_) => &["Tanh"],
        };
        let functions = functions(op.recurrence(), defaults, directions)?;

        let mut sequence = zeros(&[steps, directions, batch, size])?;
        let mut inputs = zeros(&[steps, batch, gates_size])?;
        let mut gates = zeros(&[batch, gates_size])?;
        let [inputs, gates] = [&mut inputs, &mut gates].map(Tensor::as_mut_slice::<f32>);
        for (direction, weights) in self.directions.iter().enumerate() {
            let (input_bias, state_bias) = of_direction(&biases, direction).split_at(gates_size);
            let (state_bias, after_reset_bias) = state_bias.split_at(weights.state.cols());
            linear(x.as_slice(), &weights.input, input_bias, inputs, gates_size);
            let cell = Cell {
                op,
                functions: &functions[direction * defaults.len()..],
                peepholes: peepholes.as_ref().map(|all| of_direction(all, direction)),
                after_reset: &weights.after_reset,
                after_reset_bias,
            };
            let own = direction * batch * size..(direction + 1) * batch * size;
            let hidden_states = &mut hidden_states.as_mut_slice()[own.clone()];
            let cell_states = &mut cell_states.as_mut_slice()[own];
            let is_reversed = direction == 1 || op.recurrence().direction == Direction::Reverse;
            for step in (0..steps).map(|step| if is_reversed { steps - 1 - step } else { step }) {
                require_not_cancelled()?;
                linear(hidden_states, &weights.state, state_bias, gates, gates_size);
                let is_running =
                    |&item: &usize| lengths.get(item).is_none_or(|&end| end > step as i64);
                for item in (0..batch).filter(is_running) {
                    let hidden = &mut hidden_states[item * size..][..size];
                    let input = &inputs[(step * batch + item) * gates_size..][..gates_size];
                    let gates = &mut gates[item * gates_size..][..gates_size];
                    cell.step(gates, input, hidden, &mut cell_states[item * size..][..size])?;
                    let at = ((step * directions + direction) * batch + item) * size;
                    sequence.as_mut_slice()[at..][..size].copy_from_slice(hidden);
                }
            }
        }
        // As in onnxruntime, a sequence of length 0 ends in zeros, and not in its first state.
        for last in [&mut hidden_states, &mut cell_states] {
            let items = last.as_mut_slice::<f32>().chunks_mut(size).zip(lengths.iter().cycle());
            items.filter(|(_, length)| **length == 0).for_each(|(state, _)| state.fill(0.0));
        }
        let sequence = if batch_first { sequence.permuted(&[2, 0, 1, 3])? } else { sequence };
        let mut results = vec![sequence, swap_batch(hidden_states)?, swap_batch(cell_states)?];
        results.truncate(call.outputs.len());
        Ok(results)
    }
}
