//! Gathers what a model needs and we lack, so that one error can list it all.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::error::{Result, error, one_line};

/// How many modules the list names for each operator.
const LISTED_MODULES: usize = 8;

/// The modules that use each operator.
#[derive(Default)]
pub struct MissingOperators(BTreeMap<String, BTreeSet<String>>);

impl MissingOperators {
    pub fn add(&mut self, operator: &str, module: &str) {
        let module = if module.is_empty() { "the model's forward" } else { module };
        self.0.entry(operator.to_owned()).or_default().insert(module.to_owned());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &BTreeSet<String>)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn refuse(&self, advice: &str) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        Err(error!(Unsupported, "the model uses operators that lowtorch cannot convert:")
            .followed_by(&format!("\n{self}{advice}")))
    }
}

/// One line per operator.
impl fmt::Display for MissingOperators {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (operator, modules) in &self.0 {
            let listed: Vec<&str> =
                modules.iter().take(LISTED_MODULES).map(String::as_str).collect();
            write!(f, "  {} in {}", one_line(operator), one_line(&listed.join(", ")))?;
            if modules.len() > listed.len() {
                write!(f, " and {} more", modules.len() - listed.len())?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
