//! Translates element-wise nodes into the operations of a program.

use super::choice::Chooser;
use super::order::{padded, reordered};
use super::shapes::{Shapes, count};
use crate::error::Result;
use crate::graph::attributes::{Approximation, Quantization, ShiftDirection};
use crate::graph::{BinaryOp, LargeOp, Node, Operator, UnaryOp, ValueId, wrap_axis};
use crate::kernels::{
    Access, Activation, Binary, Comparison, Element, Function, Operation, Term, Unary,
};
use crate::sorting::sort_by_key;
use crate::tensor::DType;

#[derive(Clone, Copy, PartialEq)]
pub struct Operand {
    pub value: ValueId,
    /// How many axes of size 1 follow its own. This aligns a vector of scales with its axis.
    trailing_axes: usize,
}

impl Operand {
    /// How the program finds the operand, which the step has at `position`.
    pub fn access(&self, shapes: &Shapes, position: usize) -> Result<Access> {
        let dims = shapes.result_dims(0)?;
        let mut strides = Vec::new();
        if count(shapes.dims(position)?) != 1 {
            strides = [shapes.strides(position)?, vec![0; self.trailing_axes]].concat();
        }
        let order = shapes.result_order();
        let strides = reordered(&padded(&strides, dims.len(), 0), order);
        Ok(Access::new(shapes.dtype(position)?.element(), &reordered(&dims, order), &strides))
    }
}

/// The last operation gives the result.
#[derive(Clone, Default)]
pub struct Expression {
    pub operands: Vec<Operand>,
    pub operations: Vec<Operation>,
}

impl Expression {
    /// Gives `None` unless every node is element-wise, with functions for its dtypes. `first` is
    /// the value that is to be the first operand.
    pub fn of(chooser: &Chooser, nodes: &[&Node], first: Option<ValueId>) -> Option<Expression> {
        let mut translator =
            Translator { chooser, first, expression: Expression::default(), terms: Vec::new() };
        first.map(|value| translator.term(value));
        for node in nodes {
            let &[output] = &node.outputs[..] else { return None };
            let result = translator.node(node)?;
            translator.terms.push((output, result));
        }
        let Translator { expression, terms, .. } = translator;
        let last = Term::Result(expression.operations.len().checked_sub(1)?);
        (terms.last()?.1 == last).then_some(expression)
    }
}

struct Translator<'a> {
    chooser: &'a Chooser<'a>,
    first: Option<ValueId>,
    expression: Expression,
    /// The results of the nodes so far.
    terms: Vec<(ValueId, Term)>,
}

