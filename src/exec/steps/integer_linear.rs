//! Exact products of bytes: MatMulInteger, alone or with the scale that follows it, and
//! QLinearMatMul.

use std::rc::Rc;

use crate::error::Result;
use crate::exec::batches::Batches;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Operands, Shapes, count, required, tensor, values};
use crate::exec::step::{Fuses, Kernel};
use crate::exec::weights::{Stored, levels_of};
use crate::graph::pattern::{Pattern, call};
use crate::graph::{Node, Op, ValueId};
use crate::kernels::{Bytes, Epilogue, IntegerWeights, Levels, Sums};
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

const LEFT: usize = 0;
const LEFT_ZERO_POINT: usize = 1;
/// These two are left out if the weights are packed beforehand.
const RIGHT: usize = 2;
const RIGHT_ZERO_POINT: usize = 3;
/// It has one value, or one for each column.
const SCALE: usize = 4;
/// A QLinearMatMul has these too, and its `SCALE` is that of the right operand.
const LEFT_SCALE: usize = 5;
const RESULT_SCALE: usize = 6;
const RESULT_ZERO_POINT: usize = 7;

struct IntegerLinear {
    weights: Option<Prepacked<IntegerWeights>>,
    result: DType,
}

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    let result = chooser.graph[node.outputs[0]].dtype;
    if node.op == Op::MatMulInteger {
        return with_scales(
            chooser,
            [0, 2, 1, 3].map(|position| node.input(position)),
            &[],
            result,
        );
    }
    let scales = [4, 1, 6, 7].map(|position| node.input(position));
    let are_scalars = scales[1..].iter().flatten().all(|&own| chooser.graph[own].len() == 1);
    let factors = [0, 2, 3, 5].map(|position| node.input(position));
    with_scales(
        chooser,
        factors,
        &scales,
        Some(result).filter(|dtype| dtype.is_byte() && are_scalars)?,
    )
}

/// Takes in the conversion of the sums to float32, as dynamic quantisation writes it.
pub fn fuse_scale<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    const SUMS: Pattern = Pattern::Variable(0);
    const FACTOR: Pattern = Pattern::Variable(1);
    let result = &chooser.graph[node.outputs[0]];
    if node.op != Op::Mul || result.dtype != DType::F32 {
        return None;
    }
    let pattern = call(Op::Mul, [call(Op::Cast, [SUMS]), FACTOR]);
    chooser.matcher.matches(&pattern, node.outputs[0]).find_map(|found| {
        let sums = found.get(SUMS).filter(|&sums| chooser.matcher.use_count(sums) == 1)?;
        let product = chooser
            .matcher
            .made_by(Op::MatMulInteger, sums)
            .filter(|_| chooser.graph[sums].shape == result.shape)?;
        let factors = [0, 2, 1, 3].map(|position| product.input(position));
        let choice = with_scales(chooser, factors, &[found.get(FACTOR)], DType::F32)?;
        Some((choice, [found.nodes, vec![product]].concat()))
    })
}

/// `factors` and `scales` are the operands of the step, in order.
fn with_scales(
    chooser: &Chooser,
    mut factors: [Option<ValueId>; 4],
    scales: &[Option<ValueId>],
    result: DType,
) -> Option<Choice> {
    let graph = chooser.graph;
    let right = &graph[factors[RIGHT]?];
    let cols = right.shape.last().copied().filter(|_| right.rank() >= 2)?;
    let is_by_column = |own: ValueId| {
        graph[own].len() == 1
            || (graph[own].len() == cols && graph[own].shape.last() == Some(&cols))
    };
    let is_handled = right.dtype.is_byte()
        && graph[factors[LEFT]?].dtype.is_byte()
        && factors[LEFT_ZERO_POINT].is_none_or(|zero_point| graph[zero_point].len() == 1)
        && factors[RIGHT_ZERO_POINT].is_none_or(is_by_column)
        && scales.first().copied().flatten().is_none_or(is_by_column)
        && right.len() != 0;
    if !is_handled {
        return None;
    }
    let is_constant = factors[RIGHT..].iter().flatten().all(|&own| chooser.is_constant(own));
    let mut weights = None;
    if is_constant && right.rank() == 2 {
        let stored = Stored::of(chooser, factors[RIGHT].take()?, false);
        let sources = [Some(stored.value), factors[RIGHT_ZERO_POINT].take()];
        weights = Some(chooser.prepack(&sources, &[stored.is_transposed.into()], move |sources| {
            pack(levels_of(tensor(sources, 0)?, stored.is_transposed), sources[1].as_ref())
        }));
    }
    Some(Choice::new(IntegerLinear { weights, result }, &[&factors, scales].concat()))
}

