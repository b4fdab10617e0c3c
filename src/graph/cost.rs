//! How much arithmetic a node is.

use super::{Attrs, Dim, Fact, Graph, Op};

/// Those of a product, a convolution or a recurrent layer. Other operators count as none.
pub fn multiply_adds(op: Op, attrs: &Attrs, inputs: &[Option<&Fact>], result: &Fact) -> Dim {
    let shape = |position: usize| {
        inputs.get(position).copied().flatten().map_or(&[][..], |fact| &fact.shape)
    };
    let without_first = |position| Dim::product(shape(position).get(1..).unwrap_or_default());
    match op {
        Op::Gemm if attrs.flag("transA") => {
            result.len() * shape(0).first().copied().unwrap_or(0.into())
        }
        Op::MatMul | Op::Gemm => result.len() * shape(0).last().copied().unwrap_or(0.into()),
        Op::Conv => result.len() * without_first(1),
        Op::ConvTranspose => Dim::product(shape(0)) * without_first(1),
        Op::RNN | Op::GRU | Op::LSTM => {
            Dim::product(shape(0).get(..2).unwrap_or_default())
                * (Dim::product(shape(1)) + Dim::product(shape(2)))
        }
        _ => 0.into(),
    }
}

/// About the most steps that a node can take, where that is more than a few for each element.
pub fn most_steps(op: Op, attrs: &Attrs, inputs: &[Option<&Fact>], result: &Fact) -> Dim {
    let shape = |position: usize| {
        inputs.get(position).copied().flatten().map_or(&[][..], |fact| &fact.shape)
    };
    let spatial = shape(0).iter().skip(2);
    match op {
        Op::MaxPool | Op::AveragePool => spatial
            .zip(attrs.ints("kernel_shape"))
            .fold(result.len(), |steps, (size, &taps)| steps * size.at_most(taps)),
        Op::GridSample => spatial.fold(result.len(), |steps, _| steps * 4),
        // Each score may compare its box with all others.
        Op::NonMaxSuppression => {
            Dim::product(shape(1)) * shape(1).last().copied().unwrap_or(0.into())
        }
        // The values of the regions decide.
        Op::RoiAlign => i64::MAX.into(),
        _ => multiply_adds(op, attrs, inputs, result),
    }
}

/// Of one run, with dynamic sizes as they were exported, or else 1. Each side of a branch and each
/// loop counts once.
pub fn flops(graph: &Graph) -> f64 {
    let mut total = 0.0;
    graph.body.for_each_node(&mut |node| {
        let inputs: Vec<Option<&Fact>> =
            node.inputs.iter().map(|input| input.map(|value| &graph[value])).collect();
        let count = node
            .outputs
            .first()
            .map(|&result| multiply_adds(node.op, &node.attrs, &inputs, &graph[result]));
        let usual = count.and_then(|count| {
            count.substitute(&|symbol| Some(symbol.hint.unwrap_or(1).into()))?.fixed()
        });
        total += 2.0 * usual.unwrap_or(0).max(0) as f64;
    });
    total
}
