//! Builds an operator from others, for a target that has it in its opset and cannot run it.

use super::OPSETS;
use super::older::{Old, older_form};
use super::schema::schema_at;
use crate::build::{Val, emit, written_out_gemm};
use crate::decompose::decompose_node;
use crate::graph::{Dim, Family, Node, Op, Operator, ProductOp, ValueId, attrs};

pub fn substitute(node: &Node, opset: i64) -> Option<Vec<Val>> {
    if node.op.family() == Family::Large {
        return Some(decompose_node(node));
    }
    let inputs: Vec<Option<Val>> = node.inputs.iter().map(|x| x.map(Val::from)).collect();
    let x = (*inputs.first()?)?;
    let second = inputs.get(1).copied().flatten();
    let third = inputs.get(2).copied().flatten();
    let single = match node.op.family() {
        Family::Unary => unary(node, x, [second, third]),
        Family::Binary => second.and_then(|b| binary(node.op, x, b)),
        _ if node.op == Op::Split => return Some(slices(node, x)),
        Family::Layout => layout(node, x, second),
        _ if node.outputs.len() == 1 => layer(node, x, &inputs),
        _ => None,
    };
    single.map(|result| vec![result]).or_else(|| {
        // What came with a later opset has a form for the opsets before it.
        let lacking =
            (*OPSETS.start()..opset).rfind(|&old| schema_at(node.op.name(), old).is_none())?;
        older_form(Old { node, opset: lacking, is_first_pass: true })
    })
}

fn unary(node: &Node, x: Val, [least, most]: [Option<Val>; 2]) -> Option<Val> {
    let float = |name| f64::from(node.attrs.float(name));
    let elu = |alpha: f64| x.relu() + (x.minimum(0.0).exp() - 1.0) * alpha;
    Some(match node.op {
        Op::Identity => x,
        Op::Not => x.equal(false),
        Op::IsNaN => !x.equal(x),
        Op::Neg => x.binary(Op::Mul, x.scalar(-1)),
        Op::Abs => x * x.sign(),
        Op::Ceil => -(-x).floor(),
        Op::Floor => -(-x).ceil(),
        Op::Sqrt => x.binary(Op::Pow, x.scalar(0.5)),
        Op::Reciprocal => 1.0 / x,
        Op::Relu => x.maximum(0),
        Op::Sigmoid => 1.0 / ((-x).exp() + 1.0),
        Op::Tanh => (x * 2.0).sigmoid() * 2.0 - 1.0,
        Op::Tan => x.sin() / x.cos(),
        Op::Softplus => x.relu() + (-x.abs()).exp().log1p(),
        Op::LeakyRelu => x.relu() + x.minimum(0.0) * float("alpha"),
        Op::Elu => elu(float("alpha")),
        Op::Selu => elu(float("alpha")) * float("gamma"),
        Op::HardSigmoid => (x * float("alpha") + float("beta")).clip(0.0, 1.0),
        Op::Clip => {
            let raised = least.map_or(x, |least| x.maximum(least.reshape(&[])));
            most.map_or(raised, |most| raised.minimum(most.reshape(&[])))
        }
        _ => return None,
    })
}

