//! Puts PyTorch's layers into the forms that other runtimes and tools know best.

use rustc_hash::FxHashMap;

use super::opencv;
use crate::build::{Val, assumes_finite, emit, emit_many, rewrite};
use crate::error::Result;
use crate::graph::{Dim, Graph, Node, Op, ValueId, attrs};
use crate::host::Host;
use crate::tensor::{Constant, DType};

/// A weight is read once for each 64 MB that are transposed, which beyond this takes too long.
const MAX_WEIGHT_BYTES: u64 = 1 << 30;

pub async fn respell(host: &Host, graph: Graph) -> Result<Graph> {
    // The shape in which a value is read next. A linear layer leaves that open.
    let mut read_as = FxHashMap::default();
    graph.body.for_each_node(&mut |node| {
        let shape = match node.op {
            Op::Reshape => graph[node.outputs[0]].shape.clone(),
            Op::Gemm => Vec::new(),
            _ => return,
        };
        read_as.extend(node.input(0).map(|input| (input, shape)));
    });
    let mut graph = rewrite(host, graph, &mut |node| {
        let result = match node.op {
            _ if !node.origin.is_from_pytorch() => None,
            Op::Gemm => read_as.get(&node.outputs[0]).and_then(|shape| linear(node, shape)),
            Op::Transpose if keeps_order(node) => joined_reshapes(node),
            Op::Sqrt => length(node),
            Op::Slice => joined_slices(node),
            // Adding zeros only takes the sign from a zero.
            Op::Add if assumes_finite() => without_neutral(node, 0.0),
            Op::Mul => without_neutral(node, 1.0),
            op if op.is_reshape() => joined_reshapes(node),
            _ => opencv::form(node),
        };
        Ok(result.map(|result| vec![result]))
    })
    .await?;
    graph.remove_dead_nodes();
    Ok(graph)
}

/// A Gemm between reshapes as MatMul and Add, which is what quantisers look for.
fn linear(node: &Node, read_as: &[Dim]) -> Option<Val> {
    let [rows, weight, bias] = [0, 1, 2].map(|position| node.input(position).map(Val::from));
    let (rows, weight) = rows.zip(weight)?;
    let is_plain = ["alpha", "beta"].iter().all(|name| node.attrs.float(name) == 1.0)
        && !node.attrs.flag("transA")
        && bias.is_none_or(|bias| bias.rank() < 2);
    let stored =
        weight.as_constant().filter(|own| is_plain && own.byte_size() <= MAX_WEIGHT_BYTES)?;
    let source = rows.input_of(Op::Reshape).unwrap_or(rows).shape();
    let outer = [&source[..], read_as].into_iter().find_map(|shape| {
        let mut prefixes = (2..shape.len()).rev().map(|rank| &shape[..rank]);
        prefixes.find(|outer| Dim::product(outer) == rows.size(0))
    })?;
    let matrix = match stored {
        _ if !node.attrs.flag("transB") => weight,
        // The builder would fold this too, but lose its name.
        Constant::Loaded(own) => {
            Val::named_constant(Constant::Loaded(own.permuted(&[1, 0]).ok()?), weight.name())
        }
        Constant::Lazy(_) => weight.transposed(),
    };
    let product = rows.reshape(&[outer, &[rows.size(1)]].concat()).matmul(matrix);
    let bias = bias.filter(|bias| !assumes_finite() || bias.uniform_value() != Some(0.0));
    Some(bias.map_or(product, |bias| product + bias).reshape(&Val::from(node.outputs[0]).shape()))
}

/// Whether a Transpose moves only axes of one element, which makes it a reshape.
fn keeps_order(node: &Node) -> bool {
    let order = node.attrs.ints("perm");
    let is_long = |axis: &&i64| node.input(0).is_none_or(|x| Val::from(x).size(**axis) != 1);
    !order.is_empty() && order.iter().filter(is_long).is_sorted()
}

/// Two reshapes in a row as one, if that needs no more sizes to be computed.
fn joined_reshapes(node: &Node) -> Option<Val> {
    let input = Val::from(node.input(0)?);
    let x = [Op::Reshape, Op::Squeeze, Op::Unsqueeze].iter().find_map(|&op| input.input_of(op))?;
    let own = x.shape();
    let shape = Val::from(node.outputs[0]).shape();
    let symbolic = || shape.iter().enumerate().filter(|(_, size)| size.fixed().is_none());
    let is_constant =
        symbolic().count() < 2 || symbolic().all(|(axis, size)| own.get(axis) == Some(size));
    if is_constant && !shape.contains(&Dim::Fixed(0)) {
        return Some(x.reshape(&shape));
    }
    let target = node.input(1).filter(|_| node.attrs.flag("allowzero"))?;
    Some(emit(Op::Reshape, node.attrs.clone(), &[x, target.into()]))
}

/// Slices of different axes as one node, if their bounds are constant.
fn joined_slices(node: &Node) -> Option<Val> {
    let inner = Val::from(node.input(0)?).producer().filter(|inner| inner.op == Op::Slice)?;
    let lists = |inputs: &[Option<ValueId>]| {
        let list =
            |position: usize| Some(Val::from((*inputs.get(position)?)?).as_tensor()?.to_i64s());
        let axes = list(3)?;
        let steps = if inputs.len() > 4 { list(4)? } else { vec![1; axes.len()] };
        axes.iter().all(|&axis| axis >= 0).then_some([list(1)?, list(2)?, axes, steps])
    };
    let [first, second] = [lists(&inner.inputs)?, lists(&node.inputs)?];
    if first[2].iter().any(|axis| second[2].contains(axis)) {
        return None;
    }
    let mut inputs = vec![Val::from(inner.inputs[0]?)];
    inputs.extend(first.iter().zip(&second).map(|(a, b)| Val::ints(&[&a[..], b].concat())));
    Some(emit(Op::Slice, attrs!(), &inputs))
}

/// The root of a sum of squares as one node.
fn length(node: &Node) -> Option<Val> {
    let sum = Val::from(node.input(0)?);
    let squares = sum.input_of(Op::ReduceSum).filter(|_| sum.dtype() == DType::F32)?;
    let [x, _] = squares.inputs_of(Op::Mul).filter(|[a, b]| a.id() == b.id())?;
    let axes = sum.inputs_of(Op::ReduceSum).map(|[_, axes]| axes);
    Some(emit_many(Op::ReduceL2, sum.producer()?.attrs.clone(), &[Some(x), axes], 1)[0])
}

/// The other operand, if one is `neutral` throughout and broadcasts to it.
fn without_neutral(node: &Node, neutral: f64) -> Option<Val> {
    let [a, b] = [node.input(0)?, node.input(1)?].map(Val::from);
    let shape = Val::from(node.outputs[0]).shape();
    let is_idle =
        |&(x, other): &(Val, Val)| other.uniform_value() == Some(neutral) && x.shape() == shape;
    [(a, b), (b, a)].into_iter().find(is_idle).map(|(x, _)| x)
}
