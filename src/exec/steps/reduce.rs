//! Sums, means, products, maxima and minima over any axes, in whatever order the operand lies.

use std::rc::Rc;

use super::reference::fallback;
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::reordered;
use crate::exec::shapes::{Action, Shapes, count, required};
use crate::exec::step::Kernel;
use crate::graph::infer::reduced_axes;
use crate::graph::pattern::{Pattern, call, either};
use crate::graph::{Node, Op, Operator, ReduceOp, attributes};
use crate::kernels::{Along, Combine, Reduction, Summand};
use crate::tensor::DType::{self, *};

const INPUT: usize = 0;
const AXES: usize = 1;

struct Reduce {
    operator: Rc<Operator>,
    axes: Vec<usize>,
    combine: Combine,
    is_mean: bool,
    /// The arithmetic is done in this type.
    dtype: DType,
    summand: Summand,
}

/// Without attributes, the node is a global pool.
pub fn choose(
    chooser: &Chooser,
    node: &Node,
    reduce: Option<&attributes::Reduce>,
) -> Option<Choice> {
    Some(Choice::new(kernel_of(chooser, node, reduce)?, &node.inputs))
}

/// Takes in the square or the absolute value that a norm adds up.
pub fn fuse_term<'a>(chooser: &Chooser<'a>, node: &Node) -> Option<(Choice, Vec<&'a Node>)> {
    const X: Pattern = Pattern::Variable(0);
    const OVER: Pattern = Pattern::Variable(1);
    let Operator::Reduce(ReduceOp::ReduceSum(reduce) | ReduceOp::ReduceMean(reduce)) =
        &*node.operator
    else {
        return None;
    };
    let terms = &chooser.graph[node.input(INPUT)?];
    let kernel = kernel_of(chooser, node, Some(reduce)).filter(|_| terms.dtype == F32)?;
    let sum_of =
        |term: Pattern| either([call(node.op, [term.clone(), OVER]), call(node.op, [term])]);
    let formulas = [(X * X, Summand::Square), (call(Op::Abs, [X]), Summand::Abs)];
    let (found, summand) = formulas.into_iter().find_map(|(term, summand)| {
        Some((chooser.matcher.matches(&sum_of(term), node.outputs[0]).next()?, summand))
    })?;
    let x = found.get(X).filter(|&x| chooser.graph[x].shape == terms.shape)?;
    let operands = [Some(x), node.input(AXES)];
    Some((Choice::new(Reduce { summand, ..kernel }, &operands), found.nodes))
}

fn kernel_of(
    chooser: &Chooser,
    node: &Node,
    reduce: Option<&attributes::Reduce>,
) -> Option<Reduce> {
    let x = &chooser.graph[node.input(INPUT)?];
    let stated = match node.input(AXES) {
        Some(axes) => Some(chooser.graph[axes].tensor()?.to_i64s()),
        None => None,
    };
    let axes = match reduce {
        Some(reduce) => reduced_axes(reduce, stated, x.rank()).ok()?,
        None => (2..x.rank()).collect(),
    };
    let combine = match node.op {
        Op::ReduceProd => Combine::Mul,
        Op::ReduceMax => Combine::Max,
        Op::ReduceMin => Combine::Min,
        _ => Combine::Add,
    };
    let is_mean = combine == Combine::Add && node.op != Op::ReduceSum;
    let compares = matches!(combine, Combine::Max | Combine::Min);
    let dtype = match x.dtype {
        F16 | BF16 | F32 | F64 => x.dtype.widened(),
        _ if is_mean => return None,
        Bool | U8 if compares => U8,
        Bool | U8 | I8 | U16 | I16 | I32 => I32,
        U64 if compares => return None,
        U32 | I64 | U64 => I64,
        _ => return None,
    };
    let operator = node.operator.clone();
    Some(Reduce { operator, axes, combine, is_mean, dtype, summand: Summand::Value })
}

impl Reduce {
    /// Each run of reduced axes that lie together takes passes of its own, the innermost first.
    fn passes(&self, dims: &[usize], order: &[usize]) -> Vec<Along> {
        let axes: Vec<usize> = order.iter().copied().filter(|&axis| dims[axis] != 1).collect();
        let is_reduced = |axis: &usize| self.axes.contains(axis);
        let mut passes = Vec::new();
        let mut outer = count(dims);
        let mut inner = 1;
        for run in axes.chunk_by(|a, b| is_reduced(a) == is_reduced(b)).rev() {
            let mut size = count(&reordered(dims, run));
            outer /= size;
            while is_reduced(&run[0]) && size > 1 {
                passes.push(Along { outer, size, inner });
                size = Reduction::remaining(Along { outer, size, inner });
            }
            inner *= size;
        }
        if passes.is_empty() {
            passes.push(Along { outer: 1, size: 1, inner });
        }
        passes
    }
}

impl Kernel for Reduce {
    fn name(&self) -> Option<String> {
        Some(self.operator.op().name().into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.reducing(&self.axes)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let own = shapes.dims(INPUT)?;
        if count(own) == 0 {
            return fallback(shapes, &self.operator);
        }
        let passes = self.passes(own, shapes.order(INPUT)?);
        let dims = shapes.result_dims(0)?;
        let result_dtype = shapes.results[0].dtype;
        let dtype = self.dtype;
        let reduction =
            Reduction { combine: self.combine, element: dtype.element(), summand: self.summand };
        let divisor = self.is_mean.then(|| count(own) / count(&dims));
        Ok(Box::new(move |operands, buffers| {
            let mut x = required(operands[INPUT].take())?;
            if x.dtype() == Bool {
                let own = x.dims().to_vec();
                x = x.into_shape(U8, &own)?;
            }
            let mut reduction = reduction;
            for &along in &passes {
                let mut next =
                    buffers.take(dtype, &[along.lanes(), Reduction::remaining(along)])?;
                reduction.pass(along, x.elements(), next.as_mut_slice());
                buffers.recycle(std::mem::replace(&mut x, next));
                reduction.summand = Summand::Value;
            }
            if let Some(divisor) = divisor {
                reduction.average(x.as_mut_slice(), divisor);
            }
            Ok(vec![buffers.cast(x, result_dtype)?.into_shape(result_dtype, &dims)?])
        }))
    }
}
