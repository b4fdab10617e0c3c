//! The forms of Gelu, the activations that left the standard, and those that other nodes name.

use super::operands::standard;
use crate::build::{Val, emit};
use crate::decompose::wide;
use crate::error::{Result, bail, ensure};
use crate::graph::{Attr, Attrs, Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;

pub const OPERATORS: Definitions = &[
    ("com.microsoft::Gelu", |node| gelu(node, "none")),
    ("com.microsoft::BiasGelu", |node| gelu(node, "none")),
    ("com.microsoft::FastGelu", |node| gelu(node, "tanh")),
    ("com.microsoft::QuickGelu", quick_gelu),
    ("Affine", affine),
    ("Scale", |node| Ok(vec![floats(node)? * node.float("scale", 1.0)])),
    ("ParametricSoftplus", |node| scaled(node, Op::Softplus)),
    ("ScaledTanh", |node| scaled(node, Op::Tanh)),
];

/// The activations that another node may name, each with its parameters in order.
const ACTIVATIONS: &[(&str, &[&str])] = &[
    ("Affine", &["alpha", "beta"]),
    ("Celu", &["alpha"]),
    ("Elu", &["alpha"]),
    ("HardSigmoid", &["alpha", "beta"]),
    ("HardSwish", &[]),
    ("LeakyRelu", &["alpha"]),
    ("ParametricSoftplus", &["alpha", "beta"]),
    ("Relu", &[]),
    ("ScaledTanh", &["alpha", "beta"]),
    ("Selu", &["alpha", "gamma"]),
    ("Sigmoid", &[]),
    ("Softplus", &[]),
    ("Softsign", &[]),
    ("Tanh", &[]),
    ("ThresholdedRelu", &["alpha"]),
];

pub struct Activation {
    name: &'static str,
    attrs: Attrs,
}

impl Activation {
    /// `parameter` is asked for each parameter by name, and leaves it at its default with `None`.
    pub fn named(name: &str, parameter: &mut dyn FnMut(&str) -> Option<f32>) -> Result<Activation> {
        let Some(&(name, parameters)) =
            ACTIVATIONS.iter().find(|row| row.0.eq_ignore_ascii_case(name))
        else {
            bail!(Unsupported, "the activation {name:?} is not supported")
        };
        let mut attrs = Attrs::default();
        for &name in parameters {
            if let Some(value) = parameter(name) {
                attrs.set(name.into(), Attr::Float(value));
            }
        }
        Ok(Activation { name, attrs })
    }

    pub fn apply(&self, x: Val) -> Result<Val> {
        standard(self.name, self.attrs.clone(), &[Some(x)])
    }
}

fn floats(node: &Foreign) -> Result<Val> {
    let x = node.input(0);
    ensure!(x.dtype().is_float(), InvalidInput, "its input must hold floats, not {}", x.dtype());
    Ok(x)
}

fn gelu(node: &Foreign, approximate: &'static str) -> Result<Vec<Val>> {
    let x = floats(node)?;
    let biased = node.optional(1).map_or(wide(x), |bias| wide(x) + wide(bias));
    Ok(vec![emit(Op::Gelu, attrs!(approximate = approximate), &[biased]).cast(x.dtype())])
}

fn quick_gelu(node: &Foreign) -> Result<Vec<Val>> {
    Ok(vec![emit(Op::Swish, attrs!(alpha = node.float("alpha", 1.702)), &[node.input(0)])])
}

fn affine(node: &Foreign) -> Result<Vec<Val>> {
    let x = floats(node)?;
    Ok(vec![(wide(x) * node.float("alpha", 1.0) + node.float("beta", 0.0)).cast(x.dtype())])
}

/// `alpha * op(beta * x)`, where neither factor has a default.
fn scaled(node: &Foreign, op: Op) -> Result<Vec<Val>> {
    let x = floats(node)?;
    let has_both = node.attrs.get("alpha").and(node.attrs.get("beta")).is_some();
    ensure!(has_both, Damaged, "{} needs both alpha and beta", node.name);
    let curve = (wide(x) * node.float("beta", 1.0)).unary(op);
    Ok(vec![(curve * node.float("alpha", 1.0)).cast(x.dtype())])
}