impl Translator<'_> {
    fn dtype(&self, value: ValueId) -> DType {
        self.chooser.graph[value].dtype
    }

    fn term(&mut self, value: ValueId) -> Term {
        let known = self.terms.iter().find(|known| known.0 == value).map(|known| known.1);
        known.unwrap_or_else(|| self.operand(Operand { value, trailing_axes: 0 }))
    }

    fn operand(&mut self, operand: Operand) -> Term {
        let operands = &mut self.expression.operands;
        Term::Operand(operands.iter().position(|&known| known == operand).unwrap_or_else(|| {
            operands.push(operand);
            operands.len() - 1
        }))
    }

    fn apply(&mut self, function: Function, arguments: &[Term]) -> Option<Term> {
        let operations = &mut self.expression.operations;
        operations.push(Operation { function, arguments: arguments.to_vec() });
        function.exists().then_some(Term::Result(operations.len() - 1))
    }

    fn cast(&mut self, x: Term, from: DType, to: DType) -> Option<Term> {
        if from == to {
            return Some(x);
        }
        self.apply(Function::Cast { from: from.element(), to: to.element() }, &[x])
    }

    fn term_as(&mut self, value: ValueId, dtype: DType) -> Option<Term> {
        let term = self.term(value);
        self.cast(term, self.dtype(value), dtype)
    }

    fn number(&self, value: ValueId) -> Option<f64> {
        self.chooser.graph[value].number()
    }

    fn node(&mut self, node: &Node) -> Option<Term> {
        let x = node.input(0)?;
        let dtype = self.dtype(node.outputs[0]);
        // The kernels see a storage type as bytes, which is right only for reading integers.
        if dtype.is_for_storage() || self.dtype(x).is_minifloat() {
            return None;
        }
        // A 16-bit float is computed in float32, and rounded again.
        let result = match &*node.operator {
            Operator::Unary(UnaryOp::Cast(_)) => return self.term_as(x, dtype),
            Operator::Unary(UnaryOp::IsNaN) if self.dtype(x) == DType::F16 => {
                let bits = self.term(x);
                return self.apply(Function::IsNan(DType::F16.element()), &[bits]);
            }
            Operator::Binary(BinaryOp::Where) => {
                let arguments = [node.input(2)?, x, node.input(1)?].map(|value| self.term(value));
                return self.apply(Function::Select(dtype.element()), &arguments);
            }
            Operator::Unary(op) => self.unary(op, node)?,
            Operator::Binary(op) => self.binary(op, node)?,
            Operator::Large(op) => self.large(op, node)?,
            _ => return None,
        };
        self.cast(result, dtype.widened(), dtype)
    }

    fn unary(&mut self, op: &UnaryOp, node: &Node) -> Option<Term> {
        let dtype = self.dtype(node.input(0)?).widened();
        let element = dtype.element();
        let x = self.term_as(node.input(0)?, dtype)?;
        let function = match op {
            UnaryOp::Clip => return self.clip(x, dtype, node),
            UnaryOp::IsNaN => Function::IsNan(element),
            UnaryOp::IsInf(signs) if dtype == DType::F32 => {
                Function::IsInf { negative: signs.detect_negative, positive: signs.detect_positive }
            }
            _ => match activation(op).filter(|_| dtype == DType::F32) {
                Some(activation) => Function::Activation(activation),
                None if dtype == DType::Bool
                    && !matches!(op, UnaryOp::Not | UnaryOp::BitwiseNot) =>
                {
                    return None;
                }
                None if dtype != DType::Bool && *op == UnaryOp::Not => return None,
                None => Function::Unary(unary(op)?, element),
            },
        };
        self.apply(function, &[x])
    }

    fn clip(&mut self, mut x: Term, dtype: DType, node: &Node) -> Option<Term> {
        let bound = |position, open: f32| match node.input(position) {
            Some(bound) => Some(self.number(bound).filter(|bound| !bound.is_nan())? as f32),
            None => Some(open),
        };
        if let (DType::F32, Some(low), Some(high)) =
            (dtype, bound(1, f32::NEG_INFINITY), bound(2, f32::INFINITY))
        {
            return self.apply(Function::Activation(Activation::Clip { low, high }), &[x]);
        }
        for (position, function) in [(1, Binary::Max), (2, Binary::Min)] {
            if let Some(bound) = node.input(position) {
                let bound = self.term_as(bound, dtype)?;
                x = self.apply(Function::Binary(function, dtype.element()), &[x, bound])?;
            }
        }
        Some(x)
    }

    fn binary(&mut self, op: &BinaryOp, node: &Node) -> Option<Term> {
        let dtype = self.dtype(node.input(0)?).widened();
        let mut inputs: Vec<ValueId> = node.inputs.iter().copied().collect::<Option<_>>()?;
        if let (BinaryOp::Pow, Some(exponent)) = (op, self.number(node.input(1)?))
            && let Some(power) = self.fixed_power(inputs[0], dtype, exponent)
        {
            return Some(power);
        }
        let (function, is_swapped) = binary(op, dtype)?;
        if is_swapped {
            inputs.reverse();
        } else if matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::And | BinaryOp::Or) {
            sort_by_key(&mut inputs, |&input| -self.merit(input, node));
        }
        let mut result = self.term_as(inputs[0], dtype)?;
        for &input in &inputs[1..] {
            let other = self.term_as(input, dtype)?;
            result = self.apply(function, &[result, other])?;
        }
        Some(result)
    }

    /// How well an input suits being updated, which spares a copy of it.
    fn merit(&self, input: ValueId, node: &Node) -> i64 {
        let Chooser { graph, matcher, .. } = self.chooser;
        let by_importance = [
            self.first == Some(input) || self.terms.iter().any(|known| known.0 == input),
            graph[input].shape == graph[node.outputs[0]].shape,
            !self.chooser.is_constant(input),
            matcher.use_count(input) == 1,
        ];
        by_importance.into_iter().fold(0, |merit, holds| 2 * merit + i64::from(holds))
    }

    /// The powers that PyTorch too computes without a logarithm.
    fn fixed_power(&mut self, base: ValueId, dtype: DType, exponent: f64) -> Option<Term> {
        let element = dtype.element();
        let times = Function::Binary(Binary::Mul, element);
        let inverse = Function::Unary(Unary::Reciprocal, element);
        let is_whole = matches!(exponent, 2.0 | 3.0) && dtype != DType::Bool;
        if !(is_whole || dtype.is_float() && matches!(exponent, -1.0 | -2.0)) {
            return None;
        }
        let x = self.term_as(base, dtype)?;
        let square = match (exponent, element) {
            (-1.0, _) => return self.apply(inverse, &[x]),
            (_, Element::F32) => self.apply(Function::Activation(Activation::Square), &[x])?,
            _ => self.apply(times, &[x, x])?,
        };
        match exponent {
            2.0 => Some(square),
            3.0 => self.apply(times, &[square, x]),
            _ => self.apply(inverse, &[square]),
        }
    }

    fn large(&mut self, op: &LargeOp, node: &Node) -> Option<Term> {
        let x = node.input(0)?;
        let dtype = self.dtype(node.outputs[0]);
        let float = |function| Function::Binary(function, Element::F32);
        match op {
            LargeOp::Swish(swish) if swish.alpha == 1.0 && dtype.widened() == DType::F32 => {
                let x = self.term_as(x, DType::F32)?;
                self.apply(Function::Activation(Activation::Silu), &[x])
            }
            LargeOp::QuantizeLinear(quantize) => {
                let are_floats = [x, node.input(1)?].iter().all(|&x| self.dtype(x) == DType::F32);
                let (scale, zero_point) = self.parameters(&quantize.quantization, node)?;
                let x = (are_floats && quantize.precision == 0).then(|| self.term(x))?;
                let steps = self.apply(float(Binary::Div), &[x, scale])?;
                let arguments: Vec<Term> = [steps].into_iter().chain(zero_point).collect();
                self.apply(Function::Quantize(dtype.element()), &arguments)
            }
            LargeOp::DequantizeLinear(quantization) if dtype.widened() == DType::F32 => {
                let levels = self.dtype(x);
                let (scale, zero_point) = self.parameters(quantization, node)?;
                let steps = match zero_point {
                    None => self.term_as(x, DType::F32)?,
                    Some(_) if self.dtype(node.input(2)?) != levels => return None,
                    Some(zero_point) => {
                        let x = self.term(x);
                        self.apply(Function::SubtractZeroPoint(levels.element()), &[x, zero_point])?
                    }
                };
                let scale = self.cast(scale, self.dtype(node.input(1)?), DType::F32)?;
                self.apply(float(Binary::Mul), &[steps, scale])
            }
            _ => None,
        }
    }

    /// The scale and the zero point of a node, unless they come in blocks.
    fn parameters(
        &mut self,
        quantization: &Quantization,
        node: &Node,
    ) -> Option<(Term, Option<Term>)> {
        let graph = self.chooser.graph;
        let rank = graph[node.input(0)?].rank();
        let mut aligned = |value: ValueId| match wrap_axis(quantization.axis, rank) {
            _ if graph[value].len() == 1 => Some(self.term(value)),
            // A vector as long as a result of one axis could be computed in the same program.
            Ok(axis) if quantization.block_size <= 0 && rank > 1 => {
                Some(self.operand(Operand { value, trailing_axes: rank - 1 - axis }))
            }
            _ => None,
        };
        let scale = aligned(node.input(1)?)?;
        Some((scale, node.input(2).map_or(Some(None), |zero_point| aligned(zero_point).map(Some))?))
    }
}

