//! Describes a model in the terms of its own format.

use super::opsets::{support_at, support_from};
use super::source::Source;
use super::{Format, GraphInfo, ModelInfo, NodeInfo, OperatorUse, ReadOptions, ValueInfo};
use crate::error::{Code, Result};
use crate::graph::{Fact, MissingOperators, Size};
use crate::host::{Environment, Host, Job};
use crate::opset::OPSETS;
use crate::torch::pt2::schema::{Argument, InputSpec, OutputSpec, SymInt};
use crate::torch::pt2::{Formula, Program};
use crate::torch::script::{Datum, Script};
use crate::torch::{Checkpoint, Identified, ScalarType, identify};
use crate::{lower, onnx};

/// Describes the model without loading its large weights.
pub fn inspect(environment: Environment, read: ReadOptions) -> Job<ModelInfo> {
    Job::new(environment, async move |host| {
        let source = match identify(&host).await? {
            Identified::Checkpoint(checkpoint) => return describe_checkpoint(&host, &checkpoint).await,
            file => Source::of(&host, file).await?,
        };
        let mut info = match &source {
            Source::Pt2(program) => describe_program(program),
            Source::Script(script) => describe_script(script, read.method())?,
            Source::Onnx(model) => describe_onnx(model),
        };
        let lacks_inputs =
            |code| code == Code::InvalidInput && read.inputs.is_none() && matches!(source, Source::Script(_));
        match source.graph(&host, &read, None).await {
            Ok(graph) => {
                (info.inputs, info.outputs) = (ValueInfo::inputs_of(&graph), ValueInfo::outputs_of(&graph));
                info.opsets = support_from(&host, &graph, *OPSETS.start()).await?;
            }
            // What the file declares stands for a model that does not convert.
            Err(error) if matches!(error.code(), Code::Unsupported | Code::Undecided) || lacks_inputs(error.code()) => {
                let missing = unsupported(&info, error.message());
                info.opsets = OPSETS.map(|opset| support_at(opset, Some(&missing))).collect();
            }
            Err(error) => return Err(error),
        }
        Ok(info)
    })
}

/// The operators that have no rule. If all have one, `refusal` says what it could not do.
fn unsupported(info: &ModelInfo, refusal: &str) -> MissingOperators {
    let mut missing = MissingOperators::default();
    let lacking: Vec<&String> = info.operators.iter().filter(|used| !used.supported).map(|used| &used.name).collect();
    for node in info.graph.nodes.iter().filter(|node| lacking.contains(&&node.operator)) {
        missing.add(&node.operator, &node.module);
    }
    if missing.is_empty() {
        missing.add(refusal, "");
    }
    missing
}

