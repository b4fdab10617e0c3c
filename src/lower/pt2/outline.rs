//! Describes an exported program as its file has it, without lowering it.

use crate::graph::{
    AttributeInfo, Formula, GraphInfo, NodeInfo, Origin, Outline, Size, SubgraphInfo, ValueInfo,
    list_text, site_of,
};
use crate::lower::is_supported;
use crate::torch::ScalarType;
use crate::torch::pt2::schema::{
    Argument, Float, Graph, InputSpec, Node, Operand, OutputSpec, SymInt,
};
use crate::torch::pt2::{Program, operator_of};

pub fn origin_of(node: &Node) -> Origin {
    Origin {
        module: node.module().to_owned(),
        operator: node.operator().0,
        sites: vec![site_of(0, node)],
    }
}

/// Weights get their paths in the model, in place of the file's `p_features_0_weight`.
pub fn outline(program: &Program) -> GraphInfo {
    let module = &program.exported.graph_module;
    let mut outline = Outline::default();
    outline.open();
    for (spec, input) in module.signature.input_specs.iter().zip(&module.graph.inputs) {
        for name in names(input) {
            let path =
                if let InputSpec::Saved { name } = spec { Some(name.as_str()) } else { None };
            let shown = outline.define(name, path.unwrap_or(name), recorded(&module.graph, name));
            match spec {
                InputSpec::Saved { .. } => outline.graph.weights.push(shown),
                InputSpec::UserInput(_) => outline.graph.inputs.push(shown),
                _ => {}
            }
        }
    }
    add_nodes(&mut outline, &module.graph);
    let outputs = module.signature.output_specs.iter().zip(&module.graph.outputs);
    let outputs = outputs.filter(|(spec, _)| matches!(spec, OutputSpec::UserOutput(_)));
    outline.graph.outputs =
        outputs.flat_map(|(_, output)| names(output)).map(|name| outline.value(name)).collect();
    outline.graph
}

fn names(argument: &Argument) -> impl Iterator<Item = &str> {
    argument.names().into_iter().flatten()
}

/// The file passes subgraphs by position.
fn subgraph_labels(operator: &str) -> &'static [&'static str] {
    match operator {
        "higher_order::cond" => &["then", "else"],
        "higher_order::while_loop" => &["condition", "body"],
        _ => &[],
    }
}

fn add_nodes(outline: &mut Outline, graph: &Graph) {
    for node in &graph.nodes {
        crate::kernels::checkpoint();
        let origin = origin_of(node);
        let first_output = node.outputs.iter().flat_map(names).next();
        let (operator, overload) =
            operator_of(node.functionalized_target().unwrap_or(&node.target));
        let mut info = NodeInfo {
            supported: is_supported(&operator, overload),
            ..outline.node(first_output.unwrap_or_default(), &operator, &origin)
        };
        let operands = node.inputs.iter().flat_map(|input| input.arg.names());
        let operands: Vec<Option<String>> =
            operands.map(|name| name.map(|name| outline.value(name))).collect();
        info.inputs.extend(operands.iter().flatten().cloned());
        let mut labels = subgraph_labels(&operator).iter();
        for input in &node.inputs {
            info.attributes.extend(
                text_of(&input.arg).map(|value| AttributeInfo { name: input.name.clone(), value }),
            );
            if let Argument::AsGraph { graph } = &input.arg {
                let first = outline.open();
                // Every higher-order operator hands its last operands on, in order.
                for (own, given) in graph.inputs.iter().rev().zip(operands.iter().rev()) {
                    names(own)
                        .zip(given)
                        .for_each(|(name, given)| outline.alias(name, given.clone()));
                }
                add_nodes(outline, graph);
                let outputs = graph.outputs.iter().flat_map(names).map(|name| outline.value(name));
                let subgraph = SubgraphInfo::new(
                    labels.next().unwrap_or(&"body"),
                    Vec::new(),
                    outputs.collect(),
                );
                outline.nest(&mut info, first..outline.graph.nodes.len(), subgraph);
                outline.close();
            }
        }
        let outputs = node.outputs.iter().flat_map(names);
        info.outputs =
            outputs.map(|name| outline.define(name, name, recorded(graph, name))).collect();
        outline.graph.nodes.push(info);
    }
}

fn recorded(graph: &Graph, name: &str) -> Option<ValueInfo> {
    let meta = graph.tensor_values.get(name)?;
    let size = |size: &SymInt| match size {
        SymInt::AsInt(size) => Size::Fixed(*size),
        SymInt::AsExpr { expr_str, .. } => match Formula::parse(expr_str) {
            Some(Formula::Symbol(name)) => Size::Named(name.to_owned()),
            _ => Size::Named("?".to_owned()),
        },
    };
    Some(ScalarType::from_pt2(meta.dtype).ok()?.describe(name, &mut meta.sizes.iter().map(size)))
}

/// `None` for tensors and subgraphs, which are no attributes.
fn text_of(argument: &Argument) -> Option<String> {
    let float = |value: &Float| format!("{:?}", value.0);
    let flag = |flag: &bool| if *flag { "True" } else { "False" }.to_owned();
    let ints = |values: &Vec<i64>| list_text(&mut values.iter().map(i64::to_string));
    let floats = |values: &Vec<Float>| list_text(&mut values.iter().map(float));
    let operand = |operand: &Operand| match operand {
        Operand::AsInt(value) => value.to_string(),
        Operand::AsFloat(value) => float(value),
        Operand::AsBool(value) => flag(value),
        other => other.name().unwrap_or("None").to_owned(),
    };
    let named =
        |code: i64, names: &[&str]| names.get(code as usize).copied().unwrap_or("?").to_owned();
    Some(match argument {
        Argument::AsNone(_) => "None".to_owned(),
        Argument::AsInt(value) => value.to_string(),
        Argument::AsInts(values) => ints(values),
        Argument::AsIntLists(lists) => list_text(&mut lists.iter().map(ints)),
        Argument::AsFloat(value) => float(value),
        Argument::AsFloats(values) => floats(values),
        Argument::AsFloatLists(lists) => list_text(&mut lists.iter().map(floats)),
        Argument::AsBool(value) => flag(value),
        Argument::AsBools(values) => list_text(&mut values.iter().map(flag)),
        Argument::AsString(text) => text.clone(),
        Argument::AsStrings(texts) => list_text(&mut texts.iter().cloned()),
        Argument::AsOperand(value) => operand(value),
        Argument::AsOperands(values) => list_text(&mut values.iter().map(operand)),
        Argument::AsScalarType(code) => {
            ScalarType::from_pt2(*code).map_or(code.to_string(), |own| own.to_string())
        }
        Argument::AsMemoryFormat(code) => named(
            *code,
            &["?", "contiguous_format", "channels_last", "channels_last_3d", "preserve_format"],
        ),
        Argument::AsLayout(code) => {
            named(*code, &["?", "coo", "csr", "csc", "bsr", "bsc", "mkldnn", "strided"])
        }
        Argument::AsComplex { real, imag } => format!("{}{:+?}j", float(real), imag.0),
        _ => return None,
    })
}
