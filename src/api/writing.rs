//! Turns a source into the graph that a conversion writes.

use super::opsets::explain;
use super::source::{Source, check_expansion};
use super::{ReadOptions, Savings, WriteOptions};
use crate::error::{Result, ensure};
use crate::graph::{Graph, MissingOperators, Names, list_text};
use crate::host::Host;
use crate::onnx::Defaults;
use crate::opset::{Excluded, expand_missing_operators, retarget};
use crate::optimize::{Precision, for_writing, optimize, shrink, to_float16, to_float32};

/// A file that has more weights than this, and lists them all as inputs, does so by its exporter's
/// habit.
const MAX_MEANT_DEFAULTS: usize = 8;

/// The graph at the opset that is asked for, or else an error that says what would work.
pub async fn graph_to_write(
    host: &Host,
    source: &mut Source,
    read: &ReadOptions,
    write: &WriteOptions,
) -> Result<(Graph, Option<Savings>)> {
    let opset = write.checked_opset()?;
    let excluded = Excluded::new(write.exclude.as_deref().unwrap_or_default())?;
    let mut graph = with_defaults_settled(host, source, read, write).await?;
    graph = excluded.remove_from(host, graph, opset).await?;
    let mut savings = None;
    if let Some(kind) = write.weights {
        savings = Some(shrink(host, &mut graph, kind, opset).await?);
        graph = excluded.remove_from(host, graph, opset).await?;
    }
    excluded.check(&graph, opset)?;
    rename(&mut graph, write)?;
    if graph.conditions.iter().any(|condition| !condition.is_range) {
        graph.warnings.push(format!(
            "the graph holds only for some sizes: {}. lowtorch's sessions check that. Other \
             runtimes will not, and may give wrong results at other sizes",
            list_text(&mut graph.conditions_in_words().into_iter())
        ));
    }
    Ok((graph, savings))
}

/// Inputs that have initializers stay inputs where that costs nothing.
async fn with_defaults_settled(
    host: &Host,
    source: &mut Source,
    read: &ReadOptions,
    write: &WriteOptions,
) -> Result<Graph> {
    let with_defaults = source.set_defaults(Defaults::Optional);
    let lists_all =
        with_defaults.len() > MAX_MEANT_DEFAULTS && with_defaults.len() == source.weights().len();
    if !with_defaults.is_empty()
        && !lists_all
        && write.weights.is_none()
        && write.precision.is_none()
        && let Ok(Ok(graph)) = at_opset(host, source, read, write).await
    {
        return Ok(graph);
    }
    // Constants fold and shrink, and may be the axes and sizes that an operator has to know.
    source.set_defaults(Defaults::Constants);
    let mut graph = match at_opset(host, source, read, write).await? {
        Ok(graph) => graph,
        Err(missing) => return Err(explain(host, source, read, write, missing).await?),
    };
    if !with_defaults.is_empty() {
        let names = list_text(&mut with_defaults.into_iter());
        graph.warnings.push(format!(
            "inputs that have initializers became constants, and cannot be fed: {names}"
        ));
    }
    Ok(graph)
}

/// The model as a file can hold it, at no opset in particular.
pub async fn writable(
    host: &Host,
    source: &Source,
    read: &ReadOptions,
    precision: Option<Precision>,
) -> Result<Graph> {
    let mut graph = source.lowered(host, read).await?;
    if graph.body.asserts() {
        graph.remove_assertions();
        graph.warnings.push(
            "the model asserts things of its data or its sizes, which an ONNX file cannot. Only a \
             session of the PyTorch file checks them"
                .to_owned(),
        );
    }
    match precision {
        Some(precision) => to_float32(host, graph, precision).await,
        None => Ok(graph),
    }
}

/// The inner error tells what the opset lacks.
pub async fn at_opset(
    host: &Host,
    source: &Source,
    read: &ReadOptions,
    write: &WriteOptions,
) -> Result<Result<Graph, MissingOperators>> {
    let opset = write.checked_opset()?;
    let mut graph = writable(host, source, read, write.precision).await?;
    let mut weights = graph.values.iter().filter_map(|value| value.fact.constant.as_ref());
    check_expansion(host, &mut weights)?;
    graph = expand_missing_operators(host, graph, opset).await?;
    graph = optimize(host, graph).await?;
    if write.precision == Some(Precision::Float16) {
        graph = to_float16(host, graph).await?;
    }
    retarget(host, for_writing(host, graph).await?, opset).await
}

/// A list may be shorter than the inputs or the outputs, as for `torch.onnx.export`.
fn rename(graph: &mut Graph, write: &WriteOptions) -> Result<()> {
    let [new_inputs, new_outputs] =
        [&write.input_names, &write.output_names].map(|names| names.as_deref().unwrap_or_default());
    if new_inputs.is_empty() && new_outputs.is_empty() {
        return Ok(());
    }
    let required = graph.inputs.iter_mut().filter(|input| input.default.is_none());
    let inputs: Vec<&mut String> = required.map(|input| &mut input.name).collect();
    let outputs: Vec<&mut String> = graph.output_names.iter_mut().collect();
    for (kind, old, new) in [("input", inputs, new_inputs), ("output", outputs, new_outputs)] {
        ensure!(
            new.len() <= old.len(),
            InvalidInput,
            "{kind}Names has {} names, but the model has the {kind}s {old:?}. Give one for each, in order",
            new.len()
        );
        old.into_iter().zip(new).for_each(|(old, new)| old.clone_from(new));
    }
    let mut names = Names::default();
    for name in graph.inputs.iter().map(|input| &input.name).chain(&graph.output_names) {
        ensure!(
            names.unique(name) == *name,
            InvalidInput,
            "the name {name:?} is empty or used twice. Give each input and output a name of its own"
        );
    }
    Ok(())
}
