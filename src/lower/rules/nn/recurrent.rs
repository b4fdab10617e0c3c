//! Recurrent layers, their cells, and packed sequences.

use super::taps::column;
use crate::build::{Iteration, Loop};
use crate::lower::rules::linalg::product::linear;
use crate::lower::rules::prelude::*;

/// One direction of one layer.
#[derive(Clone, Copy)]
struct Cell<'a> {
    /// The operator's name, which starts with `lstm`, `gru`, `rnn_tanh` or `rnn_relu`.
    kind: &'a str,
    /// For the input and for the state.
    weights: [Val; 2],
    biases: [Option<Val>; 2],
    projection: Option<Val>,
}

fn chunks(x: Val, count: usize, axis: i64) -> Vec<Val> {
    x.split(&vec![x.size(axis).floor_div(count as i64); count], axis)
}

impl Cell<'_> {
    fn op(self) -> Op {
        match self.kind.split('_').next() {
            Some("lstm") => Op::LSTM,
            Some("gru") => Op::GRU,
            _ => Op::RNN,
        }
    }

    fn share(self, side: usize, x: Val) -> Val {
        linear(x, self.weights[side], self.biases[side])
    }

    /// The next states, from the input's share of the gates.
    fn step(self, input: Val, states: &[Val]) -> Vec<Val> {
        let own = self.share(1, states[0]);
        match self.op() {
            Op::LSTM => {
                let gates = chunks(input + own, 4, -1);
                let memory = gates[1].sigmoid() * states[1] + gates[0].sigmoid() * gates[2].tanh();
                let shown = gates[3].sigmoid() * memory.tanh();
                vec![
                    self.projection.map_or(shown, |projection| linear(shown, projection, None)),
                    memory,
                ]
            }
            Op::GRU => {
                let input = chunks(input, 3, -1);
                let own = chunks(own, 3, -1);
                let candidate = (input[2] + (input[0] + own[0]).sigmoid() * own[2]).tanh();
                vec![candidate + (input[1] + own[1]).sigmoid() * (states[0] - candidate)]
            }
            _ => vec![if self.kind.contains("relu") {
                (input + own).relu()
            } else {
                (input + own).tanh()
            }],
        }
    }

    /// The last states, and then the outputs of all steps.
    fn run_as_loop(
        self,
        x: Val,
        states: Vec<Val>,
        lengths: Option<Val>,
        runs_back: bool,
    ) -> Vec<Val> {
        let inputs = self.share(0, x);
        let steps = x.size(0);
        let count = states.len();
        let mut results =
            Loop { trips: Some(steps.to_val(DType::I64)), carried: states, ..Loop::default() }
                .build(|round, _, old| {
                    let time = if runs_back { -round + (steps - 1) } else { round };
                    let kept = |(new, &old): (Val, &Val)| {
                        lengths
                            .map_or(new, |lengths| time.less(lengths.unsqueeze(1)).choose(new, old))
                    };
                    let carried: Vec<Val> = self
                        .step(inputs.gather(0, time), &old)
                        .into_iter()
                        .zip(&old)
                        .map(kept)
                        .collect();
                    Iteration { scanned: vec![carried[0]], carried, condition: None }
                });
        results.resize(count + 1, Val::PLACEHOLDER);
        results[count] = if runs_back { results[count].flip(0) } else { results[count] };
        results
    }

    /// Rows of weights or biases, with the gates in ONNX's order.
    fn reordered(self, rows: Val) -> Val {
        let order: &[usize] = match self.op() {
            Op::LSTM => &[0, 3, 1, 2],
            Op::GRU => &[1, 0, 2],
            _ => &[0],
        };
        let gates = chunks(rows, order.len(), 0);
        Val::concat(&order.iter().map(|&gate| gates[gate]).collect::<Vec<_>>(), 0)
    }
}

