//! Operators that move elements: views, joins and indexing.

families! {
    diagonal,
    index,
    join,
    mask,
    patch,
    rank,
    reinterpret,
    reorder,
    scatter,
    strided,
    view,
}
