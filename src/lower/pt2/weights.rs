//! The saved tensors of a program, by name.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::build::Val;
use crate::error::{Result, bail, ensure, error};
use crate::host::{Host, Stage};
use crate::lower::tensor::Tensor;
use crate::lower::weights::{SmallWeights, saved_tensor};
use crate::tensor::{Constant, Weight};
use crate::torch::pt2::Program;
use crate::torch::pt2::schema::InputSpec;

pub struct Weights {
    /// Tied tensors have several names. This gives the first for each.
    first_names: FxHashMap<String, String>,
    constants: FxHashMap<String, Constant>,
    /// By first name.
    views: BTreeMap<String, Weight>,
    /// The names of the tensors inside tensor subclasses.
    inner: BTreeSet<String>,
}

impl Weights {
    pub async fn load(host: &Host, program: &Program) -> Result<Weights> {
        let mut weights = Weights {
            first_names: FxHashMap::default(),
            constants: FxHashMap::default(),
            views: BTreeMap::new(),
            inner: BTreeSet::new(),
        };
        let mut seen = FxHashMap::default();
        let mut small = SmallWeights::default();
        let specs = &program.exported.graph_module.signature.input_specs;
        for (done, spec) in specs.iter().enumerate() {
            host.progress(Stage::Reading, done as u64 + 1, specs.len() as u64).await;
            let InputSpec::Saved { name } = spec else { continue };
            let inner = program.inner_names(name);
            weights.inner.extend(inner.iter().map(|&name| name.clone()));
            for name in if inner.is_empty() { vec![name] } else { inner } {
                let weight = program
                    .tensors
                    .get(name)
                    .ok_or_else(|| error!(Damaged, "the file lacks the tensor {name}"))?
                    .weight();
                let weight = weight.map_err(|error| error.at(name))?;
                let first = *seen.entry(weight.identity()).or_insert(name);
                weights.first_names.insert(name.clone(), first.clone());
                if first == name {
                    weights.views.insert(name.clone(), weight.clone());
                    weights
                        .constants
                        .insert(name.clone(), small.constant(host, name, weight).await?);
                }
            }
        }
        Ok(weights)
    }

    /// Each saved tensor is a value of its own in the graph, so a change to one would not show in
    /// another.
    pub fn refuse_overlaps(&self, changed: &BTreeSet<String>) -> Result<()> {
        for (name, view) in self.views.iter().filter(|(name, _)| changed.contains(*name)) {
            ensure!(
                !self.inner.contains(name),
                Unsupported,
                "the model changes {name}, which is inside a tensor subclass"
            );
            if let Some((other, _)) =
                self.views.iter().find(|(other, own)| *other != name && own.may_overlap(view))
            {
                bail!(
                    Unsupported,
                    "the model changes {name}, which shares memory with {other}. Clone one, and \
                     export again"
                );
            }
        }
        Ok(())
    }

    pub fn first_name(&self, name: &str) -> Result<&str> {
        self.first_names
            .get(name)
            .map(String::as_str)
            .ok_or_else(|| error!(Internal, "{name} was not loaded"))
    }

    /// A constant, or else an input named `input_name` whose default it is.
    pub fn tensor(
        &self,
        program: &Program,
        name: &str,
        input_name: Option<String>,
    ) -> Result<Tensor> {
        let (constant, saved) = self
            .constants
            .get(name)
            .zip(program.tensors.get(name))
            .ok_or_else(|| error!(Internal, "{name} was not loaded"))?;
        let value = match input_name {
            Some(name) => Val::input_with_default(name, constant.clone()),
            None => Val::named_constant(constant.clone(), Some(name.into())),
        };
        Ok(saved_tensor(saved, value))
    }
}