/// One layer, with a cell for each direction. Gives the outputs and the last states.
fn layer(cells: &[Cell], x: Val, states: &[Val], lengths: Option<Val>) -> (Val, Vec<Val>) {
    let first = cells[0];
    let hidden = states[0].size(2).fixed();
    let Some(hidden) = hidden.filter(|_| first.projection.is_none() && x.dtype() != DType::F64)
    else {
        let run = |(cell, way): (&Cell, i64)| {
            cell.run_as_loop(
                x,
                states.iter().map(|all| all.select(0, way)).collect(),
                lengths,
                way == 1,
            )
        };
        let runs: Vec<Vec<Val>> = cells.iter().zip(0..).map(run).collect();
        let of_all = |position: usize| runs.iter().map(|run| run[position]).collect::<Vec<_>>();
        return (
            Val::concat(&of_all(states.len()), 2),
            (0..states.len()).map(|position| Val::stack(&of_all(position), 0)).collect(),
        );
    };
    let stacked = |part: &dyn Fn(&Cell) -> Option<Val>| {
        Some(Val::stack(&cells.iter().map(part).collect::<Option<Vec<_>>>()?, 0))
    };
    let [weights, recurrent] =
        [0, 1].map(|side| stacked(&|cell| Some(cell.reordered(cell.weights[side]))));
    let biases = stacked(&|cell| {
        Some(Val::concat(&[cell.biases[0]?, cell.biases[1]?].map(|bias| cell.reordered(bias)), 0))
    });
    let attrs = attrs!(
        hidden_size = hidden,
        direction = if cells.len() == 2 { "bidirectional" } else { "forward" }
    );
    let attrs = match first.op() {
        Op::GRU => attrs.with("linear_before_reset", true.into()),
        _ if first.kind.contains("relu") => {
            attrs.with("activations", vec!["Relu".to_owned(); cells.len()].into())
        }
        _ => attrs,
    };
    let lengths = lengths.map(|lengths| lengths.cast(DType::I32));
    let inputs =
        [Some(x), weights, recurrent, biases, lengths, Some(states[0]), states.get(1).copied()];
    let results = emit_many(first.op(), attrs, &inputs, 1 + states.len());
    let outputs = if cells.len() == 1 {
        results[0].squeeze(1)
    } else {
        results[0].swap_axes(1, 2).flatten(2, 3)
    };
    (outputs, results[1..].to_vec())
}

fn require_states(name: &str, states: &[Val]) -> Result<()> {
    let count = if name.starts_with("lstm") { 2 } else { 1 };
    ensure!(states.len() == count, InvalidInput, "it needs {count} states, not {}", states.len());
    Ok(())
}

/// The rows of `x`, whose first axes are time and batch, that lie within their sequence.
fn packed(x: Val, is_present: Val) -> Val {
    x.flatten(0, 1).gather(0, is_present.ravel().non_zero().squeeze(0))
}

/// The steps of a packed sequence along the axes of time and batch, and which of them exist.
fn unpacked(data: Val, batch_sizes: Val, batch: Dim) -> (Val, Val) {
    let items = Val::iota(batch);
    let sizes = batch_sizes.unsqueeze(1);
    let is_present = items.less(sizes);
    (data.gather(0, is_present.choose(sizes.cumsum(0) - sizes + items, 0)), is_present)
}

fn lengths_in(is_present: Val) -> Val {
    is_present.cast(DType::I64).sum(&[0], false)
}