/// The vector function of a unary operator on float32.
fn activation(op: &UnaryOp) -> Option<Activation> {
    let elu = |scale, negative_scale, width| Activation::Elu { scale, negative_scale, width };
    Some(match op {
        UnaryOp::Relu => Activation::RELU,
        UnaryOp::LeakyRelu(leaky) => Activation::LeakyRelu { slope: leaky.alpha },
        UnaryOp::HardSigmoid(line) => {
            Activation::HardSigmoid { slope: line.alpha, offset: line.beta }
        }
        UnaryOp::Elu(attributes) => elu(1.0, attributes.alpha, 1.0),
        UnaryOp::Celu(celu) => elu(1.0, celu.alpha, celu.alpha),
        UnaryOp::Selu(selu) => elu(selu.gamma, selu.gamma * selu.alpha, 1.0),
        UnaryOp::Gelu(gelu) if gelu.approximate == Approximation::Tanh => Activation::GeluTanh,
        UnaryOp::Gelu(_) => Activation::Gelu,
        UnaryOp::HardSwish => Activation::HardSwish,
        UnaryOp::Softplus => Activation::Softplus,
        UnaryOp::Mish => Activation::Mish,
        UnaryOp::Exp => Activation::Exp,
        UnaryOp::Log => Activation::Log,
        UnaryOp::Erf => Activation::Erf,
        UnaryOp::Sin => Activation::Sin,
        UnaryOp::Cos => Activation::Cos,
        UnaryOp::Tanh => Activation::Tanh,
        UnaryOp::Sigmoid => Activation::Sigmoid,
        _ => return None,
    })
}

