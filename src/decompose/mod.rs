//! The one definition of each large operator, by simpler ones.
//!
//! It is what a file holds where its opset lacks the operator, what runs where no kernel takes the
//! node, and what each kernel is tested against. Inference has checked the inputs already.

mod attention;
mod blocks;
mod classical;
mod norm;
mod quantized;

pub use self::attention::{in_heads, masked_scores};
use crate::build::{Builder, Val, emit_many, fail, rewrite};
use crate::error::{Result, bail, error};
use crate::graph::{Dim, Family, Graph, Input, LargeOp, Node, Op, Operator, attrs};
use crate::host::Host;
use crate::ops;
use crate::tensor::Tensor;

/// The inputs of a node.
#[derive(Clone, Copy)]
struct Inputs<'a>(&'a [Option<Val>]);

impl Inputs<'_> {
    fn optional(self, position: usize) -> Option<Val> {
        self.0.get(position).copied().flatten()
    }

    fn required(self, position: usize) -> Val {
        self.optional(position).unwrap_or(Val::PLACEHOLDER)
    }
}

/// The value in the type that arithmetic should use.
pub fn wide(x: Val) -> Val {
    x.cast(x.dtype().widened())
}

/// Adds the parts of a large operator to the current builder, and gives all of its outputs. No part
/// is a large operator.
pub fn decompose(op: &LargeOp, inputs: &[Option<Val>]) -> Result<Vec<Val>> {
    let inputs = Inputs(inputs);
    let x = inputs.required(0);
    Ok(vec![match op {
        LargeOp::Attention(attributes) => return attention::attention(attributes, inputs),
        LargeOp::AppendToCache => attention::append_to_cache(inputs),
        LargeOp::RotaryEmbedding(rotary) => attention::rotary_embedding(rotary, inputs),
        LargeOp::RMSNormalization(attributes) => norm::rms(attributes, x, inputs.required(1)),
        LargeOp::Forest(forest) => classical::forest(forest, inputs),
        LargeOp::TfIdfVectorizer(vocabulary) => classical::count_strings(vocabulary, x),
        LargeOp::ReduceL2(reduce) => {
            let operands = [Some(wide(x).square()), inputs.optional(1)];
            let sums = emit_many(Op::ReduceSum, attrs!(keepdims = reduce.keepdims), &operands, 1);
            sums[0].sqrt().cast(x.dtype())
        }
        LargeOp::LRN(lrn) => norm::local_response(lrn, x),
        LargeOp::Swish(swish) => {
            (wide(x) * (wide(x) * f64::from(swish.alpha)).sigmoid()).cast(x.dtype())
        }
        LargeOp::DepthToSpace(attributes) => blocks::depth_to_space(attributes, x),
        LargeOp::SpaceToDepth(attributes) => blocks::space_to_depth(attributes, x),
        LargeOp::Col2Im(window) => blocks::col2im(window, inputs)?,
        LargeOp::QuantizeLinear(quantize) => quantized::quantize(quantize, inputs)?,
        LargeOp::DequantizeLinear(quantization) => quantized::dequantize(quantization, inputs)?,
        LargeOp::DynamicQuantizeLinear => return Ok(quantized::dynamic_quantize(x)),
        // It marks weights, and lets a product with them round its left operand to 8 bits.
        LargeOp::ForInt8Activations => x,
        LargeOp::MatMulInteger => quantized::matmul_integer(inputs),
        LargeOp::QLinearMatMul => quantized::qlinear_matmul(inputs),
        LargeOp::ConvInteger(conv) => quantized::conv_integer(conv, inputs),
        LargeOp::QLinearConv(conv) => quantized::qlinear_conv(conv, inputs),
    }])
}

/// As `decompose`, for a node of a graph that is being rewritten. The builder keeps any error.
pub fn decompose_node(node: &Node) -> Vec<Val> {
    let inputs: Vec<Option<Val>> = node.inputs.iter().map(|input| input.map(Val::from)).collect();
    let results = match &*node.operator {
        Operator::Large(op) => decompose(op, &inputs),
        _ => Err(error!(Internal, "{:?} has no parts", node.op)),
    };
    results.unwrap_or_else(|error| vec![fail(error); node.outputs.len()])
}

/// Replaces each large operator by its parts, unless `keeps` it.
pub async fn expand(host: &Host, graph: Graph, keeps: &dyn Fn(&Node) -> bool) -> Result<Graph> {
    let is_large = |node: &Node| node.op.family() == Family::Large;
    if !graph.has_node(is_large) {
        return Ok(graph);
    }
    let mut rule = |node: &Node| Ok((is_large(node) && !keeps(node)).then(|| decompose_node(node)));
    rewrite(host, graph, &mut rule).await
}

/// As `ops::evaluate`, but it also computes the large operators, through their parts.
pub fn evaluate(
    operator: &Operator,
    inputs: &[Option<&Tensor>],
    output_count: usize,
) -> Result<Vec<Tensor>> {
    let Operator::Large(op) = operator else {
        return ops::evaluate(operator, inputs, output_count);
    };
    ops::infer_outputs(operator, inputs, output_count)?;
    let declare = |tensor: &Tensor| {
        let input = Input { name: String::new(), default: None };
        Val::input(input, tensor.dtype(), Dim::list(tensor.dims()))
    };
    let mut builder = Builder::default();
    let results = builder.enter(|| {
        decompose(op, &inputs.iter().map(|input| input.map(declare)).collect::<Vec<_>>())
    })?;
    let outputs = results.into_iter().take(output_count).map(|result| (String::new(), result));
    let mut graph = builder.finish(outputs.collect());
    graph.remove_dead_nodes();
    interpret(&graph, inputs.iter().flatten().map(|&tensor| tensor.clone()).collect())
}

/// Computes a graph that has no subgraphs a node at a time. Its constants must be in memory.
pub fn interpret(graph: &Graph, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
    let mut values: Vec<_> =
        graph.values.iter().map(|value| value.fact.tensor().cloned()).collect();
    for (input, tensor) in graph.body.inputs.iter().zip(inputs) {
        values[input.index()] = Some(tensor);
    }
    let mut uses_left = graph.use_counts();
    for node in &graph.body.nodes {
        let inputs: Vec<_> = node.inputs.iter().map(|x| values[(*x)?.index()].as_ref()).collect();
        let results = evaluate(&node.operator, &inputs, node.outputs.len())?;
        for input in node.inputs.iter().flatten() {
            uses_left[input.index()] -= 1;
            values[input.index()].take_if(|_| uses_left[input.index()] == 0);
        }
        for (output, tensor) in node.outputs.iter().zip(results) {
            values[output.index()] = Some(tensor);
        }
    }
    let output = |value: &crate::graph::ValueId| match &values[value.index()] {
        Some(tensor) => Ok(tensor.clone()),
        None => bail!(Internal, "an output was not computed"),
    };
    graph.body.outputs.iter().map(output).collect()
}
