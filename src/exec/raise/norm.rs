//! RMS norms that are written out, and batch norms, which are element-wise at heart.

use crate::build::{Replacement, emit};
use crate::graph::pattern::{Matcher, Pattern, call, either};
use crate::graph::{Node, NormalizeOp, Op, Operator, attrs};
use crate::optimize::is_along_rows;
use crate::tensor::DType;

pub fn rms_norm(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    const X: Pattern = Pattern::Variable(0);
    const SCALE: Pattern = Pattern::Variable(1);
    const EPSILON: Pattern = Pattern::Variable(2);
    const AXES: Pattern = Pattern::Variable(3);
    if node.op != Op::Mul || matcher.graph[node.outputs[0]].dtype != DType::F32 {
        return None;
    }
    let root = || call(Op::Sqrt, [call(Op::ReduceMean, [X * X, AXES]) + EPSILON]);
    let inverse = either([call(Op::Reciprocal, [root()]), Pattern::from(1.0) / root()]);
    let formula = either([X / root() * SCALE, X * inverse * SCALE]);
    matcher.matches(&formula, node.outputs[0]).find_map(|found| {
        let [x, scale] = [found.get(X)?, found.get(SCALE)?];
        let epsilon = matcher.graph[found.get(EPSILON)?].number()?;
        is_along_rows(matcher, &found, x, &[scale]).then(|| -> Replacement {
            Box::new(move |current| {
                emit(Op::RMSNormalization, attrs!(epsilon = epsilon), &[x, scale].map(current))
            })
        })
    })
}

/// A batch norm becomes a product and a sum, which a program or an epilogue then takes in. With
/// constant parameters, its factors and shifts are constants too.
pub fn batch_norm(_: &Matcher, node: &Node) -> Option<Replacement> {
    let Operator::Normalize(NormalizeOp::BatchNormalization(norm)) = &*node.operator else {
        return None;
    };
    let [Some(x), Some(scale), Some(bias), Some(mean), Some(variance)] = node.inputs[..] else {
        return None;
    };
    let epsilon = f64::from(norm.epsilon);
    Some(Box::new(move |current| {
        let x = current(x);
        let [scale, bias, mean, variance] =
            [scale, bias, mean, variance].map(|parameter| current(parameter).cast(DType::F64));
        let factor = scale / (variance + epsilon).sqrt();
        let shift = bias - mean * factor;
        let [factor, shift] = [factor, shift].map(|own| own.cast(x.dtype()).align(1, x.rank()));
        x * factor + shift
    }))
}
