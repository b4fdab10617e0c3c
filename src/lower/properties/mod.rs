//! Random programs give the same values with and without optimisation, and at each opset.
//!
//! `SEEDS=100..5000 cargo test lower::properties` tries others.

mod program;
mod steps;

use std::collections::BTreeSet;
use std::ops::Range;

use self::program::Program;
use crate::api::{ReadOptions, Session};
use crate::error::Result;
use crate::exec::{Plan, Style};
use crate::graph::Graph;
use crate::host::{Host, Job, MemoryFiles};
use crate::onnx::{self, ExternalData};
use crate::opset::{OPSETS, expand_missing_operators, retarget};
use crate::optimize::{for_writing, optimize};
use crate::tensor::Tensor;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let (start, end) = text.split_once("..").expect("SEEDS is a range such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

fn finish<T: 'static>(
    work: impl AsyncFnOnce(&Host) -> Result<T> + 'static,
) -> Result<(T, MemoryFiles)> {
    let files = MemoryFiles::default();
    files.finish(Job::new(files.environment(), async move |host| work(&host).await))
}

/// The outputs of each of the program's runs, all from one plan.
fn outputs(program: &Program, is_optimised: bool) -> Result<Vec<Vec<Tensor>>> {
    let graph = program.graph.clone();
    let runs = program.runs.clone();
    let work = async move |host: &Host| {
        let mut plan = match is_optimised {
            true => Plan::new(host, optimize(host, graph).await?).await?,
            false => Plan::with(host, graph, &Style::Plain.into()).await?,
        };
        let mut outputs = Vec::new();
        for inputs in runs {
            outputs.push(plan.run(host, inputs).await?);
        }
        Ok(outputs)
    };
    Ok(finish(work)?.0)
}

/// `None` if the opset lacks something.
fn written(mut graph: Graph, opset: i64) -> Result<Option<MemoryFiles>> {
    let (converts, files) = finish(async move |host| {
        graph = expand_missing_operators(host, graph, opset).await?;
        let graph = for_writing(host, optimize(host, graph).await?).await?;
        let Ok(graph) = retarget(host, graph, opset).await? else { return Ok(false) };
        onnx::write(
            host,
            &graph,
            opset,
            ExternalData::new("unused", false)?,
            onnx::Notes::default(),
        )
        .await
        .map(|_| true)
    })?;
    Ok(converts.then_some(files))
}

fn outputs_of_file(program: &Program, files: &MemoryFiles) -> Result<Vec<Vec<Tensor>>> {
    let session = files.finish(Session::create(files.environment(), ReadOptions::default()))?.0;
    let names = program.graph.inputs.iter().map(|input| input.name.clone());
    let run = |inputs: &Vec<Tensor>| {
        Ok(files.finish(session.run(names.clone().zip(inputs.clone()).collect()))?.0)
    };
    program.runs.iter().map(run).collect()
}

/// Floats may differ by a share of their output's largest value, since a sum's error follows its
/// terms.
fn difference(
    program: &Program,
    got: Result<Vec<Vec<Tensor>>>,
    want: &[Vec<Tensor>],
) -> Option<String> {
    let got = match got {
        Ok(got) => got.concat(),
        Err(error) => return Some(error.to_string()),
    };
    assert_eq!(got.len(), want.concat().len());
    got.iter().zip(want.concat()).enumerate().find_map(|(position, (got, want))| {
        if (got.dtype(), got.dims()) != (want.dtype(), want.dims()) {
            return Some(format!("result {position} is {got:?}, not {want:?}"));
        }
        let share = if program.has_float16 { 1e-2 } else { 1e-4 };
        let largest =
            want.to_f64s().into_iter().fold(1.0, |largest, value| value.abs().max(largest));
        let allowed = if want.dtype().is_float() { share * largest } else { 0.0 };
        let is_near = |(got, want): &(f64, f64)| (got - want).abs() <= allowed;
        let (got, want) =
            got.to_f64s().into_iter().zip(want.to_f64s()).find(|pair| !is_near(pair))?;
        Some(format!("result {position} holds {got}, not {want}"))
    })
}

fn reference(program: &Program) -> Vec<Vec<Tensor>> {
    outputs(program, false).unwrap_or_else(|error| panic!("{error}\n{program}"))
}

#[test]
fn optimisation_keeps_the_values() {
    let mut faults = Vec::new();
    let mut used = BTreeSet::new();
    for program in seeds(0..1000).map(Program::new) {
        let fault = difference(&program, outputs(&program, true), &reference(&program));
        faults.extend(fault.map(|fault| format!("{fault}\n{program}")));
        used.extend(program.steps);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(used.len(), steps::STEPS.len(), "some kind of step never occurs");
}

#[test]
fn each_opset_keeps_the_values() {
    let seeds = seeds(1000..1080);
    let mut faults = Vec::new();
    let mut refused = Vec::new();
    for program in seeds.clone().map(Program::new) {
        let want = reference(&program);
        let fault = OPSETS.into_iter().find_map(|opset| {
            let Some(files) = written(program.graph.clone(), opset).transpose() else {
                refused.push(opset);
                return None;
            };
            let fault = difference(
                &program,
                files.and_then(|files| outputs_of_file(&program, &files)),
                &want,
            )?;
            Some(format!("at opset {opset}: {fault}\n{program}"))
        });
        faults.extend(fault);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for opset in OPSETS {
        let count = refused.iter().filter(|&&at| at == opset).count();
        let allowed = if opset < 11 { seeds.clone().count() / 20 } else { 0 };
        assert!(count <= allowed, "opset {opset} refuses {count} programs");
    }
}
