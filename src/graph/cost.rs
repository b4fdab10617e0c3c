//! How much arithmetic a node is.

use super::{DetectOp, Dim, Fact, Graph, LargeOp, Operator, ProductOp, ResampleOp, WindowOp};

fn shape<'a>(inputs: &[Option<&'a Fact>], position: usize) -> &'a [Dim] {
    inputs.get(position).copied().flatten().map_or(&[], |fact| &fact.shape)
}

/// The multiply-adds of a product, a convolution, an attention or a recurrent layer. Other
/// operators count as none.
pub fn multiply_adds(operator: &Operator, inputs: &[Option<&Fact>], result: &Fact) -> Dim {
    let shape = |position| shape(inputs, position);
    let without_first = |position| Dim::product(shape(position).get(1..).unwrap_or_default());
    let from_end = |position, place| shape(position).iter().rev().nth(place).copied();
    let size = |position, place| from_end(position, place).unwrap_or(0.into());
    match operator {
        Operator::Product(ProductOp::Gemm(gemm)) if gemm.trans_a => result.len() * size(0, 1),
        Operator::Product(_) | Operator::Large(LargeOp::MatMulInteger | LargeOp::QLinearMatMul) => {
            result.len() * size(0, 0)
        }
        Operator::Window(WindowOp::Conv(_)) | Operator::Large(LargeOp::ConvInteger(_)) => {
            result.len() * without_first(1)
        }
        Operator::Large(LargeOp::QLinearConv(_)) => result.len() * without_first(3),
        Operator::Window(WindowOp::ConvTranspose(_)) => Dim::product(shape(0)) * without_first(1),
        Operator::Large(LargeOp::Attention(_)) => {
            (Dim::product(shape(0)) + result.len()) * (size(1, 1) + size(4, 1))
        }
        Operator::Recurrent(_) => {
            let rows = Dim::product(shape(0).get(..2).unwrap_or_default());
            rows * (Dim::product(shape(1)) + Dim::product(shape(2)))
        }
        _ => 0.into(),
    }
}

/// About the most steps that a node can take, where that is more than a few for each element.
pub fn most_steps(operator: &Operator, inputs: &[Option<&Fact>], result: &Fact) -> Dim {
    let spatial = shape(inputs, 0).iter().skip(2);
    let pooling = |kernel: &[i64]| {
        let axes = spatial.clone().zip(kernel);
        axes.fold(result.len(), |steps, (size, &taps)| steps * size.at_most(taps))
    };
    match operator {
        Operator::Window(WindowOp::MaxPool(max)) => pooling(&max.pool.window.kernel_shape),
        Operator::Window(WindowOp::AveragePool(mean)) => pooling(&mean.pool.window.kernel_shape),
        Operator::Resample(ResampleOp::GridSample(_)) => {
            spatial.fold(result.len(), |steps, _| steps * 4)
        }
        // Each score may compare its box with all others.
        Operator::Detect(DetectOp::NonMaxSuppression(_)) => {
            let scores = shape(inputs, 1);
            Dim::product(scores) * scores.last().copied().unwrap_or(0.into())
        }
        Operator::Large(LargeOp::Forest(forest)) => {
            let rows = shape(inputs, 0).first().copied().unwrap_or(0.into());
            rows * Dim::product(shape(inputs, 1)) * forest.depth
        }
        // The values of the regions decide.
        Operator::Detect(DetectOp::RoiAlign(_)) => i64::MAX.into(),
        _ => multiply_adds(operator, inputs, result),
    }
}

/// The arithmetic of one run, with dynamic sizes as they were exported, or else 1. Each side of a
/// branch and each loop counts once.
pub fn flops(graph: &Graph) -> f64 {
    let mut total = 0.0;
    graph.body.for_each_node(&mut |node| {
        let inputs = graph.input_facts(node);
        let result = node.outputs.first().map(|&result| &graph[result]);
        let count = result.map(|result| multiply_adds(&node.operator, &inputs, result));
        let usual = count.and_then(|count| {
            count.substitute(&|symbol| Some(symbol.hint.unwrap_or(1).into()))?.fixed()
        });
        total += 2.0 * usual.unwrap_or(0).max(0) as f64;
    });
    total
}
