//! The names of a graph's inputs and outputs, which share one namespace in ONNX.

use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Names(FxHashSet<String>);

impl Names {
    pub fn unique(&mut self, wanted: &str) -> String {
        let wanted = if wanted.is_empty() { "_" } else { wanted };
        let mut candidates = std::iter::once(wanted.to_owned()).chain((1..).map(|number| format!("{wanted}_{number}")));
        candidates.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}
