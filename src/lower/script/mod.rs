//! Lowers TorchScript by running it. What is known at conversion is evaluated, and the rest becomes
//! the graph.

mod aliases;
mod builtins;
mod collections;
mod control;
mod heap;
mod inputs;
mod liveness;
mod machine;
mod merge;
mod numbers;
mod outline;
mod overloads;
mod saved;
mod state;
mod strides;
mod text;
mod varying;

use std::rc::Rc;

pub use self::builtins::names as builtin_names;
use self::heap::{Kind, Object};
use self::inputs::Inputs;
use self::liveness::{ignore_idle_numbers, mark_needed};
use self::machine::Machine;
pub use self::outline::{ControlFlow, outline};
use self::saved::Weights;
use self::state::{Attribute, Roles, State};
use super::Options;
use super::cuts::Cuts;
use super::flat::flatten;
use super::param::{output_of, parts_of};
use super::value::Value;
use crate::build::{Builder, Val};
use crate::error::{Error, Result, bail, ensure};
use crate::graph::{Graph, MissingOperators};
use crate::host::{Host, Stage};
use crate::torch::output_path;
use crate::torch::script::Script;
use crate::torch::script::code::{Function, RESULT};

/// How often the method is run to learn what its state is.
const MAX_PASSES: usize = 8;
const STEPS_BETWEEN_PAUSES: usize = 16;
const GROWING_DICT: &str =
    "the model adds items to a dict that may change its later results. Keep such state in a tensor";

pub async fn lower(
    host: &Host,
    script: &Script,
    method: &str,
    options: &Options<'_>,
) -> Result<Graph> {
    let function = script.method(method)?;
    let traced = script.traced_inputs(method);
    let weights = Weights::load(host, script).await?;
    let mut roles = Roles::new();
    for _ in 0..MAX_PASSES {
        let machine = Machine { cuts: Cuts::new(&options.cuts), ..Machine::new(script) };
        let inputs = Inputs::new(options.inputs);
        let mut pass = Pass {
            machine,
            inputs,
            method: function.clone(),
            attributes: Vec::new(),
            states: Vec::new(),
            arguments: Vec::new(),
            cached: Vec::new(),
        };
        let mut builder = Builder::new(options.assumes_finite);
        builder
            .enter(|| pass.start(&weights, traced, &roles))
            .map_err(|error| pass.explain(error))?;
        while !pass.is_done() {
            builder.enter(|| pass.advance()).map_err(|error| pass.explain(error))?;
            let (done, total) = pass.machine.progress();
            host.progress(Stage::Converting, done, total).await;
        }
        let Some(outputs) = builder.enter(|| pass.finish(&mut roles))? else { continue };
        let mut graph = builder.finish(outputs);
        let mut is_needed = vec![false; graph.values.len()];
        pass.cached.iter().for_each(|value| is_needed[value.id().index()] = true);
        mark_needed(&graph.body, &mut is_needed);
        ensure!(
            !graph.body.inputs.iter().any(|input| is_needed[input.index()]),
            Unsupported,
            "{GROWING_DICT}"
        );
        if !ignore_idle_numbers(&graph, &pass.states, &mut roles) {
            host.progress(Stage::Converting, 1, 1).await;
            graph.warnings.append(&mut pass.inputs.warnings);
            return Ok(graph);
        }
    }
    bail!(
        Unsupported,
        "the attributes that the model changes take ever new forms. Pass its state as arguments \
         instead"
    )
}

/// One run of the method.
struct Pass<'a> {
    machine: Machine<'a>,
    inputs: Inputs<'a>,
    method: Rc<Function>,
    attributes: Vec<Attribute>,
    states: Vec<State>,
    arguments: Vec<Object>,
    /// What the call has added to the model's dicts.
    cached: Vec<Val>,
}

