//! A loaded model, and its runs.

use std::cell::RefCell;
use std::rc::Rc;

use super::deferred::Deferred;
use super::feeds::Inputs;
use super::source::Source;
use super::{ReadOptions, ValueInfo, outputs_of, stated_value};
use crate::error::{Code, Result, ensure, error};
use crate::exec::{Plan, Profile, StepProfile};
use crate::graph::Graph;
use crate::host::{Environment, Host, Job};
use crate::tensor::{Constant, Tensor};

/// Larger examples are not worth holding for the life of a session.
const MAX_EXAMPLE_BYTES: u64 = 1 << 26;
/// Wasm addresses 4.29 GB, and a run needs some of that.
const MAX_WEIGHT_BYTES: u64 = 4_000_000_000;

pub(super) struct Planned {
    inputs: Inputs,
    plan: Plan,
}

impl Planned {
    pub(super) async fn new(host: &Host, graph: Graph) -> Result<Planned> {
        let (uses, inputs) = (graph.use_counts(), Inputs::of(host, &graph).await?);
        let used = graph.values.iter().zip(uses).filter(|(_, uses)| *uses > 0);
        let bytes = total_bytes(&mut used.filter_map(|(value, _)| value.fact.constant.as_ref()));
        Ok(Planned { inputs, plan: loading(bytes, Plan::new(host, graph)).await? })
    }
}

pub(super) fn total_bytes(weights: &mut dyn Iterator<Item = &Constant>) -> u64 {
    weights.map(Constant::byte_size).fold(0, u64::saturating_add)
}

/// Does `work`, which loads so many bytes of weights, unless they cannot fit.
pub(super) async fn loading<T>(bytes: u64, work: impl Future<Output = Result<T>>) -> Result<T> {
    let needs = format!("the model needs at least {:.2} GB of memory for its weights", bytes as f64 / 1e9);
    ensure!(
        bytes <= MAX_WEIGHT_BYTES,
        Limit,
        "{needs}, and wasm has room for 4 GB. It still converts, so run the ONNX file in a native runtime"
    );
    work.await.map_err(|error| if error.code() == Code::Limit { error.at(needs) } else { error })
}

enum Engine {
    Planned(Planned),
    Deferred(Deferred),
}

/// A loaded model. It needs its files no longer. Runs must not overlap.
pub struct Session {
    inputs: Vec<ValueInfo>,
    outputs: Vec<ValueInfo>,
    feeds: Inputs,
    examples: Option<Vec<Tensor>>,
    engine: Rc<RefCell<Engine>>,
    environment: Environment,
}

impl Session {
    pub fn create(environment: Environment, read: ReadOptions) -> Job<Session> {
        Job::new(environment, async move |host| {
            let source = Source::open(&host).await?;
            // The model does not depend on its examples, so ones that cannot be read are no reason to refuse it.
            let examples = load_examples(&host, &source).await.ok();
            let (outputs, engine) = match (source.graph(&host, &read, None).await, source) {
                (Err(error), Source::Onnx(model)) if error.code() == Code::Undecided => {
                    (model.outputs().map(stated_value).collect(), Engine::Deferred(Deferred::new(&host, model).await?))
                }
                (graph, source) => {
                    drop(source);
                    let graph = graph?;
                    (outputs_of(&graph), Engine::Planned(Planned::new(&host, graph).await?))
                }
            };
            let feeds = match &engine {
                Engine::Planned(planned) => planned.inputs.clone(),
                Engine::Deferred(deferred) => deferred.inputs().clone(),
            };
            let (inputs, examples) = (feeds.describe(), examples.filter(|examples| feeds.accept(examples)));
            Ok(Session { inputs, outputs, feeds, examples, engine: Rc::new(RefCell::new(engine)), environment })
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
    pub fn run(&self, feeds: Vec<(String, Tensor)>) -> Job<Vec<Tensor>> {
        self.with_plan(feeds, async |host, plan, inputs| plan.run(host, inputs).await)
    }

    /// Runs twice, and times the steps of the second run. The first one prepares them.
    pub fn profile(&self, feeds: Vec<(String, Tensor)>) -> Job<Vec<StepProfile>> {
        self.with_plan(feeds, async |host, plan, inputs| {
            let mut profile = Profile::default();
            plan.run(host, inputs.clone()).await?;
            plan.run_with(host, inputs, Some(&mut profile)).await?;
            Ok(profile.steps)
        })
    }

    #[expect(clippy::await_holding_refcell_ref, reason = "the borrow is what keeps two runs apart")]
    fn with_plan<T: 'static>(
        &self,
        feeds: Vec<(String, Tensor)>,
        work: impl AsyncFnOnce(&Host, &mut Plan, Vec<Tensor>) -> Result<T> + 'static,
    ) -> Job<T> {
        let engine = self.engine.clone();
        Job::new(self.environment, async move |host| {
            let mut engine =
                engine.try_borrow_mut().map_err(|_| error!(Internal, "two runs of one session overlap"))?;
            let planned = match &mut *engine {
                Engine::Planned(planned) => planned,
                Engine::Deferred(deferred) => deferred.plan_for(&host, &feeds).await?,
            };
            work(&host, &mut planned.plan, planned.inputs.arrange(feeds)?).await
        })
    }
}

async fn load_examples(host: &Host, source: &Source) -> Result<Vec<Tensor>> {
    let (mut tensors, mut bytes) = (Vec::new(), 0_u64);
    for saved in source.example_inputs(host).await? {
        let weight = saved.constant()?;
        bytes = bytes.saturating_add(weight.byte_size());
        ensure!(bytes <= MAX_EXAMPLE_BYTES, Limit, "the example inputs are too large to keep");
        tensors.push(weight.load(host).await?);
    }
    Ok(tensors)
}
