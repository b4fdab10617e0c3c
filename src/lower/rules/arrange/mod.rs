//! Operators that move elements: views, joins and indexing.

families! {
    index,
    join,
    view,
}