async fn describe_checkpoint(host: &Host, checkpoint: &Checkpoint) -> Result<ModelInfo> {
    let tensors = checkpoint.tensors(host).await?.into_iter();
    let weights = tensors.map(|(name, dtype, sizes)| tensor_info(&name, dtype, sizes.into_iter().map(Size::Fixed)));
    Ok(ModelInfo {
        format: Format::Checkpoint,
        producer: checkpoint.producer().to_owned(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        weights: weights.collect(),
        operators: Vec::new(),
        graph: GraphInfo { nodes: Vec::new() },
        opsets: OPSETS.map(|opset| support_at(opset, Some(&MissingOperators::default()))).collect(),
    })
}

fn describe_onnx(model: &onnx::Model) -> ModelInfo {
    let inputs = model.inputs().filter(|input| input.1.is_some()).map(ValueInfo::stated).collect();
    let outputs = model.outputs().filter(|output| output.1.is_some()).map(ValueInfo::stated).collect();
    let views = model.nodes();
    let operators = OperatorUse::ranked(views.iter().map(|node| (node.operator.clone(), 1, node.is_supported)));
    let nodes = views.into_iter().map(|node| NodeInfo {
        name: node.name.to_owned(),
        operator: node.operator,
        module: node.origin.module,
        inputs: node.inputs.to_vec(),
        outputs: node.outputs.to_vec(),
    });
    ModelInfo {
        format: Format::Onnx,
        producer: model.producer(),
        inputs,
        outputs,
        weights: model
            .weights()
            .map(|(name, weight)| ValueInfo::new(name, &Fact::of_constant(weight.clone())))
            .collect(),
        operators,
        graph: GraphInfo { nodes: nodes.collect() },
        opsets: Vec::new(),
    }
}

/// A complex tensor has a last axis of 2.
fn tensor_info(name: &str, scalar_type: ScalarType, sizes: impl Iterator<Item = Size>) -> ValueInfo {
    let dims = sizes.chain(scalar_type.complex.then_some(Size::Fixed(2))).collect();
    ValueInfo { name: name.to_owned(), dtype: scalar_type.dtype, dims }
}

fn describe_script(script: &Script, method: &str) -> crate::error::Result<ModelInfo> {
    let calls = lower::script::outline(script, &*script.method(method)?);
    let operators = OperatorUse::ranked(calls.iter().map(|call| (call.origin.operator.clone(), 1, call.is_supported)));
    let nodes = calls.into_iter().map(|call| NodeInfo {
        name: call.output.clone(),
        operator: call.origin.operator,
        module: call.origin.module,
        inputs: call.inputs,
        outputs: vec![call.output],
    });
    let weight = |(id, path): (usize, String)| match &script.data[id] {
        Datum::Tensor(saved) => {
            Some(tensor_info(&path, saved.scalar_type, saved.sizes.iter().copied().map(Size::Fixed)))
        }
        _ => None,
    };
    Ok(ModelInfo {
        format: Format::TorchScript,
        producer: "PyTorch".to_owned(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        weights: script.paths().into_iter().filter_map(weight).collect(),
        operators,
        graph: GraphInfo { nodes: nodes.collect() },
        opsets: Vec::new(),
    })
}

fn describe_program(program: &Program) -> ModelInfo {
    let module = &program.exported.graph_module;
    let recorded = |argument: &Argument, name: Option<&String>| {
        let key = argument.names().pop()??;
        let meta = module.graph.tensor_values.get(key)?;
        let size = |size: &SymInt| match size {
            SymInt::AsInt(size) => Size::Fixed(*size),
            SymInt::AsExpr { expr_str, .. } => match Formula::parse(expr_str) {
                Some(Formula::Symbol(name)) => Size::Named(name.to_owned()),
                _ => Size::Named("?".to_owned()),
            },
        };
        Some(tensor_info(
            name.map_or(key, String::as_str),
            ScalarType::from_pt2(meta.dtype).ok()?,
            meta.sizes.iter().map(size),
        ))
    };
    let inputs = module.signature.input_specs.iter().zip(&module.graph.inputs);
    let outputs = module.signature.output_specs.iter().zip(&module.graph.outputs);
    let outputs = outputs.filter(|(spec, _)| matches!(spec, OutputSpec::UserOutput(_))).map(|(_, output)| output);
    let output_names = program.output_names();
    let (mut nodes, mut uses) = (Vec::new(), Vec::new());
    module.graph.for_each_node(&mut |node| {
        let (operator, overload) = node.operator();
        let names = |argument: &Argument| argument.names().into_iter().flatten().map(str::to_owned).collect::<Vec<_>>();
        let outputs: Vec<String> = node.outputs.iter().flat_map(names).collect();
        uses.push((operator.clone(), 1, lower::is_supported(&operator, overload)));
        nodes.push(NodeInfo {
            name: outputs.first().cloned().unwrap_or_else(|| format!("node_{}", nodes.len())),
            operator,
            module: node.module().to_owned(),
            inputs: node.inputs.iter().flat_map(|input| names(&input.arg)).collect(),
            outputs,
        });
    });
    let weights = program
        .tensors
        .iter()
        .map(|(name, saved)| tensor_info(name, saved.scalar_type, saved.sizes.iter().copied().map(Size::Fixed)));
    ModelInfo {
        format: Format::Pt2,
        producer: program.producer(),
        inputs: inputs
            .filter(|(spec, _)| matches!(spec, InputSpec::UserInput(_)))
            .filter_map(|(_, input)| recorded(input, None))
            .collect(),
        outputs: outputs
            .enumerate()
            .filter_map(|(position, output)| recorded(output, output_names.get(position)))
            .collect(),
        weights: weights.collect(),
        operators: OperatorUse::ranked(uses),
        graph: GraphInfo { nodes },
        opsets: Vec::new(),
    }
}
