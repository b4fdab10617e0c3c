//! What to do about operators that have no rule.

use crate::graph::MissingOperators;

/// `run_decompositions()` turns these into operators that convert. The others that it knows have
/// rules already, or become operators that have none.
const DECOMPOSED: [&str; 2] = ["aten::flatten_dense_tensors", "aten::unflatten_dense_tensors"];

const OWN_NAMESPACES: [&str; 6] = ["aten", "prims", "higher_order", "operator", "math", "builtins"];

pub fn for_missing(missing: &MissingOperators) -> String {
    let mut decomposed = Vec::new();
    let mut custom = Vec::new();
    for (operator, _) in missing.iter() {
        let namespace = operator.split("::").next().unwrap_or_default();
        if DECOMPOSED.contains(&operator.as_str()) {
            decomposed.push(operator.as_str());
        } else if !OWN_NAMESPACES.contains(&namespace) && !namespace.starts_with("torch.") {
            custom.push(operator.as_str());
        }
    }
    let mut advice = String::new();
    if !decomposed.is_empty() {
        advice += &format!("program.run_decompositions() removes {}. ", decomposed.join(", "));
    }
    if let Some(first) = custom.first() {
        let path = first.replace("::", ".") + if first.contains('.') { "" } else { ".default" };
        advice += &format!(
            "The file lacks the code of a custom operator. Write it with PyTorch's operators: in \
             the model, or in program.run_decompositions({{torch.ops.{path}: function}}). "
        );
    }
    if decomposed.len() + custom.len() < missing.iter().count() {
        advice += if advice.is_empty() { "Replace them" } else { "Replace the others" };
        advice += " in the model. ";
    }
    crate::error::one_line(&advice) + "`lowtorch ops` lists the operators that convert"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(operators: &[&str]) -> String {
        let mut missing = MissingOperators::default();
        operators.iter().for_each(|operator| missing.add(operator, ""));
        for_missing(&missing)
    }

    #[test]
    fn decomposing_is_advised_only_where_it_helps() {
        assert!(!advice(&["aten::linalg_eig"]).contains("run_decompositions"));
        let mixed = advice(&["aten::linalg_eig", "aten::flatten_dense_tensors"]);
        assert!(mixed.contains("() removes aten::flatten_dense_tensors. Replace the others"));
    }

    #[test]
    fn a_custom_operator_needs_a_definition() {
        let custom = advice(&["mine::swish"]);
        assert!(custom.contains("run_decompositions({torch.ops.mine.swish.default: function})"));
        assert!(!custom.contains("run_decompositions()"));
    }
}
