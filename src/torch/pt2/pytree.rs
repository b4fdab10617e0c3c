//! The names of inputs and outputs, which survive only in the description of their nesting.

use serde::Deserialize;
use serde_json::Value as Json;

use super::Program;
use super::schema::CallSignature;
use crate::torch::output_path;

#[derive(Deserialize)]
struct Tree {
    #[serde(rename = "type")]
    kind: Option<String>,
    context: Json,
    children_spec: Vec<Tree>,
}

fn parse(spec: &str) -> Option<Tree> {
    serde_json::from_str::<(u32, Tree)>(spec).ok().map(|(_protocol, tree)| tree)
}

impl Tree {
    fn leaf_count(&self) -> usize {
        if self.kind.is_none() { 1 } else { self.children_spec.iter().map(Tree::leaf_count).sum() }
    }
}

impl Program {
    fn call_signature(&self) -> Option<&CallSignature> {
        self.exported.graph_module.module_call_graph.first()?.signature.as_ref()
    }

    /// The keys of a dict, or the fields of a named tuple or dataclass.
    fn keys(&self, tree: &Tree) -> Option<Vec<String>> {
        let text = tree.context.as_str();
        if let Some(named) =
            text.and_then(|name| self.exported.graph_module.treespec_namedtuple_fields.get(name))
        {
            return Some(named.field_names.clone());
        }
        let context =
            text.map_or(Some(tree.context.clone()), |text| serde_json::from_str(text).ok())?;
        let keys = context
            .get("dict_context")
            .or(context.get(0).filter(|first| first.is_array()))
            .unwrap_or(&context);
        let name = |key: &Json| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        Some(keys.as_array()?.iter().map(name).collect())
    }

    fn name_leaves(&self, tree: &Tree, path: &str, names: &mut Vec<String>) {
        if tree.kind.is_none() {
            return names.push(if path.is_empty() { "output" } else { path }.to_owned());
        }
        let keys = self.keys(tree).filter(|keys| keys.len() == tree.children_spec.len());
        for (position, child) in tree.children_spec.iter().enumerate() {
            let child_path =
                output_path(path, keys.as_ref().map(|keys| keys[position].as_str()), position);
            self.name_leaves(child, &child_path, names);
        }
    }

    /// One name per result of the model: `output`, `output_0`, a key such as `logits`, or a path
    /// such as `states.0`.
    pub fn output_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        if let Some(tree) = self.call_signature().and_then(|signature| parse(&signature.out_spec)) {
            self.name_leaves(&tree, "", &mut names);
        }
        names
    }

    /// One item per input of the model: its name in `forward`, unless it is nested in an argument.
    /// The graph's own names are lower case and otherwise mangled.
    pub fn argument_names(&self) -> Option<Vec<Option<String>>> {
        let signature = self.call_signature()?;
        let tree = parse(&signature.in_spec)?;
        let arguments: Vec<&Tree> =
            tree.children_spec.iter().flat_map(|group| &group.children_spec).collect();
        let names =
            signature.forward_arg_names.as_ref().filter(|names| names.len() == arguments.len())?;
        let leaves = |(argument, name): (&Tree, &String)| {
            vec![argument.kind.is_none().then(|| name.clone()); argument.leaf_count()]
        };
        Some(arguments.into_iter().zip(names).flat_map(leaves).collect())
    }
}
