//! Operators that work on each element alone.

families! {
    activation,
    arithmetic,
    comparison,
    unary,
}
