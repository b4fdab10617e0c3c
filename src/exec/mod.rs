//! Plans a graph once, then runs it. `docs/executor.md` follows a model through the passes.

mod batches;
mod caches;
mod choice;
mod constants;
mod control;
mod epilogue;
mod expression;
mod fuse;
mod layout;
mod liveness;
mod memo;
mod memory;
mod order;
mod pack;
mod profile;
mod raise;
mod run;
mod shapes;
mod step;
mod steps;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod text;
mod trace;
mod weights;
mod widen;
mod window;

use self::caches::Caches;
pub use self::caches::Held;
use self::choice::Chooser;
use self::constants::Constants;
use self::memory::Buffers;
pub use self::profile::{Profile, StepProfile};
use self::run::Run;
use self::step::{Block, Step};
pub use self::trace::{Trace, Traced};
use crate::build::replace;
use crate::decompose;
use crate::error::Result;
use crate::graph::Graph;
use crate::host::Host;
use crate::kernels::Precision;
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Fast,
    /// Each node runs by itself, through `ops`. That is slow, and serves to check what is not.
    Plain,
}

#[derive(Clone)]
pub struct Settings {
    pub style: Style,
    /// It tells for each output whether the caller keeps it in the engine.
    pub kept: Vec<bool>,
    /// This is for products with quantised weights whose file does not say.
    pub precision: Precision,
}

impl From<Style> for Settings {
    fn from(style: Style) -> Settings {
        Settings { style, kept: Vec::new(), precision: Precision::Float32 }
    }
}

/// Sees the results of each step, and how many milliseconds it took.
pub trait Observer {
    fn add(&mut self, step: &Step, results: &[Tensor], milliseconds: f64);
}

/// A planned graph with its weights.
pub struct Plan {
    main: Block,
    caches: Caches,
    /// The constants that steps read as they are, by slot.
    constants: Vec<Option<Tensor>>,
    /// A run takes these for its length, so that one that fails or is dropped leaves nothing
    /// behind.
    buffers: Buffers,
}

impl Plan {
    /// Reads every weight that the graph uses. The plan needs the source no longer.
    pub async fn new(host: &Host, graph: Graph) -> Result<Plan> {
        Plan::with(host, graph, &Style::Fast.into()).await
    }

    pub async fn with(host: &Host, graph: Graph, settings: &Settings) -> Result<Plan> {
        let style = settings.style;
        let graph = match style {
            Style::Fast => for_kernels(host, graph).await?,
            Style::Plain => {
                let graph = replace(host, graph, &raise::linear_in_parts).await?;
                decompose::expand(host, graph, &|_| false).await?
            }
        };
        let constants = Constants::new(&graph);
        let mut chooser = Chooser::new(&graph, &constants);
        chooser.caches = caches::find(&graph, &settings.kept);
        chooser.precision = settings.precision;
        let mut main = fuse::fuse(&chooser, style);
        let caches = chooser.caches;
        let slots = layout::arrange(&graph, &caches, &mut main);
        let constants = pack::pack(host, constants, &mut main, slots).await?;
        liveness::mark(&mut main);
        Ok(Plan { main, caches, constants, buffers: Buffers::default() })
    }

    /// The axis that must lie outermost in an input. It is 0 for all but a cache.
    pub fn outermost(&self, input: usize) -> usize {
        self.caches.get(&self.main.inputs[input]).copied().unwrap_or(0)
    }

    /// How much memory it keeps only to make its next run faster.
    pub fn spare_bytes(&self) -> usize {
        self.buffers.bytes()
    }

    pub fn trim(&mut self) {
        self.buffers = Buffers::default();
        crate::kernels::release_scratch();
    }

    /// Tells how the outputs of a run lie.
    pub fn held(&self, outputs: Vec<Tensor>) -> Vec<Held> {
        let axes = self.main.outputs.iter().map(|output| self.caches.get(&output.value));
        outputs
            .into_iter()
            .zip(axes)
            .map(|(own, axis)| Held::new(own, axis.copied().unwrap_or(0)))
            .collect()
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
        let mut buffers = std::mem::take(&mut self.buffers);
        buffers.begin_run();
        let mut run = Run::new(host, &self.constants, buffers, observer.map(|own| own as _));
        let outputs = run.block(&self.main, inputs).await?;
        self.buffers = run.buffers;
        self.buffers.end_run(&outputs);
        Ok(outputs)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        crate::kernels::release_scratch();
    }
}

/// Rewrites a graph into the operators that the kernels take.
async fn for_kernels(host: &Host, graph: Graph) -> Result<Graph> {
    let graph = widen::widen(host, graph).await?;
    let graph = raise::raise(host, graph).await?;
    let lacking = choice::large_nodes_without_kernel(&graph);
    if lacking.is_empty() {
        return Ok(graph);
    }
    let graph = decompose::expand(host, graph, &|node| !lacking.contains(&node.outputs[0])).await?;
    widen::widen(host, graph).await
}
