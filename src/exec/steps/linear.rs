//! A float32 product with a constant matrix, which is packed once, in 4 to 32 bits.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Shapes, count, tensor, values};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::weights::{Quantized, Stored, Weights};
use crate::graph::attributes::Gemm;
use crate::graph::{Fact, Graph, Node, Op};
use crate::kernels::{self, Matrix, Narrow, Precision};
use crate::tensor::DType;

const INPUT: usize = 0;
const BIAS: usize = 1;

struct Linear {
    weights: Prepacked<Weights>,
    depth: usize,
    cols: usize,
    precision: Precision,
}

/// Without attributes, the node is a MatMul.
pub fn choose(chooser: &Chooser, node: &Node, gemm: Option<&Gemm>) -> Option<Choice> {
    let matrix = node.input(1).filter(|&matrix| chooser.is_constant(matrix))?;
    let fact = &chooser.graph[matrix];
    let is_transposed = gemm.is_some_and(|gemm| gemm.trans_b);
    let [depth, cols] = match fact.dims()?[..] {
        [rows, cols] if is_transposed => [cols, rows],
        [rows, cols] => [rows, cols],
        _ => return None,
    };
    let is_plain = gemm.is_none_or(|gemm| is_plain(chooser.graph, node, gemm));
    if fact.dtype != DType::F32 || fact.len() == 0 || !is_plain {
        return None;
    }
    let (matrix, precision) = match chooser.matcher.made_by(Op::ForInt8Activations, matrix) {
        Some(mark) => (mark.input(0)?, Precision::Int8),
        None => (matrix, chooser.precision),
    };
    let stored = Stored::of(chooser, matrix, is_transposed);
    let weights =
        match Quantized::of(chooser, stored, [depth, cols]).filter(|_| Narrow::suits(cols)) {
            Some(quantized) => {
                let Quantized { levels, scale, zero_point, block, strides } = quantized;
                let sources = [Some(levels.value), Some(scale), zero_point];
                let options = [levels.is_transposed.into(), block, strides[0], strides[1]];
                let make = move |sources: &_| Weights::of_quantized(&quantized, sources);
                chooser.prepack(&sources, &options.map(|option| option as i64), make)
            }
            None => chooser.prepack(
                &[Some(stored.value)],
                &[stored.is_transposed.into()],
                move |sources| Weights::of_floats(tensor(sources, 0)?, stored.is_transposed),
            ),
        };
    Some(Choice::new(Linear { weights, depth, cols, precision }, &[node.input(0), node.input(2)]))
}

/// Whether a Gemm is `x weights + bias`, with one row as its bias.
pub fn is_plain(graph: &Graph, node: &Node, gemm: &Gemm) -> bool {
    let cols = graph[node.outputs[0]].shape[1];
    let is_row = |bias: &Fact| bias.len() == cols && bias.shape.last() == Some(&cols);
    let has_plain_bias = node.input(2).is_none_or(|bias| gemm.beta == 1.0 && is_row(&graph[bias]));
    gemm.alpha == 1.0 && !gemm.trans_a && has_plain_bias
}

impl Kernel for Linear {
    fn name(&self) -> Option<String> {
        Some("linear".into())
    }

    fn fuses(&self) -> Fuses {
        Fuses::EpilogueAfterReshapes
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let &Linear { depth, cols, precision, .. } = self;
        let rows = count(shapes.dims(INPUT)?) / depth;
        let epilogue = shapes.epilogue(rows.saturating_mul(cols), cols, Some(BIAS))?;
        let weights = self.weights.get()?;
        shapes.filling(move |operands, out| {
            let x = values(operands, INPUT)?;
            epilogue.around(operands, |epilogue| match &*weights {
                Weights::Wide(packed) => {
                    kernels::gemm(Matrix::row_major(x, rows, depth), packed, epilogue, out, cols)
                }
                Weights::Narrow(narrow) => narrow.multiply(x, epilogue, out),
                Weights::LowBit(levels) => levels.multiply(x, precision, epilogue, out),
            })
        })
    }
}
