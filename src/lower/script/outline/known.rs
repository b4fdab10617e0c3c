//! What is known of a variable without running the code.

use std::rc::Rc;

use crate::graph::list_text;
use crate::torch::script::Datum;
use crate::torch::script::signature::literal_text;

/// How many sources a list or a branch passes on.
const MAX_SOURCES: usize = 64;
/// At all depths together, since tuples that share their items can double in size on each line.
const MAX_ITEMS: usize = 64;
const MAX_TEXT_BYTES: usize = 256;

#[derive(Clone, Default)]
pub struct Known {
    /// Its position in the script's data.
    pub saved: Option<usize>,
    pub flag: Option<bool>,
    /// A literal, as text.
    pub text: Option<Rc<str>>,
    /// The inputs, weights and calls that it comes from.
    pub sources: Vec<Rc<str>>,
    /// Those of a tuple or a list, or the values of a dict.
    pub items: Option<Rc<[Known]>>,
}

impl Known {
    pub fn of(source: &str) -> Known {
        Known { sources: vec![source.into()], ..Known::default() }
    }

    pub fn names(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.to_string()).collect()
    }

    fn item_count(&self) -> usize {
        self.items.iter().flat_map(|items| items.iter()).map(|item| 1 + item.item_count()).sum()
    }

    /// Adds the sources of each item in turn, or else its own.
    pub fn add_leaves(&self, names: &mut Vec<String>) {
        match &self.items {
            Some(items) => items.iter().for_each(|item| item.add_leaves(names)),
            None => names.append(&mut self.names()),
        }
    }

    pub fn item(&self, position: usize) -> Option<Known> {
        self.items.as_ref()?.get(position).cloned()
    }
}

pub fn combined(all: &[Known]) -> Known {
    let mut sources = Vec::new();
    for source in all.iter().flat_map(|known| &known.sources) {
        if sources.len() < MAX_SOURCES && !sources.contains(source) {
            sources.push(source.clone());
        }
    }
    Known { sources, ..Known::default() }
}

pub fn literal(datum: &Datum) -> Known {
    let Some(text) = literal_text(datum) else { return Known::default() };
    let text: String = text.chars().take(MAX_TEXT_BYTES).collect();
    let flag = if let Datum::Bool(flag) = datum { Some(*flag) } else { None };
    Known { flag, text: Some(text.into()), ..Known::default() }
}

pub fn list(items: &[Known]) -> Known {
    let texts: Option<Vec<&str>> = items.iter().map(|item| item.text.as_deref()).collect();
    let text = texts.map(|texts| list_text(&mut texts.into_iter().map(str::to_owned)));
    let count: usize = items.iter().map(|item| 1 + item.item_count()).sum();
    Known {
        items: (count <= MAX_ITEMS).then(|| items.into()),
        text: text.filter(|text| text.len() <= MAX_TEXT_BYTES).map(Rc::from),
        ..combined(items)
    }
}
