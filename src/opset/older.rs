//! Builds what an opset lacks from what it has.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use crate::build::Val;
use crate::graph::{Node, Op};

/// The values that replace a node's outputs, if the opset needs another form of it. They may need one in turn.
pub fn older_form(node: &Node, opset: i64) -> Option<Vec<Val>> {
    let x = Val::from(node.input(0)?);
    Some(vec![match node.op {
        Op::Gelu if opset < 20 => gelu(x, node.attrs.text("approximate") == "tanh"),
        _ => return None,
    }])
}

/// In the order of operations that onnxruntime fuses again.
fn gelu(x: Val, approximates: bool) -> Val {
    let curve = if approximates { ((x + x.pow(3.0) * 0.044715) * FRAC_2_PI.sqrt()).tanh() } else { (x / SQRT_2).erf() };
    x * 0.5 * (curve + 1.0)
}
