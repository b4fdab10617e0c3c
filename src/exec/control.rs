//! If and Loop. Their bodies are planned once, and share the slots of the body around them.

use std::rc::Rc;

use super::{Routine, Run};
use crate::error::{Result, bail, ensure};
use crate::graph::{Fact, Op, Origin, attrs};
use crate::ops;
use crate::tensor::{DType, Tensor};

pub struct Control {
    pub op: Op,
    pub origin: Rc<Origin>,
    pub bodies: Vec<Routine>,
    pub outputs: Vec<Fact>,
}

impl Control {
    pub async fn run(&self, operands: &[Option<Tensor>], run: &mut Run<'_>) -> Result<Vec<Tensor>> {
        let results = match (self.op, operands, self.bodies.as_slice()) {
            (Op::If, [Some(condition)], [then, otherwise]) => match scalar(condition) {
                Ok(condition) => {
                    run.body(if condition != 0 { then } else { otherwise }, Vec::new()).await
                }
                Err(error) => Err(error),
            },
            (Op::Loop, [limit, condition, carried @ ..], [body]) => {
                self.repeat(body, limit.as_ref(), condition.as_ref(), carried, run).await
            }
            (op, ..) => bail!(Internal, "{op:?} has the wrong inputs or subgraphs"),
        };
        results.map_err(|error| error.at(format_args!("{:?} ({})", self.op, self.origin)))
    }

    async fn repeat(
        &self,
        body: &Routine,
        limit: Option<&Tensor>,
        condition: Option<&Tensor>,
        carried: &[Option<Tensor>],
        run: &mut Run<'_>,
    ) -> Result<Vec<Tensor>> {
        let limit = limit.map_or(Ok(i64::MAX), scalar)?;
        let always = Tensor::scalar(1u8).cast(DType::Bool)?;
        let mut state: Vec<Tensor> = [condition.unwrap_or(&always)]
            .into_iter()
            .chain(carried.iter().flatten())
            .cloned()
            .collect();
        ensure!(body.outputs.len() >= state.len(), Internal, "the body gives too few values");
        let mut scans = vec![Vec::new(); body.outputs.len() - state.len()];
        for iteration in 0..limit {
            if scalar(&state[0])? == 0 {
                break;
            }
            state.insert(0, Tensor::scalar(iteration));
            state = run.body(body, state).await?;
            for (scan, item) in scans.iter_mut().zip(state.drain(carried.len() + 1..)) {
                scan.push(item.reshaped(&[&[1], item.dims()].concat())?);
            }
            run.host.pause().await;
        }
        state.remove(0);
        for (scan, fact) in scans.iter().zip(self.outputs.iter().skip(carried.len())) {
            state.extend(stack(scan, fact)?);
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
fn stack(items: &[Tensor], fact: &Fact) -> Result<Vec<Tensor>> {
    if items.is_empty() {
        let sizes = fact.shape.iter().skip(1).map(|size| size.fixed().unwrap_or(0) as usize);
        return Ok(vec![Tensor::zeros(
            fact.dtype,
            &[0].into_iter().chain(sizes).collect::<Vec<_>>(),
        )?]);
    }
    ops::evaluate(Op::Concat, &attrs!(axis = 0i64), &items.iter().map(Some).collect::<Vec<_>>(), 1)
}
