//! Plans a graph once, then runs it. `docs/executor.md` describes how.

mod choose;
mod compact;
mod constants;
mod control;
mod formula;
mod fuse;
mod kernel;
mod layout;
mod memory;
mod moves;
mod plan;
mod planar;
mod profile;
mod step;
#[cfg(test)]
mod tests;
mod trace;

use self::control::Control;
use self::memory::Workspace;
pub use self::plan::Style;
pub use self::profile::{Profile, StepProfile};
use self::step::Step;
pub use self::trace::{Trace, Traced};
use crate::error::{Result, ensure, error};
use crate::graph::Graph;
use crate::host::Host;
use crate::tensor::Tensor;

/// Where a run keeps a tensor. Each value has the slot of its own index, and more if it is needed
/// in other layouts.
type Slot = usize;

/// A body, ready to run. Its inputs and outputs are row-major.
struct Routine {
    inputs: Vec<Slot>,
    tasks: Vec<Task>,
    outputs: Vec<Slot>,
    /// The slots of its own that outlive its tasks.
    leftovers: Vec<Slot>,
}

struct Task {
    work: Work,
    /// `None` stands for an optional input that is left out.
    operands: Vec<Option<Slot>>,
    /// Whether each operand is handed over, and not shared, so that it can be overwritten in place.
    hands_over: Vec<bool>,
    results: Vec<Slot>,
    /// The slots that no later task reads.
    last_uses: Vec<Slot>,
}

enum Work {
    Step(Step),
    Control(Control),
}

/// Sees the results of each step, and how many milliseconds it took.
pub trait Observer {
    fn add(&mut self, step: &Step, results: &[Tensor], milliseconds: f64);
}

/// A planned graph with its weights.
pub struct Plan {
    routine: Routine,
    /// By slot.
    constants: Vec<Option<Tensor>>,
    /// Taken for the length of a run, so that one that fails or is dropped leaves nothing behind.
    workspace: Workspace,
}

impl Plan {
    /// Reads every weight that the graph uses. The plan needs the source no longer.
    pub async fn new(host: &Host, graph: Graph) -> Result<Plan> {
        Plan::in_style(host, graph, Style::Fast).await
    }

    pub async fn in_style(host: &Host, mut graph: Graph, style: Style) -> Result<Plan> {
        if style == Style::Fast {
            graph = planar::with_planar_convolutions(host, graph).await?;
        }
        let (routine, constants) = plan::plan(&graph, host, style).await?;
        Ok(Plan { routine, constants, workspace: Workspace::default() })
    }

    /// Takes one tensor per input of the graph, of the declared dtype and shape, and gives one per
    /// output. The future may be dropped at any pause, and the plan stays usable.
    pub async fn run(&mut self, host: &Host, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.run_with(host, inputs, None).await
    }

    pub async fn run_with(
        &mut self,
        host: &Host,
        inputs: Vec<Tensor>,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Vec<Tensor>> {
        let (slots, workspace) =
            (vec![None; self.constants.len()], std::mem::take(&mut self.workspace));
        let mut run = Run {
            host,
            constants: &self.constants,
            slots,
            workspace,
            observer: observer.map(|own| own as _),
        };
        let outputs = run.body(&self.routine, inputs).await?;
        run.workspace.buffers.end_run();
        self.workspace = run.workspace;
        Ok(outputs)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        crate::kernels::release_scratch();
    }
}

struct Run<'a> {
    host: &'a Host,
    constants: &'a [Option<Tensor>],
    slots: Vec<Option<Tensor>>,
    workspace: Workspace,
    observer: Option<&'a mut dyn Observer>,
}

impl Run<'_> {
    async fn body(&mut self, routine: &Routine, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.store(&routine.inputs, inputs)?;
        let mut operands = Vec::new();
        for task in &routine.tasks {
            for (&slot, &hands_over) in task.operands.iter().zip(&task.hands_over) {
                operands.push(match slot {
                    Some(slot) if hands_over => self.slots[slot].take(),
                    Some(slot) => Some(self.read(slot)?),
                    None => None,
                });
            }
            let results = match &task.work {
                Work::Step(step) => {
                    let start = self.observer.is_some().then(|| self.host.now());
                    let results = step.run(&mut operands, &mut self.workspace)?;
                    if let Some((observer, start)) = self.observer.as_mut().zip(start) {
                        observer.add(step, &results, self.host.now() - start);
                    }
                    results
                }
                Work::Control(control) => Box::pin(control.run(&operands, self)).await?,
            };
            operands
                .drain(..)
                .flatten()
                .for_each(|operand| self.workspace.buffers.recycle(operand));
            self.store(&task.results, results)?;
            self.release(&task.last_uses);
            self.host.pause().await;
        }
        let outputs = routine.outputs.iter().map(|&slot| self.read(slot)).collect();
        self.release(&routine.leftovers);
        outputs
    }

    fn read(&self, slot: Slot) -> Result<Tensor> {
        let tensor = self.slots[slot].as_ref().or(self.constants[slot].as_ref());
        tensor.cloned().ok_or_else(|| error!(Internal, "a value is read before it is computed"))
    }

    fn store(&mut self, slots: &[Slot], tensors: Vec<Tensor>) -> Result<()> {
        ensure!(
            slots.len() <= tensors.len(),
            Internal,
            "{} of {} values are given",
            tensors.len(),
            slots.len()
        );
        slots.iter().zip(tensors).for_each(|(&slot, tensor)| self.slots[slot] = Some(tensor));
        Ok(())
    }

    fn release(&mut self, slots: &[Slot]) {
        let tensors = slots.iter().filter_map(|&slot| self.slots[slot].take());
        tensors.for_each(|tensor| self.workspace.buffers.recycle(tensor));
    }
}
