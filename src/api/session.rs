//! A loaded model, and its runs.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::deferred::Deferred;
use super::feeds::{Inputs, NamedSizes};
use super::source::Source;
use super::writing::graph_to_write;
use super::{LoadOptions, ReadOptions, ValueInfo, outputs_of, stated_value};
use crate::error::{Code, Result, ensure, error};
use crate::exec::{Held, Plan, Profile, Settings, StepProfile, Style, Trace, Traced};
use crate::graph::{Graph, Site};
use crate::host::{Environment, Host, Job};
use crate::onnx::Model;
use crate::optimize::optimize;
use crate::tensor::{Tensor, total_bytes};

/// Larger examples are not worth holding for the life of a session.
const MAX_EXAMPLE_BYTES: u64 = 1 << 26;
/// Wasm addresses 4.29 GB, and a run needs some of that.
const MAX_WEIGHT_BYTES: u64 = 4_000_000_000;

/// To let a run feed its weights, a model is held twice: as it was read, and as it is planned.
const MAX_FEEDABLE_BYTES: u64 = 1 << 30;

pub type Feeds = Vec<(String, Held)>;

pub(super) struct Planned {
    inputs: Inputs,
    plan: Plan,
}

impl Planned {
    pub(super) async fn new(host: &Host, graph: Graph, settings: &Settings) -> Result<Planned> {
        let uses = graph.use_counts();
        let inputs = Inputs::of(host, &graph).await?;
        let used = graph.values.iter().zip(uses).filter(|(_, uses)| *uses > 0);
        let bytes = total_bytes(&mut used.filter_map(|(value, _)| value.fact.constant.as_ref()));
        Ok(Planned { inputs, plan: loading(bytes, Plan::with(host, graph, settings)).await? })
    }

    fn outermost(&self, input: &str) -> usize {
        self.inputs.position(input).map_or(0, |position| self.plan.outermost(position))
    }
}

/// Does `work`, which loads so many bytes of weights, unless they cannot fit.
pub(super) async fn loading<T>(bytes: u64, work: impl Future<Output = Result<T>>) -> Result<T> {
    let needs =
        format!("the model needs at least {:.2} GB of memory for its weights", bytes as f64 / 1e9);
    ensure!(
        bytes <= MAX_WEIGHT_BYTES,
        Limit,
        "{needs}, and wasm has room for 4 GB. It still converts, so run the ONNX file in a native \
         runtime"
    );
    work.await.map_err(|error| if error.code() == Code::Limit { error.at(needs) } else { error })
}

enum Engine {
    /// With the model as it was read, if a run may feed what the plan takes as constants.
    Planned(Box<Planned>, Option<Box<Deferred>>),
    Deferred(Box<Deferred>),
}

impl Engine {
    fn plans(&mut self) -> impl Iterator<Item = &mut Plan> {
        let both = match self {
            Engine::Planned(planned, spare) => {
                [Some(&mut **planned), spare.as_mut().and_then(|spare| spare.latest())]
            }
            Engine::Deferred(deferred) => [deferred.latest(), None],
        };
        both.into_iter().flatten().map(|planned| &mut planned.plan)
    }
}

/// A loaded model. It needs its files no longer. Runs must not overlap.
pub struct Session {
    inputs: Vec<ValueInfo>,
    outputs: Vec<ValueInfo>,
    feeds: Inputs,
    examples: Option<Vec<Tensor>>,
    engine: Rc<RefCell<Engine>>,
    /// Of a plain session of an ONNX file.
    node_names: Rc<FxHashMap<Site, String>>,
    environment: Environment,
}

impl Session {
    pub fn create(environment: Environment, read: ReadOptions) -> Job<Session> {
        Session::create_as(environment, read, LoadOptions::default())
    }