fn unary(op: &UnaryOp) -> Option<Unary> {
    Some(match op {
        UnaryOp::Abs => Unary::Abs,
        UnaryOp::Neg => Unary::Negate,
        UnaryOp::Sign => Unary::Sign,
        UnaryOp::Relu => Unary::Relu,
        UnaryOp::Floor => Unary::Floor,
        UnaryOp::Ceil => Unary::Ceil,
        UnaryOp::Round => Unary::Round,
        UnaryOp::Sqrt => Unary::Sqrt,
        UnaryOp::Reciprocal => Unary::Reciprocal,
        UnaryOp::Not | UnaryOp::BitwiseNot => Unary::Not,
        UnaryOp::Exp => Unary::Exp,
        UnaryOp::Tan => Unary::Tan,
        UnaryOp::Asin => Unary::Asin,
        UnaryOp::Acos => Unary::Acos,
        UnaryOp::Atan => Unary::Atan,
        UnaryOp::Sinh => Unary::Sinh,
        UnaryOp::Cosh => Unary::Cosh,
        UnaryOp::Asinh => Unary::Asinh,
        UnaryOp::Acosh => Unary::Acosh,
        UnaryOp::Atanh => Unary::Atanh,
        _ => return None,
    })
}

/// The function of a binary operator, and whether it takes the inputs the other way round.
fn binary(op: &BinaryOp, dtype: DType) -> Option<(Function, bool)> {
    let compare =
        |comparison, is_swapped| Some((Function::Compare(comparison, dtype.element()), is_swapped));
    let function = match op {
        BinaryOp::Equal => return compare(Comparison::Equal, false),
        BinaryOp::Less => return compare(Comparison::Less, false),
        BinaryOp::Greater => return compare(Comparison::Less, true),
        BinaryOp::LessOrEqual => return compare(Comparison::LessOrEqual, false),
        BinaryOp::GreaterOrEqual => return compare(Comparison::LessOrEqual, true),
        BinaryOp::And | BinaryOp::BitwiseAnd => Binary::And,
        BinaryOp::Or | BinaryOp::BitwiseOr => Binary::Or,
        BinaryOp::Xor | BinaryOp::BitwiseXor => Binary::Xor,
        BinaryOp::Max => Binary::Max,
        BinaryOp::Min => Binary::Min,
        // Arithmetic on bools could leave a byte that is neither 0 nor 1.
        _ if dtype == DType::Bool => return None,
        BinaryOp::Add => Binary::Add,
        BinaryOp::Sub => Binary::Sub,
        BinaryOp::Mul => Binary::Mul,
        BinaryOp::Div => Binary::Div,
        BinaryOp::Pow => Binary::Pow,
        BinaryOp::PRelu => Binary::PRelu,
        BinaryOp::Mod(remainder) if remainder.fmod => Binary::Remainder,
        BinaryOp::Mod(_) => Binary::Modulo,
        BinaryOp::BitShift(shift) if shift.direction == ShiftDirection::Left => Binary::ShiftLeft,
        BinaryOp::BitShift(_) => Binary::ShiftRight,
        BinaryOp::Where => return None,
    };
    Some((Function::Binary(function, dtype.element()), false))
}
