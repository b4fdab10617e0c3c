//! A model's file, in any format that we read.

use super::ReadOptions;
use crate::error::{Result, ensure};
use crate::graph::{Cut, Graph, GraphInfo};
use crate::host::Host;
use crate::lower::script::ControlFlow;
use crate::tensor::{Constant, total_bytes};
use crate::torch::pt2::Program;
use crate::torch::script::{Datum, Script};
use crate::torch::{Identified, Listed, SavedTensor, Tensors, identify};
use crate::{lower, onnx};

/// Weights may be deflated, and may be views that repeat or share bytes. Together they may take
/// this much, and `MAX_EXPANSION` times the size of the file.
const FREE_WEIGHT_BYTES: u64 = 1 << 30;
const MAX_EXPANSION: u64 = 2000;

pub fn check_expansion(host: &Host, weights: &mut dyn Iterator<Item = &Constant>) -> Result<()> {
    let mut own =
        weights.filter(|weight| matches!(weight, Constant::Lazy(weight) if !weight.is_external()));
    let weight_bytes = total_bytes(&mut own);
    ensure!(
        weight_bytes.saturating_sub(FREE_WEIGHT_BYTES) / MAX_EXPANSION <= host.model_size(),
        Limit,
        "the weights expand to {} MB, over {MAX_EXPANSION} times the file. Expand them in the \
         model's forward instead",
        weight_bytes >> 20
    );
    Ok(())
}

pub enum Source {
    Pt2(Box<Program>),
    Script(Box<Script>),
    Onnx(Box<onnx::Model>),
}

impl Source {
    pub async fn open(host: &Host, options: &ReadOptions) -> Result<Source> {
        let mut source = Source::of(host, identify(host).await?).await?;
        if matches!(source, Source::Onnx(_))
            && let cuts @ [_, ..] = &source.cuts(options)?[..]
            && let Source::Onnx(model) = &mut source
        {
            model.cut(cuts);
        }
        Ok(source)
    }

    pub async fn of(host: &Host, file: Identified) -> Result<Source> {
        Ok(match file {
            Identified::Checkpoint(checkpoint) => return Err(checkpoint.refusal(host).await),
            Identified::Pt2(program) => Source::Pt2(program),
            Identified::Script(script) => Source::Script(script),
            Identified::Other => Source::Onnx(Box::new(onnx::Model::read(host).await?)),
        })
    }

    /// The model as its rules or its nodes give it.
    pub async fn lowered(&self, host: &Host, options: &ReadOptions) -> Result<Graph> {
        let method = options.method();
        ensure!(
            method == "forward" || matches!(self, Source::Script(_)),
            InvalidInput,
            "the file holds only the method forward, and not {method}. Leave the option method out"
        );
        let inputs = options.inputs.as_deref();
        let assumes_finite = options.assume_finite == Some(true);
        let lowering = || Ok(lower::Options { inputs, cuts: self.cuts(options)?, assumes_finite });
        let mut graph = match self {
            Source::Pt2(program) => lower::pt2::lower(host, program, &lowering()?).await?,
            Source::Script(script) => {
                lower::script::lower(host, script, method, &lowering()?).await?
            }
            Source::Onnx(model) => {
                Graph { assumes_finite, ..model.to_graph(host, inputs, &[]).await? }
            }
        };
        if options.guards == Some(false) {
            graph.conditions.clear();
            graph.remove_assertions();
        }
        graph.settle_conditions()?;
        graph.refuse_broken_assertions()?;
        Ok(graph)
    }

    /// The graph as the file has it.
    pub fn outline(&self, options: &ReadOptions, control_flow: ControlFlow) -> Result<GraphInfo> {
        Ok(match self {
            Source::Pt2(program) => lower::pt2::outline(program),
            Source::Script(script) => {
                lower::script::outline(script, &*script.method(options.method())?, control_flow)
            }
            Source::Onnx(model) => model.outline(),
        })
    }

    fn cuts(&self, options: &ReadOptions) -> Result<Vec<Cut>> {
        let Some(names) = options.cut_at.as_ref().filter(|names| !names.is_empty()) else {
            return Ok(Vec::new());
        };
        // Lowering may decide a branch of TorchScript, and can then end inside it.
        let outline = self.outline(options, ControlFlow::Flat)?;
        let output_names =
            if let Source::Pt2(program) = self { program.output_names() } else { Vec::new() };
        let mut cuts = Vec::new();
        for name in names {
            let output = output_names.iter().zip(&outline.outputs).find(|output| output.0 == name);
            let found = match output {
                Some((_, value)) => outline.cuts_at_value(value)?,
                None => outline.cuts_at(name)?,
            };
            cuts.extend(found.into_iter().map(|cut| Cut { name: name.clone(), ..cut }));
        }
        Ok(cuts)
    }

    /// Gives the notes of an ONNX file, or a PyTorch file's extra files as metadata. The list has
    /// the files that are left out, since ONNX's metadata is text.
    pub async fn notes(&self, host: &Host) -> Result<(onnx::Notes, Vec<String>)> {
        let archive = match self {
            Source::Onnx(model) => return Ok((model.notes(), Vec::new())),
            Source::Pt2(program) => &program.archive,
            Source::Script(script) => &script.archive,
        };
        let mut notes = onnx::Notes::default();
        let mut binary = Vec::new();
        for (name, content) in archive.extra_files(host).await? {
            if str::from_utf8(&content).is_ok() {
                notes.set(&name, &content)
            } else {
                binary.push(name)
            }
        }
        Ok((notes, binary))
    }

    pub fn into_onnx(self) -> Option<Box<onnx::Model>> {
        if let Source::Onnx(model) = self { Some(model) } else { None }
    }

    /// Gives the inputs that this concerns.
    pub fn set_defaults(&mut self, defaults: onnx::Defaults) -> Vec<String> {
        let Source::Onnx(model) = self else { return Vec::new() };
        model.defaults = defaults;
        model.inputs_with_defaults().into_iter().collect()
    }

    pub fn tensors(&self) -> Tensors {
        let embedded =
            if let Source::Onnx(model) = self { model.embedded_tensors() } else { Vec::new() };
        Tensors::new(self.weights(), embedded)
    }

    pub fn weights(&self) -> Vec<Listed> {
        let saved = |name: &str, tensor: &SavedTensor| {
            Listed::new(tensor.describe(name), tensor.constant())
        };
        match self {
            Source::Pt2(program) => {
                program.tensors.iter().map(|(name, tensor)| saved(name, tensor)).collect()
            }
            Source::Script(script) => {
                let weight = |(id, path): (usize, String)| match &script.data[id] {
                    Datum::Tensor(tensor) => Some(saved(&path, tensor)),
                    _ => None,
                };
                script.paths().into_iter().filter_map(weight).collect()
            }
            Source::Onnx(model) => {
                model.weights().map(|(name, own)| Listed::of(name, own.clone())).collect()
            }
        }
    }

    /// The tensors that the model was exported with, where the file has them.
    pub async fn example_inputs(&self, host: &Host) -> Result<Vec<SavedTensor>> {
        match self {
            Source::Pt2(program) => program.example_inputs(host).await,
            // A trace keeps the shapes of its inputs, but not their values.
            Source::Script(_) | Source::Onnx(_) => Ok(Vec::new()),
        }
    }
}
