//! Lowers an exported program: its inputs and outputs here, its nodes in `walker`.

mod advice;
mod functionalized;
mod guards;
mod inputs;
mod outline;
mod sizes;
mod subclass;
mod walker;
mod weights;

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::guards::Guards;
use self::inputs::UserInput;
pub use self::outline::outline;
use self::walker::{Shared, Walker};
use self::weights::Weights;
use super::Options;
use super::cuts::Cuts;
use super::param::{output_of, parts_of};
use super::tensor::Tensor;
use super::value::Value;
use crate::build::{Builder, Val};
use crate::error::{Result, bail, ensure};
use crate::graph::{Cut, Graph, InputSpec as InputOverride, MissingOperators, Names, site_of};
use crate::host::{Host, Stage};
use crate::sorting::inserted;
use crate::torch::pt2::schema::{Argument, InputSpec, Node, OutputSpec};
use crate::torch::pt2::{Program, for_each_node, operator_of};

pub async fn lower(host: &Host, program: &Program, options: &Options<'_>) -> Result<Graph> {
    require_rules(program, &options.cuts)?;
    let weights = Weights::load(host, program).await?;
    // Only lowering shows which saved tensors the model changes. Those must be inputs, so it is
    // then done again.
    let (graph, changed) =
        Lowering::run(host, program, &weights, options, &BTreeSet::new()).await?;
    if changed.is_empty() {
        Ok(graph)
    } else {
        weights.refuse_overlaps(&changed)?;
        Ok(Lowering::run(host, program, &weights, options, &changed).await?.0)
    }
}

/// The nodes up to the last one that a cut needs.
fn nodes_before<'a>(program: &'a Program, cuts: &[Cut]) -> &'a [Node] {
    let nodes = &program.exported.graph_module.graph.nodes;
    let is_cut = |node: &Node| cuts.iter().any(|cut| cut.site == site_of(0, node));
    nodes.iter().rposition(is_cut).map_or(nodes, |last| &nodes[..=last])
}

fn require_rules(program: &Program, cuts: &[Cut]) -> Result<()> {
    let mut missing = MissingOperators::default();
    let mut supported = FxHashMap::default();
    for_each_node(nodes_before(program, cuts), &mut |node| {
        let target = node.functionalized_target().unwrap_or(&node.target);
        let (name, overload) = operator_of(target);
        if !*supported.entry(target).or_insert_with(|| super::is_supported(&name, overload)) {
            missing.add(format!("{name}.{overload}").trim_end_matches('.'), node.module());
        }
    });
    missing.refuse(&advice::for_missing(&missing))
}

/// An input or saved tensor, which the model may change.
struct State {
    /// The name in the model's file, which output specs use.
    key: String,
    name: String,
    tensor: Tensor,
    is_saved: bool,
}

struct Lowering<'a> {
    program: &'a Program,
    walker: Walker,
    states: Vec<State>,
    names: Names,
}

impl<'a> Lowering<'a> {
    /// Gives the graph, and the saved tensors that it changes. Those in `stateful` become optional
    /// inputs.
    async fn run(
        host: &Host,
        program: &'a Program,
        weights: &Weights,
        options: &Options<'_>,
        stateful: &BTreeSet<String>,
    ) -> Result<(Graph, BTreeSet<String>)> {
        let graph = &program.exported.graph_module.graph;
        let walker = Walker::new(Rc::new(Shared::new(&program.exported.range_constraints)));
        let mut lowering =
            Lowering { program, walker, states: Vec::new(), names: Names::default() };
        let mut builder = Builder::new(options.assumes_finite);
        let guards =
            builder.enter(|| lowering.declare_inputs(weights, options.inputs, stateful))?;
        let nodes = nodes_before(program, &options.cuts);
        let mut cuts = Cuts::new(&options.cuts);
        for (done, node) in nodes.iter().enumerate() {
            if !guards.stand_for(node) {
                let lowered = builder.enter(|| lowering.walker.lower(graph, node));
                // Sizes that break a condition are the likely cause of any failure.
                lowered.map_err(|error| builder.broken(&guards.conditions).unwrap_or(error))?;
            }
            if cuts.is_wanted(site_of(0, node)) {
                let names: Vec<&str> =
                    node.outputs.iter().flat_map(Argument::names).flatten().collect();
                builder.enter(|| {
                    cuts.pass(site_of(0, node), &|at| lowering.walker.named(names[at]))
                })?;
            }
            host.progress(Stage::Converting, done as u64 + 1, nodes.len() as u64).await;
        }
        let outputs = builder.enter(|| lowering.outputs(&cuts))?;
        let changed = lowering
            .states
            .into_iter()
            .filter(|state| state.is_saved && state.tensor.was_written());
        let graph = Graph { conditions: guards.conditions, ..builder.finish(outputs) };
        Ok((graph, inserted(changed.map(|state| state.key))))
    }

