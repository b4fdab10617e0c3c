//! Gathers the values at which a model is cut, as lowering passes them.

use super::param::output_of;
use super::value::Value;
use crate::build::Val;
use crate::error::{Result, ensure};
use crate::graph::{Cut, Site};

#[derive(Default)]
pub struct Cuts {
    wanted: Vec<Cut>,
    /// For each that was passed: its value, if that is a tensor.
    found: Vec<Option<Option<Val>>>,
}

impl Cuts {
    pub fn new(wanted: &[Cut]) -> Cuts {
        Cuts { wanted: wanted.to_vec(), found: vec![None; wanted.len()] }
    }

    /// A later call may change a result in place, so it is taken at once. `result` gets a position.
    pub fn pass(&mut self, site: Site, result: &dyn Fn(usize) -> Result<Value>) -> Result<()> {
        for (cut, found) in self.wanted.iter().zip(&mut self.found) {
            if cut.site == site && found.is_none() {
                let value = result(cut.position)?;
                *found = Some(if value.as_tensor().is_some() { output_of(&value)? } else { None });
            }
        }
        Ok(())
    }

    pub fn is_wanted(&self, site: Site) -> bool {
        self.wanted.iter().any(|cut| cut.site == site)
    }

    /// Whether the rest of the model can be dropped.
    pub fn are_complete(&self) -> bool {
        !self.wanted.is_empty() && self.found.iter().all(Option::is_some)
    }

    /// `None` if the model is not cut.
    pub fn outputs(&self) -> Result<Option<Vec<(String, Val)>>> {
        let pairs = self.wanted.iter().zip(&self.found);
        let outputs: Vec<(String, Val)> =
            pairs.filter_map(|(cut, found)| Some((cut.name.clone(), (*found)??))).collect();
        for Cut { name, .. } in &self.wanted {
            ensure!(
                outputs.iter().any(|output| output.0 == *name),
                InvalidInput,
                "{name} is no tensor that every run computes. Cut at another value"
            );
        }
        Ok((!outputs.is_empty()).then_some(outputs))
    }
}
