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
    let (mut alphas, mut betas) =
        (recurrence.activation_alpha.iter(), recurrence.activation_beta.iter());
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

/// Rows of weights, ready to multiply by, with their bias.
struct Layer<'a> {
    weights: Packed,
    bias: &'a [f32],
}

impl<'a> Layer<'a> {
    fn new(weights: &[f32], bias: &'a [f32]) -> Result<Self> {
        let mut layer = Layer { weights: Packed::default(), bias };
        if !weights.is_empty() {
            pack(
                Matrix::row_major(weights, bias.len(), weights.len() / bias.len()).transposed(),
                &mut layer.weights,
            )?;
        }
        Ok(layer)
    }

    /// `out` has rows of `stride` elements, and this fills the first of each.
    fn apply(&self, rows: &[f32], out: &mut [f32], stride: usize) {
        let depth = self.weights.rows();
        if depth == 0 {
            return out
                .chunks_mut(stride)
                .for_each(|row| row[..self.bias.len()].copy_from_slice(self.bias));
        }
        let epilogue = Epilogue { bias: Some(self.bias), ..Epilogue::default() };
        gemm(
            Matrix::row_major(rows, rows.len() / depth, depth),
            &self.weights,
            epilogue,
            out,
            stride,
        );
    }
}

/// What one direction needs to take a step for one sequence.
struct Cell<'a> {
    op: &'a RecurrentOp,
    functions: &'a [Function],
    peepholes: Option<&'a [f32]>,
    /// The weights of a GRU's candidate, where the state is reset before it meets them.
    after_reset: Option<Layer<'a>>,
}

impl Cell<'_> {
    /// `gates` is the state's share, and `input` the input's.
    fn step(
        &self,
        gates: &mut [f32],
        input: &[f32],
        state: &mut [f32],
        memory: &mut [f32],
    ) -> Result<()> {
        let (size, functions) = (state.len(), self.functions);
        if let RecurrentOp::GRU(_) = self.op {
            let (switches, candidate) = gates.split_at_mut(2 * size);
            f32::add_scaled(switches, input, 1.0);
            functions[0].apply(switches)?;
            let (update, reset) = switches.split_at_mut(size);
            match &self.after_reset {
                Some(layer) => layer.apply(multiply(reset, state), candidate, size),
                None => _ = multiply(candidate, reset),
            }
            f32::add_scaled(candidate, &input[2 * size..], 1.0);
            functions[1].apply(candidate)?;
            for ((state, &new), &kept) in state.iter_mut().zip(&*candidate).zip(&*update) {
                *state = (1.0 - kept) * new + kept * *state;
            }
            return Ok(());
        }
        f32::add_scaled(gates, input, 1.0);
        if let RecurrentOp::RNN(_) = self.op {
            state.copy_from_slice(gates);
            return functions[0].apply(state);
        }
        let ((admit, rest), peepholes) = (gates.split_at_mut(size), self.peepholes);
        let (show, rest) = rest.split_at_mut(size);
        let (keep, candidate) = rest.split_at_mut(size);
        let open = |gate: &mut [f32], position: usize, memory: &[f32]| {
            let weights = peepholes.map_or(&[][..], |all| &all[position * size..]);
            gate.iter_mut()
                .zip(weights)
                .zip(memory)
                .for_each(|((gate, weight), memory)| *gate += weight * memory);
            functions[0].apply(gate)
        };
        open(admit, 0, memory)?;
        open(keep, 2, memory)?;
        if matches!(self.op, RecurrentOp::LSTM(lstm) if lstm.input_forget) {
            keep.iter_mut().zip(&*admit).for_each(|(keep, admit)| *keep = 1.0 - admit);
        }
        functions[1].apply(candidate)?;
        f32::add_scaled(multiply(memory, keep), multiply(candidate, admit), 1.0);
        open(show, 1, memory)?;
        state.copy_from_slice(memory);
        functions[2].apply_unclipped(state)?;
        multiply(state, show);
        Ok(())
    }
}

fn multiply<'a>(values: &'a mut [f32], by: &[f32]) -> &'a mut [f32] {
    values.iter_mut().zip(by).for_each(|(value, by)| *value *= by);
    values
}

/// One of `count` equal parts.
fn part(tensor: &Tensor, index: usize, count: usize) -> &[f32] {
    let length = tensor.len() / count;
    &tensor.as_slice()[index * length..][..length]
}