    fn declare_inputs(
        &mut self,
        weights: &Weights,
        overrides: Option<&[InputOverride]>,
        stateful: &BTreeSet<String>,
    ) -> Result<Guards> {
        let module = &self.program.exported.graph_module;
        let specs = &module.signature.input_specs;
        ensure!(
            specs.len() == module.graph.inputs.len(),
            Damaged,
            "the graph's inputs do not match its signature"
        );
        let user_inputs = inputs::user_inputs(self.program, overrides)?;
        self.walker.sizes().declare(&user_inputs)?;
        for input in &user_inputs {
            self.declare_user_input(input)?;
        }
        let mut known = FxHashMap::default();
        for (spec, argument) in specs.iter().zip(&module.graph.inputs) {
            crate::kernels::checkpoint();
            let value = match spec {
                InputSpec::Saved { name } if !self.program.tensors.contains_key(name) => {
                    self.declare_subclass(weights, name, &mut known)?
                }
                InputSpec::Saved { name } => {
                    let key = weights.first_name(name)?;
                    if !known.contains_key(key) {
                        let input_name = stateful.contains(key).then(|| self.names.unique(key));
                        let tensor = weights.tensor(self.program, key, input_name.clone())?;
                        known.insert(key, tensor.clone());
                        self.states.push(State {
                            key: key.to_owned(),
                            name: input_name.unwrap_or_default(),
                            tensor,
                            is_saved: true,
                        });
                    }
                    let tensor = known[key].clone();
                    if key != name {
                        self.states.push(State {
                            key: name.clone(),
                            name: String::new(),
                            tensor: tensor.clone(),
                            is_saved: false,
                        });
                    }
                    Value::Tensor(tensor)
                }
                InputSpec::CustomObj { custom_obj_name } => {
                    bail!(
                        Unsupported,
                        "{custom_obj_name} is a custom object. Replace it by tensors and export \
                         again"
                    )
                }
                InputSpec::Token(_) => Value::None,
                InputSpec::UserInput(_) | InputSpec::ConstantInput { .. } => continue,
            };
            self.walker.define(argument, &value);
        }
        Ok(Guards::read(self.program, &user_inputs, &mut self.walker.sizes()))
    }

    fn declare_user_input(&mut self, input: &UserInput) -> Result<()> {
        let name = self.names.unique(&input.name);
        let value = input.declare(name.clone(), &mut self.walker.sizes())?;
        if let (Value::Tensor(tensor), Some(key)) = (&value, input.argument.names().pop().flatten())
        {
            // The alias keeps its shape if the model changes that of the input in place.
            self.states.push(State {
                key: key.to_owned(),
                name,
                tensor: tensor.alias(),
                is_saved: false,
            });
        }
        self.walker.define(input.argument, &value);
        Ok(())
    }

    /// Gives the results, and makes the changes that the program states among its outputs.
    fn results(&mut self) -> Result<Vec<(String, Val)>> {
        let module = &self.program.exported.graph_module;
        let specs = &module.signature.output_specs;
        ensure!(
            specs.len() == module.graph.outputs.len(),
            Damaged,
            "the graph's outputs do not match its signature"
        );
        let mut names = self.program.output_names().into_iter();
        let mut outputs = Vec::new();
        let mut writes = Vec::new();
        for (spec, argument) in specs.iter().zip(&module.graph.outputs) {
            let value = self.walker.value(argument)?;
            let name = match spec {
                OutputSpec::UserOutput(_) => {
                    names.next().unwrap_or_else(|| format!("output_{}", outputs.len()))
                }
                OutputSpec::Gradient { name } => format!("{name}.grad"),
                OutputSpec::SavedMutation { name }
                | OutputSpec::UserInputMutation { user_input_name: name } => {
                    writes.push((name, parts_of(&value)?));
                    continue;
                }
                OutputSpec::Token(_) => continue,
            };
            outputs.extend(output_of(&value)?.map(|value| (name, value)));
        }
        for (key, new) in writes {
            let Some(state) = self.states.iter().find(|state| state.key == *key) else {
                bail!(Damaged, "the model has no tensor {key}")
            };
            // A frozen observer hands its buffers back as they are.
            if !state.is_saved || new != state.tensor.parts() {
                state.tensor.write(new)?;
            }
        }
        Ok(outputs)
    }

    fn outputs(&mut self, cuts: &Cuts) -> Result<Vec<(String, Val)>> {
        let mut outputs = cuts.outputs()?.map_or_else(|| self.results(), Ok)?;
        let changed =
            self.states.iter().filter(|state| !state.name.is_empty() && state.tensor.was_written());
        outputs.extend(
            changed
                .map(|state| (format!("{}.next", state.name), state.tensor.parts().interleaved())),
        );
        self.names.make_unique(&mut outputs);
        ensure!(
            !outputs.is_empty() || self.states.iter().any(|state| state.tensor.was_written()),
            Unsupported,
            "the model returns no tensor. Export one that does"
        );
        Ok(outputs)
    }
}
