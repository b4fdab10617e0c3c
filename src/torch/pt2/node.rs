//! What a node's strings mean.

use super::schema::{Argument, Node, Operand};
use crate::kernels::checkpoint;

impl Node {
    /// The operator as `namespace::name`, and its overload, which is empty for the default one.
    pub fn operator(&self) -> (String, &str) {
        operator_of(&self.target)
    }

    /// The operator inside an `auto_functionalized` node.
    pub fn functionalized_target(&self) -> Option<&String> {
        match &self.inputs.first()?.arg {
            Argument::AsString(target) if self.target.contains("auto_functionalized") => {
                Some(target)
            }
            _ => None,
        }
    }

    /// The path of the innermost module that was running, such as `features.0`.
    pub fn module(&self) -> &str {
        let innermost = self.metadata.nn_module_stack.rsplit(';').next().unwrap_or_default();
        innermost
            .split(',')
            .nth(1)
            .filter(|path| !path.starts_with("_empty_nn_module_stack"))
            .unwrap_or_default()
    }
}

pub fn operator_of(target: &str) -> (String, &str) {
    let Some(path) = target.strip_prefix("torch.ops.") else {
        // A Python function, such as `_operator.add` or `torch.sym_max`.
        let (module, name) = target.rsplit_once('.').unwrap_or(("builtins", target));
        // PyTorch 2.4 names higher-order operators by their Python modules.
        let module =
            if module.starts_with("torch._higher_order_ops") { "higher_order" } else { module };
        return (format!("{}::{name}", module.trim_start_matches('_')), "");
    };
    let mut parts = path.splitn(3, '.');
    let mut next = || parts.next().unwrap_or_default();
    (
        format!("{}::{}", next(), next()),
        Some(next()).filter(|overload| *overload != "default").unwrap_or_default(),
    )
}

/// Visits the nodes of subgraphs too.
pub fn for_each_node<'a>(nodes: &'a [Node], visit: &mut dyn FnMut(&'a Node)) {
    for node in nodes {
        checkpoint();
        visit(node);
        for input in &node.inputs {
            if let Argument::AsGraph { graph } = &input.arg {
                for_each_node(&graph.nodes, visit);
            }
        }
    }
}

impl Operand {
    pub fn name(&self) -> Option<&str> {
        match self {
            Operand::AsName(name) => Some(name),
            Operand::AsTensor(tensor) => Some(&tensor.name),
            _ => None,
        }
    }
}

impl Argument {
    /// One item per value that the argument stands for: its name, or `None` for a literal.
    pub fn names(&self) -> Vec<Option<&str>> {
        match self {
            Argument::AsTensor(tensor) => vec![Some(&tensor.name)],
            Argument::AsTensors(tensors) => {
                tensors.iter().map(|tensor| Some(tensor.name.as_str())).collect()
            }
            Argument::AsNestedTensors(lists) => {
                lists.iter().flatten().map(|tensor| Some(tensor.name.as_str())).collect()
            }
            Argument::AsOperand(operand) => vec![operand.name()],
            Argument::AsOperands(operands) => operands.iter().map(Operand::name).collect(),
            _ => vec![None],
        }
    }
}
