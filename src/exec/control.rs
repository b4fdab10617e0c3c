//! If and Loop. Their blocks are planned once, and share the slots of the block around them.

use super::memory::Buffers;
use super::run::Run;
use super::shapes::Operands;
use super::step::Block;
use crate::buffer::reserve;
use crate::error::{Code, Result, bail, ensure};
use crate::graph::{Fact, Node, Op};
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
        let failure = self.blocks.first().and_then(|block| block.failure.as_ref());
        let is_assertion = failure.is_some_and(|error| error.code() == Code::InvalidInput);
        results.map_err(|error| match is_assertion {
            true => error.at(&node.origin),
            false => error.at(format_args!("{:?} ({})", node.op, node.origin)),
        })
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
                reserve(scan, 1)?;
                scan.push(item);
            }
            run.pause_after(0.0).await;
        }
        state.remove(0);
        for (scan, fact) in scans.into_iter().zip(scanned) {
            state.push(stack(scan, fact, &mut run.buffers)?);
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

/// Joins what each iteration gave along a new first axis. Without iterations, unknown sizes are 0.
fn stack(items: Vec<Tensor>, fact: &Fact, buffers: &mut Buffers) -> Result<Tensor> {
    let stated = fact.shape.iter().skip(1).map(|size| size.fixed().unwrap_or(0) as usize);
    let dims = items.first().map_or_else(|| stated.collect(), |first| first.dims().to_vec());
    let mut all = buffers.take(fact.dtype, &[&[items.len()], &dims[..]].concat())?;
    for (index, item) in items.into_iter().enumerate() {
        ensure!(
            item.dims() == dims,
            InvalidInput,
            "iteration {index} gives {item:?}, which cannot be stacked on the shape {dims:?}"
        );
        let len = item.bytes().len();
        all.as_mut_slice()[index * len..][..len].copy_from_slice(item.bytes());
    }
    Ok(all)
}
