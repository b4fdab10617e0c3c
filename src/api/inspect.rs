//! Describes a model in the terms of its own format, and what it becomes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::opsets::{support_at, support_from};
use super::skim::needs_skipped_values;
use super::source::Source;
use super::writing::{at_opset, writable};
use super::{
    DynamicSize, Format, GraphInfo, InspectOptions, ModelInfo, OperatorUse, OtherValue,
    ReadOptions, Role, ValueInfo, WriteOptions, inputs_of, outputs_of,
};
use crate::error::{Code, Result, ensure};
use crate::graph::{Fact, Graph, MissingOperators, Site, Size, flops};
use crate::host::{Environment, Host, Job};
use crate::kernels::checkpoint;
use crate::lower::script::ControlFlow;
use crate::onnx;
use crate::opset::{OPSETS, check_opset};
use crate::optimize::optimize;
use crate::tensor::Constant;
use crate::torch::script::signature::arguments_of;
use crate::torch::{Identified, Listed, Tensors, identify};

/// Describes the model without loading its large weights.
pub fn inspect(
    environment: Environment,
    read: ReadOptions,
    options: InspectOptions,
) -> Job<ModelInfo> {
    Job::new(environment, async move |host| {
        options.opset.map(check_opset).transpose()?;
        // Folding shapes the converted graph, so that needs the values.
        host.set_skims(host.is_remote() && options.opset.is_none());
        loop {
            match description(&host, &read, &options).await {
                Err(_) if host.skims() => host.set_skims(false),
                outcome => return outcome,
            }
        }
    })
}

async fn description(
    host: &Host,
    read: &ReadOptions,
    options: &InspectOptions,
) -> Result<ModelInfo> {
    let source = match identify(host).await? {
        Identified::Checkpoint(checkpoint) => {
            let opsets =
                OPSETS.map(|opset| support_at(opset, Some(&MissingOperators::default()))).collect();
            let nothing =
                stated(host, Format::Checkpoint, checkpoint.producer(), GraphInfo::default());
            return Ok(with_weights(
                ModelInfo { opsets, ..nothing },
                checkpoint.tensors(host).await?,
            ));
        }
        file => Source::of(host, file).await?,
    };
    let mut info = describe(host, &source, read, options.shallow == Some(true))?;
    info.metadata = source.notes(host).await?.0.metadata();
    if options.shallow == Some(true) {
        return Ok(info);
    }
    let lacks_inputs = |code| {
        code == Code::InvalidInput && read.inputs.is_none() && matches!(source, Source::Script(_))
    };
    match writable(host, &source, read, None).await {
        Ok(graph) => {
            ensure!(
                !host.skims() || !needs_skipped_values(&graph),
                Undecided,
                "a value was skipped"
            );
            add_lowering(host, &mut info, optimize(host, graph).await?).await?
        }
        Err(error)
            if host.skims()
                && !lacks_inputs(error.code())
                && info.graph.missing_operators().is_empty() =>
        {
            return Err(error);
        }
        // What the file declares stands for a model that does not convert.
        Err(error)
            if matches!(error.code(), Code::Unsupported | Code::Undecided)
                || lacks_inputs(error.code()) =>
        {
            let missing = unsupported(&info.graph, error.message());
            info.opsets = OPSETS.map(|opset| support_at(opset, Some(&missing))).collect();
        }
        Err(error) => return Err(error),
    }
    if let Some(opset) =
        options.opset.filter(|&opset| info.opsets.iter().any(|at| at.opset == opset && at.converts))
        && let Ok(graph) = at_opset(
            host,
            &source,
            read,
            &WriteOptions { opset: Some(opset), ..Default::default() },
        )
        .await?
    {
        info.converted = Some(with_origins(onnx::outline(&graph, opset)?, &info.graph));
    }
    Ok(info)
}

fn describe(
    host: &Host,
    source: &Source,
    read: &ReadOptions,
    is_shallow: bool,
) -> Result<ModelInfo> {
    // A model without `forward` still tells which methods it has.
    let lacks_forward =
        matches!(source, Source::Script(script) if !script.methods()?.contains("forward"));
    let is_unchosen = is_shallow && lacks_forward && read.method.is_none();
    let graph = if is_unchosen {
        GraphInfo::default()
    } else {
        source.outline(read, ControlFlow::Nested)?
    };
    let info = match source {
        Source::Pt2(program) => {
            let mut info = stated(host, Format::Pt2, &program.producer(), graph);
            info.outputs
                .iter_mut()
                .zip(program.output_names())
                .for_each(|(output, name)| output.name = name);
            info
        }
        Source::Script(script) => {
            let methods = script.methods()?.into_iter().filter(|name| !name.starts_with("__"));
            let method = script.method(read.method()).ok();
            ModelInfo {
                methods: methods.map(str::to_owned).collect(),
                arguments: method.map(|method| arguments_of(&method)).unwrap_or_default(),
                ..stated(host, Format::TorchScript, "PyTorch", graph)
            }
        }
        Source::Onnx(model) => ModelInfo {
            opset: model.opset(),
            onnx: Some(model.declarations()),
            other_values: model.other_values(),
            external_data: model.external_files.names.iter().cloned().collect(),
            inputs: model
                .inputs()
                .filter(|input| input.1.is_some())
                .map(super::stated_value)
                .collect(),
            outputs: model
                .outputs()
                .filter(|output| output.1.is_some())
                .map(super::stated_value)
                .collect(),
            // These include the nodes of the model's functions.
            operators: OperatorUse::ranked(
                model.nodes().into_iter().map(|node| (node.operator, 1, node.is_supported)),
            ),
            ..stated(host, Format::Onnx, &model.producer(), graph)
        },
    };
    Ok(with_weights(info, source.tensors()))
}