fn binary(op: Op, a: Val, b: Val) -> Option<Val> {
    let is_float = a.dtype().is_float();
    let or_nan = |picks: Val| if is_float { picks | a.is_nan() } else { picks };
    Some(match op {
        Op::Sub if !a.dtype().is_unsigned() => a + -b,
        Op::Div if is_float => a * b.reciprocal(),
        Op::Max => or_nan(a.greater(b)).choose(a, b),
        Op::Min => or_nan(a.less(b)).choose(a, b),
        Op::PRelu => a.relu() + a.minimum(0) * b,
        Op::Less => b.greater(a),
        Op::Greater => b.less(a),
        Op::Equal => a.greater_equal(b) & a.less_equal(b),
        Op::And => !(!a | !b),
        Op::Or => !(!a & !b),
        Op::Xor => !a.equal(b),
        Op::Pow if a.numel() != 0 && b.rank() <= a.rank() && b.numel() == 1 => {
            match b.uniform_value()? {
                0.5 => a.sqrt(),
                -0.5 => a.sqrt().reciprocal(),
                -1.0 => a.reciprocal(),
                count @ 1.0..=8.0 if count.fract() == 0.0 => {
                    (1..count as i64).fold(a, |product, _| product * a)
                }
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn slices(node: &Node, x: Val) -> Vec<Val> {
    let axis = node.attrs.int("axis");
    let mut end = Dim::Fixed(0);
    let sizes = node.input(1).map(Val::from);
    let part = |(position, &output): (usize, &ValueId)| {
        let stated = || Some(sizes?.select(0, position as i64).item_as_size());
        let size = stated().unwrap_or_else(|| Val::from(output).size(axis));
        end = end + size;
        x.narrow(axis, end - size, size)
    };
    node.outputs.iter().enumerate().map(part).collect()
}

fn layout(node: &Node, x: Val, second: Option<Val>) -> Option<Val> {
    let shape = Val::from(node.outputs[0]).shape();
    Some(match node.op {
        Op::Squeeze | Op::Unsqueeze | Op::Flatten => {
            let may_be_empty = shape.iter().any(|size| size.is_at_least(1) != Some(true));
            emit(Op::Reshape, attrs!(allowzero = may_be_empty), &[x, Val::sizes(&shape)])
        }
        Op::Expand => {
            let x = x.with_rank(shape.len() as i64);
            let count = |(&wanted, own): (&Dim, Dim)| wanted.floor_div(own.at_least(1));
            x.tile(&shape.iter().zip(x.shape()).map(count).collect::<Vec<_>>())
        }
        Op::Tile => {
            let counts = second?;
            let repeat = |x: Val, axis: i64| {
                let count = counts.select(0, axis).item_as_size();
                let apart = x.unsqueeze(axis);
                apart.expand(&apart.shape_with(axis, &[count])).flatten(axis, axis + 1)
            };
            (0..x.rank()).fold(x, repeat)
        }
        _ => return None,
    })
}

fn layer(node: &Node, x: Val, inputs: &[Option<Val>]) -> Option<Val> {
    let input = |position: usize| inputs.get(position).copied().flatten();
    let by_channel = |position| Some(input(position)?.cast(x.dtype()).align(1, x.rank()));
    let spatial: Vec<i64> = (2..x.rank()).collect();
    let epsilon = f64::from(node.attrs.float("epsilon"));
    let axis = [node.attrs.int("axis")];
    let keep = node.attrs.flag("keepdims");
    let axes = || {
        let given = input(1).map_or(Some(Vec::new()), |axes| Some(axes.as_tensor()?.to_i64s()))?;
        let means_all = given.is_empty() && !node.attrs.flag("noop_with_empty_axes");
        Some(if means_all { x.all_axes() } else { given })
    };
    if let Operator::Product(ProductOp::Gemm(gemm)) = &*node.operator {
        return Some(written_out_gemm(gemm, x, input(1)?, input(2)));
    }
    Some(match node.op {
        Op::GlobalAveragePool => x.mean(&spatial, true),
        Op::ReduceMean => x.sum(&axes()?, keep) / x.count_over(&axes()?),
        Op::ReduceMin if x.dtype().is_float() => -(-x).amax(&axes()?, keep),
        Op::ReduceMax if x.dtype().is_float() => -(-x).amin(&axes()?, keep),
        Op::Softmax => {
            let powers = (x - x.amax(&axis, true)).exp();
            powers / powers.sum(&axis, true)
        }
        Op::LogSoftmax => {
            let shifted = x - x.amax(&axis, true);
            shifted - shifted.exp().sum(&axis, true).log()
        }
        Op::BatchNormalization => {
            let factor = by_channel(1)? / (by_channel(4)? + epsilon).sqrt();
            x * factor + (by_channel(2)? - by_channel(3)? * factor)
        }
        Op::InstanceNormalization => {
            let wide = x.cast(x.dtype().widened());
            let centred = wide - wide.mean(&spatial, true);
            let normed = centred / (centred.square().mean(&spatial, true) + epsilon).sqrt();
            normed.cast(x.dtype()) * by_channel(1)? + by_channel(2)?
        }
        _ => return None,
    })
}