fn pack(levels: Levels, zero_points: Option<&Tensor>) -> Result<IntegerWeights> {
    require_room(&[levels.rows / 4 + 2, levels.cols + 8])?;
    let zero_points = zero_points.map_or(vec![0], Tensor::to_i64s);
    Ok(IntegerWeights::new(levels, &|col| zero_points[col % zero_points.len()] as i32))
}

fn zero_point(operands: &Operands, position: usize) -> i32 {
    operands[position].as_ref().map_or(0, |zero_point| zero_point.to_i64s()[0] as i32)
}

/// Multiplies the rows of the left operand from element `offset` on, as many as fill `out`.
fn multiply(
    weights: &IntegerWeights,
    operands: &Operands,
    offset: usize,
    result: DType,
    epilogue: Epilogue,
    out: &mut [u8],
) -> Result<()> {
    let left = tensor(operands, LEFT)?;
    let x = Bytes {
        data: &left.bytes()[offset..],
        is_signed: left.dtype() == DType::I8,
        zero_point: zero_point(operands, LEFT_ZERO_POINT),
    };
    match result {
        DType::I32 => weights.multiply(x, Sums::Exact(bytemuck::cast_slice_mut(out))),
        DType::F32 => {
            let scales = values(operands, SCALE)?;
            weights
                .multiply(x, Sums::Scaled { scales, epilogue, out: bytemuck::cast_slice_mut(out) });
        }
        _ => {
            let [mut scales, left, output] = [SCALE, LEFT_SCALE, RESULT_SCALE].map(|position| {
                operands[position].as_ref().map(Tensor::to_f32s).unwrap_or_default()
            });
            scales.iter_mut().for_each(|scale| *scale = left[0] * *scale / output[0]);
            let zero_point = zero_point(operands, RESULT_ZERO_POINT);
            let is_signed = result == DType::I8;
            weights.multiply(
                x,
                Sums::Requantized { bias: None, scales: &scales, zero_point, is_signed, out },
            );
        }
    }
    Ok(())
}

impl Kernel for IntegerLinear {
    fn name(&self) -> Option<String> {
        Some("integer linear".into())
    }

    fn fuses(&self) -> Fuses {
        if self.result == DType::F32 { Fuses::EpilogueAfterReshapes } else { Fuses::Nothing }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let result = self.result;
        let product = required(shapes.fact(shapes.node().outputs[0])?.dims())?;
        let epilogue = shapes.epilogue(count(&product), *required(product.last())?, None)?;
        let packed = self.weights.as_ref().map(Prepacked::get).transpose()?;
        let batches = packed.is_none().then(|| Batches::of(shapes, [LEFT, RIGHT])).transpose()?;
        shapes.filling(move |operands, out: &mut [u8]| {
            let mut outcome = Ok(());
            epilogue.around(operands, |epilogue| {
                outcome = match (&packed, &batches) {
                    (_, Some(batches)) => multiply_pairs(batches, operands, result, epilogue, out),
                    (packed, None) => required(packed.as_ref()).and_then(|weights: &Rc<_>| {
                        multiply(weights, operands, 0, result, epilogue, out)
                    }),
                };
            })?;
            outcome
        })
    }
}

/// Packs each right matrix as it comes.
fn multiply_pairs(
    batches: &Batches,
    operands: &Operands,
    result: DType,
    epilogue: Epilogue,
    out: &mut [u8],
) -> Result<()> {
    let right = levels_of(tensor(operands, RIGHT)?, false);
    let size = batches.rows * batches.cols;
    for (number, out) in out.chunks_exact_mut(size * result.size()).enumerate() {
        let [left_offset, right_offset] = batches.offsets(number);
        let levels = Levels { data: &right.data[right_offset..], ..right };
        let weights = pack(levels, operands[RIGHT_ZERO_POINT].as_ref())?;
        multiply(&weights, operands, left_offset, result, epilogue.skip(number * size, 0), out)?;
    }
    Ok(())
}