fn with_weights(mut info: ModelInfo, tensors: Tensors) -> ModelInfo {
    let Tensors { weights, embedded } = tensors;
    let number = |size: &Size| if let Size::Fixed(size) = size { *size as f64 } else { 1.0 };
    let count = |dims: &[Size]| dims.iter().map(number).product::<f64>();
    for weight in info.other_values.iter().filter(|value| value.role == Role::Weight) {
        info.parameters += count(&weight.dims);
    }
    let mut seen = FxHashSet::default();
    for Listed { info: weight, values, .. } in &weights {
        checkpoint();
        let stored = if let Ok(Constant::Lazy(stored)) = values { Some(stored) } else { None };
        if stored.is_none_or(|stored| seen.insert(stored.identity())) {
            info.parameters += count(&weight.dims);
        }
    }
    for (listed, known) in [(weights, &mut info.weights), (embedded, &mut info.embedded_tensors)] {
        for Listed { info: own, other_type, .. } in listed {
            let Some(kind) = other_type else {
                known.push(own);
                continue;
            };
            let ValueInfo { name, dims, .. } = own;
            info.other_values.push(OtherValue { name, role: Role::Weight, kind, dims });
        }
    }
    info
}

/// What a graph tells by itself.
fn stated(host: &Host, format: Format, producer: &str, graph: GraphInfo) -> ModelInfo {
    let types: FxHashMap<&String, &ValueInfo> =
        graph.values.iter().inspect(|_| checkpoint()).map(|value| (&value.name, value)).collect();
    let known = |names: &[String]| {
        names.iter().filter_map(|name| types.get(name).copied().cloned()).collect()
    };
    ModelInfo {
        format,
        producer: producer.to_owned(),
        size: host.model_size(),
        inputs: known(&graph.inputs),
        outputs: known(&graph.outputs),
        methods: Vec::new(),
        arguments: Vec::new(),
        dynamic_sizes: Vec::new(),
        conditions: Vec::new(),
        metadata: Vec::new(),
        opset: None,
        onnx: None,
        weights: Vec::new(),
        embedded_tensors: Vec::new(),
        other_values: Vec::new(),
        parameters: 0.0,
        external_data: Vec::new(),
        operators: OperatorUse::ranked(
            graph.nodes.iter().map(|node| (node.operator.clone(), 1, node.supported)),
        ),
        flops: None,
        graph,
        converted: None,
        opsets: Vec::new(),
    }
}

async fn add_lowering(host: &Host, info: &mut ModelInfo, mut graph: Graph) -> Result<()> {
    (info.inputs, info.outputs) = (inputs_of(&graph), outputs_of(&graph));
    info.other_values.retain(|value| value.role == Role::Weight);
    info.flops = Some(flops(&graph));
    info.conditions = graph.conditions_in_words();
    let sizes = graph.body.inputs.iter().flat_map(|&input| &graph[input].shape);
    let mut seen = FxHashSet::default();
    for symbol in sizes.filter_map(|size| size.as_symbol()) {
        if seen.insert(symbol.declared_name()) {
            let name = symbol.declared_name().to_owned();
            let min = symbol.min.unwrap_or(0);
            info.dynamic_sizes.push(DynamicSize {
                name,
                min,
                max: symbol.max,
                example: symbol.hint,
            });
        }
    }
    add_inferred_types(&mut info.graph, &info.inputs, &std::mem::take(&mut graph.source_results));
    info.opsets = support_from(host, &graph, *OPSETS.start()).await?;
    Ok(())
}

/// They replace what the file states, so that dynamic sizes have the same names everywhere.
fn add_inferred_types(
    graph: &mut GraphInfo,
    inputs: &[ValueInfo],
    results: &FxHashMap<Site, Vec<Option<Fact>>>,
) {
    let shown: FxHashSet<&str> = graph.inputs.iter().map(String::as_str).collect();
    let mut inferred: Vec<ValueInfo> =
        inputs.iter().filter(|own| shown.contains(own.name.as_str())).cloned().collect();
    for node in &graph.nodes {
        let facts = node
            .sites
            .first()
            .and_then(|site| results.get(site))
            .filter(|all| all.len() == node.outputs.len());
        let outputs = node.outputs.iter().zip(facts.into_iter().flatten());
        inferred
            .extend(outputs.filter_map(|(name, fact)| Some(ValueInfo::new(name, fact.as_ref()?))));
    }
    let replaced: FxHashSet<&str> =
        inferred.iter().inspect(|_| checkpoint()).map(|value| value.name.as_str()).collect();
    graph.values.retain(|value| {
        checkpoint();
        !replaced.contains(value.name.as_str())
    });
    graph.values.append(&mut inferred);
}

fn with_origins(mut converted: GraphInfo, source: &GraphInfo) -> GraphInfo {
    let names: FxHashMap<Site, &String> =
        source.nodes.iter().filter_map(|node| Some((*node.sites.first()?, &node.name))).collect();
    for node in &mut converted.nodes {
        node.origins =
            node.sites.iter().filter_map(|site| names.get(site).copied().cloned()).collect();
    }
    converted
}

/// The operators that have no rule. If all have one, `refusal` says what it could not do.
fn unsupported(graph: &GraphInfo, refusal: &str) -> MissingOperators {
    let mut missing = graph.missing_operators();
    if missing.is_empty() {
        missing.add(refusal, "");
    }
    missing
}