    pub fn create_as(
        environment: Environment,
        read: ReadOptions,
        load: LoadOptions,
    ) -> Job<Session> {
        Job::new(environment, async move |host| {
            let mut source = Source::open(&host, &read).await?;
            // The model does not depend on its examples, so ones that cannot be read are no reason
            // to refuse it.
            let examples = load_examples(&host, &source).await.ok();
            let style = if load.plain == Some(true) { Style::Plain } else { Style::Fast };
            let (mut source, read) = match &load.as_written {
                Some(write) => {
                    let (graph, _) = graph_to_write(&host, &mut source, &read, write).await?;
                    (
                        Source::Onnx(Box::new(Model::as_written(&graph, write.checked_opset()?)?)),
                        ReadOptions::default(),
                    )
                }
                None => (source, read),
            };
            let mut is_feedable = false;
            if let Source::Onnx(model) = &mut source {
                model.is_for_running = true;
                if read.guards == Some(false) {
                    model.drop_conditions();
                }
                is_feedable = !model.inputs_with_defaults().is_empty()
                    && model.weight_bytes() <= MAX_FEEDABLE_BYTES;
                if is_feedable {
                    // Both plans then share one reading of the file.
                    loading(model.weight_bytes(), model.load_weights(&host)).await?;
                }
            }
            let mut node_names = FxHashMap::default();
            if let (Source::Onnx(model), Style::Plain) = (&source, style) {
                node_names.extend(
                    model.outline().nodes.into_iter().map(|node| (node.sites[0], node.name)),
                );
            }
            let graph = match (source.lowered(&host, &read).await, style) {
                (Ok(graph), Style::Fast) => optimize(&host, graph).await,
                (graph, _) => graph,
            };
            let (outputs, engine) = match (graph, source) {
                (Err(error), Source::Onnx(model))
                    if error.code() == Code::Undecided && style == Style::Fast =>
                {
                    (
                        model.outputs().map(stated_value).collect(),
                        Engine::Deferred(Deferred::new(&host, model, true).await?),
                    )
                }
                (graph, source) => {
                    let mut graph = graph?;
                    let spare = match source.into_onnx().filter(|_| is_feedable) {
                        Some(model) => Some(Deferred::new(&host, model, false).await?),
                        None => None,
                    };
                    graph.remove_dead_nodes();
                    let settings = load.settings(style, &graph);
                    (
                        outputs_of(&graph),
                        Engine::Planned(Planned::new(&host, graph, &settings).await?.into(), spare),
                    )
                }
            };
            let feeds = match &engine {
                Engine::Planned(planned, _) => planned.inputs.clone(),
                Engine::Deferred(deferred) => deferred.inputs().clone(),
            };
            let inputs = feeds.describe();
            let examples = examples.filter(|examples| feeds.accept(examples));
            let engine = Rc::new(RefCell::new(engine));
            let node_names = Rc::new(node_names);
            Ok(Session { inputs, outputs, feeds, examples, engine, node_names, environment })
        })
    }

    /// The inputs that a run needs.
    pub fn inputs(&self) -> &[ValueInfo] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[ValueInfo] {
        &self.outputs
    }

    /// How much memory it keeps between runs, only to make the next one faster.
    pub fn spare_bytes(&self) -> usize {
        let sum = |mut engine: RefMut<Engine>| engine.plans().map(|plan| plan.spare_bytes()).sum();
        self.engine.try_borrow_mut().map_or(0, sum)
    }

    /// Frees that memory, unless a run is under way.
    pub fn trim(&self) {
        if let Ok(mut engine) = self.engine.try_borrow_mut() {
            engine.plans().for_each(Plan::trim);
        }
    }

    /// One tensor per input: those that the file was exported with if they have `sizes`, or else
    /// plain ones that do.
    pub fn example_inputs(&self, sizes: &NamedSizes) -> Result<Vec<Tensor>> {
        let fitting =
            self.examples.clone().filter(|examples| self.feeds.have_sizes(examples, sizes));
        fitting.map_or_else(|| self.feeds.plain_values(sizes), Ok)
    }

