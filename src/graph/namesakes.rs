//! Sizes that a file gives one name, and that may differ all the same. A decoder's mask and its new
//! tokens are often both `sequence` long.

use rustc_hash::FxHashMap;

use super::{Dim, Symbol};

/// It parts the declared name of a symbol from the number that tells it from its namesakes.
const SEPARATOR: char = '\u{1f}';

/// Counts the uses of each name.
#[derive(Default)]
pub struct Namesakes(FxHashMap<String, usize>);

impl Namesakes {
    /// A size of its own, which users still see under the name of `size`.
    pub fn set_apart(&mut self, size: Dim) -> Dim {
        let Some(symbol) = size.as_symbol() else { return size };
        let name = symbol.declared_name();
        let earlier = self.0.entry(name.to_owned()).and_modify(|count| *count += 1).or_default();
        match *earlier {
            0 => Dim::symbol(Symbol { name: name.to_owned(), ..symbol.clone() }),
            number => {
                Dim::symbol(Symbol { name: format!("{name}{SEPARATOR}{number}"), ..symbol.clone() })
            }
        }
    }
}

impl Symbol {
    pub fn declared_name(&self) -> &str {
        self.name.split_once(SEPARATOR).map_or(&self.name, |(declared, _)| declared)
    }
}

impl Dim {
    /// The size in the names that the file declares, for showing it.
    pub fn as_declared(self) -> Dim {
        if self.all_symbols(&|symbol| !symbol.name.contains(SEPARATOR)) {
            return self;
        }
        let declared = |symbol: &Symbol| {
            Some(Dim::symbol(Symbol { name: symbol.declared_name().to_owned(), ..symbol.clone() }))
        };
        self.substitute(&declared).unwrap_or(self)
    }
}