impl Pass<'_> {
    fn model(&self) -> Object {
        self.machine.saved[self.machine.script.root].clone()
    }

    fn start(&mut self, weights: &Weights, traced: Option<&[usize]>, roles: &Roles) -> Result<()> {
        let mut arguments = self.inputs.declare(&mut self.machine, &self.method, traced)?;
        self.machine.load(weights)?;
        arguments.insert(0, self.model());
        self.attributes = state::attributes(&self.machine.heap, &arguments[0])?;
        self.states = state::declare(
            roles,
            &self.attributes,
            &mut self.machine.heap,
            &mut self.inputs.names,
        )?;
        self.arguments = arguments.clone();
        let side = |machine: &mut Machine, is_first_call: bool| {
            if !is_first_call {
                state::resume(roles, &self.attributes, &self.states, &mut machine.heap)?;
            }
            machine.call(&self.method, &arguments, &[], RESULT)
        };
        match state::is_first_call(roles, &self.states) {
            Some(condition) => self.machine.decide(condition, &[RESULT].into(), &side),
            None => side(&mut self.machine, true),
        }
    }

    fn is_done(&self) -> bool {
        self.machine.is_done() || self.machine.cuts.are_complete()
    }

    fn advance(&mut self) -> Result<()> {
        (0..STEPS_BETWEEN_PAUSES)
            .try_for_each(|_| if self.is_done() { Ok(()) } else { self.machine.step() })
    }

    /// The run stops at the first operator that is missing, so the code is searched for the others.
    fn explain(&self, error: Error) -> Error {
        let mut missing = MissingOperators::default();
        if let Some(first) = &self.machine.missing {
            missing =
                outline(self.machine.script, &self.method, ControlFlow::Flat).missing_operators();
            missing.add(&first.operator, &first.module);
        }
        let advice = format!(
            "The first is at {}. Replace them in the model. `lowtorch ops` lists the operators \
             that convert",
            self.machine.position()
        );
        missing.refuse(&advice).err().unwrap_or_else(|| self.machine.locate(error))
    }

    /// The outputs, unless the run has shown something new about the state.
    fn finish(&mut self, roles: &mut Roles) -> Result<Option<Vec<(String, Val)>>> {
        let model = self.model();
        let heap = &self.machine.heap;
        if state::revise(roles, &self.attributes, heap, &model)? {
            return Ok(None);
        }
        let mut outputs = self.results()?;
        self.require_mere_caches(&outputs, roles)?;
        let heap = &self.machine.heap;
        for input in &self.inputs.tensors {
            let now = heap.value(&Object::Leaf(Value::Tensor(input.tensor.clone())));
            let now =
                parts_of(&now.map_err(|error| error.at(format_args!("input {}", input.name)))?)?;
            outputs.extend(
                (now != input.parts).then(|| (format!("{}.next", input.name), now.interleaved())),
            );
        }
        for state in &self.states {
            let now = heap.value(&self.attributes[state.position].now(heap, &model)?)?;
            outputs.push((format!("{}.next", state.name), parts_of(&now)?.re));
        }
        ensure!(
            !outputs.is_empty(),
            Unsupported,
            "the model returns no tensor. Convert a method that does"
        );
        self.inputs.names.make_unique(&mut outputs);
        Ok(Some(outputs))
    }

    fn results(&self) -> Result<Vec<(String, Val)>> {
        if let Some(outputs) = self.machine.cuts.outputs()? {
            return Ok(outputs);
        }
        let mut outputs = Vec::new();
        let result = &self.machine.frame().slots[RESULT];
        self.add_outputs(result, "", 0, &mut outputs)
            .map_err(|error| error.at("the model's result"))?;
        Ok(outputs)
    }

    fn additions(&self) -> Result<Vec<Value>> {
        let additions = self
            .attributes
            .iter()
            .map(|attribute| attribute.additions(&self.machine.heap, &self.model()));
        Ok(additions.collect::<Result<Vec<_>>>()?.concat())
    }

    /// A dict that gains items is no state if they do not depend on the inputs, and a second call
    /// builds the same nodes.
    fn require_mere_caches(&mut self, results: &[(String, Val)], roles: &mut Roles) -> Result<()> {
        let first = self.additions()?;
        if first.is_empty() {
            return Ok(());
        }
        self.cached = flatten(&first);
        let again = self
            .machine
            .call(&self.method, &self.arguments, &[], RESULT)
            .and_then(|()| self.machine.run());
        again.map_err(|error| self.explain(error))?;
        let second = self.additions()?;
        let is_repeated = self.results()? == results
            && second.len() == first.len()
            && flatten(&second) == self.cached;
        let is_stateless = self.states.is_empty()
            && !state::revise(roles, &self.attributes, &self.machine.heap, &self.model())?;
        ensure!(is_repeated && is_stateless, Unsupported, "{GROWING_DICT}");
        Ok(())
    }

    fn add_outputs(
        &self,
        object: &Object,
        path: &str,
        depth: usize,
        outputs: &mut Vec<(String, Val)>,
    ) -> Result<()> {
        let heap = &self.machine.heap;
        let depth = heap.descend(depth)?;
        if let Object::Ref(_) = object {
            let container = heap.get(object)?;
            ensure!(
                container.varying.is_none(),
                Unsupported,
                "the input decides the length of a list. Stack or concatenate it in the model"
            );
            ensure!(
                container.path.is_none(),
                Unsupported,
                "it is a module. Convert a method that returns tensors"
            );
            for (position, item) in container.items.iter().enumerate() {
                let key = (container.kind != Kind::List && position < container.keys.len())
                    .then(|| container.label(position));
                self.add_outputs(
                    item,
                    &output_path(path, key.as_deref(), position),
                    depth,
                    outputs,
                )?;
            }
            return Ok(());
        }
        let name = if path.is_empty() { "output" } else { path };
        outputs.extend(output_of(&heap.value(object)?)?.map(|value| (name.to_owned(), value)));
        Ok(())
    }
}
