//! Names that must differ, such as those of a graph's inputs and outputs, which share one namespace
//! in ONNX.

use rustc_hash::FxHashMap;

use crate::kernels::{Checkpoint, checkpoint};

/// For each name that is taken, the last number that was tried after it.
#[derive(Clone, Default)]
pub struct Names(FxHashMap<String, u32>, Checkpoint);

impl Names {
    /// Renames those that clash. The others go first, so that no number takes a name that one of
    /// them wants.
    pub fn make_unique<T>(&mut self, named: &mut [(String, T)]) {
        let mut clashing = Vec::new();
        for (name, _) in named {
            if self.0.contains_key(name) { clashing.push(name) } else { *name = self.unique(name) }
        }
        for name in clashing {
            *name = self.unique(name);
        }
    }

    /// Takes a name as it is, whether or not it is taken already.
    pub fn reserve(&mut self, name: &str) {
        self.0.insert(name.to_owned(), 0);
    }

    pub fn unique(&mut self, wanted: &str) -> String {
        checkpoint();
        let wanted = if wanted.is_empty() { "_" } else { wanted };
        let mut name = wanted.to_owned();
        let mut number = self.0.get(wanted).copied().unwrap_or(0);
        while self.0.contains_key(&name) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        self.0.insert(name.clone(), 0);
        if let Some(last) = self.0.get_mut(wanted) {
            *last = number;
        }
        name
    }
}