pub fn compute(call: &Call, op: &RecurrentOp) -> Result<Vec<Tensor>> {
    let batch_first = op.recurrence().batch_first;
    let turned = |x: Tensor| if batch_first { x.permuted(&[1, 0, 2]) } else { Ok(x) };
    let floats = |position| call.input(position)?.cast(DType::F32);
    let (x, weights, recurrent) = (turned(floats(0)?)?, floats(1)?, floats(2)?);
    let (steps, batch) = (x.dims()[0], x.dims()[1]);
    let (directions, width, size) = (recurrent.dims()[0], recurrent.dims()[1], recurrent.dims()[2]);
    let zeros = |dims: &[usize]| Tensor::zeros(DType::F32, dims);
    let biases = call.optional(3).map_or_else(|| zeros(&[directions, 2 * width]), |_| floats(3))?;
    let peepholes = call.optional(7).map(|_| floats(7)).transpose()?;
    let start = |position| {
        call.optional(position).map_or_else(
            || zeros(&[directions, batch, size]),
            |given| turned(given.copied_as(DType::F32)?),
        )
    };
    let (mut states, mut memories, mut all) =
        (start(5)?, start(6)?, zeros(&[steps, directions, batch, size])?);
    let whole = || Tensor::scalar(steps as i64).broadcast_to(&[batch]);
    let lengths = call.optional(4).map_or_else(whole, |lengths| lengths.cast(DType::I64))?;
    let lengths = lengths.as_slice::<i64>();
    let fit = lengths.iter().all(|length| (0..=steps as i64).contains(length));
    ensure!(fit, InvalidInput, "the sequence lengths must be from 0 to {steps}");
    let defaults = &["Sigmoid", "Tanh", "Tanh"][match op {
        RecurrentOp::LSTM(_) => 0..3,
        RecurrentOp::GRU(_) => 0..2,
        RecurrentOp::RNN(_) => 1..2,
    }];
    let functions = functions(op.recurrence(), defaults, directions)?;
    let (mut inputs, mut gates) = (zeros(&[steps, batch, width])?, zeros(&[batch, width])?);
    let (inputs, gates) = (inputs.as_mut_slice::<f32>(), gates.as_mut_slice::<f32>());
    let early = if matches!(op, RecurrentOp::GRU(gru) if !gru.linear_before_reset) {
        2 * size
    } else {
        width
    };
    for direction in 0..directions {
        let (input_bias, bias) = part(&biases, direction, directions).split_at(width);
        Layer::new(part(&weights, direction, directions), input_bias)?.apply(
            x.as_slice(),
            inputs,
            width,
        );
        let (early_weights, late_weights) =
            part(&recurrent, direction, directions).split_at(early * size);
        let layer = Layer::new(early_weights, &bias[..early])?;
        let cell = Cell {
            op,
            functions: &functions[direction * defaults.len()..],
            peepholes: peepholes.as_ref().map(|all| part(all, direction, directions)),
            after_reset: (early < width)
                .then(|| Layer::new(late_weights, &bias[early..]))
                .transpose()?,
        };
        let own = direction * batch * size..(direction + 1) * batch * size;
        let (states, memories) =
            (&mut states.as_mut_slice()[own.clone()], &mut memories.as_mut_slice()[own]);
        let runs_back = direction == 1 || op.recurrence().direction == Direction::Reverse;
        for step in (0..steps).map(|step| if runs_back { steps - 1 - step } else { step }) {
            require_not_cancelled()?;
            layer.apply(states, gates, width);
            for item in (0..batch).filter(|&item| (step as i64) < lengths[item]) {
                let (state, memory) =
                    (&mut states[item * size..][..size], &mut memories[item * size..][..size]);
                let input = &inputs[(step * batch + item) * width..][..width];
                cell.step(&mut gates[item * width..][..width], input, state, memory)?;
                all.as_mut_slice()[((step * directions + direction) * batch + item) * size..]
                    [..size]
                    .copy_from_slice(state);
            }
        }
    }
    // As in onnxruntime, a sequence of length 0 ends in zeros, and not in its first state.
    for last in [&mut states, &mut memories].into_iter().filter(|_| call.optional(4).is_some()) {
        let items = last.as_mut_slice::<f32>().chunks_mut(size).zip(lengths.iter().cycle());
        items.filter(|(_, length)| **length == 0).for_each(|(state, _)| state.fill(0.0));
    }
    Ok(vec![
        if batch_first { all.permuted(&[2, 0, 1, 3])? } else { all },
        turned(states)?,
        turned(memories)?,
    ])
}