rules!(
    #[lowers("aten::lstm", "aten::gru", "aten::rnn_tanh", "aten::rnn_relu")]
    #[with(Same)]
    fn recur(
        x: Val,
        hx: Vec<Val>,
        params: Vec<Val>,
        has_biases: bool,
        num_layers: i64,
        dropout: f64,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
        batch_sizes: Option<AsIs>,
        name: Called,
    ) -> Result<Vec<Val>> {
        ensure!(
            !train || dropout == 0.0 || num_layers == 1,
            Unsupported,
            "the model is in training mode. Call model.eval() and export again"
        );
        require_states(name, &hx)?;
        let ways = 1 + usize::from(bidirectional);
        let plain = if has_biases { 4 } else { 2 };
        let holds = |each: usize| {
            num_layers > 0
                && (num_layers as u64).checked_mul((ways * each) as u64)
                    == Some(params.len() as u64)
        };
        ensure!(
            holds(plain) || holds(plain + 1),
            InvalidInput,
            "{} weights do not make {num_layers} layers",
            params.len()
        );
        let cell = |own: &[Val]| Cell {
            kind: name,
            weights: [own[0], own[1]],
            biases: [2, 3].map(|at| has_biases.then(|| own[at])),
            projection: own.get(plain).copied(),
        };
        let cells: Vec<Cell> =
            params.chunks(if holds(plain) { plain } else { plain + 1 }).map(cell).collect();
        let padded = batch_sizes.map(|sizes| unpacked(x, sizes, hx[0].size(1)));
        let time_first = |x: Val| if batch_first { x.swap_axes(0, 1) } else { x };
        let (mut outputs, mut last) =
            (padded.map_or_else(|| time_first(x), |padded| padded.0), vec![Vec::new(); hx.len()]);
        for (cells, first) in cells.chunks(ways).zip((0..).step_by(ways)) {
            let starts: Vec<Val> =
                hx.iter().map(|all| all.narrow(0, first as i64, ways as i64)).collect();
            let states;
            (outputs, states) =
                layer(cells, outputs, &starts, padded.map(|padded| lengths_in(padded.1)));
            last.iter_mut().zip(states).for_each(|(all, state)| all.push(state));
        }
        let outputs = padded.map_or_else(
            || time_first(outputs),
            |padded| packed(outputs, padded.1).assume_shape(&[x.size(0), outputs.size(2)]),
        );
        Ok([outputs].into_iter().chain(last.iter().map(|states| Val::concat(states, 0))).collect())
    }

    #[lowers("aten::lstm_cell")]
    #[with(Common)]
    fn lstm_cell(
        x: Val,
        hx: Vec<Val>,
        w_ih: Val,
        w_hh: Val,
        b_ih: Option<Val>,
        b_hh: Option<Val>,
        name: Called,
    ) -> Result<Vec<Val>> {
        require_states(name, &hx)?;
        let cell =
            Cell { kind: name, weights: [w_ih, w_hh], biases: [b_ih, b_hh], projection: None };
        Ok(cell.step(cell.share(0, x), &hx))
    }

    #[lowers("aten::gru_cell", "aten::rnn_tanh_cell", "aten::rnn_relu_cell")]
    #[with(Common)]
    fn cell_of_one_state(
        x: Val,
        hx: Val,
        w_ih: Val,
        w_hh: Val,
        b_ih: Option<Val>,
        b_hh: Option<Val>,
        name: Called,
    ) -> Result<Val> {
        Ok(lstm_cell(x, vec![hx], w_ih, w_hh, b_ih, b_hh, name)?[0])
    }

    /// The lengths fall along the batch.
    #[lowers("aten::_pack_padded_sequence")]
    fn pack_sequence(x: Val, lengths: AsIs, batch_first: bool) -> (Val, Val) {
        let is_present = column(lengths.select(0, 0).item_as_size()).less(lengths.cast(DType::I64));
        (
            packed(if batch_first { x.swap_axes(0, 1) } else { x }, is_present),
            lengths_in(is_present.transposed()),
        )
    }

    #[lowers("aten::_pad_packed_sequence")]
    fn unpack_sequence(
        data: Val,
        batch_sizes: AsIs,
        batch_first: bool,
        padding_value: Scalar,
        total_length: Dim,
    ) -> (Val, Val) {
        let sizes = batch_sizes.pad_axis(0, 0, (total_length - batch_sizes.size(0)).at_least(0), 0);
        let (steps, is_present) = unpacked(data, sizes, batch_sizes.select(0, 0).item_as_size());
        let padded = is_present
            .unsqueeze_axes(&(2..steps.rank()).collect::<Vec<_>>())
            .choose(steps, padding_value);
        (if batch_first { padded.swap_axes(0, 1) } else { padded }, lengths_in(is_present))
    }
);
