//! If and Loop. Their blocks are planned once, and share the slots of the block around them.

use super::run::Run;
use super::shapes::Operands;
use super::step::Block;
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::Concat;
use crate::graph::{Fact, LayoutOp, Node, Op};
use crate::ops;
use crate::tensor::{DType, Tensor};

pub struct Control {
    /// They are in the order of `Op::body_names`.
    pub blocks: Vec<Block>,
    pub results: Vec<Fact>,
}

impl Control {
    pub async fn run(
        &self,
        node: &Node,
        operands: &mut Operands,
        run: &mut Run<'_>,
    ) -> Result<Vec<Tensor>> {
        let results = match (node.op, operands, self.blocks.as_slice()) {
            (Op::If, [Some(condition)], [then, otherwise]) => match scalar(condition) {
                Ok(0) => run.block(otherwise, Vec::new()).await,
                Ok(_) => run.block(then, Vec::new()).await,
                Err(error) => Err(error),
            },
            (Op::Loop, [limit, condition, carried @ ..], [body]) => {
                // The loop takes its values, so that a round can overwrite them.
                let carried = carried.iter_mut().filter_map(Option::take).collect();
                self.repeat(body, limit.as_ref(), condition.take(), carried, run).await
            }
            (op, ..) => bail!(Internal, "{op:?} has the wrong inputs or subgraphs"),
        };
        results.map_err(|error| error.at(format_args!("{:?} ({})", node.op, node.origin)))
    }

    async fn repeat(
        &self,
        body: &Block,
        limit: Option<&Tensor>,
        condition: Option<Tensor>,
        carried: Vec<Tensor>,
        run: &mut Run<'_>,
    ) -> Result<Vec<Tensor>> {
        let limit = limit.map_or(Ok(i64::MAX), scalar)?;
        let condition = condition.map_or_else(|| Tensor::scalar(1u8).cast(DType::Bool), Ok)?;
        let scanned = self.results.get(carried.len()..).unwrap_or_default();
        let mut scans = vec![Vec::new(); scanned.len()];
        let mut state: Vec<Tensor> = [condition].into_iter().chain(carried).collect();
        let state_len = state.len();
        for iteration in 0..limit {
            if scalar(&state[0])? == 0 {
                break;
            }
            state.insert(0, Tensor::scalar(iteration));
            state = run.block(body, state).await?;
            ensure!(state.len() >= state_len, Internal, "the body gives too few values");
            for (scan, item) in scans.iter_mut().zip(state.drain(state_len..)) {
                scan.push(item.reshaped(&[&[1], item.dims()].concat())?);
            }
            run.pause_after(0.0).await;
        }
        state.remove(0);
        for (scan, fact) in scans.iter().zip(scanned) {
            state.push(stack(scan, fact)?);
        }
        Ok(state)
    }
}

fn scalar(tensor: &Tensor) -> Result<i64> {
    ensure!(
        tensor.len() == 1,
        InvalidInput,
        "a condition or trip count needs one element, but is {tensor:?}"
    );
    Ok(tensor.to_i64s()[0])
}

/// The one tensor that joins what each iteration gave. Without iterations, unknown sizes are 0.
fn stack(items: &[Tensor], fact: &Fact) -> Result<Tensor> {
    if items.is_empty() {
        let sizes = fact.shape.iter().skip(1).map(|size| size.fixed().unwrap_or(0) as usize);
        return Tensor::zeros(fact.dtype, &[0].into_iter().chain(sizes).collect::<Vec<_>>());
    }
    ops::apply(LayoutOp::Concat(Concat { axis: 0 }), &items.iter().collect::<Vec<_>>())
}
