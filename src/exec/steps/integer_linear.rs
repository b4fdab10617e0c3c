//! Exact products of bytes: MatMulInteger, alone or with what follows it, and QLinearMatMul.

use super::quantized::{LEFT, Output, Product, RIGHT, RIGHT_ZERO_POINT, SCALE, bytes_at};
use crate::error::Result;
use crate::exec::batches::Batches;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Operands, Shapes, count, required, tensor};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::weights::{Stored, levels_of};
use crate::graph::ValueId;
use crate::kernels::{Bytes, Epilogue, IntegerWeights, Levels};
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

struct IntegerLinear {
    weights: Option<Prepacked<IntegerWeights>>,
    output: Output,
}

pub fn choose(chooser: &Chooser, product: Product) -> Option<Choice> {
    let graph = chooser.graph;
    let Product { mut operands, output } = product;
    let right = &graph[operands[RIGHT]?];
    let cols = right.shape.last().copied().filter(|_| right.rank() >= 2)?;
    let is_by_column = |own: ValueId| {
        graph[own].len() == 1
            || (graph[own].len() == cols && graph[own].shape.last() == Some(&cols))
    };
    let is_handled = right.dtype.is_byte()
        && graph[operands[LEFT]?].dtype.is_byte()
        && product.is_per_tensor(chooser)
        && [RIGHT_ZERO_POINT, SCALE].iter().all(|&at| operands[at].is_none_or(is_by_column))
        && right.len() != 0;
    if !is_handled {
        return None;
    }
    let sources = &operands[RIGHT..=RIGHT_ZERO_POINT];
    let mut weights = None;
    if sources.iter().flatten().all(|&own| chooser.is_constant(own)) && right.rank() == 2 {
        let stored = Stored::of(chooser, operands[RIGHT].take()?, false);
        let sources = [Some(stored.value), operands[RIGHT_ZERO_POINT].take()];
        weights = Some(chooser.prepack(&sources, &[stored.is_transposed.into()], move |sources| {
            pack(levels_of(tensor(sources, 0)?, stored.is_transposed), sources[1].as_ref())
        }));
    }
    Some(Choice::new(IntegerLinear { weights, output }, &operands))
}

fn pack(levels: Levels, zero_points: Option<&Tensor>) -> Result<IntegerWeights> {
    require_room(&[levels.rows / 4 + 4, levels.cols + 16])?;
    let zero_points = zero_points.map_or(vec![0], Tensor::to_i64s);
    Ok(IntegerWeights::new(levels, &|col| zero_points[col % zero_points.len()] as i32))
}

/// Multiplies the rows of the left operand from element `offset` on, as many as fill `out`.
fn multiply(
    weights: &IntegerWeights,
    operands: &Operands,
    offset: usize,
    output: Output,
    epilogue: Epilogue,
    out: &mut [u8],
) -> Result<()> {
    let left = bytes_at(operands, LEFT)?;
    let rows = Bytes { data: &left.data[offset..], ..left };
    output.converting(operands, epilogue, |conversion| weights.multiply(rows, conversion, out))
}

impl Kernel for IntegerLinear {
    fn name(&self) -> Option<String> {
        Some("integer linear".into())
    }

    fn fuses(&self) -> Fuses {
        if self.output.dtype == DType::F32 { Fuses::EpilogueAfterReshapes } else { Fuses::Nothing }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let output = self.output;
        let product = required(shapes.fact(shapes.node().outputs[0])?.dims())?;
        let epilogue = shapes.epilogue(count(&product), *required(product.last())?, None)?;
        let packed = self.weights.as_ref().map(Prepacked::get).transpose()?;
        let batches = packed.is_none().then(|| Batches::of(shapes, [LEFT, RIGHT])).transpose()?;
        shapes.filling(move |operands, out: &mut [u8]| {
            epilogue.around(operands, |epilogue| match &batches {
                Some(batches) => multiply_pairs(batches, operands, output, epilogue, out),
                None => multiply(required(packed.as_deref())?, operands, 0, output, epilogue, out),
            })?
        })
    }
}

/// Packs each right matrix as it comes.
fn multiply_pairs(
    batches: &Batches,
    operands: &Operands,
    output: Output,
    epilogue: Epilogue,
    out: &mut [u8],
) -> Result<()> {
    let right = levels_of(tensor(operands, RIGHT)?, false);
    let size = batches.rows * batches.cols;
    for (number, out) in out.chunks_exact_mut(size * output.dtype.size()).enumerate() {
        let [left_offset, right_offset] = batches.offsets(number);
        let levels = Levels { data: &right.data[right_offset..], ..right };
        let weights = pack(levels, operands[RIGHT_ZERO_POINT].as_ref())?;
        multiply(&weights, operands, left_offset, output, epilogue.skip(number * size, 0), out)?;
    }
    Ok(())
}
