//! What leaves a branch or a loop is a copy in the graph, but in Python it is one of the things
//! that went in. A change in place to either would not show in the other, so the other must not be
//! read afterwards.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result, ensure, error};
use crate::lower::tensor::Tensor;

/// A storage or a container.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity(u64);

impl Identity {
    pub fn tensor(tensor: &Tensor) -> Identity {
        Identity(tensor.storage_number() * 2)
    }

    pub fn container(id: usize) -> Identity {
        Identity(id as u64 * 2 + 1)
    }

    pub fn is_tensor(self) -> bool {
        self.0.is_multiple_of(2)
    }
}

type Links = FxHashMap<Identity, Vec<Identity>>;

#[derive(Default)]
pub struct Aliases {
    /// What each copy may stand for, and the reverse.
    sources: Links,
    copies: Links,
    /// The items of lists of varying length.
    frozen: FxHashSet<Identity>,
    spoilt: FxHashMap<Identity, Error>,
    /// How many changes in place there have been.
    pub changes: usize,
}

/// `found`, and all that the links lead to from there.
fn follow(links: &Links, mut found: Vec<Identity>) -> Vec<Identity> {
    let mut seen = found.iter().copied().collect::<FxHashSet<_>>();
    let mut next = 0;
    while let Some(&identity) = found.get(next) {
        found.extend(
            links.get(&identity).into_iter().flatten().filter(|&&linked| seen.insert(linked)),
        );
        next += 1;
    }
    found
}

impl Aliases {
    pub fn link(&mut self, copy: Identity, source: Identity) {
        self.sources.entry(copy).or_default().push(source);
        self.copies.entry(source).or_default().push(copy);
    }

    pub fn freeze(&mut self, identity: Identity) {
        self.frozen.insert(identity);
    }

    pub fn spoil(&mut self, identity: Identity, error: Error) {
        self.spoilt.insert(identity, error);
    }

    pub fn require_fresh(&self, identity: Identity) -> Result<()> {
        self.spoilt.get(&identity).cloned().map_or(Ok(()), Err)
    }

    /// Gives how many things it had to look at.
    pub fn note_change(&mut self, changed: Identity) -> Result<usize> {
        self.require_fresh(changed)?;
        self.changes += 1;
        let related = follow(&self.copies, follow(&self.sources, vec![changed]));
        ensure!(
            !related.iter().any(|identity| self.frozen.contains(identity)),
            Unsupported,
            "it writes in place to an item of a list whose length depends on the input. Clone the \
             tensor first"
        );
        for &other in &related[1..] {
            let advice = "Copy it before changing it";
            self.spoil(
                other,
                error!(
                    Unsupported,
                    "whether a value was changed in place depends on the input. {advice}"
                ),
            );
        }
        Ok(related.len())
    }
}