    /// Checks the feeds, and gives one tensor per output.
    pub fn run(&self, feeds: Vec<(String, Tensor)>) -> Job<Vec<Tensor>> {
        let feeds = feeds.into_iter().map(|(name, tensor)| (name, tensor.into())).collect();
        self.with_plan(feeds, async |host, plan, inputs| {
            let outputs = plan.run(host, inputs).await?;
            plan.held(outputs).into_iter().map(|output| output.laid_out(0)).collect()
        })
    }

    /// As `run`, with caches that stay as they lie.
    pub fn run_held(&self, feeds: Feeds) -> Job<Vec<Held>> {
        self.with_plan(feeds, async |host, plan, inputs| {
            let outputs = plan.run(host, inputs).await?;
            Ok(plan.held(outputs))
        })
    }

    /// Runs twice, and times the steps of the second run. The first one prepares them.
    pub fn profile(&self, feeds: Feeds) -> Job<Vec<StepProfile>> {
        self.with_plan(feeds, async |host, plan, inputs| {
            let mut profile = Profile::default();
            plan.run(host, inputs.clone()).await?;
            plan.run_with(host, inputs, Some(&mut profile)).await?;
            Ok(profile.steps)
        })
    }

    /// Gives the outputs, and a sketch of each value on the way.
    pub fn trace(&self, feeds: Feeds) -> Job<(Vec<Tensor>, Vec<Traced>)> {
        let names = self.node_names.clone();
        self.with_plan(feeds, async move |host, plan, inputs| {
            let mut trace = Trace::default();
            let outputs = plan.run_with(host, inputs, Some(&mut trace)).await?;
            trace.0.iter_mut().for_each(|traced| {
                traced.node = names.get(&traced.site).cloned().unwrap_or_default()
            });
            Ok((outputs, trace.0))
        })
    }

    #[expect(clippy::await_holding_refcell_ref, reason = "the borrow is what keeps two runs apart")]
    fn with_plan<T: 'static>(
        &self,
        feeds: Feeds,
        work: impl AsyncFnOnce(&Host, &mut Plan, Vec<Tensor>) -> Result<T> + 'static,
    ) -> Job<T> {
        let engine = self.engine.clone();
        Job::new(self.environment, async move |host| {
            let mut engine = engine
                .try_borrow_mut()
                .map_err(|_| error!(Internal, "two runs of one session overlap"))?;
            let is_replanned = match &*engine {
                Engine::Planned(_, spare) => {
                    spare.as_ref().is_some_and(|spare| spare.replaces_default(&feeds))
                }
                Engine::Deferred(_) => true,
            };
            let outermost = |name: &str| match &*engine {
                Engine::Planned(planned, _) if !is_replanned => planned.outermost(name),
                _ => 0,
            };
            let lay_out = |(name, tensor): (String, Held)| {
                tensor.laid_out(outermost(&name)).map(|tensor| (name, tensor))
            };
            let feeds: Vec<_> = feeds.into_iter().map(lay_out).collect::<Result<_>>()?;
            let planned = match &mut *engine {
                Engine::Planned(_, Some(spare)) if is_replanned => {
                    spare.plan_for(&host, &feeds).await?
                }
                Engine::Planned(planned, _) => planned,
                Engine::Deferred(deferred) => deferred.plan_for(&host, &feeds).await?,
            };
            work(&host, &mut planned.plan, planned.inputs.arrange(feeds)?).await
        })
    }
}

async fn load_examples(host: &Host, source: &Source) -> Result<Vec<Tensor>> {
    let mut tensors = Vec::new();
    let mut bytes = 0_u64;
    for saved in source.example_inputs(host).await? {
        let weight = saved.constant()?;
        bytes = bytes.saturating_add(weight.byte_size());
        ensure!(bytes <= MAX_EXAMPLE_BYTES, Limit, "the example inputs are too large to keep");
        tensors.push(weight.load(host).await?);
    }
    Ok(tensors)
}
