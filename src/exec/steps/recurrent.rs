//! RNN, GRU and LSTM with constant weights, which are packed once. The cells are those of `ops`.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Shapes, tensor};
use crate::exec::step::Kernel;
use crate::graph::{Node, RecurrentOp};
use crate::ops::{Call, RecurrentWeights, resets_before_product};
use crate::tensor::{DType, Tensor};

/// These two operands are left out, and the others keep their positions.
const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 2;

struct Recurrent {
    op: RecurrentOp,
    weights: Prepacked<RecurrentWeights>,
}

pub fn choose(chooser: &Chooser, node: &Node, op: &RecurrentOp) -> Option<Choice> {
    let sources = [node.input(INPUT_WEIGHTS)?, node.input(STATE_WEIGHTS)?];
    let can_pack = |&source: &_| {
        let fact = &chooser.graph[source];
        chooser.is_constant(source) && fact.dtype == DType::F32 && fact.dims().is_some()
    };
    if !sources.iter().all(can_pack) {
        return None;
    }
    let resets_first = resets_before_product(op);
    let pack = move |sources: &[Option<Tensor>]| {
        RecurrentWeights::new(tensor(sources, 0)?, tensor(sources, 1)?, resets_first)
    };
    let weights = chooser.prepack(&sources.map(Some), &[resets_first.into()], pack);
    let mut operands = node.inputs.to_vec();
    operands[INPUT_WEIGHTS..=STATE_WEIGHTS].fill(None);
    Some(Choice::new(Recurrent { op: op.clone(), weights }, &operands))
}

impl Kernel for Recurrent {
    fn name(&self) -> Option<String> {
        Some("recurrent layer".into())
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let operator = shapes.node().operator.clone();
        let op = self.op.clone();
        let outputs = shapes.results.clone();
        let weights = self.weights.get()?;
        Ok(Box::new(move |operands, _| {
            let inputs: Vec<_> = operands.iter().map(Option::as_ref).collect();
            weights.run(&Call { operator: &operator, inputs: &inputs, outputs: &outputs }, &op)
        }))
    }
}
