//! Saved tensor subclasses, such as torchao's weights. A graph only reads the tensors inside one,
//! so its value is a function from the name of an attribute to that tensor.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::weights::Weights;
use super::{Lowering, State};
use crate::error::{Result, bail};
use crate::lower::tensor::Tensor;
use crate::lower::value::Value;

impl Lowering<'_> {
    /// `known` has the saved tensors that are declared already, by their first names.
    pub(super) fn declare_subclass<'w>(
        &mut self,
        weights: &'w Weights,
        name: &str,
        known: &mut FxHashMap<&'w str, Tensor>,
    ) -> Result<Value> {
        let mut tensors = FxHashMap::default();
        for path in self.program.inner_names(name) {
            let key = weights.first_name(path)?;
            if !known.contains_key(key) {
                let tensor = weights.tensor(self.program, key, None)?;
                known.insert(key, tensor.clone());
                let key = key.to_owned();
                self.states.push(State { key, name: String::new(), tensor, is_saved: true });
            }
            tensors.insert(path.clone(), known[key].clone());
        }
        Ok(attribute(Rc::new(tensors), name.to_owned()))
    }
}

/// The tensor at a path, or else the subclass that holds those below it.
fn attribute(tensors: Rc<FxHashMap<String, Tensor>>, path: String) -> Value {
    if let Some(tensor) = tensors.get(&path) {
        return Value::Tensor(tensor.clone());
    }
    Value::Graph(Rc::new(move |arguments| {
        let [Value::Text(name)] = &arguments[..] else { bail!(Damaged, "{path} is no function") };
        Ok(vec![attribute(tensors.clone(), format!("{path}.{name}"))])
    }))
}
