//! Runs the steps of a plan.

use super::Observer;
use super::memory::Buffers;
use super::step::{Block, Place, Slot, Step, Work};
use crate::error::{Result, ensure, error};
use crate::host::Host;
use crate::tensor::Tensor;

/// Reading the clock costs as much as a small step, so it waits for this much effort. A unit is
/// about one operation on one element.
const EFFORT_BETWEEN_PAUSES: f64 = 200_000.0;
/// The effort of a step that has nothing to compute.
const LEAST_EFFORT: f64 = 5_000.0;

pub struct Run<'a> {
    host: &'a Host,
    constants: &'a [Option<Tensor>],
    slots: Vec<Option<Tensor>>,
    pub buffers: Buffers,
    observer: Option<&'a mut dyn Observer>,
    effort: f64,
}

impl<'a> Run<'a> {
    pub fn new(
        host: &'a Host,
        constants: &'a [Option<Tensor>],
        buffers: Buffers,
        observer: Option<&'a mut dyn Observer>,
    ) -> Self {
        Run { host, constants, slots: vec![None; constants.len()], buffers, observer, effort: 0.0 }
    }

    pub async fn block(&mut self, block: &Block, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        if let Some(failure) = &block.failure {
            return Err(failure.clone());
        }
        self.store(block.inputs.iter().map(|input| input.index()), inputs)?;
        let mut operands = Vec::new();
        for step in &block.steps {
            for operand in &step.operands {
                operands.push(operand.as_ref().map(|operand| self.fetch(operand)).transpose()?);
            }
            let results = match &step.work {
                Work::Kernel(_) => self.observed(step, &mut operands)?,
                Work::Control(control) => {
                    Box::pin(control.run(&step.nodes[0], &mut operands, self)).await?
                }
            };
            operands.drain(..).flatten().for_each(|operand| self.buffers.recycle(operand));
            self.store(step.results.iter().map(|result| result.slot), results)?;
            self.release(&step.last_uses);
            self.pause_after(step.latest_cost().effort).await;
        }
        let outputs = block.outputs.iter().map(|output| self.fetch(output)).collect();
        self.release(&block.leftovers);
        outputs
    }

    /// Lets the driver see its messages, if enough has been done since it last could.
    pub async fn pause_after(&mut self, effort: f64) {
        self.effort += effort + LEAST_EFFORT;
        if self.effort >= EFFORT_BETWEEN_PAUSES {
            self.effort = 0.0;
            self.host.pause().await;
        }
    }

    fn observed(&mut self, step: &Step, operands: &mut [Option<Tensor>]) -> Result<Vec<Tensor>> {
        let Some(observer) = &mut self.observer else {
            return step.run(operands, &mut self.buffers, false);
        };
        let start = self.host.now();
        let results = step.run(operands, &mut self.buffers, true)?;
        observer.add(step, &results, self.host.now() - start);
        Ok(results)
    }

    fn fetch(&mut self, place: &Place) -> Result<Tensor> {
        let own = &mut self.slots[place.slot];
        let tensor = if place.is_last_use { own.take() } else { own.clone() };
        let tensor = tensor.or_else(|| self.constants[place.slot].clone());
        tensor.ok_or_else(|| error!(Internal, "a value is read before it is computed"))
    }

    fn store(
        &mut self,
        slots: impl ExactSizeIterator<Item = Slot>,
        tensors: Vec<Tensor>,
    ) -> Result<()> {
        let given = tensors.len();
        let wanted = slots.len();
        ensure!(wanted <= given, Internal, "{given} of {wanted} values are given");
        slots.zip(tensors).for_each(|(slot, tensor)| self.slots[slot] = Some(tensor));
        Ok(())
    }

    fn release(&mut self, slots: &[Slot]) {
        let tensors = slots.iter().filter_map(|&slot| self.slots[slot].take());
        tensors.for_each(|tensor| self.buffers.recycle(tensor));
    }
}
