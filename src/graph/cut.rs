//! Finds the values at which a caller wants a model to end.

use rustc_hash::FxHashSet;

use super::{GraphInfo, NodeInfo, Site};
use crate::error::{Result, bail, ensure};

/// A result of a call in the source, which is to be an output.
#[derive(Clone)]
pub struct Cut {
    /// What the caller asked for.
    pub name: String,
    /// Its name in the outline.
    pub value: String,
    pub site: Site,
    /// Its place among the results of the call.
    pub position: usize,
}

fn is_within(node: &NodeInfo, module: &str) -> bool {
    let rest = node.module.strip_prefix(module).filter(|_| !module.is_empty());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
}

impl GraphInfo {
    fn results(
        &self,
        is_wanted: &dyn Fn(&NodeInfo, &String) -> bool,
    ) -> Option<Vec<(&NodeInfo, usize)>> {
        let mut found = Vec::new();
        for node in &self.nodes {
            let outputs = node.outputs.iter().enumerate();
            let wanted = outputs.filter(|(_, value)| is_wanted(node, value));
            found.extend(wanted.map(|(position, _)| (node, position)));
        }
        (!found.is_empty()).then_some(found)
    }

    pub fn cuts_at_value(&self, name: &str) -> Result<Vec<Cut>> {
        cuts_from(name, self.results(&|_, value| value == name))
    }

    /// `name` is that of a value, a module or a node. A module stands for what it hands on.
    pub fn cuts_at(&self, name: &str) -> Result<Vec<Cut>> {
        let results = |is_wanted: &dyn Fn(&NodeInfo, &String) -> bool| self.results(is_wanted);
        let outside = self.nodes.iter().filter(|node| !is_within(node, name));
        let used: FxHashSet<&String> =
            outside.flat_map(|node| &node.inputs).chain(&self.outputs).collect();
        let is_handed_on = |node: &NodeInfo, value: &String| {
            is_within(node, name) && used.contains(value) && node.operator != "Constant"
        };
        let by_value = results(&|_, value| value == name);
        // A PyTorch file names a value after its operator, so a module `relu` and a value `relu`
        // may both exist. The module is what the author named.
        let is_from_pytorch = self.nodes.iter().any(|node| node.operator.starts_with("aten::"));
        let by_module = results(&is_handed_on);
        let found = if is_from_pytorch { by_module.or(by_value) } else { by_value.or(by_module) };
        let found = found.or_else(|| results(&|node, _| node.name == name));
        cuts_from(name, found)
    }
}

fn cuts_from(name: &str, found: Option<Vec<(&NodeInfo, usize)>>) -> Result<Vec<Cut>> {
    let Some(found) = found else {
        bail!(
            InvalidInput,
            "the model computes no value {name}, and uses no result of a module by that name. \
                 inspect lists the values and the modules"
        )
    };
    let cut = |(node, position): (&NodeInfo, usize)| {
        ensure!(
            node.parent.is_none(),
            InvalidInput,
            "{name} is inside a branch, a loop or another subgraph. Cut before or after that"
        );
        let value = node.outputs[position].clone();
        Ok(Cut { name: name.to_owned(), value, site: node.sites[0], position })
    };
    found.into_iter().map(cut).collect()
}
