//! A loaded model, and its runs.

use std::cell::RefCell;
use std::rc::Rc;

use super::feeds::Inputs;
use super::source::Source;
use super::{ReadOptions, ValueInfo};
use crate::error::{Result, ensure, error};
use crate::exec::Plan;
use crate::host::{Environment, Host, Job};
use crate::tensor::{Constant, Tensor};

/// Larger examples are not worth holding for the life of a session.
const MAX_EXAMPLE_BYTES: u64 = 1 << 26;

/// A loaded model. It needs its files no longer. Runs must not overlap.
pub struct Session {
    inputs: Vec<ValueInfo>,
    outputs: Vec<ValueInfo>,
    feeds: Inputs,
    examples: Option<Vec<Tensor>>,
    plan: Rc<RefCell<Plan>>,
    environment: Environment,
}

impl Session {
    pub fn create(environment: Environment, read: ReadOptions) -> Job<Session> {
        Job::new(environment, async move |host| {
            let source = Source::open(&host).await?;
            let graph = source.graph(&host, &read).await?;
            let feeds = Inputs::of(&host, &graph).await?;
            // The model does not depend on its examples, so ones that cannot be read are no reason to refuse it.
            let examples = load_examples(&host, &source).await.ok().filter(|examples| feeds.accept(examples));
            drop(source);
            let (inputs, outputs) = (ValueInfo::inputs_of(&graph), ValueInfo::outputs_of(&graph));
            let plan = Rc::new(RefCell::new(Plan::new(&host, graph).await?));
            Ok(Session { inputs, outputs, feeds, examples, plan, environment })
        })
    }

    /// The inputs that a run needs.
    pub fn inputs(&self) -> &[ValueInfo] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[ValueInfo] {
        &self.outputs
    }

    /// One tensor per input: those that the file was exported with, or else plain ones of the declared shapes.
    pub fn example_inputs(&self) -> Result<Vec<Tensor>> {
        self.examples.clone().map_or_else(|| self.feeds.plain_values(), Ok)
    }

    /// Checks the feeds, and gives one tensor per output.
    #[expect(clippy::await_holding_refcell_ref, reason = "the borrow is what keeps two runs apart")]
    pub fn run(&self, feeds: Vec<(String, Tensor)>) -> Job<Vec<Tensor>> {
        let (inputs, plan) = (self.feeds.arrange(feeds), self.plan.clone());
        Job::new(self.environment, async move |host| {
            let mut plan = plan.try_borrow_mut().map_err(|_| error!(Internal, "two runs of one session overlap"))?;
            plan.run(&host, inputs?).await
        })
    }
}

async fn load_examples(host: &Host, source: &Source) -> Result<Vec<Tensor>> {
    let (mut tensors, mut bytes) = (Vec::new(), 0_u64);
    for saved in source.example_inputs(host).await? {
        let weight = saved.weight()?;
        bytes = bytes.saturating_add(weight.byte_size());
        ensure!(bytes <= MAX_EXAMPLE_BYTES, Limit, "the example inputs are too large to keep");
        tensors.push(Constant::Lazy(Rc::new(weight)).load(host).await?);
    }
    Ok(tensors)
}
