//! The activations that exporters write out in simpler operators.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::sync::LazyLock;

use crate::build::{Replacement, emit};
use crate::graph::pattern::{Matcher, Pattern, call};
use crate::graph::{Attrs, Node, Op, Operator, UnaryOp, attrs};
use crate::tensor::DType;

const X: Pattern = Pattern::Variable(0);

/// An operator, its attributes, and a formula that it computes.
type Formula = (Op, fn() -> Attrs, Pattern);

static FORMULAS: LazyLock<[Formula; 6]> = LazyLock::new(|| {
    let [erf, tanh, sigmoid, hard_sigmoid] =
        [Op::Erf, Op::Tanh, Op::Sigmoid, Op::HardSigmoid].map(|op| move |x| call(op, [x]));
    let relu6 = |x| call(Op::Clip, [x, 0.0.into(), 6.0.into()]);
    let cubic = (X + X * X * X * 0.044715) * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
    [
        (Op::Gelu, Attrs::default, X * (erf(X * FRAC_1_SQRT_2) + 1.0) * 0.5),
        (Op::Gelu, || attrs!(approximate = "tanh"), X * (tanh(cubic) + 1.0) * 0.5),
        (Op::Swish, Attrs::default, X * sigmoid(X)),
        (Op::HardSwish, Attrs::default, X * hard_sigmoid(X)),
        (Op::HardSwish, Attrs::default, X * relu6(X + 3.0) / 6.0),
        (Op::HardSigmoid, || attrs!(alpha = 1.0 / 6.0), relu6(X + 3.0) / 6.0),
    ]
});

pub fn activation(matcher: &Matcher, node: &Node) -> Option<Replacement> {
    let result = &matcher.graph[node.outputs[0]];
    if !matches!(node.op, Op::Mul | Op::Div) || result.dtype != DType::F32 {
        return None;
    }
    // HardSwish has its own slope and offset.
    let has_other_line = |node: &&Node| match &*node.operator {
        Operator::Unary(UnaryOp::HardSigmoid(line)) => {
            (line.alpha * 6.0 - 1.0).abs() > 2e-6 || line.beta != 0.5
        }
        _ => false,
    };
    FORMULAS.iter().find_map(|&(op, attrs, ref formula)| {
        let mut matches = matcher.matches(formula, node.outputs[0]);
        let found = matches.find(|found| !found.nodes.iter().any(has_other_line))?;
        let x = found.get(X).filter(|&x| matcher.graph[x].shape == result.shape)?;
        Some(Box::new(move |current: &dyn Fn(_) -> _| emit(op, attrs(), &[current(x)]))
            as Replacement)
    })
}
