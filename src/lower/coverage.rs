//! Tells the tests which rules exist, and which ones a conversion called.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::rule::Rule;

thread_local! {
    static CALLED: RefCell<BTreeSet<(&'static str, bool)>> = const { RefCell::new(BTreeSet::new()) };
}

/// An entry of `lowers` can have one rule for real tensors, and one for complex ones.
fn label((key, is_for_complex): (&str, bool)) -> String {
    format!("{key}{}", if is_for_complex { " (complex)" } else { "" })
}

pub(super) fn note(key: &'static str, rule: &Rule) {
    CALLED.with_borrow_mut(|called| called.insert((key, rule.is_for_complex())));
}

/// For each rule, the entries of its `lowers`.
pub fn rules() -> Vec<Vec<String>> {
    let labels =
        |rule: &Rule| rule.lowers.iter().map(|key| label((key, rule.is_for_complex()))).collect();
    super::rules::all().map(labels).collect()
}

/// The operators of each family, by its folder and its file.
pub fn families() -> BTreeMap<(&'static str, &'static str), BTreeSet<&'static str>> {
    let mut families: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for rule in super::rules::all() {
        let family = rule
            .module
            .rsplit("::rules::")
            .next()
            .and_then(|path| path.split_once("::"))
            .unwrap_or_default();
        families
            .entry(family)
            .or_default()
            .extend(rule.lowers.iter().filter_map(|key| key.split('.').next()));
    }
    families
}

/// The entries through which this thread has called rules since it last asked.
pub fn take_called() -> Vec<String> {
    CALLED.take().into_iter().map(label).collect()
}
